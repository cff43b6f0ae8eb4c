//! The earliest deadline goes first. This is the one policy that favours stale keys.

use wide::i64x4;

use super::Sampled;
use super::pool::Ranks;
use crate::eviction::Eviction;
use crate::strategy::KeySet;

pub(in crate::eviction) fn build() -> Box<dyn Eviction> {
    Box::new(Sampled::<i64x4, _>::new(KeySet::Volatile, None, |_, key| {
        key.deadline().map_or(0, |deadline| i64x4::HIGHEST_SCORE.saturating_sub(deadline as u64))
    }))
}
