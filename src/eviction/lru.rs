//! The longest idle goes first. Idle time is in whole seconds, so a cache that turns over within
//! a few seconds evicts almost at random.

use super::Eviction;
use super::sampled::Sampled;
use crate::keyspace::{Among, Candidate, Keyspace, Tracking};

pub(super) fn by_use(among: Among) -> Box<dyn Eviction> {
    Box::new(Sampled::new(among, Tracking::Recency, idleness))
}

pub(super) fn by_change(among: Among) -> Box<dyn Eviction> {
    Box::new(Sampled::new(among, Tracking::Modification, idleness))
}

fn idleness(keyspace: &Keyspace, key: &Candidate) -> u64 {
    keyspace.idle_seconds(key).into()
}
