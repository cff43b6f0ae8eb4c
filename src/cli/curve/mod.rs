//! `sim curve`.

mod chart;
mod files;
mod wording;

use self::files::{CSV_FILE, JSON_FILE};
use super::progress::ProgressDisplay;
use super::run::{OutputOptions, commit, note_missing_characters};
use super::scenario_options::ScenarioOptions;
use super::{Verdict, terminal};
use crate::engine::{Action, Strategies};
use crate::eviction::BELADY;
use crate::report::chart::ChartStyle;
use crate::report::{self, Evidence, Folder};
use crate::scenario::{Point, Scenario};
use crate::study::Runner;
use crate::tune::{Curve, CurveRequest, Curves};
use crate::{Error, Result};

const JOB: &str = "curve";
const CHART: &str = "charts/curve";
const POLICY: &str = "maxmemory-policy";
const USUAL_POLICY: &str = "allkeys-lru";
const MOST_CURVES: usize = 32;

const EXAMPLES: &str = "\
Examples:
  sim curve --scenario eviction_policies
  sim curve --trace monitor.log --config redis.conf --warmup 5m
  sim curve --trace keys.txt --sweep maxmemory-policy=allkeys-lru,allkeys-lfu,s3-fifo";

/// Draw hit rate against maxmemory, and say how much memory is worth having
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("repeats", |it| it.hide(true)))]
#[command(
    mut_arg("sweep", |it| it.help("Draw one curve for each value, such as maxmemory-policy=A,B")),
    mut_arg("scale", |it| it.help("Simulate this sample of the keys; 1 for all [default: by the size of the input]")),
    mut_arg("out", |it| it.help("Write curve.csv and the chart to this folder [default: results/NAME]")),
    mut_arg("no_charts", |it| it.help("Write curve.csv and curve.json only")),
    mut_arg("json", |it| it.help("Print curve.json in place of the table"))
)]
pub struct CurveOptions {
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    output: OutputOptions,
}

/// The curves, with all that is needed to show them.
struct Answer<'a> {
    name: &'a str,
    points: &'a [Point],
    /// The swept names other than the policy, each with its position in a point's labels.
    others: Vec<(usize, String)>,
    found: Curves,
    evidence: Option<Evidence>,
}

impl Answer<'_> {
    fn curves(&self) -> impl Iterator<Item = (&Point, &Curve)> {
        self.points.iter().zip(&self.found.curves)
    }

    fn sizes(&self) -> Vec<u64> {
        self.found.curves[0].points.iter().map(|it| it.maxmemory).collect()
    }

    /// The point's swept values, with its policy unless they alone tell it from the others.
    fn label(&self, point: &Point) -> String {
        let differs = self.points.iter().any(|other| policy_of(other) != policy_of(point));
        let policy = (differs || self.others.is_empty()).then(|| policy_of(point).to_owned());
        let others = self.others.iter().map(|(at, name)| format!("{name}={}", point.labels[*at]));
        Vec::from_iter(policy.into_iter().chain(others)).join(", ")
    }
}

fn policy_of(point: &Point) -> &str {
    &point.setup.settings.maxmemory_policy
}

