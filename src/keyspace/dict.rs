//! A server's hash table (dict.c, hashtable.c), reduced to its size, its old size and how far the
//! rehash has come.

use std::ops::{Range, RangeInclusive};

use super::chains::{Chains, ENTRY_BYTES};
use crate::server::{Layout, TableRules};

/// Rehash progress is counted in 256ths of a bucket, since a step covers a mean number of them.
const PROGRESS_UNIT: u64 = 256;
/// A rehash step gives up after this many empty buckets.
const EMPTY_VISITS: i32 = 10;

/// An array of buckets. The `i`th in SCAN order holds the hashes whose top bits are `i`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Buckets {
    bits: u32,
}

impl Buckets {
    fn at_least(count: u64) -> Self {
        Self { bits: count.next_power_of_two().ilog2() }
    }

    /// The array that a server makes for `keys`.
    fn for_keys(keys: u64, rules: &TableRules) -> Self {
        // Buckets of seven are sized for a load of at most 32/35.
        Self::at_least(if rules.bucket_capacity == 1 {
            keys.max(4)
        } else {
            (keys * 5).div_ceil(32)
        })
    }

    #[inline]
    pub fn count(self) -> u64 {
        1 << self.bits
    }

    pub fn bytes(self, layout: Layout) -> u64 {
        self.count() * if layout == Layout::Bucketed { 64 } else { 8 }
    }

    /// The bucket of `hash`, in SCAN order.
    #[inline]
    pub fn of(self, hash: u64) -> u64 {
        hash >> 1 >> (63 - self.bits)
    }

    /// The lowest hash of a bucket. Past the last bucket it comes round to 0.
    #[inline]
    pub fn start_of(self, bucket: u64) -> u64 {
        bucket << 1 << (63 - self.bits)
    }

    /// The hashes of `count` buckets from `first` on.
    #[inline(always)]
    pub fn hashes(self, first: u64, count: u64) -> RangeInclusive<u64> {
        self.start_of(first)..=self.start_of(first + count).wrapping_sub(1)
    }

    /// The lowest hash in the bucket of `hash`.
    #[inline]
    pub fn round_down(self, hash: u64) -> u64 {
        hash & !(u64::MAX >> self.bits)
    }

    /// Turns an index into the server's array into a place in SCAN order, and back. A server
    /// reverses all of its bits. In a large array the lowest stay as they are, so that a walk by
    /// index reads neighbouring memory here too; hashes are uniform, so no statistic changes.
    #[inline]
    pub fn reversed(self, bucket: u64) -> u64 {
        let kept_bits = if self.bits > 12 { 6 } else { 0 };
        let block = Self { bits: self.bits - kept_bits }.of((bucket >> kept_bits).reverse_bits());
        block << kept_bits | bucket & ((1 << kept_bits) - 1)
    }
}

#[derive(Debug, Clone)]
#[repr(C, align(64))] // What every insertion and removal reads comes first.
pub(crate) struct Dict {
    /// The key counts that need neither a resize nor a new `bytes`: a part of `sized_for`.
    pub steady: Range<u64>,
    buckets: Buckets,
    /// The array being emptied, during a rehash.
    old: Option<Buckets>,
    /// Followed only in the layout whose buckets hold a key without an entry.
    pub chains: Chains,
    progress: u64,
    /// The progress of one step.
    stride: u64,
    /// The keys per old bucket.
    old_load: f64,
    /// What the dict adds to `used_memory`, beside what `chains` do.
    pub bytes: u64,
    /// The key counts for which `bytes` is still accurate.
    sized_for: Range<u64>,
}

impl Dict {
    /// The table of a server that has grown to `keys` and finished rehashing.
    pub fn settled(keys: u64, rules: &TableRules) -> Self {
        let buckets = Buckets::at_least(keys.div_ceil(rules.bucket_capacity));
        Self {
            buckets: buckets.max(Buckets::for_keys(0, rules)),
            old: None,
            progress: 0,
            stride: 0,
            old_load: 0.0,
            bytes: 0,
            chains: Chains::default(),
            sized_for: 0..0,
            steady: 0..0,
        }
    }

