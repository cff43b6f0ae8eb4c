//! The output of `redis-cli monitor`: `1700000000.000120 [0 10.0.0.5:50112] "GET" "user:1"`.

use super::commands::CommandReader;
use super::lines::{Line, Lines, malformed};
use super::names::{is_known, is_of_module};
use super::slots::Slots;
use super::stamp::{ESCAPE, Stamp, time_in, without_escape_codes};
use super::survey::{Name, Survey};
use super::{Entry, Rows};
use crate::command::{Framing, Request};
use crate::units::{MICROSECOND, NEVER, Nanos};
use crate::workload::stream::Stream;
use crate::{Error, Result};

/// Values are written out in full, a byte taking up to four characters.
const LONGEST_LINE: usize = 256 << 20;

const NO_STAMP: &str = "it is not like `1700000000.000120 [0 client] \"GET\"`";

/// Whether `head` has a line of a capture.
pub(super) fn recognises(head: &[u8]) -> bool {
    let mut lines = head.split(|byte| b"\r\n".contains(byte));
    lines.any(|line| Stamp::find(without_escape_codes(&mut line.to_vec())).is_some())
}

/// Unescapes the quoted arguments in place.
fn split_arguments<'a>(mut text: &'a mut [u8], arguments: &mut Vec<&'a [u8]>) -> Result<()> {
    arguments.clear();
    while let [b'"', inside @ ..] = text {
        let (length, closing) = unescape(inside)?;
        let (argument, rest) = inside.split_at_mut(closing + 1);
        arguments.push(&argument[..length]);
        text = match rest {
            [b' ', rest @ ..] => rest,
            rest => rest,
        };
    }
    match text.trim_ascii() {
        b"" | b"^C" => Ok(()),
        _ => Err(Error::input("an argument is not in double quotes")),
    }
}

/// Unescapes up to the closing quote. Gives the length of the result and the place of the quote.
#[inline]
fn unescape(text: &mut [u8]) -> Result<(usize, usize)> {
    let (mut read, mut written) = (0, 0);
    loop {
        let plain = memchr::memchr2(b'"', b'\\', &text[read..])
            .ok_or_else(|| Error::input("an argument has no closing quote"))?;
        if read != written {
            text.copy_within(read..read + plain, written);
        }
        (read, written) = (read + plain, written + plain);
        if text[read] == b'"' {
            return Ok((written, read));
        }
        let (byte, length) = escaped(&text[read + 1..])
            .ok_or_else(|| Error::input("an argument has an escape that servers do not write"))?;
        text[written] = byte;
        (read, written) = (read + 1 + length, written + 1);
    }
}

/// The byte that the text after a backslash stands for, and the length of that text.
#[inline]
fn escaped(text: &[u8]) -> Option<(u8, usize)> {
    let hex = |digit: u8| char::from(digit).to_digit(16);
    let byte = match *text {
        [b'x', high, low, ..] => return Some(((hex(high)? << 4 | hex(low)?) as u8, 3)),
        [b'n', ..] => b'\n',
        [b'r', ..] => b'\r',
        [b't', ..] => b'\t',
        [b'a', ..] => 7,
        [b'b', ..] => 8,
        [byte @ (b'\\' | b'"'), ..] => byte,
        _ => return None,
    };
    Some((byte, 1))
}

/// Reads a capture.
pub(super) struct Monitor {
    lines: Lines,
    player: Player,
}

/// Makes requests of a capture's lines.
struct Player {
    commands: CommandReader,
    /// Only for a cluster.
    slots: Option<Slots>,
    requests: Vec<Request>,
    has_commands: bool,
    /// A line that could not be read, and why. If no command follows, the capture stopped in it.
    broken: Option<(u64, Error)>,
}

impl Monitor {
    pub fn new(stream: Stream, commands: CommandReader, clustered: bool) -> Self {
        let slots = clustered.then(Slots::default);
        let player =
            Player { commands, slots, requests: Vec::new(), has_commands: false, broken: None };
        Self { lines: Lines::new(stream, LONGEST_LINE), player }
    }
}

