//! The table that really holds the keys: open addressing, kept in order of hash.
//!
//! A bucket of any modelled table is a range of hashes, so this order serves sweeps and samples of
//! every size of table. The capacity never changes a result.

use super::bitmap::{Bitmap, Members};
use super::pages::{on_huge_pages, prefetch};
use super::{KeySet, NO_DEADLINE};

#[derive(Debug, Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Entry {
    pub key: super::Entry,
    pub words: [u32; 2],
}

impl std::ops::Deref for Entry {
    type Target = super::Entry;

    fn deref(&self) -> &super::Entry {
        &self.key
    }
}

impl Entry {
    /// A free slot. It sorts after every key, which ends any search that meets it.
    const VACANT: Self = Self {
        key: super::Entry { hash: u64::MAX, deadline: NO_DEADLINE, shape: 0, stamp: 0 },
        words: [0; 2],
    };

    fn is_vacant(&self) -> bool {
        self.hash == u64::MAX
    }
}

/// A sweep deletes in hash order, so keys can crowd one end of a table that is mostly empty.
/// Hence the table never shrinks, and grows when an insertion moves this many keys.
const LONGEST_SHIFT: usize = 512;

/// A sparse table is quicker and a dense one smaller. Full, a small one is 30% full and a huge one
/// 75%.
fn homes_for(keys: usize) -> usize {
    (keys + keys / 3 + keys.min(1 << 23) / 3 + keys.min(1 << 17) * 5 / 3).max(8)
}

/// The memory of a table with room for `keys`.
pub(crate) fn host_table_bytes(keys: usize) -> usize {
    homes_for(keys).saturating_mul(size_of::<Entry>())
}

#[derive(Debug, Clone)]
pub(super) struct OrderedTable {
    /// The homes, then a tail for keys displaced past the last. The final slot stays vacant.
    slots: Vec<Entry>,
    homes: usize,
    /// The number of keys at which the table grows.
    room: usize,
    occupied: Bitmap,
    with_ttl: Bitmap,
    len: usize,
    len_with_ttl: usize,
}

impl OrderedTable {
    pub fn new() -> Self {
        Self::from_sorted(4, [].iter())
    }

