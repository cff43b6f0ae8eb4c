//! Work on all keys at once: loading, copying, and the count at the end of a run.

use std::sync::Arc;

use super::contents::ContentsByKey;
use super::{Record, Store};
use crate::keyspace::{Entry, KeySet};
use crate::measure::Levels;
use crate::values::Contents;

/// A copy of each database's keys, stale ones included, in order of hash.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    databases: Vec<Vec<Record>>,
    contents: ContentsByKey,
}

impl Snapshot {
    pub fn find(&self, db: u16, hash: u64) -> Option<Record> {
        let records = self.databases.get(usize::from(db))?;
        records.binary_search_by_key(&hash, |it| it.key.hash).ok().map(|index| records[index])
    }

    pub fn contents(&self, db: u16, hash: u64) -> Option<Arc<Contents>> {
        self.contents.get(&(db, hash)).cloned()
    }

    /// Takes the contents of those of its keys that `store` holds alike, since a replica is sent
    /// only their sizes.
    pub fn add_contents_from(&mut self, store: &Store) {
        let is_alike = |db, record: Record| {
            store
                .keyspace
                .find(db, record.key)
                .is_some_and(|place| store.value(place) == record.value)
        };
        let known = store
            .contents
            .iter()
            .filter(|&(&(db, hash), _)| self.find(db, hash).is_some_and(|it| is_alike(db, it)));
        self.contents = known.map(|(&address, contents)| (address, contents.clone())).collect();
    }

    /// Every key, with its database.
    pub fn records(&self) -> impl Iterator<Item = (u16, Record)> {
        (0..=u16::MAX)
            .zip(&self.databases)
            .flat_map(|(db, records)| records.iter().map(move |it| (db, *it)))
    }
}

impl Store {
    /// Stores a key before the run, unless it is there. The dicts must be settled afterwards.
    #[inline]
    pub fn preload(&mut self, db: u16, Record { key, value, deadline, stamp }: Record) {
        if self.keyspace.find(db, key).is_none() {
            let entry = Entry { hash: key.hash, deadline, shape: self.shape_of(key, value), stamp };
            let place = self.add_entry(db, key, &entry);
            self.count_in(place.shard, &entry);
        }
    }

    /// Every key, with its database.
    pub fn records(&self) -> impl Iterator<Item = (u16, Record)> {
        let places = self.keyspace.entries(KeySet::AllKeys).map(|(place, _)| place);
        places.map(|place| (self.keyspace.database_of(place.shard), self.record(place)))
    }

    pub fn snapshot(&self) -> Snapshot {
        let room = |db| Vec::with_capacity(self.keyspace.len_of(db, KeySet::AllKeys) as usize);
        let mut databases: Vec<Vec<Record>> = self.keyspace.databases().map(room).collect();
        self.records().for_each(|(db, record)| databases[usize::from(db)].push(record));
        databases.iter_mut().for_each(|records| records.sort_unstable_by_key(|it| it.key.hash));
        Snapshot { databases, contents: self.contents.clone() }
    }

    /// Ends the counting, and gives each group's keys. Those that are still stale enter the lags of
    /// expiry at their age so far.
    pub fn close_stats(&mut self) -> Vec<Levels> {
        let bytes = self.stats.memory.levels(self.memory.data()).into_iter();
        let mut levels: Vec<_> =
            bytes.map(|data_bytes| Levels { data_bytes, ..Levels::default() }).collect();
        let pinned = self.heap.pinned_by_group(levels.len());
        for (levels, pinned_bytes) in levels.iter_mut().zip(pinned) {
            levels.pinned_bytes = pinned_bytes;
        }
        let now = self.clock.wall();
        for (_, entry) in self.keyspace.entries(KeySet::AllKeys) {
            let shape = self.memory.shapes.get(entry.shape);
            let (group, keys) =
                (&mut levels[usize::from(shape.reported_group)], u64::from(shape.keys));
            group.keys += keys;
            group.keys_with_ttl += keys * u64::from(entry.has_ttl());
            if entry.is_stale(now) {
                group.stale_keys += keys;
                self.stats.count_stale_at_end(shape.group, (now - entry.deadline) as u64);
            } else if entry.has_ttl() {
                let seconds = ((entry.deadline - now) as u64).div_ceil(1000);
                self.stats.groups[usize::from(shape.group)].ttl_left.record(seconds);
            }
        }
        self.stats.close_exact_groups(&self.memory.shapes.exact);
        levels
    }
}
