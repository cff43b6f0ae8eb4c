//! The messages that Redis 8.6 remembers for `XADD IDMP`, so as to add none of them twice.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::units::UnixMillis;

/// Measured on Redis 8.8, with short names.
const TABLE_BYTES: u64 = 80;
const PRODUCER_BYTES: u64 = 136;
const MESSAGE_BYTES: u64 = 64;

#[derive(Debug, Clone, Default)]
struct Producer {
    /// Each message's hash and time, the oldest first.
    order: VecDeque<(u64, UnixMillis)>,
    known: FxHashSet<u64>,
}

#[derive(Debug, Clone)]
pub(crate) struct Producers {
    /// How long a message is remembered, and how many are for each producer.
    pub seconds: i64,
    pub most: usize,
    by_hash: FxHashMap<u64, Producer>,
    messages: u64,
}

impl Default for Producers {
    fn default() -> Self {
        Self { seconds: 100, most: 100, by_hash: FxHashMap::default(), messages: 0 }
    }
}

impl Producers {
    /// Remembers a message. False if it is known already.
    pub fn record(&mut self, producer: u64, message: u64, now: UnixMillis) -> bool {
        let Producer { order, known } = self.by_hash.entry(producer).or_default();
        self.messages -= order.len() as u64;
        while let Some((old, _)) = order.pop_front_if(|it| now - it.1 > self.seconds * 1000) {
            known.remove(&old);
        }
        let is_new = known.insert(message);
        if is_new {
            order.push_back((message, now));
        }
        for (old, _) in order.drain(..order.len().saturating_sub(self.most)) {
            known.remove(&old);
        }
        self.messages += order.len() as u64;
        is_new
    }

    /// XCFGSET, which forgets all messages if it changes anything.
    pub fn configure(&mut self, seconds: i64, most: usize) {
        if (seconds, most) != (self.seconds, self.most) {
            *self = Self { seconds, most, ..Self::default() };
        }
    }

    pub(super) fn memory(&self) -> u64 {
        let producers = self.by_hash.len() as u64;
        producers.min(1) * TABLE_BYTES + producers * PRODUCER_BYTES + self.messages * MESSAGE_BYTES
    }
}
