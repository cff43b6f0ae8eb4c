//! When fast cycles run on a sample of the keys.
//!
//! There one wake of the server stands for many, and one round outlasts a fast cycle's budget. So
//! only the proportion of work to rest is kept.

use super::pacing::{Cycle, Paced, ROUNDS_PER_TIME_CHECK, Tuning};
use super::{Expiration, StaleAccess};
use crate::keyspace::{IndexCosts, Keyspace};
use crate::server::{Costs, Settings};
use crate::units::Nanos;

pub(super) fn build(
    cycle: impl Cycle + 'static,
    stale_access: StaleAccess,
    scale: u64,
) -> Box<dyn Expiration> {
    let paced = Paced::new(cycle, stale_access);
    Box::new(SampledPacing { paced, scale, last_ended: 0, next_fast_cycle: 0 })
}

struct SampledPacing<C> {
    paced: Paced<C>,
    scale: u64,
    last_ended: Nanos,
    next_fast_cycle: Nanos,
}

impl<C> SampledPacing<C> {
    /// The mean length of a fast cycle on the whole server, with its overshoot, and of the gap after.
    fn work_and_rest(&self, tuning: &Tuning, costs: &Costs) -> (Nanos, Nanos) {
        let key = (costs.key_check_ns + costs.bucket_check_ns + costs.key_delete_ns) / self.scale;
        let overshoot =
            (ROUNDS_PER_TIME_CHECK / 2 * tuning.keys_per_round * key).min(tuning.fast_budget / 2);
        (tuning.fast_budget + overshoot, tuning.fast_budget - overshoot)
    }
}

impl<C: Cycle> Expiration for SampledPacing<C> {
    fn describe(&self, settings: &Settings) -> String {
        self.paced.describe(settings)
    }

    fn stale_access(&self) -> StaleAccess {
        self.paced.stale_access()
    }

    fn index_costs(&self, costs: &Costs) -> Option<IndexCosts> {
        self.paced.index_costs(costs)
    }

    fn tick(&mut self, keyspace: &mut Keyspace) {
        self.paced.tick(keyspace);
        self.last_ended = keyspace.now();
    }

    fn is_behind(&self) -> bool {
        self.paced.is_behind()
    }

    fn before_sleep(&mut self, keyspace: &mut Keyspace) {
        let began = keyspace.now();
        if began < self.next_fast_cycle {
            return;
        }
        let tuning = Tuning::of(keyspace.settings());
        let (work, rest) = self.work_and_rest(&tuning, &keyspace.settings().costs);
        let earned = (began - self.last_ended).saturating_mul(work) / rest;
        self.paced.run(keyspace, &tuning, earned.clamp(work, work * self.scale));
        self.last_ended = keyspace.now();
        self.next_fast_cycle = self.last_ended + (self.last_ended - began) * rest / work;
    }
}
