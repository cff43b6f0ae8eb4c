//! The hashes whose fields have TTLs: when active expiry finds each, and their stale memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Store;
use crate::command::{Command, GroupId, Key, Kind, SLOTS};
use crate::keyspace::{NO_DEADLINE, Place};
use crate::measure::Count;
use crate::server::Settings;
use crate::units::{Nanos, UnixMillis};
use crate::values::{Collection, Hash, Variant};

/// Redis leaves a hash where it is in its index if a command moves its earliest deadline by less
/// than this (`HASH_NEW_EXPIRE_DIFF_THRESHOLD`).
const REFILE_THRESHOLD_MS: u64 = 4000;

/// A database and a key's hash.
pub(crate) type Address = (u16, u64);

#[derive(Debug, Clone, Copy)]
struct Listing {
    /// Active expiry visits the hash once the clock is past this.
    due: UnixMillis,
    /// The next deadline that will add to `stale_bytes`.
    next_deadline: UnixMillis,
    stale_bytes: u64,
    group: GroupId,
}

#[derive(Debug)]
pub(crate) struct VolatileHashes {
    listings: BTreeMap<Address, Listing>,
    /// By the index that holds them, then as they are due. A database has one index, or one for
    /// each slot.
    by_due: BTreeSet<(u16, UnixMillis, u64)>,
    pub has_index_per_slot: bool,
    by_next_deadline: BTreeSet<(UnixMillis, Address)>,
    /// The first of those.
    next_deadline: UnixMillis,
}

impl VolatileHashes {
    pub(super) fn new(settings: &Settings, clustered: bool) -> Self {
        Self {
            listings: BTreeMap::new(),
            by_due: BTreeSet::new(),
            has_index_per_slot: clustered && settings.expires_fields_by_slot(),
            by_next_deadline: BTreeSet::new(),
            next_deadline: NO_DEADLINE,
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.listings.is_empty()
    }

    /// The first index from `start` on that holds a hash.
    pub fn next_index(&self, start: u16) -> Option<u16> {
        self.by_due.range((start, UnixMillis::MIN, 0)..).next().map(|&(index, ..)| index)
    }

    /// The hash that is due first in an index, and when.
    pub fn first_of(&self, index: u16) -> Option<(UnixMillis, Address)> {
        let mut all = self.by_due.range((index, UnixMillis::MIN, 0)..(index, UnixMillis::MAX, 0));
        let db = if self.has_index_per_slot { 0 } else { index };
        all.next().map(|&(_, due, hash)| (due, (db, hash)))
    }

    /// The first hash of a database from `cursor` on in SCAN order, and when it is due.
    pub fn next_in_table(&self, db: u16, cursor: u64) -> Option<(UnixMillis, Address)> {
        let mut rest = self.listings.range((db, cursor)..=(db, u64::MAX));
        rest.next().map(|(&address, listing)| (listing.due, address))
    }

    /// Gives the listing that was there.
    fn replace(&mut self, address: Address, new: Option<Listing>) -> Option<Listing> {
        let old = match new {
            Some(listing) => self.listings.insert(address, listing),
            None => self.listings.remove(&address),
        };
        let (db, hash) = address;
        let index = if self.has_index_per_slot { (hash % SLOTS as u64) as u16 } else { db };
        move_item(&mut self.by_due, [old, new].map(|it| Some((index, it?.due, hash))));
        let items = [old, new].map(|it| Some((it?.next_deadline, address)));
        move_item(&mut self.by_next_deadline, items);
        self.next_deadline = self.by_next_deadline.first().map_or(NO_DEADLINE, |first| first.0);
        old
    }
}

fn move_item<T: Ord>(set: &mut BTreeSet<T>, [old, new]: [Option<T>; 2]) {
    if old != new {
        old.inspect(|old| _ = set.remove(old));
        set.extend(new);
    }
}

impl Store {
    pub fn place_of(&self, (db, hash): Address) -> Place {
        self.keyspace.find(db, Key { hash, ..Key::default() }).expect("listed hashes exist")
    }

    /// Follows a command's change to the contents of a key.
    pub fn list_fields(&mut self, place: Place) {
        self.list_fields_at(place, (self.clock.wall(), self.clock.instant()), REFILE_THRESHOLD_MS);
    }

