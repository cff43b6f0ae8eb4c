//! Snapshots and restarts (rdb.c, aof.c).

use super::node::Node;
use super::state::{Child, Defrag};
use crate::keyspace::KeySet;
use crate::measure::{Count, Stall};
use crate::store::{Record, Snapshot};
use crate::units::SECOND;

impl Node {
    fn contents_to_keep(&self) -> Snapshot {
        if self.persistence.keeps_contents { self.store.snapshot() } else { Snapshot::default() }
    }

    /// Treats the current keys as the last RDB snapshot.
    pub fn mark_saved(&mut self) {
        self.persistence.saved = self.contents_to_keep();
    }

    /// Cron's part: reaps a child that is done, or starts one if a `save` rule is met.
    #[inline]
    pub fn bgsave_cron(&mut self) {
        let (now, state) = (self.store.clock.now(), &mut self.persistence);
        if let Some(child) = state.child.take_if(|child| child.done_at <= now) {
            (state.saved, state.saved_at, state.changes_saved) =
                (child.contents, now, child.changes);
            self.store.end_child();
        }
        let state = &self.persistence;
        let (seconds, changes) =
            ((now - state.saved_at) / SECOND, self.store.dirty - state.changes_saved);
        if self
            .store
            .settings
            .save
            .iter()
            .any(|rule| seconds > rule.seconds && changes >= rule.changes)
        {
            self.start_snapshot();
        }
    }

    /// Forks, unless a child is at work already.
    pub fn start_snapshot(&mut self) {
        if self.store.has_child {
            return;
        }
        let costs = self.store.settings.costs;
        let fork = (self.store.memory.used() >> 20) * costs.fork_mib_ns;
        self.stall(Stall::Fork, |node| node.store.clock.spend(fork));
        let bytes = (self.store.memory.data() >> 10) * costs.save_kib_ns;
        let done_at = self.store.clock.now() + self.store.items * costs.save_item_ns + bytes;
        self.persistence.child =
            Some(Child { done_at, changes: self.store.dirty, contents: self.contents_to_keep() });
        self.store.fork();
        self.store.stats.server[Count::Snapshots] += 1;
    }

    /// Stops without saving, and starts again. Loading a snapshot drops its stale keys; loading the
    /// AOF keeps them until lazy or active expiry.
    pub fn restart(&mut self) {
        let from_aof = self.store.settings.appendonly;
        let now = self.store.clock.wall();
        (self.persistence.child, self.store.has_child) = (None, false);
        self.store.memory.restart(&self.store.settings);
        let mut dropped = 0;
        if from_aof {
            let fresh = self.store.lru.stamp_for(0, None);
            self.load_snapshot(&self.store.snapshot(), |record| {
                Some(Record { stamp: fresh, ..record })
            });
        } else {
            let saved = std::mem::take(&mut self.persistence.saved);
            self.load_snapshot(&saved, |record| (record.deadline >= now).then_some(record));
            dropped = saved.records().count() as u64 - self.store.keyspace.len(KeySet::AllKeys);
            self.persistence.saved = saved;
        }

        self.store.heap.restart(&self.store.settings);
        self.defrag = Defrag::default();
        let costs = self.store.settings.costs;
        let items = self.store.items + dropped;
        let downtime = costs.restart_ns + items * costs.load_item_ns;
        self.stall(Stall::Restart, |node| node.store.clock.spend(downtime));
        self.store.stats.server[Count::DownNanos] += downtime;
        self.event_loop.down_until = self.store.clock.now();
        (self.persistence.saved_at, self.persistence.changes_saved) =
            (self.store.clock.now(), self.store.dirty);
    }
}
