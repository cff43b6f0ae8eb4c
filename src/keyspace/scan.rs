//! Walks a database bucket by bucket, as the active cycle and SCAN do.

use super::shards::Shard;
use super::{KeyId, KeySet, Keyspace, Place};

/// A place in a sweep of one database. It starts at the beginning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    /// Which of the database's shards it is in.
    turn: usize,
    /// The lowest hash still to be seen; for a sweep by index, the bucket counter.
    position: u64,
}

/// A part of a sweep: how far it may go, and the keys that it has met.
#[derive(Debug, Clone, Default)]
pub struct ScanBatch {
    /// The keys so far. Buckets are taken whole, so there may be more than were wanted.
    pub keys: Vec<KeyId>,
    wanted: usize,
    pub(crate) buckets_left: u64,
}

impl ScanBatch {
    /// A batch that ends after this many keys or this many buckets.
    pub fn new(keys: usize, buckets: u64) -> Self {
        Self { keys: Vec::new(), wanted: keys, buckets_left: buckets }
    }

    /// The same, keeping this one's allocation.
    pub fn restart(&mut self, keys: usize, buckets: u64) {
        self.keys.clear();
        (self.wanted, self.buckets_left) = (keys, buckets);
    }

    /// Whether it has come to either limit.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.keys.len() >= self.wanted || self.buckets_left == 0
    }
}

impl Keyspace {
    /// Goes on with `batch` in SCAN order. True if it stopped at the
    /// end of the database, which puts the cursor back at the beginning.
    pub fn scan(&self, db: usize, set: KeySet, cursor: &mut Cursor, batch: &mut ScanBatch) -> bool {
        let ended = loop {
            let Some(index) = self.next_filled(db, set, cursor.turn) else { break true };
            if self.turn_of(index) != cursor.turn {
                *cursor = Cursor { turn: self.turn_of(index), position: 0 };
            }
            if batch.is_done() {
                break false;
            }
            let shard = &self[index];
            if set == KeySet::Volatile && shard.is_sparse() {
                batch.buckets_left -= 1;
                cursor.position = 0;
            } else {
                shard.scan(index, set, cursor, batch);
            }
            cursor.turn += usize::from(cursor.position == 0);
        };
        if ended {
            *cursor = Cursor::default();
        }
        ended
    }

    /// The same for keys with a TTL, by a plain count through the array. It comes round unnoticed.
    pub(crate) fn scan_by_index(&self, db: usize, cursor: &mut Cursor, batch: &mut ScanBatch) {
        const PREFETCH_AHEAD: u64 = 12;
        let set = KeySet::Volatile;
        let next = |start| self.next_filled(db, set, start);
        let Some(index) = next(cursor.turn + 1).or_else(|| next(0)) else { return };
        cursor.turn = self.turn_of(index);
        let shard = &self[index];
        let table = shard.dict(set);
        while !batch.is_done() {
            for array in table.old().into_iter().chain([table.buckets()]) {
                let later = array.reversed(cursor.position + PREFETCH_AHEAD);
                shard.keys.prefetch(array.start_of(later));
                let bucket = array.reversed(cursor.position);
                for (slot, entry) in shard.keys.entries_from(array.start_of(bucket), set) {
                    if array.of(entry.hash) != bucket {
                        break;
                    }
                    if table.holder_of(entry.hash) == array {
                        batch.keys.push(KeyId::new(entry.hash, Place { shard: index, slot }));
                    }
                }
                batch.buckets_left = batch.buckets_left.saturating_sub(1);
            }
            cursor.position += 1;
        }
    }

    /// How far through the keys with a TTL the active cycle's cursor is, from 0 to 1, in a database
    /// that is one shard.
    pub(crate) fn swept_share(&self, db: usize, cursor: Cursor, by_index: bool) -> f64 {
        if !by_index {
            return cursor.position as f64 / u64::MAX as f64;
        }
        let buckets = self[db].dict(KeySet::Volatile).smaller().count();
        (cursor.position % buckets) as f64 / buckets as f64
    }

    /// Whether the active cycle passes over this database until its TTL table has shrunk. Tables
    /// per slot are passed over one by one, in [`scan`](Self::scan).
    pub(crate) fn is_sparse(&self, db: usize) -> bool {
        !self.is_per_slot() && self[db].is_sparse()
    }
}

impl Shard {
    fn is_sparse(&self) -> bool {
        self.dict(KeySet::Volatile).is_sparse(self.len(KeySet::Volatile))
    }

    fn scan(&self, index: usize, set: KeySet, cursor: &mut Cursor, batch: &mut ScanBatch) {
        let buckets = self.dict(set).smaller();
        let first = buckets.of(cursor.position);
        let mut end = buckets.count().min(first.saturating_add(batch.buckets_left));
        for (slot, entry) in self.keys.entries_from(buckets.start_of(first), set) {
            let bucket = buckets.of(entry.hash);
            if bucket >= end {
                break;
            }
            batch.keys.push(KeyId::new(entry.hash, Place { shard: index, slot }));
            if batch.keys.len() == batch.wanted {
                end = bucket + 1;
            }
        }
        batch.buckets_left -= end - first;
        cursor.position = buckets.start_of(end);
    }
}
