//! The CSV files and overlay charts of a verification.

use std::io::{self, Write};

use super::VerifiedPoint;
use crate::Result;
use crate::measure::{Measurements, Metric, SERIES};
use crate::real::Verified;
use crate::report::chart::{Axis, Chart, ChartLine, ChartStyle, LineStyle};
use crate::report::{Folder, SweptColumns};
use crate::study::statistics;
use crate::units::Unit;

pub const DATA: [&str; 2] = ["comparison.csv", "overlay.csv"];

/// The sampled metrics that can be measured on a real server.
const CURVES: [&str; 13] = [
    "stale_keys",
    "keys",
    "used_memory",
    "expired_keys",
    "evicted_keys",
    "keyspace_hits",
    "keyspace_misses",
    "rejected_writes",
    "expire_cycle_cpu_ms",
    "latency_max_ms",
    "allocator_active",
    "used_memory_rss",
    "cow_bytes",
];

pub fn write_data(swept: &[String], outcomes: &[VerifiedPoint], folder: &mut Folder) -> Result<()> {
    let swept = &SweptColumns::new(swept, outcomes.iter().map(|it| &it.labels[..]));
    let csv_writer = |columns: Vec<String>, rows: fn(&VerifiedPoint) -> Vec<Vec<String>>| {
        move |file: &mut dyn Write| -> io::Result<()> {
            let key = |run: String, cells: Vec<String>| [vec![run], cells].concat();
            let mut csv = csv::Writer::from_writer(file);
            csv.write_record([key("run".to_owned(), swept.titles()), columns].concat())?;
            for (outcome, run) in outcomes.iter().zip(1..) {
                for row in rows(outcome) {
                    csv.write_record(
                        [key(format!("{run}"), swept.cells(&outcome.labels)), row].concat(),
                    )?;
                }
            }
            csv.flush()
        }
    };
    let columns = ["metric", "predicted", "measured", "error_pct", "allowed_pct", "verdict"];
    let comparisons = csv_writer(columns.map(String::from).into(), comparison_rows);
    folder.write_with(DATA[0], |file| comparisons(file))?;
    let pairs = CURVES.map(|name| [format!("{name}_predicted"), format!("{name}_measured")]);
    let overlay = csv_writer([&["time_s".to_owned()], pairs.as_flattened()].concat(), overlay_rows);
    folder.write_with(DATA[1], |file| overlay(file))
}

fn cell(value: Option<f64>) -> String {
    value.map_or_else(String::new, |value| ((value * 1e6).round() / 1e6).to_string())
}

fn comparison_rows(outcome: &VerifiedPoint) -> Vec<Vec<String>> {
    let rows = outcome.verified.comparisons.iter().map(|it| {
        let figures = [it.predicted, Some(it.real), Some(it.error), Some(it.allowed)].map(cell);
        let verdict = outcome.verdict_on(it).to_lowercase();
        [&[it.measure.column()], &figures[..], &[verdict]].concat()
    });
    rows.collect()
}

fn overlay_rows(outcome: &VerifiedPoint) -> Vec<Vec<String>> {
    let Verified { predicted, real, .. } = &outcome.verified;
    let row = |sample| {
        let pairs = CURVES.map(|name| [mean(predicted, sample, name), mean(real, sample, name)]);
        let time = mean(predicted, sample, "time_s");
        [time].into_iter().chain(pairs.into_iter().flatten()).map(cell).collect()
    };
    (0..real[0].series.len()).map(row).collect()
}

/// The mean over runs at one sample.
fn mean(runs: &[Measurements], sample: usize, name: &str) -> Option<f64> {
    let values = runs.iter().map(|run| run.series.get(sample)?.get(name));
    statistics::mean(values.collect::<Option<Vec<_>>>()?)
}

pub fn write_charts(outcomes: &[VerifiedPoint], folder: &mut Folder) -> Result<()> {
    let chart_style = ChartStyle::default();
    for (outcome, run) in outcomes.iter().zip(1..) {
        let prefix = if outcomes.len() > 1 { format!("run{run}_") } else { String::new() };
        for name in CURVES {
            if let Some(chart) = overlay(outcome, SERIES.metric(name)?) {
                chart.save(folder, &format!("charts/{prefix}{name}"), &chart_style)?;
            }
        }
    }
    Ok(())
}

/// None if the metric was not measured to the end, or stayed at zero.
fn overlay(outcome: &VerifiedPoint, metric: &Metric) -> Option<Chart> {
    let line = |label, index, runs: &[Measurements]| {
        let point =
            |sample| Some((mean(runs, sample, "time_s")?, mean(runs, sample, metric.name)?));
        ChartLine::new(label, index, (0..runs[0].series.len()).filter_map(point).collect())
    };
    let Verified { predicted, real, .. } = &outcome.verified;
    real[0].series.last()?.get(metric.name)?;
    let axes = (Axis::new("Time", Unit::Seconds), Axis::new(metric.label, metric.unit));
    let mut chart = Chart::new(format!("{}, predicted and measured", metric.label), axes.0, axes.1);
    chart.subtitle.clone_from(&outcome.title);
    chart.lines.push(line("measured", 0, real));
    chart.lines.push(ChartLine { style: LineStyle::Dashed, ..line("predicted", 1, predicted) });
    chart.lines.iter().flat_map(|line| &line.points).any(|point| point.1 > 0.0).then_some(chart)
}
