//! Compares runs with the scenario's own bounds and against a baseline.

mod baseline;
mod bound;
mod metric_value;
mod resident;
mod tolerance;

use std::collections::BTreeSet;

pub(crate) use baseline::Baseline;
pub(crate) use bound::{Bound, Window};
pub use metric_value::MetricValue;
pub(crate) use resident::{MEMORY_NEEDED, NO_SNAPSHOT, counts_pages, has_snapshot};
pub(crate) use tolerance::Tolerance;

use crate::Result;
use crate::measure::Metric;
use crate::scenario::{Point, Scenario};
use crate::study::{Results, Run};

/// Makes the runs of a scenario that have these numbers.
pub(crate) type Simulate<'a> = &'a dyn Fn(&Scenario, Vec<usize>) -> Result<Results>;

/// One value of one run, what was expected of it, and whether it passed.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CheckResult {
    /// The name of the run.
    pub run: String,
    /// What was measured.
    pub metric: &'static Metric,
    /// What came out.
    pub value: MetricValue,
    /// What was expected.
    pub expected: Expected,
    /// Whether it is good enough.
    pub passed: bool,
}

/// What a value is compared with.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Expected {
    /// An `expect` line.
    Bound(Bound),
    /// An earlier value.
    Baseline(MetricValue, Tolerance),
}

/// A scenario whose bounds have been read and matched with its runs.
#[derive(Debug, Clone)]
pub(crate) struct Check {
    scenario: Scenario,
    run_names: Vec<String>,
    /// Each bound, in the scenario's order, with the numbers of the runs that it picks.
    bounds: Vec<(Bound, Vec<usize>)>,
}

impl Check {
    /// Refuses a bound that is malformed or does not fit the runs that it picks.
    pub fn new(scenario: Scenario) -> Result<Self> {
        let points = scenario.points()?;
        let mut bounds = Vec::new();
        for (position, bound) in Bound::expected_by(&scenario)?.into_iter().enumerate() {
            let runs = picked_runs(&bound, &scenario, &points);
            bounds.push((bound, runs.map_err(|error| scenario.at_expectation(position, error))?));
        }
        if bounds.iter().any(|(bound, _)| bound.window != Window::default()) {
            scenario.keep_pipes()?;
        }
        let run_names = points.iter().flat_map(|point| run_names(&scenario, point)).collect();
        Ok(Self { scenario, run_names, bounds })
    }

    /// The scenario.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// A name for each run, such as `hz=10, repeat 2`, which does not depend on the seed.
    pub fn run_names(&self) -> &[String] {
        &self.run_names
    }

    /// The bounds whose `when` picks no run, each with its position.
    pub fn unmatched_bounds(&self) -> impl Iterator<Item = (usize, &Bound)> {
        let bounds = self.bounds.iter().enumerate();
        bounds.filter(|(_, (_, runs))| runs.is_empty()).map(|(position, it)| (position, &it.0))
    }

    /// Whether any bound applies to any run.
    pub fn has_bounds(&self) -> bool {
        self.unmatched_bounds().count() < self.bounds.len()
    }

    /// Makes every run.
    pub fn run_all(&self, simulate: Simulate) -> Result<Results> {
        simulate(&self.scenario, (1..=self.run_names.len()).collect())
    }

    /// Compares each run with the bounds that pick it. It makes the runs that those need, once for
    /// each span of time, unless `whole` already has them.
    pub fn compare(&self, whole: Option<&Results>, simulate: Simulate) -> Result<Vec<CheckResult>> {
        let applied = || self.bounds.iter().filter(|(_, runs)| !runs.is_empty());
        let mut comparisons = Vec::new();
        for window in applied().map(|(bound, _)| bound.window).collect::<BTreeSet<_>>() {
            let bounds = || applied().filter(|(bound, _)| bound.window == window);
            let needed: BTreeSet<_> = bounds().flat_map(|(_, runs)| runs).copied().collect();
            let results = match whole.filter(|_| window == Window::default()) {
                Some(results) => results,
                None => &simulate(&window.of(&self.scenario)?, Vec::from_iter(needed))?,
            };
            for (bound, picked) in bounds() {
                let runs =
                    results.runs.iter().filter(|run| picked.binary_search(&run.number).is_ok());
                comparisons.extend(runs.map(|run| self.compare_run(run, bound)));
            }
        }
        Ok(comparisons)
    }

    fn compare_run(&self, run: &Run, bound: &Bound) -> CheckResult {
        let value = bound.read(&run.measured);
        CheckResult {
            run: self.run_names[run.number - 1].clone(),
            metric: bound.metric,
            value,
            expected: Expected::Bound(bound.clone()),
            passed: bound.is_met_by(value),
        }
    }
}

fn run_names(scenario: &Scenario, point: &Point) -> Vec<String> {
    let swept = point.assignments(scenario);
    let point = if swept.is_empty() { "run".to_owned() } else { swept.join(", ") };
    let repeats = (2..=scenario.seeds().len()).map(|repeat| format!("{point}, repeat {repeat}"));
    [point.clone()].into_iter().chain(repeats).collect()
}

fn picked_runs(bound: &Bound, scenario: &Scenario, points: &[Point]) -> Result<Vec<usize>> {
    bound.window.of(scenario)?;
    let repeats = scenario.seeds().len();
    let mut runs = Vec::new();
    for (position, point) in points.iter().enumerate() {
        if picks(bound, scenario, point)? {
            bound.check_fit(point)?;
            runs.extend((1..=repeats).map(|repeat| position * repeats + repeat));
        }
    }
    Ok(runs)
}

fn picks(bound: &Bound, scenario: &Scenario, point: &Point) -> Result<bool> {
    let swept: Vec<_> = scenario.swept().into_iter().zip(&point.labels).collect();
    let mut is_picked = true;
    for (name, values) in &bound.conditions {
        is_picked &= match swept.iter().find(|(title, _)| title == name) {
            // A title of variants is not a setting, so compare the variant's label.
            Some((_, variant)) if scenario.get(name).is_err() => values.contains(variant),
            _ => has_value(scenario, &swept, name, values)?,
        };
    }
    Ok(is_picked)
}

/// Values are compared as the scenario reads them, so that `60s` picks `1m`.
fn has_value(
    scenario: &Scenario,
    swept: &[(String, &String)],
    name: &str,
    values: &[String],
) -> Result<bool> {
    let mut pinned = scenario.clone();
    for (name, value) in swept.iter().filter(|(name, _)| scenario.get(name).is_ok()) {
        pinned.set(name, value)?;
    }
    let actual = pinned.get(name)?;
    let as_read = |value: &String| {
        pinned.set_from(&format!("when {name}={value}"), name, value)?;
        pinned.get(name)
    };
    Ok(values.iter().map(as_read).collect::<Result<Vec<_>>>()?.contains(&actual))
}
