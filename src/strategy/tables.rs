//! A strategy's view of the tables of deadlines: one for each database, or for each slot where a
//! cluster keeps dicts per slot.

use std::ops::RangeInclusive;

use super::{Candidate, Context};
use crate::keyspace::{Dict, KeySet};
use crate::units::Nanos;

const CACHE_LINE_BYTES: u64 = 64;

impl Context<'_> {
    #[inline(always)]
    fn dict_of_deadlines(&self, table: usize) -> &Dict {
        self.store.keyspace[table].dict(KeySet::Volatile)
    }

    /// The number of keys in a table.
    #[inline(always)]
    pub(crate) fn table_len(&self, table: usize) -> u64 {
        self.store.keyspace[table].len(KeySet::Volatile)
    }

    /// The number of buckets that a table has, or will have when its rehash ends.
    #[inline(always)]
    pub(crate) fn table_buckets(&self, table: usize) -> u64 {
        self.dict_of_deadlines(table).buckets().count()
    }

    /// The cache lines of a table's array of buckets, or of both arrays during a rehash.
    pub(crate) fn table_lines(&self, table: usize) -> impl Iterator<Item = u64> + use<> {
        let (dict, layout) = (self.dict_of_deadlines(table), self.store.profile.layout);
        let arrays = dict.old().into_iter().chain([dict.buckets()]);
        arrays.map(move |array| array.bytes(layout).div_ceil(CACHE_LINE_BYTES))
    }

    /// Adds a table's keys with these hashes to `keys`. Gives the time for looking at them, which
    /// the caller must spend.
    #[must_use]
    pub(crate) fn read_run(
        &self,
        table: usize,
        hashes: RangeInclusive<u64>,
        keys: &mut Vec<Candidate>,
    ) -> Nanos {
        let (keyspace, shapes) = (&self.store.keyspace, &self.store.memory.shapes);
        let (check, mut span) = (self.settings().costs.key_check_ns, 0);
        keyspace.visit_run(table, hashes, |place| {
            span += shapes.share_of(shapes.get(keyspace.entry(place).shape), check);
            keys.push(self.candidate(place));
        });
        span
    }
}
