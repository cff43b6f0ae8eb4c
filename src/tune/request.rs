//! What to vary, and the goals to meet.

use super::Range;
use crate::check::Bound;
use crate::scenario::{Point, Scenario};
use crate::{Error, Result};

/// Asks for the smallest or largest value in a range that meets some goals.
#[derive(Debug, Clone)]
pub struct TuneRequest {
    pub(super) scenario: Scenario,
    /// What is varied.
    pub range: Range,
    /// What must hold.
    pub goals: Vec<Bound>,
}

impl TuneRequest {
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
}

fn check_goal(goal: &Bound, point: &Point) -> Result<()> {
    if point.setup.scale > 1 && !goal.metric.survives_scaling {
        return Err(Error::input(
            "a sample of the keys cannot tell this metric; tune without --scale",
        ));
    }
    goal.check_fit(point)
}
