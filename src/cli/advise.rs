//! `sim advise`.

use std::path::{Path, PathBuf};

use super::progress::ProgressDisplay;
use super::run::commit;
use super::scenario_options::ScenarioOptions;
use super::{Verdict, terminal};
use crate::Result;
use crate::advise::{Advice, choose_start};
use crate::engine::Strategies;
use crate::report::{Folder, ScenarioInfo, StartPlan};
use crate::scenario::Scenario;
use crate::study::{Results, Runner};

const JOB: &str = "advise";
const JSON_FILE: &str = "advice.json";
const MARKDOWN_FILE: &str = "advice.md";

const EXAMPLES: &str = "\
Examples:
  sim advise --scenario mine/scenario.json           after `sim capture URL --out mine`
  sim advise --dump dump.rdb --config redis.conf     from your own files
  sim advise --scenario mass_expiry                  for a shipped scenario";

/// Try the remedies that apply, and rank them by what they gain and cost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("sweep", |sweep| sweep.hide(true)))]
pub struct AdviseOptions {
    #[command(flatten)]
    scenario: ScenarioOptions,
    /// Write advice.json and advice.md to this folder [default: results/NAME-advice]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Print advice.json in place of the text
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Also print every finding and doubt, and how the files were read
    #[arg(long, short, help_heading = "Output")]
    verbose: bool,
    /// Taken so that a run's options can be reused. Advice has no charts.
    #[arg(long, hide = true)]
    no_charts: bool,
}

impl AdviseOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        Folder::claim_earlier_files(self.out.as_deref(), JOB)?;
        let (mut scenario, strategies) = (self.scenario.load()?, Strategies::default());
        let start = choose_start(&mut scenario, &strategies)?;
        let usual = || Path::new("results").join(format!("{}-advice", scenario.name()));
        let path = self.out.clone().unwrap_or_else(usual);
        let mut folder = Folder::open(&path, JOB, &[JSON_FILE, MARKDOWN_FILE])?;

        let (info, baseline) = self.run_unchanged(&scenario, &strategies)?;
        let simulator = |scenario: &Scenario| {
            let progress = ProgressDisplay::new("trying remedies");
            let show_progress = |done| progress.set(done);
            let runner = Runner::new(scenario, &strategies)?.jobs(self.scenario.overrides.jobs);
            runner.on_progress(&show_progress).run()
        };
        let advice = Advice::find(&scenario, start, (&info, &baseline), &simulator)?;

        let json = format!("{:#}", advice.json());
        let printed =
            terminal::print(if self.json { json.clone() } else { advice.terminal(self.verbose) });
        folder.write(JSON_FILE, json + "\n")?;
        folder.write(MARKDOWN_FILE, advice.markdown())?;
        commit(folder)?;
        printed?;
        if !self.json {
            terminal::print(format_args!("\nAdvice: {}", path.join(MARKDOWN_FILE).display()))?;
        }
        Ok(Verdict::Passed)
    }

    fn run_unchanged(
        &self,
        scenario: &Scenario,
        strategies: &Strategies,
    ) -> Result<(ScenarioInfo, Results)> {
        let mut runner = Runner::new(scenario, strategies)?.jobs(self.scenario.overrides.jobs);
        scenario.keep_pipes()?;
        runner.remarks().into_iter().for_each(terminal::note);
        let mut info = ScenarioInfo::new(scenario, runner.points(), strategies);
        let start = StartPlan::new(scenario, runner.points())?;
        if let Some(start) = &start {
            runner = runner.checkpoints(start.point, start.checkpoints());
        }
        let progress = ProgressDisplay::new("simulating");
        let show_progress = |done| progress.set(done);
        let runner = runner.on_progress(&show_progress);
        let results = runner.run()?;
        let notes = runner.notes();
        info.add_inputs(&notes, runner.points(), &results);
        info.start = start.and_then(|it| it.compare(runner.points(), info.repeats, &results));
        drop(progress);
        notes.into_iter().filter(|_| self.verbose).for_each(terminal::note);
        Ok((info, results))
    }
}
