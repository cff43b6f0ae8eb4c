//! Gives each request its arrival, from the trace's times or from a rate.

use std::collections::VecDeque;
use std::ops::Range;

use super::block::RequestBlock;
use super::options::ParsedOptions;
use super::order::ReorderWindow;
use super::summary::TraceSummary;
use crate::command::{Framing, Request, Ttl};
use crate::units::{DAY, MILLISECOND, Nanos, SECOND, Unit};
use crate::workload::what_if::ttl_of;
use crate::{Error, Result};

/// The longest trace, which keeps sums of times inside 64 bits.
pub(super) const LONGEST_TRACE: Nanos = 36_500 * DAY;
const DEFAULT_RATE: f64 = 10_000.0;
/// The most requests that are held back to count how many share a tick. If more do, each this many
/// are spread over half of what is left of the tick.
const LONGEST_RUN: usize = 1 << 20;

/// Evenly spaced arrivals for consecutive requests.
struct Arrivals {
    first: Nanos,
    gap: f64,
    /// The positions, counted from the first, that no request has taken yet.
    left: Range<u32>,
}

/// Gives requests arrivals that never decrease.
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
    /// Blocks that wait for the arrivals of their last requests to be known.
    held: VecDeque<RequestBlock>,
    /// The arrivals of the first `scheduled` requests held.
    arrivals: VecDeque<Arrivals>,
    scheduled: usize,
    /// How many requests follow those. They all have the latest time.
    unscheduled: usize,
    /// The latest of the trace's times, and how much of its tick has been used.
    latest: Nanos,
    used: Nanos,
    /// The commands so far, if they arrive at a rate.
    paced: u64,
    ended: bool,
}

impl Pacer {
    /// `first` is the earliest of the trace's times. If those are a wall clock's, `lead_ms` is how
    /// long after the run's time zero it begins.
    pub fn new(
        options: &ParsedOptions,
        tick: Option<Nanos>,
        first: Nanos,
        lead_ms: Option<i64>,
        summary: &mut TraceSummary,
    ) -> Self {
        let (timed, on_wall_clock, lead_ms) =
            (tick.is_some(), lead_ms.is_some(), lead_ms.unwrap_or(0));
        let rate = options.rate.or((!timed).then_some(DEFAULT_RATE));
        if let Some(rate) = rate {
            let rate = Unit::PerSecond.show(rate * options.speed);
            let cause = if timed { "its own times are ignored" } else { "it has no times" };
            summary.remark(format!("{cause}: requests arrive at {rate} (--rate)"));
        }
        let apart = Unit::Millis.show(lead_ms.unsigned_abs() as f64);
        match lead_ms {
            ..0 => summary.remark(format!(
                "it begins {apart} before the dump was written, and is played whole after it"
            )),
            1.. => summary.remark(format!("it begins {apart} after the dump was written")),
            0 => {}
        }
        Self {
            gap: rate.map(|rate| SECOND as f64 / rate),
            speed: options.speed,
            origin: if on_wall_clock { first - first % MILLISECOND } else { first },
            // If the first time has a fraction, equal times are meant as equal.
            tick: tick.filter(|&tick| first.is_multiple_of(tick)).unwrap_or(0),
            moves_deadlines: on_wall_clock
                && (options.speed != 1.0 || rate.is_some() || lead_ms < 0),
            lead: (lead_ms.max(0) as Nanos).saturating_mul(MILLISECOND).min(LONGEST_TRACE),
            held: VecDeque::new(),
            arrivals: VecDeque::new(),
            scheduled: 0,
            unscheduled: 0,
            latest: 0,
            used: 0,
            paced: 0,
            ended: false,
        }
    }

