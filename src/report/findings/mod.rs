//! A few plain sentences on what went wrong in the runs, each with its remedies.

mod application_remedies;
mod capacity;
mod expiry;
mod general;
mod groups;
mod growth;
mod remedy;
mod resident;
mod server_remedies;
mod spans;
mod stalls;

use std::collections::BTreeMap;
use std::ops::Deref;

use serde::Serialize;

pub(super) use self::expiry::STALL_MS;
pub use self::remedy::{Place, Remedy, set_options};
use super::Overview;
use super::point::{PointRuns, in_sentence, labels};
use super::scenario_info::{PointSettings, ScenarioInfo};
use super::series::{self, series_metric};
use super::text::capitalized;
use crate::workload::trace::INCOMPLETE_REPLAY;

/// Something that the figures of one or more points show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// A short name, the same in every run.
    pub title: &'static str,
    /// What happened at the worst point, and what to try.
    pub text: String,
    /// The text without what to try.
    #[serde(skip)]
    description: String,
    /// What to try, the best first. The text ends with them.
    pub remedies: Vec<Remedy>,
    /// The swept values of the run that the text and the remedies are about.
    pub swept_values: BTreeMap<String, String>,
    /// The numbers of all the runs that it holds for.
    pub runs: Vec<usize>,
    /// Whether a real server can be set as one of them is.
    pub holds_for_real_servers: bool,
}

/// What a rule has found in one case.
struct Trouble {
    /// Compares the cases of one rule.
    severity: f64,
    text: String,
    remedies: Vec<Remedy>,
}

impl Trouble {
    fn new(
        severity: f64,
        text: String,
        remedies: impl IntoIterator<Item = Option<Remedy>>,
    ) -> Self {
        Self { severity, text, remedies: remedies.into_iter().flatten().collect() }
    }
}

type Rule = fn(&Case) -> Option<Trouble>;

const RULES: &[(&str, Rule)] = &[
    (MOSTLY_STALE, expiry::stale_start),
    ("Overload", capacity::overload),
    ("Passing overload", capacity::temporary_overload),
    ("Memory fills", growth::limit_reached),
    ("Volatile policy ran dry", capacity::no_volatile_keys_left),
    ("Writes refused", capacity::refused_writes),
    ("Memory will fill", growth::limit_ahead),
    ("Keys pile up without a TTL", growth::keys_without_ttl),
    ("Keys pile up under a long TTL", growth::keys_with_long_ttl),
    ("Collections keep growing", growth::growing_values),
    ("Shared deadline", expiry::shared_expire_time),
    ("Big values expire", expiry::big_values),
    ("Long stall", stalls::long_stall),
    ("Live keys evicted", capacity::live_keys_evicted),
    ("Hidden stale keys", expiry::hidden_stale_keys),
    ("Much stale memory", expiry::much_stale_memory),
    ("Late events", expiry::late_events),
    ("Stale keys stay", expiry::never_removed),
    ("Expired data served", expiry::stale_reads),
    ("Fragmentation", resident::pinned_pages),
    ("RSS far above maxmemory", resident::above_maxmemory),
    ("A bgsave needs much more memory", resident::costly_snapshot),
    (NOT_SETTLED, capacity::unsettled),
];

/// The findings that rest on single keys, expire times or commands, which INFO does not show.
const BEYOND_INFO: [&str; 6] = [
    "Overload",
    "Passing overload",
    "Shared deadline",
    "Big values expire",
    "Long stall",
    "Fragmentation",
];

/// One finding for each rule that holds for any point.
pub(super) fn findings(info: &ScenarioInfo, points: &[PointRuns]) -> Vec<Finding> {
    let cases: Vec<Case> = points.iter().zip(&info.points).map(Case::from).collect();
    let apply = |&(title, rule): &(&'static str, Rule)| {
        let borne =
            cases.iter().filter(|it| !(it.config.is_estimated && BEYOND_INFO.contains(&title)));
        let holding = borne.filter_map(|case| Some((*case, rule(case)?.severity)));
        let (found, severity): (Vec<Case>, Vec<f64>) = holding.unzip();
        // What a server can be set to matters more than a design that none has.
        let is_real = |at: usize| found[at].config.is_real();
        let is_worse = |&a: &usize, &b: &usize| {
            is_real(a).cmp(&is_real(b)).then(severity[a].total_cmp(&severity[b]))
        };
        let worst = (0..found.len()).rev().max_by(is_worse)?;
        let holds_for_real_servers = is_real(worst);
        let Trouble { text, remedies, .. } = rule(&Case { others: &found, ..found[worst] })?;
        let worst = found[worst].point;
        let others = found.iter().map(|it| it.point).filter(|it| it.values() != worst.values());
        let also = match found.len() {
            1 => String::new(),
            all if all == points.len() => " The same holds for the other runs.".to_owned(),
            _ => format!(" So too with {}.", labels(others)),
        };
        let text = match points.len() {
            1 => text,
            _ => format!("With {}, {}{also}", labels([worst]), in_sentence(&text)),
        };
        let (description, text) = (text.clone(), text + &remedy::sentences(&remedies));
        let swept_values =
            worst.swept.iter().cloned().zip(worst.values().iter().cloned()).collect();
        let runs = found.iter().flat_map(|it| it.point.runs).map(|run| run.number).collect();
        Some(Finding {
            title,
            text,
            description,
            remedies,
            swept_values,
            runs,
            holds_for_real_servers,
        })
    };
    let mut found: Vec<Finding> = RULES.iter().filter_map(apply).collect();
    found.extend(incomplete_replay(info, points));
    found.sort_by_key(|finding| !finding.comes_first());
    found
}

