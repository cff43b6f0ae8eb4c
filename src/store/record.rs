//! A whole key, as it is sent to a replica or kept in a snapshot.

use super::Store;
use crate::command::{Key, Value};
use crate::keyspace::{NO_DEADLINE, Place};
use crate::units::UnixMillis;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Record {
    pub key: Key,
    pub value: Value,
    pub deadline: UnixMillis,
    pub stamp: u32,
}

impl Record {
    /// The same key with its deadline, if it has one, this much later.
    #[must_use]
    pub fn postponed(self, millis: UnixMillis) -> Self {
        Self { deadline: (self.deadline + millis).min(NO_DEADLINE - 1).max(self.deadline), ..self }
    }
}

impl Store {
    #[inline]
    pub fn record(&self, place: Place) -> Record {
        let entry = self.keyspace.entry(place);
        let (shape, deadline) = (self.memory.shapes.get(entry.shape), entry.deadline);
        Record { key: shape.key(entry.hash), value: shape.value, deadline, stamp: entry.stamp }
    }

    #[inline]
    pub fn value(&self, place: Place) -> Value {
        self.record(place).value
    }
}
