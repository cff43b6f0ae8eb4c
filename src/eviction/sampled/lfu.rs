//! The lowest access counter goes first.

use wide::i32x4;

use super::Sampled;
use crate::eviction::Eviction;
use crate::strategy::{KeySet, Tracking};

pub(in crate::eviction) fn build(set: KeySet) -> Box<dyn Eviction> {
    Box::new(Sampled::<i32x4, _>::new(set, Some(Tracking::Frequency), |cx, key| {
        u64::from(u8::MAX - cx.frequency(key))
    }))
}