impl Rows for Monitor {
    fn read(&mut self, entries: &mut Vec<Entry>, survey: &mut Survey) -> Result<bool> {
        let Some(block) = self.lines.block()? else {
            if let Some((number, cause)) = self.player.broken.take() {
                survey.remark(malformed(number, !self.player.has_commands, cause)?);
            }
            return match survey.first_passed_over() {
                Some(number) if !self.player.has_commands => {
                    Err(Error::input(format!("line {number}: {NO_STAMP}, nor is any other")))
                }
                _ => Ok(false),
            };
        };
        let mut arguments = Vec::new();
        let has_escape_codes = block.holds(ESCAPE);
        for mut line in block {
            if has_escape_codes {
                line.text = without_escape_codes(line.text);
            }
            self.player.read(line, &mut arguments, entries, survey)?;
        }
        Ok(true)
    }

    fn tick(&self) -> Option<Nanos> {
        Some(0)
    }

    fn sort_command(&self) -> String {
        r"grep -aoE '[0-9]+\.[0-9]{6} \[[0-9]+ .*' FILE | LC_ALL=C sort -s -n -k 1,1".to_owned()
    }

    fn has_wall_clock(&self) -> bool {
        true
    }
}

impl Player {
    #[inline]
    fn read<'a>(
        &mut self,
        line: Line<'a>,
        arguments: &mut Vec<&'a [u8]>,
        entries: &mut Vec<Entry>,
        survey: &mut Survey,
    ) -> Result<()> {
        let (number, text) = (line.number, line.text);
        let stamp = Stamp::find(text);
        // `OK` begins a capture, also in the middle of the line where another was cut off.
        let begins_capture = text.trim_ascii_end().ends_with(b"OK");
        if stamp.is_none() && time_in(text).is_none() && (line.complete || !is_time(text)) {
            if !begins_capture && !text.trim_ascii().is_empty() {
                survey.pass_over(number);
            } else if begins_capture && let Some((broken, _)) = self.broken.take() {
                survey.pass_over(broken);
            }
            return Ok(());
        }
        if let Some((number, cause)) = self.broken.take() {
            return Err(
                Error::input(format!("{cause}; correct or delete it")).at(format!("line {number}"))
            );
        }
        let read = stamp.ok_or_else(|| Error::input(NO_STAMP)).and_then(|stamp| {
            let (start, rest) = text.split_at_mut(stamp.end());
            split_arguments(rest, arguments).map(|()| (&start[stamp.client.clone()], stamp))
        });
        match read {
            Ok((client, stamp)) => {
                self.play(&stamp, client, arguments, number, entries, survey)
                    .map_err(|cause| cause.at(format!("line {number}")))?;
                if !line.complete {
                    survey.remark(
                        "its last line has no ending; if it was cut off, arguments may be missing",
                    );
                }
            }
            Err(_) if begins_capture => survey.pass_over(number),
            Err(cause) => self.broken = Some((number, cause)),
        }
        Ok(())
    }

    #[inline]
    fn play(
        &mut self,
        stamp: &Stamp,
        client: &[u8],
        arguments: &[&[u8]],
        place: u64,
        entries: &mut Vec<Entry>,
        survey: &mut Survey,
    ) -> Result<()> {
        if let Some(slots) = &mut self.slots {
            slots.check(client, arguments)?;
        }
        let at = stamp.micros.saturating_mul(MICROSECOND).min(NEVER - 1);
        let modelled = self.commands.read(at, stamp.db, arguments, &mut self.requests)?;
        let name = arguments.first().and_then(|name| Name::new(name));
        let name = name.filter(|name| modelled || is_known(name) || is_of_module(name));
        let mut counter = Some(survey.counter(name, modelled));
        for &(mut request) in &self.requests {
            if client == b"lua" {
                request.framing = Framing::SameCommand;
            }
            entries.push(Entry { request, place, size: None, counter: counter.take() });
        }
        self.requests.clear();
        self.has_commands = true;
        Ok(())
    }
}

/// Whether `text` is what is left of a line that was cut off in its stamp.
fn is_time(text: &[u8]) -> bool {
    text.iter().all(|byte| b"0123456789. [".contains(byte))
}
