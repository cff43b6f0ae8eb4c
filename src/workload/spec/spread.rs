//! Sizes and spans that vary: a value, a range, or a weighted choice of those.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::{JsonForm, NonNegative, Size, Span, WholeNumber, impl_json_form, scalar};
use crate::random::{Weighted, scale};
use crate::units::{Nanos, exact_bytes, exact_span, parse_bytes, parse_count, parse_span};
use crate::{Error, Result};

/// The unit of a [`Spread`].
pub trait Amount {
    /// Reads one value.
    fn parse(text: &str) -> Result<u64>;
    /// Writes one value so that it reads back.
    fn show(amount: u64) -> String;
}

impl Amount for Span {
    fn parse(text: &str) -> Result<u64> {
        parse_span(text)
    }

    fn show(amount: u64) -> String {
        exact_span(amount)
    }
}

impl Amount for Size {
    fn parse(text: &str) -> Result<u64> {
        parse_bytes(text)
    }

    fn show(amount: u64) -> String {
        exact_bytes(amount)
    }
}

impl Amount for WholeNumber {
    fn parse(text: &str) -> Result<u64> {
        parse_count(text)
    }

    fn show(amount: u64) -> String {
        amount.to_string()
    }
}

/// The unit of TTLs: a span, `none` or `keep`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lifetime;

impl Lifetime {
    /// The key never expires.
    pub const NONE: Nanos = Nanos::MAX;
    /// A write leaves the key's deadline as it is.
    pub const KEEP: Nanos = Nanos::MAX - 1;
}

impl Amount for Lifetime {
    fn parse(text: &str) -> Result<u64> {
        match text.trim().to_lowercase().as_str() {
            "none" | "never" => Ok(Self::NONE),
            "keep" => Ok(Self::KEEP),
            _ => Some(parse_span(text)?).filter(|&span| span > 0).ok_or_else(|| {
                Error::input(
                    "a server refuses a TTL of 0; write \"none\" for keys that never expire",
                )
            }),
        }
    }

    fn show(amount: u64) -> String {
        match amount {
            Self::NONE => "none".to_owned(),
            Self::KEEP => "keep".to_owned(),
            span => exact_span(span),
        }
    }
}

/// An amount to be drawn: `200`, `"100..1kb"` or `{"100": 9, "1kb..4kb": 1}`.
#[derive(Debug, Clone, PartialEq)]
pub struct Spread<A> {
    ranges: Weighted<RangeInclusive<u64>>,
    fixed: Option<u64>,
    unit: PhantomData<A>,
}

impl<A> Spread<A> {
    /// Always this amount.
    pub fn fixed(amount: u64) -> Self {
        Self::new(Weighted::new(vec![(amount..=amount, 1.0)]))
    }

    fn new(ranges: Weighted<RangeInclusive<u64>>) -> Self {
        let fixed = ranges.only().filter(|it| it.start() == it.end()).map(|it| *it.start());
        Self { ranges, fixed, unit: PhantomData }
    }

    /// An amount. `bits` gives 64 uniform bits, and is not called if the amount is fixed.
    #[inline]
    pub(crate) fn draw(&self, bits: impl FnOnce() -> u64) -> u64 {
        self.fixed.unwrap_or_else(|| {
            let bits = bits();
            let range = self.ranges.choose(bits);
            range.start() + scale(bits.rotate_left(32), range.end() - range.start() + 1)
        })
    }

    /// The ranges with their weights.
    pub fn ranges(&self) -> &[(RangeInclusive<u64>, f64)] {
        self.ranges.items()
    }

    /// The smallest amount.
    pub fn least(&self) -> u64 {
        self.ranges().iter().map(|(range, _)| *range.start()).min().unwrap_or(0)
    }

    /// The largest amount.
    pub fn most(&self) -> u64 {
        self.ranges().iter().map(|(range, _)| *range.end()).max().unwrap_or(0)
    }

