//! Gives each request its arrival, from the trace's times or from a rate.

use super::Rows;
use super::options::Rules;
use super::survey::Survey;
use crate::command::{Framing, Request};
use crate::units::{DAY, MILLISECOND, Nanos, SECOND, Unit};
use crate::workload::{BATCH, counted};
use crate::{Error, Result};

/// The longest trace, which keeps sums of times inside 64 bits.
pub(super) const LONGEST_TRACE: Nanos = 36_500 * DAY;
const DEFAULT_RATE: f64 = 10_000.0;
/// The most rows held back to see how many share a tick. Each such lot of a still longer run takes
/// half of what is left of the tick.
const LONGEST_RUN: usize = 1 << 20;

/// Stamps requests with arrivals that never decrease.
pub(super) struct Pacer {
    /// The gap between requests, if it replaces the trace's times.
    gap: Option<f64>,
    speed: f64,
    /// The arrival of the trace's time zero.
    lead: Nanos,
    /// Requests read ahead; those before `taken` are gone and those before `stamped` are ready.
    held: Vec<Request>,
    taken: usize,
    stamped: usize,
    /// The latest of the trace's times, and how much of its tick has been used.
    latest: Nanos,
    used: Nanos,
    /// Commands stamped at the rate.
    paced: u64,
    last_arrival: Nanos,
    out_of_order: u64,
    longest_step_back: Nanos,
    ended: bool,
}

impl Pacer {
    /// `lead_ms` is how long after a dump the trace begins.
    pub fn new(rules: &Rules, timed: bool, lead_ms: i64, survey: &mut Survey) -> Self {
        let rate = rules.rate.or((!timed).then_some(DEFAULT_RATE));
        if let Some(rate) = rate {
            let rate = Unit::PerSecond.show(rate * rules.speed);
            let cause = if timed { "its own times are set aside" } else { "it has no times" };
            survey.remark(format!("{cause}: requests arrive at {rate} (--rate)"));
        }
        let apart = Unit::Millis.show(lead_ms.unsigned_abs() as f64);
        match lead_ms {
            ..0 => survey.remark(format!(
                "it begins {apart} before the dump was written, and is played whole after it"
            )),
            1.. => survey.remark(format!("it begins {apart} after the dump was written")),
            0 => {}
        }
        Self {
            gap: rate.map(|rate| SECOND as f64 / rate),
            speed: rules.speed,
            lead: (lead_ms.max(0) as Nanos).saturating_mul(MILLISECOND).min(LONGEST_TRACE),
            held: Vec::new(),
            taken: 0,
            stamped: 0,
            latest: 0,
            used: 0,
            paced: 0,
            last_arrival: 0,
            out_of_order: 0,
            longest_step_back: 0,
            ended: false,
        }
    }

    /// Appends the next requests of `rows`.
    pub fn fill(
        &mut self,
        batch: &mut Vec<Request>,
        rows: &mut dyn Rows,
        survey: &mut Survey,
    ) -> Result<()> {
        if self.taken == self.stamped {
            self.held.drain(..self.taken);
            (self.taken, self.stamped) = (0, 0);
            self.read_ahead(rows, survey)?;
        }
        let end = self.stamped.min(self.taken + 2 * BATCH);
        batch.extend_from_slice(&self.held[self.taken..end]);
        self.taken = end;
        Ok(())
    }

    /// The span from the trace's time zero to its last request so far.
    pub fn last_arrival(&self) -> Nanos {
        self.last_arrival
    }

    pub fn remarks(&self) -> Option<String> {
        (self.out_of_order > 0).then(|| {
            format!(
                "out of order: {} up to {} behind an earlier row, played in the file's order; \
                 sort the trace by time to avoid this",
                counted(self.out_of_order, "request"),
                Unit::Seconds.show(self.longest_step_back as f64 / SECOND as f64),
            )
        })
    }

    /// Reads until some requests are stamped, or to the end.
    fn read_ahead(&mut self, rows: &mut dyn Rows, survey: &mut Survey) -> Result<()> {
        while self.stamped == 0 && !self.ended {
            let known = self.held.len();
            self.ended = !rows.read(&mut self.held, survey)?;
            survey.requests += (self.held.len() - known) as u64;
            match self.gap {
                Some(gap) => self.stamp_at_rate(gap),
                None => self.stamp_runs(known, rows.tick().unwrap_or(0)),
            }
        }
        let ready = &mut self.held[..self.stamped];
        if self.speed != 1.0 {
            ready.iter_mut().for_each(|it| it.at = (it.at as f64 / self.speed) as Nanos);
        }
        self.last_arrival = ready.last().map_or(self.last_arrival, |request| request.at);
        if self.last_arrival > LONGEST_TRACE {
            return Err(Error::input("it would last over 100 years; raise --rate or --speed"));
        }
        if self.lead > 0 {
            ready.iter_mut().for_each(|request| request.at += self.lead);
        }
        Ok(())
    }

    fn stamp_at_rate(&mut self, gap: f64) {
        for request in &mut self.held {
            self.paced += u64::from(request.framing != Framing::SameCommand);
            request.at = (self.paced.saturating_sub(1) as f64 * gap) as Nanos;
        }
        self.stamped = self.held.len();
    }

    /// Spreads each finished run of rows with one time. Those before `known` all have the latest.
    fn stamp_runs(&mut self, known: usize, tick: Nanos) {
        for index in known..self.held.len() {
            let at = self.held[index].at;
            if at > self.latest {
                let reached = self.latest + self.used;
                self.spread(index, tick, tick.min(at - self.latest));
                (self.latest, self.used) = (at.max(reached), 0);
            } else if index - self.stamped == LONGEST_RUN {
                self.spread(index, tick, self.used.midpoint(tick));
            }
            if at < self.latest {
                self.out_of_order += 1;
                self.longest_step_back = self.longest_step_back.max(self.latest - at);
            }
        }
        if self.ended || tick == 0 {
            self.spread(self.held.len(), tick, tick);
        }
    }

    /// Spreads the unstamped requests before `end` up to `until` after the latest time, if that is
    /// a whole number of ticks.
    #[inline]
    fn spread(&mut self, end: usize, tick: Nanos, until: Nanos) {
        let run = &mut self.held[self.stamped..end];
        let (from, until) = (self.latest + self.used, until.max(self.used));
        let is_shared = run.len() > 1 && self.latest.is_multiple_of(tick);
        let gap = if is_shared { (until - self.used) as f64 / run.len() as f64 } else { 0.0 };
        for (request, place) in run.iter_mut().zip(0u32..) {
            request.at = from + (f64::from(place) * gap) as i64 as Nanos;
        }
        (self.stamped, self.used) = (end, until);
    }
}
