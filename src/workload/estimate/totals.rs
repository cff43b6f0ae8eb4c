//! The levels and rates of INFO that an estimate rests on, summed over the nodes.

use std::collections::BTreeMap;

use crate::workload::info::{Counter, ServerInfo, Snapshot};

/// The standard deviations by which a count must rise to be growing.
const DEVIATIONS: f64 = 3.0;
/// What a command and a key's name take on the wire, without a value.
const COMMAND_BYTES: f64 = 50.0;
/// Clients' buffers and tables move memory by this much, or by this share of it.
const MEMORY_NOISE: (f64, f64) = (512.0 * 1024.0, 0.05);

/// What all nodes report. Rates are for each second, and levels are the latest.
#[derive(Debug, Default)]
pub(super) struct Totals {
    pub nodes: f64,
    pub is_cluster: bool,
    pub databases: BTreeMap<u16, Keyspace>,
    pub used_memory: f64,
    /// The backlog and the scripts.
    pub buffers: f64,
    pub memory_growth: f64,
    pub hits: f64,
    pub misses: f64,
    /// None if it is not counted, as on a replica.
    pub expired: Option<f64>,
    pub evicted: f64,
    pub commands: Option<f64>,
    pub input_bytes: Option<f64>,
    /// The share of stale keys among those that the active cycle has lately looked at.
    pub stale_share: Option<f64>,
    /// The active cycles that ran out of time.
    pub timeouts: f64,
    pub uptime: f64,
    /// The seconds between two replies.
    pub interval: Option<f64>,
}

/// One database.
#[derive(Debug, Default, Clone)]
pub(super) struct Keyspace {
    pub lasting: f64,
    pub expiring: f64,
    /// The mean seconds left to the live ones of those.
    pub left: Option<f64>,
    pub lasting_growth: f64,
    pub expiring_growth: f64,
    /// Strings by their length and collections by their items, each under a power of two.
    pub strings: BTreeMap<u64, f64>,
    pub collections: BTreeMap<u64, f64>,
}

impl Totals {
    pub fn of(info: &ServerInfo) -> Self {
        let nodes = info.nodes();
        let sum = |of: &dyn Fn(&ServerInfo) -> Option<f64>| {
            nodes.iter().filter_map(of).reduce(|a, b| a + b)
        };
        let level = |name| sum(&|node| node.latest().number(name)).unwrap_or(0.0);
        let rate = |counter| sum(&|node| node.rate(counter));
        let count = nodes.len() as f64;
        let memory = |reply: &Snapshot| reply.used_memory() as f64;
        let mut totals = Self {
            nodes: count,
            is_cluster: info.first.is_cluster_node(),
            databases: BTreeMap::new(),
            used_memory: nodes.iter().map(|node| memory(node.latest())).sum(),
            buffers: level("mem_replication_backlog") + level("used_memory_scripts"),
            memory_growth: sum(&|it| Some((memory(it.latest()) - memory(&it.first)) / it.span()?))
                .unwrap_or(0.0),
            hits: rate(Counter::Hits).unwrap_or(0.0),
            misses: rate(Counter::Misses).unwrap_or(0.0),
            expired: sum(&|it| it.rate(Counter::Expired).filter(|_| !it.latest().is_replica())),
            evicted: rate(Counter::Evicted).unwrap_or(0.0),
            commands: rate(Counter::Commands),
            input_bytes: sum(&|node| rate_of(node, "total_net_input_bytes")),
            stale_share: sum(&stale_share).map(|share| share / count),
            timeouts: sum(&|it| rate_of(it, "expired_time_cap_reached_count")).unwrap_or(0.0),
            uptime: sum(&|node| node.latest().uptime()).unwrap_or(0.0) / count,
            interval: nodes.iter().find_map(|node| node.last.as_ref().and(node.span())),
        };
        nodes.iter().for_each(|node| totals.add_databases(node));
        totals.databases.retain(|_, db| db.lasting + db.expiring >= 1.0);
        totals
    }

