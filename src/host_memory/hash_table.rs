//! A map between 64-bit numbers whose look-ups can be prefetched, which the standard one's cannot.

use super::{on_huge_pages, prefetch};

/// The value of an empty entry, which therefore cannot be stored.
const EMPTY: u64 = u64::MAX;

/// Open addressing with linear probing, at most two thirds full.
#[derive(Debug)]
pub(crate) struct HashTable {
    entries: Vec<(u64, u64)>,
    /// How many more keys it takes before it grows.
    room: usize,
}

impl Default for HashTable {
    fn default() -> Self {
        Self::with_room(0)
    }
}

impl HashTable {
    fn with_room(room: usize) -> Self {
        let len = room + room / 2 + 1;
        let mut entries = on_huge_pages(len);
        entries.resize(len, (0, EMPTY));
        Self { entries, room }
    }

    /// Homes rise with the mixed key, so that a rebuild reads and writes in order.
    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        let mixed = key.wrapping_mul(0xd6e8_feb8_6659_fd93);
        ((u128::from(mixed) * self.entries.len() as u128) >> 64) as usize
    }

    /// The entry that has the key, or the empty one where it would go.
    #[inline(always)]
    fn position(&self, key: u64) -> usize {
        let mut at = self.home(key);
        while (self.entries[at].1 != EMPTY) & (self.entries[at].0 != key) {
            at = if at + 1 < self.entries.len() { at + 1 } else { 0 };
        }
        at
    }

    #[inline(always)]
    pub fn prefetch(&self, key: u64) {
        let home = self.entries.as_ptr().wrapping_add(self.home(key));
        prefetch(home);
        prefetch(home.wrapping_add(3));
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<u64> {
        Some(self.entries[self.position(key)].1).filter(|&value| value != EMPTY)
    }

    /// Gives the value that the key had.
    #[inline(always)]
    pub fn insert(&mut self, key: u64, value: u64) -> Option<u64> {
        if self.is_full() {
            self.rebuild(2 * self.entries.len(), Some);
        }
        let at = self.position(key);
        let (_, old) = std::mem::replace(&mut self.entries[at], (key, value));
        self.room -= usize::from(old == EMPTY);
        Some(old).filter(|&old| old != EMPTY)
    }

    /// Keeps the keys for whose value `change` gives a new one, with room for so many in all.
    #[inline(never)]
    pub fn rebuild(&mut self, room: usize, mut change: impl FnMut(u64) -> Option<u64>) {
        let old = std::mem::replace(self, Self::with_room(room));
        for (key, value) in old.entries.into_iter().filter(|&(_, value)| value != EMPTY) {
            if let Some(value) = change(value) {
                self.room -= 1;
                let at = self.position(key);
                self.entries[at] = (key, value);
            }
        }
    }
}
