//! The table of the key groups in a user's files: the biggest first, and the smallest as one.

use super::point::{PointRuns, cell, summary_metric};
use super::tables::{MOST_ROWS, RowData, Tables, add_column};
use super::text::TextTable;
use crate::measure::{Row, STEADY_GROWTH, SUMMARY};
use crate::study::statistics;
use crate::units::Unit;

/// Growth that is not steady is shown if the last quarter moved the group by this share.
const CLEAR_CHANGE: f64 = 0.15;
/// That must also be this many times what chance moves its number of keys by.
const BEYOND_CHANCE: f64 = 5.0;
/// The columns that are added if they have something to say and there is room.
const EXTRAS: &[&str] = &["evicted_keys", "expired_keys", "data_bytes_peak"];

/// The row of a group, or of several together, in each repeat.
struct Line {
    names: Vec<String>,
    rows: Vec<Row>,
    is_folded: bool,
    hours: f64,
    /// Whether the server reached its limit, which ends any growth.
    is_full: bool,
}

impl Tables<'_> {
    /// At most `most` rows for each point, if there are several groups.
    pub fn biggest_groups(&self, most: usize) -> Option<TextTable> {
        self.points.iter().find(|point| point.runs[0].measured.groups.len() > 1)?;
        let lines = self.points.iter().flat_map(|point| lines(point, most));
        let lines: Vec<Line> = lines.take(MOST_ROWS).collect();
        let entries: Vec<RowData> =
            lines.iter().map(|line| (line.names.clone(), line.rows.iter().collect())).collect();
        let mut table = self.named(Some("key pattern"), &entries);
        for (title, name) in [
            ("Keys at the end", "keys_end"),
            ("Memory at the end", "data_bytes_end"),
            ("Peak stale memory", "stale_bytes_peak"),
            ("Hit rate", "hit_rate"),
        ] {
            if entries.iter().flat_map(|it| &it.1).any(|row| row.get(name).is_some()) {
                add_column(&mut table, title, lines.iter().map(|line| line.cell(name)));
            }
        }
        if entries.iter().flat_map(|it| &it.1).any(|row| row.get("growth_steadiness").is_some()) {
            add_column(&mut table, "Growth per hour", lines.iter().map(Line::growth));
        }
        for &name in EXTRAS {
            let mut wider = table.clone();
            add_column(
                &mut wider,
                summary_metric(name).label,
                lines.iter().map(|it| it.cell(name)),
            );
            let is_telling = |line: &Line| match name {
                "data_bytes_peak" => line.mean(name) > 2.0 * line.mean("data_bytes_end"),
                _ => line.mean(name) > 0.0,
            };
            if lines.iter().any(is_telling) && wider.width() <= self.width {
                table = wider;
            }
        }
        Some(table)
    }
}

fn lines(point: &PointRuns, most: usize) -> Vec<Line> {
    let first = &point.runs[0].measured;
    let line = |name: String, places: &[usize]| Line {
        names: point.values().iter().cloned().chain([name]).collect(),
        rows: Vec::from_iter(point.runs.iter().map(|run| {
            together(&Vec::from_iter(places.iter().filter_map(|&at| run.measured.groups.get(at))))
        })),
        is_folded: places.len() > 1,
        is_full: point.full_at().is_some(),
        hours: first.series.last().and_then(|row| row.get("time_s")).unwrap_or(0.0) / 3600.0,
    };
    let size = |place: usize, name| {
        let rows = point.runs.iter().filter_map(|run| run.measured.groups.get(place));
        statistics::mean(rows.filter_map(|(_, row)| row.get(name))).unwrap_or(0.0) as u64
    };
    let rank = |place| ["data_bytes_end", "data_bytes_peak", "requests"].map(|it| size(place, it));
    let is_used = |&place: &usize| {
        [
            "keys_end",
            "keyspace_misses",
            "rejected_writes",
            "expired_keys",
            "evicted_keys",
            "deleted_keys",
        ]
        .into_iter()
        .any(|name| size(place, name) > 0)
    };
    let mut places: Vec<usize> = (0..first.groups.len()).filter(is_used).collect();
    places.sort_by_cached_key(|&place| std::cmp::Reverse(rank(place)));
    let (own, rest) = places.split_at(if places.len() > most { most - 1 } else { places.len() });
    let own = own.iter().map(|&place| line(first.groups[place].0.clone(), &[place]));
    own.chain((!rest.is_empty()).then(|| line(format!("{} smaller ones", rest.len()), rest)))
        .collect()
}

/// The figures of some groups as one. Peaks are summed, which bounds the joint peak.
fn together(groups: &[&(String, Row)]) -> Row {
    if let [(_, row)] = groups {
        return row.clone();
    }
    let sum = |name| groups.iter().map(|(_, row)| row.get(name)).sum::<Option<f64>>();
    SUMMARY.row(|metric| match metric.name {
        "hit_rate" => {
            let (hits, misses) = (sum("keyspace_hits")?, sum("keyspace_misses")?);
            (hits + misses > 0.0).then(|| hits / (hits + misses))
        }
        "growth_steadiness" => {
            let growth = |row: &Row| row.get("growth_bytes_per_h").unwrap_or(0.0).abs();
            let rows = groups.iter().map(|(_, row)| row);
            rows.max_by(|a, b| growth(a).total_cmp(&growth(b)))?.get(metric.name)
        }
        name if metric.per_group && matches!(metric.unit, Unit::Count | Unit::Bytes) => sum(name),
        _ => None,
    })
}

impl Line {
    fn mean(&self, name: &str) -> f64 {
        statistics::mean(self.rows.iter().filter_map(|row| row.get(name))).unwrap_or(0.0)
    }

    fn cell(&self, name: &str) -> String {
        let is_bound = self.is_folded && name.ends_with("_peak") && self.mean(name) > 0.0;
        let figure = cell(&Vec::from_iter(&self.rows), summary_metric(name));
        format!("{}{figure}", if is_bound { "≤" } else { "" })
    }

    /// A level that only wavers has no growth.
    fn growth(&self) -> String {
        let bytes = self.mean("growth_bytes_per_h");
        let change = (bytes * self.hours / 4.0).abs() / self.mean("data_bytes_end").max(1.0);
        let chance = BEYOND_CHANCE / self.mean("keys_end").max(1.0).sqrt();
        let is_rising = self.mean("growth_steadiness") >= STEADY_GROWTH / 2.0;
        if is_rising || change > CLEAR_CHANGE.max(chance) {
            format!("{}{}", if bytes > 0.0 { "+" } else { "" }, Unit::Bytes.show(bytes))
        } else if self.is_full && self.mean("gained_bytes") > 0.25 * self.mean("data_bytes_end") {
            "until full".to_owned()
        } else {
            "none".to_owned()
        }
    }
}
