//! How far the files behind a search support its answer.

use crate::Result;
use crate::check::Bound;
use crate::report::{self, Evidence};
use crate::tune::{TuneRequest, TuneResult};

/// What a user's files leave open at the value that a search chose.
pub struct Doubts {
    /// A sentence each.
    pub sentences: Vec<String>,
    /// Where the evidence ends, if `maxmemory` was varied.
    pub evidence: Option<Evidence>,
}

impl Doubts {
    pub fn new(request: &TuneRequest, result: &TuneResult) -> Result<Self> {
        let (range, mut scenario) = (&request.range, request.scenario().clone());
        let value = range.text(result.choice().value);
        scenario.set_from("--vary", &range.name, &value)?;
        let points = scenario.points()?;
        let is_memory = range.name.to_lowercase().ends_with("maxmemory");
        let evidence = points.first().and_then(Evidence::of);
        let evidence = evidence.filter(|_| is_memory && request.goals.iter().any(is_on_reads));
        let beyond = format!("at {}={value}", range.name);
        let end = evidence.map(|it| it.describe(it.is_exceeded().then_some(&beyond)));
        Ok(Self { sentences: report::doubts(&points).into_iter().chain(end).collect(), evidence })
    }
}

/// Whether a goal bounds hits or misses.
pub fn is_on_reads(goal: &Bound) -> bool {
    goal.metric.name.contains("hit") || goal.metric.name.contains("miss")
}
