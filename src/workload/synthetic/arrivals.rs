//! When requests arrive. A rate that varies is a sequence of intervals in which it is constant.

use std::f64::consts::TAU;
use std::ops::Range;

use super::TimeVarying;
use crate::random::Random;
use crate::units::{DAY, MILLISECOND, NEVER, Nanos, SECOND, UnixMillis};
use crate::workload::spec::{ArrivalProcess, Bursts, RateCycle, Traffic};

/// A span with a constant rate.
#[derive(Debug, Clone, Default)]
pub(super) struct RateInterval {
    span: Range<Nanos>,
    per_second: f64,
    even: bool,
}

impl RateInterval {
    /// The mean number of arrivals in it.
    pub fn arrivals(&self) -> f64 {
        self.per_second * (self.span.end - self.span.start) as f64 / SECOND as f64
    }
}

/// The intervals of constant rate that make up one stream.
pub(super) struct RateIntervals<'a> {
    stream: &'a TimeVarying<Traffic>,
    left: Range<Nanos>,
    /// The time of day at time zero.
    started: Nanos,
}

impl<'a> RateIntervals<'a> {
    pub fn new(
        stream: &'a TimeVarying<Traffic>,
        started: UnixMillis,
        within: Range<Nanos>,
    ) -> Self {
        let until = stream.initial.until.map_or(NEVER, |until| until.0);
        Self {
            stream,
            left: within.start.max(stream.initial.from.0)..within.end.min(until),
            started: started.rem_euclid((DAY / MILLISECOND) as i64) as Nanos * MILLISECOND,
        }
    }
}

impl Iterator for RateIntervals<'_> {
    type Item = RateInterval;

    fn next(&mut self) -> Option<RateInterval> {
        if self.left.is_empty() {
            return None;
        }
        let now = self.left.start;
        let (traffic, changes_at) = self.stream.at(now);
        let shapes = [
            traffic.cycle.map(|cycle| cycle_step(cycle, self.started + now)),
            traffic.bursts.map(|bursts| burst_step(bursts, now - traffic.from.0)),
        ];
        let mut interval = RateInterval {
            span: now..changes_at.min(self.left.end),
            per_second: traffic.rate.map_or(0.0, |rate| rate.0),
            even: traffic.arrivals == ArrivalProcess::Even,
        };
        for (factor, lasts) in shapes.into_iter().flatten() {
            interval.per_second *= factor;
            interval.span.end = interval.span.end.min(now + lasts);
        }
        self.left.start = interval.span.end;
        Some(interval)
    }
}

/// The factor on the rate at this time since midnight, and how long it holds.
fn cycle_step(cycle: RateCycle, clock: Nanos) -> (f64, Nanos) {
    let period = cycle.period.0;
    let step = (period / RateCycle::STEPS).max(1);
    let phase = (clock + period - cycle.peak_at.0 % period) % period;
    let middle = phase - phase % step + step / 2;
    (1.0 + cycle.swing.0 * libm::cos(TAU * middle as f64 / period as f64), step - phase % step)
}

/// The factor on the rate this long after the traffic began, and how long it holds.
fn burst_step(bursts: Bursts, elapsed: Nanos) -> (f64, Nanos) {
    let phase = elapsed % bursts.every.0;
    if elapsed >= bursts.every.0 && phase < bursts.length.0 {
        (bursts.factor.0, bursts.length.0 - phase)
    } else {
        (1.0, bursts.every.0 - phase)
    }
}

/// The instants of one stream's requests.
pub(super) struct ArrivalTimes<'a> {
    rates: RateIntervals<'a>,
    random: Random,
    interval: RateInterval,
    /// The interval's length and the next arrival's offset in it, both in units of `mean_gap`.
    length: f64,
    offset: f64,
    mean_gap: f64,
}

impl<'a> ArrivalTimes<'a> {
    pub fn new(rates: RateIntervals<'a>, mut random: Random) -> Self {
        let even = rates.stream.initial.arrivals == ArrivalProcess::Even;
        let offset = if even { 0.0 } else { random.exponential() };
        Self {
            rates,
            random,
            interval: RateInterval::default(),
            length: 0.0,
            offset,
            mean_gap: 0.0,
        }
    }

    /// The next arrival, or [`NEVER`].
    #[inline]
    pub fn next(&mut self) -> Nanos {
        if self.offset >= self.length && !self.next_interval() {
            return NEVER;
        }
        let at = self.interval.span.start + (self.offset * self.mean_gap) as i64 as Nanos;
        self.offset += if self.interval.even { 1.0 } else { self.random.exponential().max(0.0) };
        at.min(self.interval.span.end - 1)
    }

    #[cold]
    fn next_interval(&mut self) -> bool {
        while self.offset >= self.length {
            let Some(interval) = self.rates.next() else { return false };
            self.offset -= self.length;
            self.length = interval.arrivals();
            self.mean_gap = SECOND as f64 / interval.per_second;
            self.interval = interval;
        }
        true
    }
}
