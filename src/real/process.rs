//! Server processes, each in a private folder, that never outlive their owner.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::ServerBinary;
use super::connection::{Connection, TIMEOUT};
use crate::{Error, Result};

const CONFIGURATION: &str = "server.conf";
const CLOCK_OFFSET: &str = "clock";
const LOG: &str = "log";

/// Every process is kept here rather than by its owner, so that a signal's handler can reach it.
static LIVE: Mutex<Vec<ChildProcess>> = Mutex::new(Vec::new());

struct ChildProcess {
    child: Option<Child>,
    folder: TempDir,
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            // SAFETY: `kill` touches no memory. The child leads a group of its own, which holds
            // its forks, and has not been waited for, so the number is still its own.
            unsafe { libc::kill(-child.id().cast_signed(), libc::SIGKILL) };
            let _ = child.wait();
        }
    }
}

fn live() -> MutexGuard<'static, Vec<ChildProcess>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops every server that this process has started, removes their folders, and exits.
pub fn stop_servers_and_exit(status: i32) -> ! {
    // The lock stays held, so that no other thread starts a server or reports a lost one.
    let mut live = live();
    live.clear();
    std::process::exit(status)
}

/// Polls until `ready` gives something.
pub(super) fn wait_for<T>(what: &str, mut ready: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < TIMEOUT {
        if let Some(found) = ready()? {
            return Ok(found);
        }
        std::thread::sleep((began.elapsed() / 100).max(Duration::from_micros(200)));
    }
    Err(Error::System(format!("gave up waiting for {what}")))
}

/// Polls until `ready` holds.
pub(super) fn wait_until(what: &str, mut ready: impl FnMut() -> Result<bool>) -> Result<()> {
    wait_for(what, || Ok(ready()?.then_some(())))
}

/// A running server. Dropping it stops the server and removes its folder.
///
/// On Linux the server also ends with the thread that started it, however that ends.
#[derive(Debug)]
pub struct ServerProcess {
    binary: ServerBinary,
    folder: PathBuf,
    password: Option<String>,
}

impl ServerProcess {
    /// Starts a server that listens on a private socket alone and saves nothing, unless these
    /// lines of redis.conf say otherwise.
    pub fn start(binary: &ServerBinary, configuration: &str) -> Result<Self> {
        let process = {
            let mut live = live();
            let folder = tempfile::Builder::new()
                .prefix("sim-server-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir()
                .map_err(|cause| Error::writing(&std::env::temp_dir(), cause))?;
            let password = configuration.lines().find_map(|it| it.strip_prefix("requirepass "));
            let process = Self {
                binary: binary.clone(),
                folder: folder.path().to_owned(),
                password: password.map(str::to_owned),
            };
            live.push(ChildProcess { child: None, folder });
            process
        };
        SocketAddr::from_pathname(process.socket()).map_err(|_| {
            binary.cannot_start("the path of its socket would be too long; set a shorter TMPDIR")
        })?;
        process.set_clock_offset(0)?;
        process.launch(configuration)?;
        Ok(process)
    }

    /// The Unix socket that it listens on.
    pub fn socket(&self) -> PathBuf {
        self.folder.join("socket")
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        let cannot = |cause| Error::System(format!("cannot connect to the server: {cause}"));
        let mut connection = Connection::over(UnixStream::connect(self.socket()).map_err(cannot)?)?;
        if let Some(password) = &self.password {
            connection.run(&format!("AUTH {password}"))?;
        }
        Ok(connection)
    }

    /// Stops the server without a snapshot, and returns once a new one has loaded its files.
    pub(super) fn restart(&self, configuration: &str) -> Result<()> {
        // The only reply is that the connection closes.
        let _ = self.connect()?.run("SHUTDOWN NOSAVE");
        wait_until("the server to stop", || Ok(self.has_ended()))?;
        self.launch(configuration)
    }

    /// Moves the wall clock of a server that runs under libfaketime.
    pub(super) fn set_clock_offset(&self, millis: i64) -> Result<()> {
        self.write(CLOCK_OFFSET, &format!("{:+.3}\n", millis as f64 / 1e3))
    }

    pub(super) fn remove_snapshot(&self) -> Result<()> {
        let snapshot = self.folder.join("dump.rdb");
        fs::remove_file(&snapshot).map_err(|cause| Error::writing(&snapshot, cause))
    }

    /// Replaces a file in one step, since the server may be reading it.
    fn write(&self, name: &str, text: &str) -> Result<()> {
        let (temporary, path) = (self.folder.join("temporary"), self.folder.join(name));
        let written = fs::write(&temporary, text).and_then(|()| fs::rename(&temporary, &path));
        written.map_err(|cause| Error::writing(&path, cause))
    }

    fn launch(&self, configuration: &str) -> Result<()> {
        let private = "port 0\nunixsocket socket\nsave \"\"\n";
        self.write(CONFIGURATION, &format!("{private}{configuration}"))?;
        let mut command = self.command()?;
        self.with_child(|child| command.spawn().map(|spawned| *child = Some(spawned)))
            .map_err(|cause| self.binary.cannot_start(cause))?;
        wait_until("the server to start", || {
            if self.has_ended() {
                return Err(self.binary.cannot_start(self.log_tail()));
            }
            // A server that is still loading answers with an error.
            Ok(self.connect().and_then(|mut connection| connection.run("DBSIZE")).is_ok())
        })
    }

    fn command(&self) -> Result<Command> {
        let path = self.folder.join(LOG);
        let open_log = || {
            let log = File::options().create(true).append(true).open(&path);
            log.map_err(|cause| Error::writing(&path, cause))
        };
        let mut command = Command::new(self.binary.path());
        command.arg(CONFIGURATION).current_dir(&self.folder).process_group(0);
        command.stdin(Stdio::null()).stdout(open_log()?).stderr(open_log()?);
        if let Some(library) = self.binary.faketime() {
            fake_the_clock(&mut command, library, &self.folder.join(CLOCK_OFFSET));
        }
        #[cfg(target_os = "linux")]
        // SAFETY: the hook makes one system call, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        Ok(command)
    }

    fn with_child<T>(&self, act: impl FnOnce(&mut Option<Child>) -> T) -> T {
        let mut live = live();
        let instance = live.iter_mut().find(|instance| instance.folder.path() == self.folder);
        act(&mut instance.expect("a process is listed until it is dropped").child)
    }

    fn has_ended(&self) -> bool {
        self.with_child(|child| {
            child.take_if(|child| !matches!(child.try_wait(), Ok(None)));
            child.is_none()
        })
    }

    /// The end of the log, which says why a server gave up.
    fn log_tail(&self) -> String {
        let log = fs::read(self.folder.join(LOG)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().filter(|line| !line.is_empty()).collect();
        format!("it ended, saying:\n  {}", lines[lines.len().saturating_sub(3)..].join("\n  "))
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        live().retain(|instance| instance.folder.path() != self.folder);
    }
}

fn fake_the_clock(command: &mut Command, library: &Path, offset_file: &Path) {
    command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", offset_file);
    command.env("FAKETIME_NO_CACHE", "1").env("DONT_FAKE_MONOTONIC", "1");
}
