//! The three ways in which keys change: [`insert`](Keyspace::insert), [`update`](Keyspace::update)
//! and [`remove`](Keyspace::remove). Memory, metrics, replicas and notifications all hang on them.

use super::lazyfree::LAZYFREE_THRESHOLD;
use super::memory::Weight;
use super::{Access, Among, Candidate, Entry, Keyspace, Notification, Place};
use crate::command::{Command, Key, Value};
use crate::measure::Count;
use crate::server::KeyChoice;
use crate::units::{Nanos, UnixMillis};

/// Why a key leaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    ExpiredActively,
    ExpiredLazily,
    Evicted,
    Deleted,
    Migrated,
}

impl Cause {
    #[inline]
    pub fn is_expiry(self) -> bool {
        matches!(self, Self::ExpiredActively | Self::ExpiredLazily)
    }
}

/// What a replica must do to follow its primary.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Change {
    pub at: Nanos,
    pub db: u16,
    pub entry: Entry,
    pub edit: Edit,
    /// How much the primary had written to its backlog.
    pub offset: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edit {
    Store,
    Remove { lazily: bool },
}

impl Keyspace {
    /// Removes the key if it is still there and is stale, as an active expiry.
    #[inline]
    pub fn expire_if_stale(&mut self, key: &Candidate) -> bool {
        let Some(place) = self.find_stale(key) else { return false };
        self.remove(place, Cause::ExpiredActively, self.settings.lazyfree_expire);
        true
    }

    #[inline]
    pub(crate) fn find_stale(&self, key: &Candidate) -> Option<Place> {
        let now = self.clock.wall();
        (now > key.deadline)
            .then(|| self.find_again(key.id))?
            .filter(|&at| self.entry(at).is_stale(now))
    }

    /// Adds a key that is not there.
    #[inline(always)]
    pub(crate) fn insert(&mut self, db: u16, key: Key, value: Value, deadline: UnixMillis) {
        let shard = self.shards.find_or_make(db, key);
        let entry = Entry::new(key, value, deadline, self.first_stamp(shard, key.hash));
        self.books.count(key.group, Count::Created);
        self.place(shard, entry);
    }

    /// Adds a key with the stamp that it had elsewhere, or replaces the one that is there.
    pub(crate) fn adopt(&mut self, db: u16, mut entry: Entry) {
        let shard = self.shards.find_or_make(db, entry.key());
        if let Some(place) = self.find_in(shard, entry.hash) {
            self.update(place, entry.value, entry.deadline());
            return self.carry_stamp(place, entry.stamp);
        }
        if !self.stamps_travel() {
            entry.stamp = self.first_stamp(shard, entry.hash);
        }
        self.place(shard, entry);
    }

    #[inline(always)]
    fn place(&mut self, shard: usize, entry: Entry) {
        if self.shards[shard].keys.insert(entry) {
            self.grow_host_table(shard);
        }
        self.chain_key(shard, &entry, true);
        self.operate_to_store(shard, entry.has_ttl());
        self.count_changed(shard, Among::AllKeys, 1);
        if entry.has_ttl() {
            self.operate_on(shard, Among::KeysWithTtl, 1);
            self.count_changed(shard, Among::KeysWithTtl, 1);
            self.add_to_index(shard, &entry);
        }
        self.weigh_in(shard, &entry);
        self.record(shard, &entry, Edit::Store);
    }

    /// Gives a key another value or deadline. It keeps its place.
    #[inline]
    pub(crate) fn update(&mut self, place: Place, value: Value, deadline: UnixMillis) {
        let (shard, old) = (place.shard, *self.entry(place));
        let new = Entry::new(old.key(), value, deadline, old.stamp);
        self.shards[shard].keys.replace(place.slot, new);
        self.weigh_out(shard, &old);
        self.weigh_in(shard, &new);
        if old.deadline() != deadline {
            if old.has_ttl() != new.has_ttl() {
                self.chain_in(shard, Among::KeysWithTtl, &new, new.has_ttl());
            }
            self.operate_on(shard, Among::KeysWithTtl, 1);
            if old.has_ttl() != new.has_ttl() {
                self.count_changed(shard, Among::KeysWithTtl, if new.has_ttl() { 1 } else { -1 });
            }
            if old.has_ttl() {
                self.remove_from_index();
                self.books.add(
                    old.group,
                    Count::NotExpiredOnTime,
                    old.is_stale(self.clock.wall()).into(),
                );
            }
            if new.has_ttl() {
                self.add_to_index(shard, &new);
            }
        }
        self.touch(place, Access::Change);
        self.record(shard, &new, Edit::Store);
    }

    /// Like [`update`](Self::update), for a write that frees the old value.
    #[inline]
    pub(crate) fn overwrite(&mut self, place: Place, value: Value, deadline: UnixMillis) {
        let old = *self.entry(place);
        self.update(place, value, deadline);
        self.operate_to_store(place.shard, self.entry(place).has_ttl());
        self.free(&old, self.weigher.contents(old.value), self.settings.lazyfree_server_del);
    }