    fn list_fields_at(&mut self, place: Place, (now, at): (UnixMillis, Nanos), threshold: u64) {
        let address = self.address(place);
        let contents = self.contents.get_mut(&address);
        let found = contents.and_then(|it| Some((Hash::of(it)?.due()?, it)));
        let Some((due, contents)) = found else { return self.unlist_fields(address) };
        let hash = Hash::of_mut(Arc::make_mut(contents)).expect("it is a hash");
        let (shapes, entry) = (&self.memory.shapes, self.keyspace.entry(place));
        let shape = shapes.get(entry.shape);
        let of_fields = shapes.share_of(shape, hash.count_stale(now, &shapes.sizer));
        let filed = self.volatile_hashes.listings.get(&address).map(|listing| listing.due);
        let stays =
            |filed: &UnixMillis| !self.profile.sweeps_fields && filed.abs_diff(due) < threshold;
        let listing = Listing {
            due: filed.filter(stays).unwrap_or(due),
            next_deadline: hash.next_to_turn_stale().unwrap_or(NO_DEADLINE),
            // A stale key is already counted whole.
            stale_bytes: match hash.is_all_stale(now) {
                _ if entry.is_stale(now) => 0,
                true => shape.footprint(entry.has_ttl()).bytes,
                false => of_fields,
            },
            group: shape.reported_group,
        };
        let key_turns = if entry.is_stale(now) { NO_DEADLINE } else { entry.deadline };
        let listing = Listing { next_deadline: listing.next_deadline.min(key_turns), ..listing };
        let old = self.volatile_hashes.replace(address, Some(listing));
        let before = old.map_or(0, |old| old.stale_bytes);
        self.stats.stale.change_fields(listing.group, before, listing.stale_bytes, at);
    }

    pub(super) fn unlist_fields(&mut self, address: Address) {
        if !self.volatile_hashes.is_empty()
            && let Some(old) = self.volatile_hashes.replace(address, None)
        {
            self.stats.stale.change_fields(old.group, old.stale_bytes, 0, self.clock.instant());
        }
    }

    /// Counts the fields whose deadline the wall clock has passed as stale.
    #[inline(always)]
    pub(super) fn catch_up_with_fields(&mut self) {
        while self.volatile_hashes.next_deadline < self.clock.wall() {
            self.pass_next_field_deadline();
        }
    }

    #[inline(never)]
    fn pass_next_field_deadline(&mut self) {
        if let Some(&(deadline, address)) = self.volatile_hashes.by_next_deadline.first() {
            let when = (deadline + 1, self.clock.when_past(deadline));
            self.list_fields_at(self.place_of(address), when, u64::MAX);
        }
    }

    /// Counts the stale keys and fields from scratch.
    pub(super) fn recount_stale(&mut self) {
        self.stats.stale.recount(&self.clock, &self.keyspace, &self.memory);
        let listings = &mut self.volatile_hashes.listings;
        listings.values_mut().for_each(|listing| listing.stale_bytes = 0);
        for address in listings.keys().copied().collect::<Vec<_>>() {
            self.list_fields(self.place_of(address));
        }
    }

    /// Removes up to `limit` fields that are due, and files the hash anew. Gives their number, and
    /// whether they were the last, in which case the caller must remove the key.
    pub fn expire_fields(&mut self, place: Place, limit: u64) -> (u64, bool) {
        let (now, began, record) = (self.clock.wall(), self.clock.now(), self.record(place));
        let Some((contents, sizer)) = self.contents_mut(place) else { return (0, false) };
        let Some(hash) = Hash::of_mut(contents) else { return (0, false) };
        let expired = hash.expire(now, limit, sizer);
        let (value, is_gone) = (hash.value(sizer), hash.is_gone());
        if expired > 0 && !is_gone {
            self.update(place, value, record.deadline);
        }
        self.list_fields_at(place, (now, self.clock.instant()), 0);
        self.count_expired_fields((self.address(place).0, record.key), expired);
        self.charge_share(record.key.group, began);
        (expired, is_gone)
    }

    /// Counts fields that have expired, spends the time of that, and sends replicas an HDEL for each.
    pub fn count_expired_fields(&mut self, (db, key): (u16, Key), fields: u64) {
        self.stats.add(key.group, Count::ExpiredFields, fields);
        self.clock.spend(fields * self.settings.costs.key_delete_ns);
        let delete = Command::Remove { kind: Kind::Hash, elements: 1 };
        (0..fields).for_each(|_| self.propagate(db, key, &delete));
    }
}
