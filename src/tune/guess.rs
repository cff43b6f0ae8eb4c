//! Where a search of `maxmemory` for a hit rate begins: at the size that a sample points to.

use super::TuneRequest;
use crate::Result;
use crate::check::Bound;
use crate::engine::Strategies;
use crate::study::{HitRateEstimator, Sample, machine};

/// The guess is found to within this ratio.
const RESOLUTION: f64 = 1.02;
/// The first values lie this far to either side of it.
const SPREAD: f64 = 1.05;

impl TuneRequest {
    /// The least `maxmemory` at which the curve meets the goals on the hit rate. None if the search
    /// is for something else, or if no size in the range does.
    pub(super) fn first_guess(&self) -> Option<f64> {
        let is_wanted = self.range.field_is("maxmemory") && !self.range.prefers_largest;
        let goal = self.goals.iter().find(|goal| is_wanted && goal.is_least_hit_rate())?;
        // The search reports any fault of the input, and needs no guess.
        self.size_for(goal).ok().flatten()
    }

    fn size_for(&self, goal: &Bound) -> Result<Option<f64>> {
        let mut scenario = goal.window.of(&self.scenario)?;
        scenario.set_from("--vary", &self.range.name, &self.range.text(self.range.high))?;
        let (point, strategies) = (scenario.points()?.remove(0), Strategies::default());
        let sample = Sample::read(&point, false, machine::cores(), &|_| {})?;
        let estimator = HitRateEstimator::new(&sample, &point, &strategies)?;
        let policy = &point.setup.settings.maxmemory_policy;
        let (mut low, mut high) = (self.range.low, self.range.high);
        while estimator.ceiling >= goal.limit && high > low * RESOLUTION {
            let middle = (low * high).sqrt();
            let is_met = estimator.hit_rate(policy, middle as u64)? >= goal.limit;
            *if is_met { &mut high } else { &mut low } = middle;
        }
        Ok(Some(self.range.round(high, 0.005))
            .filter(|_| low > self.range.low && high < self.range.high))
    }

    /// A round value on each side of a guess.
    pub(super) fn around(&self, guess: f64) -> Vec<f64> {
        let round = |value| self.range.round(value, 0.015).clamp(self.range.low, self.range.high);
        let mut values = vec![round(guess / SPREAD), round(guess * SPREAD)];
        values.dedup();
        values
    }
}
