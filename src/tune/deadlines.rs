//! Notices when a span of time meets a goal only by moving deadlines past the end of the run.

use super::Range;
use crate::measure::{Measurements, Row};
use crate::scenario::Quantity;
use crate::units::{Nanos, SECOND};

/// The share of a group's deadlines that may move past the end without a longer run being needed.
const NEGLIGIBLE_SHARE: f64 = 0.05;

/// How many of each group's deadlines fell within a run, and how many after it.
#[derive(Debug, Clone)]
pub(super) struct Deadlines {
    /// The length of the run.
    pub end: Nanos,
    groups: Vec<GroupDeadlines>,
}

#[derive(Debug, Clone)]
struct GroupDeadlines {
    /// Whether the varied name may affect this group.
    is_varied: bool,
    passed: f64,
    to_come: f64,
}

impl Deadlines {
    /// None if the name is not one that can move deadlines.
    pub fn of(measured: &Measurements, range: &Range, duration: Option<Nanos>) -> Option<Self> {
        if range.quantity != Quantity::Span || range.field_is("duration") {
            return None;
        }
        let path = range.name.strip_prefix("keys.").and_then(|path| path.rsplit_once('.'));
        let group = |(name, row): &(String, Row)| {
            let count = |metric| row.get(metric).unwrap_or(0.0);
            GroupDeadlines {
                is_varied: path.is_none_or(|(varied, _)| varied == name),
                passed: count("expired_keys") + count("evicted_stale") + count("stale_keys_end"),
                to_come: count("keys_with_ttl_end") - count("stale_keys_end"),
            }
        };
        let last_sample = measured.series.last()?.get("time_s")? * SECOND as f64;
        let end = duration.unwrap_or(last_sample as Nanos);
        Some(Self { end, groups: measured.groups.iter().map(group).collect() })
    }

    /// Whether the varied keys have deadlines, all of them after the end.
    pub fn are_all_later(&self) -> bool {
        let varied = || self.groups.iter().filter(|group| group.is_varied);
        varied().all(|group| group.passed == 0.0) && varied().any(|group| group.to_come > 0.0)
    }

    /// Whether `value` has left deadlines after the end that the range's `lowest` had before it.
    pub fn are_pushed_out(&self, value: f64, lowest: &Self) -> bool {
        let mut groups = self.groups.iter().zip(&lowest.groups);
        value >= self.end as f64
            || (value > 0.0 && self.are_all_later())
            || groups.any(|(now, low)| {
                low.passed > 0.0 && now.to_come - low.to_come > NEGLIGIBLE_SHARE * low.passed
            })
    }
}
