//! A sample of a run's input, held in memory, on which any memory limit is tried in a moment.
//!
//! The miss ratio of a sample is its misses, times its scale, over the reads of the whole input
//! (SHARDS-adj; Waldspurger and others, FAST 2015). That errs in two ways. Both errors are measured
//! on the start of the input, of which all keys are kept, and taken off:
//!
//! - A cache of a few sampled keys does not act like one of many. The start is replayed at the
//!   sample's scale, and at one that is dense enough for that limit.
//! - The hottest keys have many reads, and the sample has too few of them to tell how often those
//!   miss. They are replayed alone, without a limit: all of them, and those of the sample.

mod excerpt;
mod reading;
mod replay;
mod tally;

use std::borrow::Cow;
use std::sync::OnceLock;

use self::excerpt::Excerpt;
pub(crate) use self::reading::Sample;
use self::replay::replay;
use crate::Result;
use crate::engine::Strategies;
use crate::measure::{Measurements, Row};
use crate::scenario::Point;

/// A node whose limit leaves room for fewer sampled keys than this needs a denser sample.
const FEWEST_KEYS: f64 = 150.0;
/// A start with fewer reads tells nothing of the errors.
const FEWEST_READS: u64 = 20_000;
/// The value of `maxmemory` that stands for no limit.
const NO_LIMIT: u64 = 0;

/// What a primary holds without a limit.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WorkingSet {
    /// Its `used_memory` apart from the data.
    pub empty_bytes: f64,
    /// The most data that it holds.
    pub data_bytes: f64,
    /// The most keys.
    pub keys: f64,
}

impl WorkingSet {
    fn of(measured: &Measurements, primaries: usize) -> Self {
        let value = |row: &Row, name| row.get(name).unwrap_or(0.0);
        let each = |name| value(&measured.summary, name) / primaries as f64;
        let fullest = measured.nodes.iter().map(|(_, row)| value(row, "used_memory_peak"));
        let empty_bytes = (each("used_memory_peak") - each("data_bytes_peak")).max(0.0);
        let keys = measured.series.iter().map(|row| value(row, "keys")).fold(0.0, f64::max);
        Self {
            empty_bytes,
            data_bytes: fullest.fold(each("used_memory_peak"), f64::max) - empty_bytes,
            keys: keys / primaries as f64,
        }
    }

    /// About how many keys fit under a limit.
    fn keys_within(self, maxmemory: u64) -> f64 {
        let share = (maxmemory as f64 - self.empty_bytes) / self.data_bytes.max(1.0);
        self.keys * if maxmemory == NO_LIMIT { 1.0 } else { share.min(1.0) }
    }
}

/// Tells the hit rate of one point under any limit and policy, from a sample of its input.
pub(crate) struct HitRateEstimator<'a> {
    sample: &'a Sample,
    point: Cow<'a, Point>,
    strategies: &'a Strategies,
    /// What it holds without a limit.
    pub working_set: WorkingSet,
    /// Its hit rate then.
    pub ceiling: f64,
    /// The share of the start's reads that miss a warm or hot key, by [`Sample::scales`].
    popular_misses: Vec<OnceLock<Result<f64>>>,
}

impl<'a> HitRateEstimator<'a> {
    /// Replays the sample without a limit. The point must have the sample's feed.
    pub fn new(sample: &'a Sample, point: &'a Point, strategies: &'a Strategies) -> Result<Self> {
        let mut estimator = Self {
            sample,
            point: Cow::Borrowed(point),
            strategies,
            working_set: WorkingSet::default(),
            ceiling: 0.0,
            popular_misses: sample.scales().map(|_| OnceLock::new()).collect(),
        };
        let (policy, primaries) =
            (&point.setup.settings.maxmemory_policy, point.setup.topology.primaries);
        let unlimited = |excerpt| replay(excerpt, point, strategies, policy, NO_LIMIT);
        let measured = unlimited(&sample.whole)?;
        if sample.scale() == 1 && measured.summary.get("hit_rate").is_none() {
            return Err(reading::no_reads(point));
        }
        estimator.working_set = WorkingSet::of(&measured, primaries);
        if estimator.level_for(NO_LIMIT) < sample.sparsest_level() {
            let of_start = WorkingSet::of(&unlimited(sample.start(0))?, primaries);
            if of_start.data_bytes > estimator.working_set.data_bytes {
                estimator.working_set = of_start;
            }
        }
        estimator.ceiling = estimator.corrected(&measured, policy, NO_LIMIT)?;
        let none = |name| measured.summary.get(name).is_none_or(|it| it == 0.0);
        if sample.scale() > 1
            && ["expired_keys", "expired_fields", "stale_keys_peak"].into_iter().all(none)
        {
            // Cron costs a sample as much as it does the whole, and has next to nothing to do.
            let settings = &mut estimator.point.to_mut().setup.settings;
            (settings.hz, settings.dynamic_hz) = (1, false);
        }
        Ok(estimator)
    }

    /// The hit rate with this `maxmemory-policy` and `maxmemory` from start to end.
    pub fn hit_rate(&self, policy: &str, maxmemory: u64) -> Result<f64> {
        let measured = replay(&self.sample.whole, &self.point, self.strategies, policy, maxmemory)?;
        self.corrected(&measured, policy, maxmemory)
    }

    fn miss_ratio(&self, excerpt: &Excerpt, policy: &str, maxmemory: u64) -> Result<f64> {
        Ok(excerpt.miss_ratio(&replay(excerpt, &self.point, self.strategies, policy, maxmemory)?))
    }

    /// The hit rate, from a replay of the sample.
    fn corrected(&self, measured: &Measurements, policy: &str, maxmemory: u64) -> Result<f64> {
        let (sample, mut miss_ratio) = (self.sample, self.sample.whole.miss_ratio(measured));
        // Where writes are refused, even the hottest keys may never get in.
        let refuses_writes = measured.summary.get("rejected_writes").is_some_and(|it| it > 0.0);
        let level = if refuses_writes { 0 } else { self.level_for(maxmemory) };
        if sample.start(0).all.reads() >= FEWEST_READS {
            let of_start = |level| self.miss_ratio(sample.start(level), policy, maxmemory);
            if level < sample.sparsest_level() {
                miss_ratio += of_start(level)? - of_start(sample.sparsest_level())?;
            }
            if level > 0 {
                miss_ratio += (self.popular_misses(0)? - self.popular_misses(level)?)
                    * sample.still_popular();
            }
        }
        Ok((1.0 - miss_ratio).clamp(0.0, 1.0))
    }

    /// The position among [`Sample::scales`] of the sparsest that will do for a limit.
    fn level_for(&self, maxmemory: u64) -> usize {
        let keys = self.working_set.keys_within(maxmemory);
        self.sample.scales().skip(1).take_while(|&it| keys / it as f64 >= FEWEST_KEYS).count()
    }

    fn popular_misses(&self, level: usize) -> Result<f64> {
        let policy = &self.point.setup.settings.maxmemory_policy;
        let replay = || self.miss_ratio(&self.sample.popular_start(level), policy, NO_LIMIT);
        self.popular_misses[level].get_or_init(replay).clone()
    }
}
