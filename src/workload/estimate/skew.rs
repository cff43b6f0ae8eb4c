//! A Zipf population whose cached keys give an observed hit rate, by Che's approximation.

use crate::workload::spec::Pick;
use crate::workload::synthetic::share_below;

/// The exponent that is run, and the range that measured caches mostly fall in.
const USUAL: f64 = 0.8;
const RANGE: [f64; 2] = [0.4, 1.2];
/// The largest population, as a multiple of the cached keys and in all.
const MOST_PER_CACHED: f64 = 1000.0;
const MOST_KEYS: f64 = 1e9;

/// What decides whether a key is there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Retention {
    /// It stays for a time after each read, as under LRU or in a cache that is still filling.
    Recency,
    /// The same, but keys that are read again are favoured.
    Frequency,
    /// It stays for a time after it is written, as under a TTL or random eviction.
    Age,
}

/// Keys that are asked for by Zipf's law.
#[derive(Debug, Clone, Copy)]
pub(super) struct Population {
    pub keys: f64,
    pub exponent: f64,
    retention: Retention,
}

impl Population {
    /// The usual population with this hit rate at so many cached keys, then the flattest and the
    /// most skewed.
    pub fn fitting(cached: f64, hit_rate: f64, retention: Retention) -> [Self; 3] {
        let most = (cached * MOST_PER_CACHED).min(MOST_KEYS).max(cached);
        let with = |keys, exponent| Self { keys, exponent, retention };
        // A low hit rate rules out a high skew.
        let steepest = solve(0.01, RANGE[1], |it| with(most, it).hit_rate(cached) > hit_rate);
        [USUAL.min(steepest * 0.85), RANGE[0].min(steepest / 2.0), steepest].map(|exponent| {
            let exponent = (exponent * 100.0).floor() / 100.0;
            let keys = solve(cached, most, |it| with(it, exponent).hit_rate(cached) < hit_rate);
            with(keys.ceil(), exponent)
        })
    }

    pub fn hit_rate(&self, cached: f64) -> f64 {
        let keys = self.keys.ceil() as u64;
        let after = |&edge: &u64| (edge < keys).then(|| (edge + (edge / 4).max(1)).min(keys));
        let edges = Vec::from_iter(std::iter::successors(Some(0), after));
        let below = |edge| share_below(&Pick::Zipf(self.exponent), edge, keys, 1);
        let band =
            |edges: &[u64]| ((edges[1] - edges[0]) as f64, below(edges[1]) - below(edges[0]));
        let bands = Vec::from_iter(edges.windows(2).map(band));
        let present = |&(width, share): &(f64, f64), reads: f64| {
            let asked = reads * share / width;
            match self.retention {
                Retention::Recency => -libm::expm1(-asked),
                Retention::Frequency => -libm::expm1(-asked * asked.sqrt()),
                Retention::Age => asked / (1.0 + asked),
            }
        };
        let held = |reads| bands.iter().map(|it| it.0 * present(it, reads)).sum::<f64>();
        let reads = solve(0.1, 1e16, |reads| held(reads) > cached);
        bands.iter().map(|it| it.1 * present(it, reads)).sum()
    }
}

/// Where `is_above` turns true between two positive bounds.
pub(super) fn solve(mut low: f64, mut high: f64, is_above: impl Fn(f64) -> bool) -> f64 {
    while high > low * 1.0005 {
        let middle = (low * high).sqrt();
        *if is_above(middle) { &mut high } else { &mut low } = middle;
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equally_popular_keys_hit_by_the_share_that_is_cached() {
        for retention in [Retention::Recency, Retention::Frequency, Retention::Age] {
            let flat = Population { keys: 4000.0, exponent: 0.0, retention };
            assert!((flat.hit_rate(1000.0) - 0.25).abs() < 0.001);
        }
    }

    #[test]
    fn every_skew_gives_the_observed_hit_rate_and_flatter_ones_gain_more() {
        for hit_rate in [0.05, 0.5, 0.95] {
            let fits = Population::fitting(1e4, hit_rate, Retention::Recency);
            assert!(fits.iter().all(|it| (it.hit_rate(1e4) - hit_rate).abs() < 0.005));
            let [usual, flat, skewed] = fits.map(|it| it.hit_rate(1.2e4));
            assert!(hit_rate < skewed && skewed < usual && usual <= flat + 0.001, "{hit_rate}");
        }
    }
}
