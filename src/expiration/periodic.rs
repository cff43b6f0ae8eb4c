//! The active cycle alone. Commands do not look at deadlines, so they serve stale keys.

use super::active_cycle::ActiveCycle;
use super::schedule::Scheduled;
use super::{Expiration, StaleAccess, scaled};

pub(super) fn build() -> Box<dyn Expiration> {
    Box::new(
        Scheduled::new(ActiveCycle::default(), StaleAccess::Serve)
            .with_scaled_variant(scaled::active_cycle),
    )
}
