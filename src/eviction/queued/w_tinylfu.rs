//! W-TinyLFU (Einziger, Friedman and Manes, ACM TOS 2017), with a window of a fixed size.
//!
//! New keys enter a small LRU window. A key that leaves it takes the place of the main space's next
//! victim only if it has been used more often, by a sketch that also remembers keys that have gone.
//! The main space is a segmented LRU: a hit moves a key from probation to the protected segment.

use super::sketch::FrequencySketch;
use super::{Cache, QueuePolicy};
use crate::server::Settings;
use crate::strategy::{Candidate, KeyQueues};

const WINDOW: usize = 0;
const PROBATION: usize = 1;
const PROTECTED: usize = 2;

#[derive(Default)]
pub(in crate::eviction) struct WTinyLfu {
    sketch: FrequencySketch,
}

#[inline(always)]
fn window_share(cache: &Cache) -> u64 {
    cache.share(cache.settings().w_tinylfu_window_percent)
}

#[inline(always)]
fn main_share(cache: &Cache) -> u64 {
    cache.capacity().saturating_sub(window_share(cache))
}

#[inline(always)]
fn protected_share(cache: &Cache) -> u64 {
    main_share(cache) * cache.settings().w_tinylfu_protected_percent / 100
}

#[inline(always)]
fn main_size(cache: &Cache) -> u64 {
    cache.size(PROBATION) + cache.size(PROTECTED)
}

#[inline(always)]
fn victims_queue(cache: &Cache) -> usize {
    if cache.size(PROBATION) > 0 { PROBATION } else { PROTECTED }
}

impl WTinyLfu {
    #[inline(always)]
    fn count(&mut self, cache: &mut Cache, key: &Candidate) {
        let held = cache.held();
        self.sketch.count(cache.cx, key, held);
    }
}

impl QueuePolicy for WTinyLfu {
    fn prefetch(&self, fingerprint: u64) {
        self.sketch.prefetch(fingerprint);
    }

    #[inline(always)]
    fn miss(&mut self, cache: &mut Cache, key: &Candidate) {
        self.count(cache, key);
    }

    fn entry_percent(settings: &Settings) -> u64 {
        settings.w_tinylfu_window_percent
    }

    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, incoming: u64) -> Option<Candidate> {
        let main = victims_queue(cache);
        let window_has_room = cache.size(WINDOW) + incoming <= window_share(cache);
        if cache.size(WINDOW) == 0 || (window_has_room && cache.size(main) > 0) {
            return cache.take_oldest(main);
        }
        let candidate = cache.take_oldest(WINDOW)?;
        let Some(victim) = cache.oldest(main) else { return Some(candidate) };
        if self.sketch.estimate(cache.cx, &candidate) <= self.sketch.estimate(cache.cx, &victim) {
            return Some(candidate);
        }
        cache.push(PROBATION, &candidate, 0);
        cache.take_oldest(main)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        let (window_share, main_share) = (window_share(cache), main_share(cache));
        cache.push(WINDOW, key, 0);
        while cache.size(WINDOW) > window_share
            && let Some(oldest) = cache.oldest(WINDOW)
            && main_size(cache) + KeyQueues::size_of(&oldest) <= main_share
        {
            // While the main space fills, keys that probation has no room for start protected.
            let protected_share = protected_share(cache);
            let is_protected = cache.size(PROBATION) >= main_share.saturating_sub(protected_share)
                && cache.size(PROTECTED) < protected_share;
            cache.push(if is_protected { PROTECTED } else { PROBATION }, &oldest, 0);
        }
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        // Uses in quick succession say little of a key's worth, so they are not counted.
        if KeyQueues::queue_of(key) == Some(WINDOW) {
            return cache.push(WINDOW, key, 0);
        }
        self.count(cache, key);
        cache.push(PROTECTED, key, 0);
        let most = protected_share(cache);
        while cache.size(PROTECTED) > most
            && let Some(oldest) = cache.take_oldest(PROTECTED)
        {
            cache.push(PROBATION, &oldest, 0);
        }
    }
}
