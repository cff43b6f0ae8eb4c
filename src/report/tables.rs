//! The tables of a run, each with the columns that matter for it.

use unicode_width::UnicodeWidthStr;

use super::data::CsvFile;
use super::point::{PointRuns, cell, is_lower_bound, short_name, summary_metric};
use super::text::{TextTable, shorten};
use crate::engine::is_simulated;
use crate::measure::{Measurements, Metric, Row, Stall, Worse};
use crate::study::statistics::{Estimate, leaders};

/// The rows of a table beyond which the CSV files serve better.
pub const MOST_ROWS: usize = 100;

/// When a column of the comparison is shown. If space is short, the last kinds are dropped first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ColumnPriority {
    /// Whenever its metric applies.
    Always,
    /// The same, but it is dropped early if the points hardly differ.
    Useful,
    /// Only where the points differ widely.
    IfSpreadIsWide,
}

/// The comparison's columns in the order shown, each with a metric that must not be all zero.
const COMPARED: &[(&str, ColumnPriority, &str)] = &[
    ("stale_bytes_peak", ColumnPriority::Always, "stale_bytes_peak"),
    ("stale_bytes_mean", ColumnPriority::Always, "stale_bytes_peak"),
    ("replica_stale_bytes_peak", ColumnPriority::Useful, "replica_stale_bytes_peak"),
    ("used_memory_peak", ColumnPriority::Useful, "used_memory_peak"),
    ("used_memory_rss_peak", ColumnPriority::Useful, "used_memory_rss_peak"),
    ("used_memory_rss_end", ColumnPriority::IfSpreadIsWide, "used_memory_rss_peak"),
    ("memory_needed_bytes", ColumnPriority::Always, "memory_needed_bytes"),
    ("expire_cpu_pct", ColumnPriority::Always, "wave_keys"),
    ("expired_on_time_rate", ColumnPriority::Always, "expired_events"),
    ("fresh_hit_rate", ColumnPriority::Always, "keyspace_hits"),
    ("stale_reads", ColumnPriority::Always, "wave_keys"),
    ("evicted_keys", ColumnPriority::Useful, "evicted_keys"),
    ("rejected_writes", ColumnPriority::Always, "rejected_writes"),
    ("unserved_requests", ColumnPriority::Always, "downtime_ms"),
    ("downtime_ms", ColumnPriority::Useful, "downtime_ms"),
    ("ops_per_s", ColumnPriority::IfSpreadIsWide, "ops_per_s"),
    ("misses_per_s_peak", ColumnPriority::IfSpreadIsWide, "misses_per_s_peak"),
    ("latency_p99_ms", ColumnPriority::Useful, "latency_p99_ms"),
    ("latency_max_ms", ColumnPriority::Always, "latency_max_ms"),
    ("longest_stall_ms", ColumnPriority::Always, "longest_stall_ms"),
];

pub const MISSES: &[&str] = &[
    "keyspace_misses",
    "misses_never_written",
    "misses_expired",
    "misses_evicted",
    "misses_deleted",
    "misses_per_s_peak",
];
pub const EXPIRY: &[&str] = &[
    "expired_active",
    "expired_lazy",
    "expired_fields",
    "stale_keys_end",
    "expiry_lag_p50_ms",
    "expiry_lag_p99_ms",
    "expiry_lag_max_ms",
];
pub const EVICTION: &[&str] = &[
    "evicted_live",
    "evicted_stale",
    "evicted_idle_p50_s",
    "rejected_writes",
    "first_rejected_write_s",
];
pub const RESIDENT: &[&str] = &[
    "used_memory_peak",
    "allocator_active_peak",
    "used_memory_rss_peak",
    "used_memory_rss_end",
    "pinned_bytes_end",
    "cow_bytes_peak",
    "defrag_cpu_ms",
];
/// The causes in brief, the most wanted first.
pub const CAUSES: &[&str] = &[
    "misses_never_written",
    "misses_expired",
    "misses_evicted",
    "expired_active",
    "expired_lazy",
    "expired_fields",
    "expiry_lag_p99_ms",
    "first_rejected_write_s",
    "evicted_stale",
    "evicted_idle_p50_s",
    "defrag_cpu_ms",
];
pub const BREAKDOWN_METRICS: &[&str] = &[
    "keys_end",
    "fresh_hit_rate",
    "stale_bytes_peak",
    "expired_keys",
    "evicted_keys",
    "expiry_lag_p99_ms",
];

/// Makes tables of at most `width` terminal columns.
pub struct Tables<'a> {
    pub points: &'a [PointRuns<'a>],
    pub width: usize,
}

