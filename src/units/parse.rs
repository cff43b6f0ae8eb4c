//! Reads quantities from text.

use super::{DAY, Nanos};
use crate::{Error, Result};

/// Keeps sums of a few spans inside 64 bits.
const LONGEST_SPAN: Nanos = 36_525 * DAY;

/// Reads `250us`, `1.5s` or `1h30m`. A bare number has no unit, so only `0` may go without.
pub fn parse_span(text: &str) -> Result<Nanos> {
    // To humantime `1M` is a month; nobody who types it for a TTL means that.
    let span = humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| {
        Error::input(format!(
            "`{text}` is not a span of time; write a number that is not negative and a unit \
             (us, ms, s, m, h, d), such as \"30s\""
        ))
    })?;
    Nanos::try_from(span.as_nanos())
        .ok()
        .filter(|&nanos| nanos <= LONGEST_SPAN)
        .ok_or_else(|| Error::input(format!("`{text}` is longer than the limit of 100 years")))
}

/// Reads a size as redis.conf does: `k`, `m` and `g` are powers of 1000; `kb`, `mb` and `gb` of 1024.
pub fn parse_bytes(text: &str) -> Result<u64> {
    let lowercase = text.trim().to_lowercase();
    let digits = lowercase.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let factor: Option<u64> = match &lowercase[digits.len()..] {
        "" | "b" => Some(1),
        "k" => Some(1_000),
        "m" => Some(1_000_000),
        "g" => Some(1_000_000_000),
        "kb" | "kib" => Some(1 << 10),
        "mb" | "mib" => Some(1 << 20),
        "gb" | "gib" => Some(1 << 30),
        "tb" | "tib" => Some(1 << 40),
        _ => None,
    };
    factor
        .zip(parse_number(digits).ok())
        .map(|(factor, number)| (number * factor as f64).round())
        .filter(|bytes| (0.0..1e18).contains(bytes))
        .map(|bytes| bytes as u64)
        .ok_or_else(|| {
            Error::input(format!(
                "`{text}` is not a size; write bytes, or a number and a unit (kb, mb, gb), \
                 such as \"512mb\""
            ))
        })
}

/// Reads a finite number: `0.9`, `1e6` or `1_000_000`.
pub fn parse_number(text: &str) -> Result<f64> {
    let number = text.trim().replace('_', "").parse::<f64>().ok();
    number
        .filter(|number| number.is_finite())
        .ok_or_else(|| Error::input(format!("`{text}` is not a number")))
}

/// Reads a whole number that is not negative: `1000000` or `1e6`.
pub fn parse_count(text: &str) -> Result<u64> {
    let whole = |number: &f64| number.fract() == 0.0 && (0.0..1e19).contains(number);
    let spelled_out = text.trim().parse().ok();
    spelled_out
        .or_else(|| parse_number(text).ok().filter(whole).map(|number| number as u64))
        .ok_or_else(|| Error::input(format!("`{text}` is not a whole number of 0 or more")))
}

/// Reads `yes` or `no`, and their JSON spellings.
pub fn parse_switch(text: &str) -> Result<bool> {
    match text.trim().to_lowercase().as_str() {
        "yes" | "true" | "on" => Ok(true),
        "no" | "false" | "off" => Ok(false),
        _ => Err(Error::input(format!("`{text}` is neither `yes` nor `no`"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::{MILLISECOND, MINUTE};

    #[test]
    fn spans_need_a_unit() {
        assert_eq!(parse_span("1h30m"), Ok(90 * MINUTE));
        assert_eq!(parse_span("1.5S"), Ok(1500 * MILLISECOND));
        assert_eq!(parse_span("5M"), Ok(5 * MINUTE));
        assert_eq!(parse_span("0"), Ok(0));
        for bad in ["10", "-1s", "", "999999d"] {
            assert!(parse_span(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes_follow_redis_conf() {
        assert_eq!(parse_bytes("512MB"), Ok(536_870_912));
        assert_eq!(parse_bytes("512m"), Ok(512_000_000));
        assert_eq!(parse_bytes("1.5 kb"), Ok(1536));
        assert_eq!(parse_bytes("1e6"), Ok(1_000_000));
        for bad in ["-1", "mb", "5 parsecs", "inf"] {
            assert!(parse_bytes(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn counts_are_whole() {
        assert_eq!(parse_count("1e6"), Ok(1_000_000));
        assert_eq!(parse_count("18446744073709551615"), Ok(u64::MAX));
        assert!(parse_count("1.5").is_err());
        assert!(parse_count("-1").is_err());
    }
}
