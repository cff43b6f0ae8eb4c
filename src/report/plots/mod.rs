//! Chooses and composes the charts of a set of results.

mod against;
mod dimension;
mod lead;
mod over_time;
mod patterns;

use rayon::prelude::*;

pub(super) use self::dimension::Dimension;
pub(super) use self::lead::ReportPlots;
use super::chart::{Axis, Chart, ChartLine, ChartStyle};
use super::point::{PointRuns, summary_metric};
use super::series::series_metric;
use super::{Folder, ScenarioInfo};
use crate::measure::{Metric, SERIES, SUMMARY};
use crate::study::Results;
use crate::study::statistics::Estimate;
use crate::units::Unit;
use crate::{Error, Result};

/// More lines than this cannot be told apart.
const MOST_LINES: usize = 16;

/// The factor by which an optional series must vary to be drawn, and how many outliers to ignore.
type MinimumVariation = Option<(f64, usize)>;

/// The series that are drawn by default, each with the summary metric that must not be all zero.
const OVER_TIME: &[(&str, &str, MinimumVariation)] = &[
    ("stale_bytes", "stale_bytes_peak", None),
    ("replica_stale_bytes", "replica_stale_bytes_peak", None),
    ("used_memory", "used_memory_peak", None),
    ("lazyfree_pending_bytes", "lazyfree_pending_bytes_peak", None),
    ("expire_cpu_pct", "wave_keys", None),
    ("fresh_hit_rate", "keyspace_hits", None),
    ("misses_per_s", "keyspace_misses", Some((3.0, 0))),
    ("ops_per_s", "ops_per_s", Some((1.3, 3))),
    ("latency_max_ms", "latency_max_ms", None),
];

/// Likewise, the summary metrics that are drawn against a sweep.
const AGAINST: &[(&str, &str)] = &[
    ("stale_bytes_peak", "stale_bytes_peak"),
    ("stale_bytes_mean", "stale_bytes_peak"),
    ("memory_needed_bytes", "cow_bytes_peak"),
    ("expire_cpu_pct", "wave_keys"),
    ("fresh_hit_rate", "keyspace_hits"),
    ("latency_max_ms", "latency_max_ms"),
];

const TRADE_OFF: &str = "stale_memory_against_cpu";

/// A chart and the name of its files.
#[derive(Debug, Clone)]
pub struct Plot {
    /// The path of its files in a results folder, without the extension.
    pub name: String,
    /// The chart.
    pub chart: Chart,
}

impl Plot {
    /// The charts that have something to show. `source` goes under each title.
    pub fn standard(results: &Results, source: &str) -> Vec<Self> {
        let points = PointRuns::all_of(results);
        let is_present = |name| points.iter().any(|point| point.mean(name) != 0.0);
        let differs = |name| differs(name, &points);
        let mut plots = Vec::new();
        for &(name, _) in
            AGAINST.iter().filter(|(name, indicator)| is_present(indicator) && differs(name))
        {
            plots.extend(Self::against(summary_metric(name), &points));
        }
        if is_present("wave_keys") && differs("stale_bytes_mean") && differs("expire_cpu_pct") {
            plots.insert(0, Self::new(TRADE_OFF, "", against::trade_off(&points)));
        }
        for &(name, _, variation) in
            OVER_TIME.iter().filter(|(_, indicator, _)| is_present(indicator))
        {
            let plot = Self::over_time(series_metric(name), &points);
            let varies_enough =
                variation.is_none_or(|variation| over_time::varies_enough(&plot.chart, variation));
            plots.extend((plot.moves() && varies_enough).then_some(plot));
        }
        plots.into_iter().map(|plot| plot.with_source(source, &points)).collect()
    }

    /// The charts of a metric: over time, against the sweep or both, as the files have it.
    pub fn of_metric(results: &Results, source: &str, name: &str) -> Result<Vec<Self>> {
        let points = PointRuns::all_of(results);
        let (series, summary) = (SERIES.metric(name).ok(), SUMMARY.metric(name).ok());
        if series.or(summary).is_none() {
            let all = SERIES.metrics.iter().chain(SUMMARY.metrics).map(|metric| metric.name);
            return Err(Error::unknown("metric", name, all));
        }
        let over_time = series.map(|metric| Self::over_time(metric, &points));
        let mut plots = Vec::from_iter(over_time.filter(|it| extremes(&it.chart).0.is_finite()));
        let is_defined =
            |metric: &&Metric| points.iter().any(|it| it.estimate(metric.name).is_some());
        if let Some(metric) =
            summary.filter(is_defined).filter(|_| points.len() > 1 || plots.is_empty())
        {
            plots.extend(Self::against(metric, &points));
        }
        if plots.is_empty() {
            return Err(Error::input(format!("`{name}` has no value in these runs")));
        }
        Ok(plots.into_iter().map(|plot| plot.with_source(source, &points)).collect())
    }

    /// Whether it shows the hit rate against a sweep of `maxmemory`.
    pub(super) fn is_hit_rate_against_memory(&self) -> bool {
        let mut axes = [&self.chart.x, &self.chart.y].into_iter();
        self.name.starts_with(&path("fresh_hit_rate", ""))
            && axes.any(|axis| axis.label.ends_with("maxmemory"))
    }

