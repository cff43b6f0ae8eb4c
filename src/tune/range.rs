//! The values that a search may try.

use crate::scenario::{Quantity, Scenario};
use crate::units::{exact_bytes, exact_span, parse_bytes, parse_count, parse_number, parse_span};
use crate::{Error, Result};

/// In a range from zero, the first positive value tried is this share of the maximum.
const FIRST_GRID_SHARE: f64 = 1.0 / 256.0;
/// Values below this share of the maximum count as zero.
const NEGLIGIBLE: f64 = 1e-6;

/// A name and the values that it may take. Spans are in nanoseconds and sizes in bytes.
#[derive(Debug, Clone, PartialEq)]
pub struct Range {
    /// The name, as `--set` takes it.
    pub name: String,
    /// What kind of number it takes.
    pub quantity: Quantity,
    /// The least value.
    pub low: f64,
    /// The greatest.
    pub high: f64,
    /// Whether the greatest value that meets the goals is wanted, rather than the least.
    pub prefers_largest: bool,
}

impl Range {
    /// Reads `NAME=LOW..HIGH`.
    pub fn parse(text: &str, scenario: &Scenario) -> Result<Self> {
        let parts =
            text.split_once('=').and_then(|(name, ends)| Some((name, ends.split_once("..")?)));
        let (name, (low, high)) = parts
            .filter(|(_, (_, high))| !high.starts_with('.'))
            .ok_or_else(|| Error::input("write NAME=LOW..HIGH, such as hz=1..500"))?;
        let (name, quantity) = (name.trim().to_owned(), scenario.quantity(name.trim())?);
        let parse = |text| match quantity {
            Quantity::Span => parse_span(text).map(|it| it as f64),
            Quantity::Size => parse_bytes(text).map(|it| it as f64),
            Quantity::Count => parse_count(text).map(|it| it as f64),
            Quantity::Number => parse_number(text),
        };
        let (low, high) = (parse(low)?, parse(high)?);
        let mut range = Self { name, quantity, low, high, prefers_largest: false };
        if !(0.0..range.high).contains(&range.low) {
            return Err(Error::input("LOW must be 0 or more, and less than HIGH"));
        }
        if range.low == 0.0 && range.is_limit() {
            range.low = range.round(range.high * FIRST_GRID_SHARE, 0.2).max(1.0);
        }
        Ok(range)
    }

    /// Whether it limits the server's contents. Zero then means no limit, and is never tried.
    pub fn is_limit(&self) -> bool {
        self.field_is("maxmemory") || self.field_is("maxkeys")
    }

    /// Orders values from the most wanted to the least.
    pub(super) fn rank(&self, value: f64) -> f64 {
        if self.prefers_largest { -value } else { value }
    }

    /// The end of the range that is least wanted.
    pub(super) fn last(&self) -> f64 {
        if self.prefers_largest { self.low } else { self.high }
    }

