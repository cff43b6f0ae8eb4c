//! The active cycle alone. Commands do not look at deadlines, so they serve stale keys.

use super::active_cycle::ActiveCycle;
use super::pacing::Paced;
use super::{Expiration, StaleAccess};

pub(super) fn build() -> Box<dyn Expiration> {
    Box::new(Paced::new(ActiveCycle::default(), StaleAccess::Serve))
}
