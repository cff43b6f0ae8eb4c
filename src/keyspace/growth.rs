//! Makes room for keys in the simulator's own table. This takes no simulated time, and has nothing
//! to do with the growth of the server's dicts.

use super::shards::Shard;
use super::table::{Region, Table};
use super::{Entry, KeySet, Keyspace};
use crate::command::Key;

/// The keys that one bucket takes.
const LEAST_ROOM: u64 = 7;

/// A key with the words that strategies keep for it.
type Contents = (Entry, [u64; 2]);

/// The simulator's memory for a shard with room for so many keys.
pub(crate) fn table_bytes(keys: usize, with_deadlines: bool) -> usize {
    Region::for_keys(keys).buckets().saturating_mul(Table::bucket_bytes(with_deadlines))
}

impl Keyspace {
    /// The shard that `key` belongs in.
    #[inline(always)]
    pub fn shard_or_new(&mut self, db: u16, key: Key) -> usize {
        self.shard_of(db, key).unwrap_or_else(|| self.add_shard(db, key))
    }

    #[cold]
    fn add_shard(&mut self, db: u16, key: Key) -> usize {
        let shard =
            self.cluster_slots.as_mut().map_or(db.into(), |slots| slots.add_shard(key.slot()));
        for new in self.shards.len()..=shard {
            self.shards.push(Shard::new(self.rules));
            self.make_room(new, LEAST_ROOM);
        }
        shard
    }

    /// Makes room for more keys in a database. The shards of slots grow as they fill.
    pub fn reserve(&mut self, db: u16, more_keys: u64) {
        if self.cluster_slots.is_none() {
            let shard = self.shard_or_new(db, Key::default());
            self.make_room(shard, self[shard].room + more_keys);
        }
    }

    /// Makes room for more keys in a shard. The server's limits let its keys increase by at most
    /// the factor `headroom`.
    #[cold]
    pub fn grow(&mut self, shard: usize, headroom: f64) {
        // A table that eviction will keep full is best made that size at once.
        let nears_limit = headroom < 32.0 && self.shards.len() == 1;
        let factor = if nears_limit { (1.01 * headroom).max(1.25) } else { 2.0 };
        self.make_room(shard, (self[shard].room as f64 * factor) as u64 + 1);
    }

    /// Moves a shard to a new region at the end of the table. If that has no room, moves all
    /// shards to a new table, without the holes that earlier moves have left.
    fn make_room(&mut self, shard: usize, mut room: u64) {
        let old = self[shard].region;
        let hashes =
            || self.table.slots_in_use(old, KeySet::AllKeys).map(|slot| self.table.hash(slot));
        while self[shard].len[0] > 0 && !Region::for_keys(room as usize).has_room_for(hashes()) {
            room *= 2;
        }
        self[shard].room = room;
        if let Some(new) = self.table.add_region(Region::for_keys(room as usize)) {
            let slots: Vec<_> = self.table.slots_in_use(old, KeySet::AllKeys).collect();
            for slot in slots {
                let contents = contents_of(&self.table, slot);
                self.table.remove(old, slot);
                store(&mut self.table, new, contents);
            }
            self[shard].region = new;
        } else {
            self.rebuild();
        }
    }

    fn rebuild(&mut self) {
        let wanted = |shard: &Shard| Region::for_keys(shard.room as usize);
        let buckets: usize = self.shards.iter().map(|shard| wanted(shard).buckets()).sum();
        let spare = if self.shards.len() > 1 { buckets / 4 } else { 0 };
        let old = std::mem::replace(&mut self.table, Table::with_capacity(buckets + spare));
        for shard in &mut self.shards {
            let new = self.table.add_region(wanted(shard)).expect("the table has room for all");
            for slot in old.slots_in_use(shard.region, KeySet::AllKeys) {
                store(&mut self.table, new, contents_of(&old, slot));
            }
            shard.region = new;
        }
    }
}

#[inline(always)]
fn contents_of(table: &Table, slot: usize) -> Contents {
    (table.entry(slot), [0, 1].map(|column| table.word(slot, column)))
}

#[inline(always)]
fn store(table: &mut Table, region: Region, (entry, words): Contents) {
    let slot = table.insert(region, &entry, region.buckets()).expect("the region has room");
    for (column, word) in words.into_iter().enumerate().filter(|&(_, word)| word != 0) {
        table.set_word(slot, column, word);
    }
}
