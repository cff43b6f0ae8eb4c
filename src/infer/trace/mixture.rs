//! Finds a few shapes that together make up an observed one.

use super::profile::{BINS, FIRST_USE, Habits, bin_of};
use super::shapes::Shape;

const MOST_PARTS: usize = 7;
const CLOSE_ENOUGH: f64 = 0.004;
const ROUNDS: usize = 40;
/// Keeps a bin that no shape reaches from making every fit infinitely bad.
const FLOOR: f64 = 1e-6;

/// One of the shapes in a fit.
pub(super) struct Component {
    /// Its place among the candidates.
    pub candidate: usize,
    /// Its share of all requests, and of those in each bin.
    pub share: f64,
    pub parts: Shape,
}

/// A shape to be matched.
pub(super) struct Target {
    shape: Shape,
    /// Distances up to this bin's are not told apart: any useful cache holds so few keys.
    nearest: usize,
    /// A fit that puts no more than this share of requests on the wrong side of any distance will do.
    pub tolerance: f64,
}

/// What a fit got wrong when it was tried: at the distance that this share of all reuses fall
/// within, it had too few hits by this share of the requests.
pub(super) type Shortfall = (f64, f64);

impl Target {
    /// The share of requests in each of `bins`, which are those of so many `keys`.
    pub fn new(bins: &[Habits], keys: f64) -> Self {
        let total: f64 = bins.iter().map(Habits::requests).sum();
        let shape = std::array::from_fn(|bin| bins.get(bin).map_or(0.0, Habits::requests) / total);
        let tolerance = CLOSE_ENOUGH.max(0.5 / total.sqrt());
        let mut target = Self { shape, nearest: bin_of((keys / 500.0) as u32), tolerance };
        target.shape = target.blurred(shape);
        target
    }

    /// Moves requests to shorter distances, or longer ones, to make up for `shortfalls`.
    pub fn corrected(mut self, shortfalls: &[Shortfall]) -> Self {
        let reuses = 1.0 - self.shape[FIRST_USE];
        let (mut below, mut corrected) = (0.0, 0.0);
        for share in &mut self.shape[..FIRST_USE] {
            below += *share;
            let wanted = (below + interpolated(shortfalls, below / reuses)).clamp(corrected, 1.0);
            *share = if *share > 0.0 { wanted - corrected } else { 0.0 };
            corrected = f64::min(corrected + *share, 1.0);
        }
        self.shape[FIRST_USE] = 1.0 - corrected;
        self
    }

    /// The largest difference from `shape` in the share below any distance. For gaps, that is
    /// about the largest difference in hit rate under LRU.
    pub fn misfit(&self, shape: Shape) -> f64 {
        let sums = self.shape.iter().zip(self.blurred(shape)).scan(0.0, |sum, (wanted, got)| {
            *sum += wanted - got;
            Some(f64::abs(*sum))
        });
        sums.fold(0.0, f64::max)
    }

    fn blurred(&self, mut shape: Shape) -> Shape {
        shape[self.nearest] += shape[..self.nearest].iter().sum::<f64>();
        shape[..self.nearest].fill(0.0);
        shape
    }

    /// Adds the candidate that helps most, looks again at each one chosen, and so on.
    pub fn fit(&self, candidates: &[Shape]) -> Vec<Component> {
        let candidates: Vec<_> = candidates.iter().map(|&shape| self.blurred(shape)).collect();
        let solve = |chosen: &[usize]| {
            Fit::new(&self.shape, chosen.iter().map(|&it| &candidates[it]).collect())
        };
        let mut chosen = Vec::new();
        while chosen.is_empty()
            || (chosen.len() < MOST_PARTS && self.misfit(solve(&chosen).mixed()) > self.tolerance)
        {
            chosen.push(0);
            for place in (0..chosen.len()).rev().chain(0..chosen.len()) {
                let with = |candidate| {
                    let mut trial = chosen.clone();
                    trial[place] = candidate;
                    (solve(&trial).likelihood(&self.shape), candidate)
                };
                let best =
                    (0..candidates.len()).map(with).reduce(|a, b| if b.0 >= a.0 { b } else { a });
                chosen[place] = best.map_or(0, |(_, candidate)| candidate);
            }
        }
        chosen.sort_unstable();
        chosen.dedup();
        let mut fit = solve(&chosen);
        (0..20 * ROUNDS).for_each(|_| fit.improve(&self.shape));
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

/// The line through no shortfall at 0 and each of the `shortfalls`, at `place`.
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

/// Shapes with the shares that make the observed one likeliest, by expectation-maximisation.
struct Fit<'a> {
    shapes: Vec<&'a Shape>,
    shares: Vec<f64>,
}

impl<'a> Fit<'a> {
    fn new(observed: &Shape, shapes: Vec<&'a Shape>) -> Self {
        let mut fit = Self { shares: vec![1.0 / shapes.len() as f64; shapes.len()], shapes };
        (0..ROUNDS).for_each(|_| fit.improve(observed));
        fit
    }

    fn mixed(&self) -> Shape {
        let mut mixed = [FLOOR; BINS];
        for (shape, share) in self.shapes.iter().zip(&self.shares) {
            mixed.iter_mut().zip(*shape).for_each(|(sum, part)| *sum += share * part);
        }
        mixed
    }

    fn improve(&mut self, observed: &Shape) {
        let mixed = self.mixed();
        let wanted: Shape = std::array::from_fn(|bin| observed[bin] / mixed[bin]);
        for (shape, share) in self.shapes.iter().zip(&mut self.shares) {
            *share *= shape.iter().zip(wanted).map(|(part, wanted)| part * wanted).sum::<f64>();
        }
    }

    fn likelihood(&self, observed: &Shape) -> f64 {
        observed.iter().zip(self.mixed()).map(|(seen, share)| seen * libm::log(share)).sum()
    }
}
