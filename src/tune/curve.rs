//! Hit rate against `maxmemory`, over a range that follows from what an unlimited server holds.

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::Result;
use crate::engine::Strategies;
use crate::eviction::BELADY;
use crate::scenario::Point;
use crate::study::{HitRateEstimator, Sample, WorkingSet, machine};

/// More memory buys nothing once the hit rate is this near to that without a limit.
pub const NEGLIGIBLE_GAIN: f64 = 0.001;
const SIZES: usize = 32;
/// The bound is smooth, so it is worked out at only one size in this many.
const COARSE_STEP: usize = 3;
/// The range, as shares of the most data that an unlimited server holds.
const SMALLEST_SHARE: f64 = 0.008;
const LARGEST_SHARE: f64 = 1.08;
/// A knee stands above the straight line from end to end by this share of the curve's rise.
const LEAST_BEND: f64 = 0.1;

/// A limit in bytes, and the hit rate under it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CurvePoint {
    pub maxmemory: u64,
    pub hit_rate: f64,
}

/// The curve of one point of a sweep.
#[derive(Debug, Clone, PartialEq)]
pub struct Curve {
    /// By rising size.
    pub points: Vec<CurvePoint>,
    /// The hit rate without a limit.
    pub ceiling: f64,
}

impl Curve {
    /// The smallest size from which on more memory buys nothing.
    pub fn plateau(&self) -> Option<CurvePoint> {
        let is_level = |it: &&CurvePoint| it.hit_rate >= self.ceiling - NEGLIGIBLE_GAIN;
        self.points.iter().rev().take_while(is_level).last().copied()
    }

    /// The point that stands highest above the straight line from the smallest size to the plateau
    /// (Kneedle; Satopää and others, 2011). Beyond it, memory buys less than it does on average.
    pub fn knee(&self) -> Option<CurvePoint> {
        let (first, last) = (self.points.first()?, self.plateau().or(self.points.last().copied())?);
        let rise =
            Some(last.hit_rate - first.hit_rate).filter(|&it| it > 10.0 * NEGLIGIBLE_GAIN)?;
        let bend = |it: &CurvePoint| {
            let run = (it.maxmemory - first.maxmemory) as f64;
            (it.hit_rate - first.hit_rate) / rise - run / (last.maxmemory - first.maxmemory) as f64
        };
        let highest = self.points.iter().max_by(|one, other| bend(one).total_cmp(&bend(other)));
        highest.filter(|it| bend(it) >= LEAST_BEND).copied()
    }

    /// The hit rate at one of its sizes.
    pub fn at(&self, maxmemory: u64) -> Option<f64> {
        self.points.iter().find(|it| it.maxmemory == maxmemory).map(|it| it.hit_rate)
    }
}

/// Asks for the curve of each point, all over the same sizes.
pub struct CurveRequest<'a> {
    pub points: &'a [Point],
    pub strategies: &'a Strategies,
    /// Whether to add the bound of the first point, which must then be that of all.
    pub wants_bound: bool,
    /// Whether to simulate the points at their own `scale`, and choose no sparser one.
    pub keeps_scale: bool,
    pub jobs: Option<NonZeroUsize>,
}

/// The answer to a [`CurveRequest`].
pub struct Curves {
    /// One for each point.
    pub curves: Vec<Curve>,
    /// That of `belady`, at some of the sizes.
    pub bound: Option<Curve>,
    /// The most `used_memory` of a primary without a limit.
    pub peak_bytes: u64,
    /// The sparsest sample had one key in this many.
    pub scale: u64,
    /// The share of commands that join keys which a sample may not hold together.
    pub split_share: f64,
    /// A block of lines each on how the dump and trace were read.
    pub notes: Vec<String>,
}

impl CurveRequest<'_> {
    /// Whether one reading of the input serves all these points.
    pub fn reads_once(points: &[Point]) -> bool {
        points.iter().all(|point| Sample::is_same_for(&points[0], point))
    }

    /// Reads the input, once for all points that have the same, and replays it at each size.
    /// Reports the share done, of which the reading is the first half.
    pub fn run(&self, progress: &(dyn Fn(f64) + Sync)) -> Result<Curves> {
        let threads = self.jobs.map_or_else(machine::cores, NonZeroUsize::get);
        let first_like =
            |point| self.points.iter().take_while(|it| !Sample::is_same_for(it, point)).count();
        let mut readers: Vec<_> = self.points.iter().map(first_like).collect();
        readers.sort_unstable();
        readers.dedup();
        let read = |(nth, &reader): (usize, &usize)| {
            let report = |done| progress((nth as f64 + done) / readers.len() as f64 / 2.0);
            Sample::read(&self.points[reader], self.keeps_scale, threads, &report)
        };
        let samples: Vec<_> = readers.iter().enumerate().map(read).collect::<Result<_>>()?;
        let estimator = |point| {
            let sample = &samples[readers.partition_point(|&it| it < first_like(point))];
            HitRateEstimator::new(sample, point, self.strategies)
        };
        let pool = machine::thread_pool(threads)?;
        pool.install(|| {
            let estimators: Vec<_> =
                self.points.par_iter().map(estimator).collect::<Result<_>>()?;
            let working_set = widest(estimators.iter().map(|it| it.working_set));
            let (curves, bound) = self.replay(&estimators, working_set, progress)?;
            Ok(Curves {
                curves,
                bound,
                peak_bytes: (working_set.empty_bytes + working_set.data_bytes) as u64,
                scale: samples.iter().map(Sample::scale).max().unwrap_or(1),
                split_share: samples.iter().map(Sample::split_share).fold(0.0, f64::max),
                notes: samples[0].notes.clone(),
            })
        })
    }

    fn replay(
        &self,
        estimators: &[HitRateEstimator],
        working_set: WorkingSet,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<(Vec<Curve>, Option<Curve>)> {
        let own_limit = self.points[0].setup.settings.maxmemory;
        let sizes = sizes(working_set, own_limit);
        let mut plans: Vec<_> = estimators
            .iter()
            .zip(self.points)
            .map(|(it, point)| (it, point.setup.settings.maxmemory_policy.as_str(), sizes.clone()))
            .collect();
        if self.wants_bound {
            plans.push((&estimators[0], BELADY, coarse_sizes(&sizes)));
        }
        let (all, done) = (plans.iter().map(|it| it.2.len()).sum::<usize>(), AtomicUsize::new(0));
        let curve = |(estimator, policy, sizes): &(&HitRateEstimator, &str, Vec<u64>)| {
            let point = |&maxmemory: &u64| {
                let hit_rate = estimator.hit_rate(policy, maxmemory)?;
                progress(0.5 + done.fetch_add(1, Relaxed) as f64 / all as f64 / 2.0);
                Ok(CurvePoint { maxmemory, hit_rate })
            };
            let points = sizes.par_iter().with_max_len(1).map(point).collect::<Result<_>>()?;
            Ok(Curve { points, ceiling: estimator.ceiling })
        };
        let mut curves: Vec<_> = plans.par_iter().map(curve).collect::<Result<_>>()?;
        let bound = curves.pop_if(|_| self.wants_bound);
        Ok((curves, bound))
    }
}

