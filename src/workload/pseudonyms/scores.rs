//! Replaces the scores of sorted sets with the smallest numbers of the same order and size.

use rustc_hash::FxHashSet;

use super::words::size_class;
use crate::command::float;
use crate::units::UnixMillis;

/// A score this near the present, in some unit, is a time. Forecasts move those with the clock.
const NEAR_MS: f64 = 400.0 * 86_400_000.0;

/// The bits of distinct magnitudes.
#[derive(Default)]
pub(super) struct ScoreSet(FxHashSet<u64>);

impl ScoreSet {
    pub fn add(&mut self, score: f64) {
        if score.is_normal() {
            self.0.insert(score.abs().to_bits());
        }
    }
}

pub(super) struct Scores {
    /// Each magnitude and what stands for it, in order.
    known: Vec<(f64, f64)>,
    now: UnixMillis,
}

impl Scores {
    pub fn new(seen: ScoreSet, now: UnixMillis) -> Self {
        let mut known = Vec::from_iter(seen.0.into_iter().map(|bits| (f64::from_bits(bits), 0.0)));
        known.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        let mut below = 0.0;
        for (real, shown) in &mut known {
            *shown = if is_time(*real, now) { *real } else { smallest_like(*real, below) };
            below = *shown;
        }
        Self { known, now }
    }

    pub fn of(&self, score: f64) -> f64 {
        if !score.is_finite() || is_time(score.abs(), self.now) {
            return score;
        }
        let after = self.known.partition_point(|(real, _)| *real <= score.abs());
        after.checked_sub(1).map_or(0.0, |at| self.known[at].1.copysign(score))
    }
}

/// A score or the end of a range, and whether that end is left out.
pub(super) fn bound(word: &[u8]) -> Option<(bool, f64)> {
    let open = word.strip_prefix(b"(");
    Some((open.is_some(), float(open.unwrap_or(word))?))
}

fn is_time(score: f64, now: UnixMillis) -> bool {
    [1e3, 1.0, 1e-3, 1e-6].iter().any(|unit_ms| (score * unit_ms - now as f64).abs() < NEAR_MS)
}

/// The first number above `below` with the size and the decimals of `real`, which is above it too.
fn smallest_like(real: f64, below: f64) -> f64 {
    let least = if (1.0..1e18).contains(&real) {
        (*size_class(real as u64, false).start()).max(1) as f64
    } else {
        libm::exp10(libm::log10(real).floor())
    };
    let decimals = real.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    let scale = libm::exp10(decimals.min(300) as f64);
    let mut steps = (least * scale).round().max((below * scale).round());
    // Rounding may have reached the next step already, and a last zero would not be written.
    steps += f64::from(steps / scale <= below);
    steps += f64::from(decimals > 0 && steps % 10.0 == 0.0);
    // With 17 digits, a step may be too small to change the number.
    let above = if decimals > 0 { below.max(least) } else { below };
    (steps / scale).max(above.next_up()).min(real)
}
