//! The three ways in which keys change: [`insert`](Store::insert), [`update`](Store::update) and
//! [`remove`](Store::remove). Memory, counts, replicas and notifications all follow from them.

use super::{Edit, Store, Tracking};
use crate::command::{Command, GroupId, Key, Kind, Value};
use crate::keyspace::{Entry, KeySet, Place, ShapeId};
use crate::measure::Count;
use crate::memory::{Footprint, LAZYFREE_THRESHOLD};
use crate::server::KeyChoice;
use crate::stats::{Notification, RemovalCause};
use crate::units::{Nanos, UnixMillis};

impl Store {
    /// Adds a key that is not there (`dbAdd`).
    #[inline(always)]
    pub fn insert(&mut self, db: u16, key: Key, value: Value, deadline: UnixMillis) -> Place {
        let shape = self.shape_of(key, value);
        let entry = Entry { hash: key.hash, deadline, shape, stamp: self.lru.new_stamp() };
        let place = self.add_entry(db, key, &entry);
        self.dict_inserted(place.shard, &entry);
        self.count_in(place.shard, &entry);
        self.log_change(place.shard, &entry, Edit::Store);
        place
    }

    #[inline(always)]
    pub(super) fn add_entry(&mut self, db: u16, key: Key, entry: &Entry) -> Place {
        let shard = self.keyspace.shard_or_new(db, key);
        loop {
            match self.keyspace.insert(shard, entry) {
                Some(place) => {
                    if self.heap.follows(entry.hash) {
                        self.allocate_in_heap(shard, entry);
                    }
                    return place;
                }
                None => self.keyspace.grow(shard, self.headroom()),
            }
        }
    }

    /// By what factor the keys could increase before they reach a limit.
    #[cold]
    fn headroom(&self) -> f64 {
        self.memory.headroom().min(self.key_limit as f64 / self.keys[0].max(1) as f64)
    }

    /// Gives a key another value or deadline. It keeps its place.
    #[inline]
    pub fn update(&mut self, place: Place, value: Value, deadline: UnixMillis) {
        self.change(place, value, deadline, false);
    }

    #[inline]
    fn change(&mut self, place: Place, value: Value, deadline: UnixMillis, overwritten: bool) {
        let old = self.keyspace.entry(place);
        let key = self.memory.shapes.get(old.shape).key(old.hash);
        let new = Entry { shape: self.shape_of(key, value), deadline, ..old };
        self.keyspace.update(place, new.shape, deadline);
        self.count_out(place.shard, &old);
        self.count_in(place.shard, &new);
        if self.heap.follows(new.hash) {
            self.change_in_heap(place.shard, &new, overwritten);
        }
        if old.deadline != deadline {
            self.dict_deadline_changed(place.shard, &old, &new);
            self.stats.add(
                key.group,
                Count::NotExpiredOnTime,
                old.is_stale(self.clock.wall()).into(),
            );
            if value.kind == Kind::MeasuredHash {
                self.list_fields(place);
            }
        }
        if self.lru.tracking == Tracking::Modification {
            self.stamp(place);
        }
        self.log_change(place.shard, &new, Edit::Store);
    }

    /// Like [`update`](Self::update), for a write that frees the old value (`dbOverwrite`).
    #[inline]
    pub fn overwrite(&mut self, place: Place, value: Value, deadline: UnixMillis) {
        let old = self.keyspace.entry(place).shape;
        let contents = self.memory.shapes.sizer.contents(self.memory.shapes.get(old).value);
        self.drop_contents(place);
        self.change(place, value, deadline, true);
        self.rehash_to_store(place.shard, self.keyspace.entry(place).has_ttl());
        self.free(old, contents, self.settings.lazyfree_server_del);
    }

    /// Removes a key and frees its value, `lazily` in the background if that is worth it.
    #[inline(always)]
    pub fn remove(&mut self, place: Place, cause: RemovalCause, lazily: bool) {
        let began = self.clock.now();
        let entry = self.unlink(place, cause, lazily);
        let shape = self.memory.shapes.get(entry.shape);
        let group = shape.group;
        self.free(entry.shape, shape.footprint(entry.has_ttl()), lazily);
        self.charge_share(group, began);
    }

