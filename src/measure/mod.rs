//! What is counted during a run, and the metrics that are worked out from it.

mod gauge;
mod histogram;
mod metric;
mod series;
mod summary;
mod tally;

pub(crate) use gauge::Gauge;
pub(crate) use histogram::{Histogram, SparseHistogram};
pub use metric::{Metric, Row, Table, Worse};
pub(crate) use series::Interval;
pub use series::SERIES;
pub use summary::SUMMARY;
pub use tally::Stall;
pub(crate) use tally::{Count, Counts, Levels, Peak, Sample, Tally, add_counts};

/// Everything that one run measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurements {
    /// The primaries together, after the warm-up: a row of [`SUMMARY`].
    pub summary: Row,
    /// A row of [`SERIES`] for each sample.
    pub series: Vec<Row>,
    /// Each key group's name and summary, in which only [`Metric::per_group`] metrics have values.
    pub groups: Vec<(String, Row)>,
    /// Each node's name and summary, if there are several.
    pub nodes: Vec<(String, Row)>,
}
