//! The lowest access counter goes first.

use super::Eviction;
use super::sampled::Sampled;
use crate::keyspace::{Among, Tracking};

pub(super) fn build(among: Among) -> Box<dyn Eviction> {
    Box::new(Sampled::new(among, Tracking::Frequency, |keyspace, key| {
        u64::from(u8::MAX - keyspace.frequency(key))
    }))
}
