//! The trials of a search, and the value that they point to.

use super::{Range, Trial};

/// What a search found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TuneResult {
    /// The latest trial of each value, from the most wanted to the least.
    pub trials: Vec<Trial>,
    /// The number of runs that it took.
    pub runs: usize,
    /// The value that the hit-rate curve pointed to, around which the search began.
    pub first_guess: Option<f64>,
}

impl TuneResult {
    /// The most wanted value that meets the goals or, if none does, the closest.
    ///
    /// # Panics
    /// If nothing was tried.
    pub fn choice(&self) -> &Trial {
        let shortfall = |trial: &Trial| trial.search_point().shortfall;
        let closest = || self.trials.iter().min_by(|a, b| shortfall(a).total_cmp(&shortfall(b)));
        self.trials.iter().find(|trial| trial.is_met()).or_else(closest).expect("a value was tried")
    }

    /// A value about a tenth better than the choice that fresh seeds have not shown to be enough.
    pub fn runner_up(&self, range: &Range) -> Option<&Trial> {
        let choice = self.choice();
        let better = range.just_better(choice.value).filter(|_| choice.is_met())?;
        let (least, most) = if range.prefers_largest { (1.07, 1.15) } else { (0.85, 0.93) };
        let near = better.min(choice.value * least)..=better.max(choice.value * most);
        let mut others = self.trials.iter().filter(|trial| trial.value != choice.value);
        others.rfind(|trial| trial.is_confirmation && near.contains(&trial.value))
    }

    /// Whether the runner-up misses by less than the noise.
    pub fn is_on_plateau(&self, range: &Range) -> bool {
        self.runner_up(range)
            .map(Trial::search_point)
            .is_some_and(|point| point.shortfall < point.noise)
    }

    /// The values that must still be run on this many fresh seeds.
    pub(super) fn unconfirmed(&self, range: &Range, seeds: u64) -> Vec<f64> {
        let is_due = |trial: &&Trial| !trial.is_confirmation || trial.seed_count() < seeds;
        let choice = self.choice();
        let better = match self.runner_up(range) {
            Some(it) => (is_due(&it) && self.is_on_plateau(range)).then_some(it.value),
            None => range.just_better(choice.value).filter(|_| choice.is_met()),
        };
        better.into_iter().chain(Some(choice).filter(is_due).map(|it| it.value)).collect()
    }

    /// Takes in trials, and tells whether fresh seeds contradict what was known.
    pub(super) fn add(&mut self, range: &Range, trials: Vec<Trial>) -> bool {
        let mut contradicts = false;
        for trial in trials {
            let rank = range.rank(trial.value);
            let was_met = self.trials.iter().any(|it| range.rank(it.value) <= rank && it.is_met());
            contradicts |= trial.is_confirmation && trial.is_met() != was_met;
            self.trials.retain(|other| other.value != trial.value);
            self.trials
                .insert(self.trials.partition_point(|it| range.rank(it.value) < rank), trial);
        }
        contradicts
    }
}
