//! The active cycle's pace in a run on a sample of the keys.
//!
//! On the whole server, each tick runs rounds until one finds few stale keys, so a round uses up
//! as much of a tick as its chance of being the last. A sample of one key in N is allowed an Nth of
//! each tick and pays that chance for each round. It then sweeps its keys as fast as the whole
//! server does, and as smoothly.

use crate::keyspace::{Among, Keyspace};

/// About how many of the latest keys tell the stale share at the cursor.
const KEYS_REMEMBERED: f64 = 500.0;

#[derive(Debug, Clone, Default)]
pub(super) struct Allowance {
    ticks: f64,
    /// How much staler the keys at the cursor are than all keys, having waited longest.
    excess: f64,
    round_size: u64,
    /// The stale share that the price was last worked out for, and that price.
    price: Option<(f64, f64)>,
}

impl Allowance {
    /// Adds one cycle's worth. No more is saved up than the dearest round costs.
    pub fn grant(&mut self, scale: u64) {
        self.ticks = self.ticks.min(1.0) + 1.0 / scale as f64;
    }

    /// Pays for a round, if that can be afforded.
    pub fn pay(&mut self, keyspace: &Keyspace, quota: u64, repeat_percent: u64) -> bool {
        let share = (true_share(keyspace) + self.excess).max(0.0);
        if self.price.is_none_or(|(priced, _)| (priced - share).abs() > 0.001) {
            self.price = Some((
                share,
                chance_of_stopping(self.round_size.max(quota), share, repeat_percent),
            ));
        }
        let price = self.price.map(|(_, price)| price).filter(|&price| price <= self.ticks);
        self.ticks -= price.unwrap_or(0.0);
        price.is_some()
    }

    pub fn observe(&mut self, keyspace: &Keyspace, seen: u64, stale: u64) {
        let weight = (seen as f64 / KEYS_REMEMBERED).min(1.0);
        let excess = stale as f64 / seen.max(1) as f64 - true_share(keyspace);
        self.excess += weight * (excess - self.excess);
        (self.round_size, self.price) = (seen, None);
    }
}

/// A wave shows in this at once, as it would in the whole server's next round.
fn true_share(keyspace: &Keyspace) -> f64 {
    keyspace.levels().stale_keys as f64 / keyspace.len(Among::KeysWithTtl).max(1) as f64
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
