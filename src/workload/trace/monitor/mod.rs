//! The output of `redis-cli monitor`: `1700000000.000120 [0 10.0.0.5:50112] "GET" "user:1"`.

mod line_prefix;
pub(super) mod merged;
mod slots;

use std::io::{BufRead, BufReader, Read};

use self::line_prefix::{ESCAPE, LinePrefix, time_in, without_escape_codes};
use self::slots::CrossSlotCheck;
use super::FormatReader;
use super::block::{RequestBlock, RowDetails};
use super::commands::CommandReader;
use super::lines::{Line, Lines, malformed};
use super::names::{is_known, is_of_module};
use super::search::find_near;
use super::summary::{CommandId, CommandName, SentCommand, TraceSummary};
use super::unmodelled::{Handling, can_touch_keys};
use crate::command::{Call, Command, CommandSpec, Effect, Request};
use crate::units::{MICROSECOND, NEVER, Nanos};
use crate::workload::stream::{Stream, read_failure};
use crate::{Error, Result};

/// Values are written out in full, a byte taking up to four characters.
const LONGEST_LINE: usize = 256 << 20;

const NO_PREFIX: &str = "it is not like `1700000000.000120 [0 client] \"GET\"`";

/// Whether `head` has a line of a capture.
pub(super) fn recognises(head: &[u8]) -> bool {
    let mut lines = head.split(|byte| b"\r\n".contains(byte));
    lines.any(|line| LinePrefix::find(without_escape_codes(&mut line.to_vec())).is_some())
}

/// One line of a capture.
pub(crate) struct CapturedCommand<'a> {
    /// Its Unix time.
    pub micros: u64,
    pub db: u64,
    pub client: &'a [u8],
    pub words: &'a [&'a [u8]],
}

/// Visits the commands in what a server has sent to a monitor, and passes over all else.
pub(crate) fn each_command(
    capture: impl Read,
    mut visit: impl FnMut(CapturedCommand) -> Result<()>,
) -> Result<()> {
    let (mut capture, mut line) = (BufReader::new(capture), Vec::new());
    loop {
        line.clear();
        let mut limited = capture.by_ref().take(LONGEST_LINE as u64);
        if limited.read_until(b'\n', &mut line).map_err(read_failure)? == 0 {
            return Ok(());
        }
        if !line.ends_with(b"\n") {
            capture.skip_until(b'\n').map_err(read_failure)?;
        } else if let Some(prefix) = LinePrefix::find(&line) {
            let ((start, rest), mut words) = (line.split_at_mut(prefix.end()), Vec::new());
            if split_arguments(rest, &mut words).is_ok() {
                let LinePrefix { micros, db, client } = prefix;
                visit(CapturedCommand { micros, db, client: &start[client], words: &words })?;
            }
        }
    }
}

/// The name of a command in capitals, if it is one that may be shown.
pub(crate) fn shown_name(spelling: &[u8]) -> Option<String> {
    command_name(spelling).map(|name| name.to_string())
}

