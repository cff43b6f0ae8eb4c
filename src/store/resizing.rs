//! When the modelled dicts grow, shrink and rehash, and what that costs (dict.c, kvstore.c).

use std::collections::BTreeSet;

use super::Store;
use super::dict_scale::DictScale;
use crate::keyspace::KeySet::{self, AllKeys, Volatile};
use crate::keyspace::{Buckets, Chains, Dict, Entry};
use crate::server::{CronRehash, Layout};
use crate::units::{MILLISECOND, Nanos, SECOND};

const SHARDS_CHECKED_PER_TICK: usize = 16;
const STEPS_PER_BATCH: u64 = 100;

#[derive(Debug)]
pub(super) struct Resizing {
    /// The dicts that are being rehashed, each named by its shard and its keys.
    rehashing: BTreeSet<(usize, KeySet)>,
    /// The shard that cron checked last.
    last_checked: usize,
    pub scale: DictScale,
}

impl Resizing {
    pub fn new(scale: u64) -> Self {
        Self { rehashing: BTreeSet::new(), last_checked: 0, scale: DictScale::new(scale) }
    }
}

impl Store {
    #[inline(always)]
    pub(super) fn dict_inserted(&mut self, shard: usize, entry: &Entry) {
        self.follow_chains(shard, entry, true);
        self.rehash_to_store(shard, entry.has_ttl());
        self.check_size(shard, AllKeys, true);
        if entry.has_ttl() {
            self.rehash_step(shard, Volatile, 1);
            self.check_size(shard, Volatile, true);
        }
    }

    /// The dict of deadlines makes no rehash step while it `is_scanned`.
    #[inline(always)]
    pub(super) fn dict_removed(&mut self, shard: usize, entry: &Entry, is_scanned: bool) {
        self.follow_chains(shard, entry, false);
        self.rehash_step(shard, AllKeys, 1);
        self.check_size(shard, AllKeys, false);
        if entry.has_ttl() {
            if !is_scanned {
                self.rehash_step(shard, Volatile, 1);
            }
            self.check_size(shard, Volatile, false);
        }
    }

    #[inline(always)]
    pub(super) fn dict_deadline_changed(&mut self, shard: usize, old: &Entry, new: &Entry) {
        let changes_count = old.has_ttl() != new.has_ttl();
        if changes_count && self.profile.layout == Layout::KeyInObject {
            self.change_chain(shard, Volatile, new, new.has_ttl());
        }
        self.rehash_step(shard, Volatile, 1);
        if changes_count {
            self.check_size(shard, Volatile, new.has_ttl());
        }
    }

    /// Follows a key that has just been `added`, or else removed, before any rehash moves on.
    #[inline(always)]
    fn follow_chains(&mut self, shard: usize, entry: &Entry, added: bool) {
        if self.profile.layout == Layout::KeyInObject {
            self.change_chain(shard, AllKeys, entry, added);
            if entry.has_ttl() {
                self.change_chain(shard, Volatile, entry, added);
            }
        }
    }

    #[inline(always)]
    fn change_chain(&mut self, shard: usize, set: KeySet, entry: &Entry, added: bool) {
        let chains = &mut self.keyspace[shard].dict_mut(set).chains;
        if chains.follows(entry.hash) && self.memory.shapes.get(entry.shape).keys > 0 {
            let before = chains.bytes();
            chains.change(entry.hash, added);
            self.memory.resize(before, chains.bytes());
        }
    }

    /// A finished rehash leaves one key of every bucket without an entry.
    fn renew_chains(&mut self, shard: usize, set: KeySet) {
        let dict = self.keyspace[shard].dict(set);
        let buckets = self.resizing.scale.share(dict.buckets().count());
        if self.profile.layout == Layout::KeyInObject && dict.chains.buckets() != buckets {
            self.memory.free(dict.chains.bytes());
            let entries = self.keyspace.entries_of(shard, set).map(|(_, entry)| entry);
            let counted = entries.filter(|entry| self.memory.shapes.get(entry.shape).keys > 0);
            let number = self.keyspace.has_dicts_per_slot().then_some(shard);
            let chains = Chains::rehashed(buckets, number, counted.map(|entry| entry.hash));
            self.keyspace[shard].dict_mut(set).chains = chains;
        }
    }

    #[inline(always)]
    fn dict_len(&self, shard: usize, set: KeySet) -> u64 {
        self.resizing.scale.keys(shard, set, self.keyspace[shard].len(set))
    }

    /// Resizes a dict that has just `grown` by a key, or else lost one, if that is due.
    #[inline(always)]
    fn check_size(&mut self, shard: usize, set: KeySet, grown: bool) {
        if self.keyspace[shard].dict(set).needs_review(self.keyspace[shard].len(set)) {
            self.resize_if_due(shard, set, grown, !grown && self.profile.tables.shrinks_on_delete);
        }
    }

    #[cold]
    fn resize_if_due(&mut self, shard: usize, set: KeySet, may_grow: bool, may_shrink: bool) {
        let (rules, keys) = (&self.profile.tables, self.dict_len(shard, set));
        let (dict, scale) = (self.keyspace[shard].dict(set), &self.resizing.scale);
        let fits = |new: &Buckets| {
            self.memory.used() + scale.share(new.bytes(self.profile.layout)) <= self.memory.limit
                || dict.load(keys - 1, rules) >= rules.refuse_growth_below
        };
        let at_growth = scale.keys_at_growth(keys, dict.buckets().count());
        let larger =
            dict.growth(at_growth, rules, self.has_child).filter(|_| may_grow).filter(fits);
        let smaller = dict.shrinkage(keys, rules, self.has_child).filter(|_| may_shrink);
        if let Some(buckets) = larger.or(smaller) {
            self.keyspace[shard].dict_mut(set).begin_rehash(buckets, keys);
        } else if dict.is_sized_for(keys) {
            return;
        }
        self.review_dict(shard, set);
    }

