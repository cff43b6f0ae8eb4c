//! The running total of `used_memory`, and the limits on it.

use super::memory::{CommandSet, propagated_bytes};
use super::{Among, Keyspace};
use crate::command::{Command, Key};
use crate::server::Settings;
use crate::units::Nanos;

impl Keyspace {
    /// The memory that is not keys or tables.
    pub(super) fn fixed_memory(&self) -> u64 {
        let Settings { costs, clients, other_memory, .. } = &self.settings;
        let cluster = if self.clustered { costs.cluster_bytes } else { 0 };
        // Replication takes a connection, on which one more command runs.
        let link = u64::from(self.replicated);
        let backlog = if self.replicated { self.backlog.bytes(&self.settings) } else { 0 };
        costs.empty_server_bytes
            + cluster
            + backlog
            + (clients - 1 + link) * costs.client_bytes
            + (self.commands_run.count() + link) * costs.command_histogram_bytes
            + other_memory
    }

    fn change_fixed_memory(&mut self, change: impl FnOnce(&mut Self)) {
        self.used_memory -= self.fixed_memory();
        change(self);
        self.used_memory += self.fixed_memory();
        self.note_memory();
    }

    /// Follows a command that the server has not refused.
    #[inline(always)]
    pub(crate) fn note_command(&mut self, db: u16, command: &Command) {
        let commands = CommandSet::of(command, db);
        if !self.commands_run.includes(commands) {
            self.allocate_histograms(commands);
        }
    }

    #[cold]
    fn allocate_histograms(&mut self, commands: CommandSet) {
        self.change_fixed_memory(|keyspace| keyspace.commands_run.add(commands));
    }

    /// Writes a command that has taken effect to the backlog, if there are replicas.
    #[inline(always)]
    pub(crate) fn propagate(&mut self, db: u16, key: Key, command: &Command) {
        if self.journal.is_some()
            && let Some(bytes) = propagated_bytes(command, key)
        {
            let bytes =
                if self.exact.has(key.group) { bytes.div_ceil(self.settings.scale) } else { bytes };
            let offset = self.backlog.offset_after(db, bytes);
            self.write_backlog_up_to(offset);
        }
    }

    #[inline(never)]
    pub(crate) fn write_backlog_up_to(&mut self, offset: u64) {
        self.change_fixed_memory(|it| it.backlog.write_up_to(offset, &it.settings));
    }

    /// Drops what a new process has yet to allocate.
    pub(crate) fn reset_fixed_memory(&mut self) {
        self.change_fixed_memory(|keyspace| {
            keyspace.backlog.clear();
            keyspace.commands_run = CommandSet::default();
        });
    }

    /// Takes what the background thread has freed by now out of `used_memory`.
    #[inline]
    pub(crate) fn collect_freed(&mut self) {
        if self.freeing.pending_bytes > 0 {
            self.used_memory -= self.freeing.collect(self.clock.now());
        }
    }

    #[inline]
    pub(crate) fn used_memory(&self) -> u64 {
        self.used_memory
    }

    /// The bytes above `maxmemory`.
    #[inline]
    pub(crate) fn excess_memory(&self) -> u64 {
        self.used_memory.saturating_sub(self.memory_limit)
    }

    #[inline]
    pub(crate) fn has_excess_keys(&self) -> bool {
        self.counted_len(Among::AllKeys) > self.key_limit
    }

    #[inline]
    pub(crate) fn is_over_limit(&self) -> bool {
        (self.used_memory > self.memory_limit) | self.has_excess_keys()
    }

    /// Makes room on the host for twice a shard's keys, or for as many as the limits will let in.
    #[cold]
    pub(super) fn grow_host_table(&mut self, shard: usize) {
        let keys = self.len(Among::AllKeys) as f64;
        let by_memory = self.memory_limit.saturating_sub(self.fixed_memory()) as f64
            / (self.used_memory - self.fixed_memory()).max(1) as f64;
        let headroom = by_memory.min(self.key_limit as f64 / keys);
        // A table that eviction will keep full is worth a longer leap.
        let factor = if headroom < 12.0 && self.shards.count() == 1 {
            (1.01 * headroom).max(1.25)
        } else {
            2.0
        };
        self.shards[shard].keys.grow(factor);
    }

    #[inline]
    pub(super) fn note_memory(&mut self) {
        self.memory_peak = self.memory_peak.max(self.used_memory);
    }

    /// The highest `used_memory`, and memory awaiting the background thread, since the last call.
    pub(crate) fn take_memory_peaks(&mut self) -> (u64, u64) {
        let pending_peak =
            std::mem::replace(&mut self.freeing.pending_peak, self.freeing.pending_bytes);
        (std::mem::replace(&mut self.memory_peak, self.used_memory), pending_peak)
    }

    /// Keeps `bytes` in `used_memory` until the background thread has done `work`.
    pub(crate) fn free_in_background(&mut self, bytes: u64, work: Nanos) {
        self.used_memory += bytes;
        self.freeing.hand_over(self.clock.now(), bytes, work);
    }

    /// When the background thread will next free something.
    pub(crate) fn next_background_free(&self) -> Nanos {
        self.freeing.next_done()
    }
}
