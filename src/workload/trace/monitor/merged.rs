//! Merges the captures of several nodes by time.
//!
//! Each has a reader of its own, so one node's scripts and transactions never take in another's lines.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::{MonitorReader, recognises};
use crate::command::{Call, Command, Framing, Request};
use crate::units::{Nanos, SECOND, Unit};
use crate::workload::call_store::CallStore;
use crate::workload::stream::{as_text, peek, read_failure};
use crate::workload::trace::block::{RequestBlock, RowRequest};
use crate::workload::trace::commands::CommandReader;
use crate::workload::trace::summary::TraceSummary;
use crate::workload::trace::{FormatReader, Replay, detect};
use crate::workload::{BATCH, Input, Keying};
use crate::{Error, Result};

/// A place is the position of a capture, then this many bits for the line.
const LINE_BITS: u32 = 48;
/// A capture with this many commands shows by its first and last when it was running.
const BUSY: u64 = 1000;

pub(in crate::workload::trace) struct MergedCaptures {
    captures: Vec<Capture>,
    /// The time of each capture's next command, with its position. None until the first read.
    next: Option<BinaryHeap<Reverse<(Nanos, usize)>>>,
    calls: CallStore,
    clustered: bool,
}

struct Capture {
    input: Input,
    reader: MonitorReader,
    has_ended: bool,
    waiting: VecDeque<RowRequest>,
    commands: u64,
    span: (Nanos, Nanos),
}

impl MergedCaptures {
    pub fn open(inputs: &[Input], keying: &Keying, replay: Replay) -> Result<Self> {
        let mut captures = Vec::new();
        for input in inputs {
            let (head, stream) = peek(as_text(input.open()?), detect::HEAD)
                .map_err(|cause| read_failure(cause).at(input))?;
            // An idle node's capture is empty.
            if matches!(head.trim_ascii(), b"" | b"OK") {
                continue;
            } else if !recognises(&head) {
                let cause = "it is not the output of MONITOR, and only such captures are merged; \
                             join other traces into one file, in order of time";
                return Err(Error::input(cause).at(input));
            }
            let commands = CommandReader::new(keying.clone());
            captures.push(Capture {
                input: input.clone(),
                reader: MonitorReader::new(stream, commands, replay.clustered),
                has_ended: false,
                waiting: VecDeque::new(),
                commands: 0,
                span: (0, 0),
            });
        }
        Ok(Self { captures, next: None, calls: CallStore::default(), clustered: replay.clustered })
    }

    /// A node whose capture covers a part of the time would seem idle for the rest.
    fn check_spans(&self, summary: &mut TraceSummary) -> Result<()> {
        let busy = || self.captures.iter().filter(|it| it.commands >= BUSY && self.clustered);
        let length = |it: &&Capture| it.span.1.saturating_sub(it.span.0);
        let Some(shortest) = busy().min_by_key(length) else { return Ok(()) };
        let first = busy().map(|it| it.span.0).min().unwrap_or(0);
        let whole = busy().map(|it| it.span.1).max().unwrap_or(0).saturating_sub(first);
        let show = |span| Unit::Seconds.show(span as f64 / SECOND as f64);
        let (input, own) = (&shortest.input, length(&shortest));
        let covers = format!("{input} covers only {} of the {}", show(own), show(whole));
        if own <= whole / 2 && whole > SECOND {
            return Err(Error::input(format!(
                "{covers} that they span, so its node would seem idle for the rest; run MONITOR on \
                 all nodes at the same time"
            )));
        } else if own < whole / 10 * 9 {
            summary.remark(format!("{covers}, and its node is idle for the rest"));
        }
        Ok(())
    }
}

impl Capture {
    /// Its next request, if there is one.
    fn peek(
        &mut self,
        calls: &mut CallStore,
        summary: &mut TraceSummary,
    ) -> Result<Option<&Request>> {
        while self.waiting.is_empty() && !self.has_ended {
            let mut block = RequestBlock::default();
            summary.file = Some(self.input.to_string());
            let read = self.reader.read(&mut block, summary);
            summary.file = None;
            self.has_ended = !read.map_err(|error| error.at(&self.input))?;
            let taken = self.reader.take_calls(&mut block.requests);
            let callers =
                block.requests.iter_mut().filter(|it| matches!(it.command, Command::Call(_)));
            callers.zip(taken).for_each(|(request, call)| request.command = calls.add(call));
            self.waiting.extend(block.entries());
        }
        Ok(self.waiting.front().map(|entry| &entry.request))
    }
}

impl FormatReader for MergedCaptures {
    fn read(&mut self, block: &mut RequestBlock, summary: &mut TraceSummary) -> Result<bool> {
        let Self { captures, next, calls, .. } = self;
        if next.is_none() {
            let next = next.insert(BinaryHeap::new());
            for (position, capture) in captures.iter_mut().enumerate() {
                next.extend(capture.peek(calls, summary)?.map(|it| Reverse((it.at, position))));
            }
        }
        let next = next.get_or_insert_default();
        while block.len() < BATCH
            && let Some(Reverse((at, position))) = next.pop()
        {
            let capture = &mut captures[position];
            capture.span = (if capture.commands == 0 { at } else { capture.span.0 }, at);
            capture.commands += 1;
            // A script's commands take its time, so that nothing comes between them.
            while let Some(mut entry) = capture.waiting.pop_front() {
                entry.request.at = at;
                entry.place |= (position as u64) << LINE_BITS;
                block.push(entry);
                let following = capture.peek(calls, summary)?;
                if let Some(request) = following.filter(|it| it.framing != Framing::SameCommand) {
                    next.push(Reverse((request.at, position)));
                    break;
                }
            }
        }
        if block.is_empty() {
            self.check_spans(summary)?;
        }
        Ok(!block.is_empty())
    }

    fn tick(&self) -> Option<Nanos> {
        Some(0)
    }

    fn sort_command(&self) -> String {
        self.captures.first().map(|it| it.reader.sort_command()).unwrap_or_default()
    }

    fn place(&self, place: u64) -> String {
        let capture = &self.captures[(place >> LINE_BITS) as usize];
        format!("line {} of {}", place % (1 << LINE_BITS), capture.input)
    }

    fn take_calls(&mut self, requests: &mut [Request]) -> Vec<Call> {
        self.calls.take(requests)
    }

    fn has_wall_clock(&self) -> bool {
        true
    }
}
