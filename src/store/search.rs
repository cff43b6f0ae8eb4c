//! Finds, scans and draws keys as the server does, which takes time and moves rehashes on.

use super::Store;
use crate::command::Key;
use crate::keyspace::{Cursor, Draws, KeySet, Place, ScanBatch};
use crate::server::Layout;

impl Store {
    /// Finds a key as a command does, stale or not.
    #[inline(always)]
    pub fn look_up(&mut self, db: u16, key: Key) -> Option<Place> {
        let shard = self.keyspace.shard_of(db, key)?;
        let place = self.keyspace.find_in(shard, key.hash);
        self.rehash_step(shard, KeySet::AllKeys, 1);
        if place.is_some() && self.profile.layout == Layout::Separate {
            self.rehash_step(shard, KeySet::Volatile, 1);
        }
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

    /// Draws up to `size` keys as eviction does.
    #[inline(always)]
    pub fn sample(&mut self, db: usize, set: KeySet, size: usize) {
        let keys = self.keyspace.len_of(db, set) as usize;
        self.draws.start(size.min(keys));
        while !self.draws.is_full() {
            let shard = Draws::draw_shard(&self.keyspace, &mut self.random, db, set);
            self.rehash_step(shard, set, size.min(keys) as u64);
            self.draws.sample_neighbours(&self.keyspace, &mut self.random, shard, set);
            // A slot may hold too few; others make up for it if the database has plenty.
            if !self.keyspace.is_per_slot() || keys < 10 * size {
                break;
            }
        }
        self.spend_on_checks(self.draws.sampled().len(), 0);
    }

    /// The keys of the latest [`sample`](Self::sample).
    #[inline(always)]
    pub fn sampled(&self) -> impl Iterator<Item = Place> {
        self.draws.sampled().iter().copied()
    }

    /// Draws one key as RANDOMKEY and the random policies do.
    pub fn draw(&mut self, db: usize, set: KeySet) -> Option<Place> {
        if self.keyspace.len_of(db, set) == 0 {
            return None;
        }
        let shard = Draws::draw_shard(&self.keyspace, &mut self.random, db, set);
        self.rehash_step(shard, set, 1);
        let (place, buckets) = self.draws.draw(&self.keyspace, &mut self.random, shard, set);
        self.spend_on_checks(1, buckets);
        Some(place)
    }
}
