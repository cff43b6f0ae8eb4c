//! Spans, sizes and counts, as users type them and as they like to read them.

mod parse;
mod show;

pub use parse::{parse_bytes, parse_count, parse_number, parse_span, parse_switch};
pub use show::{Unit, exact_bytes, exact_span};

/// A span, or an instant counted from time zero on the monotonic clock.
pub type Nanos = u64;

/// An instant on the wall clock, in milliseconds since 1970.
pub type UnixMillis = i64;

/// One microsecond.
pub const MICROSECOND: Nanos = 1_000;
/// One millisecond.
pub const MILLISECOND: Nanos = 1_000_000;
/// One second.
pub const SECOND: Nanos = 1_000_000_000;
/// One minute.
pub const MINUTE: Nanos = 60 * SECOND;
/// One hour.
pub const HOUR: Nanos = 60 * MINUTE;
/// One day.
pub const DAY: Nanos = 24 * HOUR;
/// An instant that no run reaches.
pub const NEVER: Nanos = Nanos::MAX;
