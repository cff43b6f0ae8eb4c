//! The active cycle in a run on a sample of the keys.
//!
//! On the whole server, a cycle stops after each round with some probability p, so it averages 1/p
//! rounds a tick. A run on one key in N earns a credit of 1/N each tick and pays p for each round.
//! It then sweeps its keys as fast as the whole server does, and as smoothly.

use super::keys_ahead::KeysAhead;
use crate::expiration::active_cycle::{ActiveCycle, begin_round};
use crate::expiration::schedule::{Budget, Cycle, CycleLimits, CycleResult};
use crate::expiration::{Expiration, StaleAccess};
use crate::server::Settings;
use crate::strategy::ExpiryContext;

pub(in crate::expiration) fn build(stale_access: StaleAccess, scale: u64) -> Box<dyn Expiration> {
    let cycle = ScaledCycle { cycle: ActiveCycle::default(), credits: Vec::new(), scale };
    super::schedule::build(cycle, stale_access, scale)
}

struct ScaledCycle {
    cycle: ActiveCycle,
    /// By database.
    credits: Vec<TickCredit>,
    scale: u64,
}

impl Cycle for ScaledCycle {
    const FIRST_ESTIMATE: Option<f64> = ActiveCycle::FIRST_ESTIMATE;

    fn describe(&self, settings: &Settings, limits: &CycleLimits) -> String {
        self.cycle.describe(settings, limits)
    }

    fn run(&mut self, cx: &mut ExpiryContext, limits: &CycleLimits, budget: Budget) -> CycleResult {
        self.credits.resize(cx.databases().end, TickCredit::default());
        self.cycle.visit_databases(cx, budget, |cycle, cx, db, progress| {
            let credit = &mut self.credits[db];
            credit.grant(self.scale);
            while let Some(quota) = begin_round(cx, db, limits, progress) {
                let share = credit.ahead.stale_share(cx, db, cycle.cursors[db]);
                if !credit.pay(share, quota, limits.acceptable_stale_percent) {
                    break;
                }
                let stale_before = cx.store.levels().stale_keys;
                let round = cycle.round(cx, db, quota, progress);
                credit.ahead.note_round(cx, db, cycle.cursors[db], round.seen, stale_before);
                (credit.round_size, credit.priced_share) = (round.seen, None);
                progress.timed_out = budget.is_spent(cx);
                if progress.timed_out || round.ends_turn {
                    break;
                }
            }
        })
    }
}

#[derive(Debug, Clone, Default)]
struct TickCredit {
    ticks: f64,
    ahead: KeysAhead,
    round_size: u64,
    last_price: f64,
    /// The stale share that the price was last worked out for.
    priced_share: Option<f64>,
}

impl TickCredit {
    /// Adds one cycle's worth. No more is saved up than a round costs.
    fn grant(&mut self, scale: u64) {
        self.ticks = self.ticks.min(self.last_price) + 1.0 / scale as f64;
    }

    /// Spends the credit for a round, if there is enough. Exact keys of a scaled run, which mostly
    /// have a key weight of 0 (see `Shape`), cost no credit.
    fn pay(&mut self, share: f64, quota: u64, acceptable_stale_percent: u64) -> bool {
        if self.priced_share.is_none_or(|priced| (priced - share).abs() > 0.001) {
            let chance =
                chance_of_stopping(self.round_size.max(quota), share, acceptable_stale_percent);
            self.last_price = chance * self.ahead.counted_share;
            self.priced_share = Some(share);
        }
        let is_affordable = self.last_price <= self.ticks;
        self.ticks -= if is_affordable { self.last_price } else { 0.0 };
        is_affordable
    }
}

/// The binomial chance that a round of `keys` finds too few stale for another to follow.
fn chance_of_stopping(keys: u64, stale_share: f64, acceptable_stale_percent: u64) -> f64 {
    let stale_share = stale_share.min(0.999);
    let tolerated = ((acceptable_stale_percent + 1) * keys).div_ceil(100).min(keys + 1);
    let mut chance = libm::pow(1.0 - stale_share, keys as f64);
    (0..tolerated).fold(0.0, |sum, stale| {
        let sum = sum + chance;
        chance *= (keys - stale) as f64 / (stale + 1) as f64 * stale_share / (1.0 - stale_share);
        sum
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_of_twenty_is_the_last_with_up_to_two_stale_keys() {
        let by_hand = (1.0 + 20.0 + 190.0) / 1_048_576.0;
        assert!((chance_of_stopping(20, 0.5, 10) / by_hand - 1.0).abs() < 1e-9);
        assert_eq!(chance_of_stopping(20, 0.0, 10), 1.0);
    }
}