fn command_name(spelling: &[u8]) -> Option<CommandName> {
    CommandName::new(spelling).filter(|name| is_known(name) || is_of_module(name))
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
        let plain = find_near(b'"', b'\\', &text[read..])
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
pub(super) struct MonitorReader {
    lines: Lines,
    parser: LineParser,
}

/// Makes requests of a capture's lines.
struct LineParser {
    commands: CommandReader,
    /// Only for a cluster.
    slots: Option<CrossSlotCheck>,
    /// The first few commands as the capture spells them, to save looking each one up again.
    spellings: Vec<(Vec<u8>, (CommandId, Handling))>,
    has_commands: bool,
    /// A line that could not be read, and why. If no command follows, the capture stopped in it.
    broken: Option<(u64, Error)>,
}

impl MonitorReader {
    pub fn new(stream: Stream, commands: CommandReader, clustered: bool) -> Self {
        let slots = clustered.then(CrossSlotCheck::default);
        let parser = LineParser {
            commands,
            slots,
            spellings: Vec::new(),
            has_commands: false,
            broken: None,
        };
        Self { lines: Lines::new(stream, LONGEST_LINE), parser }
    }
}

impl FormatReader for MonitorReader {
    fn read(&mut self, block: &mut RequestBlock, summary: &mut TraceSummary) -> Result<bool> {
        let Some(lines) = self.lines.block()? else {
            if let Some((number, cause)) = self.parser.broken.take() {
                summary.remark(malformed(number, !self.parser.has_commands, cause)?);
            }
            return match summary.first_passed_over() {
                Some(number) if !self.parser.has_commands => {
                    Err(Error::input(format!("line {number}: {NO_PREFIX}, nor is any other")))
                }
                _ => Ok(false),
            };
        };
        let mut arguments = Vec::new();
        let has_escape_codes = lines.holds(ESCAPE);
        for mut line in lines {
            if has_escape_codes {
                line.text = without_escape_codes(line.text);
            }
            self.parser.read(line, &mut arguments, block, summary)?;
        }
        if self.parser.commands.has_restored_writes() {
            summary.remark(
                "some scripts lack their usual write, as on a full server; it is played all the same",
            );
        }
        Ok(true)
    }

    fn tick(&self) -> Option<Nanos> {
        Some(0)
    }

    fn sort_command(&self) -> String {
        r"grep -aoE '[0-9]+\.[0-9]{6} \[[0-9]+ .*' FILE | LC_ALL=C sort -s -n -k 1,1".to_owned()
    }

    fn take_calls(&mut self, requests: &mut [Request]) -> Vec<Call> {
        self.parser.commands.take_calls(requests)
    }

    fn has_wall_clock(&self) -> bool {
        true
    }
}

impl LineParser {
    #[inline]
    fn read<'a>(
        &mut self,
        line: Line<'a>,
        arguments: &mut Vec<&'a [u8]>,
        block: &mut RequestBlock,
        summary: &mut TraceSummary,
    ) -> Result<()> {
        let (number, text) = (line.number, line.text);
        let prefix = LinePrefix::find(text);
        // `OK` begins a capture, also in the middle of the line where another was cut off.
        let begins_capture = text.trim_ascii_end().ends_with(b"OK");
        if prefix.is_none() && time_in(text).is_none() && (line.complete || !is_time(text)) {
            if !begins_capture && !text.trim_ascii().is_empty() {
                summary.pass_over(number);
            } else if begins_capture && let Some((broken, _)) = self.broken.take() {
                summary.pass_over(broken);
            }
            return Ok(());
        }
        if let Some((number, cause)) = self.broken.take() {
            return Err(
                Error::input(format!("{cause}; correct or delete it")).at(format!("line {number}"))
            );
        }
        let read = prefix.ok_or_else(|| Error::input(NO_PREFIX)).and_then(|prefix| {
            let (start, rest) = text.split_at_mut(prefix.end());
            split_arguments(rest, arguments).map(|()| (&start[prefix.client.clone()], prefix))
        });
        match read {
            Ok((client, prefix)) => {
                self.add_requests(&prefix, client, arguments, number, block, summary)
                    .map_err(|cause| cause.at(format!("line {number}")))?;
                if !line.complete {
                    summary.remark(
                        "its last line has no ending; if it was cut off, arguments may be missing",
                    );
                }
            }
            Err(_) if begins_capture => summary.pass_over(number),
            Err(cause) => self.broken = Some((number, cause)),
        }
        Ok(())
    }

    #[inline]
    fn add_requests(
        &mut self,
        prefix: &LinePrefix,
        client: &[u8],
        arguments: &[&[u8]],
        place: u64,
        block: &mut RequestBlock,
        summary: &mut TraceSummary,
    ) -> Result<()> {
        if let Some(slots) = &mut self.slots {
            slots.check(client, arguments)?;
        }
        let at = prefix.micros.saturating_mul(MICROSECOND).min(NEVER - 1);
        let first = block.len();
        self.commands.read(at, prefix.db, client, arguments, &mut block.requests)?;
        let spelling = arguments.first().copied().unwrap_or_default();
        let (id, mut handling) = self.identify(spelling, summary);
        if matches!(block.requests[first..], [.., Request { command: Command::Other, .. }])
            && can_touch_keys(arguments)
        {
            handling = Handling::Unmodelled;
        }
        let bytes = arguments.iter().map(|argument| argument.len() as u32).sum();
        let mut sent = Some(SentCommand { id, handling, bytes });
        for _ in first..block.len() {
            block.places.push(place);
            block.details.push(RowDetails { size: None, command: sent.take() });
        }
        self.has_commands = true;
        Ok(())
    }

    #[inline]
    fn identify(&mut self, spelling: &[u8], summary: &mut TraceSummary) -> (CommandId, Handling) {
        const MOST_KEPT: usize = 32;
        if let Some(&(_, id)) = self.spellings.iter().find(|(it, _)| it.iter().eq(spelling)) {
            return id;
        }
        let name = command_name(spelling);
        let writes = CommandSpec::named(spelling).is_some_and(|spec| spec.effect != Effect::Reads);
        let id =
            (summary.command_id(name), if writes { Handling::Write } else { Handling::NoWrite });
        if name.is_some() && self.spellings.len() < MOST_KEPT {
            self.spellings.push((spelling.to_vec(), id));
        }
        id
    }
}

/// Whether `text` is what is left of a line that was cut off in its prefix.
fn is_time(text: &[u8]) -> bool {
    text.iter().all(|byte| b"0123456789. [".contains(byte))
}
