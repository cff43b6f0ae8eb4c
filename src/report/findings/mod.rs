//! A few plain sentences on what went wrong in the runs, each with the setting to try.

mod capacity;
mod expiry;

use std::ops::Deref;

use serde::Serialize;

use super::curve::{self, series_metric};
use super::point::{Point, in_sentence, labels};
use super::subject::{Conditions, Subject};
use crate::study::statistics;
use crate::units::{SECOND, exact_span};

/// Something that the figures of one or more points show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// A short name, the same in every run.
    pub title: &'static str,
    /// What happened at the worst point, and what to try.
    pub text: String,
    /// The numbers of all the runs that it holds for.
    pub runs: Vec<usize>,
}

/// Gives how bad a case is and the sentences about it, if there is anything to say.
type Rule = fn(&Case) -> Option<(f64, String)>;

const RULES: &[(&str, Rule)] = &[
    ("Overload", capacity::overload),
    ("Passing overload", capacity::passing_overload),
    ("Volatile policy ran dry", capacity::ran_dry),
    ("Writes refused", capacity::refused_writes),
    ("Shared deadline", expiry::shared_deadline),
    ("Big values expire", expiry::big_values),
    ("Long stall", capacity::long_stall),
    ("Live keys evicted", capacity::live_keys_evicted),
    ("Hidden stale keys", expiry::hidden_stale_keys),
    ("Late events", expiry::late_events),
    ("Stale keys stay", expiry::never_removed),
    ("Expired data served", expiry::stale_reads),
    ("Not settled", capacity::unsettled),
];

/// One finding for each rule that holds for any point.
pub(super) fn findings(subject: &Subject, points: &[Point]) -> Vec<Finding> {
    let cases: Vec<Case> = points.iter().zip(&subject.points).map(Case::from).collect();
    let apply = |&(title, rule): &(&'static str, Rule)| {
        let found: Vec<_> =
            cases.iter().filter_map(|case| Some((case.point, rule(case)?))).collect();
        let (worst, (_, text)) = found.iter().rev().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        let others = found.iter().map(|it| it.0).filter(|point| point.values() != worst.values());
        let also = match found.len() {
            1 => String::new(),
            all if all == points.len() => " The other runs show it too.".to_owned(),
            _ => format!(" Also with {}.", labels(others)),
        };
        let text = match points.len() {
            1 => text.clone(),
            _ => format!("With {}, {}{also}", labels([*worst]), in_sentence(text)),
        };
        let runs = found.iter().flat_map(|it| it.0.runs).map(|run| run.number).collect();
        Some(Finding { title, text, runs })
    };
    RULES.iter().filter_map(apply).collect()
}

/// A point and what it was set to.
struct Case<'a> {
    point: &'a Point<'a>,
    set: &'a Conditions,
}

impl<'a> From<(&'a Point<'a>, &'a Conditions)> for Case<'a> {
    fn from((point, set): (&'a Point<'a>, &'a Conditions)) -> Self {
        Self { point, set }
    }
}

impl<'a> Deref for Case<'a> {
    type Target = Point<'a>;

    fn deref(&self) -> &Point<'a> {
        self.point
    }
}

impl Case<'_> {
    /// One mean as a share of another; 0 if there is none of the whole.
    fn share(&self, part: &str, whole: &str) -> f64 {
        if self.mean(whole) > 0.0 { self.mean(part) / self.mean(whole) } else { 0.0 }
    }

    /// The seconds that the run lasted.
    fn duration(&self) -> f64 {
        self.runs[0].measured.series.last().and_then(|row| row.get("time_s")).unwrap_or(0.0)
    }

    /// A series' means after the warm-up, with NaN where it is undefined.
    fn curve(&self, metric: &str) -> Vec<f64> {
        let samples = curve::of_repeats(self.runs, series_metric(metric), 1).into_iter();
        let measured = samples.filter(|&(at, _)| at >= self.set.warmup_s);
        measured.map(|(_, estimate)| estimate.map_or(f64::NAN, |it| it.mean)).collect()
    }

    /// The name and mean of a metric for each key group.
    fn by_group(&self, metric: &str) -> Vec<(&str, f64)> {
        let mean_at = |place: usize| {
            let values =
                self.runs.iter().filter_map(|run| run.measured.groups.get(place)?.1.get(metric));
            statistics::mean(values).unwrap_or(0.0)
        };
        let groups = self.runs[0].measured.groups.iter().enumerate();
        groups.map(|(place, (name, _))| (name.as_str(), mean_at(place))).collect()
    }

    /// Whether stale keys are found by the sampling cycle of real servers.
    fn samples_for_stale_keys(&self) -> bool {
        matches!(self.set.expiration.as_str(), "combined" | "periodic")
    }

    /// The settings that make that cycle look at more keys, if any are left to raise.
    fn faster_cycle(&self) -> Vec<String> {
        let hz =
            (self.set.hz < 500).then(|| format!("--set hz={}", (self.set.hz * 10).clamp(100, 500)));
        let effort = self.set.effort.filter(|&effort| effort < 10);
        hz.into_iter().chain(effort.map(|_| "--set active-expire-effort=10".to_owned())).collect()
    }
}

/// The first round span of at least these seconds.
fn round_seconds(seconds: f64) -> f64 {
    const ROUND: [u32; 13] = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600];
    let round = ROUND.into_iter().map(f64::from).find(|&round| round >= seconds);
    round.unwrap_or((seconds / 86_400.0).ceil() * 86_400.0)
}

/// That span, as `--set` takes it.
fn round_span(seconds: f64) -> String {
    exact_span((round_seconds(seconds) as u64).saturating_mul(SECOND))
}
