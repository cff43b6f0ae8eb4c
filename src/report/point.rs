//! The repeats of one point of a sweep, seen as one.

use super::text::list;
use crate::measure::{Metric, Row, SUMMARY};
use crate::study::statistics::Estimate;
use crate::study::{Results, Run};
use crate::units::Unit;

pub(crate) struct PointRuns<'a> {
    pub swept: &'a [String],
    /// At least one.
    pub runs: &'a [Run],
}

impl<'a> PointRuns<'a> {
    pub fn all_of(results: &'a Results) -> Vec<Self> {
        results.points().map(|runs| Self { swept: &results.swept, runs }).collect()
    }

    /// The value of each swept name.
    pub fn values(&self) -> &'a [String] {
        &self.runs[0].point
    }

    /// `lazy` or `hz=10`: a value that is a word needs no name.
    pub fn label(&self) -> String {
        let parts = (0..self.swept.len()).map(|at| value_label(self.swept, at, &self.values()[at]));
        parts.collect::<Vec<_>>().join(", ")
    }

    pub fn summaries(&self) -> Vec<&'a Row> {
        self.runs.iter().map(|run| &run.measured.summary).collect()
    }

    pub fn estimate(&self, metric: &str) -> Option<Estimate> {
        Estimate::of_runs(self.runs, metric)
    }

    /// The mean of a summary metric; 0 if it is undefined.
    pub fn mean(&self, metric: &str) -> f64 {
        self.estimate(metric).map_or(0.0, |estimate| estimate.mean)
    }

    /// The seconds that the run lasted.
    pub fn duration(&self) -> f64 {
        self.runs[0].measured.series.last().and_then(|row| row.get("time_s")).unwrap_or(0.0)
    }

    /// When the first key was evicted or the first write refused, in seconds.
    pub fn full_at(&self) -> Option<f64> {
        let is_full = |row: &&Row| {
            ["evicted_keys", "rejected_writes"].iter().any(|it| row.get(it) > Some(0.0))
        };
        self.runs[0].measured.series.iter().find(is_full)?.get("time_s")
    }

    /// The live keys that were evicted from groups which reads do not refill.
    pub fn lost_keys(&self) -> f64 {
        let groups = self.runs.iter().flat_map(|run| &run.measured.groups);
        let lost = groups
            .filter(|(_, row)| !is_refilled(row))
            .filter_map(|(_, row)| row.get("evicted_live"));
        lost.sum::<f64>() / self.runs.len() as f64
    }

    /// The mean of a summary metric, for a sentence.
    pub fn show(&self, name: &str) -> String {
        let metric = summary_metric(name);
        let bound = if is_lower_bound(&self.summaries(), metric) { "at least " } else { "" };
        let mean = self.mean(name);
        let mean = if metric.unit == Unit::Count { mean.round() } else { mean };
        format!("{bound}{}", metric.unit.show(mean))
    }
}

/// Whether a group's misses and its new keys go together, as in a cache.
pub(super) fn is_refilled(group: &Row) -> bool {
    let [misses, created, refused] = ["keyspace_misses", "created_keys", "rejected_writes"]
        .map(|it| group.get(it).unwrap_or(0.0));
    misses >= 0.5 * created && created + refused >= 0.5 * misses && misses > 0.0
}

/// A summary metric that the program itself names.
pub(crate) fn summary_metric(name: &str) -> &'static Metric {
    SUMMARY.metric(name).expect("the reports name only metrics that exist")
}

/// The label of one value of the swept name at `place`.
pub(super) fn value_label(swept: &[String], place: usize, value: &str) -> String {
    let is_word = value.starts_with(|first| !"0123456789+-.{[".contains(first))
        && !["yes", "no", "true", "false", "on", "off", "none", "null", "never"].contains(&value);
    if is_word { value.to_owned() } else { format!("{}={value}", short_name(swept, place)) }
}

/// The last part of a swept path, if that tells it from the others.
pub(super) fn short_name(swept: &[String], place: usize) -> &str {
    let last = |place: usize| swept[place].rsplit('.').next().unwrap_or_default();
    let is_shared = (0..swept.len()).any(|other| other != place && last(other) == last(place));
    if is_shared { &swept[place] } else { last(place) }
}

/// Names a few points in a sentence.
pub(super) fn labels<'a>(points: impl IntoIterator<Item = &'a PointRuns<'a>>) -> String {
    let label = |point: &PointRuns| match point.swept.len() {
        0 | 1 => point.label(),
        _ => format!("({})", point.label()),
    };
    list(&points.into_iter().map(label).collect::<Vec<_>>(), 4)
}

pub(super) fn is_lower_bound(rows: &[&Row], metric: &Metric) -> bool {
    rows.iter().any(|row| row.is_lower_bound(metric))
}

/// A table's cell for a metric over the repeats' rows: `191 ±2 MiB`, `≥30.0 s` or `–`.
pub(super) fn cell(rows: &[&Row], metric: &Metric) -> String {
    let bound = if is_lower_bound(rows, metric) { "≥" } else { "" };
    match Estimate::of(rows.iter().filter_map(|row| row.get(metric.name))) {
        Some(it) => format!("{bound}{}", metric.unit.show_within(it.mean, it.margin)),
        None => "–".to_owned(),
    }
}

/// Text that starts with a capital, in the middle of a sentence.
pub(super) fn in_sentence(label: &str) -> String {
    match label.split_at_checked(1) {
        Some((first, rest)) if !rest.starts_with(char::is_uppercase) => first.to_lowercase() + rest,
        _ => label.to_owned(),
    }
}
