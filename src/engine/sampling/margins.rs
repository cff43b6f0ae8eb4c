//! How far a sample's figures may be from those of all keys.

use super::census::Moments;
use super::selection::{KeptBy, Selection};
use crate::command::Key;

/// Keys that go by hash are counted in this many random groups, which differ as samples would.
const RANDOM_GROUPS: usize = 256;

/// Hits and reads, by the way in which their keys were chosen.
pub(super) struct Reads {
    exact: [u64; 2],
    drawn: Vec<[u64; 2]>,
    by_hash: Vec<[u64; 2]>,
}

impl Reads {
    pub fn new(drawn: usize) -> Self {
        Self { exact: [0; 2], drawn: vec![[0; 2]; drawn], by_hash: vec![[0; 2]; RANDOM_GROUPS] }
    }

    pub fn count(&mut self, choice: KeptBy, key: Key, hit: bool) {
        let [hits, reads] = match choice {
            KeptBy::Exact => &mut self.exact,
            KeptBy::Drawn { nth } => &mut self.drawn[nth as usize],
            KeptBy::ByHash => &mut self.by_hash[(key.hash >> 48) as usize % RANDOM_GROUPS],
        };
        *hits += u64::from(hit);
        *reads += 1;
    }

    /// The variance of the estimate of hits, beyond what follows from that of reads. Within a
    /// stratum it is told by the differences between neighbouring draws.
    fn variance_of_hits(&self, selection: &Selection, scale: f64) -> f64 {
        let total = |which: usize| {
            let sampled = self.drawn.iter().chain(&self.by_hash).map(|it| it[which]).sum::<u64>();
            self.exact[which] as f64 + scale * sampled as f64
        };
        let hit_rate = total(0) / total(1).max(1.0);
        let residual = |&[hits, reads]: &[u64; 2]| hits as f64 - hit_rate * reads as f64;
        let mut groups = Moments::default();
        self.by_hash.iter().for_each(|group| groups.add(residual(group)));
        let mut squares = groups.squares - groups.sum * groups.sum / RANDOM_GROUPS as f64;
        for stratum in &selection.strata {
            let residuals: Vec<_> =
                self.drawn[stratum.clone()].iter().map(residual).chain([0.0]).collect();
            squares += residuals.windows(2).map(|it| (it[0] - it[1]).powi(2) / 2.0).sum::<f64>();
        }
        scale * (scale - 1.0) * squares.max(0.0)
    }
}

/// What is known of the error of a sample of a trace or dump.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Margins {
    /// The variance of the number of hits.
    pub hits_variance: f64,
    /// The standard error of the number of requests, as a share of it.
    pub requests_error: f64,
    /// The bytes of all keys that were ever stored, and the variance of their estimate.
    pub bytes: f64,
    pub bytes_variance: f64,
    /// The keys that stand for themselves alone.
    pub exact_keys: u64,
}

impl Margins {
    pub(super) fn new(selection: &Selection, reads: &Reads, scale: u64) -> Self {
        Self {
            hits_variance: reads.variance_of_hits(selection, scale as f64),
            requests_error: selection.requests.variance.sqrt() / selection.requests.sum.max(1.0),
            bytes: selection.bytes.sum,
            bytes_variance: selection.bytes.variance,
            exact_keys: selection.exact_keys,
        }
    }
}
