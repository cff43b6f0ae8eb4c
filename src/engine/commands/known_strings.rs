//! Keeps what is known of the text of strings, for the commands that compare or count.

use crate::command::{Key, Kind, Known};
use crate::engine::node::Node;
use crate::keyspace::Place;

impl Node {
    /// Plain writes are followed only on a server that can compare values, or once a command has
    /// needed one, since it slows a replay.
    #[inline]
    pub(super) fn follows_strings(&self) -> bool {
        self.store.profile.strings.compares_values || !self.known_strings.is_empty()
    }

    pub(in crate::engine) fn known_string(&self, db: u16, place: Place) -> Option<Known> {
        if self.known_strings.is_empty() {
            return None;
        }
        let record = self.store.record(place);
        let known = self.known_strings.get(db, record.key.hash).copied();
        known.filter(|_| record.value.kind.is_string() && record.value.kind != Kind::Appended)
    }

    #[inline]
    pub(in crate::engine) fn note_string(&mut self, db: u16, key: Key, known: Option<Known>) {
        if known.is_some() || !self.known_strings.is_empty() {
            self.known_strings.set((db, key.hash), known, &self.store.keyspace);
        }
    }
}
