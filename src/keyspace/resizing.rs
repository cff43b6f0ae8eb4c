//! When the modelled tables grow, shrink and rehash, and what that costs.

use super::table::{Buckets, Chains, ModelledTable};
use super::{Among, Entry, Keyspace};
use crate::server::{CronRehash, Layout};
use crate::units::{MILLISECOND, Nanos, SECOND};

const BOTH_TABLES: [Among; 2] = [Among::AllKeys, Among::KeysWithTtl];
const SHARDS_CHECKED_PER_TICK: usize = 16;
const STEPS_PER_BATCH: u64 = 100;

/// Tables come in powers of two and a sample need not. So that its tables resize when the whole
/// server's do, they count each key as this many 65,536ths, and their bytes as that much less.
#[derive(Debug, Clone, Copy)]
pub(super) struct Crowding(u64);

impl Crowding {
    pub fn at_scale(scale: u64) -> Self {
        Self((scale << 16) / (scale * 3 / 4 + 1).next_power_of_two())
    }

    /// The sample's share of a table's bytes or buckets.
    fn share(self, of_table: u64) -> u64 {
        (of_table << 16) / self.0
    }
}

impl Keyspace {
    #[inline(always)]
    fn keys_in_table(&self, shard: usize, among: Among) -> u64 {
        let (keys, uncounted) =
            (self.shards[shard].len(among), self.shards[shard].uncounted[among as usize]);
        // Keys that do not count need buckets too.
        ((keys - uncounted.min(keys / 2)) * self.crowding.0) >> 16
    }

    /// Follows an insertion into, or a removal from, one of a shard's tables.
    #[inline(always)]
    pub(super) fn count_changed(&mut self, shard: usize, among: Among, change: i64) {
        self.shards.add_to_len(shard, among, change);
        if self.shards[shard].table(among).needs_review(self.keys_in_table(shard, among)) {
            self.resize_if_due(
                shard,
                among,
                change > 0,
                change < 0 && self.profile.tables.shrinks_on_delete,
            );
        }
    }

    /// Follows a key that has just been `added`, or else removed, before any rehash moves on.
    #[inline(always)]
    pub(super) fn chain_key(&mut self, shard: usize, entry: &Entry, added: bool) {
        self.chain_in(shard, Among::AllKeys, entry, added);
        if entry.has_ttl() {
            self.chain_in(shard, Among::KeysWithTtl, entry, added);
        }
    }

    /// The same for one of the tables.
    #[inline(always)]
    pub(super) fn chain_in(&mut self, shard: usize, among: Among, entry: &Entry, added: bool) {
        if self.profile.layout == Layout::KeyInObject && self.exact.is_counted(entry) {
            let chains = &mut self.shards[shard].table_mut(among).chains;
            self.used_memory -= chains.bytes();
            chains.change(entry.hash, added);
            self.used_memory += chains.bytes();
            self.note_memory();
        }
    }

    /// A finished rehash leaves one key of every bucket without an entry.
    fn renew_chains(&mut self, shard: usize, among: Among) {
        let table = self.shards[shard].table(among);
        let buckets = self.crowding.share(table.buckets().count());
        if self.profile.layout == Layout::KeyInObject && table.chains.buckets() != buckets {
            self.used_memory -= table.chains.bytes();
            let entries = self.shards[shard].keys.entries(among);
            let hashes =
                entries.filter(|entry| self.exact.is_counted(entry)).map(|entry| entry.hash);
            self.shards[shard].table_mut(among).chains = Chains::rehashed(buckets, hashes);
        }
    }

    #[cold]
    fn resize_if_due(&mut self, shard: usize, among: Among, may_grow: bool, may_shrink: bool) {
        let (rules, keys) = (&self.profile.tables, self.keys_in_table(shard, among));
        let table = self.shards[shard].table(among);
        let fits = |new: &Buckets| {
            self.used_memory + self.crowding.share(new.bytes(self.profile.layout))
                <= self.memory_limit
                || table.load(keys - 1, rules) >= rules.refuse_growth_below
        };
        // A sample's count can step over the one at which the whole server's table doubles.
        let skipped = u64::from(self.settings.scale > 1 && keys == table.buckets().count() + 2);
        let larger =
            table.growth(keys - skipped, rules, self.has_child).filter(|_| may_grow).filter(fits);
        let smaller = table.shrinkage(keys, rules, self.has_child).filter(|_| may_shrink);
        if let Some(buckets) = larger.or(smaller) {
            self.shards[shard].table_mut(among).begin_rehash(buckets, keys);
        } else if table.is_weighed_for(keys) {
            return;
        }
        self.review_table(shard, among);
    }

