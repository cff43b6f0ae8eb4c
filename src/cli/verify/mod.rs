//! `sim verify`.

mod files;
mod outcome;
mod server_options;

use std::path::{Path, PathBuf};

use clap::ValueHint;
use serde_json::json;

use self::outcome::VerifiedPoint;
pub(super) use self::server_options::{ServerOptions, note_client_delay};
use super::progress::ProgressDisplay;
use super::run::commit;
use super::scenario_options::ScenarioOptions;
use super::{Verdict, terminal};
use crate::engine::Strategies;
use crate::files::claim_input;
use crate::real::{ServerBinary, Verification};
use crate::report::Folder;
use crate::report::text::printable;
use crate::scenario::{Point, Scenario};
use crate::study::Runner;
use crate::units::{Nanos, Unit};
use crate::{Error, Result};

const JOB: &str = "verify";
const FORMAT: u64 = 1;

const EXAMPLES: &str = "\
Examples:
  sim verify --scenario mine.json --server-binary /usr/bin/redis-server
  sim verify --scenario mass_expiry --set expiration=combined --costs costs.json

The server runs in a temporary folder, on a private socket, and is stopped at the end.
CPU time and stalls are judged only with costs from `sim calibrate`.";

/// Start a real server, play a scenario on it, and compare it with the prediction
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct VerifyOptions {
    #[command(flatten)]
    server: ServerOptions,
    /// Run the server under this libfaketime library, for a scenario with clock jumps
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    faketime: Option<PathBuf>,
    /// Write the results to this folder [default: results/NAME/verify]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,
    /// Write the data files only
    #[arg(long)]
    no_charts: bool,
    /// Print the comparisons as JSON in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scenario: ScenarioOptions,
}

impl VerifyOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        Folder::claim_earlier_files(self.out.as_deref(), JOB)?;
        let mut scenario = self.scenario.load()?;
        let usual = || Path::new("results").join(scenario.name()).join(JOB);
        let out = self.out.clone().unwrap_or_else(usual);
        let binary = self.binary_for(&mut scenario)?;
        let strategies = Strategies::default();
        let runner = Runner::new(&scenario, &strategies)?;
        let plan = |point| Verification::new(&binary, point, scenario.seeds().len());
        let plans = runner.points().iter().map(plan).collect::<Result<Vec<_>>>()?;
        let mut folder = Folder::open(&out, JOB, &files::DATA)?;
        runner.remarks().iter().for_each(terminal::note);
        announce(&binary, &plans);

        let mut outcomes = Vec::new();
        for (plan, point) in plans.iter().zip(runner.points()) {
            let progress = ProgressDisplay::new("playing");
            let verified = plan.run(&|done| progress.set(done))?;
            drop(progress);
            let (title, labels) = (title(&scenario, point, &binary), point.labels.clone());
            let outcome =
                VerifiedPoint { title, labels, verified, calibrated: scenario.has_costs() };
            outcome.note_delay();
            if !self.json {
                outcome.print()?;
            }
            outcomes.push(outcome);
        }

        files::write_data(&scenario.swept(), &outcomes, &mut folder)?;
        if !self.no_charts {
            files::write_charts(&outcomes, &mut folder)?;
        }
        let path = printable(&folder.path().display().to_string());
        commit(folder)?;
        let passed = outcomes.iter().all(VerifiedPoint::passed);
        terminal::print(if self.json {
            let runs = Vec::from_iter(outcomes.iter().map(VerifiedPoint::record));
            let remarks = terminal::remarks(&[]);
            format!(
                "{:#}",
                json!({ "format": FORMAT, "passed": passed, "runs": runs, "remarks": remarks })
            )
        } else {
            format!("Results are in {path}")
        })?;
        Ok(if passed { Verdict::Passed } else { Verdict::Failed })
    }

    /// Detects the server, and makes the scenario describe it.
    fn binary_for(&self, scenario: &mut Scenario) -> Result<ServerBinary> {
        let mut binary = self.server.detect()?;
        if let Some(library) = &self.faketime {
            claim_input(library)?;
            binary = binary.under_faketime(library)?;
        }
        let (release, version) = (binary.release(), binary.version());
        let mut overrides = self.scenario.overrides.set.iter();
        if let Some((_, asked)) = overrides.rfind(|(name, _)| name.eq_ignore_ascii_case("version"))
            && asked.parse() != Ok(version)
        {
            let cause = format!("the server is {release}; leave this out, or start another");
            return Err(Error::input(cause).at(format!("--set version={asked}")));
        }
        binary.apply_to(scenario)?;
        Ok(binary)
    }
}

fn announce(binary: &ServerBinary, plans: &[Verification]) {
    let show = |time: Nanos| Unit::Seconds.show((time as f64 / 1e9).ceil());
    let (playing, waiting): (Vec<_>, Vec<_>) = plans.iter().map(|plan| plan.time_needed()).unzip();
    let (release, playing) = (binary.release(), show(playing.iter().sum()));
    let waiting = match waiting.iter().sum() {
        0 => String::new(),
        time => format!(", and up to {} more to keep step with LFU's minutes", show(time)),
    };
    terminal::note(format!("playing on {release} in real time takes about {playing}{waiting}"));
}

fn title(scenario: &Scenario, point: &Point, binary: &ServerBinary) -> String {
    let place = format!("{} on {}", scenario.name(), binary.release());
    printable(&[vec![place], point.assignments(scenario)].concat().join(", "))
}
