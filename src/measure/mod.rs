//! What is counted during a run, and the metrics that are worked out from it.

mod gauge;
mod histogram;
mod metric;
mod series;
mod summary;
mod totals;

pub(crate) use gauge::Gauge;
pub(crate) use histogram::{Histogram, SparseHistogram};
pub use metric::{Metric, Row, Table, Worse};
pub(crate) use series::Interval;
pub use series::SERIES;
pub use summary::SUMMARY;
pub use totals::Stall;
pub(crate) use totals::{Count, Counts, Levels, Peak, Sample, Totals, add_counts};

/// Everything that one run measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurements {
    /// The primaries together, after the warm-up: a row of [`SUMMARY`].
    pub summary: Row,
    /// A row of [`SERIES`] for each sample.
    pub series: Vec<Row>,
    /// Each key group's name and summary, in which only [`per_group`](field@Metric::per_group) metrics have values.
    pub groups: Vec<(String, Row)>,
    /// Each node's name and summary, if there are several.
    pub nodes: Vec<(String, Row)>,
}

impl Measurements {
    /// What the whole would have measured, if these are of one key in `scale`.
    #[must_use]
    pub(crate) fn at_full_size(mut self, scale: u64) -> Self {
        let named = self.groups.iter_mut().chain(&mut self.nodes).map(|(_, row)| row);
        for row in named.chain(&mut self.series).chain([&mut self.summary]).filter(|_| scale > 1) {
            row.scale_up(scale as f64);
        }
        self
    }
}
