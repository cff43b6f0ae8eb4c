//! The shards: one for each database, or one for each slot where a cluster keeps dicts per slot.

use super::table::Region;
use super::{Bitmap, Dict, KeySet};
use crate::command::SLOTS;
use crate::server::TableRules;

/// Keys, and the server's pair of dicts for them.
#[derive(Debug, Clone)]
#[repr(C, align(64))] // What every request reads comes first.
pub(crate) struct Shard {
    pub(super) region: Region,
    /// The number of keys at which the region grows.
    pub(super) room: u64,
    pub(super) len: [u64; 2],
    dicts: [Dict; 2],
}

impl Shard {
    pub(super) fn new(rules: &TableRules) -> Self {
        let dict = Dict::settled(0, rules);
        Self { region: Region::default(), room: 0, len: [0; 2], dicts: [dict.clone(), dict] }
    }

    #[inline(always)]
    pub fn dict(&self, set: KeySet) -> &Dict {
        &self.dicts[set as usize]
    }

    #[inline(always)]
    pub fn dict_mut(&mut self, set: KeySet) -> &mut Dict {
        &mut self.dicts[set as usize]
    }

    #[inline(always)]
    pub fn len(&self, set: KeySet) -> u64 {
        self.len[set as usize]
    }
}

/// Which shard holds which slot. A slot gets its shard with its first key.
#[derive(Debug)]
pub(super) struct SlotIndex {
    shard_of_slot: [u16; SLOTS],
    slot_of_shard: Vec<u16>,
    /// The slots that hold keys, for each [`KeySet`].
    filled: [Bitmap; 2],
}

impl SlotIndex {
    pub fn new() -> Box<Self> {
        let filled = [(); 2].map(|()| Bitmap::new(SLOTS));
        Box::new(Self { shard_of_slot: [u16::MAX; SLOTS], slot_of_shard: Vec::new(), filled })
    }

    /// The shard of the slot in the low bits of `hash`. If it has none, a number past the last.
    #[inline(always)]
    pub fn shard_of(&self, hash: u64) -> usize {
        self.shard_of_slot[hash as usize % SLOTS].into()
    }

    pub fn slot_of(&self, shard: usize) -> usize {
        self.slot_of_shard[shard].into()
    }

    pub fn add_shard(&mut self, slot: usize) -> usize {
        self.shard_of_slot[slot] = self.slot_of_shard.len() as u16;
        self.slot_of_shard.push(slot as u16);
        self.slot_of_shard.len() - 1
    }

    #[cold]
    pub fn set_filled(&mut self, shard: usize, set: KeySet, is_filled: bool) {
        self.filled[set as usize].set(self.slot_of(shard), is_filled);
    }

    /// The shard of the first slot from `start` on that holds keys.
    pub fn next_filled(&self, set: KeySet, start: usize) -> Option<usize> {
        self.filled[set as usize].from(start).next().map(|slot| self.shard_of(slot as u64))
    }
}
