//! Finds the server's part of a capture's line, among what terminals and log collectors add.

use crate::workload::trace::search::find_near;
use crate::workload::trace::table::cells::digits;

pub(super) const ESCAPE: u8 = 0x1b;
const BELL: u8 = 7;

/// What stands before a line's arguments: `1700000000.000120 [0 10.0.0.5:50112] `.
pub(super) struct LinePrefix {
    pub micros: u64,
    pub db: u64,
    /// Where the client's address is.
    pub client: std::ops::Range<usize>,
}

impl LinePrefix {
    /// The prefix at the start of `line`, or after whatever a log collector put before it.
    #[inline]
    pub fn find(line: &[u8]) -> Option<Self> {
        Self::read(line, 0).or_else(|| Self::read(line, time_in(line)?))
    }

    /// Where the first argument's quote is.
    pub fn end(&self) -> usize {
        self.client.end + 2
    }

    #[inline(always)]
    fn read(line: &[u8], start: usize) -> Option<Self> {
        let (seconds, rest) = cut(&line[start..], b'.')?;
        let (micros, rest) = rest.split_at_checked(6)?;
        let (db, client) = cut(rest.strip_prefix(b" [")?, b' ')?;
        // An IPv6 address or a socket's path may hold brackets of its own.
        let mut quote = find_near(b'"', b'"', client)?;
        while !client[..quote].ends_with(b"] ") {
            quote += 1 + find_near(b'"', b'"', &client[quote + 1..])?;
        }
        let start = line.len() - client.len();
        Some(Self {
            micros: digits(seconds).filter(|&it| it < 1 << 36)? * 1_000_000 + digits(micros)?,
            db: digits(db)?,
            client: start..start + quote - 2,
        })
    }
}

/// Where a time that is followed by a database begins. A line with one was meant as a command.
pub(super) fn time_in(line: &[u8]) -> Option<usize> {
    let trailing = |text: &[u8]| text.iter().rev().take_while(|it| it.is_ascii_digit()).count();
    memchr::memchr_iter(b'[', line).find_map(|bracket| {
        let (db, _) = cut(&line[bracket + 1..line.len().min(bracket + 8)], b' ')?;
        let time = digits(db).and(line[..bracket].strip_suffix(b" "))?;
        let seconds = time[..time.len() - trailing(time)].strip_suffix(b".")?;
        let start = seconds.len() - trailing(seconds);
        // The seconds of a log's own `12:00:00.123456` are no Unix time.
        let is_of_day = trailing(seconds) <= 2 && seconds[..start].ends_with(b":");
        (start < seconds.len() && !is_of_day).then_some(start)
    })
}

/// The line without a terminal's escape codes. A server never writes the escape byte as it is.
pub(super) fn without_escape_codes(line: &mut [u8]) -> &mut [u8] {
    let Some(mut read) = memchr::memchr(ESCAPE, line) else { return line };
    let mut written = read;
    while read < line.len() {
        let through = |rest: &[u8], last: fn(&u8) -> bool| {
            3 + rest.iter().position(last).unwrap_or(rest.len())
        };
        read += match &line[read..] {
            [ESCAPE, b'[', rest @ ..] => through(rest, |byte| (b'@'..=b'~').contains(byte)),
            [ESCAPE, b']', rest @ ..] => through(rest, |byte| matches!(*byte, BELL | b'\\')),
            [ESCAPE, b'(' | b')', ..] => 3,
            [ESCAPE, ..] => 2,
            _ => {
                line[written] = line[read];
                written += 1;
                1
            }
        };
    }
    &mut line[..written]
}

#[inline]
fn cut(text: &[u8], at: u8) -> Option<(&[u8], &[u8])> {
    let place = text.iter().position(|&byte| byte == at)?;
    Some((&text[..place], &text[place + 1..]))
}
