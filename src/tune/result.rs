//! The trials of a search, and the value that they point to.

use super::{Range, Trial};

/// What a search found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TuneResult {
    /// The latest trial of each value, in ascending order.
    pub trials: Vec<Trial>,
    /// The number of runs that it took.
    pub runs: usize,
}

impl TuneResult {
    /// The smallest value that meets the goals or, if none does, the closest.
    ///
    /// # Panics
    /// If nothing was tried.
    pub fn choice(&self) -> &Trial {
        let shortfall = |trial: &Trial| trial.search_point().shortfall;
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
        self.runner_up(range)
            .map(Trial::search_point)
            .is_some_and(|point| point.shortfall < point.noise)
    }

    /// The values that must still be run on this many fresh seeds.
    pub(super) fn unconfirmed(&self, range: &Range, seeds: u64) -> Vec<f64> {
        let is_due = |trial: &&Trial| !trial.is_confirmation || trial.seed_count() < seeds;
        let choice = self.choice();
        let below = match self.runner_up(range) {
            Some(below) => (is_due(&below) && self.is_on_plateau(range)).then_some(below.value),
            None => range.just_below(choice.value).filter(|_| choice.is_met()),
        };
        below.into_iter().chain(Some(choice).filter(is_due).map(|it| it.value)).collect()
    }

    /// Takes in trials, and tells whether fresh seeds contradict what was known.
    pub(super) fn add(&mut self, trials: Vec<Trial>) -> bool {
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
