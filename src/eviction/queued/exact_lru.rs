//! The textbook LRU, to measure the sampled policies against. It takes no memory and no time, so
//! that it differs from them in its choice alone.

use super::{Cache, QueuePolicy};
use crate::strategy::Candidate;

const BY_LAST_USE: usize = 0;

#[derive(Default)]
pub(in crate::eviction) struct ExactLru;

impl QueuePolicy for ExactLru {
    const IS_CHARGED: bool = false;

    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, _: u64) -> Option<Candidate> {
        cache.take_oldest(BY_LAST_USE)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.push(BY_LAST_USE, key, 0);
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.push(BY_LAST_USE, key, 0);
    }
}
