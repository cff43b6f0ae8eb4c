//! Estimates a population of keys, the unseen ones too, from how often each was asked for.
//!
//! Each key is taken to be asked for at random, at a rate of its own. The rates are fitted to
//! Zipf's law by maximum likelihood. Where the counts reject that law, expectation-maximisation
//! moves keys between rates until they agree. Rates are visits in the length of the capture.

use super::presence::{Presence, Retention};

/// Counts from this on are one class. The rate of such a key is known well enough from its count.
pub(super) const HOT: usize = 30;
/// The ratio of one tier's rate to that of the tier below.
const STEP: f64 = 1.25;
/// The rate of the last tier, all of whose keys are hot.
const HIGHEST_RATE: f64 = 100.0;
/// Keys that are rarer than this are as good as new each time.
const LOWEST_RATE: f64 = 1e-6;
const ROUNDS: usize = 400;

/// A number for each class of keys: absent or present at time zero, and the count of visits.
pub(super) type Classes = [[f64; HOT + 1]; 2];

/// What was seen of a population.
#[derive(Debug, Clone)]
pub(super) struct Seen {
    pub keys: Classes,
    /// Whether keys that were there but had no visit are counted, as a dump allows.
    pub has_dump: bool,
}

/// Keys that are equally popular.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Tier {
    pub rate: f64,
    pub keys: f64,
}

/// A population.
#[derive(Debug, Clone)]
pub(crate) struct Popularity {
    /// From the rarest up. The last stands for all keys at its rate or above.
    pub tiers: Vec<Tier>,
    /// The exponent of Zipf's law, if that fits.
    pub zipf: Option<f64>,
    pub(super) presence: Presence,
    has_dump: bool,
    log_likelihood: f64,
}

impl Popularity {
    /// The likeliest population. With `is_span_open`, so is the span of [`Retention::Recent`].
    pub(super) fn fit(seen: &Seen, presence: Presence, is_span_open: bool) -> Self {
        let limits = [(0.0, 2.0), (libm::log(LOWEST_RATE), libm::log(HOT as f64)), (-5.0, 14.0)];
        let at = |[exponent, log_rate, log_span]: [f64; 3]| {
            let retention = Retention::Recent(libm::exp(log_span));
            let presence = if is_span_open { Presence { retention, ..presence } } else { presence };
            Self::by_zipf(exponent, libm::exp(log_rate), presence, seen)
        };
        let dimensions = 2 + usize::from(is_span_open);
        at(maximum(&limits[..dimensions], |point| at(point).log_likelihood))
    }

    /// How much likelier the counts are under this than under `other`, as a logarithm.
    pub(super) fn advantage_over(&self, other: &Self) -> f64 {
        self.log_likelihood - other.log_likelihood
    }

    /// Zipf's law down to the rate `lowest`, with as many keys as give the number seen.
    fn by_zipf(exponent: f64, lowest: f64, presence: Presence, seen: &Seen) -> Self {
        // The share of a tier's keys and all above it that are above it.
        let kept = libm::pow(STEP, -1.0 / exponent.max(1e-3));
        let first = Tier { rate: lowest * libm::pow(STEP, exponent.min(1.0) / 2.0), keys: 1.0 };
        let mut tiers = Vec::from_iter(std::iter::successors(Some(first), |tier| {
            let next = Tier { rate: tier.rate * STEP, keys: tier.keys * kept };
            (tier.rate < HIGHEST_RATE).then_some(next)
        }));
        tiers.iter_mut().rev().skip(1).for_each(|tier| tier.keys *= 1.0 - kept);
        let (zipf, has_dump) = (Some(exponent), seen.has_dump);
        let mut population = Self { tiers, zipf, presence, has_dump, log_likelihood: 0.0 };
        let expected = population.expected();
        let factor = total(&seen.keys) / total(&expected);
        population.tiers.iter_mut().for_each(|tier| tier.keys *= factor);
        population.score(seen, &expected, factor)
    }

