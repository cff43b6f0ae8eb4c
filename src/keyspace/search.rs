//! Counts and finds keys.

use super::{Among, Candidate, Entry, KeyId, Keyspace, Place};
use crate::command::Key;
use crate::server::Layout;

impl Keyspace {
    /// The databases up to the highest that has held a key.
    #[inline]
    pub fn databases(&self) -> std::ops::Range<usize> {
        self.shards.databases()
    }

    /// The number of keys in a database, stale ones included.
    #[inline]
    pub fn len_of(&self, db: usize, among: Among) -> u64 {
        self.shards.len_of(db, among)
    }

    /// The number of keys in all databases.
    #[inline]
    pub fn len(&self, among: Among) -> u64 {
        self.shards.len(among)
    }

    /// Whether a key that was seen earlier is still `among` those of its database.
    #[inline(always)]
    pub fn contains(&self, key: KeyId, among: Among) -> bool {
        self.find_again(key).is_some_and(|at| among == Among::AllKeys || self.entry(at).has_ttl())
    }

    /// Starts to load what a look-up of `key` will need.
    #[inline(always)]
    pub(crate) fn prefetch(&self, db: u16, key: Key) {
        if let Some(shard) = self.shards.find(db, key) {
            self.shards[shard].keys.prefetch(key.hash);
        }
    }

    /// Finds a key as a command does, which moves on any rehash.
    #[inline(always)]
    pub(crate) fn look_up(&mut self, db: u16, key: Key) -> Option<Place> {
        let shard = self.shards.find(db, key)?;
        let place = self.find_in(shard, key.hash);
        self.operate_on(shard, Among::AllKeys, 1);
        if place.is_some() && self.profile.layout == Layout::Separate {
            self.operate_on(shard, Among::KeysWithTtl, 1);
        }
        place
    }

    /// The same for a key that is known to be absent.
    #[inline(always)]
    pub(crate) fn look_up_in_vain(&mut self, db: u16, key: Key) -> Option<Place> {
        if !self.rehashing.is_empty() {
            self.operate_on(self.shards.find(db, key)?, Among::AllKeys, 1);
        }
        None
    }

    /// Finds a key without any effect.
    pub(crate) fn find(&self, db: u16, key: Key) -> Option<Place> {
        self.find_in(self.shards.find(db, key)?, key.hash)
    }

    #[inline(always)]
    pub(crate) fn find_again(&self, key: KeyId) -> Option<Place> {
        let Place { shard, slot } = key.last_place();
        if self.shards[shard].keys.holds(slot, key.hash) {
            Some(Place { shard, slot })
        } else {
            self.find_in(shard, key.hash)
        }
    }

    #[inline(always)]
    pub(super) fn find_in(&self, shard: usize, hash: u64) -> Option<Place> {
        self.shards[shard].keys.find(hash).map(|slot| Place { shard, slot })
    }

    #[inline]
    pub(crate) fn entry(&self, place: Place) -> &Entry {
        self.shards[place.shard].keys.entry(place.slot)
    }

    #[inline]
    pub(crate) fn candidate(&self, place: Place) -> Candidate {
        Candidate::of(self.entry(place), place)
    }
}
