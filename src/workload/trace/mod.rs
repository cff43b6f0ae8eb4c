//! Reads traffic from trace files.
//!
//! A `FormatReader` writes requests into blocks, with the trace's own times. The `ReorderWindow`
//! sorts them, and the `Pacer` gives each its arrival. A block is passed from each to the next, and
//! copied only if its rows are out of order.
//!
//! The readers are `monitor` (with `commands`), `table` and `records`, and `detect` chooses one.

mod block;
mod commands;
mod detect;
mod lines;
mod monitor;
mod names;
mod options;
mod order;
mod pacer;
mod records;
mod refill;
mod search;
mod summary;
mod table;
mod unmodelled;
mod verbs;

pub(super) use commands::scripts::branches_before_first_command;
pub use commands::{CommandReader, Support};
pub(super) use monitor::{CapturedCommand, each_command, shown_name};
pub(crate) use options::DEFAULT_VALUE_SIZE;
pub use options::{Scalar, TraceOptions};
pub(crate) use refill::Refill;
pub(crate) use unmodelled::INCOMPLETE_REPLAY;

use self::block::RequestBlock;
use self::options::{Format, ParsedOptions, RefillRule};
use self::order::ReorderWindow;
use self::pacer::Pacer;
use self::refill::Refiller;
use self::summary::TraceSummary;
use super::{BATCH, Input, Keying, RequestSource};
use crate::command::{Call, Request};
use crate::engine::Setup;
use crate::units::{MILLISECOND, NEVER, Nanos, SECOND, Unit, UnixMillis};
use crate::{Error, Result};

/// One format's reader.
trait FormatReader: Send {
    /// Fills an empty block with the requests of the next rows, and says whether there were any
    /// rows left. Their times may have any origin that is a whole number of ticks.
    fn read(&mut self, block: &mut RequestBlock, summary: &mut TraceSummary) -> Result<bool>;

    /// The step of the trace's clock, over which rows that share a time are spread; none if the
    /// rows have no times.
    fn tick(&self) -> Option<Nanos>;

    /// A shell command that prints FILE in order of time.
    fn sort_command(&self) -> String;

    /// What the places of a block count.
    fn noun(&self) -> &'static str {
        "line"
    }

    /// One of those places, for a message.
    fn place(&self, place: u64) -> String {
        format!("{} {place}", self.noun())
    }

    /// As [`RequestSource::take_calls`].
    fn take_calls(&mut self, _requests: &mut [Request]) -> Vec<Call> {
        Vec::new()
    }

    /// Whether its times are those of a server's wall clock.
    fn has_wall_clock(&self) -> bool {
        false
    }
}

/// What a trace's reader must know of the run that plays it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Replay {
    /// The seed of the run.
    pub seed: u64,
    /// When the dump that the trace continues was written.
    pub time_zero: Option<UnixMillis>,
    /// The end of the run, if the trace does not set it.
    pub duration: Option<Nanos>,
    /// Whether a cluster serves it.
    pub clustered: bool,
    /// Whether its keys have patterns, whose refills can be learnt.
    pub has_patterns: bool,
}

/// What the start of a trace tells of it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct TraceKind {
    /// Whether it is the output of MONITOR.
    pub is_capture: bool,
    /// Whether its refills are rows of its own, and are to be learnt.
    pub shows_refills: bool,
}

impl TraceKind {
    /// Leaves a pipe to be read whole. Faults are left for that reading to report.
    pub fn of(input: &Input, options: &TraceOptions, keying: Keying, replay: Replay) -> Self {
        let open = || {
            let head = input.head(1 << 20, Default::default());
            detect::open(&head, &ParsedOptions::new(options)?, keying, replay)
        };
        open().map_or(Self::default(), |(_, summary, _)| Self {
            is_capture: summary.format == Format::Monitor,
            shows_refills: summary.refill == RefillRule::Learned,
        })
    }
}

/// Streams the requests of a trace.
pub struct TraceReader {
    input: Input,
    order: ReorderWindow,
    pacer: Pacer,
    refiller: Refiller,
    summary: TraceSummary,
    started: UnixMillis,
    /// By how much it begins before time zero.
    early_by: Nanos,
    end: Nanos,
    /// The arrival and place of the last request played.
    last: (Nanos, u64),
    /// The place of the first request that came after the end.
    cut: Option<u64>,
    /// What is left of a block that is too long for one batch.
    surplus: std::vec::IntoIter<Request>,
}

impl TraceReader {
    /// Starts to read all of `input` for one server. `time_zero` is as in [`Replay`].
    pub fn open(
        input: &Input,
        options: &TraceOptions,
        keying: Keying,
        seed: u64,
        time_zero: Option<UnixMillis>,
    ) -> Result<Self> {
        Self::open_for(input, options, keying, Replay { seed, time_zero, ..Replay::default() })
    }

