//! A few plain sentences on what went wrong in the runs, each with the setting to try.

mod advice;
mod capacity;
mod expiry;
mod groups;
mod growth;
mod resident;
mod stalls;

use std::ops::Deref;

use serde::Serialize;

use super::curve::{self, series_metric};
use super::point::{PointRuns, in_sentence, labels};
use super::scenario_info::{PointSettings, ScenarioInfo};
use crate::units::{SECOND, exact_span};
use crate::workload::trace::INCOMPLETE_REPLAY;

/// Something that the figures of one or more points show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// A short name, the same in every run.
    pub title: &'static str,
    /// What happened at the worst point, and what to try.
    pub text: String,
    /// The numbers of all the runs that it holds for.
    pub runs: Vec<usize>,
    /// Whether a real server can be set as one of them is.
    pub holds_for_real_servers: bool,
}

/// Gives how bad a case is and the sentences about it, if there is anything to say.
type Rule = fn(&Case) -> Option<(f64, String)>;

const RULES: &[(&str, Rule)] = &[
    (MOSTLY_STALE, expiry::stale_start),
    ("Overload", capacity::overload),
    ("Passing overload", capacity::temporary_overload),
    ("Volatile policy ran dry", capacity::no_volatile_keys_left),
    ("Writes refused", capacity::refused_writes),
    ("Memory fills", growth::limit_reached),
    ("Memory will fill", growth::limit_ahead),
    ("Keys pile up without a TTL", growth::keys_without_ttl),
    ("Keys pile up under a long TTL", growth::keys_with_long_ttl),
    ("Collections keep growing", growth::growing_values),
    ("Shared deadline", expiry::shared_deadline),
    ("Big values expire", expiry::big_values),
    ("Long stall", stalls::long_stall),
    ("Live keys evicted", capacity::live_keys_evicted),
    ("Hidden stale keys", expiry::hidden_stale_keys),
    ("Late events", expiry::late_events),
    ("Stale keys stay", expiry::never_removed),
    ("Expired data served", expiry::stale_reads),
    ("Pages pinned by survivors", resident::pinned_pages),
    ("RSS far above maxmemory", resident::above_maxmemory),
    ("Snapshots need much more", resident::costly_snapshot),
    ("Not settled", capacity::unsettled),
];

/// The findings that rest on single keys, deadlines or commands, which INFO does not show.
const BEYOND_INFO: [&str; 6] = [
    "Overload",
    "Passing overload",
    "Shared deadline",
    "Big values expire",
    "Long stall",
    "Pages pinned by survivors",
];

/// One finding for each rule that holds for any point.
pub(super) fn findings(info: &ScenarioInfo, points: &[PointRuns]) -> Vec<Finding> {
    let cases: Vec<Case> = points.iter().zip(&info.points).map(Case::from).collect();
    let apply = |&(title, rule): &(&'static str, Rule)| {
        let borne =
            cases.iter().filter(|it| !(it.config.is_estimated && BEYOND_INFO.contains(&title)));
        let holding = borne.filter_map(|case| Some((*case, rule(case)?.0)));
        let (found, severity): (Vec<Case>, Vec<f64>) = holding.unzip();
        // What a server can be set to matters more than a design that none has.
        let is_real = |at: usize| found[at].config.is_real();
        let is_worse = |&a: &usize, &b: &usize| {
            is_real(a).cmp(&is_real(b)).then(severity[a].total_cmp(&severity[b]))
        };
        let worst = (0..found.len()).rev().max_by(is_worse)?;
        let holds_for_real_servers = is_real(worst);
        let (_, text) = rule(&Case { others: &found, ..found[worst] })?;
        let worst = found[worst].point;
        let others = found.iter().map(|it| it.point).filter(|it| it.values() != worst.values());
        let also = match found.len() {
            1 => String::new(),
            all if all == points.len() => " The other runs show it too.".to_owned(),
            _ => format!(" Also with {}.", labels(others)),
        };
        let text = match points.len() {
            1 => text,
            _ => format!("With {}, {}{also}", labels([worst]), in_sentence(&text)),
        };
        let runs = found.iter().flat_map(|it| it.point.runs).map(|run| run.number).collect();
        Some(Finding { title, text, runs, holds_for_real_servers })
    };
    let mut found: Vec<Finding> = RULES.iter().filter_map(apply).collect();
    found.extend(incomplete_replay(info, points));
    found.sort_by_key(|finding| !finding.comes_first());
    found
}

const MOSTLY_STALE: &str = "The dump is mostly stale keys";
const NOT_MODELLED: &str = "Commands not modelled";

impl Finding {
    /// Whether it changes how all figures are to be read, and so comes before them.
    pub(super) fn comes_first(&self) -> bool {
        [MOSTLY_STALE, NOT_MODELLED].contains(&self.title)
    }
}

fn incomplete_replay(info: &ScenarioInfo, points: &[PointRuns]) -> Option<Finding> {
    let line = info.inputs.iter().find_map(|line| line.strip_prefix(INCOMPLETE_REPLAY))?;
    Some(Finding {
        title: NOT_MODELLED,
        text: format!(
            "{line}. They only take time here, so the figures leave out the keys and memory that \
             they make, and their hits and misses."
        ),
        runs: points.iter().flat_map(|point| point.runs).map(|run| run.number).collect(),
        holds_for_real_servers: true,
    })
}

/// A point and what it was set to.
#[derive(Clone, Copy)]
struct Case<'a> {
    point: &'a PointRuns<'a>,
    config: &'a PointSettings,
    /// The other cases that the finding is about, once they are known.
    others: &'a [Case<'a>],
}

impl<'a> From<(&'a PointRuns<'a>, &'a PointSettings)> for Case<'a> {
    fn from((point, config): (&'a PointRuns<'a>, &'a PointSettings)) -> Self {
        Self { point, config, others: &[] }
    }
}

impl<'a> Deref for Case<'a> {
    type Target = PointRuns<'a>;

    fn deref(&self) -> &PointRuns<'a> {
        self.point
    }
}

impl Case<'_> {
    /// This case and the others that the finding is about. Its advice must suit them all.
    fn affected(&self) -> impl Iterator<Item = &Case<'_>> {
        [self].into_iter().chain(self.others)
    }

    /// One mean as a share of another; 0 if there is none of the whole.
    fn share(&self, part: &str, whole: &str) -> f64 {
        if self.mean(whole) > 0.0 { self.mean(part) / self.mean(whole) } else { 0.0 }
    }

    /// A series' means after the warm-up, with NaN where it is undefined.
    fn curve(&self, metric: &str) -> Vec<f64> {
        let samples = curve::of_repeats(self.runs, series_metric(metric), 1).into_iter();
        let measured = samples.filter(|&(at, _)| at >= self.config.warmup_s);
        measured.map(|(_, estimate)| estimate.map_or(f64::NAN, |it| it.mean)).collect()
    }

    /// Whether stale keys are found by the sampling cycle of real servers.
    fn samples_for_stale_keys(&self) -> bool {
        matches!(self.config.expiration.as_str(), "combined" | "periodic")
    }

    /// Whether a value may have many elements to free, as any of a trace or dump may.
    fn may_have_big_values(&self) -> bool {
        self.config.groups.is_empty() || self.config.groups.iter().any(|group| group.is_collection)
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
