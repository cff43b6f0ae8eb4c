//! Keeps a node within `maxmemory` and `maxkeys` (`performEvictions` in evict.c).
//!
//! The check comes before every command, reads included, so a write may overshoot and the next
//! command pays. The excess is worked out once, and there is no low-water mark.

use super::node::Node;
use crate::keyspace::Cause;
use crate::measure::{Count, Stall};
use crate::units::{MICROSECOND, NEVER, Nanos};

const VICTIMS_PER_TIME_CHECK: u64 = 16;

/// How long one call may evict for.
fn time_limit(tenacity: u64) -> Nanos {
    match tenacity {
        0..=10 => 50 * MICROSECOND * tenacity,
        11..100 => (500e3 * libm::pow(1.15, tenacity as f64 - 10.0)) as Nanos,
        _ => NEVER,
    }
}

impl Node {
    /// Evicts from a node that is over its limit. False if nothing is left to evict.
    pub fn make_room(&mut self) -> bool {
        let mut has_room = true;
        let spent = self.stall(Stall::Eviction, |node| has_room = node.evict());
        self.keyspace.books.server[Count::EvictNanos] += spent;
        has_room
    }

    #[inline]
    fn evict(&mut self) -> bool {
        let began = self.keyspace.now();
        let lazily = self.keyspace.settings().lazyfree_eviction;
        let mut excess = self.keyspace.excess_memory() as i64;
        let mut victims: u64 = 0;
        while excess > 0 || self.keyspace.has_excess_keys() {
            let victim = self.eviction.choose(&mut self.keyspace);
            let Some(place) = victim.and_then(|key| self.keyspace.find_again(&key)) else {
                return self.wait_for_background_thread(began);
            };
            let before = self.keyspace.used_memory();
            self.keyspace.remove(place, Cause::Evicted, lazily);
            excess -= before as i64 - self.keyspace.used_memory() as i64;

            victims += 1;
            if victims.is_multiple_of(VICTIMS_PER_TIME_CHECK) && self.stops_evicting(began, lazily)
            {
                break;
            }
        }
        true
    }

    /// When time runs out the command goes ahead, over the limit.
    fn stops_evicting(&mut self, began: Nanos, lazily: bool) -> bool {
        if lazily {
            self.keyspace.collect_freed();
            if !self.keyspace.is_over_limit() {
                return true;
            }
        }
        let timed_out =
            self.keyspace.now() - began > time_limit(self.keyspace.settings().eviction_tenacity);
        if timed_out {
            self.keep_evicting();
        }
        timed_out
    }

    fn wait_for_background_thread(&mut self, began: Nanos) -> bool {
        while self.keyspace.next_background_free() != NEVER {
            let until =
                began.saturating_add(time_limit(self.keyspace.settings().eviction_tenacity));
            let next = self.keyspace.next_background_free();
            self.keyspace.spend(next.min(until).saturating_sub(self.keyspace.now()));
            self.keyspace.collect_freed();
            if next > until || !self.keyspace.is_over_limit() {
                break;
            }
        }
        !self.keyspace.is_over_limit()
    }
}