    #[inline]
    pub fn buckets(&self) -> Buckets {
        self.buckets
    }

    #[inline]
    pub fn old(&self) -> Option<Buckets> {
        self.old
    }

    /// The array that SCAN steps through.
    #[inline]
    pub fn smaller(&self) -> Buckets {
        self.old.map_or(self.buckets, |old| old.min(self.buckets))
    }

    /// The array that holds most of the keys, which stands for both in random draws.
    #[inline]
    pub fn fuller(&self) -> Buckets {
        self.old.filter(|old| self.rehashed() * 2 < old.count()).unwrap_or(self.buckets)
    }

    fn rehashed(&self) -> u64 {
        self.progress / PROGRESS_UNIT
    }

    /// The array that holds `hash`.
    #[inline]
    pub fn holder_of(&self, hash: u64) -> Buckets {
        self.old.filter(|old| old.reversed(old.of(hash)) >= self.rehashed()).unwrap_or(self.buckets)
    }

    /// Whether under 1% of the buckets are filled, so that the active cycle waits for a shrink.
    pub fn is_sparse(&self, keys: u64) -> bool {
        let buckets = self.buckets.count() + self.old.map_or(0, Buckets::count);
        buckets > 4 && keys * 100 < buckets
    }

    #[inline]
    pub fn needs_review(&self, keys: u64) -> bool {
        !self.steady.contains(&keys)
    }

    pub fn is_sized_for(&self, keys: u64) -> bool {
        self.sized_for.contains(&keys)
    }

    /// The load factor in thousandths: keys / (buckets × keys that a bucket holds).
    pub fn load(&self, keys: u64, rules: &TableRules) -> u64 {
        keys * 1000 / (self.buckets.count() * rules.bucket_capacity)
    }

    /// The larger array that the insertion of the last of `keys` calls for, if any.
    pub fn growth(&self, keys: u64, rules: &TableRules, has_child: bool) -> Option<Buckets> {
        let before = keys.checked_sub(1)?;
        let limit = if has_child { rules.grow_load_with_child } else { 1000 };
        (self.old.is_none() && self.load(before, rules) >= limit).then(|| {
            Buckets::for_keys(if rules.grows_for_double { 2 * before } else { keys }, rules)
        })
    }

    /// The smaller array that `keys` call for, if any.
    pub fn shrinkage(&self, keys: u64, rules: &TableRules, has_child: bool) -> Option<Buckets> {
        let limit = if has_child { rules.shrink_load_with_child } else { rules.shrink_load };
        (self.old.is_none() && self.load(keys, rules) < limit)
            .then(|| Buckets::for_keys(keys, rules))
            .filter(|&smaller| smaller < self.buckets)
    }

    pub fn begin_rehash(&mut self, to: Buckets, keys: u64) {
        self.old_load = keys as f64 / self.buckets.count() as f64;
        self.old = Some(std::mem::replace(&mut self.buckets, to));
        self.progress = 0;
    }

    /// Moves the next old bucket that holds keys, `steps` times. True once the old array is empty.
    #[inline]
    pub fn step(&mut self, steps: u64) -> bool {
        self.progress += self.stride * steps;
        self.old.take_if(|old| self.progress >= old.count() * PROGRESS_UNIT).is_some()
    }

    pub fn steps_left(&self) -> u64 {
        self.old
            .map_or(0, |old| (old.count() * PROGRESS_UNIT - self.progress).div_ceil(self.stride))
    }

    /// The mean buckets passed and keys moved by one step.
    pub fn step_size(&self) -> (f64, f64) {
        let buckets = self.stride as f64 / PROGRESS_UNIT as f64;
        (buckets, buckets * self.old_load)
    }

