//! The table that holds the keys in the simulator's own memory.
//!
//! It is made of buckets of eight slots, and each shard has a region of them. A key's home bucket
//! rises with its hash, so a bucket of a modelled dict is a short range of these. A full bucket
//! overflows into the next. Nothing shifts, so a key keeps its slot until its region is moved.

use std::ops::{Range, RangeInclusive};

use wide::u32x8;

use super::bitmap::Bitmap;
use super::column::{Column, SLOTS_PER_BUCKET};
use super::{Entry, KeySet, NO_DEADLINE, ShapeId};
use crate::host_memory::{on_huge_pages, prefetch};
use crate::random::scale;
use crate::units::UnixMillis;

/// A sweep deletes in hash order, so keys can crowd one end of a region that has room elsewhere.
/// Hence a region never shrinks, and grows when an insertion would pass this many buckets.
pub(super) const LONGEST_PROBE: usize = 48;

/// Two cache lines of the simulator's own table, unrelated to a bucket of the server's dict. A free
/// slot has the hash `u64::MAX`, which no key has.
#[derive(Debug, Clone, Copy)]
#[repr(C, align(128))]
struct Bucket {
    low_hashes: [u32; SLOTS_PER_BUCKET],
    stamps: [u32; SLOTS_PER_BUCKET],
    high_hashes: [u32; SLOTS_PER_BUCKET],
    shapes: [ShapeId; SLOTS_PER_BUCKET],
}

impl Bucket {
    #[inline(always)]
    fn hash(&self, position: usize) -> u64 {
        u64::from(self.high_hashes[position]) << 32 | u64::from(self.low_hashes[position])
    }
}

const EMPTY: Bucket = Bucket {
    low_hashes: [u32::MAX; SLOTS_PER_BUCKET],
    stamps: [0; SLOTS_PER_BUCKET],
    high_hashes: [u32::MAX; SLOTS_PER_BUCKET],
    shapes: [0; SLOTS_PER_BUCKET],
};

/// The buckets of one shard: those that are some hash's home, then a few for the last to overflow into.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Region {
    first: usize,
    homes: usize,
    end: usize,
}

impl Region {
    /// Emptier buckets are quicker and fuller ones smaller. A small region fills to 3.5 keys a
    /// bucket, and a huge one to 5.5.
    pub fn for_keys(keys: usize) -> Self {
        let homes = (keys * 2 / 11 + keys.min(1 << 22) * 8 / 77).max(1);
        Self { first: 0, homes, end: homes + (homes + 6).min(8 * LONGEST_PROBE) / 8 }
    }

    pub fn buckets(self) -> usize {
        self.end - self.first
    }

    #[inline(always)]
    pub fn slots(self) -> Range<usize> {
        self.first * SLOTS_PER_BUCKET..self.end * SLOTS_PER_BUCKET
    }

    #[inline(always)]
    pub fn has(self, slot: usize) -> bool {
        (self.first..self.end).contains(&(slot / SLOTS_PER_BUCKET))
    }

    #[inline(always)]
    pub fn home(self, hash: u64) -> usize {
        self.first + scale(hash, self.homes as u64) as usize
    }

    /// Whether keys with these hashes would fit without overflowing its end.
    pub fn has_room_for(self, hashes: impl Iterator<Item = u64>) -> bool {
        let mut keys = vec![0u32; self.buckets()];
        hashes.for_each(|hash| keys[self.home(hash) - self.first] += 1);
        let overflow =
            |passed_on: u32, own: u32| (passed_on + own).saturating_sub(SLOTS_PER_BUCKET as u32);
        keys.into_iter().fold(0, overflow) == 0
    }
}

#[derive(Debug, Default)]
pub(super) struct Table {
    buckets: Vec<Bucket>,
    /// For each bucket, the keys that have passed it because it was full. 255 stays for good.
    overflows: Vec<u8>,
    /// The slots in use, for each [`KeySet`].
    members: [Bitmap; 2],
    deadlines: Column<UnixMillis>,
    words: [Column<u64>; 2],
}

/// The positions of the bits that are set, rising.
#[inline(always)]
fn positions(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize % SLOTS_PER_BUCKET);
        bits &= bits.wrapping_sub(1);
        position
    })
}

impl Table {
    /// The memory of a bucket.
    pub const fn bucket_bytes(with_deadlines: bool) -> usize {
        size_of::<Bucket>()
            + 3
            + with_deadlines as usize * SLOTS_PER_BUCKET * size_of::<UnixMillis>()
    }

    /// A table without regions, which has room for `buckets`.
    pub fn with_capacity(buckets: usize) -> Self {
        Self {
            buckets: on_huge_pages(buckets),
            overflows: vec![0; buckets],
            members: [(); 2].map(|()| Bitmap::new(buckets * SLOTS_PER_BUCKET)),
            ..Self::default()
        }
    }

