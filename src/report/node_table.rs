//! The table of a run's nodes, and which primary has most of the load.

use super::point::{PointRuns, labels};
use super::tables::{NODES, Tables, add_column};
use super::text::TextTable;
use crate::measure::{Measurements, Row};
use crate::units::Unit;

/// The most wanted first.
const METRICS: &[&str] = &[
    "keys_end",
    "used_memory_peak",
    "fresh_hit_rate",
    "evicted_keys",
    "rejected_writes",
    "stale_bytes_peak",
    "expired_keys",
    "expiry_lag_p99_ms",
    "latency_max_ms",
];
/// A primary is hot if it has this many times an even share.
const HOT: f64 = 1.1;

/// The primary with most of the requests or, if there are none, most of the memory.
pub(super) struct Busiest<'a> {
    pub name: &'a str,
    row: &'a Row,
    of: &'static str,
    share: f64,
    /// Its share against an even one.
    factor: f64,
}

fn requests(row: &Row) -> f64 {
    row.get("requests").unwrap_or(0.0) + row.get("refills").unwrap_or(0.0)
}

fn memory(row: &Row) -> f64 {
    row.get("used_memory_peak").unwrap_or(0.0)
}

impl<'a> Busiest<'a> {
    /// None unless the run has several primaries.
    pub fn of(run: &'a Measurements) -> Option<Self> {
        let primaries = Vec::from_iter(run.nodes.iter().filter(|it| it.0.starts_with("primary")));
        let (of, load): (_, fn(&Row) -> f64) =
            if requests(&run.summary) > 0.0 { ("requests", requests) } else { ("memory", memory) };
        let (name, row) =
            primaries.iter().rev().max_by(|a, b| load(&a.1).total_cmp(&load(&b.1)))?;
        let share = load(row) / primaries.iter().map(|it| load(&it.1)).sum::<f64>();
        let factor = share * primaries.len() as f64;
        (primaries.len() > 1 && share > 0.0).then_some(Self { name, row, of, share, factor })
    }

    pub fn is_hot(&self) -> bool {
        self.factor >= HOT
    }

    fn describe(&self, run: &Measurements) -> String {
        let Self { name, of, factor, .. } = self;
        let share = Unit::Share.show(self.share);
        if !self.is_hot() {
            return format!("no node is hot: the busiest, {name}, has {share} of the {of}");
        }
        let evictions = self.row.get("evicted_keys").zip(run.summary.get("evicted_keys"));
        let evictions = evictions
            .filter(|&(own, _)| own > 0.0)
            .map(|(own, all)| format!(", and {} of the evictions", Unit::Share.show(own / all)));
        format!(
            "the hot node is {name}: it has {share} of the {of}, {factor:.1} times an even share{}",
            evictions.unwrap_or_default()
        )
    }
}

/// Names the hot node of the point where it is hottest. With `always`, it also says if there is none.
pub(super) fn describe_hot_node(points: &[PointRuns], always: bool) -> Option<String> {
    let busiest = points.iter().filter_map(|it| Some((it, Busiest::of(&it.runs[0].measured)?)));
    let (point, busiest) = busiest.rev().max_by(|a, b| a.1.factor.total_cmp(&b.1.factor))?;
    let text = (always || busiest.is_hot()).then(|| busiest.describe(&point.runs[0].measured))?;
    Some(match points.len() {
        1 => format!("{}{}.", text[..1].to_uppercase(), &text[1..]),
        _ => format!("With {}, {text}.", labels([point])),
    })
}

impl Tables<'_> {
    /// A row for each point and node, if there are several nodes.
    pub fn nodes(&self) -> Option<TextTable> {
        let entries = self.breakdown_entries(NODES)?;
        let mut table = self.named(Some(NODES.title), &entries);
        let shares = self.points.iter().flat_map(|point| {
            let of =
                |at: usize| point.runs.iter().map(|it| requests(&it.measured.nodes[at].1)).sum();
            let each: Vec<f64> = (0..point.runs[0].measured.nodes.len()).map(of).collect();
            let all = each.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            each.into_iter().map(move |own| own / all)
        });
        let shares = Vec::from_iter(shares.take(entries.len()));
        if shares.iter().any(|&share| share > 0.0) {
            add_column(
                &mut table,
                "Share of requests",
                shares.iter().map(|&it| Unit::Share.show(it)),
            );
        }
        self.filled(table, &entries, METRICS)
    }
}
