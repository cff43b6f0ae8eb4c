//! The databases. Each is one shard, or one for every slot where a cluster keeps tables per slot.

use std::ops::{Index, IndexMut, Range};

use super::table::{self, OrderedTable};
use super::{Dict, Entry, KeyId, KeySet, Place, ShapeId};
use crate::command::{Key, SLOTS};
use crate::server::TableRules;
use crate::units::UnixMillis;

/// Keys, and the server's pair of tables for them.
#[derive(Debug, Clone)]
pub(crate) struct Shard {
    pub(super) keys: OrderedTable,
    /// The keys that room has been asked for.
    pub reserved: usize,
    dicts: [Dict; 2],
}

impl Shard {
    #[inline]
    pub fn dict(&self, set: KeySet) -> &Dict {
        &self.dicts[set as usize]
    }

    #[inline]
    pub fn dict_mut(&mut self, set: KeySet) -> &mut Dict {
        &mut self.dicts[set as usize]
    }

    #[inline]
    pub fn len(&self, set: KeySet) -> u64 {
        self.keys.len(set) as u64
    }
}

/// Keyspace are made when first used.
#[derive(Debug)]
pub(crate) struct Keyspace {
    list: Vec<Shard>,
    rules: &'static TableRules,
    slots: Option<Box<SlotIndex>>,
    len: [u64; 2],
}

#[derive(Debug)]
struct SlotIndex {
    shard_of_slot: Vec<Option<u16>>,
    slot_of_shard: Vec<u16>,
    /// Fenwick trees of the slots' counts of keys, one for each [`KeySet`].
    weights: [Vec<u64>; 2],
}

impl Keyspace {
    pub fn new(rules: &'static TableRules, clustered: bool) -> Self {
        let slots = (clustered && rules.per_slot).then(|| {
            let weights = [vec![0; SLOTS + 1], vec![0; SLOTS + 1]];
            Box::new(SlotIndex {
                shard_of_slot: vec![None; SLOTS],
                slot_of_shard: Vec::new(),
                weights,
            })
        });
        Self { list: Vec::new(), rules, slots, len: [0; 2] }
    }

    /// The shard that `key` belongs in, if it has been made.
    #[inline]
    pub fn shard_of(&self, db: u16, key: Key) -> Option<usize> {
        match &self.slots {
            None => Some(usize::from(db)).filter(|&shard| shard < self.list.len()),
            Some(slots) => slots.shard_of_slot[key.slot()].map(usize::from),
        }
    }

    #[inline]
    pub fn shard_or_new(&mut self, db: u16, key: Key) -> usize {
        self.shard_of(db, key).unwrap_or_else(|| self.make(db, key))
    }

    #[cold]
    fn make(&mut self, db: u16, key: Key) -> usize {
        let mut shard = usize::from(db);
        if let Some(slots) = &mut self.slots {
            shard = self.list.len();
            slots.shard_of_slot[key.slot()] = Some(shard as u16);
            slots.slot_of_shard.push(key.slot() as u16);
        }
        let table = Dict::settled(0, self.rules);
        self.list.resize(
            shard + 1,
            Shard { keys: OrderedTable::new(), reserved: 0, dicts: [table.clone(), table] },
        );
        shard
    }

    pub fn is_per_slot(&self) -> bool {
        self.slots.is_some()
    }

    pub fn shard_count(&self) -> usize {
        self.list.len()
    }

    /// The databases up to the highest that has been used.
    #[inline]
    pub fn databases(&self) -> Range<usize> {
        0..if self.slots.is_some() { 1 } else { self.list.len() }
    }

    pub fn database_of(&self, shard: usize) -> u16 {
        if self.slots.is_some() { 0 } else { shard as u16 }
    }

    /// The keys of all databases.
    #[inline]
    pub fn len(&self, set: KeySet) -> u64 {
        self.len[set as usize]
    }

    #[inline]
    pub fn len_of(&self, db: usize, set: KeySet) -> u64 {
        match self.slots {
            None => self.list.get(db).map_or(0, |shard| shard.len(set)),
            Some(_) if db == 0 => self.len(set),
            Some(_) => 0,
        }
    }

    /// Notes that a shard has gained or lost a key.
    #[inline]
    fn add_to_len(&mut self, shard: usize, set: KeySet, change: i64) {
        let len = &mut self.len[set as usize];
        *len = len.wrapping_add_signed(change);
        if let Some(slots) = &mut self.slots {
            let mut node = usize::from(slots.slot_of_shard[shard]) + 1;
            while let Some(weight) = slots.weights[set as usize].get_mut(node) {
                *weight = weight.wrapping_add_signed(change);
                node += 1 << node.trailing_zeros();
            }
        }
    }

    /// The shard of a database's `rank`th key, counted from 0.
    pub fn holding(&self, db: usize, set: KeySet, mut rank: u64) -> usize {
        let Some(slots) = &self.slots else { return db };
        let slot = (0..SLOTS.ilog2()).rev().fold(0, |passed, level| {
            let weight = slots.weights[set as usize][passed + (1 << level)];
            let beyond = weight <= rank;
            rank -= if beyond { weight } else { 0 };
            passed + (usize::from(beyond) << level)
        });
        slots.shard_of_slot[slot].map_or(0, usize::from)
    }