    /// The next block, with arrivals in place of the trace's times; none at the end.
    pub fn next(
        &mut self,
        window: &mut ReorderWindow,
        summary: &mut TraceSummary,
    ) -> Result<Option<RequestBlock>> {
        let block = match self.gap {
            Some(_) => window.next(summary)?,
            None => self.next_scheduled(window, summary)?,
        };
        let Some(mut block) = block else { return Ok(None) };
        let requests = &mut block.requests[..];
        if self.moves_deadlines {
            requests.iter_mut().for_each(make_deadline_relative);
        }
        match self.gap {
            Some(gap) => self.arrive_at_rate(requests, gap),
            None => self.arrive_as_scheduled(requests),
        }
        if self.speed != 1.0 {
            requests.iter_mut().for_each(|it| it.at = (it.at as f64 / self.speed) as Nanos);
        }
        if requests.last().is_some_and(|request| request.at > LONGEST_TRACE) {
            return Err(Error::input("it would last over 100 years; raise --rate or --speed"));
        }
        if self.lead > 0 {
            requests.iter_mut().for_each(|request| request.at += self.lead);
        }
        Ok(Some(block))
    }

    /// The arrival of the trace's time zero.
    pub fn lead(&self) -> Nanos {
        self.lead
    }

    /// Reads on until the arrivals of a whole block are known.
    fn next_scheduled(
        &mut self,
        window: &mut ReorderWindow,
        summary: &mut TraceSummary,
    ) -> Result<Option<RequestBlock>> {
        while !self.ended && self.held.front().is_none_or(|block| block.len() > self.scheduled) {
            match window.next(summary)? {
                Some(block) => {
                    block.times.iter().for_each(|&(at, count)| self.add(at - self.origin, count));
                    self.held.push_back(block);
                }
                None => self.ended = true,
            }
            if self.ended || self.tick == 0 {
                self.schedule(self.tick);
            }
        }
        Ok(self.held.pop_front())
    }

    /// Notes `count` more requests with the time `at`.
    #[inline]
    fn add(&mut self, at: Nanos, mut count: usize) {
        if at > self.latest {
            let reached = self.latest + self.used;
            self.schedule(self.tick.min(at - self.latest));
            (self.latest, self.used) = (at.max(reached), 0);
        }
        while self.unscheduled + count > LONGEST_RUN {
            count -= LONGEST_RUN - self.unscheduled;
            self.unscheduled = LONGEST_RUN;
            self.schedule(self.used.midpoint(self.tick));
        }
        self.unscheduled += count;
    }

    /// Spreads the unscheduled requests up to `until` after the latest time, if that is a whole
    /// number of ticks. Otherwise they arrive together.
    #[inline]
    fn schedule(&mut self, until: Nanos) {
        let (count, until) = (std::mem::take(&mut self.unscheduled), until.max(self.used));
        let is_shared = count > 1 && self.latest.is_multiple_of(self.tick);
        let gap = if is_shared { (until - self.used) as f64 / count as f64 } else { 0.0 };
        let first = self.latest + self.used;
        self.arrivals.push_back(Arrivals { first, gap, left: 0..count as u32 });
        self.scheduled += count;
        self.used = until;
    }

    fn arrive_as_scheduled(&mut self, mut requests: &mut [Request]) {
        self.scheduled -= requests.len();
        while let Some(Arrivals { first, gap, left }) = self.arrivals.front_mut() {
            let (now, later) = requests.split_at_mut(left.len().min(requests.len()));
            for (request, position) in now.iter_mut().zip(left.clone()) {
                request.at = *first + (f64::from(position) * *gap) as i64 as Nanos;
            }
            left.start += now.len() as u32;
            if left.start < left.end {
                break;
            }
            self.arrivals.pop_front();
            requests = later;
        }
    }

    fn arrive_at_rate(&mut self, requests: &mut [Request], gap: f64) {
        for request in requests {
            self.paced += u64::from(request.framing != Framing::SameCommand);
            request.at = (self.paced.saturating_sub(1) as f64 * gap) as Nanos;
        }
    }
}

fn make_deadline_relative(request: &mut Request) {
    let now = (request.at / MILLISECOND) as i64;
    if let Some((ttl, _)) = ttl_of(&mut request.command)
        && let Ttl::At(deadline) = *ttl
    {
        *ttl = if deadline > now { Ttl::In(deadline - now) } else { Ttl::At(1) };
    }
}