/// A working set that starts where the largest empty server does, and ends with the fullest.
fn widest(working_sets: impl Iterator<Item = WorkingSet> + Clone) -> WorkingSet {
    let most = |of: fn(WorkingSet) -> f64| working_sets.clone().map(of).fold(0.0, f64::max);
    let empty_bytes = most(|it| it.empty_bytes);
    let data_bytes = most(|it| it.empty_bytes + it.data_bytes) - empty_bytes;
    WorkingSet { empty_bytes, data_bytes, keys: most(|it| it.keys) }
}

/// Round sizes whose cube roots are evenly spaced: a curve is steepest at its left, but the
/// plateau must be found at its right. A limit of the scenario's own that is in range is added.
fn sizes(working_set: WorkingSet, own_limit: u64) -> Vec<u64> {
    let (low, high) = (libm::cbrt(SMALLEST_SHARE), libm::cbrt(LARGEST_SHARE));
    let exact = |nth: usize| {
        let root = low + (high - low) * nth as f64 / (SIZES - 1) as f64;
        working_set.empty_bytes + working_set.data_bytes.max(4096.0) * root * root * root
    };
    let round = |nth| {
        let step = 1 << ((exact(nth + 1) - exact(nth)) as u64 / 3).max(1).ilog2();
        (exact(nth) as u64).next_multiple_of(step)
    };
    let mut sizes: Vec<_> = (0..SIZES).map(round).collect();
    let is_in_range = (working_set.empty_bytes as u64 + 1..sizes[SIZES - 1]).contains(&own_limit);
    if let (true, Err(at)) = (is_in_range, sizes.binary_search(&own_limit)) {
        sizes.insert(at, own_limit);
    }
    sizes
}

/// The sizes at which the bound is worked out, and that a table shows.
pub fn coarse_sizes(sizes: &[u64]) -> Vec<u64> {
    let mut coarse: Vec<_> = sizes[1..].iter().rev().step_by(COARSE_STEP).copied().collect();
    coarse.pop_if(|it| *it == sizes[1]);
    coarse.push(sizes[0]);
    coarse.reverse();
    coarse
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The knee and the plateau of a curve with these hit rates at sizes 1, 2, 3 and so on.
    fn marks(hit_rates: &[f64], ceiling: f64) -> [Option<u64>; 2] {
        let point = |(maxmemory, &hit_rate)| CurvePoint { maxmemory, hit_rate };
        let curve = Curve { points: (1..).zip(hit_rates).map(point).collect(), ceiling };
        [curve.knee(), curve.plateau()].map(|it| Some(it?.maxmemory))
    }

    #[test]
    fn the_knee_is_farthest_above_the_chord_and_a_line_has_none() {
        // The chord passes 0.3, 0.5 and 0.7, so the points are 0.3, 0.25 and 0.15 above it.
        assert_eq!(marks(&[0.1, 0.6, 0.75, 0.85, 0.9, 0.9], 0.9), [Some(2), Some(5)]);
        assert_eq!(marks(&[0.1, 0.3, 0.5, 0.7, 0.7, 0.7], 0.7), [None, Some(4)]);
        assert_eq!(marks(&[0.5, 0.5, 0.5], 0.5), [None, Some(1)]);
    }

    #[test]
    fn a_dip_postpones_the_plateau() {
        assert_eq!(marks(&[0.9, 0.8, 0.9], 0.9)[1], Some(3));
        assert_eq!(marks(&[0.9, 0.9, 0.8], 0.9)[1], None);
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn the_sizes_rise_from_the_empty_server_to_past_the_peak(
            empty_bytes in 0.0..1e9_f64,
            digits in 0.0..13.0_f64,
        ) {
            let data_bytes = libm::exp10(digits);
            let sizes = sizes(WorkingSet { empty_bytes, data_bytes, keys: 1.0 }, 0);
            prop_assert!(sizes.len() == SIZES && sizes.is_sorted_by(|a, b| a < b), "{sizes:?}");
            prop_assert!(sizes[0] as f64 > empty_bytes);
            prop_assert!(sizes[SIZES - 1] as f64 > empty_bytes + data_bytes);
        }
    }
}
