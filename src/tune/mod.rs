//! Finds the smallest or largest value of one name that meets some goals, and the hit rate at
//! every size (`curve`).
//!
//! The search runs on one seed. Its answer, and a value a tenth better, are then run on fresh
//! seeds. If those contradict it, noise matters, and the search goes on with several seeds a value.
//! Where even those cannot tell the two values apart, it ends with many. Each of the three stages
//! resolves less finely than the one before, and `--repeats` starts with the second.
//!
//! `search` chooses the values, from a grid that about doubles (`range`). A search of `maxmemory`
//! for a hit rate skips most of that grid: it starts to each side of the size that the curve gives
//! (`guess`, and `first_guess` in tune.json), and looks lower only if the lower value is enough too.
//! A span that moves expire times out of the run must also meet the goals in a run that is longer
//! by that span (`deadlines`).

mod curve;
mod deadlines;
mod guess;
mod range;
mod request;
mod result;
mod search;
mod trial;
mod trial_runner;

pub use self::curve::{Curve, CurvePoint, CurveRequest, Curves, NEGLIGIBLE_GAIN, coarse_sizes};
pub use self::range::Range;
pub use self::request::TuneRequest;
pub use self::result::TuneResult;
use self::search::SearchSettings;
pub use self::trial::{DeadlineCoverage, GoalResult, Trial};
use self::trial_runner::TrialRunner;
use crate::Result;
use crate::check::{Bound, Simulate};
use crate::scenario::Quantity;

const FEWEST_FRESH_SEEDS: u64 = 5;
const SEEDS_ON_A_PLATEAU: u64 = 20;
/// Two values at a time keep two cores busy. The number is fixed so that the answer does not
/// depend on the machine.
const ON_ONE_SEED: SearchSettings =
    SearchSettings { width: 2, resolution: 1.02, exact_up_to: 1000.0 };
const ON_SEVERAL_SEEDS: SearchSettings =
    SearchSettings { width: 1, resolution: 1.04, exact_up_to: 0.0 };
const ON_A_PLATEAU: SearchSettings = SearchSettings { width: 1, resolution: 1.2, exact_up_to: 0.0 };

impl TuneRequest {
    /// Runs the search.
    pub fn search(&self, simulate: Simulate) -> Result<TuneResult> {
        let repeats = self.scenario.seeds().len() as u64;
        let several = repeats.max(FEWEST_FRESH_SEEDS);
        let mut runner = TrialRunner::new(self, simulate, several);
        let (mut result, mut is_noisy) = (TuneResult::default(), repeats > 1);
        if self.range.prefers_largest && self.range.quantity == Quantity::Span {
            // Deadlines count as pushed out against those at the low end, so that must run first.
            runner.try_values(&[self.range.low], &(0..1))?;
        }
        result.first_guess = self.first_guess();
        if let Some(guess) = result.first_guess {
            let seeds = 0..if is_noisy { several } else { 1 };
            result.add(&self.range, runner.try_values(&self.around(guess), &seeds)?);
        }
        loop {
            let (settings, seeds) =
                if is_noisy { (ON_SEVERAL_SEEDS, several) } else { (ON_ONE_SEED, 1) };
            let trials = match self.next_step(&result, settings, several) {
                NextStep::Search(values) => runner.try_values(&values, &(0..seeds))?,
                NextStep::Confirm(values) => runner.confirm(&values, several)?,
                NextStep::Stop => break,
            };
            is_noisy |= result.add(&self.range, trials);
        }
        if result.is_on_plateau(&self.range) {
            let many = several.max(SEEDS_ON_A_PLATEAU);
            while let NextStep::Search(values) | NextStep::Confirm(values) =
                self.next_step(&result, ON_A_PLATEAU, many)
            {
                result.add(&self.range, runner.confirm(&values, many)?);
            }
        }
        Ok(TuneResult { runs: runner.runs, ..result })
    }

    /// The range that is left to search. Below a guess, the curve and the runs agree that the hit
    /// rate falls short, unless a run says otherwise.
    fn open_range(&self, result: &TuneResult) -> Range {
        let low = result.first_guess.map(|guess| self.around(guess)[0]).filter(|&low| {
            let goal = self.goals.iter().position(Bound::is_least_hit_rate);
            let is_short = |trial: &Trial| goal.is_some_and(|at| !trial.goal_results[at].is_met);
            result.trials.iter().filter(|trial| trial.value <= low).all(is_short)
        });
        Range { low: low.unwrap_or(self.range.low), ..self.range.clone() }
    }

    fn next_step(
        &self,
        result: &TuneResult,
        settings: SearchSettings,
        fresh_seeds: u64,
    ) -> NextStep {
        let points: Vec<_> = result.trials.iter().map(Trial::search_point).collect();
        let values = search::next(&self.open_range(result), &points, settings);
        if !values.is_empty() {
            return NextStep::Search(values);
        }
        let values = result.unconfirmed(&self.range, fresh_seeds);
        if values.is_empty() { NextStep::Stop } else { NextStep::Confirm(values) }
    }
}

enum NextStep {
    Search(Vec<f64>),
    Confirm(Vec<f64>),
    Stop,
}
