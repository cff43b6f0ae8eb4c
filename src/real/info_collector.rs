//! Reads INFO from every node, and puts it into the simulator's own metrics.

use std::collections::HashMap;

use super::connection::{Info, READS};
use super::servers::RealServers;
use crate::Result;
use crate::measure::{Measurements, Row, SERIES, SUMMARY};
use crate::server::Allocator;
use crate::units::Nanos;

/// Metrics by name. One that is absent was not measured.
pub(super) type MetricValues = HashMap<&'static str, f64>;

const CPU_SECONDS: &str = "cpu_s";
/// The time that child processes have taken, which no metric has.
pub(super) const CHILD_CPU_SECONDS: &str = "child_cpu_s";

/// Running totals, and the fields of INFO that add to each.
const TOTALS: [(&str, &str); 10] = [
    ("expired_keys", "expired_keys"),
    ("evicted_keys", "evicted_keys"),
    (READS[0], READS[0]),
    (READS[1], READS[1]),
    ("expire_cycle_cpu_ms", "expire_cycle_cpu_milliseconds"),
    ("expired_time_cap_reached_count", "expired_time_cap_reached_count"),
    (CPU_SECONDS, "used_cpu_user"),
    (CPU_SECONDS, "used_cpu_sys"),
    (CHILD_CPU_SECONDS, "used_cpu_user_children"),
    (CHILD_CPU_SECONDS, "used_cpu_sys_children"),
];

/// The levels above `used_memory`, which INFO and the metrics name alike.
pub(super) const RESIDENT: [&str; 2] = ["allocator_active", "used_memory_rss"];
const LAST_COPIED: &str = "rdb_last_cow_size";

#[derive(Default)]
struct NodeCounters {
    latest: Info,
    /// What the last snapshot copied. One from before time zero, for a replica, does not count.
    cow_bytes: f64,
    totals: MetricValues,
}

/// Keeps totals that outlast restarts and follow the primaries through failovers.
pub(super) struct InfoCollector {
    nodes: Vec<NodeCounters>,
    /// What nodes did while they were primaries.
    totals: MetricValues,
    /// Figures of the whole run, which others may add to.
    pub summary: MetricValues,
    series: Vec<Row>,
}

impl InfoCollector {
    /// Counts from now.
    pub fn new(servers: &mut RealServers) -> Result<Self> {
        let nodes = servers.nodes.iter_mut().map(|node| {
            Ok(NodeCounters { latest: node.connection().info()?, ..NodeCounters::default() })
        });
        let nodes = nodes.collect::<Result<_>>()?;
        Ok(Self {
            nodes,
            totals: MetricValues::new(),
            summary: MetricValues::new(),
            series: Vec::new(),
        })
    }

    pub fn read(&mut self, servers: &mut RealServers) -> Result<()> {
        for (node, counters) in self.nodes.iter_mut().enumerate() {
            let info = servers.nodes[node].connection().info()?;
            for (name, field) in TOTALS {
                let Some(total) = info.number(field) else { continue };
                let added = total - counters.latest.number(field).unwrap_or(0.0);
                *counters.totals.entry(name).or_default() += added;
                *self.totals.entry(name).or_default() +=
                    added * f64::from(servers.is_primary(node));
            }
            if let Some(micros) = info.number("latest_fork_usec").filter(|&micros| micros > 0.0) {
                let longest = self.summary.entry("stall_fork_ms").or_default();
                *longest = longest.max(micros / 1e3);
            }
            if info.number(LAST_COPIED) != counters.latest.number(LAST_COPIED) {
                counters.cow_bytes = info.number(LAST_COPIED).unwrap_or(0.0);
            }
            counters.latest = info;
        }
        Ok(())
    }

    /// The node's counters have started again from zero.
    pub fn restarted(&mut self, node: usize) {
        self.nodes[node].latest = Info::default();
    }

    /// The processes at these two places have changed places.
    pub fn swapped(&mut self, places: [usize; 2]) {
        let [first, second] = self.nodes.get_disjoint_mut(places).expect("they are two nodes");
        std::mem::swap(&mut first.latest, &mut second.latest);
    }

    /// Takes off a primary's hits and misses that were not the workload's.
    pub fn discount_reads(&mut self, node: usize, reads: [f64; 2]) {
        for totals in [&mut self.totals, &mut self.nodes[node].totals] {
            READS.into_iter().zip(reads).for_each(|(it, n)| *totals.entry(it).or_default() -= n);
        }
    }

    pub fn total(&self, name: &str) -> f64 {
        self.totals.get(name).copied().unwrap_or(0.0)
    }

    /// Makes a sample of the latest reading, and of what the client saw.
    pub fn add_sample(
        &mut self,
        servers: &RealServers,
        alive: Option<f64>,
        mut figures: MetricValues,
    ) {
        let primaries = || servers.shards.iter().map(|shard| &self.nodes[shard[0]].latest);
        let keys = primaries().map(|info| info.keyspace("keys")).sum();
        figures.extend(&self.totals);
        figures.extend([
            ("keys", keys),
            ("keys_with_ttl", primaries().map(|info| info.keyspace("expires")).sum()),
            ("used_memory", primaries().filter_map(|info| info.number("used_memory")).sum()),
        ]);
        if servers.settings.allocator != Allocator::Libc {
            let sum = |name| primaries().filter_map(|info| info.number(name)).sum();
            figures.extend(RESIDENT.map(|name| (name, sum(name))));
            let copied = servers.shards.iter().map(|shard| self.nodes[shard[0]].cow_bytes);
            figures.insert("cow_bytes", copied.sum());
        }
        figures.extend(alive.map(|alive| ("stale_keys", f64::max(keys - alive, 0.0))));
        self.series.push(SERIES.row(|metric| figures.get(metric.name).copied()));
    }

    /// `node_names` are the simulator's, in the order of the servers' nodes.
    pub fn finish(self, duration: Nanos, primaries: usize, node_names: &[String]) -> Measurements {
        let busy = self.total(CPU_SECONDS) * 1e11 / duration as f64 / primaries as f64;
        let mut summary = self.summary;
        summary.extend(self.totals);
        summary.insert("busy_pct", busy);
        let row = |figures: &MetricValues| SUMMARY.row(|metric| figures.get(metric.name).copied());
        let nodes = node_names.iter().zip(self.nodes).map(|(name, mut counters)| {
            counters.totals.insert("keys_end", counters.latest.keyspace("keys"));
            (name.clone(), row(&counters.totals))
        });
        let nodes = nodes.collect();
        Measurements {
            summary: row(&summary),
            series: self.series,
            checkpoints: Vec::new(),
            node_series: Vec::new(),
            node_checkpoints: Vec::new(),
            groups: Vec::new(),
            nodes,
        }
    }
}
