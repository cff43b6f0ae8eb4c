//! Sums up keys and their values as the fields of a key group.

use serde_json::json;

use super::amounts::AmountHistogram;
use super::builder::weighted;
use crate::command::{GroupId, Kind, Value};
use crate::engine::Group;
use crate::units::{MILLISECOND, exact_span};

const MOST_SIZES: usize = 6;

/// What the keys of one group must have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Family {
    pub prefix: GroupId,
    pub db: u16,
    /// Its `type` in a scenario.
    pub kind: &'static str,
}

impl Family {
    pub fn new(prefix: GroupId, db: u16, kind: Kind) -> Self {
        let kind = match kind {
            Kind::Hash | Kind::UnpackedHash | Kind::MeasuredHash => "hash",
            Kind::Set | Kind::IntegerSet | Kind::UnpackedSet | Kind::MeasuredSet => "set",
            Kind::SortedSet | Kind::UnpackedSortedSet | Kind::MeasuredSortedSet => "zset",
            Kind::List | Kind::Opaque | Kind::MeasuredList | Kind::MeasuredStream => "list",
            Kind::Integer | Kind::SmallInteger => "integer",
            Kind::Text | Kind::Appended => "string",
        };
        Self { prefix, db, kind }
    }

    pub fn name(self, groups: &[Group]) -> String {
        let prefix = if groups.len() > 1 { &groups[usize::from(self.prefix)].name } else { "" };
        let db = if self.db > 0 { format!("db{}", self.db) } else { String::new() };
        let kind =
            if self.kind == "hash" { "hashes".to_owned() } else { format!("{}s", self.kind) };
        format!("{prefix} {db} {kind}")
    }
}

/// The sizes of some keys of one family.
#[derive(Debug, Clone, Default)]
pub(super) struct Sizes {
    keys: AmountHistogram,
    values: AmountHistogram,
    fields: AmountHistogram,
    elements: AmountHistogram,
}

impl Sizes {
    pub fn add(&mut self, key_size: u16, value: Value) {
        self.keys.add(key_size.max(1).into(), 1.0);
        if value.kind.is_string() {
            return self.values.add(value.size.into(), 1.0);
        }
        // Weighting by the elements keeps the sum of all bytes right.
        let elements = value.elements.max(1);
        self.elements.add(elements.into(), 1.0);
        self.values.add(value.size.into(), elements.into());
        self.fields.add(value.field_size.into(), elements.into());
    }

    pub fn add_all(&mut self, other: &Self, part: f64) {
        self.keys.add_all(&other.keys, part);
        self.values.add_all(&other.values, part);
        self.fields.add_all(&other.fields, part);
        self.elements.add_all(&other.elements, part);
    }

    /// Whether their values are larger or smaller by enough to matter.
    pub fn differ_from(&self, other: &Self) -> bool {
        let differ = |own: &AmountHistogram, other: &AmountHistogram| {
            (own.mean() / other.mean() - 1.0).abs() > 0.05
        };
        differ(&self.values, &other.values) || differ(&self.elements, &other.elements)
    }

    /// A key group's fields, of which those that do not apply are null.
    pub fn written(&self, family: Family) -> serde_json::Value {
        json!({
            "db": (family.db > 0).then_some(family.db),
            "type": (family.kind != "string").then_some(family.kind),
            "key_size": self.keys.written(1),
            "value_size": (family.kind != "integer").then(|| self.values.written(MOST_SIZES)),
            "field_size": (family.kind == "hash").then(|| (self.fields.mean().round() as u64).max(1)),
            "elements": self.elements.written(MOST_SIZES),
        })
    }
}

/// The TTLs of some keys or writes.
#[derive(Debug, Clone, Default)]
pub(super) struct Lifetimes {
    millis: AmountHistogram,
    endless: f64,
}

impl Lifetimes {
    pub fn add(&mut self, ttl_ms: Option<u64>) {
        // A scenario takes spans of up to 100 years.
        const LONGEST_MS: u64 = 3_000_000_000_000;
        match ttl_ms {
            Some(ms) => self.millis.add(ms.clamp(1, LONGEST_MS), 1.0),
            None => self.endless += 1.0,
        }
    }

    /// A key group's `ttl` in at most `most` ranges; null if nothing expires.
    pub fn written(&self, most: usize) -> serde_json::Value {
        let rounded = |ms: u64| if ms >= 30_000 { (ms + 500) / 1000 * 1000 } else { ms };
        let mut ranges: Vec<(String, f64)> = Vec::new();
        for (range, weight) in self.millis.ranges(most, |ms| exact_span(rounded(ms) * MILLISECOND))
        {
            let only = range.split_once("..").filter(|(low, high)| low == high);
            let range = only.map_or(range.as_str(), |(low, _)| low).to_owned();
            match ranges.last_mut().filter(|(last, _)| *last == range) {
                Some((_, sum)) => *sum += weight,
                None => ranges.push((range, weight)),
            }
        }
        if self.endless > 0.0 && !ranges.is_empty() {
            ranges.push(("none".to_owned(), self.endless));
        }
        weighted(ranges)
    }
}