impl Overview<'_> {
    /// What is worth trying on its first point: the findings' remedies, then the general ones.
    pub fn remedies(&self) -> Vec<Remedy> {
        let general = general::remedies(&Case::from((&self.points[0], &self.info.points[0])));
        let found = self.findings.iter().flat_map(|finding| finding.remedies.iter().cloned());
        let mut remedies: Vec<Remedy> = Vec::new();
        for remedy in found.chain(general).filter(Remedy::can_be_tried) {
            if remedies.iter().all(|known| known.set != remedy.set) {
                remedies.push(remedy);
            }
        }
        remedies
    }
}

const MOSTLY_STALE: &str = "The dump is mostly stale keys";
const NOT_SETTLED: &str = "Not settled";
const NOT_MODELLED: &str = "Commands not modelled";

impl Finding {
    /// Whether it changes how all figures are to be read, and so comes before them.
    pub(super) fn comes_first(&self) -> bool {
        [MOSTLY_STALE, NOT_MODELLED].contains(&self.title)
    }

    /// Its first remedy as a plain sentence, unless that only changes the simulation.
    pub(super) fn recommendation(&self) -> Option<String> {
        let remedy = self.remedies.first().filter(|it| it.place != Place::Simulation)?;
        Some(format!("{}.", capitalized(&remedy.words)))
    }

    /// The first sentence of its text, which says what is wrong.
    pub(crate) fn first_sentence(&self) -> &str {
        self.description.split_inclusive(". ").next().unwrap_or_default().trim_end()
    }

    /// Its text with only some of its remedies.
    pub(crate) fn text_with(&self, is_wanted: impl Fn(&Remedy) -> bool) -> String {
        let remedies = Vec::from_iter(self.remedies.iter().filter(|it| is_wanted(it)).cloned());
        self.description.clone() + &remedy::sentences(&remedies)
    }

    /// Whether it says that the run itself is no good guide to a real server.
    pub(crate) fn is_about_the_run(&self) -> bool {
        [NOT_MODELLED, NOT_SETTLED].contains(&self.title)
    }
}

fn incomplete_replay(info: &ScenarioInfo, points: &[PointRuns]) -> Option<Finding> {
    let line = info.inputs.iter().find_map(|line| line.strip_prefix(INCOMPLETE_REPLAY))?;
    let text = format!(
        "{line}. The simulated server spends time on them but does not carry them out, so \
             the figures leave out their keys, memory, hits and misses."
    );
    Some(Finding {
        title: NOT_MODELLED,
        description: text.clone(),
        text,
        remedies: Vec::new(),
        swept_values: BTreeMap::new(),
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

    fn per_primary(&self, total: f64) -> f64 {
        total / self.config.primaries.max(1) as f64
    }

    /// A series' means after the warm-up, with NaN where it is undefined.
    fn curve(&self, metric: &str) -> Vec<f64> {
        let samples = series::of_repeats(self.runs, series_metric(metric), 1).into_iter();
        let measured = samples.filter(|&(at, _)| at >= self.config.warmup_s);
        measured.map(|(_, estimate)| estimate.map_or(f64::NAN, |it| it.mean)).collect()
    }

    /// Whether stale keys are found by the active expiry of real servers.
    fn samples_for_stale_keys(&self) -> bool {
        matches!(self.config.expiration.as_str(), "combined" | "periodic")
    }

    /// Whether a value may have many elements to free, as any of a trace or dump may.
    fn may_have_big_values(&self) -> bool {
        self.config.groups.is_empty() || self.config.groups.iter().any(|group| group.is_collection)
    }
}
