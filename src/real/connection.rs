//! A pipelining connection to a server's private socket.

use std::fmt::Display;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use redis::{Cmd, FromRedisValue, Parser, Value};

use crate::workload::info::{Database, Snapshot};
use crate::{Error, Result};

/// How long a server may take over one answer, or to get ready, before it is given up.
pub(super) const TIMEOUT: Duration = Duration::from_secs(120);

/// The fields of INFO that count reads.
pub(super) const READS: [&str; 2] = ["keyspace_hits", "keyspace_misses"];

/// The command that has these words.
pub(super) fn words(text: &str) -> Cmd {
    let mut command = Cmd::new();
    command.arg(text.split(' ').collect::<Vec<_>>());
    command
}

fn lost(cause: impl Display) -> Error {
    Error::System(format!("lost the connection to the server: {cause}"))
}

/// The error for a reply that should not have been one.
pub(super) fn refusal(cause: impl Display) -> Error {
    Error::input(format!("the server refused a command: {cause}"))
}

/// Commands are queued, sent together, and answered in order.
pub(super) struct Connection {
    stream: UnixStream,
    parser: Parser,
    queued: Vec<u8>,
    unsent: usize,
    awaited: usize,
    db: u16,
}

impl Connection {
    pub fn over(stream: UnixStream) -> Result<Self> {
        stream.set_read_timeout(Some(TIMEOUT)).map_err(lost)?;
        Ok(Self { stream, parser: Parser::new(), queued: Vec::new(), unsent: 0, awaited: 0, db: 0 })
    }

    /// Waits for messages for as long as the server runs.
    pub fn wait_forever(&self) -> Result<()> {
        self.stream.set_read_timeout(None).map_err(lost)
    }

    pub fn queue(&mut self, command: &Cmd) {
        command.write_packed_command(&mut self.queued);
        self.unsent += 1;
    }

    /// Queues a SELECT if `db` is not the current database, and says whether it did.
    pub fn select(&mut self, db: u16) -> bool {
        let changes = std::mem::replace(&mut self.db, db) != db;
        if changes {
            self.queue(words("SELECT").arg(db));
        }
        changes
    }

    pub fn flush(&mut self) -> Result<()> {
        self.stream.write_all(&self.queued).map_err(lost)?;
        self.queued.clear();
        self.awaited += std::mem::take(&mut self.unsent);
        Ok(())
    }

    /// The next reply, which may be an error of the server's.
    pub fn receive(&mut self) -> Result<Value> {
        self.awaited = self.awaited.saturating_sub(1);
        self.parser.parse_value(&self.stream).map_err(lost)
    }

    fn receive_success(&mut self) -> Result<Value> {
        self.receive()?.extract_error().map_err(refusal)
    }

    /// Queues one of many commands whose replies need only be no errors. The server works on one
    /// batch while the next is made.
    pub fn stream(&mut self, command: &Cmd) -> Result<()> {
        const BATCH_BYTES: usize = 32 << 10;
        self.queue(command);
        if self.queued.len() >= BATCH_BYTES {
            self.skip_replies(self.awaited)?;
            self.flush()?;
        }
        Ok(())
    }

    fn skip_replies(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.receive_success().map(drop))
    }

    /// Sends what is queued and gives the replies, none of which may be an error.
    pub fn replies<T: FromRedisValue>(&mut self) -> Result<Vec<T>> {
        self.flush()?;
        (0..self.awaited)
            .map(|_| redis::from_redis_value(self.receive_success()?).map_err(lost))
            .collect()
    }

    /// Runs one command, after any that are queued.
    pub fn call<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        self.queue(command);
        self.flush()?;
        self.skip_replies(self.awaited - 1)?;
        redis::from_redis_value(self.receive_success()?).map_err(lost)
    }

    /// Runs the command that has these words.
    pub fn run(&mut self, text: &str) -> Result<()> {
        self.call(&words(text))
    }

    pub fn info(&mut self) -> Result<Info> {
        self.call(&words("INFO")).map(|text: String| Info::parse(&text))
    }
}

/// An INFO reply, with the sums that measuring needs.
#[derive(Debug, Clone, Default)]
pub(super) struct Info(Snapshot);

impl Info {
    pub fn parse(text: &str) -> Self {
        Self(Snapshot::parse_all(text).ok().and_then(|mut it| it.pop()).unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.text(name).unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.text(name).parse().ok()
    }

    /// The processor time that the server has used.
    pub fn cpu_seconds(&self) -> f64 {
        ["used_cpu_user", "used_cpu_sys"].into_iter().filter_map(|it| self.number(it)).sum()
    }

    /// The sum over all databases of `keys` or `expires`.
    pub fn keyspace(&self, part: &str) -> f64 {
        let count = |db: &Database| if part == "keys" { db.keys } else { db.expires };
        self.0.databases().iter().map(count).sum::<u64>() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn info_adds_up_the_databases() {
        let info = Info::parse(
            "# Stats\r\nexpired_keys:7\r\n# Keyspace\r\n\
             db0:keys=5,expires=2,avg_ttl=9,keys_with_volatile_items=1\r\ndb3:keys=10,expires=1\r\n",
        );
        assert_eq!(info.number("expired_keys"), Some(7.0));
        assert_eq!(info.number("evicted_keys"), None);
        assert_eq!((info.keyspace("keys"), info.keyspace("expires")), (15.0, 3.0));
    }
}