    /// Brings the memory and the pace of rehashing up to date with the count of `keys`.
    pub fn review(&mut self, keys: u64, rules: &TableRules, layout: Layout) {
        if let Some(old) = self.old {
            self.old_load = self.old_load.min(keys as f64 / old.count() as f64);
            let empty_share = libm::exp(-self.old_load);
            let visits = (1..EMPTY_VISITS).fold(1.0, |later, _| 1.0 + empty_share * later);
            self.stride = (visits * PROGRESS_UNIT as f64) as u64;
            self.old.take_if(|_| keys == 0);
        }
        self.bytes = if keys == 0 { 0 } else { self.size(keys, layout) };

        let places = self.buckets.count() * rules.bucket_capacity;
        let shrinks_below = (places * rules.shrink_load).div_ceil(1000);
        // Only collisions depend on the count, and a few keys more or less add a few bytes of them.
        let drift = if keys == 0 { 0 } else { (keys / 1024).max(8) };
        let (mut lowest, mut highest) = (keys.saturating_sub(drift).max(keys.min(1)), keys + drift);
        self.sized_for = lowest..highest + 1;
        if self.old.is_none() {
            highest = highest.min(places);
            lowest = if rules.shrinks_on_delete { lowest.max(shrinks_below) } else { lowest };
        }
        self.steady = lowest..highest + 1;
    }

    fn size(&self, keys: u64, layout: Layout) -> u64 {
        let filled = filled_bytes(keys, self.buckets, layout);
        let Some(old) = self.old else { return filled };
        // Where the rehash has yet to come, the keys that it began with collide in the old array.
        let old_keys = ((self.old_load * old.count() as f64) as u64).min(keys);
        let ahead = collision_bytes(old_keys, old, layout)
            + collision_bytes(keys - old_keys, self.buckets, layout);
        let share_ahead = 1.0 - self.rehashed() as f64 / old.count() as f64;
        let more = share_ahead * (ahead - collision_bytes(keys, self.buckets, layout));
        (filled + old.bytes(layout)).saturating_add_signed(more as i64)
    }
}

/// The memory of a settled table of `keys`, such as a big collection has.
pub(crate) fn dict_bytes(keys: u64, rules: &TableRules, layout: Layout) -> u64 {
    filled_bytes(keys, Dict::settled(keys, rules).buckets, layout)
}

/// The table's header and array, and what collisions are expected to add.
fn filled_bytes(keys: u64, buckets: Buckets, layout: Layout) -> u64 {
    let header = if layout == Layout::Bucketed { 96 } else { 80 };
    header + buckets.bytes(layout) + collision_bytes(keys, buckets, layout) as u64
}

fn collision_bytes(keys: u64, buckets: Buckets, layout: Layout) -> f64 {
    let count = buckets.count() as f64;
    let load = keys as f64 / count;
    match layout {
        Layout::Separate => 0.0,
        // Every key but one in a bucket needs an entry.
        Layout::KeyInObject => ENTRY_BYTES as f64 * count * (load - 1.0 + libm::exp(-load)),
        Layout::Bucketed if keys <= 7 => 0.0,
        Layout::Bucketed => 64.0 * count * overflow_buckets(load),
    }
}

/// The mean number of further buckets chained to one of seven places; each link takes a place.
fn overflow_buckets(load: f64) -> f64 {
    let mut chance = libm::exp(-load);
    let keys_in_bucket = 1..16 + 3 * load as u32;
    keys_in_bucket.fold(0.0, |mean, keys| {
        chance *= load / f64::from(keys);
        mean + chance * f64::from(keys.saturating_sub(7).div_ceil(6))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::Version;

    #[test]
    fn ten_thousand_keys_weigh_what_real_tables_do() {
        for (version, real) in [("7.2", 13.1), ("8.8", 17.1), ("9.1", 14.6)] {
            let profile = version.parse::<Version>().unwrap().profile();
            let per_key = dict_bytes(10_000, &profile.tables, profile.layout) as f64 / 1e4;
            assert!((per_key - real).abs() < 0.15, "{version}: {per_key}");
        }
    }

    #[test]
    fn scan_order_counts_up_the_reversed_index() {
        let indexes: Vec<u64> = (0..8).map(|place| Buckets::at_least(8).reversed(place)).collect();
        assert_eq!(indexes, [0, 4, 2, 6, 1, 5, 3, 7]);
    }
}
