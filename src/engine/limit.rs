//! Keeps a node within `maxmemory` and `maxkeys` (`performEvictions` in evict.c).
//!
//! The check comes before every command, reads included, so a write may overshoot and the next
//! command pays. The excess is worked out once, and there is no low-water mark.

use super::node::Node;
use crate::measure::{Count, Stall};
use crate::server::Settings;
use crate::strategy::{Context, Owner};
use crate::units::{MICROSECOND, NEVER, Nanos};

const VICTIMS_PER_TIME_CHECK: u64 = 16;

/// How long one call may evict for.
fn time_limit(settings: &Settings) -> Nanos {
    let tenacity = settings.eviction_tenacity;
    let limit = match tenacity {
        0..=10 => 50 * MICROSECOND * tenacity,
        11..100 => (500e3 * libm::pow(1.15, tenacity as f64 - 10.0)) as Nanos,
        _ => NEVER,
    };
    settings.full_size(limit)
}

impl Node {
    /// Evicts from a node that is over its limit. False if nothing is left to evict.
    #[inline(never)]
    pub fn perform_evictions(&mut self) -> bool {
        let (began, before) = (self.store.clock.now(), self.store.stats.server[Count::EvictNanos]);
        let has_room = self.evict(began);
        self.recorder.note_stall(Stall::Eviction, began..self.store.clock.now());
        // This replaces what hooks have added for themselves meanwhile.
        self.store.stats.server[Count::EvictNanos] = before + self.store.clock.now() - began;
        has_room
    }

    #[inline(always)]
    fn evict(&mut self, began: Nanos) -> bool {
        let lazily = self.store.settings.lazyfree_eviction;
        let mut excess = self.store.memory.used().saturating_sub(self.store.memory.limit) as i64;
        let mut victims: u64 = 0;
        while excess > 0 || self.store.has_excess_keys() {
            let victim = self
                .strategies
                .eviction
                .choose(&mut Context::new(&mut self.store, Owner::Eviction));
            let Some(place) = victim.and_then(|key| self.store.keyspace.find_id(key)) else {
                return self.wait_for_background_thread(began);
            };
            let before = self.store.memory.used();
            self.remove_victim(place, lazily);
            excess -= before as i64 - self.store.memory.used() as i64;

            victims += 1;
            if victims.is_multiple_of(VICTIMS_PER_TIME_CHECK)
                && self.check_eviction_limits(began, lazily)
            {
                break;
            }
        }
        true
    }

    /// True if lazy freeing has made room, or if time is up. In that case the command goes ahead
    /// over the limit, and eviction resumes later (`startEvictionTimeProc`).
    #[cold]
    fn check_eviction_limits(&mut self, began: Nanos, lazily: bool) -> bool {
        if lazily {
            self.store.memory.collect_freed(self.store.clock.now());
            if !self.store.is_over_limit() {
                return true;
            }
        }
        let timed_out = self.store.clock.now() - began > time_limit(&self.store.settings);
        if timed_out {
            self.keep_evicting();
        }
        timed_out
    }

    #[cold]
    fn wait_for_background_thread(&mut self, began: Nanos) -> bool {
        while self.store.memory.freeing.next_done() != NEVER {
            let until = began.saturating_add(time_limit(&self.store.settings));
            let next = self.store.memory.freeing.next_done();
            self.store.clock.spend(next.min(until).saturating_sub(self.store.clock.now()));
            self.store.memory.collect_freed(self.store.clock.now());
            if next > until || !self.store.is_over_limit() {
                break;
            }
        }
        !self.store.is_over_limit()
    }
}
