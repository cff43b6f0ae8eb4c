//! The one result type that every report, check and file is made from.

use crate::measure::Measurements;

/// The runs of one scenario.
#[derive(Debug, Clone, PartialEq)]
pub struct Results {
    /// The swept names, as they were written.
    pub swept: Vec<String>,
    /// The runs in order: the first swept name changes slowest, the seed fastest.
    pub runs: Vec<Run>,
}

/// One point of a sweep under one seed.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    /// Its place in the whole sweep, from 1.
    pub number: usize,
    /// The value of each swept name, as it was written.
    pub point: Vec<String>,
    /// Its seed.
    pub seed: u64,
    /// What it measured.
    pub measured: Measurements,
}

impl Results {
    /// The runs, grouped into the repeats of each point.
    pub fn points(&self) -> impl Iterator<Item = &[Run]> {
        self.runs.chunk_by(|a, b| a.point == b.point)
    }
}
