//! Sums up keys and their values as the fields of a key group.

use serde_json::json;

use super::amounts::AmountHistogram;
use super::builder::weighted;
use crate::command::{Encoding, Kind, Value};
use crate::memory::Sizer;
use crate::units::{MILLISECOND, exact_span};
use crate::workload::spec::KeyType;

pub(super) const MOST_SIZES: usize = 6;
/// A hash whose fields are known is taken to have names this long. Its values make up the rest.
pub(super) const FIELD_SIZE: u32 = 8;

/// The `type` of a group that can hold this value. Streams count as lists.
pub(super) fn type_of(kind: Kind) -> KeyType {
    match kind {
        Kind::Hash | Kind::UnpackedHash | Kind::MeasuredHash => KeyType::Hash,
        Kind::Set | Kind::IntegerSet | Kind::UnpackedSet | Kind::MeasuredSet => KeyType::Set,
        Kind::SortedSet | Kind::UnpackedSortedSet | Kind::MeasuredSortedSet => KeyType::SortedSet,
        Kind::List | Kind::Opaque | Kind::MeasuredList | Kind::MeasuredStream => KeyType::List,
        Kind::Integer | Kind::SmallInteger => KeyType::Integer,
        Kind::Text | Kind::Appended => KeyType::String,
    }
}

/// Whether a collection is held in a table, though equal elements of its mean size would be packed.
pub(super) fn is_forced_into_table(value: Value, sizer: &Sizer) -> bool {
    let in_table = match value.measurement() {
        Some((encoding, _)) => matches!(encoding, Encoding::Hashtable | Encoding::Skiplist),
        None => {
            matches!(value.kind, Kind::UnpackedHash | Kind::UnpackedSet | Kind::UnpackedSortedSet)
        }
    };
    in_table && {
        let small = with_elements_of(value, 1);
        sizer.contents(small).bytes != sizer.contents(small.unpacked()).bytes
    }
}

fn with_elements_of(like: Value, size: u32) -> Value {
    let elements = like.elements.max(1);
    match type_of(like.kind) {
        KeyType::Hash => Value::hash(elements, FIELD_SIZE, size),
        KeyType::Set => Value::collection(Kind::Set, elements, size),
        KeyType::SortedSet => Value::collection(Kind::SortedSet, elements, size),
        _ => Value::collection(Kind::List, elements, size),
    }
}

/// The collection of equal elements whose memory is nearest to that of `value`.
pub(super) fn with_equal_elements(value: Value, is_unpacked: bool, sizer: &Sizer) -> Value {
    let Some((_, wanted)) = value.measurement() else { return value };
    let bytes = |size| {
        let value = with_elements_of(value, size);
        sizer.contents(if is_unpacked { value.unpacked() } else { value }).bytes
    };
    let first_above = |limit: u64| {
        let most = (wanted / u64::from(value.elements.max(1))).min(1 << 29) as u32;
        let (mut low, mut high) = (1, most + 1);
        while low < high {
            let middle = low.midpoint(high);
            if bytes(middle) > limit { high = middle } else { low = middle + 1 }
        }
        low
    };
    let above = first_above(wanted);
    let sizes = [above.saturating_sub(1).max(1), above];
    let nearest = sizes.map(bytes).into_iter().min_by_key(|it| it.abs_diff(wanted)).unwrap_or(0);
    // The middle of the allocator's size class, so that a range of sizes stays within it.
    let size = first_above(nearest.saturating_sub(1)).midpoint(first_above(nearest) - 1);
    with_elements_of(value, size.max(1))
}

/// The sizes of some values of one type.
#[derive(Debug, Clone, Default)]
pub(super) struct Sizes {
    pub values: AmountHistogram,
    pub elements: AmountHistogram,
    fields: AmountHistogram,
}

impl Sizes {
    pub fn add(&mut self, value: Value, weight: f64) {
        if value.kind.is_string() {
            return self.values.add(value.size.into(), weight);
        }
        // Weighting by the elements keeps the sum of all bytes right.
        let elements = value.elements.max(1);
        self.elements.add(elements.into(), weight);
        self.values.add(value.size.into(), weight * f64::from(elements));
        self.fields.add(value.field_size.into(), weight * f64::from(elements));
    }

    /// A key group's fields, of which those that do not apply are null.
    pub fn written(&self, kind: KeyType) -> serde_json::Value {
        let field_size = Some(self.fields.mean().round() as u32)
            .filter(|&size| kind == KeyType::Hash && size > 0 && size != FIELD_SIZE);
        let elements = Some(self.elements.written(MOST_SIZES)).filter(|it| !it.is_null());
        json!({
            "elements": kind.is_collection().then(|| elements.unwrap_or(1.into())),
            "value_size": (kind != KeyType::Integer).then(|| self.values.written(MOST_SIZES)),
            "field_size": field_size,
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

    /// Whether they could be drawn from the same `ttl` as `other`.
    pub fn are_like(&self, other: &Self) -> bool {
        let endless = |it: &Self| it.endless / (it.endless + it.millis.weight());
        self.millis.is_like(&other.millis) && (endless(self) - endless(other)).abs() < 0.02
    }

    /// A key group's `ttl` in at most `most` ranges; null if nothing expires.
    pub fn written(&self, most: usize) -> serde_json::Value {
        let rounded = |ms: u64| {
            if ms >= 30_000 || (ms >= 3000 && self.millis.varies()) {
                (ms + 500) / 1000 * 1000
            } else {
                ms
            }
        };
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
