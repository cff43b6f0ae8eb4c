//! A map between 64-bit numbers whose look-ups can be prefetched, which the standard one's cannot.

use super::{on_huge_pages, prefetch};
use crate::random::scale;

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
        Self { entries, room: Self::room_of(len) }
    }

    fn room_of(entries: usize) -> usize {
        entries * 2 / 3
    }

    /// Homes rise with the mixed key, so that a rebuild reads and writes in order.
    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        let mixed = key.wrapping_mul(0xd6e8_feb8_6659_fd93);
        scale(mixed, self.entries.len() as u64) as usize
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

    /// Gives a key that is there another value.
    #[inline(always)]
    pub fn replace(&mut self, key: u64, value: u64) {
        let at = self.position(key);
        self.entries[at].1 = value;
    }

    /// Gives the value that the key had.
    #[inline(always)]
    pub fn insert(&mut self, key: u64, value: u64) -> Option<u64> {
        if self.is_full() {
            self.rebuild(self.entries.len() * 3 / 2 + 8, Some);
        }
        let at = self.position(key);
        let (_, old) = std::mem::replace(&mut self.entries[at], (key, value));
        self.room -= usize::from(old == EMPTY);
        Some(old).filter(|&old| old != EMPTY)
    }

    /// Keeps the keys for whose value `change` gives a new one, with room for at least so many in all.
    #[inline(never)]
    pub fn rebuild(&mut self, room: usize, mut change: impl FnMut(u64) -> Option<u64>) {
        let (len, old_room) = (self.entries.len(), Self::room_of(self.entries.len()));
        let mut old = None;
        // New memory costs page faults, so the entries are used again if they will do.
        if (room..=2 * room).contains(&old_room) {
            self.room = old_room;
        } else {
            old = Some(std::mem::replace(self, Self::with_room(room + room / 8)).entries);
        }
        // From an empty entry on, no key is put back behind a gap that a later step leaves.
        let entries = old.as_ref().unwrap_or(&self.entries);
        let start = entries.iter().position(|&(_, value)| value == EMPTY).unwrap_or(0);
        for at in (start..len).chain(0..start) {
            let entries = old.as_mut().unwrap_or(&mut self.entries);
            let (key, value) = std::mem::replace(&mut entries[at], (0, EMPTY));
            if let Some(value) = Some(value).filter(|&it| it != EMPTY).and_then(&mut change) {
                self.room -= 1;
                let at = self.position(key);
                self.entries[at] = (key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn it_agrees_with_the_standard_map(steps in prop::collection::vec((0..90u64, 0..30u64), 0..400)) {
            let (mut table, mut model) = (HashTable::default(), HashMap::new());
            for (key, value) in steps {
                prop_assert_eq!(table.insert(key * key, value), model.insert(key * key, value));
                if value == 0 {
                    model.retain(|_, value| *value % 3 == key % 3);
                    table.rebuild(model.len() + 30, |value| (value % 3 == key % 3).then_some(value));
                    prop_assert!((0..90).all(|it| table.get(it * it) == model.get(&(it * it)).copied()));
                }
            }
        }
    }
}