    /// A shard's place in a sweep of its database, which takes slots in rising order.
    #[inline]
    pub fn turn_of(&self, shard: usize) -> usize {
        self.slots.as_ref().map_or(0, |slots| slots.slot_of_shard[shard].into())
    }

    /// The first of a database's shards, from the turn `start` on, that holds keys.
    pub fn next_filled(&self, db: usize, set: KeySet, start: usize) -> Option<usize> {
        let Some(slots) = &self.slots else {
            return (start == 0 && self.len_of(db, set) > 0).then_some(db);
        };
        let (mut before, mut node) = (0, start);
        while node > 0 {
            before += slots.weights[set as usize][node];
            node &= node - 1;
        }
        (before < self.len_of(db, set)).then(|| self.holding(db, set, before))
    }

    pub fn entries(&self, set: KeySet) -> impl Iterator<Item = (Place, Entry)> {
        (0..self.list.len()).flat_map(move |shard| self.entries_of(shard, set))
    }

    pub fn entries_of(&self, shard: usize, set: KeySet) -> impl Iterator<Item = (Place, Entry)> {
        self[shard].keys.entries_from(0, set).map(move |(slot, it)| (Place { shard, slot }, it.key))
    }

    /// Makes room on the host for more keys. Tables per slot grow as they fill.
    pub fn reserve(&mut self, db: u16, more_keys: u64) {
        if !self.is_per_slot() {
            let shard = self.shard_or_new(db, Key::default());
            self[shard].reserved += more_keys as usize;
            let keys = self[shard].reserved;
            self[shard].keys.reserve(keys);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, db: u16, key: Key) {
        if let Some(shard) = self.shard_of(db, key) {
            self[shard].keys.prefetch(key.hash);
        }
    }

    pub fn prefetch_id(&self, id: KeyId) {
        self[id.last_place().shard].keys.prefetch(id.hash);
    }

    pub fn find(&self, db: u16, key: Key) -> Option<Place> {
        self.find_in(self.shard_of(db, key)?, key.hash)
    }

    #[inline(always)]
    pub fn find_in(&self, shard: usize, hash: u64) -> Option<Place> {
        self[shard].keys.find(hash).map(|slot| Place { shard, slot })
    }

    #[inline(always)]
    pub fn find_id(&self, id: KeyId) -> Option<Place> {
        let place = id.last_place();
        if self[place.shard].keys.holds(place.slot, id.hash) {
            Some(place)
        } else {
            self.find_in(place.shard, id.hash)
        }
    }

    #[inline(always)]
    pub fn entry(&self, place: Place) -> Entry {
        self[place.shard].keys.entry(place.slot).key
    }

    #[inline(always)]
    pub fn deadline(&self, place: Place) -> UnixMillis {
        self.entry(place).deadline
    }

    pub fn word(&self, place: Place, column: usize) -> u32 {
        self[place.shard].keys.entry(place.slot).words[column]
    }

    pub fn set_word(&mut self, place: Place, column: usize, word: u32) {
        self[place.shard].keys.entry_mut(place.slot).words[column] = word;
    }

    pub fn set_stamp(&mut self, place: Place, stamp: u32) {
        self[place.shard].keys.entry_mut(place.slot).key.stamp = stamp;
    }

    /// Adds a key that is not there. `growth` says by what factor the keys may yet increase.
    pub fn insert(&mut self, shard: usize, key: Entry, growth: impl FnOnce(u64) -> f64) -> Place {
        if self[shard].keys.insert(table::Entry { key, words: [0; 2] }) {
            let headroom = growth(self.len(KeySet::AllKeys));
            let leaps = headroom < 12.0 && self.list.len() == 1;
            self[shard].keys.grow(if leaps { (1.01 * headroom).max(1.25) } else { 2.0 });
        }
        self.add_to_len(shard, KeySet::AllKeys, 1);
        self.add_to_len(shard, KeySet::Volatile, key.has_ttl().into());
        Place { shard, slot: self[shard].keys.slot_of(key.hash) }
    }

    pub fn update(&mut self, place: Place, shape: ShapeId, deadline: UnixMillis) {
        let old = *self[place.shard].keys.entry(place.slot);
        let key = Entry { shape, deadline, ..old.key };
        self[place.shard].keys.replace(place.slot, table::Entry { key, ..old });
        let change = i64::from(key.has_ttl()) - i64::from(old.has_ttl());
        self.add_to_len(place.shard, KeySet::Volatile, change);
    }

    pub fn remove(&mut self, Place { shard, slot }: Place) -> Entry {
        let entry = self[shard].keys.remove(slot).key;
        self.add_to_len(shard, KeySet::AllKeys, -1);
        self.add_to_len(shard, KeySet::Volatile, -i64::from(entry.has_ttl()));
        entry
    }
}

impl Index<usize> for Keyspace {
    type Output = Shard;

    #[inline]
    fn index(&self, shard: usize) -> &Shard {
        &self.list[shard]
    }
}

impl IndexMut<usize> for Keyspace {
    #[inline]
    fn index_mut(&mut self, shard: usize) -> &mut Shard {
        &mut self.list[shard]
    }
}
