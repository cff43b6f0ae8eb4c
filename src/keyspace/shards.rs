//! The databases. Each is one shard, or one for every slot where a cluster keeps tables per slot.

use std::ops::{Index, IndexMut, Range};

use super::table::{ModelledTable, OrderedTable};
use super::{Among, Entry};
use crate::command::{Key, SLOTS};
use crate::server::TableRules;

/// Where a key is. Any insertion or removal may move it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub(super) shard: usize,
    pub(super) slot: usize,
}

/// Keys, and the server's pair of tables for them.
#[derive(Debug, Clone)]
pub(super) struct Shard {
    pub keys: OrderedTable,
    /// The keys that room has been asked for.
    pub reserved: usize,
    /// The exact keys of a sample that do not count, by [`Among`].
    pub uncounted: [u64; 2],
    tables: [ModelledTable; 2],
}

impl Shard {
    #[inline]
    pub fn table(&self, among: Among) -> &ModelledTable {
        &self.tables[among as usize]
    }

    #[inline]
    pub fn table_mut(&mut self, among: Among) -> &mut ModelledTable {
        &mut self.tables[among as usize]
    }

    #[inline]
    pub fn len(&self, among: Among) -> u64 {
        self.keys.len(among) as u64
    }
}

/// Shards are made when first used.
#[derive(Debug)]
pub(super) struct Shards {
    list: Vec<Shard>,
    rules: &'static TableRules,
    slots: Option<Box<SlotIndex>>,
    len: [u64; 2],
}

#[derive(Debug)]
struct SlotIndex {
    shard_of_slot: Vec<Option<u16>>,
    slot_of_shard: Vec<u16>,
    /// Fenwick trees of the slots' counts of keys, one for each [`Among`].
    weights: [Vec<u64>; 2],
}

impl Shards {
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
    pub fn find(&self, db: u16, key: Key) -> Option<usize> {
        match &self.slots {
            None => Some(usize::from(db)).filter(|&shard| shard < self.list.len()),
            Some(slots) => slots.shard_of_slot[key.slot()].map(usize::from),
        }
    }

    #[inline]
    pub fn find_or_make(&mut self, db: u16, key: Key) -> usize {
        self.find(db, key).unwrap_or_else(|| self.make(db, key))
    }

    #[cold]
    fn make(&mut self, db: u16, key: Key) -> usize {
        let mut shard = usize::from(db);
        if let Some(slots) = &mut self.slots {
            shard = self.list.len();
            slots.shard_of_slot[key.slot()] = Some(shard as u16);
            slots.slot_of_shard.push(key.slot() as u16);
        }
        let table = ModelledTable::settled(0, self.rules);
        self.list.resize(
            shard + 1,
            Shard {
                keys: OrderedTable::new(),
                reserved: 0,
                uncounted: [0; 2],
                tables: [table.clone(), table],
            },
        );
        shard
    }

    pub fn is_per_slot(&self) -> bool {
        self.slots.is_some()
    }

    pub fn count(&self) -> usize {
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
    pub fn len(&self, among: Among) -> u64 {
        self.len[among as usize]
    }

    #[inline]
    pub fn len_of(&self, db: usize, among: Among) -> u64 {
        match self.slots {
            None => self.list.get(db).map_or(0, |shard| shard.len(among)),
            Some(_) if db == 0 => self.len(among),
            Some(_) => 0,
        }
    }

    /// Notes that a shard has gained or lost a key.
    #[inline]
    pub fn add_to_len(&mut self, shard: usize, among: Among, change: i64) {
        let len = &mut self.len[among as usize];
        *len = len.wrapping_add_signed(change);
        if let Some(slots) = &mut self.slots {
            let mut node = usize::from(slots.slot_of_shard[shard]) + 1;
            while let Some(weight) = slots.weights[among as usize].get_mut(node) {
                *weight = weight.wrapping_add_signed(change);
                node += 1 << node.trailing_zeros();
            }
        }
    }

    /// The shard of a database's `rank`th key, counted from 0.
    pub fn holding(&self, db: usize, among: Among, mut rank: u64) -> usize {
        let Some(slots) = &self.slots else { return db };
        let slot = (0..SLOTS.ilog2()).rev().fold(0, |passed, level| {
            let weight = slots.weights[among as usize][passed + (1 << level)];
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
    pub fn next_filled(&self, db: usize, among: Among, start: usize) -> Option<usize> {
        let Some(slots) = &self.slots else {
            return (start == 0 && self.len_of(db, among) > 0).then_some(db);
        };
        let (mut before, mut node) = (0, start);
        while node > 0 {
            before += slots.weights[among as usize][node];
            node &= node - 1;
        }
        (before < self.len_of(db, among)).then(|| self.holding(db, among, before))
    }

    /// Every key, with its shard.
    pub fn entries(&self, among: Among) -> impl Iterator<Item = (usize, &Entry)> {
        let shards = self.list.iter().enumerate();
        shards.flat_map(move |(index, shard)| shard.keys.entries(among).map(move |e| (index, e)))
    }
}

impl Index<usize> for Shards {
    type Output = Shard;

    #[inline]
    fn index(&self, shard: usize) -> &Shard {
        &self.list[shard]
    }
}

impl IndexMut<usize> for Shards {
    #[inline]
    fn index_mut(&mut self, shard: usize) -> &mut Shard {
        &mut self.list[shard]
    }
}
