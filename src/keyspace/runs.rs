//! Reads a run of buckets anywhere in a dict of deadlines, without a cursor.

use std::ops::RangeInclusive;

use super::{KeyId, KeySet, Keyspace, Place};

impl KeyId {
    /// The shard that the key is in, and its hash.
    #[inline(always)]
    pub(crate) fn shard_and_hash(self) -> (usize, u64) {
        (self.last_place().shard, self.hash)
    }
}

impl Keyspace {
    /// Calls `visit` with each key of a shard that has a TTL and one of these hashes.
    #[inline]
    pub fn visit_run(
        &self,
        shard: usize,
        hashes: RangeInclusive<u64>,
        mut visit: impl FnMut(Place),
    ) {
        let keys = (self[shard].region, KeySet::Volatile);
        self.table.visit_range(keys, hashes, |slot| visit(Place { shard, slot }));
    }
}
