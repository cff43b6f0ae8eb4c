//! The design often proposed upstream: an index of expire times, drained in order under the active
//! cycle's budget. It never looks at a live key, but every TTL costs memory and time.

use super::deadline_queue::{DeadlineCosts, DeadlineQueue};
use super::schedule::{Budget, Cycle, CycleLimits, CycleResult, Scheduled};
use super::{Expiration, StaleAccess, scaled};
use crate::server::Settings;
use crate::strategy::{ExpiryContext, Hooks};

pub(super) fn build() -> Box<dyn Expiration> {
    let scaled_variant = |access, scale| scaled::schedule(Index::new(), access, scale);
    Box::new(Scheduled::new(Index::new(), StaleAccess::Expire).with_scaled_variant(scaled_variant))
}

struct Index(DeadlineQueue);

impl Index {
    fn new() -> Self {
        Self(DeadlineQueue::new(|costs| DeadlineCosts {
            insert: costs.index_insert_ns,
            remove: costs.index_remove_ns,
            bytes: costs.index_bytes,
        }))
    }
}

impl Cycle for Index {
    fn describe(&self, _: &Settings, _: &CycleLimits) -> String {
        "an index of expire times".to_owned()
    }

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(&mut self.0)
    }

    fn run(&mut self, cx: &mut ExpiryContext, _: &CycleLimits, budget: Budget) -> CycleResult {
        let mut timed_out = false;
        while !timed_out && self.0.expire_next(cx) {
            timed_out = budget.is_spent(cx);
        }
        CycleResult { timed_out, stale_share: None }
    }
}
