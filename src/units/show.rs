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
        let units: &[(f64, &str)] = match self {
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
        *units.iter().rfind(|(divisor, _)| magnitude.abs() >= *divisor).unwrap_or(&units[0])
    }

    /// The value to about three digits, with its symbol: `191 MiB`, `26.5 ms`, `93.1%`.
    pub fn show(self, value: f64) -> String {
        self.show_within(value, None)
    }

    /// The same with a margin, which is left out if it is below the last digit: `191 ±2 MiB`.
    /// A multiplier is part of a number, so both have it: `120k ±1k`.
    pub fn show_within(self, value: f64, margin: Option<f64>) -> String {
        // A value that rounds up to the next unit is shown in it: 1.00M, not 1000k.
        let (divisor, symbol) = self.scale_for(value * 1.000_501);
        let scaled = value / divisor;
        let decimals = match scaled.abs() {
            size if size >= 99.95 || size == 0.0 || symbol == "B" => 0,
            size if size.fract() == 0.0 && divisor == 1.0 => 0,
            size if size >= 9.995 => 1,
            // Two digits that are not zero, so that a little never reads as none.
            size if size < 0.1 => (1.0 - libm::log10(size).floor()).min(9.0) as usize,
            _ => 2,
        };
        let margin = format!(" ±{:.decimals$}", margin.unwrap_or(0.0) / divisor);
        let has_margin = margin.contains(|digit| ('1'..='9').contains(&digit));
        let is_count = matches!(self, Self::Count | Self::PerSecond);
        let multiplier = if is_count { symbol.trim_end_matches("/s") } else { "" };
        let margin = if has_margin { format!("{multiplier}{margin}") } else { String::new() };
        let gap = if matches!(self, Self::Bytes | Self::Millis | Self::Seconds) { " " } else { "" };
        format!("{scaled:.decimals$}{margin}{gap}{symbol}")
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
    fn a_small_share_is_not_shown_as_none() {
        assert_eq!(Unit::Share.show(0.000_042), "0.0042%");
        assert_eq!(Unit::Share.show(2e-8), "0.0000020%");
        assert_eq!(Unit::Percent.show(0.011), "0.011%");
        assert_eq!(Unit::Share.show(0.0), "0%");
    }

    #[test]
    fn a_margin_has_the_unit_and_digits_of_its_value() {
        assert_eq!(Unit::Bytes.show_within(20.5 * 1024.0, Some(512.0)), "20.5 ±0.5 KiB");
        assert_eq!(Unit::Share.show_within(0.931, Some(0.002)), "93.1 ±0.2%");
        assert_eq!(Unit::Share.show_within(0.931, Some(0.0001)), "93.1%");
    }

    #[test]
    fn a_value_keeps_its_multiplier_before_a_margin() {
        assert_eq!(Unit::Count.show_within(120e3, Some(1e3)), "120k ±1k");
        assert_eq!(Unit::Count.show_within(120e3, Some(100.0)), "120k");
        assert_eq!(Unit::Count.show_within(120.0, Some(1.0)), "120 ±1");
        assert_eq!(Unit::PerSecond.show_within(1.5e6, Some(2e4)), "1.50M ±0.02M/s");
        assert_eq!(Unit::Count.show(999_700.0), "1.00M");
    }

    #[test]
    fn exact_forms_use_the_largest_unit_that_divides() {
        assert_eq!(exact_span(90 * MINUTE), "90m");
        assert_eq!(exact_bytes(512 << 20), "512mb");
        assert_eq!(exact_bytes(1000), "1000");
    }
}
