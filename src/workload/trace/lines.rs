//! Cuts a stream into lines, in place.

use super::search::find_near;
use crate::units::Unit;
use crate::workload::stream::{Stream, read_block};
use crate::{Error, Result};

const BLOCK: usize = 128 << 10;

/// The lines of a stream. They end in LF, CRLF or CR.
pub(super) struct Lines {
    stream: Stream,
    longest: usize,
    buffer: Vec<u8>,
    /// `buffer[place.offset..whole]` holds whole lines, and `buffer[whole..filled]` part of one.
    whole: usize,
    filled: usize,
    place: Position,
}

#[derive(Default)]
struct Position {
    offset: usize,
    lines: u64,
}

/// Some of the lines.
pub(super) struct LineBlock<'a> {
    rest: &'a mut [u8],
    place: &'a mut Position,
}

/// One line, without its ending.
pub(super) struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    pub text: &'a mut [u8],
    /// False if the stream ended in the middle of it.
    pub complete: bool,
}

impl Lines {
    /// A line of more than `longest` bytes is an error.
    pub fn new(stream: Stream, longest: usize) -> Self {
        Self {
            stream,
            longest,
            buffer: Vec::new(),
            whole: 0,
            filled: 0,
            place: Position::default(),
        }
    }

    /// The next lines, if there are any. Those not taken from it come again.
    pub fn block(&mut self) -> Result<Option<LineBlock<'_>>> {
        if self.place.offset == self.whole {
            self.read_on()?;
        }
        let rest = &mut self.buffer[self.place.offset..self.whole];
        Ok((!rest.is_empty()).then_some(LineBlock { rest, place: &mut self.place }))
    }

    fn read_on(&mut self) -> Result<()> {
        self.buffer.copy_within(self.whole..self.filled, 0);
        self.filled -= self.whole;
        (self.whole, self.place.offset) = (0, 0);
        while self.whole == 0 {
            if self.filled > self.longest {
                let limit = Unit::Bytes.show(self.longest as f64);
                let line = self.place.lines + 1;
                return Err(Error::input(format!(
                    "line {line} is longer than the limit of {limit}"
                )));
            }
            let searched = self.filled.saturating_sub(1);
            let count = read_block(&mut self.stream, &mut self.buffer, self.filled, BLOCK)?;
            self.filled += count;
            if count == 0 {
                self.whole = self.filled;
                break;
            }
            // A CR at the very end may be half of a CRLF.
            let fresh = &self.buffer[searched..self.filled];
            let ending = memchr::memrchr2(b'\n', b'\r', fresh.strip_suffix(b"\r").unwrap_or(fresh));
            self.whole = ending.map_or(0, |ending| searched + ending + 1);
        }
        Ok(())
    }
}

impl LineBlock<'_> {
    /// Whether any of the lines has this byte.
    pub fn holds(&self, byte: u8) -> bool {
        memchr::memchr(byte, self.rest).is_some()
    }
}

impl<'a> Iterator for LineBlock<'a> {
    type Item = Line<'a>;

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        let all = Some(std::mem::take(&mut self.rest)).filter(|all| !all.is_empty())?;
        let length = find_near(b'\n', b'\r', all).unwrap_or(all.len());
        let ending = match all[length..] {
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        let (line, rest) = all.split_at_mut(length + ending);
        self.rest = rest;
        self.place.offset += line.len();
        self.place.lines += 1;
        Some(Line { number: self.place.lines, text: &mut line[..length], complete: ending > 0 })
    }
}

/// What becomes of a line that cannot be read: a remark if the capture stopped in it, else an error.
pub(super) fn malformed(number: u64, complete: bool, cause: Error) -> Result<String> {
    if complete {
        return Err(cause.at(format!("line {number}")));
    }
    Ok(format!("it is cut off in line {number}, and is played up to there"))
}