    /// Adds an empty region of the size of `region`, if there is room for it.
    pub fn add_region(&mut self, region: Region) -> Option<Region> {
        let first = self.buckets.len();
        if first + region.buckets() > self.overflows.len() {
            return None;
        }
        self.buckets.resize(first + region.buckets(), EMPTY);
        self.deadlines.extend_to(self.buckets.len(), NO_DEADLINE);
        self.words.iter_mut().for_each(|words| words.extend_to(self.buckets.len(), 0));
        Some(Region { first, homes: region.homes, end: self.buckets.len() })
    }

    #[inline]
    pub fn slots(&self) -> Range<usize> {
        0..self.buckets.len() * SLOTS_PER_BUCKET
    }

    #[inline(always)]
    pub fn members(&self, set: KeySet) -> &Bitmap {
        &self.members[set as usize]
    }

    /// Starts to load what finding, adding or removing `hash` will most likely touch.
    #[inline(always)]
    pub fn prefetch(&self, region: Region, hash: u64) {
        let home = region.home(hash);
        self.prefetch_slot(home * SLOTS_PER_BUCKET);
        prefetch(self.overflows.as_ptr().wrapping_add(home));
    }

    /// Starts to load the next few keys from `slot` on.
    #[inline(always)]
    pub fn prefetch_run(&self, slot: usize) {
        (0..3).for_each(|later| self.prefetch_bucket(slot / SLOTS_PER_BUCKET + later));
        self.prefetch_members(slot);
    }

    #[inline(always)]
    fn prefetch_members(&self, slot: usize) {
        self.members[0].prefetch(slot);
        if self.deadlines.is_used() {
            self.members[1].prefetch(slot);
        }
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, slot: usize) {
        self.prefetch_bucket(slot / SLOTS_PER_BUCKET);
        self.prefetch_members(slot);
        self.words.iter().for_each(|words| words.prefetch(slot / SLOTS_PER_BUCKET));
    }

    #[inline(always)]
    pub fn prefetch_bucket(&self, bucket: usize) {
        let lines = self.buckets.as_ptr().wrapping_add(bucket).cast::<[u8; 64]>();
        prefetch(lines);
        prefetch(lines.wrapping_add(1));
        self.deadlines.prefetch(bucket);
    }

    #[inline(always)]
    pub fn find(&self, region: Region, hash: u64) -> Option<usize> {
        let mut index = region.home(hash);
        loop {
            let bucket = &self.buckets[index];
            let alike = u32x8::from_array(bucket.low_hashes).simd_eq(u32x8::splat(hash as u32));
            for position in positions(alike.to_bitmask()) {
                if bucket.high_hashes[position] == (hash >> 32) as u32 {
                    return Some(index * SLOTS_PER_BUCKET + position);
                }
            }
            if self.overflows[index] == 0 {
                return None;
            }
            index += 1;
        }
    }

    /// The slots in use in a region, rising.
    pub fn slots_in_use(&self, region: Region, set: KeySet) -> impl Iterator<Item = usize> {
        let Range { start, end } = region.slots();
        self.members(set).from(start).take_while(move |&slot| slot < end)
    }

    /// Calls `visit` with the slot of each key whose hash is in `hashes`. Only the top 32 bits of
    /// hashes are compared.
    #[inline(always)]
    pub fn visit_range(
        &self,
        (region, set): (Region, KeySet),
        hashes: RangeInclusive<u64>,
        mut visit: impl FnMut(usize),
    ) {
        let (lowest, highest) = ((hashes.start() >> 32) as u32, (hashes.end() >> 32) as u32);
        let (mut index, last_home) = (region.home(*hashes.start()), region.home(*hashes.end()));
        loop {
            // Where few keys have a TTL, a bucket of their dict spans many of these.
            if last_home > index + 2 {
                let next = self.members(set).from(index * SLOTS_PER_BUCKET).next();
                index = next.map_or(last_home, |slot| (slot / SLOTS_PER_BUCKET).min(last_home));
            }
            let offsets = u32x8::from_array(self.buckets[index].high_hashes) - u32x8::splat(lowest);
            let beyond = offsets.simd_gt(u32x8::splat(highest - lowest)).to_bitmask();
            let inside = u32::from(self.members(set).byte(index)) & !beyond;
            positions(inside).for_each(|position| visit(index * SLOTS_PER_BUCKET + position));
            if index >= last_home && self.overflows[index] == 0 {
                return;
            }
            index += 1;
        }
    }

