//! CLOCK (Corbató, 1968). A hit raises a key's counter. While the oldest key has a count, that is
//! lowered and the key becomes the newest. The first without one goes.

use super::{Cache, QueuePolicy};
use crate::strategy::{Candidate, KeyQueues};

const RING: usize = 0;

#[derive(Default)]
pub(in crate::eviction) struct Clock;

impl QueuePolicy for Clock {
    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, _: u64) -> Option<Candidate> {
        first_without_count(cache, RING)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.push(RING, key, 0);
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        let highest = (1 << cache.settings().clock_counter_bits) - 1;
        cache.set_flags(key, (KeyQueues::flags(key) + 1).min(highest));
    }
}

/// Turns a queue whose flags are counts until its oldest key has none, and takes that.
#[inline(always)]
pub(super) fn first_without_count(cache: &mut Cache, queue: usize) -> Option<Candidate> {
    loop {
        let key = cache.take_oldest(queue)?;
        match KeyQueues::flags(&key) {
            0 => return Some(key),
            count => cache.push(queue, &key, count - 1),
        }
    }
}
