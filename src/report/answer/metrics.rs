//! Chooses the metrics that answer a scenario's question.

use crate::measure::{Metric, SUMMARY};
use crate::report::point::{PointRuns, summary_metric};
use crate::report::scenario_info::ScenarioInfo;

/// Stale keys are the subject if they hold this share of the memory at their peak.
const NOTABLE_STALE_SHARE: f64 = 0.2;

/// Those that the scenario names, or else those of what happened in its runs.
pub fn choose(info: &ScenarioInfo, points: &[PointRuns]) -> Vec<&'static Metric> {
    let is_defined = |it: &&Metric| points.iter().any(|point| point.estimate(it.name).is_some());
    let named = info.metrics.iter().filter_map(|name| SUMMARY.metric(name).ok());
    let mut metrics = Vec::from_iter(named.filter(is_defined));
    if metrics.is_empty() {
        metrics.extend(by_results(info, points).map(summary_metric).filter(is_defined));
    }
    // Whatever the question, a server that turns work away must not look like one that does it.
    let refusals = summary_metric("rejected_writes");
    if points.iter().any(|it| it.mean(refusals.name) > 0.0) && !metrics.contains(&refusals) {
        metrics.insert(1, refusals);
    }
    let throughput = summary_metric("ops_per_s");
    if info.points.iter().any(|it| it.is_closed_loop) && !metrics.contains(&throughput) {
        metrics.insert(0, throughput);
    }
    metrics
}

fn by_results(info: &ScenarioInfo, points: &[PointRuns]) -> impl Iterator<Item = &'static str> {
    let happens = |name| points.iter().any(|point| point.mean(name) > 0.0);
    let varies = |name| info.settings.iter().any(|(it, values)| it == name && values.len() > 1);
    let is_full = happens("evicted_keys") || happens("rejected_writes");
    let is_much_stale = |it: &PointRuns| {
        it.mean("stale_bytes_peak") >= NOTABLE_STALE_SHARE * it.mean("used_memory_peak")
    };
    let is_about_expiry = ["expiration", "hz", "active-expire-effort"].into_iter().any(varies)
        || (!is_full && !info.has_files() && points.iter().any(is_much_stale));
    // The mean says nothing of one short wave in a long run.
    let is_brief =
        |it: &PointRuns| it.mean("stale_bytes_mean") < 0.02 * it.mean("stale_bytes_peak");
    let stale = if points.iter().all(is_brief) { "stale_bytes_peak" } else { "stale_bytes_mean" };
    let names = match (is_about_expiry, is_full) {
        (true, _) => vec![
            "stale_bytes_mean",
            "stale_bytes_peak",
            "expire_cpu_pct",
            "fresh_hit_rate",
            "longest_stall_ms",
            "memory_needed_bytes",
        ],
        (false, true) => {
            vec!["fresh_hit_rate", "evicted_keys", "memory_needed_bytes", stale, "longest_stall_ms"]
        }
        (false, false) => {
            vec![
                "used_memory_peak",
                "memory_needed_bytes",
                stale,
                "fresh_hit_rate",
                "longest_stall_ms",
            ]
        }
    };
    let has_stale_keys = is_about_expiry || happens("stale_bytes_peak");
    names.into_iter().filter(move |name| has_stale_keys || !name.starts_with("stale_"))
}
