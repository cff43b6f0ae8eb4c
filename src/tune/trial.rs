//! What the runs at one value say about the goals.

use std::ops::Range;

use super::search::SearchPoint;
use crate::check::{Bound, MetricValue};
use crate::study::Run;
use crate::study::statistics::Estimate;
use crate::units::Nanos;

/// One value, under one or several seeds.
#[derive(Debug, Clone, PartialEq)]
pub struct Trial {
    /// The value.
    pub value: f64,
    /// Its seeds, counted from the scenario's first.
    pub seeds: Range<u64>,
    /// Whether those seeds had no part in choosing the value.
    pub is_confirmation: bool,
    /// The figure of each goal.
    pub goal_results: Vec<GoalResult>,
    /// Whether the run was long enough for the value.
    pub coverage: DeadlineCoverage,
    /// The highest `memory_needed_bytes` of its runs, unless the allocator is not modelled.
    pub memory_needed: Option<f64>,
    /// Whether that figure covers a snapshot.
    pub has_snapshot: bool,
}

/// Whether the deadlines that a value moves still fall within the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeadlineCoverage {
    /// They do, or the goals are missed anyway.
    Within,
    /// They do not, so the goals were also checked in a run of this length.
    Lengthened(Nanos),
    /// They are too late to simulate, so the value cannot count as meeting the goals.
    Beyond,
}

/// One goal's metric over the seeds of a trial.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GoalResult {
    /// The mean. It is empty, or a lower bound, if any seed's is.
    pub mean: MetricValue,
    /// Half the width of its 95% interval.
    pub margin: Option<f64>,
    /// Whether that whole interval meets the goal.
    pub is_met: bool,
    shortfall: f64,
    noise: f64,
}

impl GoalResult {
    pub(super) fn of(goal: &Bound, runs: &[Run]) -> Self {
        let readings: Vec<_> = runs.iter().map(|run| goal.read(&run.measured)).collect();
        let values: Option<Vec<_>> = readings.iter().map(|reading| reading.value()).collect();
        let Some(estimate) = values.and_then(Estimate::of) else {
            let shortfall = f64::INFINITY;
            return Self {
                mean: MetricValue::Empty,
                margin: None,
                is_met: false,
                shortfall,
                noise: 0.0,
            };
        };
        let is_exact = readings.iter().all(|reading| matches!(reading, MetricValue::Exactly(_)));
        let reading = if is_exact { MetricValue::Exactly } else { MetricValue::AtLeast };
        let (worst, excess) = match goal.is_upper {
            true if !is_exact => (estimate.high(), f64::INFINITY),
            true => (estimate.high(), estimate.mean - goal.limit),
            false => (estimate.low(), goal.limit - estimate.mean),
        };
        let scale = if goal.limit > 0.0 { goal.limit } else { 1.0 };
        Self {
            mean: reading(estimate.mean),
            margin: estimate.margin,
            is_met: goal.is_met_by(reading(worst)),
            shortfall: excess.max(0.0) / scale,
            noise: estimate.margin.unwrap_or(0.0) / scale,
        }
    }
}

impl Trial {
    /// Whether it meets every goal.
    pub fn is_met(&self) -> bool {
        self.coverage != DeadlineCoverage::Beyond
            && self.goal_results.iter().all(|goal_result| goal_result.is_met)
    }

    /// The number of its seeds.
    pub fn seed_count(&self) -> u64 {
        self.seeds.end - self.seeds.start
    }

    pub(super) fn search_point(&self) -> SearchPoint {
        let is_judged = self.coverage != DeadlineCoverage::Beyond;
        let worst =
            |of: fn(&GoalResult) -> f64| self.goal_results.iter().map(of).fold(0.0, f64::max);
        SearchPoint {
            value: self.value,
            met: self
                .goal_results
                .iter()
                .map(|goal_result| is_judged && goal_result.is_met)
                .collect(),
            shortfall: if is_judged {
                worst(|goal_result| goal_result.shortfall)
            } else {
                f64::INFINITY
            },
            noise: worst(|goal_result| goal_result.noise),
        }
    }
}
