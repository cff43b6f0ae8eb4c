//! A connection to one server.
//!
//! The `redis` crate writes the commands and parses the replies. The socket is ours, because the
//! crate's connections cannot hand over the bytes of a dump, nor take a server name for TLS.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use redis::{Cmd, Parser, Value, cmd};

use super::target::{Address, Target};
use super::tls;
use crate::{Error, Result};

/// How long a server may be silent when an answer is due.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The same after Ctrl-C.
const LAST_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a wait looks at the clock and for Ctrl-C.
pub const POLL: Duration = Duration::from_millis(50);

/// Why a step was not finished. It holds none of the server's words, which may quote a key.
#[derive(Debug)]
pub enum Fault {
    /// The server answered with an error.
    Refused,
    /// The connection is of no more use.
    Lost(io::Error),
    /// The user pressed Ctrl-C.
    Interrupted,
    /// The server's replies came late.
    Slow,
    /// A temporary file could not be written.
    Disk(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused => write!(formatter, "the server refused"),
            Self::Lost(cause) => write!(formatter, "the connection was lost ({})", plain(cause)),
            Self::Interrupted => write!(formatter, "it was interrupted"),
            Self::Slow => write!(formatter, "the server slowed down"),
            Self::Disk(cause) => write!(
                formatter,
                "a temporary file could not be written ({cause}; TMPDIR chooses its folder)"
            ),
        }
    }
}

fn plain(cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            "the server closed it".to_owned()
        }
        ErrorKind::TimedOut => "no answer in time".to_owned(),
        _ => cause.to_string(),
    }
}

/// A reply that breaks the protocol.
pub fn garbled() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its answer is not in the protocol of Redis")
}

trait Socket: Read + Write + Send {}
impl<T: Read + Write + Send> Socket for T {}

/// A logged-in connection.
pub struct Connection<'a> {
    socket: BufReader<Box<dyn Socket>>,
    parser: Parser,
    interrupted: &'a AtomicBool,
    /// How long the first reply to the last commands took.
    pub latency: Duration,
}

