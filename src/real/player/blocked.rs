//! Waits in place of a capture's blocked clients, since the one connection must never block.

use redis::{Cmd, Value};

use crate::Result;
use crate::command::Key;
use crate::real::servers::RealServers;
use crate::units::Nanos;

/// A blocking command that has not been served.
pub(super) struct Waiter {
    pub client: u64,
    pub node: usize,
    pub db: u16,
    pub keys: Vec<Key>,
    /// Its forms that do not block, to be tried in turn.
    pub attempts: Vec<Cmd>,
    /// When it gives up.
    pub until: Nanos,
    /// Whether it is new, or one of its keys has been written since it was last tried.
    pub is_ready: bool,
}

/// The waiters, longest waiting first.
#[derive(Default)]
pub(super) struct Blocked(Vec<Waiter>);

impl Blocked {
    pub fn add(&mut self, waiter: Waiter) {
        self.0.push(waiter);
    }

    /// Forgets those that have given up by `now`, and that of a client that has gone on.
    pub fn release(&mut self, now: Nanos, client: Option<u64>) {
        self.0.retain(|waiter| waiter.until >= now && Some(waiter.client) != client);
    }

    /// Is told of a write to these keys.
    pub fn signal(&mut self, db: u16, keys: &[Key]) {
        for waiter in self.0.iter_mut().filter(|waiter| waiter.db == db) {
            waiter.is_ready |= waiter.keys.iter().any(|key| keys.contains(key));
        }
    }

    pub fn has_ready(&self) -> bool {
        self.0.iter().any(|waiter| waiter.is_ready)
    }

    /// Tries those that are ready. No reply may be awaited.
    pub fn serve(&mut self, servers: &mut RealServers) -> Result<()> {
        while let Some(index) = self.0.iter().position(|waiter| waiter.is_ready) {
            if self.0[index].attempt(servers)? {
                // It may have pushed to a key that another waits for.
                let served = self.0.remove(index);
                self.signal(served.db, &served.keys[1..]);
            }
        }
        Ok(())
    }
}

impl Waiter {
    /// Whether it got something, or an error.
    fn attempt(&mut self, servers: &mut RealServers) -> Result<bool> {
        self.is_ready = false;
        let connection = servers.nodes[self.node].connection();
        for attempt in &self.attempts {
            let selects = connection.select(self.db);
            connection.queue(attempt);
            connection.flush()?;
            if selects {
                connection.receive()?;
            }
            match connection.receive()? {
                Value::Nil => {}
                Value::Array(items) if items.is_empty() => {}
                _ => return Ok(true),
            }
        }
        Ok(false)
    }
}