    /// Whether the last part of the name is this one.
    pub(super) fn field_is(&self, field: &str) -> bool {
        self.name.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case(field))
    }

    /// A value in the form that `--set` takes.
    pub fn text(&self, value: f64) -> String {
        match self.quantity {
            Quantity::Span => exact_span(value as u64),
            Quantity::Size => exact_bytes(value as u64),
            Quantity::Count | Quantity::Number => value.to_string(),
        }
    }

    /// Both ends, and round values between them, each about double the last or closer.
    pub(super) fn grid(&self) -> Vec<f64> {
        let first = if self.low > 0.0 { self.low } else { self.high * FIRST_GRID_SHARE };
        let steps = libm::log2(self.high / first).ceil().clamp(5.0, 15.0) as usize;
        let mut grid_values = vec![self.low];
        if self.low == 0.0 {
            grid_values.push(self.round(first, 0.2).min(self.high));
        }
        grid_values.extend(self.between(first, self.high, steps - 1));
        grid_values.push(self.high);
        grid_values.sort_by(f64::total_cmp);
        grid_values.dedup();
        grid_values
    }

    /// Up to `count` round values that split the gap from `low` to `high` into equal ratios.
    pub(super) fn between(&self, low: f64, high: f64, count: usize) -> Vec<f64> {
        let start = if low > 0.0 { low } else { high / 64.0 };
        let ratio = libm::pow(high / start, 1.0 / (count + 1) as f64);
        let slack = ((ratio - 1.0) / 4.0).min(0.15);
        let nth = |n: usize| self.round(start * libm::pow(ratio, n as f64), slack);
        let floor = if low > 0.0 { low } else { self.high * NEGLIGIBLE };
        let mut values: Vec<_> =
            (1..=count).map(nth).filter(|&it| floor < it && it < high).collect();
        if values.is_empty() && self.quantity == Quantity::Count && high - low >= 2.0 {
            values.push(((low + high) / 2.0).floor());
        }
        values.dedup();
        values
    }

    /// A round value about a tenth nearer to the wanted end, if the range has any on that side.
    pub(super) fn just_better(&self, value: f64) -> Option<f64> {
        if self.prefers_largest {
            let above = self.round(value * 1.11, 0.03);
            let above = if above > value { above } else { value + 1.0 };
            return (value < self.high).then_some(above.min(self.high));
        }
        let below = self.round(value * 0.89, 0.03);
        (value > self.low).then(|| if below < value { below } else { value - 1.0 }.max(self.low))
    }

    /// The number with the fewest digits that is within the share `slack` of `value`.
    pub(super) fn round(&self, value: f64, slack: f64) -> f64 {
        let sizes = [1_u32 << 30, 1 << 20, 1 << 10].map(f64::from).into_iter();
        let units = sizes.filter(|_| self.quantity == Quantity::Size).chain([1.0]);
        let is_whole = self.quantity != Quantity::Number;
        let mut roundings = units.flat_map(|unit| {
            let amount = if is_whole { (value / unit).round() } else { value };
            // By way of text, so that 0.3 is the number that prints as 0.3.
            let to_digits = move |digits| format!("{amount:.digits$e}").parse::<f64>().ok();
            (0..6).filter_map(to_digits).map(move |amount| amount * unit)
        });
        let fitting = roundings.find(|rounded| (rounded - value).abs() <= slack * value);
        fitting.unwrap_or(if is_whole { value.round() } else { value })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(quantity: Quantity, low: f64, high: f64) -> Range {
        Range { name: "x".to_owned(), quantity, low, high, prefers_largest: false }
    }

    fn texts(range: &Range, values: Vec<f64>) -> Vec<String> {
        values.into_iter().map(|value| range.text(value)).collect()
    }

    #[test]
    fn a_short_range_of_counts_is_tried_whole() {
        assert_eq!(range(Quantity::Count, 0.0, 3.0).grid(), [0.0, 1.0, 2.0, 3.0]);
        assert_eq!(range(Quantity::Count, 1.0, 2.0).grid(), [1.0, 2.0]);
    }

    #[test]
    fn values_between_are_round_in_their_own_unit() {
        // The geometric means are 141.4 MiB, 1.414 s and 0.283.
        let sizes = range(Quantity::Size, 1.0, 1e9);
        let (low, high) = (f64::from(100 << 20), f64::from(200 << 20));
        assert_eq!(texts(&sizes, sizes.between(low, high, 1)), ["140mb"]);
        let spans = range(Quantity::Span, 0.0, 1e10);
        assert_eq!(texts(&spans, spans.between(1e9, 2e9, 1)), ["1400ms"]);
        let numbers = range(Quantity::Number, 0.0, 1.0);
        assert_eq!(texts(&numbers, numbers.between(0.2, 0.4, 1)), ["0.3"]);
    }

    #[test]
    fn the_better_value_stays_in_the_range() {
        let counts = range(Quantity::Count, 1.0, 500.0);
        assert_eq!(
            [1.0, 2.0, 100.0].map(|it| counts.just_better(it)),
            [None, Some(1.0), Some(90.0)]
        );
        let counts = Range { prefers_largest: true, ..counts };
        assert_eq!(
            [1.0, 100.0, 490.0, 500.0].map(|it| counts.just_better(it)),
            [Some(2.0), Some(110.0), Some(500.0), None]
        );
    }
}
