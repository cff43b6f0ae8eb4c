//! The reasons for figures that a reader would not expect.

use super::Choice;
use crate::eviction::BELADY;
use crate::measure::Metric;
use crate::report::point::{labels, summary_metric};
use crate::report::verdicts::{Change, change};
use crate::units::{SECOND, Unit, exact_span};

/// Gives the reason, if the choices show the surprise. The second argument is the reference.
type Rule = fn(&[Choice], Choice) -> Option<String>;

/// Each rule, and the metrics of which one must be shown for it to be of interest.
const RULES: &[(&[&str], Rule)] = &[
    (&["stale_bytes_mean", "stale_bytes_peak"], ends_before_any_ttl),
    (&["stale_bytes_mean"], more_stale_with_jitter),
    (&["stale_bytes_peak"], higher_peak_of_timers),
    (&["fresh_hit_rate"], stale_reads),
    (&["hit_rate"], stale_hits),
    (&["hit_rate", "fresh_hit_rate"], hits_without_eviction),
    (&["hit_rate", "fresh_hit_rate"], above_the_bound),
    (&["hit_rate", "fresh_hit_rate"], cold_start),
    (&["memory_needed_bytes", "used_memory_rss_peak"], small_process),
];

pub fn find(choices: &[Choice], reference: Choice, metrics: &[&Metric]) -> Vec<String> {
    let is_shown = |name: &&str| metrics.iter().any(|metric| metric.name == *name);
    let rules = RULES.iter().filter(|(names, _)| names.iter().any(is_shown));
    rules.filter_map(|(_, rule)| rule(choices, reference)).collect()
}

fn highest<'a>(
    choices: impl IntoIterator<Item = &'a Choice<'a>>,
    name: &str,
) -> Option<Choice<'a>> {
    choices.into_iter().max_by(|a, b| a.runs.mean(name).total_cmp(&b.runs.mean(name))).copied()
}

fn ends_before_any_ttl(choices: &[Choice], reference: Choice) -> Option<String> {
    let has_none =
        |it: &Choice| it.runs.mean("expired_keys") + it.runs.mean("stale_keys_peak") == 0.0;
    let groups = reference.settings.groups.iter().filter_map(|it| Some((it, it.ttl_s?)));
    let (group, ttl) = groups.min_by(|a, b| a.1.total_cmp(&b.1))?;
    (choices.iter().all(has_none) && ttl >= reference.runs.duration()).then(|| {
        format!(
            "No key expires in this run: the TTL of `{}` is {}. Add --set duration={}.",
            group.name,
            Unit::Seconds.show(ttl),
            exact_span((1.5 * (ttl + group.jitter_s)).ceil() as u64 * SECOND),
        )
    })
}

fn more_stale_with_jitter(choices: &[Choice], reference: Choice) -> Option<String> {
    let jitter = |it: &Choice| it.settings.groups.iter().map(|it| it.jitter_s).sum::<f64>();
    let mean = summary_metric("stale_bytes_mean");
    let is_worse = |it: &Choice| {
        jitter(it) > jitter(&reference)
            && it.settings.expiration == "combined"
            && change(mean, reference.runs, it.runs) == Some(Change::Loss)
    };
    choices.iter().any(is_worse).then(|| {
        "Jitter lowers the peak of stale memory, but raises its mean: Redis works hard only while \
         over a tenth of the keys that it checks are stale, so a slow trickle waits longer."
            .to_owned()
    })
}

/// A strategy that knows every expire time would be expected to hold the least.
fn higher_peak_of_timers(choices: &[Choice], reference: Choice) -> Option<String> {
    let top = highest(choices, "stale_bytes_peak")?;
    let each = |it: Choice| it.runs.mean("stale_bytes_peak") / it.runs.mean("stale_keys_peak");
    let extra = (each(top) - each(reference)).round();
    let keeps_entries = ["timer", "indexed", "wheel"].contains(&top.settings.expiration.as_str());
    let has_as_many = (0.9..1.02)
        .contains(&(top.runs.mean("stale_keys_peak") / reference.runs.mean("stale_keys_peak")));
    (keeps_entries && has_as_many && extra >= 8.0).then(|| {
        format!(
            "{} saves little, since {} keys expire faster than any strategy can delete them. It has \
             the highest peak because it keeps {extra} more bytes with each key.",
            labels([top.runs]),
            top.runs.show("stale_keys_peak"),
        )
    })
}

