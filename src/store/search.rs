//! Finds, scans and draws keys as the server does, which takes time and moves rehashes on.

use super::Store;
use crate::command::Key;
use crate::keyspace::{Cursor, DrawnKeys, KeySet, Place, ScanBatch};
use crate::server::{Costs, KeyChoice};

impl Store {
    /// Finds a key as a command does, stale or not.
    #[inline(always)]
    pub fn look_up(&mut self, db: u16, key: Key) -> Option<Place> {
        let shard = self.keyspace.shard_of(db, key)?;
        let place = self.keyspace.find_in(shard, key.hash);
        self.rehash_to_look_up(shard, place.is_some());
        place
    }

    #[inline(always)]
    pub fn is_stale(&self, place: Place) -> bool {
        self.clock.wall() > self.keyspace.deadline(place)
    }

    /// Spends the time for looking at so many keys and passing so many buckets.
    #[inline(always)]
    pub fn spend_on_checks(&mut self, keys: usize, buckets: u64) {
        let costs = &self.settings.costs;
        self.clock.spend(keys as u64 * costs.key_check_ns + buckets * costs.bucket_check_ns);
    }

    /// Goes on with `batch` in SCAN order. True if it stopped at the end of the database.
    pub fn scan(
        &mut self,
        db: usize,
        set: KeySet,
        cursor: &mut Cursor,
        batch: &mut ScanBatch,
    ) -> bool {
        let (keys, buckets_left) = (batch.keys.len(), batch.buckets_left);
        let ended = self.keyspace.scan(db, set, cursor, batch);
        self.spend_on_checks(batch.keys.len() - keys, buckets_left - batch.buckets_left);
        ended
    }

    /// Fills `batch` with keys that have a TTL, in the order of their dict's array.
    pub fn scan_by_index(&mut self, db: usize, cursor: &mut Cursor, batch: &mut ScanBatch) {
        let buckets_left = batch.buckets_left;
        self.keyspace.scan_by_index(db, cursor, batch);
        self.spend_on_checks(batch.keys.len(), buckets_left - batch.buckets_left);
    }

    /// Spends the mean time of a round of the active cycle over `keys` keys, and moves its cursor,
    /// if no key is stale. The keys then need not be read, which makes quiet times cheap to simulate.
    /// Gives the number that the round would have seen.
    #[inline]
    pub fn skip_live_keys(&mut self, db: usize, cursor: &mut Cursor, keys: u64) -> Option<u64> {
        if self.stats.stale.total.bytes.level() > 0 {
            return None;
        }
        let (seen, buckets) = match self.settings.cycle_key_choice {
            KeyChoice::Random => {
                let (_, load) = self.keyspace.settled_load(db)?;
                let filled_share = 1.0 - libm::exp(-load);
                (keys as f64, keys as f64 / filled_share)
            }
            choice => self.keyspace.skip(db, cursor, keys, choice == KeyChoice::IndexSweep)?,
        };
        let Costs { key_check_ns, bucket_check_ns, .. } = self.settings.costs;
        self.clock.spend((seen * key_check_ns as f64 + buckets * bucket_check_ns as f64) as u64);
        Some(seen as u64)
    }

    /// Draws up to `size` keys as eviction does. None if the database has none.
    #[inline(always)]
    pub fn sample(&mut self, db: usize, set: KeySet, size: usize) -> Option<DrawnKeys> {
        let size = Some(size.min(self.keyspace.len_of(db, set) as usize)).filter(|&it| it > 0)?;
        // The dict of one slot is so small that its rehash needs no such help.
        if !self.keyspace.has_dicts_per_slot() {
            self.rehash_step(db, set, size as u64);
        }
        self.spend_on_checks(size, 0);
        Some(self.draws.sample(&self.keyspace, &mut self.random, db, set, size))
    }

    /// Draws one key as RANDOMKEY and the random policies do.
    pub fn draw(&mut self, db: usize, set: KeySet) -> Option<Place> {
        if self.keyspace.len_of(db, set) == 0 {
            return None;
        }
        let shard = self.draws.shard(&self.keyspace, &mut self.random, db, set);
        self.rehash_step(shard, set, 1);
        let (place, buckets) = self.draws.key(&self.keyspace, &mut self.random, shard, set);
        self.spend_on_checks(1, buckets);
        Some(place)
    }
}
