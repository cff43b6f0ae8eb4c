//! Turns what a server says of a key into a value that takes the same memory in the model.

use super::super::elements::saturated;
use super::format::SampledLine;
use super::usage;
use crate::command::{Encoding, Kind, Value};
use crate::memory::Sizer;
use crate::server::{Settings, Version};

/// The length of an element where nothing tells.
const USUAL_ELEMENT: u32 = 16;
const LONGEST_STRING: u32 = 512 << 20;
const LONGEST_EMBEDDED: u32 = 44;

/// Two values whose mix has a key's memory. Elements of one length would miss it by a size class.
#[derive(Clone, Copy)]
pub(super) struct Mix {
    pub smaller: Value,
    pub larger: Value,
    pub share_of_larger: f64,
}

impl From<Value> for Mix {
    fn from(value: Value) -> Self {
        Self { smaller: value, larger: value, share_of_larger: 0.0 }
    }
}

/// The memory model of the server that was sampled.
pub(super) struct Sizes {
    pub sizer: Sizer,
}

impl Sizes {
    pub fn new(version: Option<Version>) -> Self {
        Self { sizer: Sizer::new(&Settings::new(version.unwrap_or_default()), false, true) }
    }

    /// What the key takes with this value.
    pub fn bytes(&self, key: &SampledLine, mix: Mix) -> f64 {
        let of = |value| self.sizer.key(key.name_length, value, key.deadline_ms.is_some()).bytes;
        let (smaller, larger) = (of(mix.smaller) as f64, of(mix.larger) as f64);
        smaller + mix.share_of_larger * (larger - smaller)
    }

    /// Whether the server said enough of this key to size it.
    pub fn is_known(key: &SampledLine) -> bool {
        key.memory_usage.is_some()
            || key.encoding == "int"
            || (key.kind == "string" && key.length.is_some())
    }

    pub fn of(&self, key: &SampledLine) -> Mix {
        let bytes = key.memory_usage.map(|usage| usage::real_bytes(&self.sizer, key, usage));
        match (key.kind.as_str(), key.encoding.as_str(), key.length.map(saturated), bytes) {
            ("string", "int", digits, _) => {
                Value::integer(10_i64.pow(digits.unwrap_or(5).clamp(1, 19) - 1)).into()
            }
            ("string", "raw", Some(length), Some(bytes)) => self.raw(key, length, bytes).into(),
            ("string", _, Some(length), _) => Value::text(length).into(),
            (_, _, _, Some(bytes)) => self.taking(key, bytes),
            ("string", ..) => Value::text(USUAL_ELEMENT).into(),
            (_, _, length, _) => Shape::of(key).value(length.unwrap_or(1), USUAL_ELEMENT).into(),
        }
    }

    /// A value of the key's type and encoding with which it takes `bytes` in all.
    pub fn taking(&self, key: &SampledLine, bytes: u64) -> Mix {
        let taken = |value: Value| self.bytes(key, value.into()) as u64;
        let shape = Shape::of(key);
        let elements = key.length.map(saturated).unwrap_or_else(|| {
            let most = shape.most_packed(&self.sizer.settings).unwrap_or(u32::MAX >> 4);
            let is_enough = |count| taken(shape.value(count, USUAL_ELEMENT)) > bytes;
            first(2, most + 1, is_enough) - 1
        });
        let elements = elements.max(1);
        let longest = shape.longest(&self.sizer.settings, elements);
        let with = |size| shape.value(elements, size);
        let size = first(1, longest, |size| taken(with(size)) >= bytes);
        let (below, above) = (taken(with(size - 1)), taken(with(size)));
        let is_packed = shape.most_packed(&self.sizer.settings).is_none_or(|most| elements <= most);
        if above == bytes && is_packed {
            // Of the lengths in one size class, the middle one is off by the least.
            let last = first(size, longest, |size| taken(with(size)) > bytes) - 1;
            return with(size.midpoint(last.max(size))).into();
        } else if below < bytes && bytes < above && is_packed {
            let share_of_larger = (bytes - below) as f64 / (above - below) as f64;
            return Mix { smaller: with(size - 1), larger: with(size), share_of_larger };
        }
        let Some((kind, encoding)) = shape.measured else { return with(size).into() };
        let measured = |bytes| Value::measured(kind, encoding, elements.into(), bytes);
        measured(bytes.saturating_sub(taken(measured(0))).max(8)).into()
    }