    /// Puts the values on a logarithmic axis.
    pub fn use_log_scale(&mut self) {
        let chart = &mut self.chart;
        if !chart.lines.is_empty() {
            chart.y.use_log_scale();
        } else if !chart.bars.is_empty() {
            chart.x.use_log_scale();
        }
    }

    /// Draws the charts on all threads and stages their files. Gives the SVG of each.
    pub fn save_all(
        plots: &[Self],
        folder: &mut Folder,
        chart_style: &ChartStyle,
    ) -> Result<Vec<String>> {
        let draw = |plot: &Self| (plot.chart.svg(chart_style), plot.chart.png(chart_style));
        let drawn: Vec<(String, Vec<u8>)> = plots.par_iter().with_max_len(1).map(draw).collect();
        for (plot, (svg, png)) in plots.iter().zip(&drawn) {
            folder.write(&format!("{}.svg", plot.name), svg)?;
            folder.write(&format!("{}.png", plot.name), png)?;
        }
        Ok(drawn.into_iter().map(|(svg, _)| svg).collect())
    }

    /// Every file that the charts of a scenario's report may be written to.
    pub(super) fn report_files(info: &ScenarioInfo) -> impl Iterator<Item = String> {
        let over_time = OVER_TIME.iter().map(|(name, ..)| path(name, "_over_time"));
        let against =
            AGAINST.iter().flat_map(|(name, _)| [path(name, ""), path(name, "_heat_map")]);
        let names = over_time.chain(against).chain([path(TRADE_OFF, "")]).chain(lead::names(info));
        names.flat_map(|name| [format!("{name}.svg"), format!("{name}.png")])
    }

    fn new(name: &str, kind: &str, chart: Chart) -> Self {
        Self { name: path(name, kind), chart }
    }

    fn over_time(metric: &Metric, points: &[PointRuns]) -> Self {
        let mut chart = over_time::chart(metric, points);
        if metric.name == "used_memory" {
            over_time::add_rss(&mut chart, points);
        }
        Self::new(metric.name, "_over_time", chart)
    }

    fn against(metric: &Metric, points: &[PointRuns]) -> impl Iterator<Item = Self> {
        let heat_map = against::heat_map(metric, points);
        let heat_map = heat_map.map(|chart| Self::new(metric.name, "_heat_map", chart));
        [Self::new(metric.name, "", against::chart(metric, points))].into_iter().chain(heat_map)
    }

    /// Whether its lines show more than one level.
    fn moves(&self) -> bool {
        let (low, high) = extremes(&self.chart);
        high - low > 0.002 * high
    }

    /// Says under the title where the chart comes from, so that it can stand alone.
    fn with_source(mut self, source: &str, points: &[PointRuns]) -> Self {
        let repeats = points.iter().map(|point| point.runs.len()).max().unwrap_or(0);
        let own = std::mem::replace(&mut self.chart.subtitle, source.to_owned());
        if repeats > 1 {
            self.chart.remark(&format!("mean of {repeats} runs, with its 95% interval"));
        }
        self.chart.remark(&own);
        self
    }
}

fn path(name: &str, kind: &str) -> String {
    format!("charts/{name}{kind}")
}

/// Whether a summary metric tells any of the points apart.
fn differs(name: &str, points: &[PointRuns]) -> bool {
    points.iter().any(|point| point.show(name) != points[0].show(name))
}

/// Hit rates differ by a few points near the top, so their axis follows the data.
fn value_axis(metric: &Metric) -> Axis {
    Axis { from_zero: metric.unit != Unit::Share, ..Axis::new(metric.label, metric.unit) }
}

/// Stalls are thousands of times a quiet request, and only a log scale shows both.
fn is_wide_latency(metric: &Metric, low: f64, high: f64) -> bool {
    metric.name.starts_with("latency") && high > 100.0 * low
}

/// The lowest and highest values on a chart's lines.
fn extremes(chart: &Chart) -> (f64, f64) {
    let values = chart.lines.iter().flat_map(|line| &line.points).map(|point| point.1);
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), y| (low.min(y), high.max(y)))
}

/// The ends of an estimate's interval, within what the metric can be.
fn interval(metric: &Metric, estimate: Estimate) -> Option<(f64, f64)> {
    let most = if metric.unit == Unit::Share { 1.0 } else { f64::MAX };
    estimate.margin.map(|_| (estimate.low().max(0.0), estimate.high().min(most)))
}

/// A point's line. With two swept names and many points, one picks the colour and one the marker.
fn point_line(
    point: &PointRuns,
    index: usize,
    all: &[Dimension],
    points: Vec<(f64, f64)>,
) -> ChartLine {
    let line = ChartLine::new(point.label(), index, points);
    match all {
        [a, b]
            if a.values.len().max(b.values.len()) <= 8 && a.values.len() * b.values.len() > 8 =>
        {
            ChartLine { color: a.index_of(point), marker: b.index_of(point), ..line }
        }
        _ => line,
    }
}

/// At most `most` of the items, evenly spread from the first to the last.
fn evenly<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let count = items.len().min(most);
    (0..count).map(move |index| &items[index * (items.len() - 1) / (count - 1).max(1)])
}
