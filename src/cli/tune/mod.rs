//! `sim tune`.

mod charts;
mod doubts;
mod wording;

use serde_json::{Value, json};

use self::doubts::Doubts;
use super::check::simulator;
use super::run::{OutputOptions, commit, note_missing_characters};
use super::scenario_options::ScenarioOptions;
use super::{Verdict, terminal};
use crate::check::{Bound, MetricValue, counts_pages};
use crate::report::Folder;
use crate::report::chart::ChartStyle;
use crate::scenario::{Quantity, Scenario};
use crate::tune::{DeadlineCoverage, Range, Trial, TuneRequest, TuneResult};
use crate::{Error, Result};

const JOB: &str = "tune";
const ANSWER_FILE: &str = "tune.json";
const FORMAT: u64 = 1;

const EXAMPLES: &str = "\
Examples:
  sim tune --scenario mass_expiry --vary keys.cache.jitter=0s..5s --goal 'stale_bytes_peak<=220mb'
  sim tune --trace monitor.log --set maxmemory-policy=allkeys-lru \\
      --vary maxmemory=16mb..4gb --goal 'hit_rate from 1m >= 90%'
  sim tune --scenario container_limit --vary maxmemory=1gb..4gb --goal 'memory_needed_bytes<=4gb'

Exit status: 0 found; 1 no value in the range meets the goals; 2 and 3 as in `sim --help`.";

/// Find the smallest or largest value of a setting that meets your goals
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("sweep", |sweep| sweep.hide(true)))]
#[command(
    mut_arg("out", |it| it.help("Write tune.json and the charts to this folder [default: results/NAME]")),
    mut_arg("no_charts", |it| it.help("Write tune.json only")),
    mut_arg("json", |it| it.help("Print tune.json in place of the table"))
)]
pub struct TuneOptions {
    /// Vary this name, as --set takes it, over this range
    #[arg(long, value_name = "NAME=LOW..HIGH")]
    vary: String,
    /// Meet this goal, and any others: METRIC [of GROUP] [from TIME] [until TIME] <= or >= VALUE
    #[arg(long, value_name = "GOAL", required = true)]
    goal: Vec<Bound>,
    /// Find the largest value instead. Implied if all goals cap the machine's memory, and
    /// maxmemory or maxkeys is varied
    #[arg(long)]
    largest: bool,
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    output: OutputOptions,
}

impl TuneOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let request = self.request()?;
        let OutputOptions { no_charts, json, font, .. } = &self.output;
        let chart_style = ChartStyle::with_font(font.as_deref())?;
        let charted = if *no_charts { &[][..] } else { &request.goals };
        let charts: Vec<_> = (1..).zip(charted).map(charts::name).collect();
        let pictures =
            charts.iter().flat_map(|name| ["svg", "png"].map(|it| format!("{name}.{it}")));
        let files: Vec<_> = pictures.chain([ANSWER_FILE.to_owned()]).collect();
        let path = self.output.path(request.scenario().name());
        let mut folder = Folder::open(&path, JOB, &files)?;

        let result = request.search(&simulator(self.scenario.overrides.jobs))?;
        let doubts = Doubts::new(&request, &result)?;
        let drawn = Vec::from_iter(
            (0..charts.len()).map(|it| charts::chart(&request, &result, it, doubts.evidence)),
        );
        note_missing_characters(drawn.iter(), &chart_style);
        let notes = [doubts.sentences, wording::caveats(&request, &result)].concat();
        let record = format!("{:#}", record(&request, &result, &notes));
        terminal::print(if *json {
            record.clone()
        } else {
            wording::report(&request, &result, &notes)
        })?;
        folder.write(ANSWER_FILE, record + "\n")?;
        for (chart, name) in drawn.iter().zip(&charts) {
            chart.save(&mut folder, name, &chart_style)?;
        }
        commit(folder)?;
        if !json {
            terminal::print(format_args!("\nAnswer: {}", path.join(ANSWER_FILE).display()))?;
        }
        Ok(if result.choice().is_met() { Verdict::Passed } else { Verdict::Failed })
    }

    fn request(&self) -> Result<TuneRequest> {
        let overrides = &self.scenario.overrides;
        if !overrides.sweep.is_empty() {
            return Err(Error::input(
                "tune takes no --sweep; run it once for each value with --set",
            ));
        }
        Folder::claim_earlier_files(self.output.out.as_deref(), JOB)?;
        let scenario = self.scenario.load()?;
        let in_flag = |error: Error| error.at(format!("--vary {}", self.vary));
        let mut range = Range::parse(&self.vary, &scenario).map_err(in_flag)?;
        // The smallest limit that fits a machine is always the low end, so that is never the question.
        let only_caps = self.goal.iter().all(|goal| goal.is_upper && counts_pages(goal.metric));
        range.prefers_largest = self.largest || (range.is_limit() && only_caps);
        if overrides.set.iter().any(|(name, _)| name.eq_ignore_ascii_case(&range.name)) {
            return Err(in_flag(Error::input("this name is also --set; set it or vary it")));
        }
        note_dropped_sweep(&scenario, &range)?;
        TuneRequest::new(scenario, range, self.goal.clone())
    }
}

