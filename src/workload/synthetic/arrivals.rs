//! When requests arrive. A rate that varies is a sequence of spells in which it is constant.

use std::f64::consts::TAU;
use std::ops::Range;

use super::Timeline;
use crate::random::Random;
use crate::units::{DAY, MILLISECOND, NEVER, Nanos, SECOND, UnixMillis};
use crate::workload::spec::{Arrivals, Bursts, Cycle, Traffic};

/// A span with a constant rate.
#[derive(Debug, Clone, Default)]
pub(super) struct Spell {
    span: Range<Nanos>,
    per_second: f64,
    even: bool,
}

impl Spell {
    /// The mean number of arrivals in it.
    pub fn arrivals(&self) -> f64 {
        self.per_second * (self.span.end - self.span.start) as f64 / SECOND as f64
    }
}

/// The spells of one stream.
pub(super) struct Rates<'a> {
    stream: &'a Timeline<Traffic>,
    left: Range<Nanos>,
    /// The time of day at time zero.
    started: Nanos,
}

impl<'a> Rates<'a> {
    pub fn new(stream: &'a Timeline<Traffic>, started: UnixMillis, within: Range<Nanos>) -> Self {
        let until = stream.initial.until.map_or(NEVER, |until| until.0);
        Self {
            stream,
            left: within.start.max(stream.initial.from.0)..within.end.min(until),
            started: started.rem_euclid((DAY / MILLISECOND) as i64) as Nanos * MILLISECOND,
        }
    }
}

impl Iterator for Rates<'_> {
    type Item = Spell;

    fn next(&mut self) -> Option<Spell> {
        if self.left.is_empty() {
            return None;
        }
        let now = self.left.start;
        let (traffic, changes_at) = self.stream.at(now);
        let shapes = [
            traffic.cycle.map(|cycle| cycle_step(cycle, self.started + now)),
            traffic.bursts.map(|bursts| burst_step(bursts, now - traffic.from.0)),
        ];
        let mut spell = Spell {
            span: now..changes_at.min(self.left.end),
            per_second: traffic.rate.map_or(0.0, |rate| rate.0),
            even: traffic.arrivals == Arrivals::Even,
        };
        for (factor, lasts) in shapes.into_iter().flatten() {
            spell.per_second *= factor;
            spell.span.end = spell.span.end.min(now + lasts);
        }
        self.left.start = spell.span.end;
        Some(spell)
    }
}

/// The factor on the rate at this time since midnight, and how long it holds.
fn cycle_step(cycle: Cycle, clock: Nanos) -> (f64, Nanos) {
    let period = cycle.period.0;
    let step = (period / Cycle::STEPS).max(1);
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
pub(super) struct Schedule<'a> {
    rates: Rates<'a>,
    random: Random,
    spell: Spell,
    /// The spell's length, and the next arrival's place in it, in mean gaps.
    length: f64,
    place: f64,
    gap: f64,
}

impl<'a> Schedule<'a> {
    pub fn new(rates: Rates<'a>, mut random: Random) -> Self {
        let even = rates.stream.initial.arrivals == Arrivals::Even;
        let place = if even { 0.0 } else { random.exponential() };
        Self { rates, random, spell: Spell::default(), length: 0.0, place, gap: 0.0 }
    }

    /// The next arrival, or [`NEVER`].
    #[inline]
    pub fn next(&mut self) -> Nanos {
        if self.place >= self.length && !self.find_spell() {
            return NEVER;
        }
        let at = self.spell.span.start + (self.place * self.gap) as i64 as Nanos;
        self.place += if self.spell.even { 1.0 } else { self.random.exponential().max(0.0) };
        at.min(self.spell.span.end - 1)
    }

    #[cold]
    fn find_spell(&mut self) -> bool {
        while self.place >= self.length {
            let Some(spell) = self.rates.next() else { return false };
            self.place -= self.length;
            self.length = spell.arrivals();
            self.gap = SECOND as f64 / spell.per_second;
            self.spell = spell;
        }
        true
    }
}
