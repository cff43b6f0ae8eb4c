//! The servers' policies that rank a sample of keys (`evictionPoolPopulate` in evict.c).
//!
//! For each victim, every database adds a sample to a pool of the best candidates seen so far, and
//! the best that still exists is evicted. A score is frozen when it enters, so a key that has been
//! read since is evicted all the same.

pub(super) mod lfu;
pub(super) mod lru;
mod pool;
pub(super) mod ttl;

use multiversion::multiversion;

use self::pool::{Pool, Ranks};
use super::Eviction;
use crate::strategy::{Candidate, Context, KeyId, KeySet, Tracking};

/// A policy that evicts the highest `score`, which must fit the ranks `R`.
struct Sampled<R, S> {
    set: KeySet,
    tracking: Option<Tracking>,
    score: S,
    pool: Pool<R, KeyId>,
}

impl<R: Ranks, S: Fn(&Context, &Candidate) -> u64> Sampled<R, S> {
    pub fn new(set: KeySet, tracking: Option<Tracking>, score: S) -> Self {
        Self { set, tracking, score, pool: Pool::new() }
    }
}

impl<R: Ranks, S: Fn(&Context, &Candidate) -> u64 + Send> Eviction for Sampled<R, S> {
    fn tracking(&self) -> Option<Tracking> {
        self.tracking
    }

    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        choose(self, cx)
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn choose<R: Ranks, S>(policy: &mut Sampled<R, S>, cx: &mut Context) -> Option<KeyId>
where
    S: Fn(&Context, &Candidate) -> u64,
{
    let Sampled { set, ref score, ref mut pool, .. } = *policy;
    let samples = cx.settings().maxmemory_samples as usize;
    while cx.len(set) > 0 {
        for db in cx.databases() {
            let Some(mut sample) = cx.sample(db, set, samples) else { continue };
            pool.offer(
                #[inline(always)]
                || cx.next_of(&mut sample).map(|key| (score(cx, &key), key.id)),
            );
        }
        while let Some(key) = pool.take_best() {
            if cx.contains(key, set) {
                return Some(key);
            }
        }
    }
    None
}
