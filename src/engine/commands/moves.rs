//! Commands that give a value, with its deadline, another name or database (db.c).

use crate::command::Key;
use crate::engine::node::Node;
use crate::keyspace::Cause;

/// A database and a key in it.
type Address = (u16, Key);

impl Node {
    /// RENAME, RENAMENX and MOVE.
    pub(super) fn rename(
        &mut self,
        (db, key): Address,
        (to_db, to): Address,
        replace: bool,
    ) -> Option<()> {
        self.within_one_slot(key, to)?;
        self.find_for_write(db, key)?;
        if (db, key.hash) == (to_db, to.hash) {
            return replace.then_some(());
        }
        self.clear_target(to_db, to, replace)?;
        let entry = self.keyspace.detach(self.keyspace.find(db, key)?);
        self.keyspace.insert(to_db, to, entry.value, entry.deadline());
        if self.keyspace.settings().profile().rename_keeps_frequency {
            self.keyspace.carry_stamp(self.keyspace.find(to_db, to)?, entry.stamp);
        }
        Some(())
    }

    pub(super) fn copy(
        &mut self,
        (db, key): Address,
        (to_db, to): Address,
        replace: bool,
    ) -> Option<()> {
        self.within_one_slot(key, to).filter(|()| (db, key.hash) != (to_db, to.hash))?;
        let counts = self.keyspace.settings().profile().copy_counts_as_read;
        let place = if counts { self.read(db, key) } else { self.find_for_write(db, key) }?;
        let entry = *self.keyspace.entry(place);
        self.clear_target(to_db, to, replace)?;
        self.spend_on_writing(entry.value);
        self.keyspace.insert(to_db, to, entry.value, entry.deadline());
        Some(())
    }

    /// Makes way for a new key. None if a live one is there and may not be replaced.
    pub(super) fn clear_target(&mut self, db: u16, key: Key, replace: bool) -> Option<()> {
        let Some(place) = self.find_for_write(db, key) else { return Some(()) };
        let lazily = self.keyspace.settings().lazyfree_server_del;
        replace.then(|| self.keyspace.remove(place, Cause::Deleted, lazily))
    }

    /// None where a cluster would answer `-CROSSSLOT`.
    fn within_one_slot(&self, key: Key, other: Key) -> Option<()> {
        (!self.keyspace.clustered || key.slot() == other.slot()).then_some(())
    }
}
