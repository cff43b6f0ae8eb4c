//! What is counted during a run, and the metrics that are worked out from it.

mod deadlines;
mod gauge;
mod growth;
mod histogram;
mod metric;
mod series;
mod summary;
mod totals;

pub(crate) use deadlines::Deadlines;
pub(crate) use gauge::Gauge;
pub(crate) use growth::{Amount, Growth, History, STEADY_GROWTH};
pub(crate) use histogram::{Histogram, SparseHistogram};
pub use metric::{Metric, Row, Table, Worse};
pub(crate) use series::Interval;
pub use series::SERIES;
pub use summary::SUMMARY;
pub use totals::Stall;
pub(crate) use totals::{Count, Counts, Levels, Peak, ResidentPeaks, Sample, Totals, add_counts};

/// With more primaries than this, a series for each would outgrow the keys.
pub const MOST_NODE_SERIES: usize = 64;

/// Everything that one run measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurements {
    /// The primaries together, after the warm-up: a row of [`SUMMARY`].
    pub summary: Row,
    /// A row of [`SERIES`] for each sample.
    pub series: Vec<Row>,
    /// The same for each checkpoint that the run was set up with. No file keeps these.
    pub checkpoints: Vec<Row>,
    /// Each key group's name and summary, in which only [`per_group`](field@Metric::per_group) metrics have values.
    pub groups: Vec<(String, Row)>,
    /// Each node's name and summary, if there are several.
    pub nodes: Vec<(String, Row)>,
    /// Each primary's name with each row of its own series, in a cluster of up to
    /// [`MOST_NODE_SERIES`] primaries.
    pub node_series: Vec<(String, Row)>,
    /// The checkpoints of each of those primaries. No file keeps these.
    pub node_checkpoints: Vec<Vec<Row>>,
}

impl Measurements {
    /// Of several groups, the one that has most of a wave whose busiest second begins at `at_s`
    /// and has `keys` deadlines, and its share of them.
    pub(crate) fn owner_of_wave(&self, at_s: f64, keys: f64) -> Option<(&str, f64)> {
        // A group's own busiest second may be another of the same wave.
        const NEAR_S: f64 = 60.0;
        let near = self.groups.iter().filter_map(|(name, row)| {
            let distance = (row.get("wave_at_s")? - at_s).abs();
            let share = row.get("wave_keys")? / keys;
            (distance <= NEAR_S && share >= 0.5).then_some((
                name.as_str(),
                share.min(1.0),
                distance,
            ))
        });
        let nearest = near.min_by(|a, b| a.2.total_cmp(&b.2)).filter(|_| self.groups.len() > 1);
        nearest.map(|(name, share, _)| (name, share))
    }

    /// What the whole would have measured, if these are of one key in `scale`.
    #[must_use]
    pub(crate) fn at_full_size(mut self, scale: u64) -> Self {
        let named = self
            .groups
            .iter_mut()
            .chain(&mut self.nodes)
            .chain(&mut self.node_series)
            .map(|(_, row)| row);
        let samples = self
            .series
            .iter_mut()
            .chain(&mut self.checkpoints)
            .chain(self.node_checkpoints.iter_mut().flatten());
        for row in named.chain(samples).chain([&mut self.summary]).filter(|_| scale > 1) {
            row.scale_up(scale as f64);
        }
        self
    }
}
