//! Reads traffic from trace files.
//!
//! A format's `Rows` make requests stamped with the trace's own times. `Order` sorts them,
//! the `Pacer` gives each its arrival, and `WhatIf` changes what the user asked to change.

mod arguments;
mod cells;
mod clock;
mod columns;
mod commands;
mod detect;
mod layout;
mod lines;
mod members;
mod monitor;
mod names;
mod options;
mod oracle;
mod order;
mod pacer;
mod refill;
mod row;
mod shapes;
mod slots;
mod stamp;
mod survey;
mod table;
mod verbs;
mod what_if;

pub use commands::CommandReader;
pub use options::{Scalar, TraceOptions};

use self::options::Rules;
use self::order::Order;
use self::pacer::Pacer;
use self::refill::Refiller;
use self::survey::{Counter, Survey};
use self::what_if::WhatIf;
use super::{Input, Keying, RequestSource};
use crate::command::Request;
use crate::engine::Setup;
use crate::units::{MILLISECOND, NEVER, Nanos, SECOND, Unit, UnixMillis};
use crate::{Error, Result};

/// A request, and what is known of its row.
#[derive(Clone, Copy)]
struct Entry {
    request: Request,
    /// The number of its line or record.
    place: u64,
    /// The size in its row, for a refill.
    size: Option<u32>,
    /// Where it is counted once it is played.
    counter: Option<Counter>,
}

/// One format's reader.
trait Rows: Send {
    /// Appends the requests of the next rows, if there are any rows left. Their times may have any
    /// origin that is a whole number of ticks.
    fn read(&mut self, entries: &mut Vec<Entry>, survey: &mut Survey) -> Result<bool>;

    /// The step of the trace's clock, over which rows that share a time are spread; none if the
    /// rows have no times.
    fn tick(&self) -> Option<Nanos>;

    /// A shell command that prints FILE in order of time.
    fn sort_command(&self) -> String;

    /// What an [`Entry::place`] counts.
    fn noun(&self) -> &'static str {
        "line"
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
}

/// Streams the requests of a trace.
pub struct TraceReader {
    input: Input,
    order: Order,
    pacer: Pacer,
    refiller: Refiller,
    what_if: WhatIf,
    survey: Survey,
    started: UnixMillis,
    end: Nanos,
    /// The arrival and place of the last request played.
    last: (Nanos, u64),
    /// The place of the first request that came after the end.
    cut: Option<u64>,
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
        let (rules, placed) = (Rules::new(options)?, |error: Error| error.at(input));
        let (rows, mut survey, refiller) =
            detect::open(input.open()?, &rules, keying, replay).map_err(placed)?;
        let by_time = rows.tick().is_some() && rules.rate.is_none();
        let mut order = Order::new(rows, by_time);
        let first = order.peek(&mut survey).map_err(placed)?;
        let first = first.ok_or_else(|| placed(detect::refusal("it holds no requests")))?;
        let own = order.rows.has_wall_clock().then_some((first / MILLISECOND) as UnixMillis);
        let started = replay.time_zero.or(own).unwrap_or(Setup::MIDNIGHT);
        let lead_ms = own.map(|own| own - started);
        Ok(Self {
            input: input.clone(),
            pacer: Pacer::new(&rules, order.rows.tick(), first, lead_ms, &mut survey),
            order,
            refiller,
            what_if: WhatIf::new(&rules, replay.seed, started),
            survey,
            started,
            end: replay.duration.unwrap_or(NEVER),
            last: (0, 0),
            cut: None,
        })
    }

    /// The wall clock at time zero, for [`Setup::started`].
    pub fn started(&self) -> UnixMillis {
        self.started
    }

    /// What it has understood so far, a sentence to a line.
    pub fn describe(&self) -> Vec<String> {
        let span = self.last.0.saturating_sub(self.pacer.lead());
        let mut lines = self.survey.describe(&self.input, span, self.cut.is_none());
        if let Some(place) = self.cut {
            let end = Unit::Seconds.show(self.end as f64 / SECOND as f64);
            let noun = self.order.rows.noun();
            let cut = format!(
                "the trace was cut at {end} by `duration`: it is not played from {noun} {place} on"
            );
            lines.insert(1, cut);
        }
        lines
    }
}

impl RequestSource for TraceReader {
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()> {
        if self.cut.is_some() {
            return Ok(());
        }
        let first = batch.len();
        let entries = self.pacer.next(&mut self.order, &mut self.survey);
        let entries = entries.map_err(|error| error.at(&self.input))?;
        let (played, late) =
            entries.split_at(entries.partition_point(|it| it.request.at < self.end));
        self.cut = late.first().map(|entry| entry.place);
        batch.extend(played.iter().map(|entry| entry.request));
        for (entry, request) in played.iter().zip(&mut batch[first..]) {
            self.survey.rows += u64::from(entry.place != self.last.1);
            self.last = (request.at, entry.place);
            if let Some(counter) = entry.counter {
                self.survey.count(counter);
            }
            self.refiller.follow(request, entry.size, self.started);
        }
        self.what_if.apply(&mut batch[first..]);
        Ok(())
    }
}