    fn add_databases(&mut self, node: &ServerInfo) {
        let removed = [Counter::Expired, Counter::Evicted].map(|it| node.count(it).unwrap_or(0));
        let noise = DEVIATIONS * (2.0 * (removed[0] as f64 + removed[1] as f64)).sqrt();
        let growth = |before: u64, now: u64| {
            let gained = now as f64 - before as f64;
            let span = node.span().filter(|_| node.first.keys().is_some() && gained > noise);
            span.map_or(0.0, |span| gained / span)
        };
        for line in node.latest().databases() {
            let before = node.first.databases().iter().find(|it| it.number == line.number);
            let (keys, expires) = before.map_or((0, 0), |it| (it.keys, it.expires));
            let (lasting, expiring) = (line.keys.saturating_sub(line.expires), line.expires as f64);
            let db = self.databases.entry(line.number).or_default();
            if let Some(left) = line.avg_ttl.map(|ms| ms / 1e3) {
                let known = db.left.unwrap_or(left);
                db.left =
                    Some(known + (left - known) * expiring / (db.expiring + expiring).max(1.0));
            }
            db.lasting += lasting as f64;
            db.expiring += expiring;
            db.lasting_growth += growth(keys.saturating_sub(expires), lasting);
            db.expiring_growth += growth(expires, line.expires);
            let histogram = |name| node.latest().text(&format!("db{}_distrib_{name}", line.number));
            add_bins(&mut db.strings, histogram("strings_sizes"));
            for name in ["lists_items", "sets_items", "zsets_items", "hashes_items"] {
                add_bins(&mut db.collections, histogram(name));
            }
        }
    }

    /// The keys that are gained each second.
    pub fn key_growth(&self) -> f64 {
        self.databases.values().map(|it| it.lasting_growth + it.expiring_growth).sum()
    }

    /// The bytes a second that memory clearly gains beyond those of new keys.
    pub fn value_growth(&self) -> f64 {
        let keys: f64 = self.databases.values().map(|it| it.lasting + it.expiring).sum();
        let beyond = self.memory_growth - self.key_growth() * self.used_memory / keys.max(1.0);
        let noise = MEMORY_NOISE.0.max(MEMORY_NOISE.1 * self.used_memory);
        let is_clear = self.evicted == 0.0 && beyond * self.interval.unwrap_or(0.0) > noise;
        if is_clear { beyond } else { 0.0 }
    }

    /// The commands that are not reads, which is the most that can be writes.
    pub fn writes(&self) -> Option<f64> {
        Some((self.commands? - self.hits - self.misses).max(0.0))
    }

    /// The bytes of values that clients send.
    pub fn written_bytes(&self) -> Option<f64> {
        let input = self.input_bytes?;
        Some((input - COMMAND_BYTES * self.commands?).max(0.1 * input))
    }
}

fn rate_of(node: &ServerInfo, field: &str) -> Option<f64> {
    let before = if node.last.is_some() { node.first.number(field)? } else { 0.0 };
    Some((node.latest().number(field)? - before).max(0.0) / node.span()?)
}

/// The server's figure follows only its last few seconds, so both replies count.
fn stale_share(node: &ServerInfo) -> Option<f64> {
    let share = |reply: &Snapshot| Some(reply.number("expired_stale_perc")?.min(100.0) / 100.0);
    let latest = share(node.latest())?;
    let is_alike = |first: &f64| (first - latest).abs() < 0.1;
    Some(share(&node.first).filter(is_alike).map_or(latest, |first| first.midpoint(latest)))
}

/// Reads a histogram of `INFO keysizes`, such as `512=1786,1K=587`.
fn add_bins(bins: &mut BTreeMap<u64, f64>, text: Option<&str>) {
    let bin = |part: &str| {
        let (label, keys) = part.split_once('=')?;
        let shift =
            label.chars().last().and_then(|it| "KMG".find(it)).map_or(0, |at| 10 * (at + 1));
        let least: u16 = label.trim_end_matches(['K', 'M', 'G']).parse().ok()?;
        Some((u64::from(least) << shift, keys.parse::<u64>().ok().filter(|&keys| keys > 0)?))
    };
    for (least, keys) in text.unwrap_or_default().split(',').filter_map(bin) {
        *bins.entry(least).or_default() += keys as f64;
    }
}
