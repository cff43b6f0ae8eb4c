//! Chooses the next values to try.
//!
//! Bisection alone assumes that more is always better. This search climbs a ladder of values from
//! the bottom instead, and looks into every gap below the first success that could hide another:
//! where each goal is met at one end or the other, and beside a dip towards the goals.

use super::Range;
use crate::scenario::Quantity;

/// With this many values tried, only the gap below a success is still searched.
const MOST_VALUES: usize = 60;

/// What the search needs to know of a value that was tried.
#[derive(Debug, Clone)]
pub(super) struct Mark {
    pub value: f64,
    /// Whether each goal is met.
    pub met: Vec<bool>,
    /// How far the worst goal is from its limit, as a share of it.
    pub shortfall: f64,
    /// The uncertainty of the shortfall.
    pub noise: f64,
}

/// How many values are tried at once, and the ratio at which a gap is closed.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pace {
    pub width: usize,
    pub resolution: f64,
    /// A count up to this is found exactly, whatever the ratio.
    pub exact_up_to: f64,
}

impl Mark {
    fn is_success(&self) -> bool {
        !self.met.contains(&false)
    }
}

/// The next values, given those tried so far in ascending order; none when the search is over.
pub(super) fn next(range: &Range, marks: &[Mark], pace: Pace) -> Vec<f64> {
    let success = marks.iter().position(Mark::is_success);
    let marks = &marks[..success.map_or(marks.len(), |first| first + 1)];
    let is_exploring = marks.len() < MOST_VALUES;
    let split = |left: usize, count| {
        let (low, high) = (marks[left].value, marks[left + 1].value);
        let is_exact = range.quantity == Quantity::Count && high <= pace.exact_up_to;
        let is_open = high > low * pace.resolution || (is_exact && Some(left + 1) == success);
        if is_open { range.between(low, high, count) } else { Vec::new() }
    };
    let is_promising = |&left: &usize| {
        let (low, high) = (&marks[left], &marks[left + 1]);
        let straddles = low.met.iter().zip(&high.met).all(|(low, high)| *low || *high);
        let dips = is_dip(range, marks, left) || is_dip(range, marks, left + 1);
        (high.is_success() || (is_exploring && (straddles || dips))) && !split(left, 1).is_empty()
    };
    let gaps: Vec<_> = (0..marks.len().saturating_sub(1)).filter(is_promising).collect();
    let count = if gaps.len() == 1 { pace.width } else { 1 };
    let mut values: Vec<_> = gaps.into_iter().flat_map(|left| split(left, count)).collect();

    let ceiling = success.map_or(f64::INFINITY, |first| marks[first].value);
    let is_new = |value: &f64| *value < ceiling && marks.iter().all(|mark| mark.value != *value);
    let ladder = range.ladder();
    values.extend(ladder.iter().copied().filter(is_new));
    if values.is_empty() && success.is_none() {
        // Before giving up, look once between all the rungs.
        let halves = ladder.windows(2).flat_map(|rungs| range.between(rungs[0], rungs[1], 1));
        values.extend(halves.filter(is_new));
    }
    values.sort_by(f64::total_cmp);
    values.dedup();
    values.truncate(pace.width);
    values
}

/// Whether the shortfall is at a local minimum, and fell so steeply that it may reach zero nearby.
fn is_dip(range: &Range, marks: &[Mark], at: usize) -> bool {
    let mark = &marks[at];
    // Two equal marks may lie on either side of the bottom.
    let has_twin = marks.get(at + 1).is_some_and(|next| next.shortfall == mark.shortfall);
    let right = at + 1 + usize::from(has_twin);
    let neighbours = [at.wrapping_sub(1), right].into_iter().filter_map(|at| marks.get(at));
    let falls: Vec<_> = neighbours.map(|other| other.shortfall - mark.shortfall).collect();
    let is_steep = |fall: &f64| fall.is_finite() && *fall > mark.shortfall / 2.0 + mark.noise;
    let is_frontier = right == marks.len() && marks[right - 1].value < range.high;
    !is_frontier && falls.iter().all(|&fall| fall > 0.0) && falls.iter().any(is_steep)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The answer and the number of values tried, where each goal is met at or below zero.
    fn search(
        quantity: Quantity,
        high: f64,
        goals: impl Fn(f64) -> Vec<f64>,
    ) -> (Option<f64>, usize) {
        let range = Range { name: "x".to_owned(), quantity, low: 0.0, high };
        let mut marks: Vec<Mark> = Vec::new();
        while let values @ [_, ..] =
            &next(&range, &marks, Pace { width: 2, resolution: 1.02, exact_up_to: 1000.0 })[..]
        {
            marks.extend(values.iter().map(|&value| Mark {
                value,
                met: goals(value).iter().map(|&excess| excess <= 0.0).collect(),
                shortfall: goals(value).into_iter().fold(0.0, f64::max),
                noise: 0.0,
            }));
            marks.sort_by(|a, b| a.value.total_cmp(&b.value));
        }
        (marks.iter().find(|mark| mark.is_success()).map(|mark| mark.value), marks.len())
    }

    #[test]
    fn a_window_between_two_goals_is_found() {
        let step = |is_met| if is_met { 0.0 } else { 1.0 };
        let goals = |x| vec![step(x >= 37.0), step(x <= 38.0)];
        assert_eq!(search(Quantity::Count, 500.0, goals).0, Some(37.0));
    }

    #[test]
    fn a_narrow_dip_wins_over_a_later_success() {
        let goals = |x: f64| vec![if x > 300.0 { 0.0 } else { (x - 23.0).abs() - 1.0 }];
        assert_eq!(search(Quantity::Count, 500.0, goals).0, Some(22.0));
    }

    #[test]
    fn a_small_count_is_found_exactly() {
        let goals = |x| vec![if x >= 334.0 { 0.0 } else { 1.0 }];
        assert_eq!(search(Quantity::Count, 500.0, goals).0, Some(334.0));
    }

    #[test]
    fn the_ends_cost_little() {
        assert_eq!(search(Quantity::Count, 500.0, |_| vec![0.0]), (Some(0.0), 2));
        let (answer, tried) = search(Quantity::Count, 500.0, |_| vec![1.0]);
        assert!(answer.is_none() && tried <= 20, "{tried}");
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn a_threshold_is_found_within_two_percent(
            quantity in prop::sample::select(&[Quantity::Count, Quantity::Size, Quantity::Number]),
            high in 2..1_000_000_000_u32,
            share in 0.001..1.0_f64,
        ) {
            let threshold = (f64::from(high) * share).ceil();
            let (answer, tried) = search(quantity, high.into(), |x| vec![1.0 - x / threshold]);
            prop_assert!((threshold..=threshold * 1.02).contains(&answer.unwrap()), "{answer:?}");
            prop_assert!(tried <= 20, "{tried}");
        }
    }
}