/// Key groups or nodes.
#[derive(Clone, Copy)]
pub struct Breakdown {
    /// The title of their column.
    pub title: &'static str,
    /// The file that has them all.
    pub csv_file: CsvFile,
    of: fn(&Measurements) -> &[(String, Row)],
}

pub const GROUPS: Breakdown =
    Breakdown { title: "group", csv_file: CsvFile::Groups, of: |run| &run.groups };
pub const NODES: Breakdown =
    Breakdown { title: "node", csv_file: CsvFile::Nodes, of: |run| &run.nodes };

impl Breakdown {
    /// The rows that a table of them would have if it were not cut.
    pub fn rows(self, points: &[PointRuns]) -> usize {
        points.iter().map(|point| (self.of)(&point.runs[0].measured).len()).sum()
    }
}

/// The data of a row: its names, and the figures of each repeat.
pub type RowData<'a> = (Vec<String>, Vec<&'a Row>);

impl<'a> Tables<'a> {
    /// The comparison of the points, and the metrics in it.
    pub fn comparison(&self) -> (TextTable, Vec<&'static Metric>) {
        let is_present = |name| self.points.iter().any(|point| point.mean(name) != 0.0);
        let mut wanted: Vec<(usize, (ColumnPriority, bool))> = Vec::new();
        for (place, &(name, priority, indicator)) in COMPARED.iter().enumerate() {
            let is_defined = self.points.iter().any(|point| point.estimate(name).is_some());
            let is_redundant = match name {
                "stale_reads" => !is_present("keyspace_hits"),
                "longest_stall_ms" => is_present("latency_max_ms"),
                "used_memory_rss_end" => self.spread("used_memory_rss_peak") > 0.3,
                "memory_needed_bytes" => {
                    self.points.iter().all(|it| it.show(name) == it.show("used_memory_rss_peak"))
                }
                _ => false,
            };
            let spread = self.spread(name);
            if is_defined
                && is_present(indicator)
                && !is_redundant
                && (priority < ColumnPriority::IfSpreadIsWide || spread > 0.3)
            {
                // A machine is sized by RSS, whether or not the points differ in it.
                let is_uniform = priority > ColumnPriority::Always
                    && spread < 0.05
                    && name != "used_memory_rss_peak";
                wanted.push((place, (priority.min(ColumnPriority::Useful), is_uniform)));
            }
        }
        wanted.sort_by_key(|&(_, rank)| rank);
        loop {
            let mut places: Vec<usize> = wanted.iter().map(|&(place, _)| place).collect();
            places.sort_unstable();
            let metrics: Vec<_> = places.iter().map(|&at| summary_metric(COMPARED[at].0)).collect();
            let mut table = self.named(None, &self.entries());
            for metric in &metrics {
                add_column(&mut table, metric.label, self.compared_cells(metric));
            }
            if table.width() <= self.width || wanted.pop().is_none() {
                return (table, metrics);
            }
        }
    }

    /// A row for each point, with those of these metrics that are not all zero.
    pub fn of_points(&self, metrics: &[&str]) -> Option<TextTable> {
        let entries = self.entries();
        self.filled(self.named(None, &entries), &entries, metrics)
    }

    /// A row for each point and part, if there are several parts.
    pub fn of_breakdown(&self, breakdown: Breakdown, metrics: &[&str]) -> Option<TextTable> {
        let entries = self.breakdown_entries(breakdown)?;
        self.filled(self.named(Some(breakdown.title), &entries), &entries, metrics)
    }

