//! Counts, finds, adds and removes keys.

use std::ops::{Index, IndexMut, Range};

use super::shards::{Shard, SlotIndex};
use super::table::{LONGEST_PROBE, Table};
use super::{Entry, KeyId, KeySet, Place, ShapeId};
use crate::command::{Key, Request, fingerprint};
use crate::host_memory::prefetch;
use crate::server::TableRules;
use crate::units::UnixMillis;

/// All keys of one server. Indexing gives a shard.
#[derive(Debug)]
pub(crate) struct Keyspace {
    pub(super) table: Table,
    /// They are made when first used.
    pub(super) shards: Vec<Shard>,
    /// Only where the server keeps dicts per slot. It then has one database.
    pub(super) cluster_slots: Option<Box<SlotIndex>>,
    len: [u64; 2],
    pub(super) rules: &'static TableRules,
}

impl Keyspace {
    pub fn new(rules: &'static TableRules, clustered: bool) -> Self {
        let slots = (clustered && rules.per_slot).then(SlotIndex::new);
        Self {
            table: Table::with_capacity(0),
            shards: Vec::new(),
            cluster_slots: slots,
            len: [0; 2],
            rules,
        }
    }

    #[inline(always)]
    pub fn has_dicts_per_slot(&self) -> bool {
        self.cluster_slots.is_some()
    }

    pub fn shard_count(&self) -> usize {
        self.shards.len()
    }

    /// The shard that `key` belongs in, if it has been made.
    #[inline(always)]
    pub fn shard_of(&self, db: u16, key: Key) -> Option<usize> {
        Some(self.shard_number(db.into(), key.hash)).filter(|&shard| shard < self.shards.len())
    }

    #[inline(always)]
    pub(super) fn shard_number(&self, db: usize, hash: u64) -> usize {
        self.cluster_slots.as_ref().map_or(db, |slots| slots.shard_of(hash))
    }

    #[inline(always)]
    pub fn database_of(&self, shard: usize) -> u16 {
        if self.cluster_slots.is_some() { 0 } else { shard as u16 }
    }

    /// The databases up to the highest that has been used.
    #[inline(always)]
    pub fn databases(&self) -> Range<usize> {
        0..if self.cluster_slots.is_some() { 1 } else { self.shards.len() }
    }

    /// The keys of all databases.
    #[inline(always)]
    pub fn len(&self, set: KeySet) -> u64 {
        self.len[set as usize]
    }

    #[inline(always)]
    pub fn len_of(&self, db: usize, set: KeySet) -> u64 {
        match self.cluster_slots {
            None => self.shards.get(db).map_or(0, |shard| shard.len(set)),
            Some(_) if db == 0 => self.len(set),
            Some(_) => 0,
        }
    }

    pub fn entries(&self, set: KeySet) -> impl Iterator<Item = (Place, Entry)> {
        (0..self.shards.len()).flat_map(move |shard| self.entries_of(shard, set))
    }

    pub fn entries_of(&self, shard: usize, set: KeySet) -> impl Iterator<Item = (Place, Entry)> {
        let slots = self.table.slots_in_use(self[shard].region, set);
        slots.map(move |slot| (Place { shard, slot }, self.table.entry(slot)))
    }

    /// Starts to load what a look-up of `key` will need.
    #[inline(always)]
    pub fn prefetch(&self, db: u16, key: Key) {
        if let Some(shard) = self.shard_of(db, key) {
            self.table.prefetch(self[shard].region, key.hash);
            if self.cluster_slots.is_some() {
                KeySet::BOTH.into_iter().for_each(|set| prefetch(self[shard].dict(set)));
            }
        }
    }

    /// The same for the keys of many requests, which most often go to one shard.
    #[inline(always)]
    pub fn prefetch_all(&self, requests: &[Request]) {
        match &self.shards[..] {
            [only] => requests.iter().for_each(|it| self.table.prefetch(only.region, it.key.hash)),
            _ => requests.iter().for_each(|it| self.prefetch(it.db, it.key)),
        }
    }

    #[inline(always)]
    pub fn prefetch_id(&self, id: KeyId) {
        self.table.prefetch_slot(id.last_place().slot);
    }

    #[inline]
    pub fn find(&self, db: u16, key: Key) -> Option<Place> {
        self.find_in(self.shard_of(db, key)?, key.hash)
    }

