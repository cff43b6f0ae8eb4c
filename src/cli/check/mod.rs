//! `sim check`.

mod junit;
mod outcome;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueHint;

use self::outcome::ScenarioOutcome;
use super::progress::ProgressDisplay;
use super::scenario_options::Overrides;
use super::{Verdict, terminal};
use crate::check::{Baseline, Bound, Check, MEMORY_NEEDED, NO_SNAPSHOT, Simulate, has_snapshot};
use crate::engine::Strategies;
use crate::files::{AtomicFile, claim_input, claim_output};
use crate::scenario::Scenario;
use crate::study::{Results, Runner};
use crate::{Error, Result};

const EXAMPLES: &str = "\
Examples:
  sim check --scenario cold_keys                                  check its own `expect` lines
  sim check --scenario cold_keys --baseline base.json --update    record today's values
  sim check --scenario cold_keys --baseline base.json --set hz=1  see if a change makes it worse

Exit status: 0 passed; 1 a bound or tolerance is exceeded; 2 bad input, nothing to check, or a
baseline that is missing or has other runs or metrics; 3 could not write a file.";

/// Check scenarios against their `expect` lines and a baseline, as in CI
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckOptions {
    /// Check these scenario files, or the shipped ones of these names
    #[arg(long, value_name = "FILE", num_args = 1.., value_hint = ValueHint::FilePath)]
    scenario: Vec<PathBuf>,
    /// Compare with the values in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record the values in the baseline instead, keeping its tolerances and other scenarios
    #[arg(long, requires = "baseline")]
    update: bool,
    /// Also write the outcome as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the outcome as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Print the outcome as JSON in place of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: Overrides,
}

