//! Describes strings and collections by their sizes.

use crate::command::{Kind, Value};

pub(super) fn saturated(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

/// Adds up the elements of a collection.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Elements {
    count: u64,
    bytes: u64,
    field_bytes: u64,
    longest: u64,
    integers: u64,
    /// The bytes that the widest integer needs in a set of integers.
    width: u32,
}

impl Elements {
    /// Adds an element of this length, which may spell an integer.
    #[inline]
    pub fn add(&mut self, length: u64, integer: Option<i64>) {
        self.count += 1;
        self.longest = self.longest.max(length);
        self.bytes = self.bytes.saturating_add(length);
        if let Some(integer) = integer {
            let wide = if i32::try_from(integer).is_ok() { 4 } else { 8 };
            self.integers += 1;
            self.width = self.width.max(if i16::try_from(integer).is_ok() { 2 } else { wide });
        }
    }

    /// Adds the name of a hash's field, whose value is an element.
    #[inline]
    pub fn add_field(&mut self, length: u64) {
        self.longest = self.longest.max(length);
        self.field_bytes = self.field_bytes.saturating_add(length);
    }

    /// The collection of these elements, which a server held in a table. One long element can be
    /// the reason for that, and the mean would hide it.
    pub fn table(&self, kind: Kind) -> Value {
        const LONGEST_PACKED: u64 = 64;
        let value = self.value(kind);
        if self.longest > LONGEST_PACKED { value.unpacked() } else { value }
    }

    /// The collection of these elements.
    pub fn value(&self, kind: Kind) -> Value {
        let mean = |bytes: u64| saturated(bytes.saturating_add(self.count / 2) / self.count.max(1));
        let count = saturated(self.count);
        match kind {
            Kind::Hash => {
                // Rounding the sum keeps the two errors from adding up.
                let (field, both) =
                    (mean(self.field_bytes), self.field_bytes.saturating_add(self.bytes));
                Value::hash(count, field, mean(both) - field)
            }
            Kind::Set if self.integers == self.count => {
                Value::collection(Kind::IntegerSet, count, self.width)
            }
            _ => Value::collection(kind, count, mean(self.bytes)),
        }
    }
}
