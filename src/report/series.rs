//! A column of `timeseries.csv` as one curve over the repeats.

use crate::measure::{Metric, Row, SERIES};
use crate::study::Run;
use crate::study::statistics::Estimate;

/// How the figures of several intervals become that of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pooling {
    Highest,
    MeanOverTime,
    MeanOverReads,
}

impl Pooling {
    /// None for running totals and the levels that move slowly.
    pub fn of(metric: &Metric) -> Option<Self> {
        match metric.name {
            name if name.starts_with("latency") || name.contains("stale_bytes") => {
                Some(Self::Highest)
            }
            name if name.ends_with("hit_rate") => Some(Self::MeanOverReads),
            name if name.ends_with("_per_s") || name.ends_with("_pct") => Some(Self::MeanOverTime),
            _ => None,
        }
    }
}

/// A series metric that the program itself names.
pub fn series_metric(name: &str) -> &'static Metric {
    SERIES.metric(name).expect("the reports name only metrics that exist")
}

/// The time and estimate at every `size`th sample that all the repeats have, each of the
/// intervals since the one before.
pub fn of_repeats(runs: &[Run], metric: &Metric, size: usize) -> Vec<(f64, Option<Estimate>)> {
    let samples = runs.iter().map(|run| run.measured.series.len()).min().unwrap_or(0);
    let Some(last) = samples.checked_sub(1) else { return Vec::new() };
    // A remainder of less than half the size joins the interval before it.
    let ends: Vec<usize> = (0..last.saturating_sub(size / 2)).step_by(size).chain([last]).collect();
    let curves: Vec<_> =
        runs.iter().map(|run| pooled(&run.measured.series, metric, &ends)).collect();
    let times = column(&runs[0].measured.series, "time_s");
    let estimate =
        |at: usize| Estimate::of(curves.iter().map(|curve| curve[at]).filter(|it| it.is_finite()));
    ends.iter().enumerate().map(|(at, &end)| (times[end], estimate(at))).collect()
}

fn pooled(series: &[Row], metric: &Metric, ends: &[usize]) -> Vec<f64> {
    let values = column(series, metric.name);
    let pooling = Pooling::of(metric).filter(|_| ends.len() < series.len());
    let weights = match pooling {
        None => return ends.iter().map(|&end| values[end]).collect(),
        Some(Pooling::MeanOverReads) => {
            let (hits, misses) =
                (column(series, "keyspace_hits"), column(series, "keyspace_misses"));
            hits.iter().zip(misses).map(|(hits, misses)| hits + misses).collect()
        }
        Some(_) => column(series, "time_s"),
    };
    let pool = |span: &[usize]| {
        let defined = (span[0] + 1..=span[1]).filter(|&at| values[at].is_finite());
        if pooling == Some(Pooling::Highest) {
            return defined.map(|at| values[at]).fold(f64::NAN, f64::max);
        }
        let total: f64 = defined.map(|at| values[at] * (weights[at] - weights[at - 1])).sum();
        total / (weights[span[1]] - weights[span[0]])
    };
    [values[0]].into_iter().chain(ends.windows(2).map(pool)).collect()
}

/// A metric's values, with NaN where it is undefined.
fn column(series: &[Row], name: &str) -> Vec<f64> {
    let place = SERIES.metrics.iter().position(|metric| metric.name == name);
    series
        .iter()
        .map(|row| place.and_then(|at| row.iter().nth(at)?.1).unwrap_or(f64::NAN))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pooling_keeps_the_worst_latency_and_weighs_hit_rates_by_their_reads() {
        // One hit, then a hit and three misses.
        let names = ["time_s", "keyspace_hits", "keyspace_misses", "hit_rate", "latency_max_ms"];
        let samples = [[0.0; 5], [1.0, 1.0, 0.0, 1.0, 30.0], [2.0, 2.0, 3.0, 0.25, 1.0]];
        let place = |metric: &Metric| names.iter().position(|name| *name == metric.name);
        let series = samples.map(|values| SERIES.row(|metric| Some(values[place(metric)?])));
        let whole = |name| pooled(&series, series_metric(name), &[0, 2])[1];
        assert_eq!((whole("hit_rate"), whole("latency_max_ms")), (0.4, 30.0));
    }
}