    /// Adds a key that is not in the table. None if there is no room within `longest_probe` buckets.
    #[inline(always)]
    pub fn insert(&mut self, region: Region, entry: &Entry, longest_probe: usize) -> Option<usize> {
        let mut index = region.home(entry.hash);
        let mut used = self.members[0].byte(index);
        if used == u8::MAX {
            index = self.overflow_from(index, region.end.min(index + longest_probe))?;
            used = self.members[0].byte(index);
        }
        let position = (!u32::from(used)).trailing_zeros() as usize % SLOTS_PER_BUCKET;
        let (bucket, slot) = (&mut self.buckets[index], index * SLOTS_PER_BUCKET + position);
        bucket.low_hashes[position] = entry.hash as u32;
        bucket.high_hashes[position] = (entry.hash >> 32) as u32;
        bucket.stamps[position] = entry.stamp;
        bucket.shapes[position] = entry.shape;
        self.members[0].insert(slot);
        self.words.iter_mut().for_each(|words| words.set(slot, 0));
        if entry.deadline != NO_DEADLINE {
            self.set_deadline(slot, entry.deadline);
        }
        Some(slot)
    }

    /// The first bucket after a full `home`, and before `end`, that has room.
    #[inline(never)]
    fn overflow_from(&mut self, home: usize, end: usize) -> Option<usize> {
        let index = (home..end).find(|&index| self.members[0].byte(index) != u8::MAX)?;
        self.overflows[home..index].iter_mut().for_each(|count| *count = count.saturating_add(1));
        Some(index)
    }

    #[inline(always)]
    pub fn remove(&mut self, region: Region, slot: usize) -> Entry {
        let entry = self.entry(slot);
        let (index, position) = (slot / SLOTS_PER_BUCKET, slot % SLOTS_PER_BUCKET);
        self.buckets[index].low_hashes[position] = u32::MAX;
        self.buckets[index].high_hashes[position] = u32::MAX;
        self.members[0].remove(slot);
        if entry.deadline != NO_DEADLINE {
            self.set_deadline(slot, NO_DEADLINE);
        }
        if region.home(entry.hash) < index {
            self.undo_overflow(region.home(entry.hash)..index);
        }
        entry
    }

    #[inline(never)]
    fn undo_overflow(&mut self, passed: Range<usize>) {
        self.overflows[passed].iter_mut().for_each(|count| *count -= u8::from(*count < u8::MAX));
    }

    /// The hash in a slot. It is `u64::MAX` if the slot is free or past the end.
    #[inline(always)]
    pub fn hash(&self, slot: usize) -> u64 {
        let bucket = self.buckets.get(slot / SLOTS_PER_BUCKET);
        bucket.map_or(u64::MAX, |bucket| bucket.hash(slot % SLOTS_PER_BUCKET))
    }

    #[inline(always)]
    pub fn entry(&self, slot: usize) -> Entry {
        let (bucket, position) = (&self.buckets[slot / SLOTS_PER_BUCKET], slot % SLOTS_PER_BUCKET);
        Entry {
            hash: bucket.hash(position),
            deadline: self.deadline(slot),
            shape: bucket.shapes[position],
            stamp: bucket.stamps[position],
        }
    }

    #[inline(always)]
    pub fn deadline(&self, slot: usize) -> UnixMillis {
        self.deadlines.get(slot).unwrap_or(NO_DEADLINE)
    }

    #[inline(always)]
    pub fn set_deadline(&mut self, slot: usize, deadline: UnixMillis) {
        if !self.deadlines.is_used() {
            self.deadlines = self.column(NO_DEADLINE);
        }
        self.deadlines.set(slot, deadline);
        self.members[1].set(slot, deadline != NO_DEADLINE);
    }

    #[inline(always)]
    pub fn set_stamp(&mut self, slot: usize, stamp: u32) {
        self.buckets[slot / SLOTS_PER_BUCKET].stamps[slot % SLOTS_PER_BUCKET] = stamp;
    }

    #[inline(always)]
    pub fn set_shape(&mut self, slot: usize, shape: ShapeId) {
        self.buckets[slot / SLOTS_PER_BUCKET].shapes[slot % SLOTS_PER_BUCKET] = shape;
    }

    #[inline(always)]
    pub fn word(&self, slot: usize, column: usize) -> u64 {
        self.words[column].get(slot).unwrap_or(0)
    }

    #[inline(always)]
    pub fn set_word(&mut self, slot: usize, column: usize, word: u64) {
        if !self.words[column].is_used() {
            self.words[column] = self.column(0);
        }
        self.words[column].set(slot, word);
    }

    #[inline(always)]
    fn column<T: Copy>(&self, value: T) -> Column<T> {
        Column::new(self.buckets.len(), self.overflows.len(), value)
    }
}