impl CheckOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        self.claim_files()?;
        let open = if self.update { Baseline::for_update } else { Baseline::read };
        let mut baseline = self.baseline.as_deref().map(open).transpose()?;
        let checks = self.checks()?;
        if let Some(baseline) = baseline.as_ref().filter(|_| !self.update) {
            checks.iter().try_for_each(|check| baseline.check_fit(check))?;
        }
        let updated = self.baseline.iter().filter(|_| self.update);
        for path in updated.chain(&self.junit).chain(&self.markdown) {
            AtomicFile::at(path).probe()?;
        }

        let simulate = simulator(self.overrides.jobs);
        let mut all = Vec::new();
        for check in &checks {
            let outcome = self.examine(check, baseline.as_mut(), &simulate)?;
            self.print(outcome.terminal())?;
            all.push(outcome);
        }
        if let Some((baseline, path)) = baseline.zip(self.baseline.as_ref()).filter(|_| self.update)
        {
            baseline.save()?;
            self.print(format!("Recorded the baseline in {}", path.display()))?;
        }
        if let Some(path) = &self.junit {
            AtomicFile::at(path).replace(&junit::document(&all))?;
        }
        if let Some(path) = &self.markdown {
            AtomicFile::at(path).replace(&outcome::markdown(&all))?;
        }
        if self.json {
            terminal::print(format_args!("{:#}", outcome::record(&all)))?;
        }
        Ok(if all.iter().all(ScenarioOutcome::passed) { Verdict::Passed } else { Verdict::Failed })
    }

    fn print(&self, text: String) -> Result<()> {
        if self.json { Ok(()) } else { terminal::print(text) }
    }

    /// Reads every scenario, so that a fault in the last shows before the first runs.
    fn checks(&self) -> Result<Vec<Check>> {
        let mut paths: Vec<_> = self.scenario.iter().map(|path| Some(path.as_path())).collect();
        if paths.is_empty() {
            paths.push(None);
        }
        let (mut checks, mut names) = (Vec::new(), HashSet::new());
        for path in paths {
            let check = Check::new(self.overrides.load(path)?)?;
            let name = check.scenario().name();
            Runner::new(check.scenario(), &Strategies::default())?;
            self.report_unmatched_bounds(&check)?;
            if !names.insert(name.to_owned()) {
                let why = format!("two scenarios are named `{name}`; give one another `name`");
                return Err(Error::input(why));
            }
            if self.baseline.is_none() && !check.has_bounds() {
                let why = "nothing to check; add `expect` lines to it, or give --baseline FILE";
                return Err(Error::input(why).at(name));
            }
            checks.push(check);
        }
        Ok(checks)
    }

    /// A `when` that picks no run is a mistake, unless the command line changed the runs.
    fn report_unmatched_bounds(&self, check: &Check) -> Result<()> {
        let Overrides { set, sweep, config, .. } = &self.overrides;
        for (position, bound) in check.unmatched_bounds() {
            if set.is_empty() && sweep.is_empty() && config.is_none() {
                let error = Error::input("no run has the values after `when`");
                return Err(check.scenario().at_expectation(position, error));
            }
            terminal::note(format_args!("`{bound}` is left out, since it picks no run"));
        }
        Ok(())
    }

    fn examine(
        &self,
        check: &Check,
        baseline: Option<&mut Baseline>,
        simulate: Simulate,
    ) -> Result<ScenarioOutcome> {
        let name = check.scenario().name().to_owned();
        let saw_snapshot = Cell::new(false);
        let simulate: Simulate = &|scenario, runs| {
            let results = simulate(scenario, runs)?;
            if results.runs.iter().any(|run| has_snapshot(&run.measured.summary)) {
                saw_snapshot.set(true);
            }
            Ok(results)
        };
        let whole = baseline.is_some().then(|| check.run_all(simulate)).transpose()?;
        let mut results = check.compare(whole.as_ref(), simulate)?;
        let bounds = Bound::expected_by(check.scenario())?;
        if bounds.iter().any(|it| it.metric.name == MEMORY_NEEDED) && !saw_snapshot.get() {
            terminal::note(format_args!("{name}: {NO_SNAPSHOT}"));
        }
        let mut version_remark = None;
        match baseline.zip(whole) {
            Some((baseline, whole)) if self.update => baseline.record(check, &whole)?,
            Some((baseline, whole)) => {
                let against_baseline = baseline.compare(check, &whole)?;
                if against_baseline.iter().any(|result| !result.passed) {
                    version_remark = baseline.version_remark(check);
                }
                results.extend(against_baseline);
            }
            None => {}
        }
        if results.is_empty() && !self.update {
            return Err(Error::input("nothing to check; every tolerance is off").at(name));
        }
        Ok(ScenarioOutcome { name, results, version_remark })
    }

    /// Claims the outputs first, so that an input among them is refused before it is read.
    fn claim_files(&self) -> Result<()> {
        match &self.baseline {
            Some(path) if self.update => claim_output(path, "--baseline")?,
            Some(path) => claim_input(path)?,
            None => {}
        }
        self.junit.iter().try_for_each(|path| claim_output(path, "--junit"))?;
        self.markdown.iter().try_for_each(|path| claim_output(path, "--markdown"))
    }
}

/// Runs scenarios with a progress bar, and gives the remarks on each the first time.
pub(super) fn simulator(
    jobs: Option<NonZeroUsize>,
) -> impl Fn(&Scenario, Vec<usize>) -> Result<Results> {
    let (strategies, met) = (Strategies::default(), RefCell::new(HashSet::new()));
    move |scenario, runs| {
        let progress = ProgressDisplay::new(scenario.name());
        let show_progress = |done| progress.set(done);
        let runner = Runner::new(scenario, &strategies)?;
        let runner = runner.jobs(jobs).only(runs).on_progress(&show_progress);
        let results = runner.run()?;
        let notes = [runner.remarks(), runner.notes()].concat();
        drop(progress);
        if met.borrow_mut().insert(scenario.name().to_owned()) {
            notes.into_iter().for_each(terminal::note);
        }
        Ok(results)
    }
}
