//! The design often proposed upstream: an index of deadlines, drained in order under the active
//! cycle's budget. It never looks at a live key, but every TTL costs memory and time.

use super::pacing::{Budget, Cycle, Outcome, Paced, Tuning};
use super::{Expiration, StaleAccess, sampled_pacing};
use crate::keyspace::{IndexCosts, Keyspace};
use crate::server::{Costs, Settings};

pub(super) fn build() -> Box<dyn Expiration> {
    let on_a_sample = |access, scale| sampled_pacing::build(InDeadlineOrder, access, scale);
    Box::new(Paced::new(InDeadlineOrder, StaleAccess::Expire).or_on_a_sample(on_a_sample))
}

struct InDeadlineOrder;

impl Cycle for InDeadlineOrder {
    fn describe(&self, _: &Settings, _: &Tuning) -> String {
        "an index of deadlines".to_owned()
    }

    fn index_costs(&self, costs: &Costs) -> Option<IndexCosts> {
        Some(IndexCosts {
            insert: costs.index_insert_ns,
            remove: costs.index_remove_ns,
            bytes: costs.index_bytes,
        })
    }

    fn run(&mut self, keyspace: &mut Keyspace, _: &Tuning, budget: Budget) -> Outcome {
        let mut timed_out = false;
        while !timed_out && let Some(key) = keyspace.pop_due() {
            keyspace.expire_if_stale(&key);
            timed_out = budget.is_spent(keyspace);
        }
        Outcome { timed_out, stale_share: None }
    }
}
