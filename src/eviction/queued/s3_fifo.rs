//! S3-FIFO (Yang et al., SOSP 2023).
//!
//! New keys enter a small queue. Those that are used enough while there move to the main queue,
//! which is a CLOCK. The others go and leave a ghost; a key that has one enters the main queue.

use super::clock::first_without_count;
use super::{Cache, QueuePolicy};
use crate::server::Settings;
use crate::strategy::{Candidate, Ghosts, KeyQueues};

const SMALL: usize = 0;
const MAIN: usize = 1;
const HIGHEST_COUNT: u64 = 3;

#[derive(Default)]
pub(in crate::eviction) struct S3Fifo {
    ghosts: Ghosts<1>,
    newest_had_ghost: bool,
    has_evicted: bool,
}

impl QueuePolicy for S3Fifo {
    fn prefetch(&self, fingerprint: u64) {
        self.ghosts.prefetch(fingerprint);
    }

    #[inline(always)]
    fn miss(&mut self, cache: &mut Cache, key: &Candidate) {
        self.newest_had_ghost = self.ghosts.take(cache.cx, key.id).is_some();
    }

    fn entry_percent(settings: &Settings) -> u64 {
        settings.s3_fifo_small_percent
    }

    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, _: u64) -> Option<Candidate> {
        self.has_evicted = true;
        let small_share = cache.share(cache.settings().s3_fifo_small_percent);
        if cache.size(MAIN) + small_share <= cache.capacity() || cache.size(MAIN) == 0 {
            while let Some(key) = cache.take_oldest(SMALL) {
                if KeyQueues::flags(&key) >= cache.settings().s3_fifo_promote_hits {
                    cache.push(MAIN, &key, 0);
                    continue;
                }
                let most = cache.share(cache.settings().s3_fifo_ghost_percent);
                self.ghosts.push(cache.cx, 0, key.id, KeyQueues::size_of(&key), ());
                self.ghosts.drop_while(cache.cx, 0, |size, ()| size > most);
                return Some(key);
            }
        }
        first_without_count(cache, MAIN)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        let fills_main = !self.has_evicted
            && cache.size(SMALL) >= cache.share(cache.settings().s3_fifo_small_percent);
        cache.push(if self.newest_had_ghost || fills_main { MAIN } else { SMALL }, key, 0);
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.set_flags(key, (KeyQueues::flags(key) + 1).min(HIGHEST_COUNT));
    }
}
