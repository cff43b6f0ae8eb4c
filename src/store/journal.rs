//! What a primary sends to its replicas.

use super::propagated::{call_bytes, propagated_bytes};
use super::{Record, Store};
use crate::command::{Command, Key, Words};
use crate::keyspace::Entry;
use crate::units::Nanos;

/// What a replica must do to follow its primary.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Change {
    pub at: Nanos,
    pub db: u16,
    pub record: Record,
    pub edit: Edit,
    /// How much the primary had written to its backlog.
    pub offset: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Edit {
    Store,
    Remove { lazily: bool },
}

impl Store {
    /// Counts a change for the `save` rules, and keeps it for the replicas.
    #[inline(always)]
    pub(super) fn log_change(&mut self, shard: usize, entry: &Entry, edit: Edit) {
        let shape = self.memory.shapes.get(entry.shape);
        self.dirty += u64::from(shape.stands_for);
        if let Some(journal) = &mut self.journal {
            let Entry { hash, deadline, stamp, .. } = *entry;
            journal.push(Change {
                at: self.clock.instant(),
                db: self.keyspace.database_of(shard),
                record: Record { key: shape.key(hash), value: shape.value, deadline, stamp },
                edit,
                offset: self.memory.backlog.offset,
            });
        }
    }

    /// Whether writes go to a replication backlog.
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        self.journal.is_some() || self.settings.keeps_backlog
    }

    /// Writes a command that has taken effect to the backlog, if there is one.
    #[inline(always)]
    pub fn propagate(&mut self, db: u16, key: Key, command: &Command) {
        if self.has_backlog()
            && let Some(bytes) = propagated_bytes(command, key)
        {
            self.write_backlog(db, key, bytes);
        }
    }

    /// The same for a call.
    pub fn propagate_call(&mut self, db: u16, key: Key, words: &Words) {
        if self.has_backlog() {
            self.write_backlog(db, key, call_bytes(words));
        }
    }

    fn write_backlog(&mut self, db: u16, key: Key, bytes: u64) {
        let bytes = bytes.div_ceil(self.memory.shapes.exact.divisor(key.group));
        let offset = self.memory.backlog.offset_after(db, bytes);
        self.memory.write_backlog_up_to(offset, &self.settings);
    }
}