    /// Brings a dict's memory, and the list of rehashes, up to date.
    #[cold]
    fn review_dict(&mut self, shard: usize, set: KeySet) {
        let keys = self.dict_len(shard, set);
        let dict = self.keyspace[shard].dict_mut(set);
        let before = dict.bytes;
        dict.review(keys, &self.profile.tables, self.profile.layout);
        dict.bytes = self.resizing.scale.share(dict.bytes);
        dict.steady = self.resizing.scale.lengths(shard, set, &dict.steady);
        let after = dict.bytes;
        if dict.old().is_some() {
            self.resizing.rehashing.insert((shard, set));
        } else {
            self.resizing.rehashing.remove(&(shard, set));
            self.renew_chains(shard, set);
        }
        self.memory.resize(before, after);
    }

    /// Each operation on a dict that is being rehashed moves the rehash on.
    #[inline(always)]
    pub(super) fn rehash_step(&mut self, shard: usize, set: KeySet, operations: u64) {
        if !self.resizing.rehashing.is_empty() {
            self.rehash_unless_paused(shard, set, operations);
        }
    }

    /// Where deadlines are kept apart from their keys, a key that is `found` is looked up there too.
    #[inline(always)]
    pub(super) fn rehash_to_look_up(&mut self, shard: usize, found: bool) {
        if !self.resizing.rehashing.is_empty() {
            self.rehash_unless_paused(shard, AllKeys, 1);
            if found && self.profile.layout == Layout::Separate {
                self.rehash_unless_paused(shard, Volatile, 1);
            }
        }
    }

    /// A write searches the main dict again to store its value, and once more to set a deadline.
    /// With the key in the object, Redis keeps the place that the write's look-up found.
    #[inline(always)]
    pub(super) fn rehash_to_store(&mut self, shard: usize, has_ttl: bool) {
        if !self.resizing.rehashing.is_empty() && self.profile.layout != Layout::KeyInObject {
            self.rehash_unless_paused(shard, AllKeys, 1 + u64::from(has_ttl));
        }
    }

    #[inline(never)]
    fn rehash_unless_paused(&mut self, shard: usize, set: KeySet, steps: u64) {
        let dict = self.keyspace[shard].dict(set);
        let Some(old) = dict.old() else { return };
        // A child's pages are spared unless the sizes are far apart.
        let (small, large) = (old.min(dict.buckets()).count(), old.max(dict.buckets()).count());
        if !self.has_child || large * 1000 >= small * self.profile.tables.grow_load_with_child {
            self.rehash(shard, set, steps);
        }
    }

    fn rehash(&mut self, shard: usize, set: KeySet, steps: u64) {
        let (dict, costs) = (self.keyspace[shard].dict_mut(set), &self.settings.costs);
        let (buckets, keys) = dict.step_size();
        let step = buckets * costs.bucket_rehash_ns as f64 + keys * costs.key_rehash_ns as f64;
        self.clock.spend((step * steps as f64) as Nanos);
        if dict.step(steps) {
            self.review_dict(shard, set);
        }
    }

    /// Cron's check of the sizes of a few shards' dicts.
    pub fn check_dict_sizes(&mut self) {
        let (rules, count) = (&self.profile.tables, self.keyspace.shard_count());
        for _ in 0..count.min(SHARDS_CHECKED_PER_TICK) {
            let shard = Some(self.resizing.last_checked + 1).filter(|&it| it < count).unwrap_or(0);
            self.resizing.last_checked = shard;
            for set in KeySet::BOTH {
                let (dict, keys) = (self.keyspace[shard].dict(set), self.dict_len(shard, set));
                // Versions that shrink on deletion also let cron make up for refused growth.
                let may_grow = rules.shrinks_on_delete && dict.growth(keys, rules, false).is_some();
                if may_grow || dict.shrinkage(keys, rules, false).is_some() {
                    self.resize_if_due(shard, set, may_grow, true);
                }
            }
        }
    }

    /// Cron's share of rehashing (`activerehashing`).
    pub fn rehash_in_cron(&mut self) {
        let (rule, now) = (self.profile.tables.cron_rehash, self.clock.now());
        let Some(&first) = self.resizing.rehashing.first() else { return };
        let until = match rule {
            CronRehash::OneTable => (now / MILLISECOND + 2) * MILLISECOND,
            CronRehash::Millisecond => now + MILLISECOND,
            CronRehash::ShareOfTick => now + SECOND / 100 / self.settings.effective_hz(),
        };
        while let Some(&(shard, set)) = self.resizing.rehashing.first()
            && self.clock.now() < until
            && (rule != CronRehash::OneTable || (shard, set) == first)
        {
            let steps = self.keyspace[shard].dict(set).steps_left();
            self.rehash(shard, set, steps.min(STEPS_PER_BATCH));
        }
    }

    /// Gives every dict the size that loading its keys would, with no rehash under way.
    pub fn settle_dicts(&mut self, only_db: Option<u16>) {
        for shard in 0..self.keyspace.shard_count() {
            if only_db.is_some_and(|db| db != self.keyspace.database_of(shard)) {
                continue;
            }
            for set in KeySet::BOTH {
                let settled = Dict::settled(self.dict_len(shard, set), &self.profile.tables);
                let former = std::mem::replace(self.keyspace[shard].dict_mut(set), settled);
                self.memory.free(former.bytes + former.chains.bytes());
                self.review_dict(shard, set);
            }
        }
    }
}
