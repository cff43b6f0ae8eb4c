//! Fits a mixture of a few candidate distributions to an observed one.

use super::distributions::Distribution;
use super::reuse::{BINS, FIRST_USE, RequestStats, bin_of};

const MOST_PARTS: usize = 7;
const CLOSE_ENOUGH: f64 = 0.004;
const ROUNDS: usize = 40;
/// Keeps a bin that no distribution reaches from making every fit infinitely bad.
const FLOOR: f64 = 1e-6;

/// One of the distributions in a fit.
pub(super) struct Component {
    /// Its place among the candidates.
    pub candidate: usize,
    /// Its share of all requests, and of those in each bin.
    pub share: f64,
    pub parts: Distribution,
}

/// The distribution to be matched.
pub(super) struct ObservedDistribution {
    distribution: Distribution,
    /// Distances up to this bin's are not told apart: any useful cache holds so few keys.
    nearest: usize,
    /// A fit that puts no more than this share of requests on the wrong side of any distance will do.
    pub tolerance: f64,
}

/// A fit's error in simulation: a quantile of the reuse distances, and the hits that were missing
/// at that distance, as a share of all requests.
pub(super) type Shortfall = (f64, f64);

impl ObservedDistribution {
    /// The share of requests in each of `bins`, which are those of so many `keys`.
    pub fn new(bins: &[RequestStats], keys: f64) -> Self {
        let total: f64 = bins.iter().map(RequestStats::requests).sum();
        let distribution =
            std::array::from_fn(|bin| bins.get(bin).map_or(0.0, RequestStats::requests) / total);
        let tolerance = CLOSE_ENOUGH.max(0.5 / total.sqrt());
        let mut target = Self { distribution, nearest: bin_of((keys / 500.0) as u32), tolerance };
        target.distribution = target.with_short_distances_merged(distribution);
        target
    }

    /// Moves requests to shorter distances, or longer ones, to make up for `shortfalls`.
    pub fn corrected(mut self, shortfalls: &[Shortfall]) -> Self {
        let reuses = 1.0 - self.distribution[FIRST_USE];
        let (mut below, mut corrected) = (0.0, 0.0);
        for share in &mut self.distribution[..FIRST_USE] {
            below += *share;
            let wanted = (below + interpolated(shortfalls, below / reuses)).clamp(corrected, 1.0);
            *share = if *share > 0.0 { wanted - corrected } else { 0.0 };
            corrected = f64::min(corrected + *share, 1.0);
        }
        self.distribution[FIRST_USE] = 1.0 - corrected;
        self
    }

    /// The largest difference from `distribution` in the share below any distance. For gaps, that is
    /// about the largest difference in hit rate under LRU.
    pub fn max_cdf_error(&self, distribution: Distribution) -> f64 {
        let sums = self
            .distribution
            .iter()
            .zip(self.with_short_distances_merged(distribution))
            .scan(0.0, |sum, (wanted, got)| {
                *sum += wanted - got;
                Some(f64::abs(*sum))
            });
        sums.fold(0.0, f64::max)
    }

    fn with_short_distances_merged(&self, mut distribution: Distribution) -> Distribution {
        distribution[self.nearest] += distribution[..self.nearest].iter().sum::<f64>();
        distribution[..self.nearest].fill(0.0);
        distribution
    }

    /// Greedily adds the best candidate, and reconsiders the earlier choices after each addition.
    pub fn fit(&self, candidates: &[Distribution]) -> Vec<Component> {
        let candidates: Vec<_> = candidates
            .iter()
            .map(|&distribution| self.with_short_distances_merged(distribution))
            .collect();
        let solve = |chosen: &[usize]| {
            Mixture::new(&self.distribution, chosen.iter().map(|&it| &candidates[it]).collect())
        };
        let mut chosen = Vec::new();
        while chosen.is_empty()
            || (chosen.len() < MOST_PARTS
                && self.max_cdf_error(solve(&chosen).mixed()) > self.tolerance)
        {
            chosen.push(0);
            for place in (0..chosen.len()).rev().chain(0..chosen.len()) {
                let with = |candidate| {
                    let mut trial = chosen.clone();
                    trial[place] = candidate;
                    (solve(&trial).likelihood(&self.distribution), candidate)
                };
                let best =
                    (0..candidates.len()).map(with).reduce(|a, b| if b.0 >= a.0 { b } else { a });
                chosen[place] = best.map_or(0, |(_, candidate)| candidate);
            }
        }
        chosen.sort_unstable();
        chosen.dedup();
        let mut fit = solve(&chosen);
        (0..20 * ROUNDS).for_each(|_| fit.improve(&self.distribution));
        let mixed = fit.mixed();
        let components = chosen.iter().zip(&fit.shares).map(|(&candidate, &share)| {
            let part = |bin: usize| share * candidates[candidate][bin] / mixed[bin];
            Component {
                candidate,
                share,
                parts: std::array::from_fn(|bin| part(bin.max(self.nearest))),
            }
        });
        components.filter(|component| component.share > 1e-4).collect()
    }
}

/// The shortfall at quantile `place`, interpolated linearly from 0 through `shortfalls`.
fn interpolated(shortfalls: &[Shortfall], place: f64) -> f64 {
    let mut before = (0.0, 0.0);
    for &after in shortfalls {
        if place < after.0 {
            return before.1 + (after.1 - before.1) * (place - before.0) / (after.0 - before.0);
        }
        before = after;
    }
    before.1
}

/// Distributions with the shares that make the observed one likeliest, by expectation-maximisation.
struct Mixture<'a> {
    distributions: Vec<&'a Distribution>,
    shares: Vec<f64>,
}

impl<'a> Mixture<'a> {
    fn new(observed: &Distribution, distributions: Vec<&'a Distribution>) -> Self {
        let mut fit = Self {
            shares: vec![1.0 / distributions.len() as f64; distributions.len()],
            distributions,
        };
        (0..ROUNDS).for_each(|_| fit.improve(observed));
        fit
    }

    fn mixed(&self) -> Distribution {
        let mut mixed = [FLOOR; BINS];
        for (distribution, share) in self.distributions.iter().zip(&self.shares) {
            mixed.iter_mut().zip(*distribution).for_each(|(sum, part)| *sum += share * part);
        }
        mixed
    }

    fn improve(&mut self, observed: &Distribution) {
        let mixed = self.mixed();
        let wanted: Distribution = std::array::from_fn(|bin| observed[bin] / mixed[bin]);
        for (distribution, share) in self.distributions.iter().zip(&mut self.shares) {
            *share *=
                distribution.iter().zip(wanted).map(|(part, wanted)| part * wanted).sum::<f64>();
        }
    }

    fn likelihood(&self, observed: &Distribution) -> f64 {
        observed.iter().zip(self.mixed()).map(|(seen, share)| seen * libm::log(share)).sum()
    }
}
