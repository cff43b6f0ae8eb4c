//! What real servers do: commands expire the stale keys that they meet, and the active cycle looks
//! for the rest.

use super::active_cycle::ActiveCycle;
use super::schedule::Scheduled;
use super::{Expiration, StaleAccess, scaled};

pub(super) fn build() -> Box<dyn Expiration> {
    Box::new(
        Scheduled::new(ActiveCycle::default(), StaleAccess::Expire)
            .with_scaled_variant(scaled::active_cycle),
    )
}