fn note_dropped_sweep(scenario: &Scenario, range: &Range) -> Result<()> {
    let mut varied = scenario.clone();
    varied.set_from("--vary", &range.name, &range.text(range.high))?;
    for name in varied.swept() {
        let value = scenario.get(&name).ok().flatten();
        let kept = value.map(|it| format!(", and {name} is {it}; --set changes that"));
        terminal::note(format_args!("the sweep of {name} is left out{}", kept.unwrap_or_default()));
    }
    Ok(())
}

/// The contents of `tune.json`.
fn record(request: &TuneRequest, result: &TuneResult, notes: &[String]) -> Value {
    let (range, choice) = (&request.range, result.choice());
    let setting =
        |is_wanted: bool| is_wanted.then(|| json!({ &range.name: value(range, choice.value) }));
    json!({
        "format": FORMAT,
        "best": setting(choice.is_met()),
        "closest": setting(!choice.is_met()),
        "scenario": request.scenario().name(),
        "vary": { "name": range.name, "low": value(range, range.low), "high": value(range, range.high) },
        "largest": range.prefers_largest,
        "goals": Vec::from_iter(request.goals.iter().map(Bound::to_string)),
        "notes": notes,
        "remarks": terminal::remarks(notes),
        "first_guess": result.first_guess.map(|it| value(range, it)),
        "runs": result.runs,
        "tried": Vec::from_iter(result.trials.iter().map(|trial| trial_record(request, trial))),
    })
}

fn trial_record(request: &TuneRequest, trial: &Trial) -> Value {
    let goal_results = trial.goal_results.iter().map(|goal_result| {
        json!({
            "mean": goal_result.mean.value(),
            "margin": goal_result.margin,
            "lower_bound": matches!(goal_result.mean, MetricValue::AtLeast(_)),
            "met": goal_result.is_met,
        })
    });
    let longer = match trial.coverage {
        DeadlineCoverage::Lengthened(end) => Some(end as f64 / 1e9),
        DeadlineCoverage::Within | DeadlineCoverage::Beyond => None,
    };
    json!({
        "value": value(&request.range, trial.value),
        "met": trial.is_met(),
        "seeds": Vec::from_iter(trial.seeds.clone().map(|offset| request.seed(offset))),
        "fresh_seeds": trial.is_confirmation,
        "longer_run_s": longer,
        "goals": Vec::from_iter(goal_results),
    })
}

fn value(range: &Range, value: f64) -> Value {
    match range.quantity {
        Quantity::Count => json!(value as u64),
        Quantity::Number => json!(value),
        Quantity::Span | Quantity::Size => json!(range.text(value)),
    }
}
