//! What the server notes of each access, in the `lru` field of a key's object (evict.c).
//!
//! Here that field is a stamp: the second of the last access, in the 24 bits of the server's LRU
//! clock, above the 8-bit LFU counter.

use super::Store;
use crate::keyspace::Place;
use crate::units::UnixMillis;

/// `LFU_INIT_VAL`.
const NEW_KEY_FREQUENCY: u8 = 5;
const LRU_CLOCK_MASK: u32 = (1 << 24) - 1;

/// What the server keeps in a key's `lru` field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tracking {
    /// The second of the last access.
    Recency,
    /// The second of the last change.
    Modification,
    /// A logarithmic count of accesses that decays by the minute.
    Frequency,
}

#[derive(Debug)]
pub(crate) struct LruClock {
    pub tracking: Tracking,
    /// Unix seconds, as cron last saw them.
    seconds: u32,
}

#[inline(always)]
fn stamp(seconds: u32, frequency: u8) -> u32 {
    seconds << 8 | u32::from(frequency)
}

impl LruClock {
    pub fn new(now: UnixMillis) -> Self {
        Self { tracking: Tracking::Recency, seconds: (now / 1000) as u32 }
    }

    pub fn set(&mut self, now: UnixMillis) {
        self.seconds = (now / 1000) as u32;
    }

    #[inline(always)]
    pub fn new_stamp(&self) -> u32 {
        stamp(self.seconds, NEW_KEY_FREQUENCY)
    }

    /// The stamp of a key that was last used `idle_seconds` ago.
    pub fn stamp_for(&self, idle_seconds: u32, frequency: Option<u8>) -> u32 {
        let seconds = self.seconds.wrapping_sub(idle_seconds.min(LRU_CLOCK_MASK));
        stamp(seconds, frequency.unwrap_or(NEW_KEY_FREQUENCY))
    }

    /// A stamp from the future, after the clock was set back, looks months old.
    #[inline(always)]
    pub fn idle_seconds(&self, stamp: u32) -> u32 {
        self.seconds.wrapping_sub(stamp >> 8) & LRU_CLOCK_MASK
    }
}

impl Store {
    /// The LFU counter of a stamp, after decay (`LFUDecrAndReturn`).
    #[inline(always)]
    pub fn frequency(&self, stamp: u32) -> u8 {
        let now = self.lru.seconds;
        let minutes = now / 60 - now.saturating_sub(self.lru.idle_seconds(stamp)) / 60;
        let periods = match self.settings.lfu_decay_time {
            0 => 0,
            1 => minutes,
            period => minutes / period as u32,
        };
        (stamp & 0xff).saturating_sub(periods) as u8
    }

    /// Notes that a command has used the key.
    #[inline(always)]
    pub fn touch(&mut self, place: Place) {
        match self.lru.tracking {
            Tracking::Recency => self.stamp(place),
            Tracking::Frequency if !self.has_child => {
                let count = self.frequency(self.keyspace.entry(place).stamp);
                let odds = u64::from(count.saturating_sub(NEW_KEY_FREQUENCY))
                    * self.settings.lfu_log_factor;
                let rises = self.random.below(odds + 1) == 0;
                let count = count.saturating_add(rises.into());
                self.keyspace.set_stamp(place, stamp(self.lru.seconds, count));
            }
            _ => {}
        }
    }

    /// While a child process lives the server notes no access, to spare its pages.
    #[inline(always)]
    pub(super) fn stamp(&mut self, place: Place) {
        if !self.has_child {
            self.keyspace.set_stamp(place, self.lru.new_stamp());
        }
    }
}