    /// The share of draws that are at most `amount`.
    pub fn share_up_to(&self, amount: u64) -> f64 {
        self.ranges.mean(|range| {
            let (start, end) = (*range.start() as f64, *range.end() as f64);
            ((amount as f64 - start + 1.0) / (end - start + 1.0)).clamp(0.0, 1.0)
        })
    }

    /// The amount that lies this share of the way through the ranges, in the order written.
    pub fn at_share(&self, share: f64) -> u64 {
        let mut left = share * self.ranges().iter().map(|(_, weight)| weight).sum::<f64>();
        for (range, weight) in self.ranges() {
            if left < *weight {
                let offset = left / weight * (range.end() - range.start()) as f64;
                return range.start() + offset as u64;
            }
            left -= weight;
        }
        self.most()
    }

    /// The mean amount.
    pub fn mean(&self) -> f64 {
        self.ranges.mean(|range| (*range.start() as f64 + *range.end() as f64) / 2.0)
    }
}

impl<A: Amount> JsonForm for Spread<A> {
    fn read(json: &Value) -> Result<Self> {
        read_weighted(json, read_range::<A>).map(Self::new)
    }

    fn write(&self) -> Value {
        write_weighted(&self.ranges, |range| match (*range.start(), *range.end()) {
            (low, high) if low == high => A::show(low),
            (low, high) => format!("{}..{}", A::show(low), A::show(high)),
        })
    }

    fn schema() -> Value {
        json!({
            "type": ["number", "string", "object"],
            "additionalProperties": { "type": "number", "minimum": 0 },
        })
    }
}

impl_json_form!(Spread<Span>, Spread<Size>, Spread<WholeNumber>, Spread<Lifetime>);

fn read_range<A: Amount>(text: &str) -> Result<RangeInclusive<u64>> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    let (low, high) = (A::parse(low)?, A::parse(high)?);
    if low > high || (low < high && high >= Lifetime::KEEP) {
        return Err(Error::input(format!("`{text}` is not a range from low to high")));
    }
    Ok(low..=high)
}

/// Reads one item, or an object of items and their weights.
pub(super) fn read_weighted<T: PartialEq>(
    json: &Value,
    read_item: impl Fn(&str) -> Result<T>,
) -> Result<Weighted<T>> {
    const MOST_CHOICES: usize = 4096;
    let choices = match json {
        Value::Object(choices) if choices.len() <= MOST_CHOICES => choices,
        Value::Object(_) => {
            return Err(Error::input(format!("at most {MOST_CHOICES} choices fit")));
        }
        Value::Array(_) => {
            return Err(Error::input(
                "expected a value, a range as in \"LOW..HIGH\", or weights as in \
                 { \"A\": 9, \"B\": 1 }; found a list",
            ));
        }
        _ => return Ok(Weighted::new(vec![(read_item(&scalar(json)?)?, 1.0)])),
    };
    let mut items: Vec<(T, f64)> = Vec::new();
    for (text, weight) in choices {
        let item = read_item(text)?;
        let weight =
            NonNegative::read(weight).map_err(|e| e.at(format!("the weight of `{text}`")))?.0;
        match items.iter_mut().find(|(other, _)| *other == item) {
            Some((_, sum)) => *sum += weight,
            None if weight > 0.0 => items.push((item, weight)),
            None => {}
        }
    }
    if !items.iter().map(|(_, weight)| weight).sum::<f64>().is_normal() {
        return Err(Error::input("the weights must add up to a number above 0"));
    }
    Ok(Weighted::new(items))
}

/// Writes what [`read_weighted`] reads.
pub(super) fn write_weighted<T>(choices: &Weighted<T>, show: impl Fn(&T) -> String) -> Value {
    match choices.only().map(&show) {
        Some(text) => text.parse::<u64>().map_or(text.into(), Value::from),
        None => choices
            .items()
            .iter()
            .map(|(it, weight)| (show(it), NonNegative(*weight).write()))
            .collect(),
    }
}
