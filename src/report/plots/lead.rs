//! Chooses the charts that show the answer, with which a report leads.

use super::{Dimension, OVER_TIME, Plot, TRADE_OFF, against, differs, path, patterns};
use crate::measure::Metric;
use crate::report::point::PointRuns;
use crate::report::series::series_metric;
use crate::report::tables::Tables;
use crate::report::verdicts::change;
use crate::report::{Overview, ScenarioInfo};

const FEWEST_LEADING: usize = 2;
const MOST_LEADING: usize = 3;
/// A metric whose values lie within this share of each other makes a dull chart.
const LEAST_SPREAD: f64 = 0.05;
const PATTERNS: &str = "memory_by_key_pattern";

/// Each series, and the summary metrics that it shows over time.
const SUBJECTS: &[(&str, &[&str])] = &[
    ("stale_bytes", &["stale_bytes_mean", "stale_bytes_peak"]),
    ("replica_stale_bytes", &["replica_stale_bytes_peak"]),
    (
        "used_memory",
        &[
            "used_memory_peak",
            "used_memory_end",
            "used_memory_rss_peak",
            "used_memory_rss_end",
            "memory_needed_bytes",
        ],
    ),
    ("expire_cpu_pct", &["expire_cpu_pct"]),
    ("fresh_hit_rate", &["fresh_hit_rate", "hit_rate"]),
    ("misses_per_s", &["misses_per_s_peak"]),
    ("ops_per_s", &["ops_per_s", "unserved_requests", "downtime_ms"]),
    ("latency_max_ms", &["latency_max_ms", "latency_p99_ms", "longest_stall_ms"]),
    ("evicted_keys", &["evicted_keys"]),
    ("rejected_writes", &["rejected_writes"]),
    ("keys", &["keys_end"]),
];

/// The charts of a report.
pub struct ReportPlots {
    /// Those that show the answer, then the other standard ones.
    pub all: Vec<Plot>,
    /// How many show the answer.
    pub leading: usize,
}

impl ReportPlots {
    pub fn new(overview: &Overview) -> Self {
        let (info, points) = (overview.info, &overview.points[..]);
        let standard = Plot::standard(overview.results, &info.name);
        let charts = Candidates { standard: &standard, points, source: &info.name };
        let mut all = charts.showing(&overview.answer.metrics);
        let real = info.points.iter().position(|point| point.is_real()).unwrap_or(0);
        if let Some(chart) = info.has_files().then(|| patterns::chart(&points[real])).flatten() {
            // A sweep asks which value is best, and a single run what the server holds.
            let place = usize::from(points.len() > 1).min(all.len());
            all.insert(place, Plot::new(PATTERNS, "", chart).with_source(&info.name, &[]));
        }
        all.truncate(MOST_LEADING);
        let leading = all.len().max(FEWEST_LEADING);
        standard.into_iter().for_each(|plot| add_new(&mut all, plot));
        Self { leading: leading.min(all.len()), all }
    }
}

/// The names that the leading charts of a scenario may have.
pub fn names(info: &ScenarioInfo) -> impl Iterator<Item = String> {
    let over_time = SUBJECTS.iter().map(|(series, _)| path(series, "_over_time"));
    let metrics = SUBJECTS.iter().flat_map(|(_, metrics)| metrics.iter().copied());
    let others = metrics.chain(info.metrics.iter().map(String::as_str)).chain([PATTERNS]);
    over_time.chain(others.map(|name| path(name, "")))
}

/// Finds a metric's charts among the standard ones, or else makes them.
struct Candidates<'a> {
    standard: &'a [Plot],
    points: &'a [PointRuns<'a>],
    source: &'a str,
}

impl Candidates<'_> {
    /// A chart for each subject among the metrics, the most important first.
    fn showing(&self, metrics: &[&Metric]) -> Vec<Plot> {
        let dimensions = Dimension::all_of(self.points);
        let has_curves = against::swept_amount(&dimensions, self.points).is_some();
        let traded = ["stale_bytes_mean", "expire_cpu_pct"];
        let is_asked = |name: &&str| metrics.iter().any(|metric| metric.name == *name);
        let trade_off =
            self.find(TRADE_OFF, "").filter(|_| !has_curves && traded.iter().all(is_asked));

        let (mut plots, mut subjects) = (Vec::new(), Vec::new());
        for &metric in metrics {
            let subject = series_of(metric).unwrap_or(metric.name);
            let is_first = subjects.is_empty();
            if subjects.contains(&subject) || !(is_first || self.is_telling(metric)) {
                continue;
            }
            subjects.push(subject);
            let trade_off = trade_off.clone().filter(|_| traded.contains(&metric.name));
            let against = trade_off.or_else(|| self.against(metric));
            let is_over_time = against.is_none() || (is_first && !has_curves);
            let over_time = is_over_time.then(|| self.over_time(metric)).flatten();
            over_time.into_iter().chain(against).for_each(|plot| add_new(&mut plots, plot));
        }
        if plots.len() < FEWEST_LEADING {
            let over_time = metrics.iter().filter_map(|metric| self.over_time(metric));
            over_time.for_each(|plot| add_new(&mut plots, plot));
        }
        plots
    }

    /// In a sweep, whether the metric changes by enough to speak of.
    fn is_telling(&self, metric: &Metric) -> bool {
        let changes = |point| change(metric, &self.points[0], point).is_some();
        let spread = Tables { points: self.points, width: 0 }.spread(metric.name);
        self.points.len() == 1 || (spread > LEAST_SPREAD && self.points.iter().any(changes))
    }

    fn against(&self, metric: &Metric) -> Option<Plot> {
        let standard_name = if metric.name == "hit_rate" { "fresh_hit_rate" } else { metric.name };
        let make = || self.sourced(Plot::new(metric.name, "", against::chart(metric, self.points)));
        differs(metric.name, self.points).then(|| self.find(standard_name, "").unwrap_or_else(make))
    }

    fn over_time(&self, metric: &Metric) -> Option<Plot> {
        let series = series_of(metric)?;
        if OVER_TIME.iter().any(|(name, ..)| *name == series) {
            return self.find(series, "_over_time");
        }
        Some(self.sourced(Plot::over_time(series_metric(series), self.points))).filter(Plot::moves)
    }

    fn find(&self, name: &str, kind: &str) -> Option<Plot> {
        self.standard.iter().find(|plot| plot.name == path(name, kind)).cloned()
    }

    fn sourced(&self, plot: Plot) -> Plot {
        plot.with_source(self.source, self.points)
    }
}

fn series_of(metric: &Metric) -> Option<&'static str> {
    SUBJECTS.iter().find(|(_, metrics)| metrics.contains(&metric.name)).map(|(series, _)| *series)
}

fn add_new(plots: &mut Vec<Plot>, plot: Plot) {
    if plots.iter().all(|it| it.name != plot.name) {
        plots.push(plot);
    }
}
