//! Makes the runs that a trial needs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops;

use super::deadlines::Deadlines;
use super::{DeadlineCoverage, GoalResult, Trial, TuneRequest};
use crate::check::{MEMORY_NEEDED, Simulate, Window, has_snapshot};
use crate::scenario::Scenario;
use crate::study::Run;
use crate::units::{Nanos, exact_span, parse_span};
use crate::{Error, Result};

/// A run is lengthened by at most this many times its own length.
const LONGEST_EXTENSION: f64 = 100.0;

pub(super) struct TrialRunner<'a> {
    request: &'a TuneRequest,
    simulate: Simulate<'a>,
    /// The runs made so far.
    pub runs: usize,
    /// The first seed that nothing has used.
    next_fresh_seed: u64,
    /// The deadlines at the low end of the range, which is tried first.
    lowest: Option<Deadlines>,
}

impl<'a> TrialRunner<'a> {
    /// The first `search_seeds` are kept for the search.
    pub fn new(request: &'a TuneRequest, simulate: Simulate<'a>, search_seeds: u64) -> Self {
        Self { request, simulate, runs: 0, next_fresh_seed: search_seeds, lowest: None }
    }

    /// Tries the values on this many fresh seeds.
    pub fn confirm(&mut self, values: &[f64], seeds: u64) -> Result<Vec<Trial>> {
        self.next_fresh_seed += seeds;
        self.try_values(values, &(self.next_fresh_seed - seeds..self.next_fresh_seed))
    }

    pub fn try_values(&mut self, values: &[f64], seeds: &ops::Range<u64>) -> Result<Vec<Trial>> {
        let TuneRequest { scenario, range, goals } = self.request;
        let runs = self.run(scenario, values, seeds, |_| true)?;
        let duration = scenario.get("duration")?.and_then(|it| parse_span(&it).ok());
        let mut trials = Vec::new();
        for (&value, runs) in values.iter().zip(runs) {
            let summaries = || runs.values().flatten().map(|run| &run.measured.summary);
            let mut trial = Trial {
                value,
                seeds: seeds.clone(),
                is_confirmation: seeds.start > 0,
                goal_results: goals
                    .iter()
                    .map(|goal| GoalResult::of(goal, &runs[&goal.window]))
                    .collect(),
                coverage: DeadlineCoverage::Within,
                memory_needed: summaries().filter_map(|it| it.get(MEMORY_NEEDED)).reduce(f64::max),
                has_snapshot: summaries().any(has_snapshot),
            };
            let to_the_end = runs.iter().find(|(window, _)| window.until.is_none());
            let deadlines =
                to_the_end.and_then(|it| Deadlines::of(&it.1[0].measured, range, duration));
            deadlines
                .map_or(Ok(()), |deadlines| self.check_in_longer_run(&deadlines, &mut trial))?;
            trials.push(trial);
        }
        Ok(trials)
    }

    /// Checks a successful value in a longer run too, if it has moved deadlines past the end.
    fn check_in_longer_run(&mut self, deadlines: &Deadlines, trial: &mut Trial) -> Result<()> {
        let TuneRequest { scenario, range, goals } = self.request;
        let lowest = self.lowest.get_or_insert_with(|| deadlines.clone());
        if trial.is_met() && range.field_is("jitter") && lowest.are_all_later() {
            return Err(Error::input(format!(
                "no key reaches its expire time within the run of {}, so it cannot tell one {} from another; \
                 give it a longer `duration`",
                exact_span(deadlines.end),
                range.name
            )));
        }
        if !trial.is_met() || !deadlines.are_pushed_out(trial.value, lowest) {
            return Ok(());
        }
        if trial.value > deadlines.end as f64 * LONGEST_EXTENSION {
            trial.coverage = DeadlineCoverage::Beyond;
            return Ok(());
        }
        let (mut longer, end) = (scenario.clone(), deadlines.end + trial.value as Nanos);
        longer.set("duration", &exact_span(end))?;
        let runs = self.run(&longer, &[trial.value], &trial.seeds, |it| it.until.is_none())?;
        for (goal, goal_result) in goals.iter().zip(&mut trial.goal_results) {
            let again = runs[0].get(&goal.window).map(|runs| GoalResult::of(goal, runs));
            *goal_result = again.filter(|again| !again.is_met).unwrap_or(*goal_result);
        }
        trial.coverage = DeadlineCoverage::Lengthened(end);
        Ok(())
    }

    /// For each value, its runs over each of the goals' spans that is `wanted`.
    fn run(
        &mut self,
        scenario: &Scenario,
        values: &[f64],
        seeds: &ops::Range<u64>,
        wanted: fn(&Window) -> bool,
    ) -> Result<Vec<BTreeMap<Window, Vec<Run>>>> {
        let TuneRequest { range, goals, .. } = self.request;
        let (mut swept, repeats) = (scenario.clone(), (seeds.end - seeds.start) as usize);
        swept.sweep(&[(range.name.clone(), values.iter().map(|&it| range.text(it)).collect())])?;
        swept.set("seed", &self.request.seed(seeds.start).to_string())?;
        swept.set("repeats", &repeats.to_string())?;
        let mut runs = vec![BTreeMap::new(); values.len()];
        for window in goals.iter().map(|goal| goal.window).filter(wanted).collect::<BTreeSet<_>>() {
            let results =
                (self.simulate)(&window.of(&swept)?, (1..=values.len() * repeats).collect())?;
            self.runs += results.runs.len();
            for (of_value, point) in runs.iter_mut().zip(results.points()) {
                of_value.insert(window, point.to_vec());
            }
        }
        Ok(runs)
    }
}
