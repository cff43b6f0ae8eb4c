//! Walks a database bucket by bucket, as the active cycle and SCAN do.

use super::shards::Shard;
use super::{Among, Candidate, Keyspace, Place};

/// A place in a sweep of one database. It starts at the beginning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    shard: usize,
    /// The lowest hash still to be seen; for a sweep by index, the bucket counter.
    position: u64,
}

impl Keyspace {
    /// Takes whole buckets in SCAN order until `seen` holds `wanted` keys or `steps` buckets have
    /// been passed, and spends the time for it. True if it stopped at the end of the database,
    /// which puts the cursor back at the beginning.
    pub fn scan(
        &mut self,
        (db, among): (usize, Among),
        cursor: &mut Cursor,
        (wanted, steps): (usize, &mut u64),
        seen: &mut Vec<Candidate>,
    ) -> bool {
        let before = (seen.len(), *steps);
        let ended = loop {
            let Some(shard) = self.shards.next_filled(db, among, cursor.shard) else { break true };
            if shard != cursor.shard {
                *cursor = Cursor { shard, position: 0 };
            }
            if seen.len() >= wanted || *steps == 0 {
                break false;
            }
            let keys = &self.shards[shard];
            if among == Among::KeysWithTtl && keys.table(among).is_sparse(keys.len(among)) {
                (*steps, cursor.position) = (*steps - 1, 0);
            } else {
                keys.scan(among, cursor, (wanted, steps), seen);
            }
            cursor.shard += usize::from(cursor.position == 0);
        };
        if ended {
            *cursor = Cursor::default();
        }
        self.spend_on_looking(seen.len() - before.0, before.1 - *steps);
        ended
    }

    /// The same for keys with a TTL, by a plain count through the array. It comes round unnoticed.
    pub(crate) fn sweep_by_index(
        &mut self,
        db: usize,
        cursor: &mut Cursor,
        (wanted, steps): (usize, u64),
        seen: &mut Vec<Candidate>,
    ) {
        const PREFETCH_AHEAD: u64 = 12;
        let among = Among::KeysWithTtl;
        let next = |start| self.shards.next_filled(db, among, start);
        let Some(index) = next(cursor.shard + 1).or_else(|| next(0)) else { return };
        cursor.shard = index;
        let (shard, mut passed) = (&self.shards[index], 0);
        let table = shard.table(among);
        while seen.len() < wanted && passed < steps {
            for array in table.old().into_iter().chain([table.buckets()]) {
                let later = array.reversed(cursor.position + PREFETCH_AHEAD);
                shard.keys.prefetch(array.start_of(later), 2);
                let bucket = array.reversed(cursor.position);
                let chain = shard.keys.entries_from(array.start_of(bucket), among);
                let chain = chain.take_while(|(_, entry)| array.of(entry.hash) == bucket);
                let here = chain.filter(|(_, entry)| table.holder_of(entry.hash) == array);
                seen.extend(
                    here.map(|(slot, entry)| Candidate::of(entry, Place { shard: index, slot })),
                );
                passed += 1;
            }
            cursor.position += 1;
        }
        self.spend_on_looking(seen.len(), passed);
    }

    /// Whether the active cycle passes over this database until its TTL table has shrunk. Tables
    /// per slot are passed over one by one, in [`scan`](Self::scan).
    pub(crate) fn is_sparse(&self, db: usize) -> bool {
        let among = Among::KeysWithTtl;
        !self.shards.is_per_slot()
            && self.shards[db].table(among).is_sparse(self.shards[db].len(among))
    }

    #[inline]
    pub(crate) fn spend_on_looking(&mut self, keys: usize, buckets: u64) {
        let costs = &self.settings.costs;
        self.clock.spend(keys as u64 * costs.key_check_ns + buckets * costs.bucket_check_ns);
    }
}

impl Shard {
    fn scan(
        &self,
        among: Among,
        cursor: &mut Cursor,
        (wanted, steps): (usize, &mut u64),
        seen: &mut Vec<Candidate>,
    ) {
        let buckets = self.table(among).smaller();
        let first = buckets.of(cursor.position);
        let mut end = buckets.count().min(first.saturating_add(*steps));
        for (slot, entry) in self.keys.entries_from(buckets.start_of(first), among) {
            let bucket = buckets.of(entry.hash);
            if bucket >= end {
                break;
            }
            seen.push(Candidate::of(entry, Place { shard: cursor.shard, slot }));
            if seen.len() == wanted {
                end = bucket + 1;
            }
        }
        *steps -= end - first;
        cursor.position = buckets.start_of(end);
    }
}
