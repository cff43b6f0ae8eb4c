//! Walks a database bucket by bucket, as the active cycle and SCAN do.

use super::shards::Shard;
use super::{Among, Candidate, Keyspace, Place};
use crate::server::KeyChoice;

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
pub struct Stretch {
    /// The keys so far. Buckets are taken whole, so there may be more than were wanted.
    pub keys: Vec<Candidate>,
    wanted: usize,
    buckets_left: u64,
}

impl Stretch {
    /// A stretch that ends after this many keys or this many buckets.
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
    /// Goes on with `stretch` in SCAN order, and spends the time for it. True if it stopped at the
    /// end of the database, which puts the cursor back at the beginning.
    pub fn scan(
        &mut self,
        db: usize,
        among: Among,
        cursor: &mut Cursor,
        stretch: &mut Stretch,
    ) -> bool {
        let (keys_before, buckets_before) = (stretch.keys.len(), stretch.buckets_left);
        let ended = loop {
            let Some(index) = self.shards.next_filled(db, among, cursor.turn) else { break true };
            if self.shards.turn_of(index) != cursor.turn {
                *cursor = Cursor { turn: self.shards.turn_of(index), position: 0 };
            }
            if stretch.is_done() {
                break false;
            }
            let shard = &self.shards[index];
            if among == Among::KeysWithTtl && shard.is_sparse() {
                stretch.buckets_left -= 1;
                cursor.position = 0;
            } else {
                shard.scan(index, among, cursor, stretch);
            }
            cursor.turn += usize::from(cursor.position == 0);
        };
        if ended {
            *cursor = Cursor::default();
        }
        self.spend_on_looking(
            stretch.keys.len() - keys_before,
            buckets_before - stretch.buckets_left,
        );
        ended
    }

    /// The same for keys with a TTL, by a plain count through the array. It comes round unnoticed.
    pub(crate) fn sweep_by_index(&mut self, db: usize, cursor: &mut Cursor, stretch: &mut Stretch) {
        const PREFETCH_AHEAD: u64 = 12;
        let among = Among::KeysWithTtl;
        let next = |start| self.shards.next_filled(db, among, start);
        let Some(index) = next(cursor.turn + 1).or_else(|| next(0)) else { return };
        cursor.turn = self.shards.turn_of(index);
        let (shard, buckets_before) = (&self.shards[index], stretch.buckets_left);
        let table = shard.table(among);
        while !stretch.is_done() {
            for array in table.old().into_iter().chain([table.buckets()]) {
                let later = array.reversed(cursor.position + PREFETCH_AHEAD);
                shard.keys.prefetch(array.start_of(later));
                let bucket = array.reversed(cursor.position);
                for (slot, entry) in shard.keys.entries_from(array.start_of(bucket), among) {
                    if array.of(entry.hash) != bucket {
                        break;
                    }
                    if table.holder_of(entry.hash) == array {
                        stretch.keys.push(Candidate::of(entry, Place { shard: index, slot }));
                    }
                }
                stretch.buckets_left = stretch.buckets_left.saturating_sub(1);
            }
            cursor.position += 1;
        }
        self.spend_on_looking(stretch.keys.len(), buckets_before - stretch.buckets_left);
    }

    /// How far through the keys with a TTL the active cycle's cursor is, from 0 to 1, in a database
    /// that is one shard.
    pub(crate) fn swept_share(&self, db: usize, cursor: Cursor) -> f64 {
        if self.settings.cycle_key_choice != KeyChoice::IndexSweep {
            return cursor.position as f64 / u64::MAX as f64;
        }
        let buckets = self.shards[db].table(Among::KeysWithTtl).smaller().count();
        (cursor.position % buckets) as f64 / buckets as f64
    }

    /// Whether the active cycle passes over this database until its TTL table has shrunk. Tables
    /// per slot are passed over one by one, in [`scan`](Self::scan).
    pub(crate) fn is_sparse(&self, db: usize) -> bool {
        !self.shards.is_per_slot() && self.shards[db].is_sparse()
    }

    #[inline]
    pub(crate) fn spend_on_looking(&mut self, keys: usize, buckets: u64) {
        let costs = &self.settings.costs;
        self.clock.spend(keys as u64 * costs.key_check_ns + buckets * costs.bucket_check_ns);
    }
}

impl Shard {
    fn is_sparse(&self) -> bool {
        self.table(Among::KeysWithTtl).is_sparse(self.len(Among::KeysWithTtl))
    }

    fn scan(&self, index: usize, among: Among, cursor: &mut Cursor, stretch: &mut Stretch) {
        let buckets = self.table(among).smaller();
        let first = buckets.of(cursor.position);
        let mut end = buckets.count().min(first.saturating_add(stretch.buckets_left));
        for (slot, entry) in self.keys.entries_from(buckets.start_of(first), among) {
            let bucket = buckets.of(entry.hash);
            if bucket >= end {
                break;
            }
            stretch.keys.push(Candidate::of(entry, Place { shard: index, slot }));
            if stretch.keys.len() == stretch.wanted {
                end = bucket + 1;
            }
        }
        stretch.buckets_left -= end - first;
        cursor.position = buckets.start_of(end);
    }
}
