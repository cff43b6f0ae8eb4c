//! Says in sentences how the points of a sweep compare.

use super::plots::Dimension;
use super::point::{PointRuns, in_sentence, labels};
use super::tables::Tables;
use super::text::list;
use crate::measure::{Metric, Worse};
use crate::units::Unit;

/// The differences worth a word, as a share of the larger value.
const NOTABLE: f64 = 0.05;

/// Which way a metric moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Gain,
    Loss,
}

/// How a metric changes from one point to another, if that is beyond the noise and worth a word.
pub fn change(metric: &Metric, from: &PointRuns, to: &PointRuns) -> Option<Change> {
    let (old, new) = from.estimate(metric.name).zip(to.estimate(metric.name))?;
    let (low, high) = (old.mean.min(new.mean), old.mean.max(new.mean));
    let least = match metric.unit {
        // A hit rate is judged by its misses: 98% is twice as many as 99%.
        Unit::Share => NOTABLE * (1.0 - low),
        // A longest stall or a worst latency is one event, and varies far more than a mean.
        Unit::Millis => (5.0 * NOTABLE * high).max(0.5),
        // Twice next to nothing is still next to nothing.
        Unit::Bytes => (NOTABLE * high).max(0.005 * from.mean("used_memory_peak")),
        _ => NOTABLE * high,
    };
    let is_real = old.margin.is_none() || old.differs_from(new);
    let is_gain = (new.mean > old.mean) == (metric.worse == Worse::Lower);
    (is_real && high - low > least && from.show(metric.name) != to.show(metric.name))
        .then_some(if is_gain { Change::Gain } else { Change::Loss })
}

/// A sentence for each metric that tells the points apart, and one for those that do not.
pub fn by_metric(tables: &Tables, metrics: &[&Metric]) -> Vec<String> {
    let points = tables.points;
    let (mut sentences, mut unchanged) = (Vec::new(), Vec::new());
    let has_repeats = points.iter().all(|point| point.runs.len() > 1);
    for metric in metrics.iter().filter(|_| points.len() > 1) {
        let Some(leaders) = tables.leaders(metric) else { continue };
        let best = &points[leaders[0]];
        let distance_from_best =
            |point: &&PointRuns| (point.mean(metric.name) - best.mean(metric.name)).abs();
        let worst = points
            .iter()
            .max_by(|a, b| distance_from_best(a).total_cmp(&distance_from_best(b)))
            .unwrap_or(best);
        let (good, bad) = (best.show(metric.name), worst.show(metric.name));
        if good == bad || (has_repeats && leaders.len() == points.len()) {
            unchanged.push(in_sentence(metric.label));
            continue;
        }
        let is_tied = |point: &&PointRuns| {
            let estimates = point.estimate(metric.name).zip(best.estimate(metric.name));
            let is_near = estimates.is_some_and(|(own, best)| !own.differs_from(best));
            point.show(metric.name) == good || (has_repeats && is_near)
        };
        let tied: Vec<&PointRuns> = points.iter().filter(is_tied).collect();
        let (label, names, last) = (metric.label, labels(tied.iter().copied()), labels([worst]));
        let end = if metric.worse == Worse::Lower { "highest" } else { "lowest" };
        sentences.push(match (has_repeats, tied.len()) {
            (false, _) => format!("{label} goes from {good} with {names} to {bad} with {last}."),
            (true, 1) => {
                format!("{label} is {end} with {names}: {good}, against {bad} with {last}.")
            }
            (true, _) => format!(
                "{label} has no single winner: {names} are within the noise of {good}, against \
                 {bad} with {last}."
            ),
        });
    }
    if !unchanged.is_empty() {
        let noise = if has_repeats { " beyond the noise" } else { "" };
        sentences
            .push(format!("There is no difference{noise} in {}.", list(&unchanged, usize::MAX)));
    }
    sentences
}

/// For a sweep of one number, what each step up buys and what it costs.
pub fn by_step(points: &[PointRuns], metrics: &[&Metric]) -> Vec<String> {
    let dimensions = Dimension::all_of(points);
    let [dimension] = &dimensions[..] else { return Vec::new() };
    if !dimension.is_numeric() || !(3..=8).contains(&points.len()) {
        return Vec::new();
    }
    let mut ordered: Vec<&PointRuns> = points.iter().collect();
    ordered.sort_by_key(|point| dimension.index_of(point));
    ordered.windows(2).map(|pair| step(pair[0], pair[1], metrics)).collect()
}

fn step(from: &PointRuns, to: &PointRuns, metrics: &[&Metric]) -> String {
    let (mut gains, mut costs) = (Vec::new(), Vec::new());
    for metric in metrics {
        let Some(change) = change(metric, from, to) else { continue };
        let (before, after) = (from.show(metric.name), to.show(metric.name));
        let words = format!("{} ({before} → {after})", in_sentence(metric.label));
        if change == Change::Gain { &mut gains } else { &mut costs }.push(words);
    }
    let effects = [("improves", gains), ("worsens", costs)];
    let effects = effects.iter().filter(|(_, changes)| !changes.is_empty());
    let effects: Vec<String> =
        effects.map(|(verb, changes)| format!("{verb} {}", list(changes, usize::MAX))).collect();
    let effect = if effects.is_empty() { "changes little".into() } else { effects.join(", but ") };
    format!("Going from {} to {} {effect}.", from.label(), to.label())
}
