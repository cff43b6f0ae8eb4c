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
    /// By fingerprint, a [`Place`]. That of a ghost that has been dropped or has come back stays
    /// until the next compaction.
    places: HashTable,
    len: usize,
}

/// Where a ghost is. Its size is repeated here, so that a look-up need not wait for the list.
#[derive(Clone, Copy)]
struct Place {
    list: usize,
    number: u64,
    /// 0 once the key has come back.
    size: u64,
}

impl Place {
    const SIZE_BITS: u32 = 26;
    const LARGEST_SIZE: u64 = (1 << Self::SIZE_BITS) - 1;

    #[inline(always)]
    fn pack<const N: usize>(self) -> u64 {
        (self.number * N as u64 + self.list as u64) << Self::SIZE_BITS | self.size
    }

    #[inline(always)]
    fn unpack<const N: usize>(bits: u64) -> Self {
        let (position, size) = (bits >> Self::SIZE_BITS, bits & Self::LARGEST_SIZE);
        Self { list: position as usize % N, number: position / N as u64, size }
    }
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
        let (number, size) = (*first + ghosts.len() as u64, size.clamp(1, Place::LARGEST_SIZE));
        self.places.insert(cx.fingerprint(id), Place { list, number, size }.pack::<N>());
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
        let fingerprint = cx.fingerprint(id);
        let place @ Place { list, number, size } =
            Place::unpack::<N>(self.places.get(fingerprint)?);
        let List { ghosts, first, size: total } = &mut self.lists[list];
        let ghost = &mut ghosts[number.checked_sub(*first).filter(|_| size > 0)? as usize];
        let note = ghost.1;
        ghost.0 = 0;
        self.places.replace(fingerprint, Place { size: 0, ..place }.pack::<N>());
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
        // For each 32 places of a list: the ghosts before them, and which of them have one.
        let ranks = self.lists.each_mut().map(|list| {
            let rank = |before: &mut u32, chunk: &[(u32, Note)]| {
                let bits = chunk.iter().rfold(0u32, |bits, it| bits << 1 | u32::from(it.0 > 0));
                Some((std::mem::replace(before, *before + bits.count_ones()), bits))
            };
            list.ghosts.make_contiguous().chunks(32).scan(0, rank).collect::<Vec<_>>()
        });
        self.places.rebuild(2 * self.len + 1024, |bits| {
            let place = Place::unpack::<N>(bits);
            let index = place.number.checked_sub(self.lists[place.list].first);
            let index = index.filter(|_| place.size > 0)? as usize;
            let (before, bits) = ranks[place.list][index / 32];
            let number = before + (bits & !(u32::MAX << (index % 32))).count_ones();
            Some(Place { number: number.into(), ..place }.pack::<N>())
        });
        for list in &mut self.lists {
            list.ghosts.retain(|&(size, _)| size > 0);
            list.first = 0;
        }
    }
}
