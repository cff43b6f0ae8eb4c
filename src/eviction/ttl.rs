//! The earliest deadline goes first. This is the one policy that favours stale keys.

use super::Eviction;
use super::pool::HIGHEST_SCORE;
use super::sampled::Sampled;
use crate::strategy::KeySet;

pub(super) fn build() -> Box<dyn Eviction> {
    Box::new(Sampled::new(KeySet::Volatile, None, |_, key| {
        key.deadline().map_or(0, |deadline| HIGHEST_SCORE.saturating_sub(deadline as u64))
    }))
}
