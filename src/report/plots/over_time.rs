//! A metric of `timeseries.csv`, with a line for each point.

use super::{Dimension, MOST_LINES, evenly, interval, point_line, value_axis};
use crate::measure::Metric;
use crate::report::chart::{Axis, Chart, Line};
use crate::report::point::Point;
use crate::study::statistics::Estimate;
use crate::units::Unit;

pub fn chart(metric: &Metric, points: &[Point]) -> Chart {
    let dimensions = Dimension::all_of(points);
    let line = |(index, point): (usize, &Point)| {
        let series = point.series(metric);
        let mean = |&(at, it): &(f64, Option<Estimate>)| (at, it.map_or(f64::NAN, |it| it.mean));
        let band = |&(at, estimate): &(f64, Option<Estimate>)| {
            let (low, high) = estimate.and_then(|it| interval(metric, it)).unzip();
            (at, low.unwrap_or(f64::NAN), high.unwrap_or(f64::NAN))
        };
        let band = series.iter().filter(|_| point.runs.len() > 1).map(band).collect();
        Line { band, ..point_line(point, index, &dimensions, series.iter().map(mean).collect()) }
    };
    let time = Axis::new("Time", Unit::Seconds);
    let mut chart = Chart::new(format!("{} over time", metric.label), time, value_axis(metric));
    chart.lines = evenly(points, MOST_LINES).enumerate().map(line).collect();
    if points.len() > MOST_LINES {
        chart.subtitle = format!("{MOST_LINES} of {} points", points.len());
    }
    // Stalls are thousands of times a quiet request.
    let (low, high) = extremes(&chart);
    chart.y.log = metric.name.starts_with("latency") && high > 100.0 * low;
    chart
}

/// The lowest and highest values on a chart's lines.
pub fn extremes(chart: &Chart) -> (f64, f64) {
    let values = chart.lines.iter().flat_map(|line| &line.points).map(|point| point.1);
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), y| (low.min(y), high.max(y)))
}

/// Whether some line, averaged over fiftieths of the run, rises or falls by this factor after
/// its first tenth.
pub fn swings(chart: &Chart, factor: f64) -> bool {
    chart.lines.iter().any(|line| {
        let settled = &line.points[line.points.len() / 10..];
        let mean = |span: &[(f64, f64)]| Estimate::of(span.iter().map(|point| point.1));
        let means = settled.chunks(settled.len() / 50 + 1).filter_map(mean).map(|it| it.mean);
        let (low, high) =
            means.fold((f64::MAX, 0.0f64), |(low, high), y| (low.min(y), high.max(y)));
        high > factor * low && high >= 100.0
    })
}
