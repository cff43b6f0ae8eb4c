//! How much worse than its baseline a value may be.

use std::fmt;

use super::metric_value::{MetricValue, parse_amount};
use crate::measure::{Metric, Worse};
use crate::units::parse_number;
use crate::{Error, Result};

/// The metrics that every baseline has, with the tolerances that a new one starts from. Adding to
/// this list would make existing baselines incomplete, and so needs a new format.
pub(super) const STANDARD: [(&str, &str); 20] = [
    ("requests", "2% + 100"),
    ("unserved_requests", "5% + 10"),
    ("ops_per_s", "5%"),
    ("hit_rate", "0.005"),
    ("fresh_hit_rate", "0.005"),
    ("stale_reads", "5% + 10"),
    ("misses_per_s_peak", "10% + 10"),
    ("stale_keys_end", "5% + 50"),
    ("stale_bytes_peak", "5% + 4kb"),
    ("stale_bytes_mean", "5% + 4kb"),
    ("used_memory_peak", "2%"),
    ("expiry_lag_p50_ms", "10% + 10ms"),
    ("expiry_lag_p99_ms", "10% + 10ms"),
    ("evicted_keys", "5% + 10"),
    ("rejected_writes", "5%"),
    ("expire_cpu_ms", "10% + 1ms"),
    ("evict_cpu_ms", "10% + 1ms"),
    ("latency_p99_ms", "10% + 100us"),
    ("latency_max_ms", "10% + 1ms"),
    ("longest_stall_ms", "10% + 1ms"),
];

/// A share of the baseline, an amount or their sum: `5%`, `64kb`, `5% + 64kb`.
#[derive(Debug, Clone, PartialEq)]
pub struct Tolerance {
    text: String,
    share: f64,
    amount: f64,
}

impl Tolerance {
    /// Reads a tolerance of this metric; `off` gives none.
    pub(super) fn parse(text: &str, metric: &Metric) -> Result<Option<Self>> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(None);
        }
        let (mut share, mut amount) = (0.0, 0.0);
        for term in text.split('+').map(str::trim) {
            match term.strip_suffix('%').map(parse_number).transpose()? {
                Some(..0.0) => return Err(Error::input(format!("`{term}` is below zero"))),
                Some(percent) => share += percent / 100.0,
                None => amount += parse_amount(term, metric)?,
            }
        }
        Ok(Some(Self { text: text.trim().to_owned(), share, amount }))
    }

    /// Whether `value` is shown to be no worse than `baseline` by more than this.
    pub fn allows(&self, baseline: MetricValue, value: MetricValue, worse: Worse) -> bool {
        let (before, now) = match (baseline, value) {
            (MetricValue::Exactly(_), MetricValue::AtLeast(_)) => return false,
            _ => match baseline.value().zip(value.value()) {
                Some(both) => both,
                None => return baseline == value,
            },
        };
        let worsening = match worse {
            Worse::Higher => now - before,
            Worse::Lower => before - now,
            Worse::Different => (now - before).abs(),
        };
        worsening <= self.share * before.abs() + self.amount
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::MetricValue::{AtLeast, Empty, Exactly};
    use super::*;
    use crate::measure::SUMMARY;

    fn tolerance(text: &str) -> Tolerance {
        Tolerance::parse(text, SUMMARY.metric("expiry_lag_p99_ms").unwrap()).unwrap().unwrap()
    }

    #[test]
    fn only_the_worse_direction_is_limited() {
        // 10% of 200, and 5, make 25.
        let allows =
            |now, worse| tolerance("10% + 5ms").allows(Exactly(200.0), Exactly(now), worse);
        assert!(allows(225.0, Worse::Higher) && allows(0.0, Worse::Higher));
        assert!(allows(175.0, Worse::Lower) && allows(900.0, Worse::Lower));
        assert!(!allows(226.0, Worse::Higher) && !allows(174.0, Worse::Lower));
        assert!(!allows(226.0, Worse::Different) && !allows(174.0, Worse::Different));
    }

    #[test]
    fn a_value_may_not_become_empty_or_a_lower_bound() {
        let allows = |before, now| tolerance("10%").allows(before, now, Worse::Higher);
        assert!(!allows(Exactly(9.0), Empty) && !allows(Empty, Exactly(9.0)));
        assert!(!allows(Exactly(9.0), AtLeast(1.0)) && !allows(AtLeast(9.0), AtLeast(10.0)));
        assert!(allows(Empty, Empty) && allows(AtLeast(9.0), AtLeast(9.0)));
        assert!(allows(AtLeast(9.0), Exactly(9.0)));
    }
}
