//! Findings on the limits of the thread, of memory and of the run itself.

use super::remedy::{Place, Remedy};
use super::spans::{exact, round_up};
use super::{Case, Trouble, expiry, growth};
use crate::study::statistics;
use crate::units::Unit;

pub fn overload(case: &Case) -> Option<Trouble> {
    is_overloaded(case).then(|| {
        let backlog = format!(
            ". It was {} behind at the end, so the latencies are mostly time in the queue",
            case.show("backlog_end_ms")
        );
        let text = format!(
            "Requests arrive faster than the server can serve them. It managed {} and left {} of {} \
             unserved{}.",
            case.show("ops_per_s"),
            case.show("unserved_requests"),
            case.show("requests"),
            if case.config.is_sample { "" } else { &backlog },
        );
        let unserved = case.share("unserved_requests", "requests");
        let nodes = case.more_nodes(1.25 / (1.0 - unserved).max(1e-3));
        Trouble::new(unserved, text, less_load(nodes, "unserved_requests"))
    })
}

pub fn temporary_overload(case: &Case) -> Option<Trouble> {
    let latency = case.mean("latency_max_ms");
    let is_queue = latency >= 500.0 && latency >= 5.0 * case.mean("longest_stall_ms");
    (is_queue && !is_overloaded(case)).then(|| {
        let text = format!(
            "For a while work arrived faster than the server could do it: a request waited {}, \
             though no stall was longer than {}.",
            case.show("latency_max_ms"),
            case.show("longest_stall_ms"),
        );
        Trouble::new(latency, text, less_load(case.more_nodes(2.0), "latency_max_ms"))
    })
}

fn less_load(more_nodes: Option<Remedy>, metric: &'static str) -> [Option<Remedy>; 2] {
    let unsized_cluster =
        || Remedy::in_words(Place::Deployment, "spread the keys over more servers");
    [
        Some(more_nodes.map_or_else(unsized_cluster, |it| it.improving(metric))),
        Some(Remedy::in_words(Place::Application, "send fewer requests a second")),
    ]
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

pub fn no_volatile_keys_left(case: &Case) -> Option<Trouble> {
    let kind = case.config.policy.strip_prefix("volatile-")?;
    let kind = if kind == "ttl" { "lru" } else { kind };
    refusal(
        case,
        "Once memory is full, a volatile policy evicts only keys with a TTL, and none are left",
        kind,
    )
}

pub fn refused_writes(case: &Case) -> Option<Trouble> {
    refusal(case, "Once memory is full, noeviction evicts nothing", "lru")
        .filter(|_| case.config.policy == "noeviction")
}

fn refusal(case: &Case, cause: &str, policy: &str) -> Option<Trouble> {
    let refused = case.mean("rejected_writes");
    (refused > 0.0).then(|| {
        let text = format!(
            "{cause}: {} writes are refused, the first {} into the run.",
            case.show("rejected_writes"),
            case.show("first_rejected_write_s"),
        );
        let remedies = [case.policy(&format!("allkeys-{policy}")), case.more_memory()];
        Trouble::new(refused, text, remedies.map(|it| Some(it?.improving("rejected_writes"))))
    })
}

pub fn live_keys_evicted(case: &Case) -> Option<Trouble> {
    if case.mean("evicted_live") < 100.0 || case.share("evicted_live", "evicted_keys") < 0.1 {
        return None;
    }
    // Only the stale memory at the time of each eviction could have spared it.
    let (evicted, stale) = (case.curve("evicted_keys"), case.curve("stale_bytes"));
    let steps = evicted.windows(2).zip(stale.windows(2));
    let weighted = steps.map(|(evicted, stale)| (evicted[1] - evicted[0]) * stale[0].min(stale[1]));
    let stale = weighted.sum::<f64>() / (evicted.last()? - evicted.first()?).max(1.0);
    let share = stale / case.mean("used_memory_peak");
    (share >= 0.05).then(|| {
        let text = format!(
            "{} live keys were evicted while expired ones still held {}, {} of the memory: \
             eviction does not take expired keys first.",
            case.show("evicted_live"),
            Unit::Bytes.show(stale),
            Unit::Share.show(share),
        );
        let faster = case.faster_expiry("stale_bytes_mean").into_iter().next();
        let memory = || case.more_memory().map(|it| it.improving("evicted_live"));
        Trouble::new(share, text, [faster.or_else(|| expiry::active_expiry(case)).or_else(memory)])
    })
}

/// Under steady traffic, a level that rises through each of the last quarters has not settled.
pub fn unsettled(case: &Case) -> Option<Trouble> {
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
            let text = format!(
                "{label} was still rising in the last quarter of the run, from {} to {}, so these \
                 figures are not those of a server that has run for long.",
                unit.show(b),
                unit.show(d),
            );
            // The first half of the longer run is left out of its figures.
            let longer = round_up(longer);
            let set = [("duration", longer), ("warmup", longer / 2.0)];
            let remedy = Remedy {
                set: set.map(|(name, seconds)| (name.to_owned(), exact(seconds))).into(),
                ..Remedy::in_words(Place::Simulation, "run for longer, and leave the start out")
            };
            let settles = if unit == Unit::Share { metric } else { "growth_bytes_per_h" };
            Trouble::new((d - b) / d, text, [Some(remedy.improving(settles))])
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
