//! The longest idle goes first. Idle time is in whole seconds, so a cache that turns over within
//! a few seconds evicts almost at random.

use wide::i32x4;

use super::Sampled;
use crate::eviction::Eviction;
use crate::strategy::{Candidate, Context, KeySet, Tracking};

pub(in crate::eviction) fn by_use(set: KeySet) -> Box<dyn Eviction> {
    Box::new(Sampled::<i32x4, _>::new(set, Some(Tracking::Recency), idleness))
}

pub(in crate::eviction) fn by_change(set: KeySet) -> Box<dyn Eviction> {
    Box::new(Sampled::<i32x4, _>::new(set, Some(Tracking::Modification), idleness))
}

fn idleness(cx: &Context, key: &Candidate) -> u64 {
    cx.idle_seconds(key).into()
}
