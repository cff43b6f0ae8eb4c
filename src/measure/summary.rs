//! The columns of `summary.csv`, `groups.csv` and `nodes.csv`.

use super::Count::{self, *};
use super::Worse::{Different, Lower};
use super::metric::Formula;
use super::totals::{share, sum};
use super::{Metric, Peak, Row, Stall, Table, Totals};
use crate::units::Unit::{self, Bytes, Millis, PerSecond, Percent, Seconds, Share};

impl Totals {
    /// The summary of a server, or of several together.
    pub fn row(&self) -> Row {
        self.row_of(|_| true)
    }

    /// The summary of a key group.
    pub fn group_row(&self) -> Row {
        self.row_of(|metric| metric.per_group)
    }

    fn row_of(&self, wanted: fn(&Metric) -> bool) -> Row {
        SUMMARY.row(|metric| match metric.formula {
            Formula::Summary(formula) if wanted(metric) => formula(self),
            _ => None,
        })
    }

    fn total<const N: usize>(&self, of: [Count; N]) -> Option<f64> {
        Some(sum(&self.counts, of) as f64)
    }

    fn total_ms(&self, of: Count) -> Option<f64> {
        Some(self.counts[of] as f64 / 1e6)
    }

    fn share_of_reads(&self, reads: u64) -> Option<f64> {
        share(reads, sum(&self.counts, [Hits, Misses]))
    }

    fn cpu_percent(&self, nanos: Count) -> Option<f64> {
        Some(share(self.counts[nanos], self.span * self.threads)? * 100.0)
    }

    /// The misses of keys that left for this cause. For traces the counts are estimates, which
    /// are held to the misses that there were.
    fn misses_of(&self, cause: Count) -> u64 {
        let explained = sum(&self.counts, [MissesOfExpired, MissesOfEvicted, MissesOfDeleted]);
        let fitting = share(self.counts[Misses], explained).unwrap_or(1.0).min(1.0);
        (self.counts[cause] as f64 * fitting) as u64
    }

    fn misses_never_written(&self) -> u64 {
        let causes = [MissesOfExpired, MissesOfEvicted, MissesOfDeleted];
        self.counts[Misses].saturating_sub(causes.map(|cause| self.misses_of(cause)).iter().sum())
    }

    fn latency_ms(&self, share: f64) -> Option<f64> {
        Some(self.latency.quantile(share)? / 1e6)
    }

    fn longest_stall(&self) -> Peak {
        self.stalls.values().copied().max_by_key(|stall| stall.value).unwrap_or_default()
    }

    fn stall_ms(&self, cause: Stall) -> Option<f64> {
        Some(self.stalls[cause].value as f64 / 1e6)
    }
}

impl Peak {
    fn at_seconds(self) -> Option<f64> {
        (self.value > 0).then(|| self.at as f64 / 1e9)
    }
}

impl Stall {
    /// What caused the longest stall of a summary, if anything held the thread at all.
    pub fn longest_in(summary: &Row) -> Option<Self> {
        let longest = summary.get("longest_stall_ms").filter(|&ms| ms > 0.0);
        let causes = [
            (Self::Expiry, "stall_expiry_ms"),
            (Self::Eviction, "stall_eviction_ms"),
            (Self::Command, "stall_command_ms"),
            (Self::Fork, "stall_fork_ms"),
            (Self::Rehash, "stall_rehash_ms"),
            (Self::Restart, "stall_restart_ms"),
            (Self::Defrag, "stall_defrag_ms"),
        ];
        longest?;
        causes.into_iter().find(|(_, name)| summary.get(name) == longest).map(|(cause, _)| cause)
    }
}

const fn metric(
    name: &'static str,
    label: &'static str,
    unit: Unit,
    about: &'static str,
    formula: fn(&Totals) -> Option<f64>,
) -> Metric {
    Metric::new(name, label, unit, about, Formula::Summary(formula))
}

