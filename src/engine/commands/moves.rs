//! Commands that give a value, with its deadline, another name or database (db.c).

use crate::command::Key;
use crate::engine::node::Node;
use crate::stats::RemovalCause;

/// A database and a key in it.
type Address = (u16, Key);

impl Node {
    /// RENAME, RENAMENX and MOVE.
    pub(in crate::engine) fn rename(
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
        let place = self.store.keyspace.find(db, key)?;
        let known = self.known_string(db, place);
        let (contents, record) = (self.store.contents(place).cloned(), self.detach(place));
        let place = self.insert(to_db, to, record.value, record.deadline);
        self.store.set_contents(place, contents);
        self.note_string(to_db, to, known);
        if self.store.profile.rename_keeps_frequency {
            self.store.keyspace.set_stamp(place, record.stamp);
        }
        self.serve_blocked_clients();
        Some(())
    }

    pub(in crate::engine) fn copy(
        &mut self,
        (db, key): Address,
        (to_db, to): Address,
        replace: bool,
    ) -> Option<()> {
        self.within_one_slot(key, to).filter(|()| (db, key.hash) != (to_db, to.hash))?;
        let counts = self.store.profile.copy_counts_as_read;
        let place = if counts { self.read(db, key) } else { self.find_for_write(db, key) }?;
        let (record, contents) = (self.store.record(place), self.store.contents(place).cloned());
        let known = self.known_string(db, place);
        self.clear_target(to_db, to, replace)?;
        self.spend_on_writing(record.value);
        let place = self.insert(to_db, to, record.value, record.deadline);
        self.store.set_contents(place, contents);
        self.serve_blocked_clients();
        self.note_string(to_db, to, known);
        Some(())
    }

    /// Makes way for a new key. None if a live one is there and may not be replaced.
    pub(in crate::engine) fn clear_target(
        &mut self,
        db: u16,
        key: Key,
        replace: bool,
    ) -> Option<()> {
        let Some(place) = self.find_for_write(db, key) else { return Some(()) };
        let lazily = self.store.settings.lazyfree_server_del;
        replace.then(|| self.remove(place, RemovalCause::Deleted, lazily))
    }

    /// None where a cluster would answer `-CROSSSLOT`.
    fn within_one_slot(&self, key: Key, other: Key) -> Option<()> {
        (!self.store.clustered || key.slot() == other.slot()).then_some(())
    }
}