    #[inline(always)]
    pub fn find_in(&self, shard: usize, hash: u64) -> Option<Place> {
        self.table.find(self[shard].region, hash).map(|slot| Place { shard, slot })
    }

    #[inline(always)]
    pub fn find_id(&self, id: KeyId) -> Option<Place> {
        let Place { shard, slot } = id.last_place();
        let shard = self.shard_number(shard, id.hash);
        // Another database may have a key of the same name, in the slot that this one has left.
        if self.table.hash(slot) == id.hash && self[shard].region.has(slot) {
            Some(Place { shard, slot })
        } else {
            self.search_for(shard, id.hash)
        }
    }

    /// The key's [`fingerprint`], even if it has gone.
    #[inline(always)]
    pub fn fingerprint(&self, id: KeyId) -> u64 {
        fingerprint(self.database_of(id.last_place().shard), id.hash)
    }

    #[cold]
    fn search_for(&self, shard: usize, hash: u64) -> Option<Place> {
        Some(shard).filter(|&shard| shard < self.shards.len()).and_then(|it| self.find_in(it, hash))
    }

    #[inline(always)]
    pub fn entry(&self, place: Place) -> Entry {
        self.table.entry(place.slot)
    }

    #[inline(always)]
    pub fn deadline(&self, place: Place) -> UnixMillis {
        self.table.deadline(place.slot)
    }

    /// One of the two words that strategies can keep with a key.
    #[inline(always)]
    pub fn word(&self, place: Place, column: usize) -> u64 {
        self.table.word(place.slot, column % 2)
    }

    #[inline(always)]
    pub fn set_word(&mut self, place: Place, column: usize, word: u64) {
        self.table.set_word(place.slot, column % 2, word);
    }

    #[inline(always)]
    pub fn set_stamp(&mut self, place: Place, stamp: u32) {
        self.table.set_stamp(place.slot, stamp);
    }

    /// Adds a key that is not there. None if its shard must [`grow`](Self::grow) first.
    #[inline(always)]
    pub fn insert(&mut self, shard: usize, entry: &Entry) -> Option<Place> {
        let Shard { region, room, len, .. } = self.shards[shard];
        if len[0] >= room {
            return None;
        }
        let slot = self.table.insert(region, entry, LONGEST_PROBE)?;
        self.count(shard, KeySet::AllKeys, true);
        if entry.has_ttl() {
            self.count(shard, KeySet::Volatile, true);
        }
        Some(Place { shard, slot })
    }

    #[inline]
    pub fn update(&mut self, place: Place, shape: ShapeId, deadline: UnixMillis) {
        let old = self.entry(place);
        self.table.set_shape(place.slot, shape);
        if deadline != old.deadline {
            self.table.set_deadline(place.slot, deadline);
            if self.entry(place).has_ttl() != old.has_ttl() {
                self.count(place.shard, KeySet::Volatile, !old.has_ttl());
            }
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, Place { shard, slot }: Place) -> Entry {
        let entry = self.table.remove(self.shards[shard].region, slot);
        self.count(shard, KeySet::AllKeys, false);
        if entry.has_ttl() {
            self.count(shard, KeySet::Volatile, false);
        }
        entry
    }

    /// Counts a key that has been `added` to a shard's set, or else removed from it.
    #[inline(always)]
    fn count(&mut self, shard: usize, set: KeySet, added: bool) {
        let change = if added { 1 } else { -1 };
        self.len[set as usize] = self.len[set as usize].wrapping_add_signed(change);
        let len = &mut self.shards[shard].len[set as usize];
        *len = len.wrapping_add_signed(change);
        let was_or_is_empty = *len == u64::from(added);
        if was_or_is_empty && let Some(slots) = &mut self.cluster_slots {
            slots.set_filled(shard, set, added);
        }
    }
}

impl Index<usize> for Keyspace {
    type Output = Shard;

    #[inline(always)]
    fn index(&self, shard: usize) -> &Shard {
        &self.shards[shard]
    }
}

impl IndexMut<usize> for Keyspace {
    #[inline(always)]
    fn index_mut(&mut self, shard: usize) -> &mut Shard {
        &mut self.shards[shard]
    }
}
