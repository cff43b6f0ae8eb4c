//! Finds the smallest value of one name that meets some goals.
//!
//! The search runs on one seed. Its answer, and a value a tenth lower, are then run on fresh
//! seeds. If those contradict it, noise matters, and the search goes on with several seeds a value.
//! Where even those cannot tell the two values apart, it ends with many.

mod deadlines;
mod lab;
mod range;
mod request;
mod result;
mod search;
mod trial;

use self::lab::Lab;
pub use self::range::Range;
pub use self::request::Question;
pub use self::result::Answer;
use self::search::Pace;
pub use self::trial::{Figure, Horizon, Trial};
use crate::Result;
use crate::check::Simulate;

const FEWEST_FRESH_SEEDS: u64 = 5;
const SEEDS_ON_A_PLATEAU: u64 = 20;
/// Two values at a time keep two cores busy. The number is fixed so that the answer does not
/// depend on the machine.
const ON_ONE_SEED: Pace = Pace { width: 2, resolution: 1.02, exact_up_to: 1000.0 };
const ON_SEVERAL_SEEDS: Pace = Pace { width: 1, resolution: 1.04, exact_up_to: 0.0 };
const ON_A_PLATEAU: Pace = Pace { width: 1, resolution: 1.2, exact_up_to: 0.0 };

impl Question {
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

enum Step {
    Search(Vec<f64>),
    Confirm(Vec<f64>),
    Stop,
}
