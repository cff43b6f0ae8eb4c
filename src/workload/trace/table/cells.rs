//! Cuts a row into cells, and reads numbers and times from them as people and programs write them.
//!
//! No message repeats a cell: in a row that has slipped, any of them may be a key.

use std::ops::Range;
use std::time::UNIX_EPOCH;

use crate::units::{MILLISECOND, MINUTE, Nanos, parse_bytes, parse_number, parse_span};
use crate::workload::trace::search::bytes_equal;
use crate::{Error, Result};

/// Finds the cells of `row`, taking the quotes off those that have them.
#[inline(always)]
pub(super) fn split(row: &mut [u8], delimiter: u8, cells: &mut Vec<Range<usize>>) -> Result<()> {
    if split_plainly(row, delimiter, cells) { Ok(()) } else { split_quoted(row, delimiter, cells) }
}

/// Cuts at every delimiter, and tells whether the row is free of quotes.
#[inline(always)]
pub(super) fn split_plainly(row: &[u8], delimiter: u8, cells: &mut Vec<Range<usize>>) -> bool {
    cells.clear();
    let (mut start, mut quotes) = (0, 0);
    let mut cut = |offset: usize, word: u64| {
        quotes |= bytes_equal(word, b'"');
        let mut found = bytes_equal(word, delimiter);
        while found != 0 {
            let end = offset + found.trailing_zeros() as usize / 8;
            cells.push(start..end);
            (start, found) = (end + 1, found & (found - 1));
        }
    };
    let (words, tail) = row.as_chunks();
    words.iter().enumerate().for_each(|(index, &word)| cut(index * 8, u64::from_le_bytes(word)));
    // Bytes past the end are all ones, which is no delimiter.
    let last = match row.last_chunk() {
        Some(&word) => !(!u64::from_le_bytes(word)).unbounded_shr(64 - 8 * tail.len() as u32),
        None => tail.iter().rev().fold(u64::MAX, |word, &byte| word << 8 | u64::from(byte)),
    };
    cut(words.len() * 8, last);
    cells.push(start..row.len());
    quotes == 0
}

/// Finds the cells of a row in which any run of spaces and tabs is one separator.
pub(super) fn split_at_blanks(row: &[u8], cells: &mut Vec<Range<usize>>) {
    cells.clear();
    let mut start = 0;
    for word in row.split(u8::is_ascii_whitespace) {
        if !word.is_empty() {
            cells.push(start..start + word.len());
        }
        start += word.len() + 1;
    }
}

fn split_quoted(row: &mut [u8], delimiter: u8, cells: &mut Vec<Range<usize>>) -> Result<()> {
    cells.clear();
    let mut start = 0;
    while start <= row.len() {
        let indent =
            row[start..].iter().take_while(|&&byte| byte == b' ' && byte != delimiter).count();
        let quoted = match row.get(start + indent) {
            Some(b'"') => Some(unquote(row, start + indent + 1)?),
            _ => None,
        };
        let from = quoted.as_ref().map_or(start, |&(_, after)| after);
        let end = memchr::memchr(delimiter, &row[from..]).map_or(row.len(), |found| from + found);
        if quoted.is_some() && !row[from..end].trim_ascii().is_empty() {
            return Err(Error::input(
                "text follows a closing quote; write a quote inside a cell twice",
            ));
        }
        cells.push(quoted.map_or(start..end, |(cell, _)| cell));
        start = end + 1;
    }
    Ok(())
}

/// Undoubles the quotes of the cell at `start`. Gives the cell and the place after its last quote.
fn unquote(row: &mut [u8], start: usize) -> Result<(Range<usize>, usize)> {
    let (mut read, mut written) = (start, start);
    loop {
        match row[read..] {
            [] => return Err(Error::input("a quote is not closed; a cell cannot span lines")),
            [b'"', b'"', ..] => read += 1,
            [b'"', ..] => return Ok((start..written, read + 1)),
            _ => {}
        }
        row[written] = row[read];
        (read, written) = (read + 1, written + 1);
    }
}

/// The number that up to 19 digits spell.
#[inline]
pub(in crate::workload::trace) fn digits(text: &[u8]) -> Option<u64> {
    let step = |number: u64, byte: &u8| {
        Some(byte.wrapping_sub(b'0'))
            .filter(|&digit| digit < 10)
            .map(|it| number * 10 + u64::from(it))
    };
    if (1..20).contains(&text.len()) { text.iter().try_fold(0, step) } else { None }
}

