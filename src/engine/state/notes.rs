//! What a node notes about some of a capture's keys, beyond what a server's memory depends on.

use rustc_hash::FxHashMap;

use crate::command::Key;
use crate::keyspace::{KeySet, Keyspace};

/// Below this many notes, none are dropped.
const LEAST_ROOM: u64 = 1 << 12;

/// A note for each of some keys. One outlives its key for a while, so that removals cost nothing.
pub(in crate::engine) struct Notes<T>(FxHashMap<(u16, u64), T>);

impl<T> Default for Notes<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> Notes<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, db: u16, hash: u64) -> Option<&T> {
        self.0.get(&(db, hash))
    }

    pub fn set(&mut self, (db, hash): (u16, u64), note: Option<T>, keyspace: &Keyspace) {
        let Some(note) = note else { return drop(self.0.remove(&(db, hash))) };
        if self.0.len() as u64 > LEAST_ROOM + 2 * keyspace.len(KeySet::AllKeys) {
            self.0.retain(|&(db, hash), _| {
                keyspace.find(db, Key { hash, ..Key::default() }).is_some()
            });
        }
        self.0.insert((db, hash), note);
    }

    /// Follows SWAPDB.
    pub fn move_databases(&mut self, to: impl Fn(u16) -> u16) {
        self.0 = self.0.drain().map(|((db, hash), note)| ((to(db), hash), note)).collect();
    }
}
