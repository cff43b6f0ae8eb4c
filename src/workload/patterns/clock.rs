//! Recognises a wildcard that names a time window, as in `rate:*:28333333`.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;

use super::matcher::{Class, Matcher, Part};
use super::sample::Name;
use crate::units::UnixMillis;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The furthest that a time zone is from UTC.
const WIDEST_ZONE: i64 = 14 * HOUR;

type Times<'a> = &'a [RangeInclusive<UnixMillis>];

/// How names give a time window.
#[derive(Debug, Clone, Copy)]
pub(super) struct ClockFormat {
    pub window_ms: i64,
    notation: Notation,
}

#[derive(Debug, Clone, Copy)]
enum Notation {
    /// Unix time, in units of this many milliseconds.
    Count { unit_ms: i64 },
    /// The digits of a date and a time of day, in a zone that is `ahead_ms` ahead of UTC. `form` is
    /// the token with zeros for digits, padded with NULs.
    Calendar { form: [u8; 19], ahead_ms: i64 },
}

impl ClockFormat {
    /// The number since 1970 of the window that this token names. No two tokens name the same.
    #[inline]
    pub fn window_of(self, token: &[u8]) -> Option<u64> {
        let start = self.notation.time(token)?;
        let zone = match self.notation {
            Notation::Count { .. } => 0,
            Notation::Calendar { ahead_ms, .. } => ahead_ms,
        };
        let window = u64::try_from((start - zone).div_euclid(self.window_ms)).ok();
        window.filter(|_| start % self.window_ms == 0)
    }
}

impl Notation {
    /// The time that a token gives, in its own zone.
    #[inline]
    fn time(self, token: &[u8]) -> Option<UnixMillis> {
        /// The year 10000, which keeps the number of a window within 38 bits.
        const LATEST: i64 = 253_402_300_800_000;
        match self {
            Self::Count { unit_ms } => {
                number(token)?.checked_mul(unit_ms).filter(|&it| it < LATEST)
            }
            Self::Calendar { form, .. } => {
                calendar_time(token).filter(|_| form_of(token) == Some(form))
            }
        }
    }
}

#[inline]
fn number(token: &[u8]) -> Option<i64> {
    let digit =
        |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    (token.len() <= 18 && *token.first()? != b'0').then(|| token.iter().try_fold(0, digit))?
}

fn form_of(token: &[u8]) -> Option<[u8; 19]> {
    let mut form = [0; 19];
    for (place, &byte) in form.get_mut(..token.len())?.iter_mut().zip(token) {
        *place = if byte.is_ascii_digit() { b'0' } else { byte };
    }
    Some(form)
}

/// Reads the digits as YYYYMMDD, and any of hh, mm and ss.
fn calendar_time(token: &[u8]) -> Option<UnixMillis> {
    let mut digits =
        token.iter().filter(|byte| byte.is_ascii_digit()).map(|it| i64::from(it - b'0'));
    let mut pair = || Some(digits.next()? * 10 + digits.next()?);
    let (year, month, day) = (pair()? * 100 + pair()?, pair()?, pair()?);
    let [hour, minute, second] = [(); 3].map(|()| pair().unwrap_or(0));
    let first_of = |month: i64| {
        // Counted in years that begin in March, so that a leap day comes last.
        let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
        year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719_468
    };
    let is_day =
        (1..=12).contains(&month) && (1..=first_of(month + 1) - first_of(month)).contains(&day);
    let time = hour * HOUR + minute * MINUTE + second * SECOND;
    (is_day && hour < 24 && minute < 60 && second < 60)
        .then(|| (first_of(month) + day - 1) * DAY + time)
}

/// The last wildcard of a pattern that is a clock near one of these times, and its format.
pub(super) fn find(parts: &[Part], names: &[Name], times: Times) -> Option<(usize, ClockFormat)> {
    let class = |part: &Part| if let Part::Wildcard(it) = part { Some(it.class) } else { None };
    let classes: Vec<_> = parts.iter().filter_map(class).collect();
    let numeric = classes.iter().enumerate().filter(|(_, class)| **class <= Class::Date);
    numeric.rev().filter(|_| !times.is_empty()).find_map(|(wildcard, _)| {
        let matcher = Matcher::new([(parts, Some(wildcard))].into_iter());
        let (mut tokens, mut stems) = (Vec::new(), HashSet::new());
        for name in names {
            let token = matcher.find(name.text)?.captured;
            stems.insert((&name.text[..token.start], &name.text[token.end..]));
            tokens.push(&name.text[token]);
        }
        let format = as_calendar(&tokens, times).or_else(|| as_count(&tokens, times))?;
        // A time of creation is also in whole seconds, but few keys share one, or it comes with an
        // ID that never comes again.
        let keys: f64 = names.iter().map(|name| name.weight).sum();
        let windows = BTreeSet::from_iter(&tokens).len();
        let is_shared = keys >= 2.0 * windows as f64 && stems.len() < tokens.len();
        (format.window_ms > SECOND || is_shared).then_some((wildcard, format))
    })
}