    #[cold]
    fn review_table(&mut self, shard: usize, among: Among) {
        let keys = self.keys_in_table(shard, among);
        let table = self.shards[shard].table_mut(among);
        self.used_memory -= table.bytes;
        table.review(keys, &self.profile.tables, self.profile.layout);
        table.bytes = self.crowding.share(table.bytes);
        self.used_memory += table.bytes;
        if table.old().is_some() {
            self.rehashing.insert((shard, among as usize));
        } else {
            self.rehashing.remove(&(shard, among as usize));
            self.renew_chains(shard, among);
        }
        self.note_memory();
    }

    /// Each operation on a table that is being rehashed moves it on.
    #[inline]
    pub(super) fn operate_on(&mut self, shard: usize, among: Among, operations: u64) {
        if !self.rehashing.is_empty() {
            self.help_rehash(shard, among, operations);
        }
    }

    /// A write searches the main table again to store its value, and once more to set a deadline.
    /// With the key in the object, Redis keeps the place that the write's look-up found.
    #[inline]
    pub(super) fn operate_to_store(&mut self, shard: usize, has_ttl: bool) {
        if !self.rehashing.is_empty() && self.profile.layout != Layout::KeyInObject {
            self.help_rehash(shard, Among::AllKeys, 1 + u64::from(has_ttl));
        }
    }

    fn help_rehash(&mut self, shard: usize, among: Among, steps: u64) {
        let table = self.shards[shard].table(among);
        let Some(old) = table.old() else { return };
        // A child's pages are spared unless the sizes are far apart.
        let (small, large) = (old.min(table.buckets()).count(), old.max(table.buckets()).count());
        if !self.has_child || large * 1000 >= small * self.profile.tables.grow_load_with_child {
            self.rehash(shard, among, steps);
        }
    }

    fn rehash(&mut self, shard: usize, among: Among, steps: u64) {
        let (table, costs) = (self.shards[shard].table_mut(among), &self.settings.costs);
        let (buckets, keys) = table.step_size();
        let step = buckets * costs.bucket_rehash_ns as f64 + keys * costs.key_rehash_ns as f64;
        self.clock.spend((step * steps as f64) as Nanos);
        if table.step(steps) {
            self.review_table(shard, among);
        }
    }

    /// Cron's look at the sizes of a few shards' tables.
    pub(crate) fn check_table_sizes(&mut self) {
        let (rules, count) = (&self.profile.tables, self.shards.count());
        for _ in 0..count.min(SHARDS_CHECKED_PER_TICK) {
            self.next_size_check =
                if self.next_size_check + 1 < count { self.next_size_check + 1 } else { 0 };
            let shard = self.next_size_check;
            for among in BOTH_TABLES {
                let (table, keys) =
                    (self.shards[shard].table(among), self.keys_in_table(shard, among));
                // Versions that shrink on deletion also let cron make up for refused growth.
                let may_grow =
                    rules.shrinks_on_delete && table.growth(keys, rules, false).is_some();
                if may_grow || table.shrinkage(keys, rules, false).is_some() {
                    self.resize_if_due(shard, among, may_grow, true);
                }
            }
        }
    }

    /// Cron's share of rehashing.
    pub(crate) fn rehash_for_a_while(&mut self) {
        let rule = self.profile.tables.cron_rehash;
        let Some(&first) = self.rehashing.first() else { return };
        let until = match rule {
            CronRehash::OneTable => (self.now() / MILLISECOND + 2) * MILLISECOND,
            CronRehash::Millisecond => self.now() + MILLISECOND,
            CronRehash::ShareOfTick => self.now() + SECOND / 100 / self.settings.effective_hz(),
        };
        while let Some(&(shard, table)) = self.rehashing.first()
            && self.now() < until
            && (rule != CronRehash::OneTable || (shard, table) == first)
        {
            let steps = self.shards[shard].table(BOTH_TABLES[table]).steps_left();
            self.rehash(shard, BOTH_TABLES[table], steps.min(STEPS_PER_BATCH));
        }
    }

    /// Gives every table the size that loading its keys would, with no rehash under way.
    pub(crate) fn settle_tables(&mut self, only_db: Option<u16>) {
        for shard in 0..self.shards.count() {
            if only_db.is_some_and(|db| db != self.shards.database_of(shard)) {
                continue;
            }
            for among in BOTH_TABLES {
                let settled =
                    ModelledTable::settled(self.keys_in_table(shard, among), &self.profile.tables);
                let former = std::mem::replace(self.shards[shard].table_mut(among), settled);
                self.used_memory -= former.bytes + former.chains.bytes();
                self.review_table(shard, among);
            }
        }
    }
}
