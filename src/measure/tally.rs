//! The raw figures of a run, from which metrics are worked out.

use enum_map::{Enum, EnumMap};

use super::SparseHistogram;
use crate::units::Nanos;

/// Something that only adds up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub(crate) enum Count {
    Requests,
    Hits,
    Misses,
    StaleReads,
    MissesOfExpired,
    MissesOfEvicted,
    MissesOfDeleted,
    Refills,
    Created,
    Deleted,
    ExpiredActive,
    ExpiredLazy,
    ExpiredOnTime,
    EvictedLive,
    EvictedStale,
    RejectedWrites,
    Unserved,
    ExpiredEvents,
    EvictedEvents,
    ReplicatedDeletes,
    ReplicatedDeleteBytes,
    AofDeleteBytes,
    LazyFreed,
    Migrated,
    Snapshots,
    CycleTimeouts,
    BusyNanos,
    ExpireNanos,
    CycleNanos,
    EvictNanos,
    DownNanos,
}

pub(crate) type Counts = EnumMap<Count, u64>;

/// What held the server's thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum Stall {
    /// An expiry cycle, or timers that were due.
    Expiry,
    /// Eviction.
    Eviction,
    /// One slow command, such as KEYS or the deletion of a big key.
    Command,
    /// The fork of a snapshot.
    Fork,
    /// Cron's rehashing.
    Rehash,
    /// A restart.
    Restart,
}

/// The highest that something has been, and when it first was.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Peak {
    pub value: u64,
    pub at: Nanos,
}

impl Peak {
    #[inline]
    pub fn observe(&mut self, value: u64, at: Nanos) {
        if value > self.value {
            *self = Self { value, at };
        }
    }
}

/// What the server holds at one instant.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Levels {
    pub keys: u64,
    pub keys_with_ttl: u64,
    pub stale_keys: u64,
    pub stale_bytes: u64,
    pub used_memory: u64,
    pub lazyfree_bytes: u64,
}

impl Levels {
    pub fn add(&mut self, other: &Self) {
        self.keys += other.keys;
        self.keys_with_ttl += other.keys_with_ttl;
        self.stale_keys += other.stale_keys;
        self.stale_bytes += other.stale_bytes;
        self.used_memory += other.used_memory;
        self.lazyfree_bytes += other.lazyfree_bytes;
    }
}

/// One instant of a run, and the latencies since the sample before.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sample {
    pub at: Nanos,
    pub levels: Levels,
    /// The active cycle's own estimate of the stale share of keys with a TTL.
    pub stale_estimate: Option<f64>,
    /// The stale memory of the replicas, if there are any.
    pub replica_stale_bytes: Option<u64>,
    pub totals: Counts,
    pub latency: SparseHistogram,
}

/// The measured part of a run, for a server, a key group or several servers together.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    pub span: Nanos,
    /// The number of servers whose threads share the work.
    pub threads: u64,
    pub counts: Counts,
    pub end: Levels,
    pub stale_estimate: Option<f64>,
    /// None for a group whose stale memory is not followed.
    pub stale_bytes_peak: Option<Peak>,
    pub stale_keys_peak: Option<u64>,
    pub stale_bytes_mean: Option<f64>,
    pub stale_keys_mean: Option<f64>,
    pub replica_stale_bytes_peak: Option<u64>,
    pub used_memory_peak: u64,
    pub lazyfree_bytes_peak: u64,
    /// The most deadlines that passed in one second.
    pub wave: Peak,
    pub misses_per_second_peak: u64,
    pub first_rejected_write: Option<Nanos>,
    /// How long a request arriving at the end would have waited.
    pub backlog: Nanos,
    pub stalls: EnumMap<Stall, Peak>,
    /// Nanoseconds.
    pub latency: SparseHistogram,
    /// Milliseconds from deadline to removal.
    pub expiry_lag: SparseHistogram,
    /// Seconds since the last access.
    pub idle_at_eviction: SparseHistogram,
}

/// `part / whole`, unless there is no whole.
pub(super) fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The sum of some counts.
pub(super) fn sum<const N: usize>(counts: &Counts, of: [Count; N]) -> u64 {
    of.iter().map(|&count| counts[count]).sum()
}
