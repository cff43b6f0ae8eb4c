//! Snapshots and restarts (rdb.c, aof.c).

use super::node::Node;
use crate::keyspace::{Among, Snapshot};
use crate::measure::{Count, Stall};
use crate::units::{Nanos, SECOND};

pub(super) struct Persistence {
    /// Whether a restart may come, so that snapshots are worth the host's time and memory.
    keeps_contents: bool,
    child: Option<Child>,
    saved: Snapshot,
    saved_at: Nanos,
    changes_saved: u64,
}

struct Child {
    done_at: Nanos,
    changes: u64,
    contents: Snapshot,
}

impl Persistence {
    pub fn new(keeps_contents: bool) -> Self {
        Self {
            keeps_contents,
            child: None,
            saved: Snapshot::default(),
            saved_at: 0,
            changes_saved: 0,
        }
    }
}

impl Node {
    fn contents_to_keep(&self) -> Snapshot {
        if self.persistence.keeps_contents { self.keyspace.snapshot() } else { Snapshot::default() }
    }

    /// Takes the keys that are there for the last snapshot.
    pub fn mark_saved(&mut self) {
        self.persistence.saved = self.contents_to_keep();
    }

    /// Cron's part: reaps a child that is done, or starts one if a `save` rule is met.
    #[inline]
    pub fn attend_to_snapshots(&mut self) {
        let (now, state) = (self.keyspace.now(), &mut self.persistence);
        if let Some(child) = state.child.take_if(|child| child.done_at <= now) {
            (state.saved, state.saved_at, state.changes_saved) =
                (child.contents, now, child.changes);
            self.keyspace.has_child = false;
        }
        let (seconds, changes) =
            ((now - state.saved_at) / SECOND, self.keyspace.changes - state.changes_saved);
        if self
            .keyspace
            .settings()
            .save
            .iter()
            .any(|rule| seconds > rule.seconds && changes >= rule.changes)
        {
            self.start_snapshot();
        }
    }

    /// Forks, unless a child is at work already.
    pub fn start_snapshot(&mut self) {
        if self.keyspace.has_child {
            return;
        }
        let costs = self.keyspace.settings().costs;
        let fork = (self.keyspace.used_memory() >> 20) * costs.fork_mib_ns;
        self.stall(Stall::Fork, |node| node.keyspace.spend(fork));
        let done_at = self.keyspace.now() + self.keyspace.items() * costs.save_item_ns;
        self.persistence.child = Some(Child {
            done_at,
            changes: self.keyspace.changes,
            contents: self.contents_to_keep(),
        });
        self.keyspace.has_child = true;
        self.keyspace.books.server[Count::Snapshots] += 1;
    }

    /// Stops without saving, and starts again. Loading a snapshot drops its stale keys; loading the
    /// AOF keeps them for the usual means.
    pub fn restart(&mut self) {
        let from_aof = self.keyspace.settings().appendonly;
        let now = self.keyspace.wall_clock();
        (self.persistence.child, self.keyspace.has_child) = (None, false);
        self.keyspace.reset_fixed_memory();
        let mut dropped = 0;
        if from_aof {
            let fresh = self.keyspace.stamp_for(0, None);
            self.keyspace.restore(&self.keyspace.snapshot(), |entry| Some(entry.with_stamp(fresh)));
        } else {
            let saved = &self.persistence.saved;
            self.keyspace.restore(saved, |entry| (!entry.is_stale(now)).then_some(*entry));
            dropped = saved.len() as u64 - self.keyspace.len(Among::AllKeys);
        }

        let costs = self.keyspace.settings().costs;
        let items = self.keyspace.items() + dropped;
        let downtime = costs.restart_ns + items * costs.load_item_ns;
        self.stall(Stall::Restart, |node| node.keyspace.spend(downtime));
        self.keyspace.books.server[Count::DownNanos] += downtime;
        self.event_loop.down_until = self.keyspace.now();
        (self.persistence.saved_at, self.persistence.changes_saved) =
            (self.keyspace.now(), self.keyspace.changes);
    }
}
