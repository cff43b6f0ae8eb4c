//! Writes quantities for people, and in forms that read back exactly.

use super::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, Nanos, SECOND};

/// What a number measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Keys, requests or events.
    Count,
    /// Bytes.
    Bytes,
    /// Milliseconds.
    Millis,
    /// Seconds.
    Seconds,
    /// A share from 0 to 1, shown as a percentage.
    Share,
    /// A percentage from 0 to 100.
    Percent,
    /// Events per second.
    PerSecond,
}

impl Unit {
    /// The divisor and symbol that suit values around `magnitude`.
    pub fn scale_for(self, magnitude: f64) -> (f64, &'static str) {
        const KIB: f64 = 1024.0;
        let ladder: &[(f64, &str)] = match self {
            Self::Count => &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G")],
            Self::PerSecond => &[(1.0, "/s"), (1e3, "k/s"), (1e6, "M/s")],
            Self::Bytes => {
                &[(1.0, "B"), (KIB, "KiB"), (KIB * KIB, "MiB"), (KIB * KIB * KIB, "GiB")]
            }
            Self::Millis if magnitude == 0.0 => &[(1.0, "ms")],
            Self::Millis => &[(1e-3, "µs"), (1.0, "ms"), (1e3, "s"), (6e4, "min"), (36e5, "h")],
            Self::Seconds if magnitude == 0.0 => &[(1.0, "s")],
            Self::Seconds => {
                &[(1e-3, "ms"), (1.0, "s"), (60.0, "min"), (3600.0, "h"), (864e2, "d")]
            }
            Self::Share => &[(0.01, "%")],
            Self::Percent => &[(1.0, "%")],
        };
        *ladder.iter().rfind(|(divisor, _)| magnitude.abs() >= *divisor).unwrap_or(&ladder[0])
    }

    /// The value to about three digits, with its symbol: `191 MiB`, `26.5 ms`, `93.1%`.
    pub fn show(self, value: f64) -> String {
        let (divisor, symbol) = self.scale_for(value);
        let scaled = value / divisor;
        let decimals = match scaled.abs() {
            size if size >= 99.95 || (size.fract() == 0.0 && divisor == 1.0) || size == 0.0 => 0,
            size if size >= 9.995 => 1,
            _ => 2,
        };
        let gap = if matches!(self, Self::Bytes | Self::Millis | Self::Seconds) { " " } else { "" };
        format!("{scaled:.decimals$}{gap}{symbol}")
    }
}

/// The span in the largest unit that divides it, as [`parse_span`](super::parse_span) reads it.
pub fn exact_span(span: Nanos) -> String {
    let units = [
        (DAY, "d"),
        (HOUR, "h"),
        (MINUTE, "m"),
        (SECOND, "s"),
        (MILLISECOND, "ms"),
        (MICROSECOND, "us"),
    ];
    if span == 0 { "0s".to_owned() } else { in_largest_unit(span, &units, "ns") }
}

/// The size in the largest unit that divides it, as [`parse_bytes`](super::parse_bytes) reads it.
pub fn exact_bytes(bytes: u64) -> String {
    in_largest_unit(bytes, &[(1 << 30, "gb"), (1 << 20, "mb"), (1 << 10, "kb")], "")
}

fn in_largest_unit(amount: u64, units: &[(u64, &str)], smallest: &str) -> String {
    let fitting = units.iter().find(|(size, _)| amount > 0 && amount.is_multiple_of(*size));
    let (size, symbol) = fitting.copied().unwrap_or((1, smallest));
    format!("{}{symbol}", amount / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_shown_to_three_digits() {
        assert_eq!(Unit::Bytes.show(200e6), "191 MiB");
        assert_eq!(Unit::Millis.show(26.54), "26.5 ms");
        assert_eq!(Unit::Millis.show(0.0), "0 ms");
        assert_eq!(Unit::Share.show(0.9312), "93.1%");
        assert_eq!(Unit::Count.show(7.0), "7");
        assert_eq!(Unit::Count.show(1_250_000.0), "1.25M");
    }

    #[test]
    fn exact_forms_use_the_largest_unit_that_divides() {
        assert_eq!(exact_span(90 * MINUTE), "90m");
        assert_eq!(exact_bytes(512 << 20), "512mb");
        assert_eq!(exact_bytes(1000), "1000");
    }
}
