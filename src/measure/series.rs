//! The columns of `timeseries.csv`.

use super::Count::{self, *};
use super::metric::Formula;
use super::totals::{share, sum};
use super::{Metric, Row, Sample, Table, Worse};
use crate::units::Unit::{self, Bytes, Millis, PerSecond, Percent, Seconds, Share};

/// A sample and the one before it.
pub(crate) struct Interval<'a> {
    pub start: &'a Sample,
    pub end: &'a Sample,
    /// The number of servers whose threads share the work.
    pub threads: u64,
}

impl Interval<'_> {
    pub fn row(&self) -> Row {
        SERIES.row(|metric| match metric.formula {
            Formula::Series(formula) => formula(self),
            Formula::Summary(_) => None,
        })
    }

    fn total<const N: usize>(&self, of: [Count; N]) -> Option<f64> {
        Some(sum(&self.end.totals, of) as f64)
    }

    fn total_ms(&self, of: Count) -> Option<f64> {
        Some(self.end.totals[of] as f64 / 1e6)
    }

    /// A figure that only a modelled allocator has.
    fn resident(&self, bytes: u64) -> Option<f64> {
        (self.end.levels.used_memory_rss > 0).then_some(bytes as f64)
    }

    fn added(&self, count: Count) -> u64 {
        self.end.totals[count].saturating_sub(self.start.totals[count])
    }

    fn per_second(&self, added: u64) -> Option<f64> {
        Some(share(added, self.end.at - self.start.at)? * 1e9)
    }

    fn cpu_percent(&self, nanos: Count) -> Option<f64> {
        // Timers that a long eviction cancels are all counted in the interval in which it begins.
        let share = share(self.added(nanos), (self.end.at - self.start.at) * self.threads)?;
        Some(share.min(1.0) * 100.0)
    }

    fn latency_ms(&self, share: f64) -> Option<f64> {
        Some(self.end.latency.quantile(share)? / 1e6)
    }
}

const fn metric(
    name: &'static str,
    label: &'static str,
    unit: Unit,
    about: &'static str,
    formula: fn(&Interval) -> Option<f64>,
) -> Metric {
    Metric::new(name, label, unit, about, Formula::Series(formula))
}

/// The metrics of one sample: levels, running totals, then figures of the interval that it ends.
#[rustfmt::skip]
pub static SERIES: Table = Table { metrics: &[
    metric("time_s", "Time", Seconds, "Time of the reading",
        |i| Some(i.end.at as f64 / 1e9)).worse(Worse::Different),
    metric("keys", "Keys", Unit::Count, "Keys in memory, stale ones included",
        |i| Some(i.end.levels.keys as f64)).worse(Worse::Different),
    metric("keys_with_ttl", "Keys with a TTL", Unit::Count, "Keys that have an expire time",
        |i| Some(i.end.levels.keys_with_ttl as f64)).worse(Worse::Different),
    metric("stale_keys", "Stale keys", Unit::Count, "Keys past their expire time that are still in memory",
        |i| Some(i.end.levels.stale_keys as f64)),
    metric("stale_bytes", "Stale memory", Bytes, "Memory that removing the stale keys and hash fields would free",
        |i| Some(i.end.levels.stale_bytes as f64)),
    metric("used_memory", "Used memory", Bytes, "INFO's `used_memory`",
        |i| Some(i.end.levels.used_memory as f64)),
    metric("data_bytes", "Data memory", Bytes, "Keys, values and their tables: what a flush would free",
        |i| Some(i.end.levels.data_bytes as f64)),
    metric("allocator_active", "Active memory", Bytes, "INFO's `allocator_active`: the allocator's pages that hold anything",
        |i| i.resident(i.end.levels.allocator_active)),
    metric("used_memory_rss", "Resident memory", Bytes, "INFO's `used_memory_rss`: what the process takes of the machine",
        |i| i.resident(i.end.levels.used_memory_rss)),
    metric("cow_bytes", "Copied by bgsave", Bytes, "INFO's `rdb_last_cow_size`: the pages that the last finished bgsave made the system copy",
        |i| i.resident(i.end.levels.cow_bytes)),
    metric("lazyfree_pending_bytes", "Awaiting free", Bytes, "Memory that waits for the background thread",
        |i| Some(i.end.levels.lazyfree_bytes as f64)).full_size_only(),
    metric("replica_stale_bytes", "Replicas' stale memory", Bytes, "Stale memory on all replicas",
        |i| Some(i.end.replica_stale_bytes? as f64)),
    metric("expired_stale_perc", "Estimated stale share", Percent, "Active expiry's own estimate: INFO's `expired_stale_perc`",
        |i| Some(i.end.stale_estimate? * 100.0)).full_size_only(),

    metric("expired_keys", "Expired keys", Unit::Count, "Keys expired so far",
        |i| i.total([ExpiredActive, ExpiredLazy])).worse(Worse::Different),
    metric("expired_fields", "Expired fields", Unit::Count, "Hash fields expired so far",
        |i| i.total([ExpiredFields])).worse(Worse::Different),
    metric("evicted_keys", "Evicted keys", Unit::Count, "Keys evicted so far",
        |i| i.total([EvictedLive, EvictedStale])),
    metric("keyspace_hits", "Hits", Unit::Count, "Reads so far that found their key",
        |i| i.total([Hits])).worse(Worse::Lower),
    metric("keyspace_misses", "Misses", Unit::Count, "Reads so far that did not",
        |i| i.total([Misses])),
    metric("rejected_writes", "Refused writes", Unit::Count, "Writes refused so far for lack of memory",
        |i| i.total([RejectedWrites])),
    metric("expire_cpu_ms", "Expiry CPU time", Millis, "Time spent so far on all expiry work",
        |i| i.total_ms(ExpireNanos)),
    metric("expire_cycle_cpu_ms", "Active expiry time", Millis, "Active expiry's part: INFO's `expire_cycle_cpu_milliseconds`",
        |i| i.total_ms(CycleNanos)),
    metric("evict_cpu_ms", "Eviction CPU time", Millis, "Time spent so far on eviction",
        |i| i.total_ms(EvictNanos)),
    metric("expired_time_cap_reached_count", "Cycle time-outs", Unit::Count, "Active expiry cycles so far that ran out of time, as in INFO",
        |i| i.total([CycleTimeouts])).full_size_only(),

    metric("ops_per_s", "Throughput", PerSecond, "Commands served in the interval, refills included",
        |i| i.per_second((i.added(Requests) + i.added(Refills)).saturating_sub(i.added(Unserved)))).worse(Worse::Lower),
    metric("misses_per_s", "Miss rate", PerSecond, "Misses in the interval",
        |i| i.per_second(i.added(Misses))),
    metric("expire_cpu_pct", "Expiry CPU", Percent, "Share of the interval spent on expiry",
        |i| i.cpu_percent(ExpireNanos)),
    metric("hit_rate", "Hit rate", Share, "Hits per read in the interval",
        |i| share(i.added(Hits), i.added(Hits) + i.added(Misses))).worse(Worse::Lower),
    metric("fresh_hit_rate", "Fresh hit rate", Share, "The same, counting a hit on a stale key as a miss",
        |i| share(i.added(Hits).saturating_sub(i.added(StaleReads)), i.added(Hits) + i.added(Misses))).worse(Worse::Lower),
    metric("latency_p99_ms", "Latency p99", Millis, "99th percentile of waiting plus service in the interval",
        |i| i.latency_ms(0.99)).full_size_only(),
    metric("latency_max_ms", "Worst latency", Millis, "The slowest request of the interval",
        |i| i.latency_ms(1.0)).full_size_only(),
] };
