//! ARC (Megiddo and Modha, FAST 2003).
//!
//! T1 has the keys that were used once and T2 the others, both in LRU order. B1 and B2 are their
//! ghosts. A key that comes back from B1 shows that T1 was too small and raises its target size; one
//! from B2 lowers it. The step is scaled by the key's size, so that it adapts as fast in bytes.

use super::{Cache, QueuePolicy};
use crate::strategy::{Candidate, Ghosts, KeyQueues};

/// Each is also the number of its list of ghosts.
const T1: usize = 0;
const T2: usize = 1;

#[derive(Default)]
pub(in crate::eviction) struct Arc {
    ghosts: Ghosts<2>,
    /// The paper's *p*.
    target: f64,
    /// The list in which the newest key had a ghost.
    newest_ghost: Option<usize>,
}

impl Arc {
    fn drop_oldest_ghost(&mut self, cache: &mut Cache, list: usize) {
        let before = self.ghosts.size(list);
        self.ghosts.drop_while(cache.cx, list, |size, ()| size == before);
    }

    /// The paper's REPLACE.
    #[inline(always)]
    fn replace(&mut self, cache: &mut Cache) -> Option<Candidate> {
        let t1 = cache.size(T1) as f64;
        let is_over = t1 > self.target || (t1 == self.target && self.newest_ghost == Some(T2));
        let list = if cache.size(T2) == 0 || (is_over && t1 > 0.0) { T1 } else { T2 };
        let key = cache.take_oldest(list)?;
        self.ghosts.push(cache.cx, list, key.id, KeyQueues::size_of(&key), ());
        // Keys of one size keep the ghosts within the capacity by themselves.
        let most = 2 * cache.capacity();
        self.ghosts.drop_while(cache.cx, list, |size, ()| size > most);
        Some(key)
    }
}

impl QueuePolicy for Arc {
    fn prefetch(&self, fingerprint: u64) {
        self.ghosts.prefetch(fingerprint);
    }

    #[inline(always)]
    fn miss(&mut self, cache: &mut Cache, key: &Candidate) {
        let sizes = [T1, T2].map(|list| self.ghosts.size(list) as f64);
        let ghost = self.ghosts.take(cache.cx, key.id);
        self.newest_ghost = ghost.map(|(list, ..)| list);
        if let Some((list, size, ())) = ghost {
            let step = (sizes[list ^ 1] / sizes[list]).max(1.0) * size as f64;
            let moved = if list == T1 { self.target + step } else { self.target - step };
            self.target = moved.clamp(0.0, cache.capacity() as f64);
        }
    }

    #[inline(always)]
    fn evict(&mut self, cache: &mut Cache, incoming: u64) -> Option<Candidate> {
        if self.newest_ghost.is_none() {
            let (capacity, once) = (cache.capacity(), cache.size(T1) + self.ghosts.size(T1));
            if once + incoming > capacity && once > 0 {
                if self.ghosts.size(T1) == 0 {
                    return cache.take_oldest(T1);
                }
                self.drop_oldest_ghost(cache, T1);
            } else if once + cache.size(T2) + self.ghosts.size(T2) >= 2 * capacity {
                self.drop_oldest_ghost(cache, T2);
            }
        }
        self.replace(cache)
    }

    #[inline(always)]
    fn insert(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.push(if self.newest_ghost.take().is_some() { T2 } else { T1 }, key, 0);
    }

    #[inline(always)]
    fn hit(&mut self, cache: &mut Cache, key: &Candidate) {
        cache.push(T2, key, 0);
    }
}