    /// Removes a key without freeing its value, which may live on under another name.
    #[inline(always)]
    pub fn unlink(&mut self, place: Place, cause: RemovalCause, lazily: bool) -> Entry {
        self.drop_contents(place);
        let entry = self.keyspace.remove(place);
        self.count_out(place.shard, &entry);
        if self.heap.follows(entry.hash) {
            self.free_in_heap(place.shard, &entry);
        }
        // A sweep in SCAN order holds up the rehash of the dict that it is walking.
        let is_scanned = cause == RemovalCause::ExpiredActively
            && self.settings.cycle_key_choice == KeyChoice::ScanSweep;
        self.dict_removed(place.shard, &entry, is_scanned);
        self.clock.spend(self.settings.costs.key_delete_ns);

        let key = self.memory.shapes.get(entry.shape).key(entry.hash);
        let idle_seconds = self.lru.idle_seconds(entry.stamp);
        self.stats.count_removal((key, entry.deadline), cause, self.clock.wall(), idle_seconds);
        if self.stats.has_listeners() && (cause.is_expiry() || cause == RemovalCause::Evicted) {
            self.announce(
                self.keyspace.database_of(place.shard),
                key,
                entry.deadline,
                cause,
                lazily,
            );
        }
        self.log_change(place.shard, &entry, Edit::Remove { lazily });
        entry
    }

    /// Tells subscribers, the AOF and replicas of an expiry or eviction.
    #[inline(never)]
    fn announce(
        &mut self,
        db: u16,
        key: Key,
        deadline: UnixMillis,
        cause: RemovalCause,
        unlink: bool,
    ) {
        let event = Notification {
            at: self.clock.now(),
            group: key.group,
            evicted: cause == RemovalCause::Evicted,
            lag_ms: (self.clock.wall() - deadline).try_into().ok(),
        };
        let messages = self.stats.announce(key, event, unlink);
        self.clock.spend(messages * self.settings.costs.notify_ns);
        self.propagate(db, key, if unlink { &Command::Unlink } else { &Command::Del });
    }

    #[inline(always)]
    fn free(&mut self, shape: ShapeId, freed: Footprint, lazily: bool) {
        let costs = &self.settings.costs;
        self.clock.spend(u64::from(freed.allocations) * costs.free_ns);
        let inner_work = freed.inner_allocations * costs.element_free_ns;
        if lazily && freed.free_effort > LAZYFREE_THRESHOLD {
            self.free_in_background(shape, inner_work);
        } else {
            self.clock.spend(inner_work);
        }
    }

    #[cold]
    fn free_in_background(&mut self, shape: ShapeId, work: Nanos) {
        let (shapes, shape) = (&self.memory.shapes, self.memory.shapes.get(shape));
        let bytes = shapes.share_of(shape, shapes.sizer.contents(shape.value).bytes);
        let work = shapes.share_of(shape, work);
        self.stats.count(shape.group, Count::LazyFreed);
        self.memory.free_in_background(self.clock.now(), bytes, work);
    }

    /// Cuts the time since `began` to its share, if it was spent on an exact key of a sample.
    #[inline(always)]
    pub fn charge_share(&mut self, group: GroupId, began: Nanos) {
        let exact = &self.memory.shapes.exact;
        if group >= exact.first {
            self.clock.scale_since(began, 1, exact.scale);
        }
    }

    #[inline(always)]
    pub(super) fn shape_of(&mut self, key: Key, value: Value) -> ShapeId {
        self.memory.shapes.find(key, value).unwrap_or_else(|| self.add_shape(key, value))
    }

    #[inline(never)]
    fn add_shape(&mut self, key: Key, value: Value) -> ShapeId {
        let shapes = &mut self.memory.shapes;
        if shapes.is_due_for_collection(self.keyspace.len(KeySet::AllKeys)) {
            shapes.collect(self.keyspace.entries(KeySet::AllKeys).map(|(_, entry)| entry.shape));
        }
        shapes.add(key, value)
    }

    /// Adds a key to every level that it counts in.
    #[inline(always)]
    pub(super) fn count_in(&mut self, shard: usize, entry: &Entry) {
        let shape = self.memory.shapes.get(entry.shape);
        self.items += shape.items;
        self.keys[0] += u64::from(shape.keys);
        if entry.has_ttl() {
            self.keys[1] += u64::from(shape.keys);
            self.stats.stale.add(shape, entry.deadline, &self.clock);
        }
        if shape.keys == 0 {
            self.resizing.scale.note_uncounted(shard, entry.has_ttl(), 1);
        }
        let bytes = shape.footprint(entry.has_ttl()).bytes;
        self.stats.memory.add(shape.reported_group, shape.keys.into(), bytes);
        self.memory.allocate(bytes);
    }

    #[inline(always)]
    fn count_out(&mut self, shard: usize, entry: &Entry) {
        let shape = self.memory.shapes.get(entry.shape);
        self.items -= shape.items;
        self.keys[0] -= u64::from(shape.keys);
        if entry.has_ttl() {
            self.keys[1] -= u64::from(shape.keys);
            self.stats.stale.remove(shape, entry.deadline, &self.clock);
        }
        if shape.keys == 0 {
            self.resizing.scale.note_uncounted(shard, entry.has_ttl(), -1);
        }
        let bytes = shape.footprint(entry.has_ttl()).bytes;
        self.stats.memory.remove(shape.reported_group, shape.keys.into(), bytes);
        self.memory.free(bytes);
    }
}
