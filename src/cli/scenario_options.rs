//! The flags that choose a scenario and change it. Run, check, tune and verify share them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::ValueHint;
use serde_json::{Value, json};

use crate::check::Bound;
use crate::scenario::Scenario;
use crate::workload::trace::TraceOptions;
use crate::{Error, Result};

/// One scenario, with its overrides.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ScenarioOptions {
    /// Run this scenario file, or the shipped one of this name (see `sim list`)
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Scenario")]
    pub scenario: Option<PathBuf>,
    #[command(flatten)]
    pub overrides: Overrides,
}

impl ScenarioOptions {
    /// Reads the scenario and applies the overrides.
    pub fn load(&self) -> Result<Scenario> {
        self.overrides.load(self.scenario.as_deref())
    }
}

/// The flags without `--scenario`, for a job that takes several scenarios.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Overrides {
    /// Override a value: a setting (hz=100) or a path (keys.cache.jitter=30s)
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Scenario")]
    pub set: Vec<(String, String)>,
    /// Make one run for each value; with several sweeps, for each combination
    #[arg(long, value_name = "NAME=A,B,C", value_parser = axis, help_heading = "Scenario")]
    pub sweep: Vec<(String, Vec<String>)>,
    /// Replay this MONITOR capture or other trace: plain, gzip or zstd, or - for the standard
    /// input. For a cluster, give one of each primary
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    pub trace: Vec<PathBuf>,
    /// Start from the keys of this RDB file. For a cluster, give one of each primary
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    pub dump: Vec<PathBuf>,
    /// Take memory and settings from this saved INFO, and rates from two. For a cluster, give that
    /// of each primary
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    pub info: Vec<PathBuf>,
    /// Take settings from this redis.conf, or from saved output of CONFIG GET *
    #[arg(long, value_name = "FILE", help_heading = "Your own server")]
    pub config: Option<PathBuf>,
    /// Start from this random seed [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub seed: Option<u64>,
    /// Repeat each run with this many seeds [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub repeats: Option<u64>,
    /// Leave this much of the start out of the summary
    #[arg(long, value_name = "SPAN", help_heading = "Scenario")]
    pub warmup: Option<String>,
    /// Simulate this sample of the keys, such as 1/100, and report full-size figures
    #[arg(long, value_name = "1/N", help_heading = "Scenario")]
    pub scale: Option<String>,
    /// Use the costs that `sim calibrate` measured
    #[arg(long, value_name = "FILE", help_heading = "Scenario")]
    pub costs: Option<PathBuf>,
    /// Use this many threads [default: one per core, or fewer if memory is short]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(super) inputs: InputOptions,
}

/// How to read a trace or a dump.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
pub struct InputOptions {
    /// Group the keys of a trace or dump by these prefixes, or `none` [default: by key pattern]
    #[arg(
        long,
        value_name = "PREFIX,...",
        value_delimiter = ',',
        help_heading = "Your own server"
    )]
    pub group_by: Vec<String>,
    #[command(flatten)]
    pub trace: TraceOptions,
}

impl Overrides {
    /// Reads the scenario at `path`, or the shipped one of that name, and applies the flags.
    pub fn load(&self, path: Option<&Path>) -> Result<Scenario> {
        let mut scenario =
            match (path, self.trace.iter().chain(&self.dump).chain(&self.info).next()) {
                (Some(path), _) => Scenario::load(path)?,
                (None, Some(recording)) => Scenario::parse(&name_after(recording), "{}")?,
                (None, None) => {
                    return Err(Error::input(
                        "nothing to run; give --scenario, --trace, --dump or --info",
                    ));
                }
            };
        if let Some(path) = &self.config {
            scenario.configure(path)?;
        }
        for (flag, name, value) in self.fields() {
            scenario.set_from(&format!("--{flag}"), &name, &value.to_string())?;
        }
        for (name, value) in &self.set {
            scenario.set(name, value)?;
        }
        if !self.sweep.is_empty() {
            scenario.sweep(&self.sweep)?;
        }
        // A malformed `expect` line is refused by every job, not only by `sim check`.
        Bound::expected_by(&scenario)?;
        Ok(scenario)
    }

    /// Each flag that was given for a field of the scenario, with that field and its value.
    fn fields(&self) -> Vec<(String, String, Value)> {
        let path = |path: &Option<PathBuf>| json!(path.as_ref().map(|it| it.to_string_lossy()));
        let InputOptions { group_by, trace } = &self.inputs;
        let paths = |paths: &[PathBuf]| match paths {
            [] => Value::Null,
            [path] => json!(path.to_string_lossy()),
            several => several.iter().map(|path| path.to_string_lossy()).collect(),
        };
        let own = [
            ("trace", "trace_file", paths(&self.trace)),
            ("dump", "dump_file", paths(&self.dump)),
            ("info", "info_file", paths(&self.info)),
            ("costs", "costs", path(&self.costs)),
            ("group-by", "group_by", json!(Some(group_by).filter(|it| !it.is_empty()))),
            ("seed", "seed", json!(self.seed)),
            ("repeats", "repeats", json!(self.repeats)),
            ("scale", "scale", json!(self.scale)),
            ("warmup", "warmup", json!(self.warmup)),
        ];
        let mut fields = Vec::from(own.map(|(flag, name, it)| (flag.into(), name.into(), it)));
        for (name, value) in json!(trace).as_object().into_iter().flatten() {
            let flag = name.replace('_', "-").replace("format", "trace-format");
            fields.push((flag, format!("trace.{name}"), value.clone()));
        }
        fields.retain(|(_, _, value)| !value.is_null());
        fields
    }
}

/// The name of a run of this trace or dump alone.
fn name_after(recording: &Path) -> String {
    let is_packed = recording.extension().is_some_and(|ending| ending == "gz" || ending == "zst");
    let unpacked = if is_packed { recording.with_extension("") } else { recording.to_owned() };
    let name = unpacked.file_stem().filter(|name| *name != "-");
    name.map_or_else(|| "stdin".to_owned(), |name| name.to_string_lossy().into_owned())
}

pub(super) fn assignment(text: &str) -> Result<(String, String)> {
    let parts = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    let (name, value) = parts.ok_or_else(|| Error::input("write a name, `=` and a value"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Splits the values at the commas that are outside brackets.
fn axis(text: &str) -> Result<(String, Vec<String>)> {
    let (name, values) = assignment(text)?;
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from("{[".contains(character)) - i32::from("}]".contains(character));
        character == ',' && depth == 0
    };
    Ok((name, values.split_terminator(is_separator).map(|it| it.trim().to_owned()).collect()))
}