    /// Removes a key and frees its value, `lazily` in the background if that is worth it.
    #[inline(always)]
    pub(crate) fn remove(&mut self, place: Place, cause: Cause, lazily: bool) {
        let divisor = self.work_on(self.entry(place).group);
        let (entry, weight) = self.take_out(place, cause, lazily);
        self.free(&entry, weight, lazily);
        self.clock.divisor = divisor;
    }

    /// Removes a key whose value lives on under another name.
    pub(crate) fn detach(&mut self, place: Place) -> Entry {
        self.take_out(place, Cause::Deleted, true).0
    }

    #[inline(always)]
    fn take_out(
        &mut self,
        Place { shard, slot }: Place,
        cause: Cause,
        lazily: bool,
    ) -> (Entry, Weight) {
        let entry = self.shards[shard].keys.remove(slot);
        let weight = self.weigh_out(shard, &entry);
        self.chain_key(shard, &entry, false);
        self.operate_on(shard, Among::AllKeys, 1);
        self.count_changed(shard, Among::AllKeys, -1);
        if entry.has_ttl() {
            // A sweep in SCAN order holds up the rehash of the table that it is walking.
            if cause != Cause::ExpiredActively
                || self.settings.cycle_key_choice != KeyChoice::ScanSweep
            {
                self.operate_on(shard, Among::KeysWithTtl, 1);
            }
            self.count_changed(shard, Among::KeysWithTtl, -1);
            self.remove_from_index();
        }
        self.clock.spend(self.settings.costs.key_delete_ns);
        self.books.count_removal(
            &entry,
            cause,
            self.clock.wall(),
            self.idle_at_eviction(entry.stamp),
        );
        if self.books.has_audience() && (cause.is_expiry() || cause == Cause::Evicted) {
            self.announce(&entry, cause, lazily);
            let command = if lazily { Command::Unlink } else { Command::Del };
            self.propagate(self.shards.database_of(shard), entry.key(), &command);
        }
        self.record(shard, &entry, Edit::Remove { lazily });
        (entry, weight)
    }

    fn announce(&mut self, entry: &Entry, cause: Cause, unlink: bool) {
        let event = Notification {
            at: self.now(),
            group: entry.group,
            evicted: cause == Cause::Evicted,
            lag_ms: (self.clock.wall() - entry.deadline()).try_into().ok(),
        };
        let messages = self.books.announce(entry.key(), event, unlink);
        self.clock.spend(messages * self.settings.costs.notify_ns);
    }

    #[inline(always)]
    fn free(&mut self, entry: &Entry, weight: Weight, lazily: bool) {
        let costs = &self.settings.costs;
        self.clock.spend(u64::from(weight.allocations) * costs.free_ns);
        let inner_work = weight.inner_allocations * costs.element_free_ns;
        if lazily && weight.free_effort > LAZYFREE_THRESHOLD {
            self.books.count(entry.group, Count::LazyFreed);
            let bytes = self.exact.share(entry, self.weigher.contents(entry.value).bytes);
            self.free_in_background(bytes, self.exact.share(entry, inner_work));
            self.note_memory();
        } else {
            self.clock.spend(inner_work);
        }
    }

    #[inline(always)]
    pub(super) fn weigh_in(&mut self, shard: usize, entry: &Entry) {
        let (_, bytes, items) = self.weigh(shard, entry, 1);
        self.items += items;
        if entry.has_ttl() {
            self.staleness.add(entry, bytes, &self.clock);
            if !entry.is_stale(self.clock.wall()) {
                self.next_deadline = self.next_deadline.min(entry.deadline());
            }
        }
        self.used_memory += bytes;
        self.note_memory();
    }

    #[inline(always)]
    fn weigh_out(&mut self, shard: usize, entry: &Entry) -> Weight {
        let (weight, bytes, items) = self.weigh(shard, entry, -1);
        if entry.has_ttl() {
            self.staleness.remove(entry, bytes, &self.clock);
        }
        self.used_memory -= bytes;
        self.items -= items;
        weight
    }

    /// The weight of a key that comes or goes, and the bytes and items that it counts for.
    #[inline(always)]
    fn weigh(&mut self, shard: usize, entry: &Entry, change: i64) -> (Weight, u64, u64) {
        let weight = self.weigher.weigh_entry(entry);
        let bytes = weight.bytes + if entry.has_ttl() { self.index_bytes() } else { 0 };
        if !self.exact.has(entry.group) {
            return (weight, bytes, weight.free_effort);
        }
        self.count_exact_key(shard, entry, change);
        (weight, self.exact.share(entry, bytes), self.exact.share(entry, weight.free_effort))
    }

    #[inline(always)]
    fn record(&mut self, shard: usize, entry: &Entry, edit: Edit) {
        self.changes += self.exact.stands_for(entry.group);
        if let Some(journal) = &mut self.journal {
            let db = self.shards.database_of(shard);
            let (at, offset) = (self.clock.instant(), self.backlog.offset);
            journal.push(Change { at, db, entry: *entry, edit, offset });
        }
    }
}
