//! Finds the smallest value of one name that meets some goals.
//!
//! The search runs on one seed. Its answer, and a value a tenth lower, are then run on fresh
//! seeds. If those contradict it, noise matters, and the search goes on with several seeds a value.
//! Where even those cannot tell the two values apart, it ends with many.

mod deadlines;
mod lab;
mod range;
mod search;
mod trial;

use self::lab::Lab;
pub use self::range::Range;
use self::search::Pace;
pub use self::trial::{Figure, Horizon, Trial};
use crate::check::{Bound, Simulate};
use crate::scenario::{Point, Scenario};
use crate::{Error, Result};

const FEWEST_FRESH_SEEDS: u64 = 5;
const SEEDS_ON_A_PLATEAU: u64 = 20;
/// Two values at a time keep two cores busy. The number is fixed so that the answer does not
/// depend on the machine.
const ON_ONE_SEED: Pace = Pace { width: 2, resolution: 1.02, exact_up_to: 1000.0 };
const ON_SEVERAL_SEEDS: Pace = Pace { width: 1, resolution: 1.04, exact_up_to: 0.0 };
const ON_A_PLATEAU: Pace = Pace { width: 1, resolution: 1.2, exact_up_to: 0.0 };

/// A question of the form: how little of this is enough?
#[derive(Debug, Clone)]
pub struct Question {
    scenario: Scenario,
    /// What is varied.
    pub range: Range,
    /// What must hold.
    pub goals: Vec<Bound>,
}

/// What a search found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Answer {
    /// The latest trial of each value, in ascending order.
    pub trials: Vec<Trial>,
    /// The number of runs that it took.
    pub runs: usize,
}

impl Answer {
    /// The smallest value that meets the goals or, if none does, the closest.
    ///
    /// # Panics
    /// If nothing was tried.
    pub fn choice(&self) -> &Trial {
        let shortfall = |trial: &Trial| trial.mark().shortfall;
        let closest = || self.trials.iter().min_by(|a, b| shortfall(a).total_cmp(&shortfall(b)));
        self.trials.iter().find(|trial| trial.is_met()).or_else(closest).expect("a value was tried")
    }

    /// A value about a tenth below the choice that fresh seeds have not shown to be enough.
    pub fn runner_up(&self, range: &Range) -> Option<&Trial> {
        let choice = self.choice();
        let below = range.just_below(choice.value).filter(|_| choice.is_met())?;
        let near = below.min(choice.value * 0.85)..=below.max(choice.value * 0.93);
        self.trials.iter().rfind(|trial| trial.is_confirmation && near.contains(&trial.value))
    }

    /// Whether the runner-up misses by less than the noise.
    pub fn is_on_plateau(&self, range: &Range) -> bool {
        self.runner_up(range).map(Trial::mark).is_some_and(|mark| mark.shortfall < mark.noise)
    }

    /// The values that must still be run on this many fresh seeds.
    fn unconfirmed(&self, range: &Range, seeds: u64) -> Vec<f64> {
        let is_due = |trial: &&Trial| !trial.is_confirmation || trial.seed_count() < seeds;
        let choice = self.choice();
        let below = match self.runner_up(range) {
            Some(below) => (is_due(&below) && self.is_on_plateau(range)).then_some(below.value),
            None => range.just_below(choice.value).filter(|_| choice.is_met()),
        };
        below.into_iter().chain(Some(choice).filter(is_due).map(|it| it.value)).collect()
    }

    /// Takes in trials, and tells whether fresh seeds contradict what was known.
    fn add(&mut self, trials: Vec<Trial>) -> bool {
        let mut contradicts = false;
        for trial in trials {
            let was_met = self.trials.iter().any(|it| it.value <= trial.value && it.is_met());
            contradicts |= trial.is_confirmation && trial.is_met() != was_met;
            self.trials.retain(|other| other.value != trial.value);
            self.trials.insert(self.trials.partition_point(|it| it.value < trial.value), trial);
        }
        contradicts
    }
}

impl Question {
    /// Checks the goals and both ends of the range. The scenario's own sweep is dropped.
    pub fn new(mut scenario: Scenario, range: Range, goals: Vec<Bound>) -> Result<Self> {
        scenario.sweep(&[])?;
        // No goal reads the samples, and a lengthened run might have too many.
        scenario.set("sample_every", "null")?;
        if let Some(goal) = goals.iter().find(|goal| !goal.conditions.is_empty()) {
            let why = "`when` picks runs of a sweep, and tuning has none; use --set";
            return Err(Error::input(why).at(format!("the goal `{goal}`")));
        }
        for end in [range.low, range.high].map(|end| range.text(end)) {
            let mut at_end = scenario.clone();
            at_end.set_from(&format!("{}={end}", range.name), &range.name, &end)?;
            for point in at_end.points()? {
                let fits = |it: &Bound| {
                    check_goal(it, &point).map_err(|e| e.at(format!("the goal `{it}`")))
                };
                goals.iter().try_for_each(fits)?;
            }
        }
        scenario.keep_pipes()?;
        Ok(Self { scenario, range, goals })
    }

    /// The scenario, without a sweep.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The seed that a trial counts as number `offset`.
    pub fn seed(&self, offset: u64) -> u64 {
        self.scenario.seeds().next().unwrap_or_default().wrapping_add(offset)
    }

    /// Searches.
    pub fn answer(&self, simulate: Simulate) -> Result<Answer> {
        let repeats = self.scenario.seeds().len() as u64;
        let several = repeats.max(FEWEST_FRESH_SEEDS);
        let mut lab = Lab::new(self, simulate, several);
        let (mut answer, mut is_noisy) = (Answer::default(), repeats > 1);
        loop {
            let (pace, seeds) =
                if is_noisy { (ON_SEVERAL_SEEDS, several) } else { (ON_ONE_SEED, 1) };
            let trials = match self.next_step(&answer, pace, several) {
                Step::Search(values) => lab.try_values(&values, &(0..seeds))?,
                Step::Confirm(values) => lab.confirm(&values, several)?,
                Step::Stop => break,
            };
            is_noisy |= answer.add(trials);
        }
        if answer.is_on_plateau(&self.range) {
            let many = several.max(SEEDS_ON_A_PLATEAU);
            while let Step::Search(values) | Step::Confirm(values) =
                self.next_step(&answer, ON_A_PLATEAU, many)
            {
                answer.add(lab.confirm(&values, many)?);
            }
        }
        Ok(Answer { runs: lab.runs, ..answer })
    }

    fn next_step(&self, answer: &Answer, pace: Pace, fresh_seeds: u64) -> Step {
        let marks: Vec<_> = answer.trials.iter().map(Trial::mark).collect();
        let values = search::next(&self.range, &marks, pace);
        if !values.is_empty() {
            return Step::Search(values);
        }
        let values = answer.unconfirmed(&self.range, fresh_seeds);
        if values.is_empty() { Step::Stop } else { Step::Confirm(values) }
    }
}

fn check_goal(goal: &Bound, point: &Point) -> Result<()> {
    if point.setup.scale > 1 && !goal.metric.survives_scaling {
        return Err(Error::input("a sample cannot tell this metric; tune without --scale"));
    }
    goal.check_fit(point)
}

enum Step {
    Search(Vec<f64>),
    Confirm(Vec<f64>),
    Stop,
}
