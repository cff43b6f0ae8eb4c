//! When fast cycles run on a sample of the keys.
//!
//! There one wake of the server stands for many, and one round outlasts a fast cycle's budget. So
//! only the proportion of work to rest is kept.

use crate::expiration::schedule::{Cycle, CycleLimits, ROUNDS_PER_TIME_CHECK, Scheduled};
use crate::expiration::{Expiration, StaleAccess};
use crate::server::{Costs, Settings};
use crate::strategy::{ExpiryContext, Hooks};
use crate::units::Nanos;

pub(in crate::expiration) fn build(
    cycle: impl Cycle + 'static,
    stale_access: StaleAccess,
    scale: u64,
) -> Box<dyn Expiration> {
    let scheduled = Scheduled::new(cycle, stale_access);
    Box::new(ScaledSchedule { scheduled, scale, last_ended: 0, next_fast_cycle: 0 })
}

struct ScaledSchedule<C> {
    scheduled: Scheduled<C>,
    scale: u64,
    last_ended: Nanos,
    next_fast_cycle: Nanos,
}

impl<C> ScaledSchedule<C> {
    /// The mean length of a fast cycle on the whole server, with its overshoot, and of the gap after.
    fn work_and_rest(&self, limits: &CycleLimits, costs: &Costs) -> (Nanos, Nanos) {
        let key = (costs.key_check_ns + costs.bucket_check_ns + costs.key_delete_ns) / self.scale;
        let overshoot =
            (ROUNDS_PER_TIME_CHECK / 2 * limits.keys_per_round * key).min(limits.fast_budget / 2);
        (limits.fast_budget + overshoot, limits.fast_budget - overshoot)
    }
}

impl<C: Cycle> Expiration for ScaledSchedule<C> {
    fn describe(&self, settings: &Settings) -> String {
        self.scheduled.describe(settings)
    }

    fn stale_access(&self) -> StaleAccess {
        self.scheduled.stale_access()
    }

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        self.scheduled.hooks()
    }

    fn tick(&mut self, cx: &mut ExpiryContext) {
        self.scheduled.tick(cx);
        self.last_ended = cx.now();
    }

    fn is_behind(&self) -> bool {
        self.scheduled.is_behind()
    }

    fn before_sleep(&mut self, cx: &mut ExpiryContext) {
        let began = cx.now();
        if began < self.next_fast_cycle {
            return;
        }
        let limits = CycleLimits::of(cx.settings());
        let (work, rest) = self.work_and_rest(&limits, &cx.settings().costs);
        let earned = (began - self.last_ended).saturating_mul(work) / rest;
        self.scheduled.run(cx, &limits, earned.clamp(work, work * self.scale));
        self.last_ended = cx.now();
        self.next_fast_cycle = self.last_ended + (self.last_ended - began) * rest / work;
    }
}
