//! What is noted of each access, for the eviction policy to go by.
//!
//! A stamp holds the second of the last access, in the 24 bits of the server's LRU clock, above the
//! 8-bit LFU counter. Under [`Tracking::Order`] it is the number of the last access instead.

use std::collections::VecDeque;

use super::{Among, Candidate, Keyspace, Place};

const NEW_KEY_FREQUENCY: u8 = 5;
const LRU_CLOCK_MASK: u32 = (1 << 24) - 1;

/// What a policy needs to know of accesses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tracking {
    /// The second of the last access.
    Recency,
    /// The second of the last change.
    Modification,
    /// A logarithmic count of accesses that decays by the minute.
    Frequency,
    /// The exact order of accesses, which no server keeps.
    Order,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Any look-up that counts, a write's included.
    Use,
    /// The change that a write then makes.
    Change,
}

#[derive(Debug)]
pub(super) struct Usage {
    tracking: Tracking,
    /// The LRU clock: Unix seconds, as cron last saw them.
    seconds: u32,
    /// Accesses, oldest first. Only a key's latest one is valid; others are dropped when met.
    order: VecDeque<Visit>,
    accesses: u32,
    /// The second of the visit last handed to a policy.
    oldest_seconds: u32,
}

#[derive(Debug, Clone, Copy)]
struct Visit {
    hash: u64,
    shard: u32,
    number: u32,
    seconds: u32,
}

impl Usage {
    pub fn new(seconds: u32) -> Self {
        Self {
            tracking: Tracking::Recency,
            seconds,
            order: VecDeque::new(),
            accesses: 0,
            oldest_seconds: 0,
        }
    }

    /// A stamp from the future, after the clock was set back, looks months old.
    #[inline]
    fn idle_seconds(&self, stamp: u32) -> u32 {
        self.seconds.wrapping_sub(stamp >> 8) & LRU_CLOCK_MASK
    }

    #[inline]
    fn visit(&mut self, shard: usize, hash: u64, seconds: u32) -> u32 {
        self.accesses = self.accesses.wrapping_add(1);
        self.order.push_back(Visit { hash, shard: shard as u32, number: self.accesses, seconds });
        self.accesses
    }
}

#[inline]
fn stamp(seconds: u32, frequency: u8) -> u32 {
    seconds << 8 | u32::from(frequency)
}

impl Keyspace {
    /// Whole seconds since the key was last used, by the server's LRU clock.
    #[inline]
    pub fn idle_seconds(&self, key: &Candidate) -> u32 {
        self.usage.idle_seconds(key.stamp)
    }

    /// The key's LFU counter, after decay.
    #[inline]
    pub fn frequency(&self, key: &Candidate) -> u8 {
        self.decayed(key.stamp)
    }

    #[inline]
    fn decayed(&self, stamp: u32) -> u8 {
        let now = self.usage.seconds;
        let minutes = now / 60 - now.saturating_sub(self.usage.idle_seconds(stamp)) / 60;
        let periods = match self.settings.lfu_decay_time {
            0 => 0,
            1 => minutes,
            period => minutes / period as u32,
        };
        (stamp & 0xff).saturating_sub(periods) as u8
    }

    /// The key that was used longest ago, under [`Tracking::Order`]. Each is given once.
    pub fn pop_least_recent(&mut self) -> Option<Candidate> {
        const PREFETCH_AHEAD: usize = 12;
        loop {
            if let Some(later) = self.usage.order.get(PREFETCH_AHEAD) {
                self.shards[later.shard as usize].keys.prefetch(later.hash);
            }
            let visit = self.usage.order.pop_front()?;
            if let Some(place) = self.place_of_latest(&visit) {
                self.usage.oldest_seconds = visit.seconds;
                return Some(self.candidate(place));
            }
        }
    }

    fn place_of_latest(&self, visit: &Visit) -> Option<Place> {
        self.find_in(visit.shard as usize, visit.hash)
            .filter(|&at| self.entry(at).stamp == visit.number)
    }

    /// The idle age of a key that is being evicted.
    #[inline]
    pub(super) fn idle_at_eviction(&self, stamp: u32) -> u32 {
        let exact = self.usage.tracking == Tracking::Order;
        self.usage.idle_seconds(if exact { self.usage.oldest_seconds << 8 } else { stamp })
    }

