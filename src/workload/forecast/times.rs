//! Moves the instants that a command holds, so that it can be sent at a later time.

use crate::command::{Call, Command, Ttl, integer};
use crate::units::UnixMillis;
use crate::workload::what_if::ttl_of;

const MINUTE: i64 = 60_000;
const DAY: i64 = 1440 * MINUTE;
/// A number within this of the wall clock is taken for a time.
const NEAR: i64 = 400 * DAY;

/// From when a command was captured to when it is sent.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shift {
    pub from: UnixMillis,
    pub by: i64,
}

impl Shift {
    /// A deadline at midnight, or on the hour or minute, stays one.
    #[inline]
    pub fn apply(self, command: &mut Command) {
        if let Some((Ttl::At(deadline), _)) = ttl_of(command)
            && *deadline > self.from - NEAR
        {
            let period = [DAY, 60 * MINUTE, MINUTE].into_iter().find(|it| *deadline % it == 0);
            let period = period.unwrap_or(1);
            *deadline += ((self.from + self.by) / period - self.from / period) * period;
        }
    }

    /// `word` with its time moved, if it has one: in seconds, milliseconds, microseconds or
    /// nanoseconds, perhaps as the bound of a range, with a fraction, or as the ID of a stream entry.
    pub fn of_word(self, word: &[u8]) -> Option<Vec<u8>> {
        let (open, text) = word.split_at(usize::from(word.first() == Some(&b'(')));
        let (digits, rest) =
            text.split_at(text.iter().take_while(|it| it.is_ascii_digit()).count());
        let per_second: i128 = match (digits.len(), rest.first()) {
            (10 | 13 | 16 | 19, None | Some(b'.' | b'-')) => 10_i128.pow(digits.len() as u32 - 10),
            _ => return None,
        };
        let time = i128::from(integer(digits)?);
        if (time * 1000 / per_second - i128::from(self.from)).abs() > NEAR.into() {
            return None;
        }
        let fraction = rest.strip_prefix(b".").filter(|it| it.iter().all(u8::is_ascii_digit));
        let fraction = fraction.map_or(&[][..], |it| &it[..it.len().min(9)]);
        let unit = 10_i128.pow(fraction.len() as u32);
        let exact = fraction.iter().fold(time, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        let moved = exact + i128::from(self.by) * per_second * unit / 1000;
        let mut text = [open, (moved / unit).to_string().as_bytes()].concat();
        match fraction.len() {
            0 => text.extend(rest),
            width => text.extend(format!(".{:0width$}", moved % unit).bytes()),
        }
        Some(text)
    }
}

/// Whether the times among a call's words can change what it does. The others only store them.
pub(super) fn reads_times(call: &Call) -> bool {
    let name = call.spec.name;
    name.starts_with(['Z', 'X']) || name.contains("EX") || name == "SET"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_move_in_their_own_unit_and_other_numbers_stay() {
        let shift = Shift { from: 1_700_000_000_000, by: 40_250 };
        for (word, moved) in [
            ("1700000001", Some("1700000041")),
            ("(1699999990.900", Some("(1700000031.150")),
            ("1700000000500-3", Some("1700000040750-3")),
            ("1700000000000001", Some("1700000040250001")),
            ("1234567890", None),
            ("17000000", None),
            ("-inf", None),
        ] {
            let got = shift.of_word(word.as_bytes()).map(|it| String::from_utf8(it).unwrap());
            assert_eq!(got.as_deref(), moved, "{word}");
        }
    }
}
