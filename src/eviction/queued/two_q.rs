//! 2Q (Johnson and Shasha, VLDB 1994).
//!
//! New keys pass through a queue (A1in) in which hits do nothing, and leave a ghost (A1out). Only a
//! key that comes back while it has one enters the LRU list (Am).

use super::{Cache, QueuePolicy};
use crate::server::Settings;
use crate::strategy::{Candidate, Ghosts, KeyQueues};

const A1_IN: usize = 0;
const AM: usize = 1;

#[derive(Default)]
pub(in crate::eviction) struct TwoQ {
    a1_out: Ghosts<1>,
    newest_had_ghost: bool,
}

impl QueuePolicy for TwoQ {
    fn prefetch(&self, fingerprint: u64) {
        self.a1_out.prefetch(fingerprint);
    }

    #[inline(always)]
    fn miss(&mut self, cache: &mut Cache, key: &Candidate) {
        self.newest_had_ghost = self.a1_out.take(cache.cx, key.id).is_some();
    }

    fn entry_percent(settings: &Settings) -> u64 {
        settings.two_q_in_percent
    }

    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, _: u64) -> Option<Candidate> {
        if cache.size(AM) > 0 && cache.size(A1_IN) <= cache.share(cache.settings().two_q_in_percent)
        {
            return cache.take_oldest(AM);
        }
        let (key, most) =
            (cache.take_oldest(A1_IN)?, cache.share(cache.settings().two_q_out_percent));
        self.a1_out.push(cache.cx, 0, key.id, KeyQueues::size_of(&key), ());
        self.a1_out.drop_while(cache.cx, 0, |size, ()| size > most);
        Some(key)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.push(if self.newest_had_ghost { AM } else { A1_IN }, key, 0);
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        if KeyQueues::queue_of(key) == Some(AM) {
            cache.push(AM, key, 0);
        } else {
            cache.set_flags(key, 0);
        }
    }
}
