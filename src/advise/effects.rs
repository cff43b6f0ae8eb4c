//! What a change gains and costs, on one scale.
//!
//! On that scale 1 is about all of the server's memory, half of its misses, or half a CPU core.

use serde::Serialize;

use crate::measure::Worse;
use crate::report::{Change, PointRuns, PointSettings, change, summary_metric};
use crate::study::Run;

const MIB: f64 = (1 << 20) as f64;

/// A metric that a change moves by enough to matter.
#[derive(Debug, Clone, Serialize)]
pub struct Effect {
    pub metric: &'static str,
    pub from: f64,
    pub to: f64,
    #[serde(skip)]
    pub title: &'static str,
    #[serde(skip)]
    weight: f64,
}

/// All that a change does, the weightiest first.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Effects {
    pub improves: Vec<Effect>,
    pub worsens: Vec<Effect>,
    /// The sums of their weights.
    pub gain: f64,
    pub cost: f64,
}

/// A metric's lower and higher value, and the run before the change.
struct Difference<'a> {
    low: f64,
    high: f64,
    before: &'a PointRuns<'a>,
    settings: &'a PointSettings,
}

/// Gives the weight of a difference, unless it is too small to matter.
type Weight = fn(&Difference) -> Option<f64>;

/// Each concern's metrics and their titles. They measure one thing, so only the one that gains most
/// and the one that loses most count.
#[rustfmt::skip]
const CONCERNS: &[(&[(&str, &str)], Weight)] = &[
    (&[("rejected_writes", "refused writes"), ("unserved_requests", "unanswered requests")], failures),
    (&[("fresh_hit_rate", "hit rate")], hits),
    (&[("used_memory_peak", "peak memory"), ("memory_needed_bytes", "RAM needed"),
       ("used_memory_end", "final memory"), ("used_memory_rss_end", "final RSS")], memory),
    (&[("stale_bytes_peak", "peak stale memory"), ("stale_bytes_mean", "mean stale memory")], stale_memory),
    (&[("longest_stall_ms", "longest stall"), ("stall_expiry_ms", "expiry stall"),
       ("stall_eviction_ms", "eviction stall"), ("latency_max_ms", "worst latency")], stall),
    (&[("misses_per_s_peak", "peak misses")], burst_of_misses),
    (&[("expiry_lag_p50_ms", "event delay")], late_events),
    (&[("expire_cpu_pct", "expiry CPU"), ("busy_pct", "CPU")], cpu),
];

/// A later metric of a concern speaks for it only if it weighs this many times as much.
const CLEARLY_MORE: f64 = 1.5;

impl Effects {
    /// A gain in the metric that is `ignored` does not count.
    pub fn between(
        from: &[Run],
        to: &[Run],
        settings: &PointSettings,
        ignored: Option<&str>,
    ) -> Self {
        let [from, to] = [from, to].map(|runs| PointRuns { swept: &[], runs });
        let mut effects = Self::default();
        for &(metrics, weight) in CONCERNS {
            let of_metric = |&(metric, title): &(&'static str, &'static str)| {
                let direction = direction(metric, &from, &to)?;
                let is_ignored = direction == Change::Gain && ignored == Some(metric);
                if is_ignored || !is_lasting(metric, direction, [&from, &to]) {
                    return None;
                }
                let (old, new) = (from.mean(metric), to.mean(metric));
                let (low, high) = (old.min(new), old.max(new));
                let weight = weight(&Difference { low, high, before: &from, settings })?;
                Some((direction, Effect { metric, from: old, to: new, title, weight }))
            };
            let found = Vec::from_iter(metrics.iter().filter_map(of_metric));
            let weightiest = |wanted: Change| {
                let effects = found.iter().filter(|it| it.0 == wanted).map(|it| &it.1);
                effects
                    .reduce(|a, b| if b.weight > CLEARLY_MORE * a.weight { b } else { a })
                    .cloned()
            };
            effects.improves.extend(weightiest(Change::Gain));
            effects.worsens.extend(weightiest(Change::Loss));
        }
        if let Some(lost) = lost_keys(&from, &to) {
            if lost.to < lost.from { &mut effects.improves } else { &mut effects.worsens }
                .push(lost);
        }
        for side in [&mut effects.improves, &mut effects.worsens] {
            side.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        }
        let sum = |side: &[Effect]| side.iter().fold(0.0, |sum, it| sum + it.weight);
        Self { gain: sum(&effects.improves), cost: sum(&effects.worsens), ..effects }
    }
}

