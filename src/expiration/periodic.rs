//! The active cycle alone. Commands do not look at deadlines, so they serve stale keys.

use super::active_cycle::ActiveCycle;
use super::schedule::Scheduled;
use super::{Expiration, StaleAccess, sampled};

pub(super) fn build() -> Box<dyn Expiration> {
    Box::new(
        Scheduled::new(ActiveCycle::default(), StaleAccess::Serve)
            .or_on_a_sample(sampled::active_cycle),
    )
}
