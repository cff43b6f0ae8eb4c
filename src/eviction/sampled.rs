//! What the sampled policies share (`evictionPoolPopulate` in evict.c).
//!
//! For each victim, every database adds a sample to a pool of the best candidates seen so far, and
//! the best that still exists is evicted. A score is frozen when it enters, so a key that has been
//! read since is evicted all the same.

use multiversion::multiversion;

use super::Eviction;
use super::pool::Pool;
use crate::keyspace::{Among, Candidate, KeyId, Keyspace, Tracking};

/// A policy that evicts the highest `score`.
pub(super) struct Sampled<S> {
    among: Among,
    tracking: Tracking,
    score: S,
    pool: Pool<KeyId>,
}

impl<S: Fn(&Keyspace, &Candidate) -> u64> Sampled<S> {
    pub fn new(among: Among, tracking: Tracking, score: S) -> Self {
        Self { among, tracking, score, pool: Pool::new() }
    }
}

impl<S: Fn(&Keyspace, &Candidate) -> u64 + Send> Eviction for Sampled<S> {
    fn tracking(&self) -> Tracking {
        self.tracking
    }

    fn choose(&mut self, keyspace: &mut Keyspace) -> Option<KeyId> {
        choose(self, keyspace)
    }
}

#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
fn choose<S>(policy: &mut Sampled<S>, keyspace: &mut Keyspace) -> Option<KeyId>
where
    S: Fn(&Keyspace, &Candidate) -> u64,
{
    let Sampled { among, ref score, ref mut pool, .. } = *policy;
    let samples = keyspace.settings().maxmemory_samples as usize;
    while keyspace.len(among) > 0 {
        for db in keyspace.databases() {
            keyspace.sample(db, among, samples);
            pool.offer(keyspace.sampled().map(|key| (score(keyspace, &key), key.id)));
        }
        while let Some(key) = pool.take_best() {
            if keyspace.contains(key, among) {
                return Some(key);
            }
        }
    }
    None
}
