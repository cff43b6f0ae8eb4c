//! Listens for `expired` events, and works out how late they came.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use super::key_tracker::{DbAndHash, key_id};
use crate::Result;
use crate::measure::{Histogram, SparseHistogram};
use crate::real::ServerProcess;
use crate::real::clock::HostClock;
use crate::real::connection::words;
use crate::units::UnixMillis;

/// Subscribers, each on a thread that ends with its server.
pub(super) struct ExpiryListener {
    sender: Sender<(DbAndHash, Instant)>,
    receiver: Receiver<(DbAndHash, Instant)>,
    heard: Vec<(DbAndHash, UnixMillis)>,
}

impl ExpiryListener {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self { sender, receiver, heard: Vec::new() }
    }

    pub fn subscribe(&self, server: &ServerProcess) -> Result<()> {
        let mut connection = server.connect()?;
        connection.call::<()>(&words("PSUBSCRIBE __keyevent@*__:expired"))?;
        connection.wait_forever()?;
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            while let Some(key) = connection.receive().ok().and_then(key_of_message)
                && sender.send((key, Instant::now())).is_ok()
            {}
        });
        Ok(())
    }

    /// Dates the events so far. Call it before the clock jumps.
    pub fn collect(&mut self, clock: &HostClock) {
        self.heard.extend(self.receiver.try_iter().map(|(key, at)| (key, clock.wall_at(at))));
    }

    /// The milliseconds from each passed deadline to its event, or to now if none has come.
    pub fn lags(
        mut self,
        deadlines: &[(DbAndHash, UnixMillis)],
        clock: &HostClock,
    ) -> SparseHistogram {
        self.collect(clock);
        self.heard.sort_unstable();
        let mut lags = Histogram::default();
        for &(key, deadline) in deadlines {
            let next = self.heard.get(self.heard.partition_point(|&event| event < (key, deadline)));
            let removed = next.filter(|event| event.0 == key).map_or(clock.wall(), |event| event.1);
            lags.record((removed - deadline).max(0).cast_unsigned());
        }
        lags.take()
    }
}

fn key_of_message(message: redis::Value) -> Option<DbAndHash> {
    let (_, _, channel, name): (String, String, String, Vec<u8>) =
        redis::from_redis_value(message).ok()?;
    let db = channel.strip_prefix("__keyevent@")?.split('_').next()?;
    Some(key_id(db.parse().ok()?, &name))
}
