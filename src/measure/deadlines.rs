//! Tells a wave of deadlines from the ordinary turnover of a TTL.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use super::Peak;
use crate::units::SECOND;

/// The lengths of wave that are looked for, in seconds. What takes longer is turnover.
const WIDTHS: [u64; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];
/// The rate around a wave is the highest over these multiples of its length, on either side.
const FLANKS: [u64; 3] = [1, 4, 16];
/// A wave has this many times that rate.
const PROMINENCE: f64 = 4.0;
/// It also has this many keys more, which chance does not bring, unless it has most of all keys.
const BEYOND_CHANCE: f64 = 20.0;
const LEAST_KEYS: u64 = 3;
/// Turnover is under way from the start, so only a wave this short needs no calm before it.
const LONGEST_AT_START: u64 = 2;

/// The deadlines in each second.
#[derive(Debug, Default)]
pub(crate) struct Deadlines {
    /// Each second that has any, with the number up to its end.
    totals: Vec<(u64, u64)>,
}

impl Deadlines {
    /// Seconds must come in order.
    pub fn add(&mut self, second: u64, keys: u64) {
        if keys > 0 {
            let before = self.before(self.totals.len());
            self.totals.pop_if(|last| last.0 == second);
            self.totals.push((second, before + keys));
        }
    }

    /// The busiest second of any wave in these seconds, before which no deadlines are known.
    pub fn worst_wave(&self, seconds: RangeInclusive<u64>) -> Option<Peak> {
        let start = *seconds.start();
        let end = self.totals.partition_point(|it| it.0 <= *seconds.end());
        let busiest = (0..end).flat_map(|first| {
            let widths = WIDTHS.into_iter().filter(move |&it| self.is_wave(first, it, start));
            widths.flat_map(move |width| self.places(first, 0..width as i64))
        });
        let keys = |place: usize| self.totals[place].1 - self.before(place);
        let place = busiest
            .filter(|&place| place < end)
            .max_by_key(|&place| (keys(place), Reverse(place)))?;
        Some(Peak { value: keys(place), at: self.totals[place].0 * SECOND })
    }

    /// Whether `width` seconds from the one at place `first` stand well above those around them.
    fn is_wave(&self, first: usize, width: u64, start: u64) -> bool {
        let calm = self.totals[first].0.saturating_sub(start);
        let keys = self.keys(first, 0..width as i64);
        if keys < LEAST_KEYS || (calm < width && width > LONGEST_AT_START) {
            return false;
        }
        let is_most = width <= LONGEST_AT_START && 2 * keys > self.before(self.totals.len());
        let chance = if is_most { 0.0 } else { BEYOND_CHANCE };
        let stands_above = |flank: Range<i64>| {
            let rate =
                self.keys(first, flank.clone()) as f64 / (flank.end - flank.start).max(1) as f64;
            keys as f64 >= PROMINENCE * rate * width as f64 + chance
        };
        FLANKS.into_iter().map(|times| times * width).all(|length| {
            stands_above(-(length.min(calm) as i64)..0)
                && stands_above(width as i64..(width + length) as i64)
        })
    }

    /// The places of the seconds at these distances from the one at place `from`.
    fn places(&self, from: usize, distances: Range<i64>) -> Range<usize> {
        let place = |distance: i64| {
            // Each second is listed once at most, so its place is no further off than its time.
            let reach = distance.unsigned_abs() as usize;
            let near = from.saturating_sub(reach)..(from + reach).min(self.totals.len());
            let second = self.totals[from].0.saturating_add_signed(distance);
            near.start + self.totals[near].partition_point(|it| it.0 < second)
        };
        place(distances.start)..place(distances.end)
    }

    fn keys(&self, from: usize, distances: Range<i64>) -> u64 {
        let places = self.places(from, distances);
        self.before(places.end) - self.before(places.start)
    }

    fn before(&self, place: usize) -> u64 {
        place.checked_sub(1).map_or(0, |last| self.totals[last].1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn worst(keys_at: impl Fn(u64) -> u64) -> Option<(u64, u64)> {
        let mut deadlines = Deadlines::default();
        (0..4000).for_each(|second| deadlines.add(second, keys_at(second)));
        deadlines.worst_wave(0..=u64::MAX).map(|wave| (wave.at / SECOND, wave.value))
    }

    #[test]
    fn a_wave_stands_above_the_rate_around_it() {
        assert_eq!(worst(|at| if at == 0 { 5000 } else { 0 }), Some((0, 5000)));
        assert_eq!(worst(|at| if at == 900 { 5000 } else { 1000 }), Some((900, 5000)));
        assert_eq!(worst(|at| if at == 900 { 3000 } else { 1000 }), None);
        assert_eq!(worst(|at| if (900..960).contains(&at) { 500 } else { 10 }), Some((900, 500)));
        assert_eq!(worst(|at| if at % 10 == 9 { 500 } else { 0 }), Some((9, 500)));
    }

    #[test]
    fn a_busier_turnover_does_not_hide_a_wave() {
        let keys_at = |at| if at < 20 { 9000 } else { 5 + 800 * u64::from(at == 2000) };
        assert_eq!(worst(keys_at), Some((2000, 805)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn deadlines_drawn_evenly_over_a_ttl_make_no_wave(
            ttl in prop_oneof![4..40u64, 40..4000u64],
            draws in prop::collection::vec(0.0..1.0f64, 50..5000),
        ) {
            let mut keys = vec![0; 4000];
            draws.iter().for_each(|draw| keys[(draw * ttl as f64) as usize] += 1);
            prop_assert_eq!(worst(|at| keys[at as usize]), None);
        }
    }
}
