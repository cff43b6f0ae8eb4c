//! A metric's value, as a run gives it and as a user writes it.

use crate::measure::{Metric, Row};
use crate::units::{MILLISECOND, SECOND, Unit, parse_bytes, parse_number, parse_span};
use crate::{Error, Result};

/// What a run says about a metric.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MetricValue {
    /// It is undefined, as a hit rate is without reads.
    Empty,
    /// It has this value.
    Exactly(f64),
    /// It has this value or a higher one, since keys were still stale at the end.
    AtLeast(f64),
}

impl MetricValue {
    /// The metric's value in a summary row.
    pub fn of(row: &Row, metric: &Metric) -> Self {
        match row.get(metric.name) {
            None => Self::Empty,
            Some(value) if row.is_lower_bound(metric) => Self::AtLeast(value),
            Some(value) => Self::Exactly(value),
        }
    }

    /// Its figure, exact or not.
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Empty => None,
            Self::Exactly(value) | Self::AtLeast(value) => Some(value),
        }
    }

    /// The value with its unit.
    pub fn show(self, unit: Unit) -> String {
        self.show_within(unit, None)
    }

    /// The same with a margin.
    pub fn show_within(self, unit: Unit, margin: Option<f64>) -> String {
        match self {
            Self::Empty => "empty".to_owned(),
            Self::Exactly(value) => unit.show_within(value, margin),
            Self::AtLeast(value) => format!("at least {}", unit.show_within(value, margin)),
        }
    }
}

/// Reads an amount of a metric. A bare number is in the unit of the metric's column.
pub(super) fn parse_amount(text: &str, metric: &Metric) -> Result<f64> {
    let lowercase = text.trim().to_lowercase();
    let bare = parse_number(&lowercase).ok();
    let before = |suffix: &str| parse_number(lowercase.strip_suffix(suffix)?).ok();
    let span_in = |unit| Some(parse_span(&lowercase).ok()? as f64 / unit as f64);
    let counted = |per: &str| {
        let multiples = [("", 1.0), ("k", 1e3), ("m", 1e6), ("g", 1e9)].into_iter();
        multiples
            .filter_map(|(symbol, size)| Some(before(&format!("{symbol}{per}"))? * size))
            .next()
    };
    let (amount, examples) = match metric.unit {
        Unit::Count => (counted(""), "1000 or 1.5M"),
        Unit::PerSecond => (counted("").or(counted("/s")), "500 or 20k/s"),
        Unit::Bytes => (parse_bytes(text).ok().map(|bytes| bytes as f64), "64kb or 200mb"),
        Unit::Millis => (bare.or(span_in(MILLISECOND)), "25ms or 2s"),
        Unit::Seconds => (bare.or(span_in(SECOND)), "30s or 5m"),
        Unit::Percent => (bare.or(before("%")), "25%"),
        Unit::Share => {
            // Rounded as results are, so that 90.1% is the same as 0.901.
            let share = bare.or(before("%").map(|percent| (percent * 1e7).round() / 1e9));
            (share.filter(|&share| share <= 1.0), "90% or 0.9")
        }
    };
    amount.filter(|&amount| amount >= 0.0).ok_or_else(|| {
        Error::input(format!("`{text}` is no value of {}; write one like {examples}", metric.name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::SUMMARY;

    fn amount(text: &str, metric: &str) -> Option<f64> {
        parse_amount(text, SUMMARY.metric(metric).unwrap()).ok()
    }

    #[test]
    fn amounts_are_turned_into_the_unit_of_the_column() {
        assert_eq!(amount("1.5 MiB", "stale_bytes_peak"), Some(1_572_864.0));
        assert_eq!(amount("250us", "latency_max_ms"), Some(0.25));
        assert_eq!(amount("25", "latency_max_ms"), Some(25.0));
        assert_eq!(amount("2m", "first_rejected_write_s"), Some(120.0));
        assert_eq!(amount("90.1%", "hit_rate"), Some(0.901));
        assert_eq!(amount("25%", "expire_cpu_pct"), Some(25.0));
        assert_eq!(amount("20k/s", "ops_per_s"), Some(20_000.0));
        assert_eq!(amount("1.5M", "evicted_keys"), Some(1_500_000.0));
    }

    #[test]
    fn an_amount_of_another_kind_is_refused() {
        assert_eq!(amount("90", "hit_rate"), None);
        assert_eq!(amount("5s", "stale_bytes_peak"), None);
        assert_eq!(amount("5mb", "latency_max_ms"), None);
        assert_eq!(amount("-1", "evicted_keys"), None);
        assert_eq!(amount("", "evicted_keys"), None);
    }
}
