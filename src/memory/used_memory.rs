//! The running total of `used_memory`, and the parts of it that are not keys or dicts.

use super::backlog::Backlog;
use super::histograms::CommandSet;
use super::lazyfree::FreeingThread;
use super::shapes::{ExactGroups, Shapes};
use super::{Resident, Sizer};
use crate::command::{COMMANDS, CommandSpec};
use crate::server::Settings;
use crate::units::Nanos;

/// The highest levels of some period.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct MemoryPeaks {
    pub used: u64,
    pub data: u64,
    /// What awaited the background thread.
    pub lazyfree: u64,
    pub resident: Resident,
}

impl MemoryPeaks {
    /// The peaks of this period and another.
    pub fn max(self, other: Self) -> Self {
        Self {
            used: self.used.max(other.used),
            data: self.data.max(other.data),
            lazyfree: self.lazyfree.max(other.lazyfree),
            resident: self.resident.with(other.resident, u64::max),
        }
    }

    /// Adds another server's.
    pub fn add(&mut self, other: Self) {
        self.used += other.used;
        self.data += other.data;
        self.lazyfree += other.lazyfree;
        self.resident = self.resident.with(other.resident, u64::saturating_add);
    }
}

#[derive(Debug)]
pub(crate) struct Memory {
    used: u64,
    /// The highest `used` since the last change to what is not data.
    peak: u64,
    /// The highest levels from when they were last taken until that change.
    earlier_peaks: MemoryPeaks,
    /// `maxmemory`, or `u64::MAX` for no limit.
    pub limit: u64,
    /// The part of `used` that an empty server has too.
    overhead: u64,
    /// What each of the two strategies keeps apart from the keys.
    state_bytes: [u64; 2],
    pub shapes: Shapes,
    pub freeing: FreeingThread,
    pub backlog: Backlog,
    commands_run: CommandSet,
    calls_run: [bool; COMMANDS.len()],
    clustered: bool,
    /// Whether it has replicas or is one.
    replicated: bool,
}

impl Memory {
    pub fn new(sizer: Sizer, exact: ExactGroups, clustered: bool, replicated: bool) -> Self {
        Self {
            used: 0,
            peak: 0,
            earlier_peaks: MemoryPeaks::default(),
            limit: u64::MAX,
            overhead: 0,
            state_bytes: [0; 2],
            shapes: Shapes::new(sizer, exact),
            freeing: FreeingThread::default(),
            backlog: Backlog::default(),
            commands_run: CommandSet::default(),
            calls_run: [false; COMMANDS.len()],
            clustered,
            replicated,
        }
    }

    #[inline(always)]
    pub fn used(&self) -> u64 {
        self.used
    }

    /// Keys, values and their dicts: what a flush would free.
    pub fn data(&self) -> u64 {
        self.used - self.overhead - self.freeing.pending_bytes
    }

    /// Makes a change to what is not data. Between two of those, data peaks when `used` does, so
    /// allocations need follow only one peak.
    fn change_non_data(&mut self, change: impl FnOnce(&mut Self)) {
        let lazyfree = self.freeing.pending_bytes;
        let data = self.peak - self.overhead - lazyfree;
        self.earlier_peaks = self.earlier_peaks.max(MemoryPeaks {
            used: self.peak,
            data,
            lazyfree,
            ..MemoryPeaks::default()
        });
        change(self);
        self.peak = self.used;
    }

    #[inline(always)]
    pub fn allocate(&mut self, bytes: u64) {
        self.used += bytes;
        self.peak = self.peak.max(self.used);
    }

    #[inline(always)]
    pub fn free(&mut self, bytes: u64) {
        self.used -= bytes;
    }

    #[inline(always)]
    pub fn resize(&mut self, old_bytes: u64, new_bytes: u64) {
        self.free(old_bytes);
        self.allocate(new_bytes);
    }

    #[inline(always)]
    pub fn set_state_bytes(&mut self, strategy: usize, bytes: u64) {
        self.resize(self.state_bytes[strategy], bytes);
        self.state_bytes[strategy] = bytes;
    }

    /// By what factor the keys and dicts could grow before they reach the limit.
    pub fn headroom(&self) -> f64 {
        self.limit.saturating_sub(self.overhead) as f64 / (self.used - self.overhead).max(1) as f64
    }

    /// Works out the overhead again, after something that it depends on has changed.
    pub fn update_overhead(&mut self, settings: &Settings) {
        let Settings { costs, clients, other_memory, .. } = settings;
        let cluster = if self.clustered { costs.cluster_bytes } else { 0 };
        // Replication takes a connection, on which one more command runs.
        let link = u64::from(self.replicated);
        let backlog = if self.replicated || settings.keeps_backlog {
            self.backlog.bytes(settings)
        } else {
            0
        };
        let calls = self.calls_run.iter().filter(|&&has_run| has_run).count() as u64;
        let histograms = (self.commands_run.count() + calls + link) * costs.command_histogram_bytes;
        let overhead = costs.empty_server_bytes
            + cluster
            + backlog
            + (clients - 1 + link) * costs.client_bytes
            + histograms.max(settings.histogram_memory)
            + other_memory;
        self.change_non_data(|memory| {
            memory.resize(memory.overhead, overhead);
            memory.overhead = overhead;
        });
    }

    /// Allocates a command's latency histogram, if this is the first time that it runs.
    #[inline(always)]
    pub fn note_command(&mut self, db: u16, command: CommandSet, settings: &Settings) {
        if !self.commands_run.includes(command) {
            self.allocate_histograms(command, settings);
        }
        if db != 0 {
            self.note_select(settings);
        }
    }

    #[inline(never)]
    fn note_select(&mut self, settings: &Settings) {
        self.note_command(0, CommandSet::SELECT, settings);
    }

    /// The same for a command that is known by its name.
    #[inline]
    pub fn note_call(&mut self, spec: &'static CommandSpec, settings: &Settings) {
        if !std::mem::replace(&mut self.calls_run[spec.index()], true) {
            self.update_overhead(settings);
        }
    }

    #[cold]
    fn allocate_histograms(&mut self, commands: CommandSet, settings: &Settings) {
        self.commands_run.add(commands);
        self.update_overhead(settings);
    }

    #[inline(never)]
    pub fn write_backlog_up_to(&mut self, offset: u64, settings: &Settings) {
        self.backlog.write_up_to(offset, settings);
        self.update_overhead(settings);
    }

    /// Drops what a new process has yet to allocate.
    pub fn restart(&mut self, settings: &Settings) {
        self.backlog.clear();
        (self.commands_run, self.calls_run) = (CommandSet::default(), [false; COMMANDS.len()]);
        self.update_overhead(settings);
    }

    /// Keeps `bytes` in `used_memory` until the background thread has done `work`.
    pub fn free_in_background(&mut self, now: Nanos, bytes: u64, work: Nanos) {
        self.change_non_data(|memory| {
            memory.allocate(bytes);
            memory.freeing.hand_over(now, bytes, work);
        });
    }

    /// Takes what the background thread has freed by `now` out of `used_memory`.
    #[inline(always)]
    pub fn collect_freed(&mut self, now: Nanos) {
        if self.freeing.pending_bytes > 0 {
            self.change_non_data(|memory| memory.used -= memory.freeing.collect(now));
        }
    }

    /// The highest levels since the last call.
    pub fn take_peaks(&mut self) -> MemoryPeaks {
        self.change_non_data(|_| ());
        std::mem::take(&mut self.earlier_peaks)
    }
}
