//! Reads traffic from trace files.
//!
//! A format's `Rows` make requests stamped with the trace's own times. The `Pacer` then gives
//! each its arrival, and `WhatIf` changes what the user asked to change.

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
mod options;
mod oracle;
mod pacer;
mod refill;
mod row;
mod shapes;
mod survey;
mod table;
mod verbs;
mod what_if;

pub use commands::CommandReader;
pub use options::{Scalar, TraceOptions};

use self::options::Rules;
use self::pacer::Pacer;
use self::survey::Survey;
use self::what_if::WhatIf;
use super::{Input, Keying, RequestSource};
use crate::command::Request;
use crate::engine::Setup;
use crate::units::{Nanos, UnixMillis};
use crate::{Error, Result};

/// One format's reader.
trait Rows: Send {
    /// Appends the requests of the next rows, if there are any rows left.
    fn read(&mut self, requests: &mut Vec<Request>, survey: &mut Survey) -> Result<bool>;

    /// The step of the trace's clock, over which rows that share a time are spread; none if the
    /// rows have no times.
    fn tick(&self) -> Option<Nanos>;

    /// The wall clock at time zero, if the trace has one.
    fn started(&self) -> Option<UnixMillis> {
        None
    }
}

/// Streams the requests of a trace.
pub struct TraceReader {
    input: Input,
    rows: Box<dyn Rows>,
    pacer: Pacer,
    what_if: WhatIf,
    survey: Survey,
    started: UnixMillis,
}

impl TraceReader {
    /// Starts to read `input`. `time_zero` is when the dump that it continues was written.
    pub fn open(
        input: &Input,
        options: &TraceOptions,
        keying: Keying,
        seed: u64,
        time_zero: Option<UnixMillis>,
    ) -> Result<Self> {
        let rules = Rules::new(options)?;
        let (rows, mut survey) = detect::open(input.open()?, &rules, keying, time_zero)
            .map_err(|error| error.at(input))?;
        let started = time_zero.or(rows.started()).unwrap_or(Setup::MIDNIGHT);
        let lead_ms = rows.started().map_or(0, |own| own - started);
        let pacer = Pacer::new(&rules, rows.tick().is_some(), lead_ms, &mut survey);
        let what_if = WhatIf::new(&rules, seed, started);
        Ok(Self { input: input.clone(), rows, pacer, what_if, survey, started })
    }

    /// The wall clock at time zero, for [`Setup::started`].
    pub fn started(&self) -> UnixMillis {
        self.started
    }

    /// What it has understood so far, a sentence to a line.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = self.survey.describe(&self.input, self.pacer.last_arrival());
        lines.extend(self.pacer.remarks());
        lines
    }
}

impl RequestSource for TraceReader {
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()> {
        let first = batch.len();
        let placed = |error: Error| error.at(&self.input);
        self.pacer.fill(batch, self.rows.as_mut(), &mut self.survey).map_err(placed)?;
        if self.survey.requests == 0 {
            return Err(placed(detect::refusal("it holds no requests")));
        }
        self.what_if.apply(&mut batch[first..]);
        Ok(())
    }
}