    /// A string that is apart from its object, and may have room to grow.
    fn raw(&self, key: &SampledLine, length: u32, bytes: u64) -> Value {
        let taken = |value: Value| self.bytes(key, value.into()) as u64;
        let grown = |room| Value::collection(Kind::Appended, room, length);
        if taken(Value::text(length)) >= bytes {
            return Value::text(length);
        }
        let most = length.saturating_mul(4).max(64);
        grown((first(length, most, |room| taken(grown(room)) > bytes) - 1).max(length))
    }
}

/// A key's type and encoding, in the model's terms.
struct Shape {
    kind: Kind,
    measured: Option<(Kind, Encoding)>,
    is_embedded: bool,
}

impl Shape {
    fn of(key: &SampledLine) -> Self {
        use {Encoding::*, Kind::*};
        let (kind, measured) = match (key.kind.as_str(), key.encoding.as_str()) {
            ("string", _) => (Text, None),
            ("hash", "hashtable") => (UnpackedHash, Some((MeasuredHash, Hashtable))),
            ("hash", "listpackex") => (Hash, Some((MeasuredHash, ListpackEx))),
            ("hash", _) => (Hash, Some((MeasuredHash, Listpack))),
            ("set", "intset") => (IntegerSet, Some((MeasuredSet, Intset))),
            ("set", "hashtable") => (UnpackedSet, Some((MeasuredSet, Hashtable))),
            ("set", _) => (Set, Some((MeasuredSet, Listpack))),
            ("zset", "skiplist") => (UnpackedSortedSet, Some((MeasuredSortedSet, Skiplist))),
            ("zset", _) => (SortedSet, Some((MeasuredSortedSet, Listpack))),
            ("list", "listpack") => (List, Some((MeasuredList, Listpack))),
            ("list", _) => (List, Some((MeasuredList, Quicklist))),
            _ => (Opaque, None),
        };
        Self { kind, measured, is_embedded: key.encoding == "embstr" }
    }

    /// With elements of `size` bytes, which for a hash are a field and its value together.
    fn value(&self, elements: u32, size: u32) -> Value {
        match self.kind {
            Kind::Text => Value::text(size),
            Kind::Hash | Kind::UnpackedHash => {
                let field = (size / 2).min(USUAL_ELEMENT / 2);
                Value { kind: self.kind, ..Value::hash(elements, field, size - field) }
            }
            Kind::IntegerSet => {
                Value::collection(self.kind, elements, size.next_power_of_two().clamp(2, 8))
            }
            _ => Value::collection(self.kind, elements, size),
        }
    }

    /// The most elements that the default settings leave packed, if this is packed.
    fn most_packed(&self, settings: &Settings) -> Option<u32> {
        Some(saturated(match self.kind {
            Kind::Hash => settings.hash_packed_entries,
            Kind::Set => settings.set_packed_entries,
            Kind::IntegerSet => settings.set_integer_entries,
            Kind::SortedSet => settings.zset_packed_entries,
            _ => return None,
        }))
    }

    /// The greatest `size` that leaves the encoding as it is.
    fn longest(&self, settings: &Settings, elements: u32) -> u32 {
        match self.kind {
            Kind::Text if self.is_embedded => 3 * LONGEST_EMBEDDED,
            Kind::Text => LONGEST_STRING,
            Kind::Hash => saturated(settings.hash_packed_value) + USUAL_ELEMENT / 2,
            Kind::Set => saturated(settings.set_packed_value),
            Kind::SortedSet => saturated(settings.zset_packed_value),
            Kind::IntegerSet => 8,
            _ => saturated((1 << 38) / u64::from(elements)).min(LONGEST_STRING),
        }
    }
}

/// The first number from `low` on that `is_enough`, or `high` if none before it is.
fn first(mut low: u32, mut high: u32, is_enough: impl Fn(u32) -> bool) -> u32 {
    while low < high {
        let middle = low.midpoint(high);
        if is_enough(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
