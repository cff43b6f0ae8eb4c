//! First in, first out: the key that was created longest ago goes, however it has been used.

use super::{Cache, QueuePolicy};
use crate::strategy::Candidate;

const BY_CREATION: usize = 0;

#[derive(Default)]
pub(in crate::eviction) struct Fifo;

impl QueuePolicy for Fifo {
    const HEARS_HITS: bool = false;

    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, _: u64) -> Option<Candidate> {
        cache.take_oldest(BY_CREATION)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.push(BY_CREATION, key, 0);
    }
}
