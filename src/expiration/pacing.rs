//! When cycles run, and for how long (`activeExpireCycle` in expire.c).
//!
//! Each cron tick runs a slow cycle, with a share of the tick as its budget. If a cycle runs out of
//! time, fast cycles of about a millisecond follow between commands, with gaps at least as long,
//! until one finishes. A busy server wakes often, so it drains a wave three times as fast as an
//! idle one.

use super::{Expiration, StaleAccess};
use crate::keyspace::{IndexCosts, Keyspace};
use crate::measure::Count;
use crate::server::{Costs, KeyChoice, Settings};
use crate::units::{MICROSECOND, Nanos, Unit};

/// The budget is looked at only this often, so a cycle overshoots it.
pub(super) const ROUNDS_PER_TIME_CHECK: u64 = 16;

/// The cycle's constants, as version, effort and any overrides give them.
pub(super) struct Tuning {
    pub keys_per_round: u64,
    /// The stale percentage above which another round follows.
    pub repeat_percent: u64,
    slow_budget: Nanos,
    fast_budget: Nanos,
}

impl Tuning {
    fn of(settings: &Settings) -> Self {
        let extra_effort = settings.active_expire_effort - 1;
        let tolerated =
            if settings.cycle_key_choice == KeyChoice::Random { 25 } else { 10 - extra_effort };
        let cpu_percent = settings.cycle_cpu_percent.unwrap_or(25 + 2 * extra_effort);
        Self {
            keys_per_round: settings.cycle_keys.unwrap_or(20 + 5 * extra_effort),
            repeat_percent: settings.cycle_repeat_percent.unwrap_or(tolerated),
            slow_budget: cpu_percent * 10_000 / settings.effective_hz() * MICROSECOND,
            fast_budget: (1000 + 250 * extra_effort) * MICROSECOND,
        }
    }

    /// The mean length of a fast cycle on the whole server, with its overshoot, and of the gap after.
    fn fast_rhythm(&self, settings: &Settings) -> (Nanos, Nanos) {
        let costs = &settings.costs;
        let key =
            (costs.key_check_ns + costs.bucket_check_ns + costs.key_delete_ns) / settings.scale;
        let overshoot =
            (ROUNDS_PER_TIME_CHECK / 2 * self.keys_per_round * key).min(self.fast_budget / 2);
        (self.fast_budget + overshoot, self.fast_budget - overshoot)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    until: Nanos,
    /// Whether the cycle before this one ran out of time.
    pub after_time_out: bool,
}

impl Budget {
    pub fn is_spent(self, keyspace: &Keyspace) -> bool {
        keyspace.now() > self.until
    }
}

pub(super) struct Outcome {
    pub timed_out: bool,
    /// The stale share of the keys that were looked at, for a cycle that goes by samples.
    pub stale_share: Option<f64>,
}

/// The work of one cycle.
pub(super) trait Cycle: Send {
    /// The estimate of the stale share at start-up, for a cycle that keeps one.
    const FIRST_ESTIMATE: Option<f64> = None;

    fn describe(&self, settings: &Settings, tuning: &Tuning) -> String;

    fn index_costs(&self, _costs: &Costs) -> Option<IndexCosts> {
        None
    }

    fn run(&mut self, keyspace: &mut Keyspace, tuning: &Tuning, budget: Budget) -> Outcome;
}

pub(super) struct Paced<C> {
    cycle: C,
    stale_access: StaleAccess,
    timed_out: bool,
    behind: bool,
    next_fast_cycle: Nanos,
    last_ended: Nanos,
    stale_estimate: Option<f64>,
}

impl<C: Cycle> Paced<C> {
    pub fn new(cycle: C, stale_access: StaleAccess) -> Self {
        Self {
            cycle,
            stale_access,
            timed_out: false,
            behind: false,
            next_fast_cycle: 0,
            last_ended: 0,
            stale_estimate: C::FIRST_ESTIMATE,
        }
    }

    fn run(&mut self, keyspace: &mut Keyspace, tuning: &Tuning, budget: Nanos) {
        let began = keyspace.now();
        let budget = Budget { until: began + budget, after_time_out: self.timed_out };
        let outcome = self.cycle.run(keyspace, tuning, budget);
        keyspace.books.server[Count::CycleNanos] += keyspace.now() - began;
        keyspace.books.server[Count::CycleTimeouts] += u64::from(outcome.timed_out);

        (self.timed_out, self.last_ended) = (outcome.timed_out, keyspace.now());
        // The floor keeps a decaying estimate out of the slow, subnormal numbers.
        let smoothed = |(old, new): (f64, f64)| (0.95 * old + 0.05 * new).max(1e-12);
        self.stale_estimate = self.stale_estimate.zip(outcome.stale_share).map(smoothed);
        let settings = keyspace.settings();
        let looks_stale = settings.cycle_fast_when_stale
            && self.stale_estimate >= Some(tuning.repeat_percent as f64 / 100.0);
        self.behind = settings.cycle_fast && (self.timed_out || looks_stale);
    }
}

impl<C: Cycle> Expiration for Paced<C> {
    fn describe(&self, settings: &Settings) -> String {
        let tuning = Tuning::of(settings);
        let budget = Unit::Millis.show(tuning.slow_budget as f64 / 1e6);
        let fast = if settings.cycle_fast { "" } else { ", no fast cycle" };
        format!("{}, at most {budget} a tick{fast}", self.cycle.describe(settings, &tuning))
    }

    fn stale_access(&self) -> StaleAccess {
        self.stale_access
    }

    fn index_costs(&self, costs: &Costs) -> Option<IndexCosts> {
        self.cycle.index_costs(costs)
    }

    fn tick(&mut self, keyspace: &mut Keyspace) {
        let tuning = Tuning::of(keyspace.settings());
        self.run(keyspace, &tuning, tuning.slow_budget);
    }

    fn is_behind(&self) -> bool {
        self.behind
    }

    fn before_sleep(&mut self, keyspace: &mut Keyspace) {
        let began = keyspace.now();
        if began < self.next_fast_cycle {
            return;
        }
        let tuning = Tuning::of(keyspace.settings());
        if keyspace.settings().scale == 1 {
            self.next_fast_cycle = began + 2 * tuning.fast_budget;
            return self.run(keyspace, &tuning, tuning.fast_budget);
        }
        // On a sample of the keys one wake stands for many, and one round outlasts the budget. So
        // only the proportion of work to rest is kept.
        let (work, rest) = tuning.fast_rhythm(keyspace.settings());
        let earned = (began - self.last_ended).saturating_mul(work) / rest;
        self.run(keyspace, &tuning, earned.clamp(work, work * keyspace.settings().scale));
        self.next_fast_cycle = keyspace.now() + (keyspace.now() - began) * rest / work;
    }

    fn stale_estimate(&self) -> Option<f64> {
        self.stale_estimate
    }
}
