//! The active cycle in a run on a sample of the keys.
//!
//! On the whole server, each tick runs rounds until one finds few stale keys, so a round uses up
//! as much of a tick as its chance of being the last. A sample of one key in N is allowed an Nth of
//! each tick and pays that chance for each round. It then sweeps its keys as fast as the whole
//! server does, and as smoothly.

use super::active_cycle::{ActiveCycle, begin_round};
use super::keys_ahead::KeysAhead;
use super::pacing::{Budget, Cycle, Outcome, Tuning};
use super::{Expiration, StaleAccess, sampled_pacing};
use crate::keyspace::Keyspace;
use crate::server::Settings;

pub(super) fn build(stale_access: StaleAccess, scale: u64) -> Box<dyn Expiration> {
    let cycle = SampledCycle { cycle: ActiveCycle::default(), allowances: Vec::new(), scale };
    sampled_pacing::build(cycle, stale_access, scale)
}

struct SampledCycle {
    cycle: ActiveCycle,
    /// By database.
    allowances: Vec<Allowance>,
    scale: u64,
}

impl Cycle for SampledCycle {
    const FIRST_ESTIMATE: Option<f64> = ActiveCycle::FIRST_ESTIMATE;

    fn describe(&self, settings: &Settings, tuning: &Tuning) -> String {
        self.cycle.describe(settings, tuning)
    }

    fn run(&mut self, keyspace: &mut Keyspace, tuning: &Tuning, budget: Budget) -> Outcome {
        self.allowances.resize(keyspace.databases().end, Allowance::default());
        self.cycle.visit_databases(keyspace, budget, |cycle, keyspace, db, progress| {
            let allowance = &mut self.allowances[db];
            allowance.grant(self.scale);
            while let Some(quota) = begin_round(keyspace, db, tuning, progress) {
                let share = allowance.ahead.stale_share(keyspace, db, cycle.cursors[db]);
                if !allowance.pay(share, quota, tuning.repeat_percent) {
                    break;
                }
                let stale_before = keyspace.levels().stale_keys;
                let round = cycle.round(keyspace, db, quota, progress);
                allowance.ahead.note_round(
                    keyspace,
                    db,
                    cycle.cursors[db],
                    round.seen,
                    stale_before,
                );
                (allowance.round_size, allowance.priced_share) = (round.seen, None);
                progress.timed_out = budget.is_spent(keyspace);
                if progress.timed_out || round.ends_turn {
                    break;
                }
            }
        })
    }
}

#[derive(Debug, Clone, Default)]
struct Allowance {
    ticks: f64,
    ahead: KeysAhead,
    round_size: u64,
    last_price: f64,
    /// The stale share that the price was last worked out for.
    priced_share: Option<f64>,
}

impl Allowance {
    /// Adds one cycle's worth. No more is saved up than a round costs.
    fn grant(&mut self, scale: u64) {
        self.ticks = self.ticks.min(self.last_price) + 1.0 / scale as f64;
    }

    /// Pays for a round, if that can be afforded. Keys that do not count are swept free of charge.
    fn pay(&mut self, share: f64, quota: u64, repeat_percent: u64) -> bool {
        if self.priced_share.is_none_or(|priced| (priced - share).abs() > 0.001) {
            let chance = chance_of_stopping(self.round_size.max(quota), share, repeat_percent);
            self.last_price = chance * self.ahead.counted_share;
            self.priced_share = Some(share);
        }
        let is_affordable = self.last_price <= self.ticks;
        self.ticks -= if is_affordable { self.last_price } else { 0.0 };
        is_affordable
    }
}

/// The binomial chance that a round of `keys` finds too few stale for another to follow.
fn chance_of_stopping(keys: u64, stale_share: f64, repeat_percent: u64) -> f64 {
    let stale_share = stale_share.min(0.999);
    let tolerated = ((repeat_percent + 1) * keys).div_ceil(100).min(keys + 1);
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
