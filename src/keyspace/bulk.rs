//! Work on all keys at once: loading, flushing, replacing, and the count at the end of a run.

use super::{Among, Cause, Entry, Keyspace};
use crate::command::Key;
use crate::measure::{Count, Levels};
use crate::units::Nanos;

/// A copy of each database's keys, stale ones included, in order of hash.
#[derive(Debug, Default)]
pub(crate) struct Snapshot(Vec<Vec<Entry>>);

impl Snapshot {
    pub fn len(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }

    fn find(&self, db: u16, hash: u64) -> Option<&Entry> {
        let entries = self.0.get(usize::from(db))?;
        entries.binary_search_by_key(&hash, |entry| entry.hash).ok().map(|index| &entries[index])
    }
}

impl Keyspace {
    pub(crate) fn snapshot(&self) -> Snapshot {
        let room = |db| Vec::with_capacity(self.len_of(db, Among::AllKeys) as usize);
        let mut databases: Vec<Vec<Entry>> = self.databases().map(room).collect();
        self.entries().for_each(|(db, entry)| databases[usize::from(db)].push(*entry));
        databases.iter_mut().for_each(|entries| entries.sort_unstable_by_key(|entry| entry.hash));
        Snapshot(databases)
    }

    /// Makes room on the host for more keys. Tables per slot grow as they fill.
    pub(crate) fn reserve(&mut self, db: u16, more_keys: u64) {
        if !self.shards.is_per_slot() {
            let shard = self.shards.find_or_make(db, Key::default());
            self.shards[shard].reserved += more_keys as usize;
            let keys = self.shards[shard].reserved;
            self.shards[shard].keys.reserve(keys);
        }
    }

    /// Stores a key before the run, unless it is there. The tables must be settled afterwards.
    #[inline]
    pub(crate) fn preload(&mut self, db: u16, entry: Entry) {
        let shard = self.shards.find_or_make(db, entry.key());
        if self.find_in(shard, entry.hash).is_none() {
            if self.shards[shard].keys.insert(entry) {
                self.shards[shard].keys.grow(2.0);
            }
            self.shards.add_to_len(shard, Among::AllKeys, 1);
            self.shards.add_to_len(shard, Among::KeysWithTtl, entry.has_ttl().into());
            self.weigh_in(shard, &entry);
        }
    }

    /// Does work that is not the thread's, and gives the time that it would have taken.
    pub(crate) fn off_the_clock(&mut self, work: impl FnOnce(&mut Self)) -> Nanos {
        let (clock, server) = (self.clock.clone(), self.books.server);
        self.clock.pause();
        work(self);
        let spent = self.now() - clock.now();
        (self.clock, self.books.server) = (clock, server);
        self.clock.set_alarm(0);
        spent
    }

    /// Every key, with its database.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (u16, &Entry)> {
        self.shards
            .entries(Among::AllKeys)
            .map(|(shard, entry)| (self.shards.database_of(shard), entry))
    }

    pub(crate) fn delete_where(&mut self, doomed: impl Fn(u16, &Entry) -> bool) {
        let keys: Vec<_> = self
            .entries()
            .filter(|(db, entry)| doomed(*db, entry))
            .map(|(db, e)| (db, e.key()))
            .collect();
        for (db, key) in keys {
            if let Some(place) = self.find(db, key) {
                self.remove(place, Cause::Deleted, false);
            }
        }
    }

    /// Comes to hold exactly the keys of `snapshot` that are `kept`, as a process that has just
    /// loaded them would.
    pub(crate) fn restore(&mut self, snapshot: &Snapshot, kept: impl Fn(&Entry) -> Option<Entry>) {
        self.off_the_clock(|keyspace| {
            keyspace
                .delete_where(|db, entry| snapshot.find(db, entry.hash).and_then(&kept).is_none());
            let databases = (0..).zip(&snapshot.0);
            let keys = databases.flat_map(|(db, entries)| entries.iter().map(move |it| (db, it)));
            for (db, entry) in keys.filter_map(|(db, entry)| Some((db, kept(entry)?))) {
                if keyspace.find(db, entry.key()).is_none() {
                    keyspace.books.count(entry.group, Count::Created);
                }
                keyspace.adopt(db, entry);
            }
            keyspace.settle_tables(None);
        });
    }

    /// Gives each group's counts of keys. Those still stale enter the lags at their age so far.
    pub(crate) fn close_books(&mut self) -> Vec<Levels> {
        let mut levels = vec![Levels::default(); self.books.groups.len()];
        let now = self.wall_clock();
        for (_, entry) in self.shards.entries(Among::AllKeys) {
            let group = usize::from(self.exact.reported_group(entry.group));
            let keys = self.exact.share(entry, 1);
            levels[group].keys += keys;
            levels[group].keys_with_ttl += keys * u64::from(entry.has_ttl());
            if entry.is_stale(now) {
                levels[group].stale_keys += keys;
                self.books.count_stale_at_end(entry.group, (now - entry.deadline()) as u64);
            }
        }
        self.report_exact_counts();
        self.report_exact_histograms();
        levels
    }
}