/// The name of the choice that serves most expired values, and how many.
fn serving_most_stale(choices: &[Choice]) -> Option<(String, String)> {
    let Choice { runs, settings } = highest(choices, "stale_reads")?;
    let whose = match runs.swept {
        [] => format!("expiration={}", settings.expiration),
        _ => labels([runs]),
    };
    (runs.mean("stale_reads") >= 0.001 * runs.mean("keyspace_hits").max(1.0))
        .then(|| (whose, runs.show("stale_reads")))
}

fn stale_reads(choices: &[Choice], _: Choice) -> Option<String> {
    let (whose, reads) = serving_most_stale(choices)?;
    Some(format!("{whose} returns expired values to {reads} reads, which count as misses here."))
}

fn stale_hits(choices: &[Choice], _: Choice) -> Option<String> {
    let (whose, reads) = serving_most_stale(choices)?;
    Some(format!("The hit rate of {whose} includes {reads} reads that returned an expired value."))
}

fn hits_without_eviction(choices: &[Choice], _: Choice) -> Option<String> {
    let refusing = choices.iter().filter(|it| it.runs.mean("rejected_writes") > 0.0);
    let refusing = highest(refusing.filter(|it| it.settings.policy == "noeviction"), "hit_rate")?;
    let is_beaten = |it: &Choice| {
        it.runs.mean("evicted_keys") > 0.0
            && it.settings.maxmemory == refusing.settings.maxmemory
            && it.runs.mean("hit_rate") < refusing.runs.mean("hit_rate")
    };
    choices.iter().any(is_beaten).then(|| {
        "noeviction beats some policies because it keeps the keys that came first, and popular \
         keys tend to come early. It refuses all later ones."
            .to_owned()
    })
}

fn above_the_bound(choices: &[Choice], _: Choice) -> Option<String> {
    let bound =
        choices.iter().find(|it| it.settings.policy == BELADY && it.runs.swept.len() == 1)?;
    let top = highest(choices, "hit_rate")?;
    (top.runs.mean("hit_rate") > bound.runs.mean("hit_rate") + 0.001).then(|| {
        format!(
            "{} passes {BELADY}, which is a bound only for keys of one size without TTLs.",
            labels([top.runs])
        )
    })
}

fn cold_start(_: &[Choice], reference: Choice) -> Option<String> {
    let Choice { runs, settings } = reference;
    let first_reads = runs.mean("misses_never_written") / runs.mean("keyspace_misses").max(1.0);
    let starts_empty = runs.runs[0].measured.series.first()?.get("keys")? <= 1.0;
    let is_low = runs.mean("hit_rate") < 0.9 && runs.mean("refills") > 0.0;
    (starts_empty && settings.warmup_s == 0.0 && is_low && first_reads > 0.5).then(|| {
        format!(
            "The server starts empty, and {} of the misses are the first read of a key. --warmup \
             leaves the start out.",
            Unit::Share.show(first_reads)
        )
    })
}

fn small_process(_: &[Choice], reference: Choice) -> Option<String> {
    let series = &reference.runs.runs[0].measured.series;
    let beside =
        series.first()?.get("used_memory_rss")? - series.first()?.get("allocator_active")?;
    let is_most_of_it = beside > 0.5 * reference.runs.mean("used_memory_peak");
    (is_most_of_it && reference.settings.primaries == 1).then(|| {
        format!(
            "The RAM needed includes {} for the server's code and stacks, which used memory leaves out.",
            Unit::Bytes.show(beside)
        )
    })
}