    /// The data of those rows.
    pub fn breakdown_entries(&self, breakdown: Breakdown) -> Option<Vec<RowData<'a>>> {
        let parts = breakdown.of;
        let names =
            |point: &PointRuns<'a>| parts(&point.runs[0].measured).iter().map(|part| &part.0);
        self.points.iter().find(|point| names(point).len() > 1)?;
        let entries = self.points.iter().flat_map(|point| {
            names(point).map(move |name| {
                let all = point.runs.iter().flat_map(|run| parts(&run.measured));
                let rows = all.filter(|part| part.0 == *name).map(|part| &part.1).collect();
                (point.values().iter().chain([name]).cloned().collect(), rows)
            })
        });
        Some(entries.take(MOST_ROWS).collect())
    }

    /// The longest stall of each point and its cause, followed by these metrics.
    pub fn stalls(&self, metrics: &[&str]) -> Option<TextTable> {
        let entries = self.entries();
        let mut table = self.named(None, &entries);
        let longest = summary_metric("longest_stall_ms");
        if self.points.iter().any(|point| point.mean(longest.name) >= 1.0) {
            add_column(&mut table, longest.label, entries.iter().map(|it| cell(&it.1, longest)));
            add_column(&mut table, "Stalled by", entries.iter().map(|it| stall_cause(&it.1)));
        }
        self.filled(table, &entries, metrics)
    }

    /// The point that is best beyond the noise, and by enough to show.
    pub fn winner(&self, metric: &Metric) -> Option<usize> {
        let &[best] = &self.leaders(metric)?[..] else { return None };
        let shown = |point: &PointRuns| point.show(metric.name);
        let is_alone = self.points.iter().filter(|p| shown(p) == shown(&self.points[best])).count();
        let is_certain = !is_lower_bound(&self.points[best].summaries(), metric);
        (self.points.len() > 1 && is_alone == 1 && is_certain).then_some(best)
    }

    /// The points that share the lead, if all have the metric and it has a better and a worse.
    pub fn leaders(&self, metric: &Metric) -> Option<Vec<usize>> {
        let estimates: Option<Vec<Estimate>> =
            self.points.iter().map(|point| point.estimate(metric.name)).collect();
        estimates
            .filter(|_| metric.worse != Worse::Different)
            .map(|all| leaders(&all, metric.worse))
    }

    /// The range of the points' means, as a share of the highest.
    pub fn spread(&self, metric: &str) -> f64 {
        let means = || self.points.iter().map(|point| point.mean(metric));
        let highest = means().fold(0.0, f64::max);
        if highest > 0.0 { 1.0 - means().fold(highest, f64::min) / highest } else { 0.0 }
    }

    /// A metric at each point, with the winner marked.
    pub fn compared_cells(&self, metric: &Metric) -> impl Iterator<Item = String> {
        let winner = self.winner(metric);
        self.points.iter().take(MOST_ROWS).enumerate().map(move |(place, point)| {
            let mark = if winner == Some(place) { "*" } else { "" };
            format!("{mark}{}", cell(&point.summaries(), metric))
        })
    }

    /// The data of a row for each point.
    pub fn entries(&self) -> Vec<RowData<'a>> {
        let entry = |point: &PointRuns<'a>| (point.values().to_vec(), point.summaries());
        self.points.iter().take(MOST_ROWS).map(entry).collect()
    }

    /// A table of names alone, cut so that they leave half of the width to the figures.
    pub fn named(&self, part: Option<&str>, entries: &[RowData]) -> TextTable {
        let swept = self.points.first().map_or(&[][..], |point| point.swept);
        let header: Vec<&str> =
            (0..swept.len()).map(|at| short_name(swept, at)).chain(part).collect();
        let all =
            entries.iter().flat_map(|entry| &entry.0).map(String::as_str).chain(header.clone());
        let mut room = all.map(str::width).max().unwrap_or(0).min(self.width / 2);
        loop {
            let mut table = TextTable::new(header.iter().map(|t| shorten(t, room)), header.len());
            for (names, _) in entries {
                let mark =
                    |at, name| if at < swept.len() && is_simulated(name) { " †" } else { "" };
                let cells = names.iter().enumerate();
                table.push(cells.map(|(at, name)| shorten(name, room) + mark(at, name)));
            }
            if table.width() <= self.width / 2 || room <= 4 {
                return table;
            }
            room -= 1;
        }
    }

    /// Adds those of these metrics that are not all zero, while there is room.
    pub fn filled(
        &self,
        mut table: TextTable,
        entries: &[RowData],
        names: &[&str],
    ) -> Option<TextTable> {
        for metric in names.iter().map(|name| summary_metric(name)) {
            let mut values = entries.iter().flat_map(|it| &it.1).filter_map(|r| r.get(metric.name));
            let mut wider = table.clone();
            add_column(&mut wider, metric.label, entries.iter().map(|it| cell(&it.1, metric)));
            if values.any(|value| value != 0.0) && wider.width() <= self.width {
                table = wider;
            }
        }
        (table.header.len() > table.name_columns).then_some(table)
    }
}

pub fn add_column(table: &mut TextTable, title: &str, cells: impl Iterator<Item = String>) {
    table.header.push(title.to_owned());
    table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
}

/// What caused the longest stall of any repeat.
fn stall_cause(rows: &[&Row]) -> String {
    let length = |row: &Row| row.get("longest_stall_ms").unwrap_or(0.0);
    let worst = rows.iter().max_by(|a, b| length(a).total_cmp(&length(b)));
    let cause = worst.and_then(|row| Stall::longest_in(row));
    cause.map_or("–".to_owned(), |cause| format!("{cause:?}").to_lowercase())
}
