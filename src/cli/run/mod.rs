//! The main job: run a scenario, print the comparison and write the results.

mod output;

pub(super) use self::output::{OutputOptions, Verbosity, commit, note_missing_characters};
use super::progress::ProgressDisplay;
use super::scenario_options::ScenarioOptions;
use super::{Verdict, terminal};
use crate::Result;
use crate::engine::{Notification, Strategies};
use crate::report::text::shell_word;
use crate::report::{self, Folder, NotificationLog, OptionalFiles, ScenarioInfo, StartPlan};
use crate::study::{Results, Runner};

#[derive(clap::Args)]
pub struct RunOptions {
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    verbosity: Verbosity,
    /// Also write every expired and evicted event to notifications.csv
    #[arg(long, help_heading = "Output")]
    notifications: bool,
    /// Run only part I of N of the sweep, for `sim merge` to join
    #[arg(long, value_name = "I/N", value_parser = parse_shard, help_heading = "Output")]
    shard: Option<(usize, usize)>,
}

impl RunOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        Folder::claim_earlier_files(self.output.out.as_deref(), report::RUN_JOB)?;
        let (scenario, strategies) = (self.scenario.load()?, Strategies::default());
        let mut path = self.output.path(scenario.name());
        if let Some((shard, of)) = self.shard.filter(|_| self.output.out.is_none()) {
            path.push(format!("shard-{shard}-of-{of}"));
        }
        let runner = Runner::new(&scenario, &strategies)?;
        if self.shard.is_some() {
            // A merge compares the fingerprints of the inputs, and a pipe has none.
            scenario.keep_pipes()?;
        }
        let mut info = ScenarioInfo::new(&scenario, runner.points(), &strategies);
        info.command =
            reproducing_command(std::env::args_os().skip(1).map(|it| it.display().to_string()));
        let optional_files = OptionalFiles {
            notifications: self.notifications,
            shard: self.shard.is_some(),
            report: false,
        };
        let (mut folder, chart_style) = self.output.prepare(&path, &info, optional_files)?;
        runner.remarks().into_iter().for_each(terminal::note);

        let start = StartPlan::new(&scenario, runner.points())?;
        let results = self.simulate(runner, start.as_ref(), &mut info, &mut folder)?;
        let Some(shard) = self.shard else {
            return self.output.present(&info, &results, folder, &chart_style, self.verbosity);
        };
        report::write_shard(&info, &results, shard, &mut folder)?;
        commit(folder)?;
        let (runs, all, path) = (results.runs.len(), info.runs(), path.display());
        if self.output.json {
            let done = serde_json::json!({ "shard": shard.0, "of": shard.1, "runs": runs });
            terminal::print(done)?;
        } else {
            terminal::print(format_args!(
                "Shard {}/{}: {runs} of {all} runs, in {path}",
                shard.0, shard.1
            ))?;
        }
        Ok(Verdict::Passed)
    }

    /// Runs it, and adds to `info` what the inputs turned out to hold.
    fn simulate(
        &self,
        runner: Runner,
        start: Option<&StartPlan>,
        info: &mut ScenarioInfo,
        folder: &mut Folder,
    ) -> Result<Results> {
        let log = self.notifications.then(|| NotificationLog::new(folder)).transpose()?;
        let record =
            |run, events: &[Notification]| log.iter().try_for_each(|log| log.add(run, events));
        let progress = ProgressDisplay::new("simulating");
        let show_progress = |done| progress.set(done);
        let mut runner = runner.jobs(self.scenario.overrides.jobs).on_progress(&show_progress);
        if let Some((shard, of)) = self.shard {
            runner = runner.shard(shard, of);
        }
        if let Some(start) = start {
            runner = runner.checkpoints(start.point, start.checkpoints());
        }
        if self.notifications {
            runner = runner.on_notifications(&record);
        }
        let results = runner.run()?;
        let notes = runner.notes();
        info.add_inputs(&notes, runner.points(), &results);
        info.start = start.and_then(|it| it.compare(runner.points(), info.repeats, &results));
        drop(progress);
        notes.into_iter().for_each(terminal::note);
        log.into_iter().try_for_each(|log| log.write(&results, folder))?;
        Ok(results)
    }
}

/// The command less the options that change no figure, so that it is the same for every shard.
fn reproducing_command(mut arguments: impl Iterator<Item = String>) -> String {
    let mut command = "sim".to_owned();
    while let Some(argument) = arguments.next() {
        match argument.split_once('=').map_or((&*argument, false), |(flag, _)| (flag, true)) {
            ("--out" | "--jobs" | "--shard" | "--font", false) => drop(arguments.next()),
            ("--out" | "--jobs" | "--shard" | "--font" | "--json" | "--no-charts", _) => {}
            ("--verbose" | "-v", _) => {}
            _ => command = format!("{command} {}", shell_word(&argument)),
        }
    }
    command
}

fn parse_shard(text: &str) -> Result<(usize, usize), String> {
    let number = |text: &str| text.trim().parse::<usize>().ok();
    let shard = text.split_once('/').and_then(|(shard, of)| number(shard).zip(number(of)));
    let shard = shard.filter(|&(shard, of)| (1..=of).contains(&shard));
    shard.ok_or_else(|| "write I/N with I from 1 to N, as in 2/8".to_owned())
}
