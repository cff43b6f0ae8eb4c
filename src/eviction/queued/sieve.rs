//! SIEVE (Zhang et al., NSDI 2024).
//!
//! Keys stay in order of insertion, and a hit only marks its key. A hand goes from the oldest key
//! to the newest, clears the marks that it passes, and evicts the first key without one. It then
//! rests there, and starts again from the oldest once it has passed the newest.

use super::{Cache, QueuePolicy};
use crate::strategy::{Candidate, KeyQueues};

const VISITED: u64 = 1;

#[derive(Default)]
pub(in crate::eviction) struct Sieve {
    /// The queue, 0 or 1, with the keys from the hand on. The other has those that it has passed.
    ahead: usize,
}

impl Sieve {
    #[inline(always)]
    fn wrap_around_if_at_end(&mut self, cache: &Cache) {
        if cache.size(self.ahead) == 0 {
            self.ahead ^= 1;
        }
    }
}

impl QueuePolicy for Sieve {
    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, _: u64) -> Option<Candidate> {
        loop {
            self.wrap_around_if_at_end(cache);
            let key = cache.take_oldest(self.ahead)?;
            if KeyQueues::flags(&key) != VISITED {
                return Some(key);
            }
            cache.push(self.ahead ^ 1, &key, 0);
        }
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        self.wrap_around_if_at_end(cache);
        cache.push(self.ahead, key, 0);
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.set_flags(key, VISITED);
    }
}