/// The metrics of a whole run, less its warm-up.
#[rustfmt::skip]
pub static SUMMARY: Table = Table { metrics: &[
    metric("requests", "Requests", Unit::Count, "Requests from clients, without the writes that refill misses",
        |t| t.total([Requests])).per_group().worse(Different),
    metric("unserved_requests", "Unserved", Unit::Count, "Requests that met a server that was down, or still waited at the end",
        |t| t.total([Unserved])).per_group(),
    metric("refills", "Refills", Unit::Count, "Writes that followed a miss or refreshed a key ahead of expiry",
        |t| t.total([Refills])).per_group(),
    metric("ops_per_s", "Throughput", PerSecond, "Commands served, refills included",
        |t| Some(share(sum(&t.counts, [Requests, Refills]).saturating_sub(t.counts[Unserved]), t.span)? * 1e9)).worse(Lower),

    metric("keyspace_hits", "Hits", Unit::Count, "Reads that found their key",
        |t| t.total([Hits])).per_group().worse(Lower),
    metric("keyspace_misses", "Misses", Unit::Count, "Reads that did not",
        |t| t.total([Misses])).per_group(),
    metric("hit_rate", "Hit rate", Share, "Hits per read, from 0 to 1",
        |t| t.share_of_reads(t.counts[Hits])).per_group().worse(Lower),
    metric("stale_reads", "Stale reads", Unit::Count, "Hits that served a key past its expire time",
        |t| t.total([StaleReads])).per_group(),
    metric("fresh_hit_rate", "Fresh hit rate", Share, "The hit rate without stale reads: the one to compare strategies by",
        |t| t.share_of_reads(t.counts[Hits].saturating_sub(t.counts[StaleReads]))).per_group().worse(Lower),
    metric("misses_never_written", "Misses: never written", Unit::Count, "Misses of keys that had never been stored",
        |t| Some(t.misses_never_written() as f64)).per_group(),
    metric("misses_expired", "Misses: expired", Unit::Count, "Misses of keys that had passed their expire time",
        |t| Some(t.misses_of(MissesOfExpired) as f64)).per_group(),
    metric("misses_evicted", "Misses: evicted", Unit::Count, "Misses of keys that had been evicted before their expire time",
        |t| Some(t.misses_of(MissesOfEvicted) as f64)).per_group(),
    metric("misses_deleted", "Misses: deleted", Unit::Count, "Misses of keys that a command or restart had removed",
        |t| Some(t.misses_of(MissesOfDeleted) as f64)).per_group(),
    metric("misses_per_s_peak", "Peak miss rate", PerSecond, "The most misses that reached the backend in one second",
        |t| Some(t.misses_per_second_peak as f64)).per_group().full_size_only(),

    metric("keys_end", "Keys at the end", Unit::Count, "Keys in memory at the end, stale ones included",
        |t| Some(t.end.keys as f64)).per_group().worse(Different),
    metric("keys_with_ttl_end", "TTL keys at the end", Unit::Count, "Keys that have an expire time",
        |t| Some(t.end.keys_with_ttl as f64)).per_group().worse(Different),
    metric("stale_keys_end", "Stale keys at the end", Unit::Count, "Keys past their expire time that are still in memory",
        |t| Some(t.end.stale_keys as f64)).per_group(),
    metric("stale_keys_peak", "Peak stale keys", Unit::Count, "The most stale keys at any millisecond",
        |t| Some(t.stale_keys_peak? as f64)).per_group(),
    metric("stale_keys_mean", "Mean stale keys", Unit::Count, "Their mean over time",
        |t| t.stale_keys_mean).per_group(),
    metric("stale_bytes_peak", "Peak stale memory", Bytes, "The most memory held by stale keys and hash fields at any millisecond",
        |t| Some(t.stale_bytes_peak?.value as f64)).per_group(),
    metric("stale_bytes_peak_at_s", "Time of peak stale memory", Seconds, "When that was",
        |t| t.stale_bytes_peak?.at_seconds()).per_group().worse(Different),
    metric("stale_bytes_mean", "Mean stale memory", Bytes, "Its mean over time",
        |t| t.stale_bytes_mean).per_group(),
    metric("used_memory_peak", "Peak memory", Bytes, "The highest `used_memory`",
        |t| Some(t.used_memory_peak as f64)),
    metric("used_memory_end", "Memory at the end", Bytes, "`used_memory` at the end",
        |t| Some(t.end.used_memory as f64)),
    metric("data_bytes_peak", "Peak data memory", Bytes, "The most memory held by keys, values and their tables. Groups share the tables by their keys",
        |t| Some(t.data_bytes_peak as f64)).per_group(),
    metric("data_bytes_end", "Data memory at the end", Bytes, "The same at the end: what a flush would free",
        |t| Some(t.end.data_bytes as f64)).per_group(),
    metric("allocator_active_peak", "Peak active memory", Bytes, "The highest `allocator_active`",
        |t| Some(t.resident_peak?.allocator_active as f64)),
    metric("allocator_active_end", "Active memory at the end", Bytes, "`allocator_active` at the end",
        |t| t.resident_peak.map(|_| t.end.allocator_active as f64)),
    metric("used_memory_rss_peak", "Peak RSS", Bytes, "The highest `used_memory_rss`",
        |t| Some(t.resident_peak?.used_memory_rss as f64)),
    metric("used_memory_rss_end", "RSS at the end", Bytes, "`used_memory_rss` at the end",
        |t| t.resident_peak.map(|_| t.end.used_memory_rss as f64)),
    metric("cow_bytes_peak", "Copied by bgsave", Bytes, "The most that a finished bgsave made the system copy",
        |t| Some(t.resident_peak?.cow_bytes as f64)),
    metric("memory_needed_bytes", "Memory needed", Bytes, "The highest sum of RSS and a bgsave's copied pages: what the machine or container must have",
        |t| Some(t.resident_peak?.needed as f64)),
    metric("pinned_bytes_end", "Pinned memory", Bytes, "The free room at the end in slabs that keys keep from being given back",
        |t| t.resident_peak.map(|_| t.end.pinned_bytes as f64)).per_group(),
    metric("defrag_cpu_ms", "Defragmentation CPU time", Millis, "Time spent on active defragmentation",
        |t| t.total_ms(DefragNanos)),
    metric("wave_keys", "Biggest wave", Unit::Count, "The most keys that reached their expire time in one second",
        |t| Some(t.wave?.value as f64)).per_group(),
    metric("wave_at_s", "Time of the biggest wave", Seconds, "When that second began",
        |t| t.wave?.at_seconds()).per_group().worse(Different),
    metric("shared_deadline_keys", "Shared expire time", Unit::Count, "The most keys due in one second that has four times the rate around it; 0 if expiry is steady",
        |t| Some(t.shared_deadline.value as f64)),
    metric("shared_deadline_at_s", "Time of the shared expire time", Seconds, "When that second began",
        |t| t.shared_deadline.at_seconds()).worse(Different),
    metric("ttl_left_p99_s", "TTL left p99", Seconds, "99th percentile of the time that live keys with a TTL have left at the end",
        |t| t.ttl_left.quantile(0.99)).per_group().worse(Different),
    metric("growth_keys_per_h", "Keys gained per hour", Unit::Count, "The trend of the keys in the last quarter of a run of 8 s or more; negative if they fall",
        |t| Some(t.growth?.keys_per_hour)).per_group(),
    metric("growth_bytes_per_h", "Growth per hour", Bytes, "The same for the memory of keys and values, without their tables",
        |t| Some(t.growth?.bytes_per_hour[2])).per_group(),
    metric("growth_steadiness", "Steadiness of growth", Share, "That memory's growth in the slowest of the last three quarters as a share of the fastest; 0 unless it grew in each",
        |t| Some(t.growth?.steadiness())).per_group().worse(Different),
    metric("gained_bytes", "Memory gained", Bytes, "Its change from the first second to about the end",
        |t| Some(t.growth?.bytes_gained)).per_group(),

    metric("created_keys", "Created keys", Unit::Count, "Keys that writes added",
        |t| t.total([Created])).per_group().worse(Different),
    metric("deleted_keys", "Deleted keys", Unit::Count, "Keys that commands removed or restarts lost",
        |t| t.total([Deleted])).per_group().worse(Different),
    metric("expired_keys", "Expired keys", Unit::Count, "Keys removed because their expire time had passed",
        |t| t.total([ExpiredActive, ExpiredLazy])).per_group().worse(Different),
    metric("expired_active", "Expired actively", Unit::Count, "Expired keys that active expiry or a timer removed",
        |t| t.total([ExpiredActive])).per_group().worse(Different),
    metric("expired_lazy", "Expired lazily", Unit::Count, "Expired keys that a command touched and so removed",
        |t| t.total([ExpiredLazy])).per_group().worse(Different),
    metric("expired_fields", "Expired fields", Unit::Count, "Hash fields removed because their expire time had passed",
        |t| t.total([ExpiredFields])).per_group().worse(Different),
    metric("expiry_lag_p50_ms", "Expiry lag p50", Millis, "Median time from expire time to removal, when the `expired` event fires",
        |t| t.expiry_lag.quantile(0.5)).per_group().censored(),
    metric("expiry_lag_p99_ms", "Expiry lag p99", Millis, "Its 99th percentile",
        |t| t.expiry_lag.quantile(0.99)).per_group().censored(),
    metric("expiry_lag_max_ms", "Worst expiry lag", Millis, "The longest",
        |t| t.expiry_lag.quantile(1.0)).per_group().censored(),
    metric("expired_on_time_rate", "Expired on time", Share, "Share of keys removed within `notify-within` of their expire time",
        |t| share(t.counts[ExpiredOnTime], sum(&t.counts, [ExpiredOnTime, NotExpiredOnTime]))).per_group().worse(Lower),
    metric("expired_events", "Expired events", Unit::Count, "`expired` events published",
        |t| t.total([ExpiredEvents])).per_group().worse(Different),
    metric("expired_stale_perc", "Estimated stale share", Percent, "Active expiry's own estimate at the end: INFO's `expired_stale_perc`",
        |t| Some(t.stale_estimate? * 100.0)).full_size_only(),
    metric("expired_time_cap_reached_count", "Cycle time-outs", Unit::Count, "Active expiry cycles that ran out of time, as in INFO",
        |t| t.total([CycleTimeouts])).full_size_only(),

    metric("evicted_keys", "Evicted keys", Unit::Count, "Keys removed to stay within the limit",
        |t| t.total([EvictedLive, EvictedStale])).per_group(),
    metric("evicted_live", "Evicted alive", Unit::Count, "Evicted keys that were still before their expire time, or without one",
        |t| t.total([EvictedLive])).per_group(),
    metric("evicted_stale", "Evicted stale", Unit::Count, "Evicted keys that were past their expire time",
        |t| t.total([EvictedStale])).per_group().worse(Different),
    metric("evicted_idle_p50_s", "Idle age at eviction", Seconds, "Median time since an evicted key's last access",
        |t| t.idle_at_eviction.quantile(0.5)).per_group().worse(Lower),
    metric("evicted_events", "Evicted events", Unit::Count, "`evicted` events published",
        |t| t.total([EvictedEvents])).per_group(),
    metric("rejected_writes", "Refused writes", Unit::Count, "Writes refused with `-OOM`",
        |t| t.total([RejectedWrites])).per_group(),
    metric("first_rejected_write_s", "First refused write", Seconds, "When the first was refused",
        |t| Some(t.first_rejected_write? as f64 / 1e9)).per_group().worse(Lower),

    metric("expire_cpu_ms", "Expiry CPU time", Millis, "Time spent on all expiry work",
        |t| t.total_ms(ExpireNanos)),
    metric("expire_cpu_pct", "Expiry CPU", Percent, "The same as a share of the run",
        |t| t.cpu_percent(ExpireNanos)),
    metric("expire_cycle_cpu_ms", "Active expiry time", Millis, "Active expiry's part: INFO's `expire_cycle_cpu_milliseconds`",
        |t| t.total_ms(CycleNanos)),
    metric("evict_cpu_ms", "Eviction CPU time", Millis, "Time spent on eviction",
        |t| t.total_ms(EvictNanos)),
    metric("busy_pct", "Thread busy", Percent, "Share of the run in which the thread worked",
        |t| t.cpu_percent(BusyNanos)).full_size_only(),
    metric("backlog_end_ms", "Backlog at the end", Millis, "How long the oldest unserved request had waited at the end; it grows under overload",
        |t| Some(t.backlog as f64 / 1e6)).full_size_only(),
    metric("latency_p50_ms", "Latency p50", Millis, "Median of waiting plus service, without the network",
        |t| t.latency_ms(0.5)).full_size_only(),
    metric("latency_p99_ms", "Latency p99", Millis, "Its 99th percentile",
        |t| t.latency_ms(0.99)).full_size_only(),
    metric("latency_max_ms", "Worst latency", Millis, "The slowest request",
        |t| t.latency_ms(1.0)).full_size_only(),
    metric("longest_stall_ms", "Longest stall", Millis, "The longest that one piece of work held the thread",
        |t| Some(t.longest_stall().value as f64 / 1e6)).full_size_only(),
    metric("longest_stall_at_s", "Time of the longest stall", Seconds, "When it began",
        |t| t.longest_stall().at_seconds()).worse(Different).full_size_only(),
    metric("stall_expiry_ms", "Longest expiry stall", Millis, "The longest active expiry cycle or run of timers",
        |t| t.stall_ms(Stall::Expiry)).full_size_only(),
    metric("stall_eviction_ms", "Longest eviction stall", Millis, "The longest run of evictions",
        |t| t.stall_ms(Stall::Eviction)).full_size_only(),
    metric("stall_command_ms", "Longest command", Millis, "The longest command, with any value that it freed",
        |t| t.stall_ms(Stall::Command)).full_size_only(),
    metric("stall_fork_ms", "Longest fork", Millis, "The longest fork for a bgsave",
        |t| t.stall_ms(Stall::Fork)).full_size_only(),
    metric("stall_rehash_ms", "Longest rehash", Millis, "The longest rehashing by cron",
        |t| t.stall_ms(Stall::Rehash)).full_size_only(),
    metric("stall_restart_ms", "Longest restart", Millis, "The longest restart",
        |t| t.stall_ms(Stall::Restart)).full_size_only(),
    metric("stall_defrag_ms", "Longest defragmentation", Millis, "The longest slice of active defragmentation",
        |t| t.stall_ms(Stall::Defrag)).full_size_only(),

    metric("lazyfreed_objects", "Freed lazily", Unit::Count, "Values handed to the background thread",
        |t| t.total([LazyFreed])).per_group().worse(Different),
    metric("lazyfree_pending_bytes_peak", "Peak awaiting free", Bytes, "The most memory that waited for it",
        |t| Some(t.lazyfree_bytes_peak as f64)).full_size_only(),
    metric("snapshots", "Snapshots", Unit::Count, "Snapshots begun",
        |t| t.total([Snapshots])).worse(Different).full_size_only(),
    metric("downtime_ms", "Downtime", Millis, "Time spent restarting",
        |t| t.total_ms(DownNanos)),
    metric("aof_del_bytes", "DELs in the AOF", Bytes, "What expiry and eviction added to the append-only file",
        |t| t.total([AofDeleteBytes])).per_group(),
    metric("replicated_dels", "DELs replicated", Unit::Count, "DELs that expiry and eviction sent to each replica",
        |t| t.total([ReplicatedDeletes])).per_group(),
    metric("replicated_del_bytes", "DEL traffic", Bytes, "Their size on the wire",
        |t| t.total([ReplicatedDeleteBytes])).per_group(),
    metric("replica_stale_bytes_peak", "Replica's peak stale memory", Bytes, "The most stale memory on any one replica",
        |t| Some(t.replica_stale_bytes_peak? as f64)),
    metric("migrated_keys", "Migrated keys", Unit::Count, "Keys that moved with their slot",
        |t| t.total([Migrated])).per_group().worse(Different),
] };
