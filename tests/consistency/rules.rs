//! What must hold among the figures of any run.

use serde_json::Value;
use sim::measure::{Measurements, Row, SERIES};
use sim::units::{Unit, parse_span};

/// Each level of the time series, with the summary's name for its last value.
const LEVELS: [(&str, &str); 6] = [
    ("keys", "keys_end"),
    ("keys_with_ttl", "keys_with_ttl_end"),
    ("stale_keys", "stale_keys_end"),
    ("stale_bytes", ""),
    ("used_memory", "used_memory_end"),
    ("lazyfree_pending_bytes", ""),
];

/// Pairs of which the first is never above the second, in a row that has both.
const ORDERED: [(&str, &str); 16] = [
    ("stale_keys", "keys_with_ttl"),
    ("keys_with_ttl", "keys"),
    ("stale_bytes", "used_memory"),
    ("stale_keys_end", "stale_keys_peak"),
    ("stale_keys_end", "keys_with_ttl_end"),
    ("keys_with_ttl_end", "keys_end"),
    ("stale_keys_mean", "stale_keys_peak"),
    ("stale_bytes_mean", "stale_bytes_peak"),
    ("stale_bytes_peak", "used_memory_peak"),
    ("used_memory_end", "used_memory_peak"),
    ("unserved_requests", "requests"),
    ("stale_reads", "keyspace_hits"),
    ("expire_cycle_cpu_ms", "expire_cpu_ms"),
    ("expire_cpu_pct", "busy_pct"),
    ("latency_p99_ms", "latency_max_ms"),
    ("expiry_lag_p99_ms", "expiry_lag_max_ms"),
];

fn value(row: &Row, name: &str) -> Option<f64> {
    row.iter().find(|(metric, _)| metric.name == name)?.1
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn at_most(&mut self, what: &str, low: Option<f64>, high: Option<f64>) {
        if let Some((low, high)) = low.zip(high).filter(|(low, high)| *low > high + 1e-4) {
            self.0.push(format!("{what}: {low} is above {high}"));
        }
    }

    fn equal(&mut self, what: &str, one: Option<f64>, other: Option<f64>) {
        self.at_most(what, one, other);
        self.at_most(what, other, one);
    }

    fn check_row(&mut self, row: &Row) {
        for (metric, value) in row.iter() {
            let is_signed = metric.name.ends_with("_per_h") || metric.name == "gained_bytes";
            self.at_most(metric.name, Some(0.0), value.filter(|_| !is_signed));
            let most = match metric.unit {
                Unit::Share => 1.0,
                Unit::Percent => 100.0,
                _ => 1e15,
            };
            self.at_most(metric.name, value, Some(most));
        }
        for (low, high) in ORDERED {
            self.at_most(&format!("{low} and {high}"), value(row, low), value(row, high));
        }
    }

    /// Counts add up over the parts, and no part peaks above the whole.
    fn check_parts(&mut self, kind: &str, whole: &Row, parts: &[&Row]) {
        for (metric, total) in whole.iter().filter(|_| !parts.is_empty()) {
            let what = format!("{} of the {kind}", metric.name);
            let mut values = parts.iter().map(|part| part.get(metric.name));
            if metric.name.ends_with("_peak")
                || ["wave_keys", "memory_needed_bytes"].contains(&metric.name)
            {
                values.clone().for_each(|part| self.at_most(&what, part, total));
                if parts.len() == 1 {
                    self.equal(&what, values.next().flatten(), total);
                }
            } else if matches!(metric.unit, Unit::Count | Unit::Bytes)
                && metric.name != "shared_deadline_keys"
            {
                // Means are rounded row by row.
                let sum = values.sum::<Option<f64>>();
                let is_near =
                    sum.zip(total).is_some_and(|(a, b)| (a - b).abs() <= 1e-6 * b.abs() + 1e-3);
                self.equal(&what, if is_near { total } else { sum }, total);
            }
        }
    }

    fn check_series(&mut self, run: &Measurements, warmup: f64) {
        let (summary, last) = (&run.summary, &run.series[run.series.len() - 1]);
        for (level, at_end) in LEVELS {
            self.equal(at_end, last.get(level), value(summary, at_end));
            for row in run.series.iter().filter(|row| row.get("time_s") >= Some(warmup)) {
                self.at_most(level, row.get(level), value(summary, &format!("{level}_peak")));
            }
        }
        for name in totals() {
            for pair in run.series.windows(2) {
                self.at_most(&format!("running {name}"), pair[0].get(name), pair[1].get(name));
            }
            self.at_most(name, summary.get(name), last.get(name));
            self.at_most(name, last.get(name), summary.get(name).filter(|_| warmup == 0.0));
        }
    }

    /// Every key that was loaded or created is still there, or has left for a counted cause.
    fn check_keys(&mut self, row: &Row, loaded: f64) {
        let gone = ["keys_end", "deleted_keys", "expired_keys", "evicted_keys"];
        let gone = gone.map(|name| row.get(name)).into_iter().sum();
        self.equal("keys in and out", row.get("created_keys").map(|it| it + loaded), gone);
    }
}

/// The running totals of the time series.
fn totals() -> impl Iterator<Item = &'static str> {
    let names = SERIES.metrics.iter().map(|metric| metric.name);
    names.skip_while(|&name| name != "expired_keys").take_while(|&name| name != "ops_per_s")
}

pub fn broken_by(scenario: &Value, run: &Measurements) -> Vec<String> {
    let mut faults = Faults::default();
    let named = run.groups.iter().chain(&run.nodes).map(|(_, row)| row);
    named.chain(&run.series).chain([&run.summary]).for_each(|row| faults.check_row(row));

    let groups: Vec<_> = run.groups.iter().map(|(_, row)| row).collect();
    faults.check_parts("groups", &run.summary, &groups);
    let primaries = run.nodes.iter().filter(|(name, _)| name.starts_with("primary"));
    faults.check_parts("nodes", &run.summary, &primaries.map(|(_, row)| row).collect::<Vec<_>>());

    let warmup = parse_span(scenario["warmup"].as_str().unwrap()).unwrap() as f64 / 1e9;
    faults.check_series(run, warmup);
    for (name, row) in run.groups.iter().filter(|_| warmup == 0.0) {
        let group = &scenario["keys"][name];
        let loaded = if group["preload"] == false { 0.0 } else { group["count"].as_f64().unwrap() };
        faults.check_keys(row, loaded);
    }
    faults.0
}

/// How two runs differ, of which the second took a sample for each `ratio` of the first.
pub fn differences(fine: &Measurements, coarse: &Measurements, ratio: usize) -> Vec<String> {
    let mut faults = Faults::default();
    let summaries = |run: &Measurements| -> Vec<Row> {
        let named = run.groups.iter().chain(&run.nodes).map(|(_, row)| row.clone());
        named.chain([run.summary.clone()]).collect()
    };
    for (one, other) in summaries(fine).iter().zip(&summaries(coarse)) {
        for (metric, value) in one.iter().filter(|(it, value)| *value != other.get(it.name)) {
            let (name, other) = (metric.name, other.get(metric.name));
            faults
                .0
                .push(format!("{name} is {value:?} or {other:?}, by `sample_every` or `--jobs`"));
        }
    }
    let pairs = fine.series.iter().step_by(ratio).zip(&coarse.series);
    for (one, other) in pairs.filter(|(one, other)| one.get("time_s") == other.get("time_s")) {
        for name in totals().chain(LEVELS.map(|(level, _)| level)) {
            faults.equal(&format!("{name}, by `sample_every`"), one.get(name), other.get(name));
        }
    }
    faults.0
}
