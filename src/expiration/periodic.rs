//! The active cycle alone. Commands do not look at deadlines, so they serve stale keys.

use super::active_cycle::ActiveCycle;
use super::pacing::Paced;
use super::{Expiration, StaleAccess, sampled_cycle};

pub(super) fn build() -> Box<dyn Expiration> {
    Box::new(
        Paced::new(ActiveCycle::default(), StaleAccess::Serve).or_on_a_sample(sampled_cycle::build),
    )
}