    /// The stamp of a key that was last used `idle_seconds` ago.
    pub(crate) fn stamp_for(&self, idle_seconds: u32, frequency: Option<u8>) -> u32 {
        let seconds = self.usage.seconds.wrapping_sub(idle_seconds.min(LRU_CLOCK_MASK));
        stamp(seconds, frequency.unwrap_or(NEW_KEY_FREQUENCY))
    }

    /// The stamp of a key that is being created.
    #[inline]
    pub(super) fn first_stamp(&mut self, shard: usize, hash: u64) -> u32 {
        match self.usage.tracking {
            Tracking::Order => self.visit(shard, hash),
            _ => stamp(self.usage.seconds, NEW_KEY_FREQUENCY),
        }
    }

    /// Notes an access. While a child process lives the server notes none, to spare its pages.
    #[inline(always)]
    pub(crate) fn touch(&mut self, place: Place, access: Access) {
        let new = match self.usage.tracking {
            tracking if (tracking == Tracking::Modification) != (access == Access::Change) => {
                return;
            }
            Tracking::Order => self.visit(place.shard, self.entry(place).hash),
            _ if self.has_child => return,
            Tracking::Recency | Tracking::Modification => {
                stamp(self.usage.seconds, NEW_KEY_FREQUENCY)
            }
            Tracking::Frequency => {
                let count = self.decayed(self.entry(place).stamp);
                let odds = u64::from(count.saturating_sub(NEW_KEY_FREQUENCY))
                    * self.settings.lfu_log_factor;
                let rises = self.random.below(odds + 1) == 0;
                stamp(self.usage.seconds, count.saturating_add(rises.into()))
            }
        };
        *self.shards[place.shard].keys.stamp_mut(place.slot) = new;
    }

    /// Lets a key that has changed its name keep the stamp that it had.
    pub(crate) fn carry_stamp(&mut self, place: Place, stamp: u32) {
        if self.usage.tracking != Tracking::Order {
            *self.shards[place.shard].keys.stamp_mut(place.slot) = stamp;
        }
    }

    fn visit(&mut self, shard: usize, hash: u64) -> u32 {
        if self.usage.order.len() as u64 > 6 * self.shards.len(Among::AllKeys) + 4096 {
            let mut order = std::mem::take(&mut self.usage.order);
            order.retain(|visit| self.place_of_latest(visit).is_some());
            self.usage.order = order;
        }
        self.usage.visit(shard, hash, self.usage.seconds)
    }

    /// Sets the LRU clock, as each cron tick does.
    pub(crate) fn update_lru_clock(&mut self) {
        self.usage.seconds = (self.wall_clock() / 1000) as u32;
    }

    /// Starts to note what `tracking` needs, keeping the keys' ages.
    pub(crate) fn track(&mut self, tracking: Tracking) {
        let was = std::mem::replace(&mut self.usage.tracking, tracking);
        if was == Tracking::Order && tracking != was {
            for visit in std::mem::take(&mut self.usage.order) {
                if let Some(place) = self.place_of_latest(&visit) {
                    self.carry_stamp(place, stamp(visit.seconds, NEW_KEY_FREQUENCY));
                }
            }
        } else if tracking == Tracking::Order && tracking != was {
            let keys = self.shards.entries(Among::AllKeys);
            let mut ages: Vec<_> =
                keys.map(|(shard, e)| (self.usage.idle_seconds(e.stamp), shard, e.hash)).collect();
            ages.sort_by_key(|&(idle, ..)| std::cmp::Reverse(idle));
            for (idle, shard, hash) in ages {
                let number = self.usage.visit(shard, hash, self.usage.seconds.wrapping_sub(idle));
                if let Some(place) = self.find_in(shard, hash) {
                    *self.shards[shard].keys.stamp_mut(place.slot) = number;
                }
            }
        }
    }

    /// Whether stamps mean the same on another server, or after a restart.
    pub(crate) fn stamps_travel(&self) -> bool {
        self.usage.tracking != Tracking::Order
    }
}