    /// Starts to read `input` for this run.
    pub fn open_for(
        input: &Input,
        options: &TraceOptions,
        keying: Keying,
        replay: Replay,
    ) -> Result<Self> {
        let (options, placed) = (ParsedOptions::new(options)?, |error: Error| error.at(input));
        let (rows, mut summary, refiller) = detect::open(input, &options, keying, replay)?;
        let by_time = rows.tick().is_some() && options.rate.is_none();
        let mut order = ReorderWindow::new(rows, by_time);
        let first = order.peek(&mut summary).map_err(placed)?;
        let first = first.ok_or_else(|| placed(detect::refusal("it holds no requests")))?;
        let own = order.rows.has_wall_clock().then_some((first / MILLISECOND) as UnixMillis);
        let started = replay.time_zero.or(own).unwrap_or(Setup::MIDNIGHT);
        let lead_ms = own.map(|own| own - started);
        Ok(Self {
            input: input.clone(),
            pacer: Pacer::new(&options, order.rows.tick(), first, lead_ms, &mut summary),
            order,
            refiller,
            summary,
            started,
            early_by: lead_ms.unwrap_or(0).min(0).unsigned_abs().saturating_mul(MILLISECOND),
            end: replay.duration.unwrap_or(NEVER),
            last: (0, 0),
            cut: None,
            surplus: Vec::new().into_iter(),
        })
    }

    /// The wall clock at time zero, for [`Setup::started`].
    pub fn started(&self) -> UnixMillis {
        self.started
    }

    /// Whether its times are those of a server's clock.
    pub(crate) fn has_wall_clock(&self) -> bool {
        self.order.rows.has_wall_clock()
    }

    /// By how much it begins before the dump was written.
    pub(crate) fn begins_early_by(&self) -> Nanos {
        self.early_by
    }

    /// As [`TraceKind::shows_refills`].
    pub(crate) fn shows_refills(&self) -> bool {
        self.summary.refill == RefillRule::Learned
    }

    /// Whether it has reached the end of the run before its own.
    pub(crate) fn is_cut(&self) -> bool {
        self.cut.is_some()
    }

    /// Reads on to the end of the trace or of the run, and shows `visit` each request.
    pub(crate) fn read_to_end(&mut self, mut visit: impl FnMut(&Request)) -> Result<()> {
        let mut batch = Vec::new();
        loop {
            self.fill(&mut batch)?;
            if batch.is_empty() {
                return Ok(());
            }
            // Calls that are not taken would pile up.
            self.take_calls(&mut batch);
            batch.iter().for_each(&mut visit);
            batch.clear();
        }
    }

    /// What it has understood so far, a sentence to a line.
    pub fn describe(&self) -> Vec<String> {
        let span = self.last.0.saturating_sub(self.pacer.lead());
        let mut lines = self.summary.describe(&self.input, span, self.cut.is_none());
        if let Some(place) = self.cut {
            let end = Unit::Seconds.show(self.end as f64 / SECOND as f64);
            let place = self.order.rows.place(place);
            let cut = format!(
                "the trace was cut at {end} by `duration`: it is not played from {place} on"
            );
            lines.insert(1, cut);
        }
        lines
    }

    /// The next block, ready to be played; none at the end of the trace or of the run.
    fn next_block(&mut self) -> Result<Option<RequestBlock>> {
        if self.cut.is_some() {
            return Ok(None);
        }
        let block = self.pacer.next(&mut self.order, &mut self.summary);
        let Some(mut block) = block.map_err(|error| error.at(&self.input))? else {
            return Ok(None);
        };
        let in_time = block.requests.partition_point(|request| request.at < self.end);
        self.cut = block.places.get(in_time).copied();
        block.truncate(in_time);
        let Some(last) = block.requests.last() else { return Ok(None) };

        let places = &block.places;
        let further_rows =
            places.iter().zip(&places[1..]).filter(|(one, next)| one != next).count();
        self.summary.rows += u64::from(places[0] != self.last.1) + further_rows as u64;
        self.last = (last.at, places[in_time - 1]);
        block.details.iter().filter_map(|it| it.command).for_each(|it| self.summary.count(it));
        self.refiller.apply(&mut block, self.started);
        Ok(Some(block))
    }
}

impl RequestSource for TraceReader {
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()> {
        if self.surplus.len() == 0
            && let Some(mut block) = self.next_block()?
        {
            if block.len() > 2 * BATCH {
                self.surplus = block.requests.into_iter();
            } else {
                if batch.is_empty() {
                    std::mem::swap(batch, &mut block.requests);
                } else {
                    batch.append(&mut block.requests);
                }
                self.order.recycle(block);
            }
        }
        batch.extend(self.surplus.by_ref().take(BATCH));
        Ok(())
    }

    fn take_calls(&mut self, requests: &mut [Request]) -> Vec<Call> {
        self.order.rows.take_calls(requests)
    }
}