    /// With the likelihood of what was `seen`, where `factor` times `expected` keys are.
    fn score(self, seen: &Seen, expected: &Classes, factor: f64) -> Self {
        let classes = cells(&seen.keys).zip(cells(expected)).filter(|&(seen, _)| seen > 0.0);
        let terms =
            classes.map(|(seen, expected)| seen * libm::log((expected * factor / seen).max(1e-12)));
        Self { log_likelihood: terms.sum(), ..self }
    }

    /// Whether chance explains how far the counts are from it, by the G-test.
    pub(super) fn fits(&self, seen: &Seen) -> bool {
        let classes = cells(&seen.keys).filter(|&keys| keys > 0.0).count() as f64;
        -2.0 * self.log_likelihood <= classes + 4.0 * (2.0 * classes).sqrt()
    }

    /// The same, or if it does not fit the counts, one that does as far as any can.
    pub(super) fn refined(mut self, seen: &Seen) -> Self {
        if self.fits(seen) {
            return self;
        }
        // A tier that starts empty would stay so.
        let lowest = self.tiers[0].rate;
        let lower = (1..=12).rev().map(|steps| lowest / libm::pow(STEP, steps.into()));
        self.tiers.splice(0..0, lower.map(|rate| Tier { rate, keys: 0.0 }));
        let chances: Vec<_> = self.tiers.iter().map(|tier| self.chances(tier.rate)).collect();
        let seed = total(&seen.keys) * 0.05 / chances.len() as f64;
        for (tier, chances) in self.tiers.iter_mut().zip(&chances) {
            tier.keys += seed / total(chances).max(0.01);
        }
        for _ in 0..10 * ROUNDS {
            let expected = mixed(self.tiers.iter().map(|it| it.keys).zip(chances.iter().copied()));
            for (tier, chances) in self.tiers.iter_mut().zip(&chances) {
                let classes = cells(chances).zip(cells(&seen.keys)).zip(cells(&expected));
                let shares = classes.map(|((chance, seen), all)| chance * seen / all.max(1e-300));
                tier.keys *= shares.sum::<f64>() / total(chances);
            }
        }
        let expected = self.expected();
        Self { zipf: None, ..self }.score(seen, &expected, 1.0)
    }

    /// The chance that a key with this rate is seen in each class.
    pub(super) fn chances(&self, rate: f64) -> Classes {
        let mut counts = [libm::exp(-rate); HOT + 1];
        for count in 1..HOT {
            counts[count] = counts[count - 1] * rate / count as f64;
        }
        counts[HOT] = (1.0 - counts[..HOT].iter().sum::<f64>()).max(0.0);
        let present = self.presence.chance(rate);
        let mut chances = [1.0 - present, present].map(|share| counts.map(|it| it * share));
        chances[0][0] = 0.0;
        chances[1][0] *= f64::from(self.has_dump);
        chances
    }

    /// The keys of a tier that were not seen: those that were absent at time zero, and the others.
    pub(super) fn unseen(&self, tier: Tier) -> [f64; 2] {
        let (unvisited, present) = (libm::exp(-tier.rate), self.presence.chance(tier.rate));
        [1.0 - present, present * f64::from(!self.has_dump)].map(|it| it * unvisited * tier.keys)
    }

    fn expected(&self) -> Classes {
        mixed(self.tiers.iter().map(|tier| (tier.keys, self.chances(tier.rate))))
    }

    /// The number of keys that are asked for within `span`.
    pub fn keys_within(&self, span: f64) -> f64 {
        self.tiers.iter().map(|tier| -tier.keys * libm::expm1(-tier.rate * span)).sum()
    }

    /// The sum of the rates to this power, over the keys that were not asked for within `span`.
    pub(super) fn moment_after(&self, span: f64, power: i32) -> f64 {
        let left = |tier: &Tier| tier.keys * libm::exp(-tier.rate * span);
        self.tiers.iter().map(|tier| left(tier) * libm::pow(tier.rate, power.into())).sum()
    }
}

