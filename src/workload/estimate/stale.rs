//! How many keys are stale, by what the active cycle reports and by how it works.

use super::totals::Totals;
use crate::server::{KeyChoice, Settings};

/// The keys that a cycle looks at when few are stale.
const KEYS_PER_ROUND: f64 = 20.0;
/// About where a cycle that repeats its rounds holds the share of stale keys that it meets.
const HELD_SHARE: f64 = 0.17;
/// A cycle that keeps up never meets more than this.
const BEHIND_SHARE: f64 = 0.35;

/// Whether stale keys come faster than the cycle removes them.
pub(super) fn is_behind(totals: &Totals) -> bool {
    totals.stale_share.is_some_and(|share| share > BEHIND_SHARE)
}

/// The share of the keys with a TTL that are stale.
pub(super) fn stale_share(totals: &Totals, settings: &Settings) -> f64 {
    let looked_at = KEYS_PER_ROUND * settings.effective_hz() as f64 * totals.nodes;
    let by_rate = (totals.expired.unwrap_or(0.0) / looked_at).min(HELD_SHARE);
    let met = totals.stale_share.filter(|&share| share > 0.0).unwrap_or(by_rate);
    // A sweep meets each key when it has been left longest, so it sees twice the mean. A backlog
    // lies evenly over the table.
    let is_even = settings.cycle_key_choice == KeyChoice::Random || is_behind(totals);
    if is_even { met.min(0.99) } else { met / 2.0 }
}
