//! One field of a hash, and its memory in each encoding.

use crate::command::{Encoding, float, integer};
use crate::keyspace::NO_DEADLINE;
use crate::memory::{Sizer, string_request};
use crate::server::Layout;
use crate::units::UnixMillis;

/// What the HINCRBY commands make of a field's name or value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    None,
    Integer(i64),
    Float(f64),
}

/// A field's name or value, without its text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Element {
    pub length: u32,
    pub number: Number,
}

impl Element {
    pub fn of(word: &[u8]) -> Self {
        let may_be_number = matches!(word, [b'0'..=b'9' | b'-' | b'+' | b'.', ..]);
        let number = Some(word).filter(|_| may_be_number).and_then(|word| {
            integer(word).map(Number::Integer).or_else(|| float(word).map(Number::Float))
        });
        Self { length: word.len() as u32, number: number.unwrap_or(Number::None) }
    }

    pub fn text(length: u32) -> Self {
        Self { length, number: Number::None }
    }

    pub fn integer(number: i64) -> Self {
        let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
        Self { length: digits + u32::from(number < 0), number: Number::Integer(number) }
    }

    /// A sum of HINCRBYFLOAT. A server prints 17 decimals of a `long double`, less trailing zeros,
    /// so from about 256 on the error of a binary fraction shows.
    pub fn sum(number: f64) -> Self {
        let rounded: f64 = format!("{number:.14e}").parse().unwrap_or(number);
        let number = if number.fract() == 0.0 { number } else { rounded };
        let shows_error = number.abs() >= 256.0 && (number * 1024.0).fract() != 0.0;
        let text = if shows_error { format!("{number:.17}") } else { (number + 0.0).to_string() };
        Self::of(text.as_bytes())
    }

    /// Whether it is as long as `other`, and as much of a number.
    pub fn is_like(self, other: Self) -> bool {
        let kind = std::mem::discriminant;
        self.length == other.length && kind(&self.number) == kind(&other.number)
    }

    fn packed_bytes(self, sizer: &Sizer) -> u32 {
        match self.number {
            Number::Integer(number) => sizer.packed_integer(number) as u32,
            _ => sizer.packed_text(self.length.into()) as u32,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Field {
    pub(super) name_length: u32,
    packed_name_bytes: u32,
    pub value: Element,
    /// [`NO_DEADLINE`] if it has none.
    pub deadline: UnixMillis,
}

impl Field {
    pub fn new(name: Element, value: Element, deadline: UnixMillis, sizer: &Sizer) -> Self {
        let packed_name_bytes = name.packed_bytes(sizer);
        Self { name_length: name.length, packed_name_bytes, value, deadline }
    }

    pub fn has_ttl(&self) -> bool {
        self.deadline != NO_DEADLINE
    }

    pub(super) fn bytes(&self, encoding: Encoding, sizer: &Sizer) -> u64 {
        let packed = || u64::from(self.packed_name_bytes + self.value.packed_bytes(sizer));
        match encoding {
            Encoding::Listpack => packed(),
            Encoding::ListpackEx => {
                let deadline = if self.has_ttl() { self.deadline } else { 0 };
                packed() + sizer.packed_integer(deadline)
            }
            _ => self.unpacked_bytes(sizer),
        }
    }

    /// What removing it frees, which includes its entry in a table.
    pub(super) fn freed(&self, encoding: Encoding, sizer: &Sizer) -> u64 {
        let has_entry = encoding == Encoding::Hashtable && sizer.profile.layout == Layout::Separate;
        self.bytes(encoding, sizer) + if has_entry { sizer.allocation(24) } else { 0 }
    }

    /// Its allocations in a table (mstr.c, entry.c).
    fn unpacked_bytes(&self, sizer: &Sizer) -> u64 {
        const LONGEST_ENTRY: u64 = 128;
        const POINTER: u64 = 8;
        let (name, value) = (u64::from(self.name_length), u64::from(self.value.length));
        let ttl = u64::from(self.has_ttl());
        let layout = sizer.profile.layout;
        if layout == Layout::Separate {
            let name = sizer.allocation(string_request(name) + 18 * ttl);
            return name + sizer.string(value);
        }
        // The shortest header has no room for an entry's flags.
        let flagged = |length| string_request(length).max(length + 4);
        let deadline = ttl * if layout == Layout::Bucketed { 8 } else { 16 };
        let own = if self.has_ttl() { deadline + flagged(name) } else { string_request(name) };
        match own + flagged(value) {
            together @ ..=LONGEST_ENTRY => sizer.allocation(together),
            _ => sizer.allocation(deadline + POINTER + flagged(name)) + sizer.string(value),
        }
    }
}
