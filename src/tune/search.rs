//! Chooses the next values to try.
//!
//! Bisection alone assumes that more is always better. This search tries a geometric grid of values
//! in ascending order instead. It then subdivides each gap below the first success that could hide
//! another: one where every goal is met at one end or the other, or one beside a local minimum of
//! the shortfall. A search for the largest value is the same from the other end.

use super::Range;
use crate::scenario::Quantity;

/// With this many values tried, only the gap below a success is still searched.
const MOST_VALUES: usize = 60;

/// What the search needs to know of a value that was tried.
#[derive(Debug, Clone)]
pub(super) struct SearchPoint {
    pub value: f64,
    /// Whether each goal is met.
    pub met: Vec<bool>,
    /// How far the worst goal is from its limit, as a share of it.
    pub shortfall: f64,
    /// The uncertainty of the shortfall.
    pub noise: f64,
}

/// How many values are tried at once, and the ratio of neighbouring values below which their gap is
/// not split.
#[derive(Debug, Clone, Copy)]
pub(super) struct SearchSettings {
    pub width: usize,
    pub resolution: f64,
    /// A count up to this is found exactly, whatever the ratio.
    pub exact_up_to: f64,
}

impl SearchPoint {
    fn is_success(&self) -> bool {
        !self.met.contains(&false)
    }
}

/// The next values, given those tried so far by rank; none when the search is over.
pub(super) fn next(range: &Range, points: &[SearchPoint], settings: SearchSettings) -> Vec<f64> {
    let success = points.iter().position(SearchPoint::is_success);
    let points = &points[..success.map_or(points.len(), |first| first + 1)];
    let is_exploring = points.len() < MOST_VALUES;
    let split = |left: usize, count| {
        let (one, other) = (points[left].value, points[left + 1].value);
        let (low, high) = (one.min(other), one.max(other));
        let is_exact = range.quantity == Quantity::Count && high <= settings.exact_up_to;
        let is_open = high > low * settings.resolution || (is_exact && Some(left + 1) == success);
        if is_open { range.between(low, high, count) } else { Vec::new() }
    };
    let is_promising = |&left: &usize| {
        let (low, high) = (&points[left], &points[left + 1]);
        let straddles = low.met.iter().zip(&high.met).all(|(low, high)| *low || *high);
        let is_beside_minimum =
            is_local_minimum(range, points, left) || is_local_minimum(range, points, left + 1);
        (high.is_success() || (is_exploring && (straddles || is_beside_minimum)))
            && !split(left, 1).is_empty()
    };
    let gaps: Vec<_> = (0..points.len().saturating_sub(1)).filter(is_promising).collect();
    let count = if gaps.len() == 1 { settings.width } else { 1 };
    let mut values: Vec<_> = gaps.into_iter().flat_map(|left| split(left, count)).collect();

    let ceiling = success.map_or(f64::INFINITY, |first| range.rank(points[first].value));
    let is_new = |value: &f64| {
        range.rank(*value) < ceiling && points.iter().all(|point| point.value != *value)
    };
    let grid = range.grid();
    values.extend(grid.iter().copied().filter(is_new));
    if values.is_empty() && success.is_none() {
        // Before giving up, try one value in every gap of the grid.
        let halves = grid
            .windows(2)
            .flat_map(|grid_values| range.between(grid_values[0], grid_values[1], 1));
        values.extend(halves.filter(is_new));
    }
    values.sort_by(|&a, &b| range.rank(a).total_cmp(&range.rank(b)));
    values.dedup();
    values.truncate(settings.width);
    values
}

/// Whether the shortfall is at a local minimum, and fell so steeply that it may reach zero nearby.
fn is_local_minimum(range: &Range, points: &[SearchPoint], at: usize) -> bool {
    let point = &points[at];
    // Two points with equal shortfalls may lie on either side of the minimum.
    let next_is_equal = points.get(at + 1).is_some_and(|next| next.shortfall == point.shortfall);
    let right = at + 1 + usize::from(next_is_equal);
    let neighbours = [at.wrapping_sub(1), right].into_iter().filter_map(|at| points.get(at));
    let falls: Vec<_> = neighbours.map(|other| other.shortfall - point.shortfall).collect();
    let is_steep = |fall: &f64| fall.is_finite() && *fall > point.shortfall / 2.0 + point.noise;
    let is_frontier = right == points.len() && points[right - 1].value != range.last();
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
        search_from(false, quantity, high, goals)
    }

    fn search_from(
        prefers_largest: bool,
        quantity: Quantity,
        high: f64,
        goals: impl Fn(f64) -> Vec<f64>,
    ) -> (Option<f64>, usize) {
        let range = Range { name: "x".to_owned(), quantity, low: 0.0, high, prefers_largest };
        let mut points: Vec<SearchPoint> = Vec::new();
        while let values @ [_, ..] = &next(
            &range,
            &points,
            SearchSettings { width: 2, resolution: 1.02, exact_up_to: 1000.0 },
        )[..]
        {
            points.extend(values.iter().map(|&value| SearchPoint {
                value,
                met: goals(value).iter().map(|&excess| excess <= 0.0).collect(),
                shortfall: goals(value).into_iter().fold(0.0, f64::max),
                noise: 0.0,
            }));
            points.sort_by(|a, b| range.rank(a.value).total_cmp(&range.rank(b.value)));
        }
        (points.iter().find(|point| point.is_success()).map(|point| point.value), points.len())
    }

    #[test]
    fn a_window_between_two_goals_is_found() {
        let step = |is_met| if is_met { 0.0 } else { 1.0 };
        let goals = |x| vec![step(x >= 37.0), step(x <= 38.0)];
        assert_eq!(search(Quantity::Count, 500.0, goals).0, Some(37.0));
        assert_eq!(search_from(true, Quantity::Count, 500.0, goals).0, Some(38.0));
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

            let (answer, tried) = search_from(true, quantity, high.into(), |x| vec![x / threshold - 1.0]);
            prop_assert!((threshold / 1.02..=threshold).contains(&answer.unwrap()), "{answer:?}");
            prop_assert!(tried <= 24, "{tried}");
        }
    }
}