/// The lengths that a window may have.
fn lengths() -> impl Iterator<Item = i64> {
    let steps = |unit: i64, counts: RangeInclusive<i64>| counts.map(move |count| count * unit);
    steps(SECOND, 1..=120).chain(steps(MINUTE, 3..=60)).chain(steps(HOUR, 2..=24))
}

/// The times that the tokens give, in order, if nearly all give one.
fn starts(tokens: &[&[u8]], notation: Notation) -> Option<Vec<UnixMillis>> {
    let mut starts: Vec<_> = tokens.iter().filter_map(|token| notation.time(token)).collect();
    starts.sort_unstable();
    (starts.len() * 10 > tokens.len() * 9).then_some(starts)
}

/// Whether the latest windows were open at one of the times, and most others in the years before.
/// IDs that count up from 1 pass the first test by chance, but not the second.
fn is_current(starts: &[UnixMillis], window_ms: i64, times: Times) -> bool {
    let (middle, latest) =
        (starts[starts.len() / 2], starts[starts.len() - 1 - starts.len() / 100]);
    // A few names may be far ahead of the clock.
    [latest, starts[starts.len() - 1]].iter().any(|latest| {
        let slack = 2 * window_ms + 2 * SECOND;
        let is_near =
            |time: &RangeInclusive<_>| (time.start() - slack..=time.end() + slack).contains(latest);
        times.iter().any(is_near) && latest - middle < 1000 * DAY
    })
}

fn as_count(tokens: &[&[u8]], times: Times) -> Option<ClockFormat> {
    let counts = starts(tokens, Notation::Count { unit_ms: 1 })?;
    [1].into_iter().chain(lengths()).chain([7 * DAY]).find_map(|unit_ms| {
        let notation = Notation::Count { unit_ms };
        // Most units are ruled out by one number.
        let (middle, now) = (counts[counts.len() / 2].checked_mul(unit_ms)?, times[0].start());
        if !(now / 2..now * 2).contains(&middle) {
            return None;
        }
        let starts = starts(tokens, notation)?;
        let window_ms = if unit_ms > SECOND { unit_ms } else { step(&starts, SECOND, times)? };
        is_current(&starts, window_ms, times).then_some(ClockFormat { window_ms, notation })
    })
}

fn as_calendar(tokens: &[&[u8]], times: Times) -> Option<ClockFormat> {
    let form = form_of(tokens[0])?;
    let unit_ms = match tokens[0].iter().filter(|byte| byte.is_ascii_digit()).count() {
        8 => DAY,
        10 => HOUR,
        12 => MINUTE,
        14 => SECOND,
        _ => return None,
    };
    let starts = starts(tokens, Notation::Calendar { form, ahead_ms: 0 })?;
    let (latest, now) = (starts[starts.len() - 1], times.iter().map(|time| *time.end()).max()?);
    let zone_step = unit_ms.max(30 * MINUTE);
    let ahead_ms =
        (latest - (now - now % unit_ms) + zone_step / 2).div_euclid(zone_step) * zone_step;
    let ahead_ms = if ahead_ms.abs() <= WIDEST_ZONE { ahead_ms } else { 0 };
    let local: Vec<_> =
        times.iter().map(|it| it.start() + ahead_ms..=it.end() + ahead_ms).collect();
    let window_ms = step(&starts, unit_ms, &local)?;
    let notation = Notation::Calendar { form, ahead_ms };
    is_current(&starts, window_ms, &local).then_some(ClockFormat { window_ms, notation })
}

/// The length of windows that begin at these times, in multiples of `unit_ms`.
fn step(starts: &[UnixMillis], unit_ms: i64, times: Times) -> Option<i64> {
    let mut distinct = starts.to_vec();
    distinct.dedup();
    let divides =
        |length: &i64| length % unit_ms == 0 && distinct.iter().all(|it| it % length == 0);
    if distinct.len() > 1 {
        return lengths().filter(divides).last();
    }
    // One window is the likelier to begin on a round time the longer it is, and some lengths are
    // far more usual than the others.
    let now = times.iter().map(|time| *time.end()).max()?;
    let possible =
        lengths().filter(|it| divides(it) && DAY % it == 0 && distinct[0] + 2 * it > now);
    possible.max_by_key(|&length| match length {
        _ if length == unit_ms => length * 1000,
        MINUTE | HOUR | DAY => length * 200,
        _ if [10 * SECOND, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE].contains(&length) => length * 10,
        _ => length,
    })
}
