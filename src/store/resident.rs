//! Keeps the heap in step with the keys.

use super::Store;
use crate::command::Value;
use crate::keyspace::{Entry, KeySet};
use crate::measure::Count;
use crate::memory::{Allocations, KeyAddress, TABLE_BYTES_PER_KEY};

impl Store {
    /// None for an exact key of a sample, which stands for less than a followed key does.
    fn allocations_of(&mut self, shard: usize, entry: &Entry) -> Option<KeyAddress> {
        let (shapes, has_ttl) = (&self.memory.shapes, entry.has_ttl());
        let shape = shapes.get(entry.shape);
        let wanted = Some((shape.key_size, shape.value, has_ttl));
        if self.latest_allocations.0 != wanted {
            let allocations = shapes.sizer.allocations(shape.key_size, shape.value, has_ttl);
            self.latest_allocations = (wanted, allocations);
        }
        (shape.group < shapes.exact.first).then(|| (self.keyspace.database_of(shard), entry.hash))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn allocate_in_heap(&mut self, shard: usize, entry: &Entry) {
        if let Some(address) = self.allocations_of(shard, entry) {
            let group = self.memory.shapes.get(entry.shape).group;
            self.heap.insert(address, group, &self.latest_allocations.1);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn change_in_heap(&mut self, shard: usize, entry: &Entry, overwritten: bool) {
        if let Some(address) = self.allocations_of(shard, entry) {
            self.heap.update(address, &self.latest_allocations.1, overwritten);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn free_in_heap(&mut self, shard: usize, entry: &Entry) {
        self.heap.remove((self.keyspace.database_of(shard), entry.hash), entry.has_ttl());
    }

    /// Brings the resident figures up to the present.
    pub fn measure_heap(&mut self) {
        self.heap.measure(self.clock.now(), self.memory.used(), &self.settings.costs);
    }

    /// Tells the heap of the commands since the last call, whose arguments keep its cache moving.
    pub fn count_commands_in_heap(&mut self) {
        let commands = self.stats.groups.iter().map(|group| group.counts[Count::Requests]).sum();
        let before = std::mem::replace(&mut self.commands_in_heap, commands);
        self.heap.count_commands(commands.saturating_sub(before));
    }

    /// MEMORY PURGE.
    pub fn purge(&mut self) {
        self.measure_heap();
        self.heap.purge();
    }

    pub fn fork(&mut self) {
        self.measure_heap();
        let keys = self.keyspace.len(KeySet::AllKeys) + self.keyspace.len(KeySet::Volatile);
        self.heap.fork(keys * TABLE_BYTES_PER_KEY);
        self.has_child = true;
    }

    pub fn end_child(&mut self) {
        self.measure_heap();
        self.heap.end_child(&self.settings.costs);
        self.has_child = false;
    }
}

/// The allocations that were last asked for, and for what name's length, value and TTL.
pub(super) type LatestAllocations = (Option<(u16, Value, bool)>, Allocations);
