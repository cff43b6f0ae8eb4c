//! Changes to all keys at once, which take none of the thread's time themselves.

use super::node::Node;
use crate::measure::Count;
use crate::stats::RemovalCause;
use crate::store::{Record, Snapshot};
use crate::units::Nanos;

impl Node {
    /// Does work that is not the thread's, and gives the time that it would have taken.
    pub(super) fn off_the_clock(&mut self, work: impl FnOnce(&mut Self)) -> Nanos {
        let (clock, counts) = (self.store.clock.pause(), self.store.stats.server);
        work(self);
        self.store.stats.server = counts;
        self.store.clock.resume(clock)
    }

    pub(super) fn delete_where(&mut self, is_deleted: impl Fn(u16, &Record) -> bool) {
        let records = self.store.records().filter(|(db, record)| is_deleted(*db, record));
        let keys: Vec<_> = records.map(|(db, record)| (db, record.key)).collect();
        for (db, key) in keys {
            if let Some(place) = self.store.keyspace.find(db, key) {
                self.remove(place, RemovalCause::Deleted, false);
            }
        }
    }

    /// Comes to hold exactly the keys of `snapshot` that are `kept`, as a process that has just
    /// loaded them would.
    pub(super) fn load_snapshot(
        &mut self,
        snapshot: &Snapshot,
        kept: impl Fn(Record) -> Option<Record>,
    ) {
        self.off_the_clock(|node| {
            node.delete_where(|db, record| {
                snapshot.find(db, record.key.hash).and_then(&kept).is_none()
            });
            for (db, record) in snapshot.records().filter_map(|(db, it)| Some((db, kept(it)?))) {
                let is_new = node.adopt(db, record, snapshot.contents(db, record.key.hash));
                node.store.stats.add(record.key.group, Count::Created, is_new.into());
            }
            node.store.settle_dicts(None);
        });
    }
}
