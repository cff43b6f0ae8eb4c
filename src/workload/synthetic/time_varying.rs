//! A part of a workload, as events change it.

use crate::units::{NEVER, Nanos};

/// A key group or stream of traffic, as events change it.
#[derive(Debug, Clone, PartialEq)]
pub struct TimeVarying<T> {
    /// Its name in the scenario.
    pub name: String,
    /// Its value before any event.
    pub initial: T,
    /// Each later value with the time that it takes effect, in order.
    pub changes: Vec<(Nanos, T)>,
}

impl<T> TimeVarying<T> {
    /// Its value at `time`, and when it next changes.
    pub fn at(&self, time: Nanos) -> (&T, Nanos) {
        let passed = self.changes.partition_point(|&(at, _)| at <= time);
        let current = self.changes[..passed].last().map_or(&self.initial, |(_, it)| it);
        (current, self.changes.get(passed).map_or(NEVER, |&(at, _)| at))
    }

    pub(super) fn versions_mut(&mut self) -> impl Iterator<Item = &mut T> {
        [&mut self.initial].into_iter().chain(self.changes.iter_mut().map(|(_, it)| it))
    }

    /// Its initial value and all later ones.
    pub fn versions(&self) -> impl Iterator<Item = &T> {
        [&self.initial].into_iter().chain(self.changes.iter().map(|(_, it)| it))
    }
}