    fn from_sorted<'a>(room: usize, entries: impl Iterator<Item = &'a Entry> + Clone) -> Self {
        let homes = homes_for(room);
        let size = homes + homes.min(LONGEST_SHIFT);
        let mut table = Self {
            slots: on_huge_pages(size),
            homes,
            room,
            occupied: Bitmap::new(size),
            with_ttl: Bitmap::new(size),
            len: 0,
            len_with_ttl: 0,
        };
        let mut next_free = 0;
        for entry in entries.clone() {
            let slot = table.home(entry.hash).max(next_free);
            if slot + 1 >= size {
                return Self::from_sorted(room * 2, entries);
            }
            if slot >= table.slots.len() {
                // Filling a little ahead of the copy keeps both in the cache.
                table.slots.resize(size.min(slot + 1024), Entry::VACANT);
            }
            table.slots[slot] = *entry;
            table.occupied.insert(slot);
            table.len += 1;
            if entry.has_ttl() {
                table.with_ttl.insert(slot);
                table.len_with_ttl += 1;
            }
            next_free = slot + 1;
        }
        table.slots.resize(size, Entry::VACANT);
        table
    }

    /// Makes room for `keys` in all.
    #[cold]
    pub fn reserve(&mut self, keys: usize) {
        if keys > self.room {
            *self = Self::from_sorted(keys, self.entries(KeySet::AllKeys));
        }
    }

    pub fn grow(&mut self, factor: f64) {
        self.reserve((self.room as f64 * factor) as usize + 1);
    }

    #[inline]
    pub fn holds(&self, slot: usize, hash: u64) -> bool {
        self.slots.get(slot).is_some_and(|entry| entry.hash == hash)
    }

    #[inline]
    pub fn len(&self, set: KeySet) -> usize {
        if set == KeySet::AllKeys { self.len } else { self.len_with_ttl }
    }

    #[inline]
    fn members(&self, set: KeySet) -> &Bitmap {
        if set == KeySet::AllKeys { &self.occupied } else { &self.with_ttl }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.homes as u128) >> 64) as usize
    }

    /// Starts to load what finding, adding or removing `hash` will most likely touch.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        let home = self.home(hash);
        (0..3).for_each(|line| prefetch(self.slots.as_ptr().wrapping_add(home + 2 * line)));
        self.occupied.prefetch(home);
        if self.len_with_ttl > 0 {
            self.with_ttl.prefetch(home);
        }
    }

    /// Starts to load the slots that the first few keys from `hash` on are in.
    #[inline(always)]
    pub fn prefetch_run(&self, hash: u64, set: KeySet) {
        const KEYS: usize = 8;
        let home = self.home(hash);
        let mut members = self.members(set).window(home);
        for _ in 0..KEYS {
            prefetch(self.slots.as_ptr().wrapping_add(home + members.trailing_zeros() as usize));
            members &= members.wrapping_sub(1);
        }
    }

    /// The slot where `hash` is, or would be put.
    #[inline(always)]
    fn seek(&self, hash: u64) -> usize {
        let mut slot = self.home(hash);
        // Most searches end within a few slots, and these steps have no branch to mispredict.
        for _ in 0..2 {
            slot += usize::from(self.slots[slot].hash < hash);
        }
        while self.slots[slot].hash < hash {
            slot += 1;
        }
        slot
    }

    #[inline(always)]
    pub fn find(&self, hash: u64) -> Option<usize> {
        let slot = self.seek(hash);
        (self.slots[slot].hash == hash).then_some(slot)
    }

    #[inline]
    pub fn entry(&self, slot: usize) -> &Entry {
        &self.slots[slot]
    }

    #[inline]
    pub fn entry_mut(&mut self, slot: usize) -> &mut Entry {
        &mut self.slots[slot]
    }

    /// Adds a key that is not in the table. True if the table must now [`grow`](Self::grow).
    #[inline(always)]
    #[must_use]
    pub fn insert(&mut self, entry: Entry) -> bool {
        let first = self.seek(entry.hash);
        let mut last = first;
        if !self.slots[first].is_vacant() {
            let mut carried = self.slots[first];
            while !carried.is_vacant() {
                last += 1;
                std::mem::swap(&mut self.slots[last], &mut carried);
            }
        }
        self.slots[first] = entry;
        self.occupied.insert(last);
        self.len += 1;
        self.len_with_ttl += usize::from(entry.has_ttl());
        if self.len_with_ttl > 0 {
            self.mark_ttls(first, last);
        }
        self.len > self.room || last - first > LONGEST_SHIFT || last + 1 == self.slots.len()
    }

    /// Puts another entry for the same key in its slot.
    #[inline]
    pub fn replace(&mut self, slot: usize, entry: Entry) {
        self.len_with_ttl += usize::from(entry.has_ttl());
        self.len_with_ttl -= usize::from(self.slots[slot].has_ttl());
        self.slots[slot] = entry;
        self.with_ttl.set(slot, entry.has_ttl());
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: usize) -> Entry {
        let removed = self.slots[slot];
        let mut last = slot;
        while self.home(self.slots[last + 1].hash) <= last && !self.slots[last + 1].is_vacant() {
            self.slots[last] = self.slots[last + 1];
            last += 1;
        }
        self.slots[last] = Entry::VACANT;
        self.occupied.remove(last);
        if self.len_with_ttl > 0 {
            self.mark_ttls(slot, last);
        }
        self.len -= 1;
        self.len_with_ttl -= usize::from(removed.has_ttl());
        removed
    }

    #[inline(always)]
    fn mark_ttls(&mut self, first: usize, last: usize) {
        for slot in first..last + 1 {
            self.with_ttl.set(slot, self.slots[slot].has_ttl());
        }
    }

    /// The slots of the keys whose hash is `lowest` or more, in order.
    #[inline(always)]
    pub fn slots_from(&self, lowest: u64, set: KeySet) -> Members<'_> {
        self.members(set).from(self.seek(lowest))
    }

    /// The same, each with its key.
    #[inline]
    pub fn entries_from(&self, lowest: u64, set: KeySet) -> impl Iterator<Item = (usize, &Entry)> {
        self.slots_from(lowest, set).map(|slot| (slot, &self.slots[slot]))
    }

    pub fn slot_of(&self, hash: u64) -> usize {
        self.seek(hash)
    }

    pub fn entries(&self, set: KeySet) -> impl Iterator<Item = &Entry> + Clone {
        self.members(set).from(0).map(|slot| &self.slots[slot])
    }
}