fn cells(classes: &Classes) -> impl Iterator<Item = f64> {
    classes.as_flattened().iter().copied()
}

fn total(classes: &Classes) -> f64 {
    cells(classes).sum()
}

fn mixed(parts: impl Iterator<Item = (f64, Classes)>) -> Classes {
    let mut sum = [[0.0; HOT + 1]; 2];
    for (weight, part) in parts {
        sum.as_flattened_mut()
            .iter_mut()
            .zip(cells(&part))
            .for_each(|(sum, it)| *sum += weight * it);
    }
    sum
}

/// Where `value` is highest within `limits`: the best point of a grid, then of ever finer grids
/// around it. Their diagonals follow the ridges that a search along the axes would stop on.
fn maximum(limits: &[(f64, f64)], value: impl Fn([f64; 3]) -> f64) -> [f64; 3] {
    const COARSE: i32 = 3;
    let around = |centre: [f64; 3], reach: i32, step: f64| {
        let side = 2 * reach + 1;
        let points = (0..side.pow(limits.len() as u32)).map(|number| {
            let mut point = centre;
            for (axis, (low, high)) in limits.iter().enumerate() {
                let steps = number / side.pow(axis as u32) % side - reach;
                point[axis] =
                    (centre[axis] + f64::from(steps) * step * (high - low)).clamp(*low, *high);
            }
            (value(point), point)
        });
        points.max_by(|one, other| one.0.total_cmp(&other.0)).expect("a grid has points")
    };
    let middle = std::array::from_fn(|axis| limits.get(axis).map_or(0.0, |it| it.0.midpoint(it.1)));
    let mut step = 0.5 / f64::from(COARSE);
    let mut best = around(middle, COARSE, step);
    for _ in 0..ROUNDS {
        match around(best.1, 1, step) {
            better if better.0 > best.0 + 1e-3 => best = better,
            _ if step < 1e-4 => break,
            _ => step /= 2.0,
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    /// Draws what a dump and a capture show of keys with these rates, which stay for `span`.
    fn seen(rates: &[f64], span: f64, random: &mut Random) -> Seen {
        let mut keys = [[0.0; HOT + 1]; 2];
        for rate in rates {
            let is_present = random.exponential() / rate < span;
            let arrivals = (0..HOT).scan(0.0, |time, _| {
                *time += random.exponential() / rate;
                (*time < 1.0).then_some(())
            });
            keys[usize::from(is_present)][arrivals.count()] += 1.0;
        }
        keys[0][0] = 0.0;
        Seen { keys, has_dump: true }
    }

    #[test]
    fn a_fit_foretells_how_many_keys_a_longer_time_meets() {
        let zipf = |count: u32, exponent: f64| {
            let weights = (1..=count).map(|rank| libm::pow(rank.into(), -exponent));
            let sum: f64 = weights.clone().sum();
            Vec::from_iter(weights.map(|weight| 20_000.0 * weight / sum))
        };
        let two_tiers = [vec![4.0; 3000], vec![0.05; 150_000]].concat();
        let mut random = Random::new(1, Purpose::Traffic, 0);
        for rates in [zipf(200_000, 0.9), zipf(50_000, 0.0), zipf(100_000, 1.2), two_tiers] {
            let seen = seen(&rates, 3.0, &mut random);
            let presence = Presence { retention: Retention::Recent(3.0), deciding: 1.0, most: 1.0 };
            let expected: f64 = rates.iter().map(|rate| -libm::expm1(-rate * 12.0)).sum();
            for is_span_open in [false, true] {
                let fitted = Popularity::fit(&seen, presence, is_span_open).refined(&seen);
                let error = fitted.keys_within(12.0) / expected - 1.0;
                let allowed = if is_span_open { 0.1 } else { 0.04 };
                assert!(error.abs() < allowed, "{} keys, {is_span_open}: {error}", rates.len());
            }
        }
    }
}
