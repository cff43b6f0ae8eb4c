//! The output of `redis-cli monitor`: `1700000000.000120 [0 10.0.0.5:50112] "GET" "user:1"`.

use super::Rows;
use super::cells::digits;
use super::commands::CommandReader;
use super::lines::{Lines, malformed};
use super::options::Rules;
use super::pacer::LONGEST_TRACE;
use super::refill::Refiller;
use super::survey::{Name, Survey};
use super::what_if::ttl_of;
use crate::command::{Framing, Request, Ttl};
use crate::units::{MICROSECOND, MILLISECOND, Nanos, UnixMillis};
use crate::workload::stream::Stream;
use crate::{Error, Result};

/// Values are written out in full, a byte taking up to four characters.
const LONGEST_LINE: usize = 256 << 20;

/// The time of the first command in `head`, if that is the start of a capture.
pub(super) fn first_time(head: &[u8]) -> Option<UnixMillis> {
    let mut lines = head.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
    let stamp = Stamp::read(lines.find(|line| !is_chatter(line))?)?;
    Some((stamp.micros / 1000) as UnixMillis)
}

/// Whether `redis-cli`, a prompt or a person wrote this line rather than the server.
fn is_chatter(line: &[u8]) -> bool {
    const STARTS: [&[u8]; 5] =
        [b"#", b"Warning: ", b"Error: Server closed", b"Error: Connection reset", b"^C"];
    matches!(line, b"" | b"OK" | b"+OK")
        || STARTS.iter().any(|start| line.starts_with(start))
        || line.to_ascii_lowercase().ends_with(b" monitor")
}

/// What stands before a line's arguments.
struct Stamp {
    micros: u64,
    db: u64,
    scripted: bool,
    /// Where the first argument's quote is.
    end: usize,
}

impl Stamp {
    #[inline]
    fn read(line: &[u8]) -> Option<Self> {
        let (seconds, rest) = cut(line.strip_prefix(b"+").unwrap_or(line), b'.')?;
        let (micros, rest) = rest.split_at_checked(6)?;
        let (db, client) = cut(rest.strip_prefix(b" [")?, b' ')?;
        // An IPv6 address or a socket's path may hold brackets of its own.
        let bracket = client.windows(3).position(|three| three == b"] \"")?;
        Some(Self {
            micros: digits(seconds).filter(|&it| it < 1 << 36)? * 1_000_000 + digits(micros)?,
            db: digits(db)?,
            scripted: &client[..bracket] == b"lua",
            end: line.len() - client.len() + bracket + 2,
        })
    }
}

#[inline]
fn cut(text: &[u8], at: u8) -> Option<(&[u8], &[u8])> {
    let place = text.iter().position(|&byte| byte == at)?;
    Some((&text[..place], &text[place + 1..]))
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
    refiller: Refiller,
    started: UnixMillis,
    /// Whether the run's wall clock is the capture's, so that absolute deadlines hold as they are.
    keeps_time: bool,
    last_micros: u64,
    at: Nanos,
}

impl Monitor {
    pub fn new(
        stream: Stream,
        started: UnixMillis,
        rules: &Rules,
        commands: CommandReader,
        refiller: Refiller,
        time_zero: Option<UnixMillis>,
    ) -> Self {
        let keeps_time = rules.speed == 1.0
            && rules.rate.is_none()
            && time_zero.is_none_or(|time_zero| time_zero <= started);
        let last_micros = started as u64 * 1000;
        let player = Player { commands, refiller, started, keeps_time, last_micros, at: 0 };
        Self { lines: Lines::new(stream, LONGEST_LINE), player }
    }
}

impl Rows for Monitor {
    fn read(&mut self, requests: &mut Vec<Request>, survey: &mut Survey) -> Result<bool> {
        let Some(block) = self.lines.block()? else { return Ok(false) };
        let mut arguments = Vec::new();
        for line in block {
            let indent = line.text.len() - line.text.trim_ascii_start().len();
            let text = &mut line.text[indent..];
            let read = match Stamp::read(text) {
                Some(stamp) => {
                    split_arguments(&mut text[stamp.end..], &mut arguments).map(|()| stamp)
                }
                None if is_chatter(text.trim_ascii_end()) => continue,
                None => Err(Error::input(
                    "it does not begin like `1700000000.000120 [0 client] \"GET\"`",
                )),
            };
            let (number, complete) = (line.number, line.complete);
            match read {
                Ok(stamp) => {
                    self.player.play(&stamp, &arguments, complete, requests, survey).or_else(
                        |cause| malformed(number, complete, cause).map(|cut| survey.remark(cut)),
                    )?
                }
                Err(cause) => survey.remark(malformed(number, complete, cause)?),
            }
        }
        Ok(true)
    }

    fn tick(&self) -> Option<Nanos> {
        Some(0)
    }

    fn started(&self) -> Option<UnixMillis> {
        Some(self.player.started)
    }
}

impl Player {
    fn play(
        &mut self,
        stamp: &Stamp,
        arguments: &[&[u8]],
        complete: bool,
        requests: &mut Vec<Request>,
        survey: &mut Survey,
    ) -> Result<()> {
        self.advance_to(stamp.micros, survey)?;
        let first = requests.len();
        let modelled = self.commands.read(self.at, stamp.db, arguments, requests)?;
        if !complete {
            survey
                .remark("its last line has no ending; if it was cut off, arguments may be missing");
        }
        survey.rows += 1;
        let counter = survey.counter(arguments.first().and_then(|name| Name::new(name)), modelled);
        survey.count(counter, 1);
        let now = (stamp.micros / 1000) as UnixMillis;
        let clocks_agree = self.keeps_time && now == self.started + (self.at / MILLISECOND) as i64;
        for request in &mut requests[first..] {
            if stamp.scripted {
                request.framing = Framing::SameCommand;
            }
            if !clocks_agree
                && let Some((ttl, _)) = ttl_of(&mut request.command)
                && let Ttl::At(deadline) = *ttl
            {
                *ttl = if deadline > now { Ttl::In(deadline - now) } else { Ttl::At(1) };
            }
            self.refiller.follow(request, None, now);
        }
        Ok(())
    }

    /// Lines are in the order that the server ran them, so an earlier time is a step of its clock.
    fn advance_to(&mut self, micros: u64, survey: &mut Survey) -> Result<()> {
        if micros < self.last_micros {
            survey.remark("its clock steps back; time goes on from the line before each step");
        }
        let passed = micros.saturating_sub(self.last_micros).saturating_mul(MICROSECOND);
        self.at = Some(self.at.saturating_add(passed))
            .filter(|&at| at <= LONGEST_TRACE)
            .ok_or_else(|| Error::input("its time is over 100 years after the first line's"))?;
        self.last_micros = micros;
        Ok(())
    }
}
