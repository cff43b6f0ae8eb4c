//! What the runs at one value say about the goals.

use std::ops::Range;

use super::search::Mark;
use crate::check::{Bound, Reading};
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
    pub figures: Vec<Figure>,
    /// Whether the run was long enough for the value.
    pub horizon: Horizon,
}

/// Whether the deadlines that a value moves still fall within the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Horizon {
    /// They do, or the goals are missed anyway.
    Within,
    /// They do not, so the goals were also held to a run of this length.
    Lengthened(Nanos),
    /// They are too far off to follow, so the value cannot count as meeting the goals.
    Beyond,
}

/// One goal's metric over the seeds of a trial.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Figure {
    /// The mean. It is empty, or a lower bound, if any seed's is.
    pub mean: Reading,
    /// Half the width of its 95% interval.
    pub margin: Option<f64>,
    /// Whether that whole interval meets the goal.
    pub is_met: bool,
    shortfall: f64,
    noise: f64,
}

impl Figure {
    pub(super) fn of(goal: &Bound, runs: &[Run]) -> Self {
        let readings: Vec<_> = runs.iter().map(|run| goal.read(&run.measured)).collect();
        let values: Option<Vec<_>> = readings.iter().map(|reading| reading.value()).collect();
        let Some(estimate) = values.and_then(Estimate::of) else {
            let shortfall = f64::INFINITY;
            return Self {
                mean: Reading::Empty,
                margin: None,
                is_met: false,
                shortfall,
                noise: 0.0,
            };
        };
        let is_exact = readings.iter().all(|reading| matches!(reading, Reading::Exactly(_)));
        let reading = if is_exact { Reading::Exactly } else { Reading::AtLeast };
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
        self.horizon != Horizon::Beyond && self.figures.iter().all(|figure| figure.is_met)
    }

    /// The number of its seeds.
    pub fn seed_count(&self) -> u64 {
        self.seeds.end - self.seeds.start
    }

    pub(super) fn mark(&self) -> Mark {
        let is_judged = self.horizon != Horizon::Beyond;
        let worst = |of: fn(&Figure) -> f64| self.figures.iter().map(of).fold(0.0, f64::max);
        Mark {
            value: self.value,
            met: self.figures.iter().map(|figure| is_judged && figure.is_met).collect(),
            shortfall: if is_judged { worst(|figure| figure.shortfall) } else { f64::INFINITY },
            noise: worst(|figure| figure.noise),
        }
    }
}
