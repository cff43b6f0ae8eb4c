//! The distribution of reuse distances that each way of picking keys gives.

use super::reuse::{BINS, FIRST_USE, bin_of, edge};

/// Shares that add up to 1.
pub(super) type Distribution = [f64; BINS];

/// The distribution whose share of requests at less than each distance is `below`; the rest are
/// first uses.
fn from_cumulative(below: impl Fn(f64) -> f64) -> Distribution {
    let below: [f64; BINS] = std::array::from_fn(|bin| below(edge(bin)));
    std::array::from_fn(|bin| (below.get(bin + 1).unwrap_or(&1.0) - below[bin]).max(0.0))
}

/// Keys picked at random, each once in `period` on average, over `span` requests. Gaps are
/// exponential, and a gap of g is seen only by the requests after the first g.
pub(super) fn uniform(period: f64, span: f64) -> Distribution {
    from_cumulative(|distance| {
        let gap = distance.min(span);
        let reached = -libm::expm1(-gap / period);
        reached * (1.0 - period / span) + (1.0 - reached) * gap / span
    })
}

/// Keys picked in turn, each once in `period`.
pub(super) fn sequential(period: f64, span: f64) -> Distribution {
    let mut distribution = [0.0; BINS];
    distribution[FIRST_USE] = (period / span).min(1.0);
    distribution[bin_of((period - 1.0) as u32)] = 1.0 - distribution[FIRST_USE];
    distribution
}

/// A new key each time.
pub(super) fn new() -> Distribution {
    from_cumulative(|_| 0.0)
}

/// Zipf's law over `count` keys, as runs of ranks that are about equally popular.
pub(super) fn zipf(alpha: f64, count: f64, span: f64) -> Distribution {
    let edges = std::iter::successors(Some(0.0f64), |&rank| {
        (rank < count).then(|| (rank * 1.3 + 1.0).floor().min(count))
    });
    let edges: Vec<_> = edges.collect();
    let weight = |run: &[f64]| libm::pow(((run[0] + 1.0) * run[1]).sqrt(), -alpha);
    let total: f64 = edges.windows(2).map(|run| (run[1] - run[0]) * weight(run)).sum();
    let mut distribution = [0.0; BINS];
    for run in edges.windows(2) {
        let share = (run[1] - run[0]) * weight(run) / total;
        let part = uniform(total / weight(run), span);
        distribution.iter_mut().zip(part).for_each(|(sum, part)| *sum += share * part);
    }
    distribution
}

/// The ages met by picking among the `newest` keys, while their number grows from 0 to `keys`.
pub(super) fn recent(newest: f64, keys: f64) -> Distribution {
    const MOMENTS: u32 = 32;
    let among = |moment| newest.min(keys * (f64::from(moment) + 0.5) / f64::from(MOMENTS));
    from_cumulative(|age| {
        (0..MOMENTS).map(|moment| (age / among(moment)).min(1.0)).sum::<f64>() / f64::from(MOMENTS)
    })
}
