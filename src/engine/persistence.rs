//! Snapshots and restarts (rdb.c, aof.c).

use super::node::Node;
use crate::keyspace::Entry;
use crate::measure::{Count, Stall};
use crate::units::{Nanos, SECOND};

/// Keys with their databases, stale ones included.
pub(super) type Contents = Vec<(u16, Entry)>;

pub(super) struct Persistence {
    /// Whether a restart may come, so that snapshots are worth the host's time and memory.
    keeps_contents: bool,
    child: Option<Child>,
    saved: Contents,
    saved_at: Nanos,
    changes_saved: u64,
}

struct Child {
    done_at: Nanos,
    changes: u64,
    contents: Contents,
}

impl Persistence {
    pub fn new(keeps_contents: bool) -> Self {
        Self { keeps_contents, child: None, saved: Vec::new(), saved_at: 0, changes_saved: 0 }
    }
}

impl Node {
    pub fn contents(&self) -> Contents {
        self.keyspace.entries().map(|(db, entry)| (db, *entry)).collect()
    }

    fn contents_to_keep(&self) -> Contents {
        if self.persistence.keeps_contents { self.contents() } else { Vec::new() }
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
        let mut contents = if from_aof { self.contents() } else { self.persistence.saved.clone() };
        let read = contents.len();
        contents.retain(|(_, entry)| from_aof || !entry.is_stale(now));
        if from_aof {
            let fresh = self.keyspace.stamp_for(0, None);
            contents.iter_mut().for_each(|(_, entry)| entry.stamp = fresh);
        }
        self.keyspace.replace_contents(&contents);
        (self.persistence.child, self.keyspace.has_child) = (None, false);

        let costs = self.keyspace.settings().costs;
        let items = self.keyspace.items() + (read - contents.len()) as u64;
        let downtime = costs.restart_ns + items * costs.load_item_ns;
        self.stall(Stall::Restart, |node| node.keyspace.spend(downtime));
        self.keyspace.books.server[Count::DownNanos] += downtime;
        self.event_loop.down_until = self.keyspace.now();
        (self.persistence.saved_at, self.persistence.changes_saved) =
            (self.keyspace.now(), self.keyspace.changes);
    }
}