impl CurveOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let OutputOptions { out, no_charts, json, font } = &self.output;
        Folder::claim_earlier_files(out.as_deref(), JOB)?;
        let (scenario, strategies) = (self.load()?, Strategies::default());
        let runner = Runner::new(&scenario, &strategies)?;
        let mut points = runner.points().to_vec();
        let chart_style = ChartStyle::with_font(font.as_deref())?;
        let pictures = ["svg", "png"].map(|it| format!("{CHART}.{it}"));
        let pictures = pictures.iter().map(String::as_str).filter(|_| !no_charts);
        let files: Vec<_> = pictures.chain([CSV_FILE, JSON_FILE]).collect();
        let path = self.output.path(scenario.name());
        let mut folder = Folder::open(&path, JOB, &files)?;
        scenario.remarks(&points).into_iter().for_each(terminal::note);
        prepare(&scenario, &mut points)?;

        let swept = scenario.swept().into_iter().enumerate();
        let others: Vec<_> = swept.filter(|(_, name)| !is_setting(name, POLICY)).collect();
        let request = CurveRequest {
            points: &points,
            strategies: &strategies,
            wants_bound: others.is_empty() && can_add_bound(&points),
            keeps_scale: self.scenario.overrides.scale.is_some(),
            jobs: self.scenario.overrides.jobs,
        };
        let progress = ProgressDisplay::new("simulating");
        let found = request.run(&|done| progress.set(done))?;
        drop(progress);
        found.notes.iter().for_each(terminal::note);
        let evidence = Evidence::of(&points[0]);
        let answer = Answer { name: scenario.name(), points: &points, others, found, evidence };

        let chart = (!no_charts).then(|| chart::chart(&answer));
        note_missing_characters(chart.iter(), &chart_style);
        let notes = [report::doubts(&points), wording::caveats(&answer)].concat();
        let record = format!("{:#}", files::record(&answer, &notes));
        let printed =
            terminal::print(if *json { record.clone() } else { wording::report(&answer, &notes) });
        folder.write(CSV_FILE, files::csv(&answer))?;
        folder.write(JSON_FILE, record + "\n")?;
        if let Some(chart) = chart {
            chart.save(&mut folder, CHART, &chart_style)?;
        }
        commit(folder)?;
        printed?;
        if !json {
            let chart = format!("; chart: {}.png", path.join(CHART).display());
            let chart = if *no_charts { "" } else { &chart };
            terminal::print(format_args!("\nData: {}{chart}", path.join(CSV_FILE).display()))?;
        }
        Ok(Verdict::Passed)
    }

    /// The scenario, without a sweep of the sizes.
    fn load(&self) -> Result<Scenario> {
        let mut scenario = self.scenario.load()?;
        if let Some(name) = scenario.swept().iter().find(|name| is_setting(name, "maxmemory")) {
            terminal::note("the sweep of maxmemory is left out, since a curve picks its own sizes");
            scenario.set_from("the curve", name, "0")?;
        }
        if scenario.seeds().len() > 1 {
            terminal::note("a curve is drawn from the first seed alone; --seed gives another");
        }
        Ok(scenario)
    }
}

/// Gives the points a policy that evicts, and says what else a curve changes about them.
fn prepare(scenario: &Scenario, points: &mut [Point]) -> Result<()> {
    if points.len() > MOST_CURVES {
        return Err(Error::input(format!(
            "the sweep gives {} curves, and at most {MOST_CURVES} are drawn; fix some names with --set",
            points.len()
        )));
    }
    if !CurveRequest::reads_once(points) {
        scenario.keep_pipes()?;
    }
    let changes_limit = |point: &Point| {
        let first = &point.setup.settings;
        point.actions.iter().any(|(_, action)| {
            matches!(action, Action::Configure(later)
                if later.maxmemory != first.maxmemory || later.maxmemory_policy != first.maxmemory_policy)
        })
    };
    if points.iter().any(changes_limit) {
        terminal::note("a curve ignores the changes that events make to maxmemory and its policy");
    }
    if points.iter().all(|point| policy_of(point).eq_ignore_ascii_case("noeviction")) {
        terminal::note(format_args!(
            "noeviction makes no room, so the curve is that of {USUAL_POLICY}; --set {POLICY}=NAME \
             gives another"
        ));
        points.iter_mut().for_each(|it| it.setup.settings.maxmemory_policy = USUAL_POLICY.into());
    }
    Ok(())
}

/// Whether the bound is not among the curves yet, and the future can be known.
fn can_add_bound(points: &[Point]) -> bool {
    !points[0].workload.has_clients()
        && points.iter().all(|point| !policy_of(point).eq_ignore_ascii_case(BELADY))
}

/// Whether a swept name, which may be a path, is this setting.
fn is_setting(name: &str, setting: &str) -> bool {
    name.strip_prefix("server.").unwrap_or(name).replace('_', "-").eq_ignore_ascii_case(setting)
}
