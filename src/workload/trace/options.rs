//! How to read a trace, and what to change about it.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::table::columns::{ColumnChoice, ColumnRole, parse_choices};
use crate::units::{MILLISECOND, Nanos, parse_bytes, parse_number, parse_span, parse_switch};
use crate::workload::ByPattern;
use crate::{Error, Result};

/// The size of a value that nothing tells the size of.
pub(crate) const DEFAULT_VALUE_SIZE: u32 = 100;
/// The largest string that a server takes.
pub(super) const LARGEST_VALUE: u64 = 512 << 20;

/// How to read a trace, and what to change about it. Everything has a default.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Reading a trace", about = None, long_about = None)]
pub struct TraceOptions {
    /// Read the trace as monitor, csv, keys, twitter, meta, oracle-general, lcs, lis or
    /// time-id-size [default: detected]
    #[arg(long = "trace-format", id = "trace_format", value_name = "FORMAT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<Scalar>,
    /// Pick a CSV's columns by number or name, as in time=1,key=url; also op, size, key_size, ttl,
    /// count and db [default: by the header]
    #[arg(long, value_name = "ROLE=COLUMN,...")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Scalar>,
    /// Split a CSV's rows at this character, or `tab` [default: detected]
    #[arg(long, value_name = "CHARACTER")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<Scalar>,
    /// Say whether a CSV's first row is a header [default: detected]
    #[arg(long, value_name = "yes|no")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<Scalar>,
    /// Read a CSV's times in this unit: d, s, ms, us or ns [default: s]
    #[arg(long, value_name = "UNIT")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_unit: Option<Scalar>,
    /// Send this many requests a second [default: the trace's own times, or else 10000]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Scalar>,
    /// Play the trace this many times as fast; TTLs keep their length
    #[arg(long, value_name = "FACTOR", allow_negative_numbers = true)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed: Option<Scalar>,
    /// Choose when a miss is followed by a write: learned (as the application does), always, never,
    /// or recorded-hits (if the read hit in the recording). Also by key pattern, as in
    /// 'page:*=always,session:*=never' [default: by format; learned for a capture]
    #[arg(long, value_name = "RULE")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refill: Option<Scalar>,
    /// Continue or stop the traffic when the trace ends before the run does [default: continue]
    #[arg(long, value_name = "continue|stop")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_trace: Option<Scalar>,
    /// Give keys this TTL, or `none`: at the start, and at each write. Also by key pattern, as in
    /// 'session:*=1h'
    #[arg(long, value_name = "[PATTERN=]SPAN", help_heading = "Your own server")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<Scalar>,
    /// Add a random 0 to SPAN to each TTL, at the start and at each write. Also by key pattern, as
    /// in 'page:*=30s,cart:*=5s'
    #[arg(long, value_name = "[PATTERN=]SPAN", help_heading = "Your own server")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jitter: Option<Scalar>,
    /// Give every key's name this length [default: the trace's, or 16 for numbered objects]
    #[arg(long, value_name = "BYTES")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_size: Option<Scalar>,
    /// Assume this size for values that the trace gives none for [default: 100]
    #[arg(long, value_name = "BYTES")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_size: Option<Scalar>,
}

impl TraceOptions {
    /// Fails if a value cannot be read.
    pub fn check(&self) -> Result<()> {
        ParsedOptions::new(self).map(drop)
    }

    /// The same without what changes the requests that were read.
    pub(crate) fn without_what_ifs(&self) -> Self {
        Self { ttl: None, jitter: None, key_size: None, ..self.clone() }
    }

    /// Those changes: the TTL and the jitter in milliseconds, and the size of keys.
    pub(crate) fn what_ifs(&self) -> Result<(ByPattern<u64>, ByPattern<u64>, Option<u16>)> {
        ParsedOptions::new(self).map(|it| (it.ttl, it.jitter_ms, it.key_size))
    }

    /// Whether it has an option that only a trace can use.
    pub(crate) fn needs_trace(&self) -> bool {
        Self { ttl: None, jitter: None, ..self.clone() } != Self::default()
    }

    /// Whether the traffic may go on after the trace.
    pub(crate) fn goes_on(&self) -> Result<bool> {
        Ok(ParsedOptions::new(self)?.after_trace == AfterTrace::Continue)
    }
}

/// An option's value as it was written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "text or a number")]
pub enum Scalar {
    /// A JSON string, or an argument.
    Text(String),
    /// A JSON number.
    Number(serde_json::Number),
    /// `true` or `false`.
    Switch(bool),
}

impl FromStr for Scalar {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::Text(text.to_owned()))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Switch(on) => on.fmt(formatter),
        }
    }
}

/// The formats of traces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Monitor,
    Twitter,
    Meta,
    #[value(aliases = ["oraclegeneral", "oracle"])]
    OracleGeneral,
    Lcs,
    #[value(alias = "arc")]
    Lis,
    #[value(alias = "tr")]
    TimeIdSize,
    Csv,
    #[value(alias = "txt")]
    Keys,
}

