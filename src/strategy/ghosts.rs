//! What a policy remembers of keys that it has evicted.

use std::collections::VecDeque;

use super::{Context, KeyId};
use crate::host_memory::HashTable;

/// On a server: a fingerprint, a size and a link, and its share of a hash table.
const GHOST_BYTES: u64 = 24;

/// `N` lists of evicted keys from oldest to newest, each key with its size and a note. The server
/// pays for their memory and for each look-up.
#[derive(Debug)]
pub struct Ghosts<const N: usize, Note = ()> {
    lists: [List<Note>; N],
    /// By fingerprint: the ghost's number in its list, times `N`, plus the list's. The entry of a
    /// ghost that has been dropped or has come back stays until the next compaction.
    places: HashTable,
    len: usize,
}

#[derive(Debug, Default)]
struct List<Note> {
    /// Sizes and notes. The size of a ghost that has come back is 0.
    ghosts: VecDeque<(u32, Note)>,
    /// The number of the first of them.
    first: u64,
    size: u64,
}

impl<const N: usize, Note: Copy + Default> Default for Ghosts<N, Note> {
    fn default() -> Self {
        let lists = std::array::from_fn(|_| List::default());
        Self { lists, places: HashTable::default(), len: 0 }
    }
}

impl<const N: usize, Note: Copy + Default> Ghosts<N, Note> {
    /// The total size of a list's keys.
    #[inline(always)]
    pub fn size(&self, list: usize) -> u64 {
        self.lists[list].size
    }

    /// Makes a key that is no ghost the newest of a list.
    #[inline(always)]
    pub fn push(&mut self, cx: &mut Context, list: usize, id: KeyId, size: u64, note: Note) {
        if self.places.is_full() || self.lists[list].ghosts.len() > 4 * self.len + 4096 {
            self.compact();
        }
        let List { ghosts, first, size: total } = &mut self.lists[list];
        let (number, size) = (*first + ghosts.len() as u64, size.clamp(1, u32::MAX.into()));
        self.places.insert(cx.fingerprint(id), number * N as u64 + list as u64);
        ghosts.push_back((size as u32, note));
        *total += size;
        self.len += 1;
        cx.spend(cx.settings().costs.key_check_ns);
        self.pay_for_memory(cx);
    }

    /// Takes out the ghost of a key, and gives its list, size and note.
    #[inline(always)]
    pub fn take(&mut self, cx: &mut Context, id: KeyId) -> Option<(usize, u64, Note)> {
        cx.spend(cx.settings().costs.key_check_ns);
        let place = self.places.get(cx.fingerprint(id))?;
        let list = place as usize % N;
        let List { ghosts, first, size: total } = &mut self.lists[list];
        let (size, note) = &mut ghosts[(place / N as u64).checked_sub(*first)? as usize];
        let (size, note) = (Some(u64::from(std::mem::take(size))).filter(|&it| it > 0)?, *note);
        *total -= size;
        self.len -= 1;
        self.pay_for_memory(cx);
        Some((list, size, note))
    }

    /// Makes a later look-up of this [fingerprint](Context::fingerprint) quicker for the simulator.
    #[inline(always)]
    pub fn prefetch(&self, fingerprint: u64) {
        self.places.prefetch(fingerprint);
    }

    #[inline(always)]
    fn pay_for_memory(&self, cx: &mut Context) {
        cx.set_state_bytes(self.len as u64 * GHOST_BYTES);
    }

    /// Drops a list's oldest ghosts for as long as `goes` holds for its size and their note.
    #[inline(always)]
    pub fn drop_while(
        &mut self,
        cx: &mut Context,
        list: usize,
        mut goes: impl FnMut(u64, Note) -> bool,
    ) {
        let List { ghosts, first, size: total } = &mut self.lists[list];
        while let Some((size, _)) =
            ghosts.pop_front_if(|&mut (size, note)| size == 0 || goes(*total, note))
        {
            *first += 1;
            *total -= u64::from(size);
            self.len -= usize::from(size > 0);
        }
        self.pay_for_memory(cx);
    }

    /// Forgets the ghosts that have been dropped or have come back, and numbers the others anew.
    #[inline(never)]
    fn compact(&mut self) {
        let numbers = self.lists.each_ref().map(|list| {
            let before = |count: &mut u32, &(size, _): &(u32, Note)| {
                Some((size > 0).then(|| std::mem::replace(count, *count + 1)))
            };
            list.ghosts.iter().scan(0, before).collect::<Vec<_>>()
        });
        self.places.rebuild(2 * self.len + 1024, |place| {
            let list = place as usize % N;
            let index = (place / N as u64).checked_sub(self.lists[list].first)?;
            Some(u64::from(numbers[list][index as usize]?) * N as u64 + list as u64)
        });
        for list in &mut self.lists {
            list.ghosts.retain(|&(size, _)| size > 0);
            list.first = 0;
        }
    }
}
