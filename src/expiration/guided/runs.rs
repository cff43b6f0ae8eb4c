//! The summary of one table of deadlines: its buckets in equal runs, and for each run a time by
//! which it must be read again.
//!
//! A server's run is a stretch of its array of buckets. Here it is a range of hashes, which holds
//! as random a choice of keys.

use std::ops::RangeInclusive;

use super::min_tree::{MinTree, NONE};
use crate::random::scale;
use crate::units::UnixMillis;

/// A server keeps 21 times of three bytes in a cache line. With the tree above them, five runs
/// take this much.
const BYTES_OF_FIVE_RUNS: u64 = 16;
const POINTER_BYTES: u64 = 8;
/// A table's own time in the tree over all tables, rounded up.
const ROOT_BYTES: u64 = 4;
/// Times are kept to this many milliseconds, so that three bytes span twelve days.
const RESOLUTION: UnixMillis = 64;
/// A deadline further off than this is noted as this far, and its run is read again then.
const REACH: UnixMillis = RESOLUTION << 23;

/// How much memory the summaries may take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// An eighth of a byte a key: runs of 26 to 58 keys.
    Coarse,
    /// A byte a key: runs of 3 to 7 keys.
    Fine,
}

impl Detail {
    /// The most runs that a table of `keys` can afford.
    #[inline]
    fn runs_for(self, keys: u64) -> usize {
        let bytes = if self == Self::Fine { keys } else { keys / 8 };
        let for_runs = bytes.saturating_sub(POINTER_BYTES + ROOT_BYTES);
        1 << (for_runs * 5 / BYTES_OF_FIVE_RUNS).max(1).ilog2()
    }
}

/// The memory of so many times, with the tree above them.
pub(super) fn bytes_of_times(count: usize) -> u64 {
    (count as u64 * BYTES_OF_FIVE_RUNS).div_ceil(5)
}

/// What is noted for a deadline. Its run is due once the wall clock is past that.
#[inline]
pub(super) fn noted(deadline: UnixMillis, now: UnixMillis) -> UnixMillis {
    deadline.min(now + REACH) | (RESOLUTION - 1)
}

pub(super) struct Runs {
    pub times: MinTree,
    /// The size of the table that the runs were laid out for.
    buckets: u64,
}

impl Runs {
    pub fn new() -> Self {
        Self { times: MinTree::new(vec![NONE]), buckets: 0 }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.times.leaves().len()
    }

    /// A single run needs only the table's own time.
    pub fn bytes(&self) -> u64 {
        match self.count() {
            1 => 0,
            runs => POINTER_BYTES + bytes_of_times(runs),
        }
    }

    #[inline]
    pub fn of(&self, hash: u64) -> usize {
        scale(hash, self.count() as u64) as usize
    }

    pub fn hashes(&self, run: usize) -> RangeInclusive<u64> {
        let last_of_first = u64::MAX >> self.count().ilog2();
        let start = last_of_first.wrapping_add(1) * run as u64;
        start..=start + last_of_first
    }

    /// The runs for a table that now has this size, unless these will do. Their number rises
    /// later than it falls, so that a table at the boundary is not copied over and over.
    #[inline]
    pub fn refitted(&self, keys: u64, buckets: u64, detail: Detail) -> Option<Self> {
        let count = self.count().clamp(detail.runs_for(keys - keys / 9), detail.runs_for(keys));
        (count != self.count() || buckets != self.buckets).then(|| self.copied(count, buckets))
    }

    /// Runs that are joined keep the earlier time, and the parts of a run all inherit its time.
    #[cold]
    fn copied(&self, count: usize, buckets: u64) -> Self {
        // A resize of the table deals each stretch of buckets out to several, or folds several into
        // one. So much of what tells the runs apart is lost.
        let (old, new) = (self.buckets.max(1) as usize, buckets as usize);
        let distinct = if new > old { count / (new / old) } else { self.count() / (old / new) };
        let distinct = distinct.clamp(1, count.min(self.count()));
        let joined = self.times.leaves().chunks(self.count() / distinct);
        let earliest = joined.filter_map(|runs| runs.iter().copied().min());
        let times = earliest.flat_map(|time| std::iter::repeat_n(time, count / distinct));
        Self { times: MinTree::new(times.collect()), buckets }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_never_take_more_than_a_byte_a_key() {
        let mut runs = Runs::new();
        for keys in (0..5000).chain((0..5000).rev()) {
            runs = runs.refitted(keys, 8, Detail::Fine).unwrap_or(runs);
            assert!(runs.bytes() <= keys && (keys < 100 || runs.bytes() * 5 >= keys * 2), "{keys}");
        }
    }

    #[test]
    fn joined_runs_keep_the_earlier_time_and_parts_inherit() {
        let runs = Runs { times: MinTree::new(vec![5, 3, NONE, 9]), buckets: 64 };
        assert_eq!(runs.copied(2, 64).times.leaves(), [3, 9]);
        assert_eq!(runs.copied(8, 128).times.leaves(), [5, 5, 3, 3, NONE, NONE, 9, 9]);
        assert_eq!(runs.copied(4, 128).times.leaves(), [3, 3, 9, 9]);
        assert_eq!(runs.copied(4, 32).times.leaves(), [3, 3, 9, 9]);
    }
}
