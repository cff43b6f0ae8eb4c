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
    pub fast_budget: Nanos,
}

impl Tuning {
    pub fn of(settings: &Settings) -> Self {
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

/// Builds the answer to [`Expiration::for_sample`].
type ForSample = fn(StaleAccess, u64) -> Box<dyn Expiration>;

pub(super) struct Paced<C> {
    cycle: C,
    stale_access: StaleAccess,
    timed_out: bool,
    behind: bool,
    next_fast_cycle: Nanos,
    stale_estimate: Option<f64>,
    for_sample: Option<ForSample>,
}

impl<C: Cycle> Paced<C> {
    pub fn new(cycle: C, stale_access: StaleAccess) -> Self {
        Self {
            cycle,
            stale_access,
            timed_out: false,
            behind: false,
            next_fast_cycle: 0,
            stale_estimate: C::FIRST_ESTIMATE,
            for_sample: None,
        }
    }

    pub fn or_on_a_sample(self, build: ForSample) -> Self {
        Self { for_sample: Some(build), ..self }
    }

    pub fn run(&mut self, keyspace: &mut Keyspace, tuning: &Tuning, budget: Nanos) {
        let began = keyspace.now();
        let budget = Budget { until: began + budget, after_time_out: self.timed_out };
        let outcome = self.cycle.run(keyspace, tuning, budget);
        keyspace.books.server[Count::CycleNanos] += keyspace.now() - began;
        keyspace.books.server[Count::CycleTimeouts] += u64::from(outcome.timed_out);

        self.timed_out = outcome.timed_out;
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
        self.next_fast_cycle = began + 2 * tuning.fast_budget;
        self.run(keyspace, &tuning, tuning.fast_budget);
    }

    fn for_sample(&self, scale: u64) -> Option<Box<dyn Expiration>> {
        self.for_sample.map(|build| build(self.stale_access, scale))
    }

    fn stale_estimate(&self) -> Option<f64> {
        self.stale_estimate
    }
}
