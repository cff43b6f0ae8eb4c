//! Finds the bursts in which a pattern's keys are visited.
//!
//! A user who is active for a few seconds visits one key several times. That is one choice of a key
//! and not several, and says nothing of how popular the key is.

use super::history::History;

/// Bands of gaps between visits. The first is those over a quarter of the capture, and each further
/// one is half as long.
const BANDS: usize = 16;
/// Busier keys have short gaps in any case.
const MOST_VISITS: usize = 10;

/// The gap in milliseconds below which a key's visits are far commoner than chance would make them.
pub(super) fn longest_gap_ms(history: &History, pattern: usize) -> u32 {
    let upper = |band: usize| if band == 0 { 1.0 } else { 0.5_f64.powi(band as i32 + 1) };
    let length_ms = history.seconds() * 1e3;
    let (mut observed, mut gaps_by_visits) = ([0.0_f64; BANDS], [0.0; MOST_VISITS + 1]);
    for (_, visit, key) in history.visits_with_keys(pattern) {
        if let Some(gaps) =
            gaps_by_visits.get_mut(key.visits as usize).filter(|_| !visit.is_first())
        {
            let gap = f64::from(visit.gap_ms) / length_ms;
            observed[(1..BANDS).take_while(|&band| gap < upper(band)).count()] += 1.0;
            *gaps += 1.0;
        }
    }
    // Among n visits at random times, a gap is longer than g with the chance (1 − g)ⁿ.
    let longer_than = |gap: f64| -> f64 {
        gaps_by_visits.iter().zip(0..).map(|(gaps, n)| gaps * (1.0 - gap).powi(n)).sum()
    };
    let expected = |band: usize| {
        longer_than(if band + 1 == BANDS { 0.0 } else { upper(band + 1) })
            - longer_than(upper(band))
    };
    // The longest gaps are between bursts, and tell what share of all gaps is a matter of chance.
    let by_chance = (observed[0] / expected(0).max(1e-9)).min(1.0);
    let has_excess = |&band: &usize| {
        let expected = by_chance * expected(band);
        observed[band] > 2.0 * expected + 3.0 * expected.sqrt() + 5.0
    };
    (1..BANDS).find(has_excess).map_or(0, |band| (upper(band) * length_ms).ceil() as u32)
}
