//! Findings on the limits of the thread, of memory and of the run itself.

use super::advice::try_one_of;
use super::{Case, growth, round_span};
use crate::study::statistics;
use crate::units::Unit;

pub fn overload(case: &Case) -> Option<(f64, String)> {
    is_overloaded(case).then(|| {
        let backlog = format!(
            ", and was {} behind at the end, so the latencies are those of a queue",
            case.show("backlog_end_ms")
        );
        let text = format!(
            "Requests arrive faster than the server can serve them. It managed {} and left {} of {} \
             unserved{}. Try a lower rate or more nodes.",
            case.show("ops_per_s"),
            case.show("unserved_requests"),
            case.show("requests"),
            if case.config.is_sample { "" } else { &backlog },
        );
        (case.share("unserved_requests", "requests"), text)
    })
}

pub fn temporary_overload(case: &Case) -> Option<(f64, String)> {
    let latency = case.mean("latency_max_ms");
    let is_queue = latency >= 500.0 && latency >= 5.0 * case.mean("longest_stall_ms");
    (is_queue && !is_overloaded(case)).then(|| {
        let text = format!(
            "For a while work arrived faster than the server could do it: a request waited {}, \
             though no stall was longer than {}. Try a lower peak rate or more nodes.",
            case.show("latency_max_ms"),
            case.show("longest_stall_ms"),
        );
        (latency, text)
    })
}

/// A run that merely ends during a stall has a backlog too, but none longer than the stall.
fn is_overloaded(case: &Case) -> bool {
    if case.config.is_sample {
        // A sample has no backlog or stalls, so require many unserved requests and no downtime.
        return case.mean("downtime_ms") == 0.0
            && case.share("unserved_requests", "requests") >= 0.05;
    }
    let is_behind = case.mean("backlog_end_ms") > 2.0 * case.mean("longest_stall_ms");
    let is_far = case.mean("backlog_end_ms") >= 100.0 || case.mean("busy_pct") >= 99.0;
    is_behind && is_far && case.share("unserved_requests", "requests") >= 0.001
}

pub fn no_volatile_keys_left(case: &Case) -> Option<(f64, String)> {
    let kind = case.config.policy.strip_prefix("volatile-")?;
    let kind = if kind == "ttl" { "lru" } else { kind };
    refusal(case, "The policy evicts only keys with a TTL, and none were left", kind)
}

pub fn refused_writes(case: &Case) -> Option<(f64, String)> {
    refusal(case, "Memory was full and nothing could be evicted", "lru")
        .filter(|_| case.config.policy == "noeviction")
}

fn refusal(case: &Case, cause: &str, policy: &str) -> Option<(f64, String)> {
    let refused = case.mean("rejected_writes");
    (refused > 0.0).then(|| {
        let text = format!(
            "{cause}: {} writes were refused, the first at {}. Try --set \
             maxmemory-policy=allkeys-{policy} or a higher maxmemory.",
            case.show("rejected_writes"),
            case.show("first_rejected_write_s"),
        );
        (refused, text)
    })
}

pub fn live_keys_evicted(case: &Case) -> Option<(f64, String)> {
    if case.mean("evicted_live") < 100.0 || case.share("evicted_live", "evicted_keys") < 0.1 {
        return None;
    }
    // Only the stale memory at the time of each eviction could have spared it.
    let (evicted, stale) = (case.curve("evicted_keys"), case.curve("stale_bytes"));
    let steps = evicted.windows(2).zip(stale.windows(2));
    let weighted = steps.map(|(evicted, stale)| (evicted[1] - evicted[0]) * stale[0].min(stale[1]));
    let stale = weighted.sum::<f64>() / (evicted.last()? - evicted.first()?).max(1.0);
    let share = stale / case.mean("used_memory_peak");
    let faster = case.faster_cycle().into_iter().next().filter(|_| case.samples_for_stale_keys());
    let active = case.advise("expiration", "combined").filter(|_| case.config.expiration == "lazy");
    let by_ttl = case.advise("maxmemory-policy", "volatile-ttl");
    let remedy = try_one_of([faster.or(active).or(by_ttl).or(Some("a higher maxmemory".into()))]);
    (share >= 0.05).then(|| {
        let text = format!(
            "{} live keys were evicted while stale ones held {}, {} of the memory: eviction does \
             not look for stale keys first.{remedy}",
            case.show("evicted_live"),
            Unit::Bytes.show(stale),
            Unit::Share.show(share),
        );
        (share, text)
    })
}

/// Under steady traffic, a level that rises through each of the last quarters has not settled.
pub fn unsettled(case: &Case) -> Option<(f64, String)> {
    if !case.config.is_steady || case.config.expiration == "lazy" || is_overloaded(case) {
        return None;
    }
    let levels = [
        ("used_memory", "Memory", Unit::Bytes, 0.05, 1e6),
        ("stale_bytes", "Stale memory", Unit::Bytes, 0.1, 1e6),
        ("fresh_hit_rate", "The hit rate", Unit::Share, 0.0, 0.02),
    ];
    // No longer run would settle growth that has a finding of its own.
    let levels = &levels[usize::from(growth::is_explained(case))..];
    levels.iter().find_map(|&(metric, label, unit, share, least)| {
        let [.., a, b, c, d] = eighths(&case.curve(metric))?;
        let is_rising = a < b && b < c && c < d && d - c > 0.1 * (d - a);
        (is_rising && d - b > f64::max(share * d, least)).then(|| {
            let lifetimes =
                case.config.groups.iter().filter_map(|group| Some(group.ttl_s? + group.jitter_s));
            let longer = 3.0 * case.affected().map(|it| it.duration()).fold(0.0, f64::max);
            let longer =
                lifetimes.filter(|&it| it < 10.0 * longer).fold(longer, |a, b| a.max(2.0 * b));
            let mut groups = case.affected().flat_map(|it| &it.config.groups);
            let is_preloaded = groups.any(|group| group.is_preloaded_steady);
            let preload = if is_preloaded { "" } else { ", or \"preload\": \"steady\"" };
            let text = format!(
                "{label} was still rising in the last quarter of the run, from {} to {}, so these \
                 figures are not those of a long-running server. Try --set duration={} with a \
                 warmup{preload}.",
                unit.show(b),
                unit.show(d),
                round_span(longer),
            );
            ((d - b) / d, text)
        })
    })
}

/// The mean of each eighth of a curve, if it has that many samples.
fn eighths(curve: &[f64]) -> Option<[f64; 8]> {
    let mean = |eighth: usize| {
        let span = &curve[curve.len() * eighth / 8..curve.len() * (eighth + 1) / 8];
        statistics::mean(span.iter().copied().filter(|value| value.is_finite()))
    };
    (0..8).map(mean).collect::<Option<Vec<f64>>>()?.try_into().ok()
}
