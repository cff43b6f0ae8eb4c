//! When cycles run, and for how long (`activeExpireCycle` in expire.c).
//!
//! Each cron tick runs a slow cycle, with a share of the tick as its budget. If a cycle runs out of
//! time, fast cycles of about a millisecond follow between commands, with gaps at least as long,
//! until one finishes. A busy server wakes often, so it drains a wave three times as fast as an
//! idle one.

use super::fields::FieldCycle;
use super::{Expiration, StaleAccess};
use crate::measure::Count;
use crate::server::{KeyChoice, Settings};
use crate::strategy::{Context, ExpiryContext, Hooks};
use crate::units::{MICROSECOND, Nanos, Unit};

/// The budget is looked at only this often, so a cycle overshoots it.
pub(super) const ROUNDS_PER_TIME_CHECK: u64 = 16;

/// The cycle's constants, as version, effort and any overrides give them.
pub(super) struct CycleLimits {
    pub keys_per_round: u64,
    /// The stale percentage above which another round follows.
    pub acceptable_stale_percent: u64,
    slow_budget: Nanos,
    pub fast_budget: Nanos,
}

impl CycleLimits {
    pub fn of(settings: &Settings) -> Self {
        let extra_effort = settings.active_expire_effort - 1;
        let tolerated =
            if settings.cycle_key_choice == KeyChoice::Random { 25 } else { 10 - extra_effort };
        let cpu_percent = settings.cycle_cpu_percent.unwrap_or(25 + 2 * extra_effort);
        Self {
            keys_per_round: settings.cycle_keys.unwrap_or(20 + 5 * extra_effort),
            acceptable_stale_percent: settings.cycle_repeat_percent.unwrap_or(tolerated),
            slow_budget: cpu_percent * 10_000 / settings.effective_hz() * MICROSECOND,
            fast_budget: (1000 + 250 * extra_effort) * MICROSECOND,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    until: Nanos,
    /// Whether this is a tick's cycle rather than a fast one.
    pub is_slow: bool,
    /// Whether the cycle before this one ran out of time.
    pub after_time_out: bool,
}

impl Budget {
    pub fn is_spent(self, cx: &Context) -> bool {
        cx.now() > self.until
    }
}

pub(super) struct CycleResult {
    pub timed_out: bool,
    /// The stale share of the keys that were looked at, for a cycle that goes by samples.
    pub stale_share: Option<f64>,
}

/// The work of one cycle.
pub(super) trait Cycle: Send {
    /// The estimate of the stale share at start-up, for a cycle that keeps one.
    const FIRST_ESTIMATE: Option<f64> = None;

    fn describe(&self, settings: &Settings, limits: &CycleLimits) -> String;

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        None
    }

    fn run(&mut self, cx: &mut ExpiryContext, limits: &CycleLimits, budget: Budget) -> CycleResult;
}

/// Builds the answer to [`Expiration::for_scaled_run`].
type ForScaledRun = fn(StaleAccess, u64) -> Box<dyn Expiration>;

pub(super) struct Scheduled<C> {
    cycle: C,
    fields: FieldCycle,
    stale_access: StaleAccess,
    timed_out: bool,
    behind: bool,
    next_fast_cycle: Nanos,
    stale_estimate: Option<f64>,
    for_scaled_run: Option<ForScaledRun>,
}

impl<C: Cycle> Scheduled<C> {
    pub fn new(cycle: C, stale_access: StaleAccess) -> Self {
        Self {
            cycle,
            fields: FieldCycle::default(),
            stale_access,
            timed_out: false,
            behind: false,
            next_fast_cycle: 0,
            stale_estimate: C::FIRST_ESTIMATE,
            for_scaled_run: None,
        }
    }

    pub fn with_scaled_variant(self, build: ForScaledRun) -> Self {
        Self { for_scaled_run: Some(build), ..self }
    }

    pub fn run(&mut self, cx: &mut ExpiryContext, limits: &CycleLimits, budget: Nanos) {
        let began = cx.now();
        let is_slow = budget == limits.slow_budget;
        let budget = Budget { until: began + budget, is_slow, after_time_out: self.timed_out };
        let fields_timed_out = self.fields.run(cx, limits, budget);
        let mut outcome = self.cycle.run(cx, limits, budget);
        outcome.timed_out |= fields_timed_out;
        cx.store.stats.server[Count::CycleNanos] += cx.now() - began;
        cx.store.stats.server[Count::CycleTimeouts] += u64::from(outcome.timed_out);

        self.timed_out = outcome.timed_out;
        // The floor keeps a decaying estimate out of the slow, subnormal numbers.
        let smoothed = |(old, new): (f64, f64)| (0.95 * old + 0.05 * new).max(1e-12);
        self.stale_estimate = self.stale_estimate.zip(outcome.stale_share).map(smoothed);
        let settings = cx.settings();
        let looks_stale = settings.cycle_fast_when_stale
            && self.stale_estimate >= Some(limits.acceptable_stale_percent as f64 / 100.0);
        self.behind = settings.cycle_fast && (self.timed_out || looks_stale);
    }
}

impl<C: Cycle> Expiration for Scheduled<C> {
    fn describe(&self, settings: &Settings) -> String {
        let limits = CycleLimits::of(settings);
        let budget = Unit::Millis.show(limits.slow_budget as f64 / 1e6);
        let fast = if settings.cycle_fast { "" } else { ", no fast cycle" };
        format!("{}, at most {budget} a tick{fast}", self.cycle.describe(settings, &limits))
    }

    fn stale_access(&self) -> StaleAccess {
        self.stale_access
    }

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        self.cycle.hooks()
    }

    fn tick(&mut self, cx: &mut ExpiryContext) {
        let limits = CycleLimits::of(cx.settings());
        self.run(cx, &limits, limits.slow_budget);
    }

    fn is_behind(&self) -> bool {
        self.behind
    }

    fn before_sleep(&mut self, cx: &mut ExpiryContext) {
        let began = cx.now();
        if began < self.next_fast_cycle {
            return;
        }
        let limits = CycleLimits::of(cx.settings());
        self.next_fast_cycle = began + 2 * limits.fast_budget;
        self.run(cx, &limits, limits.fast_budget);
    }

    fn for_scaled_run(&self, scale: u64) -> Option<Box<dyn Expiration>> {
        self.for_scaled_run.map(|build| build(self.stale_access, scale))
    }

    fn stale_estimate(&self) -> Option<f64> {
        self.stale_estimate
    }
}