/// Which way a metric moves, if beyond the noise. A low hit rate can lose a point with few more
/// misses in proportion, which must not pass for no cost.
fn direction(name: &str, from: &PointRuns, to: &PointRuns) -> Option<Change> {
    let metric = summary_metric(name);
    let loses_a_point =
        metric.worse == Worse::Lower && from.mean(name) - to.estimate(name)?.mean >= 0.01;
    change(metric, from, to).or(loses_a_point.then_some(Change::Loss))
}

/// Memory at the end of a run is one instant, so it counts only if the run that has more is not
/// about to give it back. RSS lingers after keys have gone, so only its peak tells of a loss.
fn is_lasting(metric: &str, direction: Change, [from, to]: [&PointRuns; 2]) -> bool {
    let Some(level) = metric.strip_suffix("_end") else { return true };
    let higher = match direction {
        Change::Gain => from,
        Change::Loss if level == "used_memory" => to,
        Change::Loss => return false,
    };
    let series = &higher.runs[0].measured.series;
    let at = |row: usize| series.get(row).and_then(|row| row.get(level)).unwrap_or(0.0);
    let last = series.len().saturating_sub(1);
    at(last) >= 0.97 * at(last - last / 8)
}

impl Difference<'_> {
    fn size(&self) -> f64 {
        self.high - self.low
    }

    /// The size as a share of the higher value.
    fn share(&self) -> f64 {
        self.size() / self.high
    }

    /// As a share of the server's memory, if it is `least` of that. Gigabytes count on any server.
    fn of_memory(&self, least: f64) -> Option<f64> {
        let share = self.size() / self.before.mean("used_memory_peak").max(self.high);
        let weight = share + (self.size() / (10_240.0 * MIB)).min(0.2);
        (self.size() >= MIB && weight >= least).then_some(weight)
    }
}

/// Errors outweigh all else. A few requests are under way at the end of any run.
fn failures(it: &Difference) -> Option<f64> {
    (it.size() >= (1e-3 * it.before.mean("requests")).clamp(1.0, 1000.0)
        || it.low == 0.0 && it.size() >= 100.0)
        .then(|| 5.0 * it.share())
}

fn hits(it: &Difference) -> Option<f64> {
    (it.size() >= 0.002).then(|| 2.0 * it.size() / (1.0 - it.low))
}

/// The hit rate tells what it costs to evict from a cache. Any other key that is evicted is lost,
/// which is as bad as a write that is refused in its place.
fn lost_keys(before: &PointRuns, after: &PointRuns) -> Option<Effect> {
    let (from, to) = (before.lost_keys(), after.lost_keys());
    let (size, refused) = ((to - from).abs(), before.mean("rejected_writes"));
    let share = size / from.max(to);
    let weight = if refused > 0.0 { 5.0 * (size / refused).min(1.0) } else { share.max(0.15) };
    let effect = Effect { metric: "evicted_live", from, to, title: "keys lost for good", weight };
    (size >= 100.0 && share >= 0.05).then_some(effect)
}

fn memory(it: &Difference) -> Option<f64> {
    it.of_memory(0.05)
}

fn stale_memory(it: &Difference) -> Option<f64> {
    it.of_memory(0.02)
}

/// Each factor of ten counts the same. INFO alone shows nothing that a stall depends on.
fn stall(it: &Difference) -> Option<f64> {
    let is_felt = it.high >= 10.0 && it.size() >= 5.0 && !it.settings.is_estimated;
    is_felt.then(|| 0.3 * libm::log10(it.high / it.low.max(1.0)))
}

/// A peak that only follows the mean is part of the hit rate.
fn burst_of_misses(it: &Difference) -> Option<f64> {
    let seconds = it.before.duration() - it.settings.warmup_s;
    let is_burst = it.high >= 2.0 * it.before.mean("keyspace_misses") / seconds;
    (is_burst && it.size() >= 100.0 && it.share() >= 0.25).then(|| 0.5 * it.share())
}

fn late_events(it: &Difference) -> Option<f64> {
    let is_felt = it.before.mean("expired_events") > 0.0 && it.size() >= 1000.0;
    is_felt.then(|| 0.3 * libm::log10(it.high / it.low.max(100.0)))
}

/// In percent of a core.
fn cpu(it: &Difference) -> Option<f64> {
    (it.size() >= 0.5).then(|| it.size() / 50.0)
}
