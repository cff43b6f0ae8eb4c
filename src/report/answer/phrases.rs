//! How a metric is spoken of to a reader who has read no docs.

use crate::measure::Metric;
use crate::report::point::{PointRuns, in_sentence};

const STALE: &str = "A stale key has passed its expire time, but is still in memory.";
const STALL: &str = "During a stall the server answers no client.";
const RSS: &str = "RSS is the RAM that the process holds, fragmentation included.";

struct Phrase {
    metric: &'static str,
    /// A clause with `{}` for the value.
    clause: &'static str,
    /// The same with its term explained, if it has one.
    explained: Option<&'static str>,
    /// That explanation as a sentence.
    term: Option<&'static str>,
}

const fn plain(metric: &'static str, clause: &'static str) -> Phrase {
    Phrase { metric, clause, explained: None, term: None }
}

impl Phrase {
    const fn with_term(self, explained: &'static str, term: &'static str) -> Self {
        Self { explained: Some(explained), term: Some(term), ..self }
    }
}

#[rustfmt::skip]
const PHRASES: &[Phrase] = &[
    plain("stale_bytes_mean", "stale keys hold {} on average")
        .with_term("keys that have expired but are not yet deleted (\"stale\" keys) hold {} on average", STALE),
    plain("stale_bytes_peak", "stale keys hold up to {}")
        .with_term("keys that have expired but are not yet deleted (\"stale\" keys) hold up to {}", STALE),
    plain("replica_stale_bytes_peak", "stale keys hold up to {} on a replica")
        .with_term("keys that have expired but are not yet deleted (\"stale\" keys) hold up to {} on a replica", STALE),
    plain("longest_stall_ms", "the longest stall is {}")
        .with_term("the longest stall, in which no client is answered, is {}", STALL),
    plain("used_memory_rss_peak", "RSS peaks at {}").with_term("the process holds up to {} of RAM (RSS)", RSS),
    plain("used_memory_rss_end", "RSS ends at {}").with_term("the process holds {} of RAM (RSS) at the end", RSS),
    plain("memory_needed_bytes", "the machine needs {}").with_term(
        "the machine needs {} of RAM",
        "Memory needed is the RAM that the process holds, plus what a save to disk copies.",
    ),
    plain("latency_max_ms", "the slowest request takes {}").with_term(
        "the slowest request takes {} without the network",
        "Latency is waiting plus service, without the network.",
    ),
    plain("expire_cpu_pct", "expiry takes {} of a core").with_term(
        "expiry takes {} of a CPU core",
        "Expiry CPU is the share of the server's one thread that goes to expiry.",
    ),
    plain("expired_on_time_rate", "{} of the expired events are on time").with_term(
        "{} of the expired events come within notify-within (by default 1 s)",
        "An expired event is on time if it comes within notify-within, by default 1 s.",
    ),
    plain("expiry_lag_p50_ms", "half of the keys stay {} or more past their expire time").with_term(
        "half of the keys stay {} or more past their expire time",
        "Expiry lag is how long a key stays past its expire time; p50 is the median.",
    ),
    plain("hit_rate", "{} of reads hit"),
    plain("fresh_hit_rate", "{} of reads hit"),
    plain("used_memory_peak", "used memory peaks at {}"),
    plain("used_memory_end", "used memory ends at {}"),
    plain("evicted_keys", "{} keys are evicted"),
    plain("expired_keys", "{} keys expire"),
    plain("keys_end", "{} keys are left at the end"),
    plain("rejected_writes", "{} writes are refused"),
    plain("unserved_requests", "{} requests go unanswered"),
    plain("ops_per_s", "the clients get through commands at {}"),
    plain("misses_per_s_peak", "misses reach the backend at up to {}"),
    plain("latency_p99_ms", "99% of requests take at most {}"),
    plain("evict_cpu_ms", "eviction takes {} of CPU time"),
    plain("downtime_ms", "the server is down for {}"),
    plain("defrag_cpu_ms", "defragmentation takes {} of CPU time"),
];

fn phrase(name: &str) -> Option<&'static Phrase> {
    PHRASES.iter().find(|phrase| phrase.metric == name)
}

/// A clause that gives the metric's value at a point.
pub fn clause(metric: &Metric, point: &PointRuns, is_explained: bool) -> String {
    with_value(metric, point, &point.show(metric.name), is_explained)
}

/// The same beside its value at another point.
pub fn comparison(metric: &Metric, point: &PointRuns, other: &PointRuns) -> String {
    let values = format!("{} instead of {}", point.show(metric.name), other.show(metric.name));
    with_value(metric, point, &values, false)
}

fn with_value(metric: &Metric, point: &PointRuns, value: &str, is_explained: bool) -> String {
    let Some(Phrase { clause, explained, .. }) = phrase(metric.name) else {
        return format!("{} is {value}", in_sentence(metric.label));
    };
    let clause = explained.filter(|_| is_explained).unwrap_or(clause);
    let is_cluster = point.runs[0].measured.nodes.iter().any(|(name, _)| name == "primary-2");
    let clause = match is_cluster {
        true => clause.replace("the machine needs", "the primaries together need"),
        false => clause.to_owned(),
    };
    let is_count_of_none = value == "0" && clause.starts_with("{}");
    let value = if clause.contains("{} or more") { &value.replace("at least ", "") } else { value };
    clause.replace("{}", if is_count_of_none { "no" } else { value })
}

/// A sentence that explains the term in a metric's title, if it needs one.
pub fn term(name: &str) -> Option<&'static str> {
    phrase(name)?.term
}

/// On a real server the two hit rates are one. Where they differ, a reason says so.
pub fn title(metric: &Metric) -> &'static str {
    if metric.name == "fresh_hit_rate" { "Hit rate" } else { metric.label }
}
