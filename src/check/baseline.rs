//! The file of earlier values and their tolerances.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::error::Category;
use serde_json::{Map, Value, json};

use super::tolerance::STANDARD;
use super::{Check, CheckResult, Expected, MetricValue, Tolerance};
use crate::files::AtomicFile;
use crate::measure::{Metric, SUMMARY};
use crate::scenario::PROGRAM_VERSION;
use crate::study::Results;
use crate::units::parse_number;
use crate::workload::stream::as_text;
use crate::{Error, Result};

const FORMAT: u64 = 1;
/// The only release whose baselines do not name their version.
const FIRST_RELEASE: &str = "0.1.0";
const REMEDY: &str = "if that is intended, record it with --update";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct BaselineFile {
    format: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<String>,
    tolerances: Map<String, Value>,
    scenarios: BTreeMap<String, ScenarioBaseline>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioBaseline {
    /// The release that recorded the runs. An update of one scenario leaves the others' as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    program_version: Option<String>,
    /// These win over the file's.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    tolerances: Map<String, Value>,
    /// The value of each metric, by the name of the run.
    runs: Map<String, Value>,
}

/// The recorded value of one metric in one run, and its tolerance.
struct RecordedValue {
    run: usize,
    metric: &'static Metric,
    value: MetricValue,
    tolerance: Tolerance,
}

/// Earlier values of some scenarios, with a tolerance for each metric.
#[derive(Debug, Clone)]
pub struct Baseline {
    path: PathBuf,
    contents: BaselineFile,
}

impl Baseline {
    /// Reads a file that must exist.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::reading(path, "it is missing; make it with --update"),
            _ => Error::reading(path, cause),
        })?;
        let not_one = |cause: String| Error::reading(path, format!("it is no baseline: {cause}"));
        let text = BufReader::new(as_text(Box::new(file)));
        let tree: Value =
            serde_json::from_reader(text).map_err(|cause| match cause.classify() {
                Category::Io => Error::reading(path, cause),
                Category::Eof => not_one("it is empty or cut short".to_owned()),
                _ => not_one(format!("{cause}; it must be JSON without comments")),
            })?;
        if let Some(format) = tree["format"].as_u64().filter(|&format| format > FORMAT) {
            return Err(Error::reading(path, format!("format {format} needs a later sim")));
        }
        let contents =
            serde_path_to_error::deserialize(tree).map_err(|it| not_one(it.to_string()))?;
        Ok(Self { path: path.to_owned(), contents })
    }

    /// Reads a file, or starts one, and gives it any standard tolerance that it lacks.
    pub fn for_update(path: &Path) -> Result<Self> {
        let mut baseline = match path.metadata() {
            Ok(file) if file.len() > 0 => Self::read(path)?,
            _ => Self { path: path.to_owned(), contents: BaselineFile::default() },
        };
        baseline.contents.format = FORMAT;
        for (metric, tolerance) in STANDARD {
            baseline.contents.tolerances.entry(metric).or_insert(tolerance.into());
        }
        for name in baseline.contents.scenarios.keys().map(String::as_str).chain([""]) {
            baseline.tolerances(name)?;
        }
        Ok(baseline)
    }

    /// Refuses a scenario whose runs or metrics are not the recorded ones.
    pub fn check_fit(&self, check: &Check) -> Result<()> {
        self.recorded_values(check).map(drop)
    }

    /// Compares all the runs of a scenario with their recorded values.
    pub fn compare(&self, check: &Check, results: &Results) -> Result<Vec<CheckResult>> {
        let compare = |RecordedValue { run, metric, value: before, tolerance }| {
            let value = MetricValue::of(&results.runs[run].measured.summary, metric);
            let passed = tolerance.allows(before, value, metric.worse);
            let (run, expected) = (&check.run_names()[run], Expected::Baseline(before, tolerance));
            CheckResult { run: run.clone(), metric, value, expected, passed }
        };
        Ok(self.recorded_values(check)?.into_iter().map(compare).collect())
    }

    /// What to tell the user about a failure, if another release recorded this scenario.
    pub fn version_remark(&self, check: &Check) -> Option<String> {
        let entry = self.contents.scenarios.get(check.scenario().name())?;
        let recorded = entry.program_version.as_deref().unwrap_or(FIRST_RELEASE);
        (recorded != PROGRAM_VERSION).then(|| {
            format!(
                "The version differs: sim {recorded} recorded this baseline, and this is sim \
                 {PROGRAM_VERSION}. Figures can move between versions. Look over the differences, \
                 then record them by running this command again with --update."
            )
        })
    }

    /// Replaces the values of one scenario. Tolerances and other scenarios stay.
    pub fn record(&mut self, check: &Check, results: &Results) -> Result<()> {
        let name = check.scenario().name();
        let tolerances = self.tolerances(name)?;
        let runs = check.run_names().iter().zip(&results.runs).map(|(name, run)| {
            let values = tolerances.iter().map(|(metric, _)| {
                (metric.name.to_owned(), to_json(MetricValue::of(&run.measured.summary, metric)))
            });
            (name.clone(), Value::Object(values.collect()))
        });
        let entry = self.contents.scenarios.entry(name.to_owned()).or_default();
        entry.runs = runs.collect();
        entry.program_version = Some(PROGRAM_VERSION.to_owned());
        Ok(())
    }

    /// Replaces the file in one step.
    pub fn save(&self) -> Result<()> {
        AtomicFile::at(&self.path).replace(&format!("{:#}\n", json!(self.contents)))
    }

    /// The metrics recorded for a scenario; one that is switched off has no tolerance.
    fn tolerances(&self, scenario: &str) -> Result<Vec<(&'static Metric, Option<Tolerance>)>> {
        let mut all = self.contents.tolerances.clone();
        all.extend(
            self.contents.scenarios.get(scenario).into_iter().flat_map(|it| it.tolerances.clone()),
        );
        if let Some((name, _)) = STANDARD.iter().find(|(name, _)| !all.contains_key(*name)) {
            let why = format!("`{name}` has no tolerance; give it one, or \"off\"");
            return Err(Error::input(why).at(self.path.display()));
        }
        let parse = |name: &str, json: &Value| {
            let text = json.as_str().map_or_else(|| json.to_string(), str::to_owned);
            let metric = SUMMARY.metric(name)?;
            Ok((metric, Tolerance::parse(&text, metric)?))
        };
        let place = |name| format!("{}: the tolerance of {name}", self.path.display());
        all.iter().map(|(name, it)| parse(name, it).map_err(|e: Error| e.at(place(name)))).collect()
    }

    fn recorded_values(&self, check: &Check) -> Result<Vec<RecordedValue>> {
        let name = check.scenario().name();
        let in_file = |error: Error| error.at(format!("{}: {name}", self.path.display()));
        let absent = || in_file(Error::input("it has no such scenario; add it with --update"));
        let runs = &self.contents.scenarios.get(name).ok_or_else(absent)?.runs;
        require_same("run", runs, check.run_names().iter().map(String::as_str)).map_err(in_file)?;
        let tolerances = self.tolerances(name)?;
        let mut recorded_values = Vec::new();
        for (run, run_name) in check.run_names().iter().enumerate() {
            let in_run = |error: Error| in_file(error.at(run_name));
            let values = runs[run_name].as_object().cloned().unwrap_or_default();
            require_same("metric", &values, tolerances.iter().map(|it| it.0.name))
                .map_err(in_run)?;
            for (metric, tolerance) in tolerances.iter().cloned() {
                let value =
                    from_json(&values[metric.name]).map_err(|it| in_run(it.at(metric.name)))?;
                recorded_values.extend(tolerance.map(|tolerance| RecordedValue {
                    run,
                    metric,
                    value,
                    tolerance,
                }));
            }
        }
        Ok(recorded_values)
    }
}

