//! Servers and clusters on the loopback interface, for `sim capture` to read.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use redis::{Connection, FromRedisValue, InfoDict, Value, cmd};
use tempfile::TempDir;

/// Passwords, values and the variable parts of key names all hold this.
pub const SECRET: &str = "s3cr3t";
pub const PASSWORD: &str = "pw/s3cr3t#@1";

pub struct Server {
    pub port: u16,
    pub socket: String,
    connection: Connection,
    process: Child,
    _folder: TempDir,
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        sleep(Duration::from_millis(10));
    }
    panic!("waited in vain until {what}");
}

/// A port that is free, as is the one for a cluster's bus.
pub fn free_port() -> u16 {
    let free = |port| Some(TcpListener::bind(("127.0.0.1", port)).ok()?.local_addr().ok()?.port());
    let has_bus = |port: &u16| port.checked_add(10_000).and_then(free).is_some();
    std::iter::repeat_with(|| free(0).unwrap()).find(has_bus).unwrap()
}

impl Server {
    /// A server with the password and these lines of configuration, in which `PORT` is its port.
    /// None if it does not accept them.
    pub fn try_start(binary: &Path, lines: &str) -> Option<Self> {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let socket = folder.path().join("s").display().to_string();
        let configuration = format!(
            "bind 127.0.0.1\nport {port}\nunixsocket {socket}\nsave \"\"\nrequirepass \"{PASSWORD}\"\n\
             masterauth \"{PASSWORD}\"\nrepl-diskless-sync-delay 0\n{}\n",
            lines.replace("PORT", &port.to_string())
        );
        let start = |extra: &str| {
            std::fs::write(folder.path().join("conf"), configuration.clone() + extra).unwrap();
            let mut command = Command::new(binary);
            command.arg("./conf").current_dir(folder.path());
            let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let client = redis::Client::open(format!("unix://{socket}")).unwrap();
            let mut connection = None;
            wait_until("the server listens or ends", || {
                connection = client.get_connection().ok();
                connection.is_some() || process.try_wait().unwrap().is_some()
            });
            connection.map(|connection| (connection, process))
        };
        let (connection, process) = start("enable-debug-command yes").or_else(|| start(""))?;
        let mut server = Self { port, socket, connection, process, _folder: folder };
        server.run::<()>(&format!("AUTH {PASSWORD}"));
        Some(server)
    }

    pub fn start(binary: &Path, lines: &str) -> Self {
        Self::try_start(binary, lines).expect("the server starts")
    }

    /// Three primaries, with these slots each.
    pub fn cluster(binary: &Path, slots: [&[(u16, u16)]; 3]) -> [Self; 3] {
        let mut nodes = slots.map(|ranges| {
            let mut node = Self::start(binary, "cluster-enabled yes");
            let slots = Vec::from_iter(ranges.iter().flat_map(|&(first, last)| first..=last));
            cmd("CLUSTER").arg("ADDSLOTS").arg(slots).exec(&mut node.connection).unwrap();
            node
        });
        for (one, other) in [(0, 1), (0, 2), (1, 2)] {
            let port = nodes[other].port;
            nodes[one].run::<()>(&format!("CLUSTER MEET 127.0.0.1 {port}"));
        }
        for node in &mut nodes {
            wait_until("the cluster is up", || {
                node.run::<String>("CLUSTER INFO").contains("cluster_state:ok")
            });
        }
        nodes
    }

    pub fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    #[track_caller]
    pub fn run<T: FromRedisValue>(&mut self, words: &str) -> T {
        let words = Vec::from_iter(words.split(' '));
        cmd(words[0]).arg(&words[1..]).query(&mut self.connection).unwrap()
    }

    /// Runs the commands. A node of a cluster passes over those for other nodes' keys.
    pub fn load(&mut self, commands: impl IntoIterator<Item = String>) {
        let commands = Vec::from_iter(commands);
        for command in &commands {
            self.connection.send_packed_command(format!("{command}\r\n").as_bytes()).unwrap();
        }
        for _ in commands {
            if let Value::ServerError(error) = self.connection.recv_response().unwrap() {
                assert_eq!(error.code(), "MOVED", "{error:?}");
            }
        }
    }

    /// A field of INFO, or 0.
    pub fn figure(&mut self, name: &str) -> u64 {
        self.run::<InfoDict>("INFO").get(name).unwrap_or(0)
    }

    /// The commands that it has run since its statistics were reset.
    pub fn commands(&mut self) -> Vec<String> {
        let stats: String = self.run("INFO commandstats");
        let run = stats.lines().filter(|line| !line.contains(":calls=0,"));
        let name =
            |line: &str| Some(line.strip_prefix("cmdstat_")?.split([':', '|']).next()?.into());
        run.filter_map(name).collect()
    }

    /// Those of them that it flags as writes.
    pub fn writes(&mut self) -> Vec<String> {
        let mut commands = self.commands();
        commands.retain(|name| {
            let rows: Vec<Vec<Value>> = self.run(&format!("COMMAND INFO {name}"));
            let flags: Vec<String> = redis::from_redis_value_ref(&rows[0][2]).unwrap();
            flags.contains(&"write".to_owned())
        });
        commands
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
