//! A metric of `summary.csv` against what was swept.

use super::{
    Dimension, MOST_LINES, evenly, extremes, interval, is_wide_latency, point_line, value_axis,
};
use crate::measure::{Metric, Worse};
use crate::report::chart::{Axis, Bar, Chart, ChartLine, HeatMapCell, LineStyle};
use crate::report::point::{PointRuns, cell, in_sentence, summary_metric, value_label};

const MOST_BARS: usize = 24;
const MOST_MARKERS: usize = 50;

/// Curves over an amount that was swept, if there is one and the others make few lines; else bars.
pub fn chart(metric: &Metric, points: &[PointRuns]) -> Chart {
    let dimensions = Dimension::all_of(points);
    match swept_amount(&dimensions, points) {
        Some(across) => curves(metric, points, across, &dimensions),
        None => bars(metric, points, &dimensions),
    }
}

/// The swept amount that curves are drawn over.
pub fn swept_amount<'a>(all: &'a [Dimension], points: &[PointRuns]) -> Option<&'a Dimension> {
    let amounts = all.iter().filter(|dimension| dimension.is_numeric());
    let across = amounts.max_by_key(|dimension| (dimension.is_memory(), dimension.values.len()));
    across.filter(|it| it.values.len() > 2 || points.len() > 8 || it.is_memory())
}

fn curves(metric: &Metric, points: &[PointRuns], across: &Dimension, all: &[Dimension]) -> Chart {
    let title = format!("{} against {}", metric.label, across.name);
    let mut chart = Chart::new(title, across.axis(), value_axis(metric));
    let others = || all.iter().filter(|other| other.place != across.place);
    let family_of = |point: &PointRuns| others().map(|it| it.index_of(point)).collect::<Vec<_>>();
    let mut ordered: Vec<&PointRuns> = points.iter().collect();
    ordered.sort_by_cached_key(|point| (family_of(point), across.index_of(point)));
    let families: Vec<&[&PointRuns]> =
        ordered.chunk_by(|a, b| family_of(a) == family_of(b)).collect();
    for (index, family) in evenly(&families, MOST_LINES).enumerate() {
        let (swept, values) = (family[0].swept, family[0].values());
        let label: Vec<_> =
            others().map(|it| value_label(swept, it.place, &values[it.place])).collect();
        let style = if family.len() > MOST_MARKERS { LineStyle::Solid } else { LineStyle::Joined };
        let mut line = ChartLine { style, ..ChartLine::new(label.join(", "), index, vec![]) };
        for point in *family {
            let (x, estimate) =
                (chart.x.ticks[across.index_of(point)].0, point.estimate(metric.name));
            line.points.push((x, estimate.map_or(f64::NAN, |estimate| estimate.mean)));
            let ends = estimate.and_then(|estimate| interval(metric, estimate));
            line.band.extend(ends.map(|(low, high)| (x, low, high)));
        }
        chart.lines.push(line);
    }
    let (low, high) = extremes(&chart);
    if is_wide_latency(metric, low, high) {
        chart.y.use_log_scale();
    }
    if families.len() > MOST_LINES {
        chart.subtitle = format!("{MOST_LINES} of {} lines", families.len());
    }
    chart
}

fn bars(metric: &Metric, points: &[PointRuns], dimensions: &[Dimension]) -> Chart {
    let names: Vec<&str> = dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
    let by = if names.is_empty() { String::new() } else { format!(" by {}", names.join(" and ")) };
    let rows = Axis::of_names("", evenly(points, MOST_BARS).map(PointRuns::label));

    let mut chart = Chart::new(format!("{}{by}", metric.label), value_axis(metric), rows);
    for (index, point) in evenly(points, MOST_BARS).enumerate() {
        let estimate = point.estimate(metric.name);
        chart.bars.push(Bar {
            value: estimate.map(|estimate| estimate.mean),
            part: 0.0,
            interval: estimate.and_then(|estimate| interval(metric, estimate)),
            text: cell(&point.summaries(), metric),
            color: point_line(point, index, dimensions, Vec::new()).color,
        });
    }
    let values = || chart.bars.iter().filter_map(|bar| bar.value);
    if is_wide_latency(metric, values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max)) {
        chart.x.use_log_scale();
    }
    if points.len() > MOST_BARS {
        chart.subtitle = format!("{MOST_BARS} of {} combinations", points.len());
    }
    chart
}

/// A cell for each point, if exactly two names were swept.
pub fn heat_map(metric: &Metric, points: &[PointRuns]) -> Option<Chart> {
    let [rows, columns] = <[Dimension; 2]>::try_from(Dimension::all_of(points)).ok()?;
    let axis = |dimension: &Dimension| Axis::of_names(&dimension.name, dimension.values.clone());
    let title = format!("{} by {} and {}", metric.label, rows.name, columns.name);
    let mut chart = Chart::new(title, axis(&columns), axis(&rows));
    let mean = |point: &PointRuns| point.estimate(metric.name).map(|estimate| estimate.mean);
    let low = points.iter().filter_map(mean).reduce(f64::min)?;
    let high = points.iter().filter_map(mean).fold(low, f64::max);
    let shade = |value: f64| {
        let best = if metric.worse == Worse::Lower { high } else { low };
        let share = (value - best).abs() / (high - low).max(0.02 * high).max(f64::MIN_POSITIVE);
        // The root keeps small values apart beside a very large one.
        if high > 20.0 * low { share.sqrt() } else { share }
    };
    let cell_of = |point: &PointRuns| HeatMapCell {
        place: (columns.index_of(point), rows.index_of(point)),
        shade: mean(point).map_or(0.0, shade),
        text: cell(&point.summaries(), metric),
    };
    chart.cells = points.iter().map(cell_of).collect();
    let darker = if metric.worse == Worse::Lower { "lower" } else { "higher" };
    chart.subtitle = format!("darker is {darker}");
    Some(chart)
}

/// What each point pays in CPU for the stale memory that it is left with.
pub fn trade_off(points: &[PointRuns]) -> Chart {
    let (cpu, stale) = (summary_metric("expire_cpu_pct"), summary_metric("stale_bytes_mean"));
    let title = format!("{} against {}", stale.label, in_sentence(cpu.label));
    let mut chart = Chart::new(title, value_axis(cpu), value_axis(stale));
    let dimensions = Dimension::all_of(points);
    for (index, point) in evenly(points, MOST_LINES).enumerate() {
        let (x, y) = (point.mean(cpu.name), point.mean(stale.name));
        let ends = point.estimate(stale.name).and_then(|estimate| interval(stale, estimate));
        let band = ends.map(|(low, high)| (x, low, high)).into_iter().collect();
        let line = point_line(point, index, &dimensions, vec![(x, y)]);
        chart.lines.push(ChartLine { band, style: LineStyle::Points, ..line });
    }
    chart.subtitle = "lower left is better".to_owned();
    if points.len() > MOST_LINES {
        chart.remark(&format!("{MOST_LINES} of {} combinations", points.len()));
    }
    chart
}
