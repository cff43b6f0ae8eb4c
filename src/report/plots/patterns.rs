//! The memory of each key pattern in a user's files.

use crate::report::chart::{Axis, Bar, Chart};
use crate::report::point::PointRuns;
use crate::study::statistics;
use crate::units::Unit;

const MOST_BARS: usize = 12;
/// A smaller share of stale memory is not mentioned.
const LEAST_STALE_SHARE: f64 = 0.005;

/// A pattern's memory and its stale memory, each at its peak.
struct Pattern {
    name: String,
    bytes: f64,
    stale_bytes: f64,
}

/// A bar for each pattern, the biggest first and the smallest as one, if several hold memory.
pub fn chart(point: &PointRuns) -> Option<Chart> {
    let mut patterns = patterns(point);
    if patterns.len() < 2 {
        return None;
    }
    if patterns.len() > MOST_BARS {
        let rest = patterns.split_off(MOST_BARS - 1);
        patterns.push(Pattern {
            name: format!("{} smaller patterns", rest.len()),
            bytes: rest.iter().map(|it| it.bytes).sum(),
            stale_bytes: rest.iter().map(|it| it.stale_bytes).sum(),
        });
    }
    let names = Axis::of_names("", patterns.iter().map(|it| it.name.clone()));
    let memory = Axis::new("Memory of keys and values", Unit::Bytes);
    let mut chart = Chart::new("Peak memory by key pattern", memory, names);
    chart.bars = patterns.iter().map(Pattern::bar).collect();
    chart.remark(&point.label());
    if chart.bars.iter().any(|bar| bar.part > 0.0) {
        chart.remark("orange is the most that stale keys held");
    }
    Some(chart)
}

fn patterns(point: &PointRuns) -> Vec<Pattern> {
    let mean = |place: usize, metric| {
        let rows = point.runs.iter().filter_map(|run| run.measured.groups.get(place));
        statistics::mean(rows.filter_map(|(_, row)| row.get(metric))).unwrap_or(0.0)
    };
    let all = point.runs[0].measured.groups.iter().enumerate().map(|(place, (name, _))| {
        let bytes = mean(place, "data_bytes_peak");
        Pattern {
            name: name.clone(),
            bytes,
            stale_bytes: mean(place, "stale_bytes_peak").min(bytes),
        }
    });
    let mut patterns = Vec::from_iter(all.filter(|it| it.bytes > 0.0));
    patterns.sort_by(|a, b| b.bytes.total_cmp(&a.bytes));
    patterns
}

impl Pattern {
    fn bar(&self) -> Bar {
        let (size, share) = (Unit::Bytes.show(self.bytes), self.stale_bytes / self.bytes);
        let (part, text) = match share > LEAST_STALE_SHARE {
            true => (self.stale_bytes, format!("{size}, {:.0}% stale", 100.0 * share)),
            false => (0.0, size),
        };
        Bar { value: Some(self.bytes), part, interval: None, text, color: 0 }
    }
}
