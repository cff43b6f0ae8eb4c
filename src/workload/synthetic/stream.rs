//! One stream of traffic: which command goes to which key.

use std::sync::Arc;

use super::arrivals::{ArrivalTimes, RateIntervals};
use super::emitter::Emitter;
use super::request_builder::RequestBuilder;
use super::shared::SharedState;
use super::{Synthetic, TimeVarying};
use crate::command::{Framing, Request};
use crate::engine::Setup;
use crate::random::{Purpose, Random, Zipf};
use crate::units::{Nanos, SECOND};
use crate::workload::BATCH;
use crate::workload::spec::{Pick, Traffic};

/// The random streams that one stream of traffic has.
#[derive(Clone, Copy)]
pub(super) enum RandomStream {
    Arrivals,
    Picks,
    Details,
    Locks,
}

impl RandomStream {
    pub fn of(self, stream: &TimeVarying<Traffic>, setup: &Setup) -> Random {
        Random::named(setup.seed, Purpose::Traffic, &stream.name, self as usize)
    }
}

/// Makes a stream's next command, whenever it is asked to.
pub(super) struct TrafficStream<'a> {
    workload: &'a Synthetic,
    timeline: &'a TimeVarying<Traffic>,
    setup: &'a Setup,
    builder: RequestBuilder<'a>,
    /// When an event next changes the stream or its key group.
    until: Nanos,
    /// Whether it has sequences or time windows, which plain streams do not pay for.
    is_elaborate: bool,
    /// The keys of the latest command.
    indexes: Vec<u64>,
    zipf: Option<Arc<Zipf>>,
    next_in_sequence: u64,
    picks: Random,
    details: Random,
}

impl<'a> TrafficStream<'a> {
    pub fn new(
        workload: &'a Synthetic,
        timeline: &'a TimeVarying<Traffic>,
        setup: &'a Setup,
    ) -> Self {
        Self {
            workload,
            timeline,
            setup,
            builder: RequestBuilder::new(workload, &timeline.initial, 0, setup),
            until: 0,
            is_elaborate: false,
            indexes: Vec::new(),
            zipf: None,
            next_in_sequence: 0,
            picks: RandomStream::Picks.of(timeline, setup),
            details: RandomStream::Details.of(timeline, setup),
        }
    }

    /// The traffic as it was at the last command.
    pub fn traffic(&self) -> &'a Traffic {
        self.builder.traffic
    }

    /// Appends the requests of one command that arrives at `at`.
    #[inline(always)]
    pub fn send(&mut self, at: Nanos, shared: &mut SharedState, batch: &mut Vec<Request>) {
        if at >= self.until {
            self.follow_events(at);
        }
        if self.is_elaborate {
            return self.send_elaborate(at, shared, batch);
        }
        let verb = self.traffic().op.draw(&mut self.picks);
        for position in 0..self.traffic().keys_of(verb) {
            let index = if verb.has_key() { self.pick(at, shared) } else { 0 };
            let request = self.builder.append((verb, index, at), &mut self.details, batch);
            if position > 0 {
                request.framing = Framing::SameCommand;
            }
        }
    }

    #[inline(never)]
    fn send_elaborate(&mut self, at: Nanos, shared: &mut SharedState, batch: &mut Vec<Request>) {
        let keys = &self.builder.keys;
        let first = keys.group.window.map_or(0, |window| keys.first_in_window(window.0, at));
        if !self.traffic().op.steps().is_empty() {
            let index = first + self.pick(at, shared);
            return self.builder.append_sequence((index, at), &mut self.details, batch);
        }
        let verb = self.traffic().op.draw(&mut self.picks);
        self.indexes.clear();
        for position in 0..self.traffic().keys_of(verb) {
            let index = if verb.has_key() { first + self.pick(at, shared) } else { 0 };
            let request = self.builder.append((verb, index, at), &mut self.details, batch);
            if position > 0 {
                request.framing = Framing::SameCommand;
            }
            self.indexes.extend(verb.is_read().then_some(index));
        }
        for &index in &self.indexes {
            self.builder.append_follow_ups((index, at), &mut self.details, batch);
        }
    }

    #[cold]
    fn follow_events(&mut self, time: Nanos) {
        let (traffic, changes_at) = self.timeline.at(time);
        if traffic.pick != self.traffic().pick {
            self.zipf = None;
        }
        self.builder = RequestBuilder::new(self.workload, traffic, time, self.setup);
        self.is_elaborate = self.builder.has_sequences || self.builder.keys.group.window.is_some();
        self.until = changes_at.min(self.builder.until);
    }

    #[inline(always)]
    fn pick(&mut self, at: Nanos, shared: &mut SharedState) -> u64 {
        let (keys, traffic) = (&self.builder.keys, self.builder.traffic);
        let count = keys.group.size();
        let rank = match traffic.pick {
            Pick::New => return shared.new.make(keys.id),
            Pick::Recent(newest) => return shared.new.recent(keys.id, newest, &mut self.picks),
            Pick::RecentTiers(ref places) => {
                let newer = (places.draw(|| self.picks.bits()) - 1) / self.workload.scale;
                let nth = shared.new.total(keys.id).saturating_sub(1 + newer);
                return shared.new.index(keys.id, nth);
            }
            Pick::Uniform => self.picks.below(count),
            Pick::Zipf(alpha) => {
                // A key of a sample stands for neighbouring ranks, and has their mean popularity.
                let scale = self.workload.scale;
                let zipf_table =
                    self.zipf.get_or_insert_with(|| shared.zipf_table(count * scale, alpha));
                let rank = zipf_table.draw(&mut self.picks);
                if scale == 1 { rank } else { rank / scale }
            }
            Pick::Tiers(ref tiers) => {
                let rank = tiers.draw(|| self.picks.bits()) - 1;
                (rank / self.workload.scale).min(count - 1)
            }
            Pick::Sequential => {
                let index = self.next_in_sequence;
                self.next_in_sequence = if index + 1 < count { index + 1 } else { 0 };
                index
            }
        };
        // Under drift the coldest key becomes the hottest, and all others cool by one rank.
        traffic.drift.map_or(rank, |drift| {
            let moved = (drift.0 * at as f64 / SECOND as f64) as u64 % count;
            if rank >= moved { rank - moved } else { rank + count - moved }
        })
    }
}

/// A stream that sends at its rate, whatever the server does.
pub(super) struct OpenLoopStream<'a> {
    pub stream: TrafficStream<'a>,
    schedule: ArrivalTimes<'a>,
    next_at: Nanos,
}

impl<'a> OpenLoopStream<'a> {
    pub fn new(
        workload: &'a Synthetic,
        timeline: &'a TimeVarying<Traffic>,
        setup: &'a Setup,
    ) -> Self {
        let rates = RateIntervals::new(timeline, setup.started, 0..workload.end);
        let mut schedule = ArrivalTimes::new(rates, RandomStream::Arrivals.of(timeline, setup));
        Self {
            stream: TrafficStream::new(workload, timeline, setup),
            next_at: schedule.next(),
            schedule,
        }
    }
}

impl Emitter for OpenLoopStream<'_> {
    fn next_at(&self) -> Nanos {
        self.next_at
    }

    fn emit(&mut self, before: Nanos, shared: &mut SharedState, batch: &mut Vec<Request>) -> Nanos {
        loop {
            let at = std::mem::replace(&mut self.next_at, self.schedule.next());
            self.stream.send(at, shared, batch);
            if self.next_at >= before || batch.len() >= BATCH {
                return self.next_at;
            }
        }
    }
}