fn require_same<'a>(
    what: &str,
    recorded: &'a Map<String, Value>,
    checked: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let recorded: BTreeSet<&str> = recorded.keys().map(String::as_str).collect();
    let checked: BTreeSet<&str> = checked.collect();
    let why = match (recorded.difference(&checked).next(), checked.difference(&recorded).next()) {
        (Some(name), _) => format!("the baseline's {what} `{name}` is missing from this check"),
        (_, Some(name)) => format!("the {what} `{name}` is missing from the baseline"),
        (None, None) => return Ok(()),
    };
    Err(Error::input(format!("{why}; {REMEDY}")))
}

fn to_json(reading: MetricValue) -> Value {
    match reading {
        MetricValue::Empty => Value::Null,
        MetricValue::Exactly(value) if value == value as u64 as f64 => json!(value as u64),
        MetricValue::Exactly(value) => json!(value),
        MetricValue::AtLeast(value) => json!(format!(">= {value}")),
    }
}

fn from_json(json: &Value) -> Result<MetricValue> {
    match (json.as_f64(), json.as_str().and_then(|text| text.strip_prefix(">="))) {
        (Some(value), _) => Ok(MetricValue::Exactly(value)),
        (_, Some(value)) => parse_number(value).map(MetricValue::AtLeast),
        _ if json.is_null() => Ok(MetricValue::Empty),
        _ => Err(Error::input(format!("{json} is not a number, \">= NUMBER\" or null"))),
    }
}