impl<'a> Connection<'a> {
    /// Connects to `address` with the login and TLS of `target`.
    pub fn open(target: &Target, address: &Address, interrupted: &'a AtomicBool) -> Result<Self> {
        let unreachable = |cause: io::Error, remedy: &str| {
            Error::System(format!("cannot connect to {address}: {}; {remedy}", plain(&cause)))
        };
        let socket = connect(target, address)
            .map_err(|cause| unreachable(cause, "check the address, and that the server runs"))?;
        let socket = BufReader::with_capacity(1 << 16, socket);
        let mut connection =
            Self { socket, parser: Parser::new(), interrupted, latency: Duration::ZERO };
        let mut greeting = Vec::new();
        if target.login != Default::default() {
            let mut auth = cmd("AUTH");
            if let Some(user) = &target.login.user {
                auth.arg(&user[..]);
            }
            auth.arg(target.login.password.as_deref().unwrap_or_default());
            greeting.push(auth);
        }
        greeting.push(cmd("PING"));
        let replies = connection.ask_all(&greeting).map_err(|cause| {
            match cause.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
                Some(error) => Error::input(format!(
                    "TLS with {address} failed: {error}; {}",
                    tls::remedy(error)
                )),
                None if target.tls.is_none() => {
                    unreachable(cause, "check the port; if it takes TLS, use rediss://")
                }
                None => unreachable(cause, "check that the port takes TLS, and --cert and --key"),
            }
        });
        let replies = replies?;
        let code = |reply: Option<&Value>| match reply {
            Some(Value::ServerError(error)) => error.code().to_owned(),
            _ => String::new(),
        };
        let ways = "in the URL (redis://USER:PASSWORD@HOST) or with --user and REDISCLI_AUTH";
        match (&*code(replies.first()), &*code(replies.last())) {
            ("NOAUTH", _) if greeting.len() == 1 => {
                Err(Error::input(format!("{address} needs a password; give it {ways}")))
            }
            ("WRONGPASS", _) | (_, "NOAUTH") => Err(Error::input(format!(
                "{address} does not accept this user and password; give the right ones {ways}"
            ))),
            (_, "LOADING" | "BUSY") => Err(Error::System(format!(
                "{address} is loading its data or busy with a script; try again later"
            ))),
            _ => Ok(connection),
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// Sends commands in one write, so that the server runs them in one go.
    pub fn send(&mut self, commands: &[Cmd]) -> io::Result<()> {
        let bytes: Vec<u8> = commands.iter().flat_map(Cmd::get_packed_command).collect();
        let (mut left, started) = (&bytes[..], Instant::now());
        let socket = self.socket.get_mut();
        loop {
            // A write waits for the TLS handshake, and so can meet the timeout of reads.
            let step =
                if left.is_empty() { socket.flush().map(|()| 0) } else { socket.write(left) };
            match step {
                Ok(0) if left.is_empty() => return Ok(()),
                Ok(written) if written > 0 => left = &left[written..],
                Err(error) if !is_pause(&error) => return Err(error),
                _ if is_overdue(started, self.interrupted) => {
                    return Err(ErrorKind::TimedOut.into());
                }
                _ => {}
            }
        }
    }

    /// The replies to these commands, errors among them.
    pub fn ask_all(&mut self, commands: &[Cmd]) -> io::Result<Vec<Value>> {
        let started = Instant::now();
        self.send(commands)?;
        let mut replies = Vec::with_capacity(commands.len());
        for _ in commands {
            let mut source = Patient(&mut self.socket, self.interrupted, None);
            match self.parser.parse_value(&mut source) {
                Ok(reply) => replies.push(reply),
                Err(_) => return Err(source.2.unwrap_or_else(garbled)),
            }
            if replies.len() == 1 {
                self.latency = started.elapsed();
            }
        }
        Ok(replies)
    }

    /// The reply to one command; none if it is refused.
    pub fn ask(&mut self, words: &[&str]) -> io::Result<Option<Value>> {
        let reply = self.ask_all(&[command(words)])?.pop();
        Ok(reply.filter(|reply| !matches!(reply, Value::ServerError(_))))
    }

    /// The bytes that have come, unparsed. There are none if none came within [`POLL`].
    pub fn poll(&mut self) -> io::Result<&[u8]> {
        match self.socket.fill_buf() {
            Ok([]) => Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if is_pause(&error) => Ok(&[]),
            other => other,
        }
    }

    /// Marks bytes from [`poll`](Self::poll) as read.
    pub fn consume(&mut self, bytes: usize) {
        self.socket.consume(bytes);
    }

    /// Waits up to `patience` for unparsed bytes.
    pub fn wait(&mut self, patience: Duration) -> Result<&[u8], Fault> {
        let started = Instant::now();
        while !self.is_interrupted() {
            if !self.poll()?.is_empty() {
                return Ok(self.socket.buffer());
            } else if started.elapsed() > patience {
                return Err(Fault::Lost(ErrorKind::TimedOut.into()));
            }
        }
        Err(Fault::Interrupted)
    }

    /// The next line without its end, and nothing after it.
    pub fn line(&mut self, patience: Duration) -> Result<Vec<u8>, Fault> {
        const LONGEST: usize = 1 << 16;
        let mut line = Vec::new();
        while line.len() < LONGEST {
            let bytes = self.wait(patience)?;
            let end = memchr::memchr(b'\n', bytes);
            let taken = end.map_or(bytes.len(), |end| end + 1);
            line.extend_from_slice(&bytes[..taken]);
            self.consume(taken);
            if end.is_some() {
                return Ok(line.trim_ascii_end().to_vec());
            }
        }
        Err(garbled().into())
    }

    /// The next reply, which must be a string or an error, and nothing after it.
    pub fn string(&mut self) -> Result<Option<String>, Fault> {
        let head = String::from_utf8_lossy(&self.line(TIMEOUT)?).into_owned();
        let Some(length) = head.strip_prefix('$').and_then(|it| it.parse::<u64>().ok()) else {
            return Ok(head.strip_prefix('+').map(str::to_owned));
        };
        let mut bytes = Vec::new();
        let source = Patient(&mut self.socket, self.interrupted, None);
        source.take(length.saturating_add(2)).read_to_end(&mut bytes)?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }
}

/// The command with these words.
pub fn command(words: &[&str]) -> Cmd {
    let mut command = Cmd::new();
    command.arg(words);
    command
}

/// A reply that is a string.
pub fn text(reply: &Value) -> Option<String> {
    match reply {
        Value::BulkString(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        Value::SimpleString(text) => Some(text.clone()),
        _ => None,
    }
}

/// A reply that is a number.
pub fn number(reply: &Value) -> Option<i64> {
    match reply {
        Value::Int(number) => Some(*number),
        _ => text(reply)?.parse().ok(),
    }
}

/// The items of a reply that is an array, or else none.
pub fn items(reply: &Value) -> &[Value] {
    reply.as_sequence().unwrap_or_default()
}

fn connect(target: &Target, address: &Address) -> io::Result<Box<dyn Socket>> {
    let (host, port) = match address {
        Address::Tcp(host, port) => (host, *port),
        Address::Unix(path) => {
            let socket = UnixStream::connect(path)?;
            socket.set_read_timeout(Some(POLL))?;
            socket.set_write_timeout(Some(POLL))?;
            return Ok(Box::new(socket));
        }
    };
    let mut socket = Err(ErrorKind::AddrNotAvailable.into());
    for address in (&**host, port).to_socket_addrs()? {
        socket = socket.or_else(|_: io::Error| TcpStream::connect_timeout(&address, TIMEOUT));
    }
    let socket = socket?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(POLL))?;
    socket.set_write_timeout(Some(POLL))?;
    Ok(match &target.tls {
        None => Box::new(socket),
        Some(tls) => {
            Box::new(rustls::StreamOwned::new(tls.session(host).map_err(io::Error::other)?, socket))
        }
    })
}

fn is_pause(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn is_overdue(since: Instant, interrupted: &AtomicBool) -> bool {
    since.elapsed() > if interrupted.load(Relaxed) { LAST_TIMEOUT } else { TIMEOUT }
}

/// Reads until the timeout, and keeps the error that the parser would reword.
struct Patient<'a, R>(R, &'a AtomicBool, Option<io::Error>);

impl<R: Read> Read for Patient<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let started = Instant::now();
        let error = loop {
            match self.0.read(buffer) {
                Ok(0) => break ErrorKind::UnexpectedEof.into(),
                Ok(read) => return Ok(read),
                Err(error) if !is_pause(&error) => break error,
                Err(_) if is_overdue(started, self.1) => break ErrorKind::TimedOut.into(),
                Err(_) => {}
            }
        };
        Err(self.2.insert(error).kind().into())
    }
}