/// How a table writes its numbers.
#[derive(Debug, Clone, Copy)]
pub(super) struct NumberFormat {
    /// Whether a comma is a decimal point, as in spreadsheets that put semicolons between cells.
    pub decimal_comma: bool,
}

impl NumberFormat {
    /// A time in nanoseconds from any origin: a number of `unit`s, or a date as in RFC 3339.
    #[inline]
    pub fn time(self, cell: &[u8], unit: Nanos) -> Option<i128> {
        decimal(cell, unit).or_else(|| {
            let text = self.text(cell)?;
            decimal(text.as_bytes(), unit)
                .or_else(|| {
                    Some((parse_number(&text).ok()?.clamp(-1e20, 1e20) * unit as f64) as i128)
                })
                .or_else(|| date(&text))
        })
    }

    /// A TTL in milliseconds, from a number of `unit`s or a span. 0 or less stands for none.
    #[inline]
    pub fn ttl_ms(self, cell: &[u8], unit: Nanos) -> Option<i64> {
        const LONGEST_MS: i128 = 1 << 46;
        let nanos =
            digits(cell).map(|count| i128::from(count) * i128::from(unit)).or_else(|| {
                let text = self.text(cell).filter(|text| !may_group_thousands(text))?;
                let number =
                    parse_number(&text).ok().map(|count| (count * unit as f64).round() as i128);
                number.or_else(|| Some(parse_span(&text).ok()?.into()))
            })?;
        let nanos = nanos.clamp(0, LONGEST_MS * i128::from(MILLISECOND));
        Some(u64::try_from(nanos).map_or(LONGEST_MS as i64, |it| it.div_ceil(MILLISECOND) as i64))
    }

    /// A whole number that is more than digits: `2e3`, `100.0` or `2kb`.
    #[cold]
    pub fn spelled_whole(self, cell: &[u8]) -> Option<u64> {
        let text = self.text(cell).filter(|text| !may_group_thousands(text))?;
        let is_fraction = parse_number(&text).is_ok_and(|number| number.fract() != 0.0);
        parse_bytes(&text).ok().filter(|_| !is_fraction)
    }

    fn text(self, cell: &[u8]) -> Option<String> {
        let text = str::from_utf8(cell).ok()?;
        Some(if self.decimal_comma { text.replace(',', ".") } else { text.to_owned() })
    }
}

/// Whether a cell says that it has no value.
#[inline]
pub(super) fn is_blank(cell: &[u8]) -> bool {
    const BLANKS: [&[u8]; 8] = [b"-", b"null", b"none", b"nil", b"n/a", b"na", b"nan", b"\\n"];
    cell.first().is_none_or(|first| {
        !first.is_ascii_digit() && BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank))
    })
}

/// `3.600` is 3600 in much of the world.
fn may_group_thousands(text: &str) -> bool {
    text.split_once('.').is_some_and(|(before, after)| {
        (1..=3).contains(&before.len())
            && !before.starts_with('0')
            && after.len() == 3
            && digits(after.as_bytes()).is_some()
    })
}

/// `12` or `12.5`, exactly.
#[inline]
fn decimal(text: &[u8], unit: Nanos) -> Option<i128> {
    let whole = |text| Some(i128::from(digits(text)?) * i128::from(unit));
    whole(text).or_else(|| {
        let point = text.iter().position(|&byte| byte == b'.')?;
        let decimals = &text[point + 1..];
        let fraction =
            digits(decimals)? as f64 * unit as f64 / 10u64.pow(decimals.len() as u32) as f64;
        Some(whole(&text[..point])? + i128::from((fraction + 0.5) as u64))
    })
}

/// `2024-05-01 12:00:00.25`, with `Z` or an offset such as `+02:00` or without.
fn date(text: &str) -> Option<i128> {
    const DATE_AND_TIME: usize = "2024-05-01 12:00:00".len();
    let zone = text.rfind(['+', '-']).filter(|&zone| zone >= DATE_AND_TIME);
    let (local, offset) = text.split_at(zone.unwrap_or(text.len()));
    let minutes = match offset.replace(':', "").as_bytes() {
        [] => 0,
        [sign, clock @ ..] if matches!(clock.len(), 2 | 4) => {
            let minutes = digits(&clock[..2])? * 60 + digits(&clock[2..]).unwrap_or(0);
            i128::from(minutes) * if *sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let instant = humantime::parse_rfc3339_weak(local.trim_end_matches(" UTC").trim_end()).ok()?;
    Some(instant.duration_since(UNIX_EPOCH).ok()?.as_nanos() as i128 - minutes * i128::from(MINUTE))
}
