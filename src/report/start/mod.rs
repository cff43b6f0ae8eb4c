//! The start of a simulation beside what the real server reported, which tells how far to trust it.

mod plan;
mod wording;

use serde::{Deserialize, Serialize};

pub use self::plan::StartPlan;

/// One run's start beside the real server's figures.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StartComparison {
    /// The number of the run.
    pub run: usize,
    /// How the run is known to differ from the real server.
    pub departures: Vec<String>,
    /// What the files let be compared.
    pub figures: Vec<ComparedFigure>,
    /// The same for each primary, if they are those of a real cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Vec<ComparedFigure>>,
    /// Where the figures come from, a sentence each.
    pub sources: Vec<String>,
    /// What disagrees and the likely cause, if anything does.
    pub disagreement: Option<String>,
}

/// One figure of the real server and of the simulated one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ComparedFigure {
    /// Which figure it is.
    pub name: Figure,
    /// The server's.
    pub real: f64,
    /// The run's.
    pub simulated: f64,
    /// Whether they differ by no more than noise.
    pub agrees: bool,
}

/// What is compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    UsedMemory,
    Keys,
    HitRate,
    ExpiredPerS,
    EvictedPerS,
}

impl ComparedFigure {
    fn new(name: Figure, real: f64, simulated: f64, noise: f64) -> Self {
        // Few digits come back from a shard's JSON exactly.
        let rounded = |value: f64| (value * 1e4).round() / 1e4;
        let agrees = (simulated - real).abs() <= noise;
        Self { name, real: rounded(real), simulated: rounded(simulated), agrees }
    }
}
