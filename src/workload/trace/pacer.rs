//! Gives each request its arrival, from the trace's times or from a rate.

use super::Entry;
use super::options::Rules;
use super::order::Order;
use super::survey::Survey;
use super::what_if::ttl_of;
use crate::command::{Framing, Ttl};
use crate::units::{DAY, MILLISECOND, Nanos, SECOND, Unit};
use crate::workload::BATCH;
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
    /// The trace's time zero, on its own clock.
    origin: Nanos,
    tick: Nanos,
    /// Whether the run's wall clock is not the capture's, so that deadlines must become TTLs.
    moves_deadlines: bool,
    /// The arrival of the trace's time zero.
    lead: Nanos,
    /// Requests read ahead; those before `taken` are gone and those before `stamped` are ready.
    held: Vec<Entry>,
    taken: usize,
    stamped: usize,
    /// The latest of the trace's times, and how much of its tick has been used.
    latest: Nanos,
    used: Nanos,
    /// Commands stamped at the rate.
    paced: u64,
    ended: bool,
}

impl Pacer {
    /// `first` is the earliest of the trace's times. If those are a wall clock's, `lead_ms` is how
    /// long after the run's time zero it begins.
    pub fn new(
        rules: &Rules,
        tick: Option<Nanos>,
        first: Nanos,
        lead_ms: Option<i64>,
        survey: &mut Survey,
    ) -> Self {
        let (timed, on_wall_clock, lead_ms) =
            (tick.is_some(), lead_ms.is_some(), lead_ms.unwrap_or(0));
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
            origin: if on_wall_clock { first - first % MILLISECOND } else { first },
            // If the first time has a fraction, equal times are meant as equal.
            tick: tick.filter(|&tick| first.is_multiple_of(tick)).unwrap_or(0),
            moves_deadlines: on_wall_clock && (rules.speed != 1.0 || rate.is_some() || lead_ms < 0),
            lead: (lead_ms.max(0) as Nanos).saturating_mul(MILLISECOND).min(LONGEST_TRACE),
            held: Vec::new(),
            taken: 0,
            stamped: 0,
            latest: 0,
            used: 0,
            paced: 0,
            ended: false,
        }
    }

    /// The next requests; none at the end.
    pub fn next(&mut self, order: &mut Order, survey: &mut Survey) -> Result<&[Entry]> {
        if self.taken == self.stamped {
            self.held.drain(..self.taken);
            (self.taken, self.stamped) = (0, 0);
            self.read_ahead(order, survey)?;
        }
        let start = self.taken;
        self.taken = self.stamped.min(start + 2 * BATCH);
        Ok(&self.held[start..self.taken])
    }

    /// The arrival of the trace's time zero.
    pub fn lead(&self) -> Nanos {
        self.lead
    }

    /// Reads until some requests are stamped, or to the end.
    fn read_ahead(&mut self, order: &mut Order, survey: &mut Survey) -> Result<()> {
        while self.stamped == 0 && !self.ended {
            let known = self.held.len();
            self.ended = !order.read(&mut self.held, survey)?;
            if self.moves_deadlines {
                self.held[known..].iter_mut().for_each(make_deadline_relative);
            }
            match self.gap {
                Some(gap) => self.stamp_at_rate(gap),
                None => self.stamp_runs(known, self.tick),
            }
        }
        let ready = &mut self.held[..self.stamped];
        if self.speed != 1.0 {
            ready
                .iter_mut()
                .for_each(|it| it.request.at = (it.request.at as f64 / self.speed) as Nanos);
        }
        if ready.last().is_some_and(|entry| entry.request.at > LONGEST_TRACE) {
            return Err(Error::input("it would last over 100 years; raise --rate or --speed"));
        }
        if self.lead > 0 {
            ready.iter_mut().for_each(|entry| entry.request.at += self.lead);
        }
        Ok(())
    }

    fn stamp_at_rate(&mut self, gap: f64) {
        for Entry { request, .. } in &mut self.held {
            self.paced += u64::from(request.framing != Framing::SameCommand);
            request.at = (self.paced.saturating_sub(1) as f64 * gap) as Nanos;
        }
        self.stamped = self.held.len();
    }

    /// Spreads each finished run of rows with one time. Those before `known` all have the latest.
    fn stamp_runs(&mut self, known: usize, tick: Nanos) {
        for index in known..self.held.len() {
            let at = self.held[index].request.at - self.origin;
            if at > self.latest {
                let reached = self.latest + self.used;
                self.spread(index, tick, tick.min(at - self.latest));
                (self.latest, self.used) = (at.max(reached), 0);
            } else if index - self.stamped == LONGEST_RUN {
                self.spread(index, tick, self.used.midpoint(tick));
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
        for (Entry { request, .. }, place) in run.iter_mut().zip(0u32..) {
            request.at = from + (f64::from(place) * gap) as i64 as Nanos;
        }
        (self.stamped, self.used) = (end, until);
    }
}

fn make_deadline_relative(Entry { request, .. }: &mut Entry) {
    let now = (request.at / MILLISECOND) as i64;
    if let Some((ttl, _)) = ttl_of(&mut request.command)
        && let Ttl::At(deadline) = *ttl
    {
        *ttl = if deadline > now { Ttl::In(deadline - now) } else { Ttl::At(1) };
    }
}
