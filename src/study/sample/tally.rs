//! Counts of requests, which tell how far a sample is from having its fair share.

use enum_map::EnumMap;

use crate::engine::{Popularity, Position};

/// The ranges of positions by which the reads of cold keys are counted.
const RANGES: usize = 4096;
/// A range counts for at most its median plus this many interquartile ranges (Tukey's far fence).
const FENCE: u64 = 3;

/// Counts of requests. Those of reads leave out the warm-up.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub commands: u64,
    pub reads_by: EnumMap<Popularity, u64>,
    /// Commands that join keys which a sample may not hold together.
    pub splits: u64,
}

impl Tally {
    pub fn reads(&self) -> u64 {
        self.reads_by.values().sum()
    }

    /// The share of the reads that go to such keys.
    pub fn share_of(&self, popularity: Popularity) -> f64 {
        self.reads_by[popularity] as f64 / self.reads().max(1) as f64
    }
}

/// The reads of cold keys, by their position.
#[derive(Debug, Clone)]
pub(super) struct ColdReads(Box<[u64; RANGES]>);

impl Default for ColdReads {
    fn default() -> Self {
        Self(Box::new([0; RANGES]))
    }
}

impl ColdReads {
    #[inline]
    pub fn add(&mut self, position: Position, reads: u64) {
        self.0[position.range(RANGES)] += reads;
    }

    /// By what share the sample at this scale has more of them than it should. A key that has
    /// turned hot since the census is left out, because its reads bring no misses with them.
    pub fn excess(&self, scale: u64) -> f64 {
        if !(RANGES as u64).is_multiple_of(scale) {
            return 0.0;
        }
        let mut sorted = self.0.to_vec();
        sorted.sort_unstable();
        let [low, median, high] = [1, 2, 3].map(|quarter| sorted[quarter * RANGES / 4]);
        let fence = median + FENCE * (high - low);
        let sum = |ranges: &[u64]| ranges.iter().map(|&it| it.min(fence)).sum::<u64>();
        match sum(&sorted) {
            0 => 0.0,
            all => (sum(&self.0[..RANGES / scale as usize]) * scale) as f64 / all as f64 - 1.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excess_of_reads_leaves_out_a_key_that_has_turned_hot() {
        // The first half has 11 reads to a range, and the second 9.
        let mut reads =
            ColdReads(Box::new(std::array::from_fn(|at| if at < 2048 { 11 } else { 9 })));
        assert!((reads.excess(2) - 0.1).abs() < 1e-9);
        reads.0[0] = 1_000_000;
        assert!((reads.excess(2) - 0.1).abs() < 1e-3);
    }
}