impl Format {
    pub fn title(self) -> &'static str {
        match self {
            Self::Monitor => "MONITOR capture",
            Self::Twitter => "Twitter cache trace",
            Self::Meta => "Meta kvcache trace",
            Self::OracleGeneral => "oracleGeneral trace",
            Self::Lcs => "lcs trace",
            Self::Lis => "ARC block trace (.lis)",
            Self::TimeIdSize => "trace of time, id and size",
            Self::Csv => "CSV trace",
            Self::Keys => "list of keys",
        }
    }
}

/// Which missed reads are followed by a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum RefillRule {
    /// Those that the application would refill, as far as the trace shows.
    Learned,
    Always,
    Never,
    /// Those that hit in production. The refills of the others are rows of the trace.
    #[value(alias = "production-hits")]
    RecordedHits,
}

/// What the traffic does when the trace has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum AfterTrace {
    Continue,
    Stop,
}

/// [`TraceOptions`], read and checked.
#[derive(Debug, Clone)]
pub(super) struct ParsedOptions {
    pub format: Option<Format>,
    pub columns: Vec<(ColumnRole, ColumnChoice)>,
    pub delimiter: Option<u8>,
    pub header: Option<bool>,
    pub time_unit: Option<Nanos>,
    pub rate: Option<f64>,
    pub speed: f64,
    pub refill: ByPattern<RefillRule>,
    pub after_trace: AfterTrace,
    /// In milliseconds; 0 takes TTLs away.
    pub ttl: ByPattern<u64>,
    pub jitter_ms: ByPattern<u64>,
    pub key_size: Option<u16>,
    pub value_size: u32,
}

impl ParsedOptions {
    pub fn new(options: &TraceOptions) -> Result<Self> {
        let millis = |text: &str| Ok(parse_span(text)?.div_ceil(MILLISECOND));
        let ttl = |text: &str| if text.eq_ignore_ascii_case("none") { Ok(0) } else { millis(text) };
        Ok(Self {
            format: read("format", &options.format, choice)?,
            columns: read("columns", &options.columns, parse_choices)?.unwrap_or_default(),
            delimiter: read("delimiter", &options.delimiter, delimiter)?,
            header: read("header", &options.header, parse_switch)?,
            time_unit: read("time unit", &options.time_unit, time_unit)?,
            rate: read("rate", &options.rate, positive)?,
            speed: read("speed", &options.speed, positive)?.unwrap_or(1.0),
            refill: read("refill", &options.refill, refill_rules)?.unwrap_or_default(),
            after_trace: read("after_trace", &options.after_trace, choice)?
                .unwrap_or(AfterTrace::Continue),
            ttl: read("TTL", &options.ttl, |text| ByPattern::parse(text, ttl))?.unwrap_or_default(),
            jitter_ms: read("jitter", &options.jitter, |text| ByPattern::parse(text, millis))?
                .unwrap_or_default(),
            key_size: read("key size", &options.key_size, |text| size(text, u16::MAX.into()))?
                .map(|size| size as u16),
            value_size: read("value size", &options.value_size, |text| size(text, LARGEST_VALUE))?
                .unwrap_or(DEFAULT_VALUE_SIZE),
        })
    }

    /// The size of the keys of a trace that has numbers for names.
    pub fn numbered_key_size(&self) -> u16 {
        self.key_size.unwrap_or(16)
    }
}

fn read<T>(
    name: &str,
    given: &Option<Scalar>,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    let value = given.as_ref().map(|value| parse(&value.to_string())).transpose();
    let is_of_keys = ["TTL", "jitter"].contains(&name);
    let owner = if is_of_keys { "the" } else { "the trace's" };
    value.map_err(|error| error.at(format!("{owner} {name}")))
}

fn choice<T: ValueEnum>(text: &str) -> Result<T> {
    T::from_str(text, true).map_err(|_| {
        let valid: Vec<_> = T::value_variants().iter().filter_map(T::to_possible_value).collect();
        Error::unknown("value", text, valid.iter().map(|value| value.get_name()))
    })
}

fn refill_rules(text: &str) -> Result<ByPattern<RefillRule>> {
    let rules = ByPattern::parse(text, choice)?;
    if rules.patterns.iter().any(|&(_, rule)| rule == RefillRule::RecordedHits) {
        return Err(Error::input("for a key pattern, give learned, always or never"));
    }
    Ok(rules)
}

fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(Error::input(format!("`{text}` is not one ASCII character, `tab` or `space`"))),
    }
}

fn time_unit(text: &str) -> Result<Nanos> {
    let unit =
        parse_span(&format!("1{text}")).ok().filter(|_| text.starts_with(char::is_alphabetic));
    unit.ok_or_else(|| Error::unknown("unit", text, ["d", "s", "ms", "us", "ns"]))
}

fn positive(text: &str) -> Result<f64> {
    Some(parse_number(text)?)
        .filter(|number| (1e-6..=1e9).contains(number))
        .ok_or_else(|| Error::input(format!("{text} is outside the range 0.000001..1e9")))
}

fn size(text: &str, most: u64) -> Result<u32> {
    let size = Some(parse_bytes(text)?).filter(|&size| size <= most).map(|size| size as u32);
    size.ok_or_else(|| Error::input(format!("{text} is above the limit of {most} bytes")))
}
