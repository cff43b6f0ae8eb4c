//! Remembers why keys left, to tell the causes of later misses. The simulation never reads it.

use rustc_hash::FxHashMap;

use crate::command::{GroupId, Key, KeyHasher};
use crate::measure::Count;

/// The most keys remembered by hash while all are.
const MOST_KEYS: usize = 57_000;
/// One key in this many is none in practice.
const NO_SAMPLE: u64 = 1 << 48;
/// The most once they are a sample, which is halved as needed. It stays in the processor's cache.
const LARGEST_SAMPLE: usize = 7_000;

/// Where a group's keys come from, which decides how the causes of misses are found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyNaming {
    /// From [`KeyHasher::synthetic`], with indexes counted from 0. Causes are exact.
    Indexed,
    /// From anywhere. Causes are estimated from a sample once many keys have gone.
    Arbitrary,
    /// From anywhere, but sampled already if the run is on a sample.
    #[doc(hidden)]
    Sampled {
        /// Whether the causes of misses are wanted.
        with_causes: bool,
    },
    /// From another group, in a run on a sample: keys that are simulated for certain, and stand
    /// for themselves alone. The engine adds such groups itself.
    #[doc(hidden)]
    Exact {
        /// The group that they are reported in.
        of: GroupId,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Removal {
    Expired = 1,
    Evicted,
    Deleted,
}

/// The count for a miss, by the number of the key's removal.
const MISS_COUNTS: [Count; 4] = [
    Count::MissesOfUnwritten,
    Count::MissesOfExpired,
    Count::MissesOfEvicted,
    Count::MissesOfDeleted,
];

#[derive(Debug)]
pub(super) struct MissCauses {
    hasher: KeyHasher,
    /// Two bits for each index, for the groups that have indexes.
    by_index: Vec<Option<Vec<u8>>>,
    by_hash: FxHashMap<u64, Removal>,
    /// `by_hash` holds one key in this many: a power of two.
    one_in: u64,
}

impl MissCauses {
    pub fn new(namings: &[KeyNaming], hasher: KeyHasher) -> Self {
        let by_index = namings.iter().map(|&naming| (naming == KeyNaming::Indexed).then(Vec::new));
        let one_in = if namings.contains(&KeyNaming::Sampled { with_causes: false }) {
            NO_SAMPLE
        } else {
            1
        };
        Self { hasher, by_index: by_index.collect(), by_hash: FxHashMap::default(), one_in }
    }

    #[inline(always)]
    pub fn remember(&mut self, key: Key, removal: Removal) {
        if let Some(removals) = &mut self.by_index[usize::from(key.group)] {
            let index = self.hasher.index_of(key) as usize;
            if index / 4 >= removals.len() {
                removals.resize(index / 4 + 1, 0);
            }
            let shift = index % 4 * 2;
            removals[index / 4] = removals[index / 4] & !(3 << shift) | (removal as u8) << shift;
        } else if is_sampled(key.hash, self.one_in) {
            self.remember_by_hash(key.hash, removal);
        }
    }

    #[cold]
    fn remember_by_hash(&mut self, hash: u64, removal: Removal) {
        self.by_hash.insert(hash, removal);
        while self.by_hash.len() > if self.one_in == 1 { MOST_KEYS } else { LARGEST_SAMPLE } {
            self.one_in *= 2;
            self.by_hash =
                self.by_hash.drain().filter(|&(hash, _)| is_sampled(hash, self.one_in)).collect();
        }
    }

    /// What a miss of `key` counts as, and how many misses it stands for.
    #[inline(always)]
    pub fn explain_miss(&self, key: Key) -> Option<(Count, u64)> {
        if let Some(removals) = &self.by_index[usize::from(key.group)] {
            let index = self.hasher.index_of(key) as usize;
            let removal = removals.get(index / 4).map_or(0, |four| four >> (index % 4 * 2) & 3);
            return Some((MISS_COUNTS[usize::from(removal)], 1));
        }
        is_sampled(key.hash, self.one_in).then(|| (self.explain_by_hash(key.hash), self.one_in))
    }

    #[cold]
    fn explain_by_hash(&self, hash: u64) -> Count {
        MISS_COUNTS[self.by_hash.get(&hash).map_or(0, |&removal| removal as usize)]
    }
}

/// Goes by bits that are neither the slot nor the bucket.
#[inline]
fn is_sampled(hash: u64, one_in: u64) -> bool {
    (hash >> 16) & (one_in - 1) == 0
}
