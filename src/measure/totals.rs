//! The raw figures of a run, from which metrics are worked out.

use enum_map::{Enum, EnumMap};

use super::{Growth, SparseHistogram};
use crate::units::Nanos;

/// Something that only adds up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub(crate) enum Count {
    Requests,
    Hits,
    Misses,
    StaleReads,
    /// Never read: the metric is the misses that the next three leave over. Counting it spares
    /// each miss a branch.
    MissesOfUnwritten,
    MissesOfExpired,
    MissesOfEvicted,
    MissesOfDeleted,
    Refills,
    Created,
    Deleted,
    ExpiredActive,
    ExpiredLazy,
    ExpiredFields,
    ExpiredOnTime,
    /// Keys whose deadline passed, and which expired late or not at all.
    NotExpiredOnTime,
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
    DefragNanos,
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
    /// Active defragmentation.
    Defrag,
}

/// The highest that something has been, and when it first was.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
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
    pub data_bytes: u64,
    pub lazyfree_bytes: u64,
    /// These are 0 for an allocator that is not modelled.
    pub allocator_active: u64,
    pub used_memory_rss: u64,
    pub cow_bytes: u64,
    /// Known only at the end.
    pub pinned_bytes: u64,
}

impl Levels {
    pub fn add(&mut self, other: &Self) {
        self.keys += other.keys;
        self.keys_with_ttl += other.keys_with_ttl;
        self.stale_keys += other.stale_keys;
        self.stale_bytes += other.stale_bytes;
        self.used_memory += other.used_memory;
        self.data_bytes += other.data_bytes;
        self.lazyfree_bytes += other.lazyfree_bytes;
        self.allocator_active += other.allocator_active;
        self.used_memory_rss += other.used_memory_rss;
        self.cow_bytes += other.cow_bytes;
        self.pinned_bytes += other.pinned_bytes;
    }
}

/// The highest figures of a server's memory as the system sees it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ResidentPeaks {
    pub allocator_active: u64,
    pub used_memory_rss: u64,
    pub cow_bytes: u64,
    pub needed: u64,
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
pub(crate) struct Totals {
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
    pub data_bytes_peak: u64,
    pub lazyfree_bytes_peak: u64,
    /// None for an allocator that is not modelled.
    pub resident_peak: Option<ResidentPeaks>,
    /// The most deadlines that passed in one second. None for a group that is not followed.
    pub wave: Option<Peak>,
    /// The busiest second of any wave that stands out from the turnover around it.
    pub shared_deadline: Peak,
    /// None if the run is too short to tell.
    pub growth: Option<Growth>,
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
    /// Seconds that the live keys with a TTL have left at the end.
    pub ttl_left: SparseHistogram,
}

/// `part / whole`, unless there is no whole.
pub(super) fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// The sum of some counts.
pub(super) fn sum<const N: usize>(counts: &Counts, of: [Count; N]) -> u64 {
    of.iter().map(|&count| counts[count]).sum()
}

pub(crate) fn add_counts(counts: &mut Counts, more: &Counts) {
    counts.iter_mut().for_each(|(count, value)| *value += more[count]);
}

/// The mean of two servers' estimates, weighted by their keys with a TTL.
fn joint_estimate(
    (a, of_a): (Option<f64>, &Levels),
    (b, of_b): (Option<f64>, &Levels),
) -> Option<f64> {
    let weight = share(of_a.keys_with_ttl, of_a.keys_with_ttl + of_b.keys_with_ttl).unwrap_or(0.5);
    a.zip(b).map(|(a, b)| a * weight + b * (1.0 - weight)).or(a).or(b)
}

impl Sample {
    /// Adds another server's sample of the same instant.
    pub fn add(&mut self, other: &Self) {
        self.stale_estimate = joint_estimate(
            (self.stale_estimate, &self.levels),
            (other.stale_estimate, &other.levels),
        );
        self.levels.add(&other.levels);
        self.replica_stale_bytes = self
            .replica_stale_bytes
            .into_iter()
            .chain(other.replica_stale_bytes)
            .reduce(|a, b| a + b);
        add_counts(&mut self.totals, &other.totals);
        self.latency.merge(&other.latency);
    }
}

impl Totals {
    /// Adds another server or group. Peaks of levels are summed, which bounds the joint peak.
    pub fn add(&mut self, other: &Self) {
        self.stale_estimate =
            joint_estimate((self.stale_estimate, &self.end), (other.stale_estimate, &other.end));
        self.threads += other.threads;
        add_counts(&mut self.counts, &other.counts);
        self.end.add(&other.end);
        let peaks = self.stale_bytes_peak.zip(other.stale_bytes_peak);
        self.stale_bytes_peak =
            peaks.map(|(a, b)| Peak { value: a.value + b.value, at: a.max(b).at });
        self.stale_keys_peak = self.stale_keys_peak.zip(other.stale_keys_peak).map(|(a, b)| a + b);
        self.stale_bytes_mean =
            self.stale_bytes_mean.zip(other.stale_bytes_mean).map(|(a, b)| a + b);
        self.stale_keys_mean = self.stale_keys_mean.zip(other.stale_keys_mean).map(|(a, b)| a + b);
        self.replica_stale_bytes_peak =
            self.replica_stale_bytes_peak.max(other.replica_stale_bytes_peak);
        self.misses_per_second_peak += other.misses_per_second_peak;
        self.first_rejected_write =
            self.first_rejected_write.into_iter().chain(other.first_rejected_write).min();
        self.backlog = self.backlog.max(other.backlog);
        self.stalls.iter_mut().for_each(|(cause, stall)| *stall = other.stalls[cause].max(*stall));
        self.latency.merge(&other.latency);
        self.expiry_lag.merge(&other.expiry_lag);
        self.idle_at_eviction.merge(&other.idle_at_eviction);
        self.ttl_left.merge(&other.ttl_left);
        self.growth = self.growth.into_iter().chain(other.growth).reduce(Growth::plus);
    }
}
