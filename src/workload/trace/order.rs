//! Puts a trace's rows in order of time, and refuses times that cannot be meant.

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::FormatReader;
use super::block::RequestBlock;
use super::summary::TraceSummary;
use crate::units::{DAY, MINUTE, NEVER, Nanos, SECOND, Unit};
use crate::workload::BATCH;
use crate::{Error, Result};

/// A request waits for earlier ones until this many have been read after it.
const FEWEST_WAITING: usize = 50_000;
/// In a busy trace it also waits for this much of the trace's time, up to `MOST_WAITING`.
const WAIT: Nanos = 2 * SECOND;
const MOST_WAITING: usize = 1_000_000;
const LONGEST_GAP: Nanos = 365 * DAY;
/// A block that has grown beyond this many requests is freed rather than used again.
const LARGEST_SPARE: usize = 8 * BATCH;
/// Sorting makes new blocks, which must not pile up.
const MOST_SPARE: usize = MOST_WAITING / BATCH;

/// Reads ahead, and hands out requests by their times. Those with one time keep their order.
pub(super) struct ReorderWindow {
    pub rows: Box<dyn FormatReader>,
    /// False if the rows have no times, or their times are set aside.
    by_time: bool,
    /// Blocks as they were read, none of them empty. Only disorder makes it copy them.
    waiting: VecDeque<RequestBlock>,
    /// Empty blocks to read into.
    spare: Vec<RequestBlock>,
    read: usize,
    released: usize,
    latest: Nanos,
    /// The earliest time that came behind a later one since the last sort.
    earliest_late: Nanos,
    first: Option<Nanos>,
    /// The time and place of the last request handed out.
    last: Option<(Nanos, u64)>,
    ended: bool,
}

impl ReorderWindow {
    pub fn new(rows: Box<dyn FormatReader>, by_time: bool) -> Self {
        Self {
            rows,
            by_time,
            waiting: VecDeque::new(),
            spare: Vec::new(),
            read: 0,
            released: 0,
            latest: 0,
            earliest_late: NEVER,
            first: None,
            last: None,
            ended: false,
        }
    }

    /// The time of the next request, if there is one.
    pub fn peek(&mut self, summary: &mut TraceSummary) -> Result<Option<Nanos>> {
        loop {
            while !self.ended && !self.has_waited() {
                self.read_block(summary)?;
            }
            match self.waiting.front() {
                Some(block) if self.earliest_late <= block.last_time() => self.sort(summary)?,
                block => return Ok(block.map(RequestBlock::first_time)),
            }
        }
    }

    /// The next block, if there are any left.
    pub fn next(&mut self, summary: &mut TraceSummary) -> Result<Option<RequestBlock>> {
        self.peek(summary)?;
        let Some(block) = self.waiting.pop_front() else { return Ok(None) };
        if self.by_time {
            self.check_gaps(&block)?;
        }
        self.released += block.len();
        self.last = block.places.last().map(|&place| (block.last_time(), place));
        Ok(Some(block))
    }

    /// Takes back a block that has been played, to use its memory again.
    pub fn recycle(&mut self, mut block: RequestBlock) {
        if block.places.capacity() <= LARGEST_SPARE && self.spare.len() < MOST_SPARE {
            block.truncate(0);
            self.spare.push(block);
        }
    }

    fn has_waited(&self) -> bool {
        self.waiting.front().is_some_and(|block| {
            let behind = self.read - self.released - block.len();
            let is_old = self.latest.saturating_sub(block.last_time()) > WAIT;
            !self.by_time || behind >= if is_old { FEWEST_WAITING } else { MOST_WAITING }
        })
    }

    fn read_block(&mut self, summary: &mut TraceSummary) -> Result<()> {
        let mut block = self.spare.pop().unwrap_or_default();
        self.ended = !self.rows.read(&mut block, summary)?;
        block.index_times();
        let mut index = 0;
        for &(at, count) in if self.by_time { &block.times[..] } else { &[] } {
            if at >= self.latest {
                self.latest = at;
            } else if let Some((_, place)) = self.last.filter(|&(released, _)| at < released) {
                let (place, late) = (self.rows.place(place), self.rows.place(block.places[index]));
                return Err(self.unsorted(format!(
                    "{late}: its time is before that of {place}, too far up to put \
                     them in order. If that time is wrong, correct or delete the row. If the file \
                     is joined from several, reversed or sorted by key"
                )));
            } else {
                self.earliest_late = self.earliest_late.min(at);
            }
            index += count;
        }
        self.read += block.len();
        self.waiting.extend(Some(block).filter(|block| !block.is_empty()));
        Ok(())
    }

    fn sort(&mut self, summary: &mut TraceSummary) -> Result<()> {
        let mut all = Vec::with_capacity(self.read - self.released);
        self.waiting.drain(..).for_each(|block| all.extend(block.entries()));
        let is_whole = self.ended && self.released == 0;
        if is_whole && all.is_sorted_by_key(|entry| Reverse(entry.request.at)) {
            all.sort_by_key(|entry| Reverse(entry.place));
            summary.remark("its newest row comes first, so it is played from the last row up");
        } else {
            all.sort_by_key(|entry| entry.request.at);
            summary.remark("some rows were out of order, and are played in order of time");
        }
        self.waiting.extend(all.chunks(BATCH).map(RequestBlock::from));
        self.earliest_late = NEVER;
        Ok(())
    }

    fn unsorted(&self, cause: String) -> Error {
        Error::input(format!("{cause}, sort it by time:\n  {} > sorted", self.rows.sort_command()))
    }

    /// Refuses a gap of over a year, and one that sets a few rows far apart from all the others.
    fn check_gaps(&mut self, block: &RequestBlock) -> Result<()> {
        let mut before = self.last.unwrap_or((block.first_time(), block.places[0]));
        let span = self.latest - *self.first.get_or_insert(before.0);
        if block.last_time() - before.0 <= MINUTE {
            return Ok(());
        }
        for (entry, earlier) in block.entries().zip(self.released..) {
            let (gap, later) = (entry.request.at - before.0, self.read - earlier);
            // A row that is in its place in the file is more likely to be meant.
            let credible = if entry.place < before.1 { MINUTE } else { 7 * DAY };
            let are_few = earlier.min(later) * 50 <= self.read;
            if gap > LONGEST_GAP || (gap > credible && are_few && gap / 100 > span - gap) {
                let (stray, side, other) = match earlier <= later {
                    true => (before.1, "before", entry.place),
                    false => (entry.place, "after", before.1),
                };
                let (stray, other) = (self.rows.place(stray), self.rows.place(other));
                let gap = Unit::Seconds.show((gap / SECOND) as f64);
                return Err(Error::input(format!(
                    "{stray}: its time is {gap} {side} that of {other}, with nothing \
                     between them. Correct or delete the row, or ignore the times with --rate"
                )));
            }
            before = (entry.request.at, entry.place);
        }
        Ok(())
    }
}
