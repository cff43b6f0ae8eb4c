//! Walks a database bucket by bucket, as the active cycle and SCAN do.

use std::ops::RangeInclusive;

use super::shards::Shard;
use super::{Buckets, KeyId, KeySet, Keyspace, Place};

/// A place in a sweep of one database. It starts at the beginning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The cluster slot that it is in, where each has dicts of its own.
    slot: usize,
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
    /// Goes on with `batch` in SCAN order. True if it stopped at the end of the database, which
    /// puts the cursor back at the beginning.
    pub fn scan(&self, db: usize, set: KeySet, cursor: &mut Cursor, batch: &mut ScanBatch) -> bool {
        while let Some(shard) = self.next_filled(db, set, cursor.slot) {
            if self.slot_of(shard) != cursor.slot {
                *cursor = Cursor { slot: self.slot_of(shard), position: 0 };
            }
            if batch.is_done() {
                return false;
            }
            if set == KeySet::Volatile && self[shard].is_sparse() {
                batch.buckets_left -= 1;
                cursor.position = 0;
            } else {
                self.scan_shard(shard, set, cursor, batch);
            }
            cursor.slot += usize::from(cursor.position == 0);
        }
        *cursor = Cursor::default();
        true
    }

    fn scan_shard(&self, shard: usize, set: KeySet, cursor: &mut Cursor, batch: &mut ScanBatch) {
        let buckets = self[shard].dict(set).smaller();
        let buckets_per_key = (buckets.count() / self[shard].len(set)).max(1);
        let (mut bucket, mut longest_step) = (buckets.of(cursor.position), u64::MAX);
        while !batch.is_done() && bucket < buckets.count() {
            // Buckets that are unlikely to fill the batch are read in one step. If they do fill it,
            // they are read again in shorter steps, to find the one at which a server would stop.
            let (before, left) =
                (batch.keys.len(), batch.buckets_left.min(buckets.count() - bucket));
            let keys_per_bucket = self.rules.bucket_capacity;
            let likely_too_few =
                (batch.wanted - before) as u64 * buckets_per_key / (2 * keys_per_bucket);
            let step = likely_too_few.min(longest_step).clamp(1, left);
            self.read_buckets(shard, set, buckets.hashes(bucket, step), |id| batch.keys.push(id));
            if step > 1 && batch.keys.len() >= batch.wanted {
                batch.keys.truncate(before);
                longest_step = step / 2;
            } else {
                bucket += step;
                batch.buckets_left -= step;
            }
        }
        cursor.position = buckets.start_of(bucket);
    }

    #[inline(always)]
    fn read_buckets(
        &self,
        shard: usize,
        set: KeySet,
        hashes: RangeInclusive<u64>,
        mut take: impl FnMut(KeyId),
    ) {
        let id = |slot| KeyId::new(self.table.hash(slot), Place { shard, slot });
        self.table.visit_range((self[shard].region, set), hashes, |slot| take(id(slot)));
    }

    /// Fills `batch` with keys that have a TTL, as Redis 6.0 to 7.0 do: by a counter that indexes
    /// the dict's array, modulo its size. So this sweep has no end to report.
    pub fn scan_by_index(&self, db: usize, cursor: &mut Cursor, batch: &mut ScanBatch) {
        let set = KeySet::Volatile;
        let next = |start| self.next_filled(db, set, start);
        let Some(shard) = next(cursor.slot + 1).or_else(|| next(0)) else { return };
        cursor.slot = self.slot_of(shard);
        let dict = self[shard].dict(set);
        while !batch.is_done() {
            for array in dict.old().into_iter().chain([dict.buckets()]) {
                self.read_buckets(
                    shard,
                    set,
                    array.hashes(array.reversed(cursor.position), 1),
                    |id| {
                        if dict.holder_of(id.hash) == array {
                            batch.keys.push(id);
                        }
                    },
                );
                batch.buckets_left = batch.buckets_left.saturating_sub(1);
            }
            cursor.position += 1;
        }
    }

    /// Moves the cursor past about `keys` keys with a TTL without reading them, and gives the mean
    /// numbers of keys and buckets that a sweep would have met. None where those depend on more
    /// than the dict's load: in a rehash, near the end of the dict, or with dicts per slot.
    #[inline]
    pub fn skip(
        &self,
        db: usize,
        cursor: &mut Cursor,
        keys: u64,
        by_index: bool,
    ) -> Option<(f64, f64)> {
        let (buckets, load) = self.settled_load(db)?;
        // Buckets are taken whole, so the last brings half its load too many.
        let seen = keys as f64 + load / 2.0;
        let (passed, first) = ((seen / load + 0.5) as u64, buckets.of(cursor.position));
        if by_index {
            cursor.position += passed;
        } else if first + passed < buckets.count() {
            cursor.position = buckets.start_of(first + passed);
        } else {
            return None;
        }
        Some((seen, seen / load))
    }

    /// The array of a database's dict of deadlines and its keys per bucket, if it has one array
    /// that is not nearly empty.
    #[inline]
    pub fn settled_load(&self, db: usize) -> Option<(Buckets, f64)> {
        let shard = self.shards.get(db).filter(|_| self.cluster_slots.is_none())?;
        let (dict, keys) = (shard.dict(KeySet::Volatile), shard.len(KeySet::Volatile));
        let load = keys as f64 / dict.buckets().count() as f64;
        (dict.old().is_none() && keys >= 1000 && load > 0.2).then_some((dict.buckets(), load))
    }

    /// The share of a database's keys with a TTL that lie before the cursor.
    pub fn swept_share(&self, db: usize, cursor: Cursor, by_index: bool) -> f64 {
        if !by_index {
            return cursor.position as f64 / u64::MAX as f64;
        }
        let buckets = self[db].dict(KeySet::Volatile).smaller().count();
        (cursor.position % buckets) as f64 / buckets as f64
    }

    /// Whether the active cycle passes over this database until its dict of deadlines has shrunk.
    /// Dicts per slot are passed over one by one, in [`scan`](Self::scan).
    pub fn is_sparse(&self, db: usize) -> bool {
        self.cluster_slots.is_none() && self[db].is_sparse()
    }

    /// A sweep takes slots in rising order. Without dicts per slot, all keys count as in slot 0.
    #[inline]
    fn slot_of(&self, shard: usize) -> usize {
        self.cluster_slots.as_ref().map_or(0, |slots| slots.slot_of(shard))
    }

    /// The first of a database's shards, from the slot `start` on, that holds keys.
    #[inline]
    fn next_filled(&self, db: usize, set: KeySet, start: usize) -> Option<usize> {
        match &self.cluster_slots {
            Some(slots) => slots.next_filled(set, start).filter(|_| db == 0),
            None => (start == 0 && self.len_of(db, set) > 0).then_some(db),
        }
    }
}

impl Shard {
    fn is_sparse(&self) -> bool {
        self.dict(KeySet::Volatile).is_sparse(self.len(KeySet::Volatile))
    }
}
