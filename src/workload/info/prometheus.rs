//! Reads redis_exporter's metrics, in Prometheus's text format, as replies to INFO.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use crate::{Error, Result};

const PREFIX: &str = "redis_";
/// The exporter's names for the fields that are read.
const FIELDS: [(&str, &str); 22] = [
    ("uptime_in_seconds", "uptime_in_seconds"),
    ("configured_hz", "configured_hz"),
    ("hz", "hz"),
    ("connected_clients", "connected_clients"),
    ("memory_used_bytes", "used_memory"),
    ("memory_used_rss_bytes", "used_memory_rss"),
    ("allocator_active_bytes", "allocator_active"),
    ("allocator_resident_bytes", "allocator_resident"),
    ("memory_used_scripts_bytes", "used_memory_scripts"),
    ("memory_max_bytes", "maxmemory"),
    ("mem_not_counted_for_eviction_bytes", "mem_not_counted_for_evict"),
    ("mem_replication_backlog_bytes", "mem_replication_backlog"),
    ("aof_enabled", "aof_enabled"),
    ("cluster_enabled", "cluster_enabled"),
    ("commands_processed_total", "total_commands_processed"),
    ("net_input_bytes_total", "total_net_input_bytes"),
    ("expired_keys_total", "expired_keys"),
    ("expired_stale_percentage", "expired_stale_perc"),
    ("expired_time_cap_reached_total", "expired_time_cap_reached_count"),
    ("evicted_keys_total", "evicted_keys"),
    ("keyspace_hits_total", "keyspace_hits"),
    ("keyspace_misses_total", "keyspace_misses"),
];
/// The labels of `redis_instance_info` that are fields.
const LABELS: [&str; 6] =
    ["redis_version", "valkey_version", "redis_mode", "run_id", "role", "maxmemory_policy"];
/// The metrics of a database, each with its part of the keyspace line and that part's unit.
const KEYSPACE: [(&str, &str, f64); 3] = [
    ("db_keys", "keys", 1.0),
    ("db_keys_expiring", "expires", 1.0),
    ("db_avg_ttl_seconds", "avg_ttl", 1e3),
];
/// The labels that tell servers apart: Prometheus's own, and those of early exporters.
const INSTANCE: [&str; 3] = ["instance", "addr", "alias"];

/// Whether `text` holds the exporter's metrics.
pub(crate) fn recognises(text: &str) -> bool {
    let names = ["memory_used_bytes", "up", "connected_clients", "commands_processed_total"];
    let mut lines = text.lines().filter_map(|line| line.trim_start().strip_prefix(PREFIX));
    lines.any(|line| line.split_once(['{', ' ']).is_some_and(|(name, _)| names.contains(&name)))
}

/// One scrape of one server.
#[derive(Default)]
struct Scrape {
    fields: BTreeMap<&'static str, String>,
    databases: BTreeMap<String, String>,
}

/// Each scrape of each server, in INFO's words. Replicas are left out if there is a primary.
pub(super) fn as_replies(text: &str) -> Result<Vec<String>> {
    let mut scrapes: BTreeMap<(String, usize), Scrape> = BTreeMap::new();
    let mut seen: HashMap<(String, &str, String), usize> = HashMap::new();
    for (line, number) in text.lines().zip(1..) {
        let Some(line) = line.trim().strip_prefix(PREFIX) else { continue };
        let (name, rest) = line.split_at(line.find(['{', ' ', '\t']).unwrap_or(line.len()));
        let field = FIELDS.iter().find(|it| it.0 == name);
        let part = KEYSPACE.iter().find(|it| it.0 == name);
        if field.is_none() && part.is_none() && name != "instance_info" {
            continue;
        }
        let (labels, value) = sample(rest).ok_or_else(|| {
            let cause = format!("`{PREFIX}{name}` lacks its number; save the metrics again");
            Error::input(cause).at(format!("line {number}"))
        })?;
        let label = |name| labels.get(name).copied().unwrap_or_default();
        let instance = INSTANCE.map(label).join(" ");
        // A series comes again for each scrape, whether scrapes or series are kept together.
        let nth = seen.entry((instance.clone(), name, label("db").to_owned())).or_default();
        let scrape = scrapes.entry((instance, *nth)).or_default();
        *nth += 1;
        if let Some((_, field)) = field {
            scrape.fields.extend(value.is_finite().then(|| (*field, value.to_string())));
        } else if let Some((_, part, unit)) = part {
            let line = scrape.databases.entry(label("db").to_owned()).or_default();
            let _ = write!(line, "{part}={},", value * unit);
        } else {
            let given = LABELS.into_iter().filter(|name| !label(name).is_empty());
            scrape.fields.extend(given.map(|name| (name, label(name).to_owned())));
        }
    }
    scrapes.retain(|_, scrape| scrape.fields.contains_key("used_memory"));
    if scrapes.is_empty() {
        return Err(Error::input(
            "these metrics have no `redis_memory_used_bytes`; save all of the exporter's \
             /metrics while `redis_up` is 1",
        ));
    }
    let is_primary = |it: &Scrape| it.fields.get("role").is_none_or(|role| role == "master");
    if scrapes.values().any(is_primary) {
        scrapes.retain(|_, scrape| is_primary(scrape));
    }
    let list = Vec::from_iter(
        scrapes.iter().map(|((instance, _), it)| (instance, it.fields.get("run_id"))),
    );
    if list.windows(2).any(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
        return Err(Error::input(
            "an instance's `run_id` changes between these scrapes; give those since its last start",
        ));
    }
    let is_sharded = list.windows(2).any(|pair| pair[0].0 != pair[1].0);
    let reply =
        |((instance, _), scrape): ((String, _), Scrape)| scrape.into_reply(&instance, is_sharded);
    Ok(scrapes.into_iter().map(reply).collect())
}

impl Scrape {
    fn into_reply(mut self, instance: &str, is_sharded: bool) -> String {
        if !instance.trim().is_empty() {
            self.fields.entry("run_id").or_insert_with(|| instance.to_owned());
        }
        if is_sharded {
            self.fields.insert("cluster_enabled", "1".to_owned());
        }
        let fields = self.fields.iter().map(|(name, value)| format!("{name}:{value}\n"));
        let databases = self.databases.iter().filter(|(_, line)| !line.contains("keys=0,"));
        let databases = databases.map(|(db, line)| format!("{db}:{line}\n"));
        let title = (!self.databases.is_empty()).then(|| "# Keyspace\n".to_owned());
        fields.chain(title).chain(databases).collect()
    }
}

/// The labels and the value that follow a metric's name. A timestamp is passed over, since the
/// server's uptime is of the same moment as its counters.
fn sample(mut rest: &str) -> Option<(HashMap<&str, &str>, f64)> {
    let mut labels = HashMap::new();
    if let Some(inside) = rest.trim_start().strip_prefix('{') {
        rest = inside.trim_start();
        while !rest.starts_with('}') {
            let (name, quoted) = rest.split_once('=')?;
            let quoted = quoted.trim_start().strip_prefix('"')?;
            let mut is_escaped = false;
            let end = quoted.find(|letter| {
                let is_end = letter == '"' && !is_escaped;
                is_escaped = letter == '\\' && !is_escaped;
                is_end
            })?;
            labels.insert(name.trim(), &quoted[..end]);
            rest = quoted[end + 1..].trim_start_matches([',', ' ']);
        }
        rest = &rest[1..];
    }
    Some((labels, rest.split_whitespace().next()?.parse().ok()?))
}
