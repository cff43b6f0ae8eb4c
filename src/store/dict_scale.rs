//! How the dicts of a run on a sample of the keys stand for the whole server's.
//!
//! Dicts come in powers of two, and a sample's share need not be one. So that its dicts resize when
//! the whole server's do, they count each key as somewhat more or less than one, and their bytes as
//! that much less or more. At full size every conversion here changes nothing.

use std::ops::Range;

use crate::keyspace::KeySet;

const ONE: u64 = 1 << 16;

#[derive(Debug)]
pub(super) struct DictScale {
    /// What one key counts as, in parts of [`ONE`].
    per_key: u64,
    /// By shard and [`KeySet`], the exact keys that count as no key.
    uncounted: Vec<[u64; 2]>,
}

impl DictScale {
    pub fn new(scale: u64) -> Self {
        Self {
            per_key: scale * ONE / (scale * 3 / 4 + 1).next_power_of_two(),
            uncounted: Vec::new(),
        }
    }

    /// The number of keys that a dict takes itself to hold, when it has `len`.
    pub fn keys(&self, shard: usize, set: KeySet, len: u64) -> u64 {
        // Keys that do not count need buckets too.
        (len - self.uncounted(shard, set).min(len / 2)) * self.per_key / ONE
    }

    /// Lengths at which it is sure to take itself to hold one of these numbers of keys.
    pub fn lengths(&self, shard: usize, set: KeySet, keys: &Range<u64>) -> Range<u64> {
        let len = |keys: u64| (keys * ONE).div_ceil(self.per_key);
        if self.uncounted(shard, set) == 0 { len(keys.start)..len(keys.end) } else { 0..0 }
    }

    fn uncounted(&self, shard: usize, set: KeySet) -> u64 {
        self.uncounted.get(shard).map_or(0, |counts| counts[set as usize])
    }

    /// The same for the test of growth, since the count can step over the one at which it is due.
    pub fn keys_at_growth(&self, keys: u64, buckets: u64) -> u64 {
        keys - u64::from(self.per_key > ONE && keys == buckets + 2)
    }

    /// The sample's share of a dict's bytes or buckets.
    pub fn share(&self, of_dict: u64) -> u64 {
        of_dict * ONE / self.per_key
    }

    #[cold]
    pub fn note_uncounted(&mut self, shard: usize, has_ttl: bool, change: i64) {
        self.uncounted.resize(self.uncounted.len().max(shard + 1), [0; 2]);
        for count in self.uncounted[shard].iter_mut().take(1 + usize::from(has_ttl)) {
            *count = count.saturating_add_signed(change);
        }
    }
}
