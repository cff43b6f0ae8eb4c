//! A metric of `timeseries.csv`, with a line for each point.

use super::{
    Dimension, MOST_LINES, evenly, extremes, interval, is_wide_latency, point_line, value_axis,
};
use crate::measure::{Metric, Row};
use crate::report::chart::{Axis, Chart, ChartLine, LineStyle};
use crate::report::point::PointRuns;
use crate::report::series::{self, Pooling, series_metric};
use crate::study::statistics::{self, Estimate};
use crate::units::{MICROSECOND, Unit, exact_span};

/// A line whose total variation is above this many chart heights is too noisy to read.
const MOST_VARIATION: f64 = 6.0;

/// The chart, over longer intervals than the samples' if those make it too noisy.
pub fn chart(metric: &Metric, points: &[PointRuns]) -> Chart {
    let mut chart = pooled_chart(metric, points, 1);
    let Some(pooling) = Pooling::of(metric) else { return chart };
    let longest =
        points.iter().map(|point| &point.runs[0].measured.series).max_by_key(|it| it.len());
    let Some(samples @ [first, second, ..]) = longest.map(Vec::as_slice) else { return chart };
    let time = |sample: &Row| sample.get("time_s").unwrap_or(0.0);
    let (count, step) = (samples.len() - 1, time(second) - time(first));
    let round = (0..9).flat_map(|power| [2, 5, 10].map(|multiple| multiple * 10usize.pow(power)));
    for size in round.filter(|size| (40..=1000).contains(&(count / size))) {
        if total_variation(&chart) <= MOST_VARIATION {
            break;
        }
        chart = pooled_chart(metric, points, size);
        let how = if pooling == Pooling::Highest { "highest in" } else { "averaged over" };
        let span = exact_span((step * 1e6).round() as u64 * MICROSECOND * size as u64);
        chart.remark(&format!("{how} each {span}"));
    }
    chart
}

/// Draws each point's RSS, dashed, in the colour of its used memory.
pub fn add_rss(used: &mut Chart, points: &[PointRuns]) {
    let mut lines = pooled_chart(series_metric("used_memory_rss"), points, 1).lines;
    lines.retain(|line| line.points.iter().any(|point| point.1.is_finite()));
    if lines.is_empty() {
        return;
    }
    let mut label = "";
    match &mut used.lines[..] {
        [only] => (only.label, label) = (used.y.label.clone(), "RSS"),
        _ => used.remark("solid is used memory, dashed is RSS"),
    }
    used.title = "Used memory and RSS over time".to_owned();
    used.y.label = "Memory".to_owned();
    let dashed = |line| ChartLine { label: label.to_owned(), style: LineStyle::Dashed, ..line };
    used.lines.extend(lines.into_iter().map(dashed));
}

fn pooled_chart(metric: &Metric, points: &[PointRuns], size: usize) -> Chart {
    let dimensions = Dimension::all_of(points);
    let line = |(index, point): (usize, &PointRuns)| {
        let mut series = series::of_repeats(point.runs, metric, size);
        if metric.name == "stale_bytes" {
            add_missed_peak(&mut series, point);
        }
        let mean = |&(at, it): &(f64, Option<Estimate>)| (at, it.map_or(f64::NAN, |it| it.mean));
        let band = |&(at, estimate): &(f64, Option<Estimate>)| {
            let (low, high) = estimate.and_then(|it| interval(metric, it)).unzip();
            (at, low.unwrap_or(f64::NAN), high.unwrap_or(f64::NAN))
        };
        let band = series.iter().filter(|_| point.runs.len() > 1).map(band).collect();
        ChartLine {
            band,
            ..point_line(point, index, &dimensions, series.iter().map(mean).collect())
        }
    };
    let time = Axis::new("Time", Unit::Seconds);
    let mut chart = Chart::new(format!("{} over time", metric.label), time, value_axis(metric));
    chart.lines = evenly(points, MOST_LINES).enumerate().map(line).collect();
    if points.len() > MOST_LINES {
        chart.remark(&format!("{MOST_LINES} of {} combinations", points.len()));
    }

    let (low, high) = extremes(&chart);
    if is_wide_latency(metric, low, high) {
        chart.y.use_log_scale();
        // On a log scale, an interval that reaches zero would fill the chart.
        for line in &mut chart.lines {
            for (band, point) in line.band.iter_mut().zip(&line.points) {
                band.1 = band.1.max(low.min(point.1));
            }
        }
    }
    chart
}

/// A wave can come and go between two samples. The summary has its height and time.
fn add_missed_peak(series: &mut Vec<(f64, Option<Estimate>)>, point: &PointRuns) {
    let (peak, time) =
        (point.estimate("stale_bytes_peak"), point.estimate("stale_bytes_peak_at_s"));
    let (Some(peak), Some(time), [first, second, ..]) = (peak, time, &series[..]) else { return };
    let highest = series.iter().filter_map(|(_, it)| *it).fold(0.0, |most, it| it.mean.max(most));
    let repeats_agree = time.high() - time.low() <= second.0 - first.0;
    if repeats_agree && peak.mean > 1.2 * highest {
        series.insert(series.partition_point(|(at, _)| *at < time.mean), (time.mean, Some(peak)));
    }
}

/// The largest total variation of any line, as a multiple of the range of the data.
fn total_variation(chart: &Chart) -> f64 {
    let height = |y: f64| if chart.y.log { libm::log10(y) } else { y };
    let of_line = |line: &ChartLine| {
        let moves =
            line.points.windows(2).map(|pair| (height(pair[1].1) - height(pair[0].1)).abs());
        moves.filter(|it| it.is_finite()).sum::<f64>()
    };
    let (low, high) = extremes(chart);
    let range = height(high) - height(if chart.y.from_zero && !chart.y.log { 0.0 } else { low });
    chart.lines.iter().map(of_line).fold(0.0, f64::max) / range.max(f64::MIN_POSITIVE)
}

/// Whether some line's means over the twentieths of the run, but for the first two, differ by
/// this factor. The `outliers` lowest and highest do not count.
pub fn varies_enough(chart: &Chart, (factor, outliers): (f64, usize)) -> bool {
    chart.lines.iter().any(|line| {
        let mean = |span: &[(f64, f64)]| statistics::mean(span.iter().map(|point| point.1));
        let spans = line.points.chunks(line.points.len() / 20 + 1).skip(2);
        let mut means: Vec<f64> = spans.filter_map(mean).collect();
        means.sort_by(f64::total_cmp);
        let ends = means.get(outliers).zip(means.iter().nth_back(outliers));
        ends.is_some_and(|(&low, &high)| high > factor * low && high >= 10.0)
    })
}
