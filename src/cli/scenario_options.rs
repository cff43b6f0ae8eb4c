//! The flags that choose a scenario and change it. Run, check, tune and verify share them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::ValueHint;

use crate::scenario::Scenario;
use crate::{Error, Result};

/// One scenario, with its overrides.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ScenarioOptions {
    /// A scenario file, or the name of a shipped one (see `sim list`)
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
    /// One run for each value; several sweeps give their product
    #[arg(long, value_name = "NAME=A,B,C", value_parser = axis, help_heading = "Scenario")]
    pub sweep: Vec<(String, Vec<String>)>,
    /// The first seed [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub seed: Option<u64>,
    /// Seeds for each point of the sweep [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub repeats: Option<u64>,
    /// Leave this much of the start out of the summary
    #[arg(long, value_name = "SPAN", help_heading = "Scenario")]
    pub warmup: Option<String>,
    /// Costs measured by `sim calibrate`
    #[arg(long, value_name = "FILE", help_heading = "Scenario")]
    pub costs: Option<PathBuf>,
    /// Threads [default: one per core, or fewer if memory is short]
    #[arg(long, value_name = "N", help_heading = "Scenario")]
    pub jobs: Option<NonZeroUsize>,
}

impl Overrides {
    /// Reads the scenario at `path`, or the shipped one of that name, and applies the flags.
    pub fn load(&self, path: Option<&Path>) -> Result<Scenario> {
        let nothing = || Error::input("nothing to run; give --scenario, --trace or --dump");
        let mut scenario = Scenario::load(path.ok_or_else(nothing)?)?;
        let flags = [
            ("costs", self.costs.as_ref().map(|path| path.display().to_string())),
            ("seed", self.seed.map(|seed| seed.to_string())),
            ("repeats", self.repeats.map(|repeats| repeats.to_string())),
            ("warmup", self.warmup.clone()),
        ];
        for (name, value) in flags {
            if let Some(value) = value {
                scenario.set_from(&format!("--{name}"), name, &value)?;
            }
        }
        for (name, value) in &self.set {
            scenario.set(name, value)?;
        }
        if !self.sweep.is_empty() {
            scenario.sweep(&self.sweep)?;
        }
        Ok(scenario)
    }
}

fn assignment(text: &str) -> Result<(String, String)> {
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
