//! Plays one point of a scenario to servers, simulated or real.

use std::iter::Peekable;
use std::slice;

use super::resources::check_samples;
use crate::command::{GroupId, Request};
use crate::engine::{Action, Census, Setup, StoredKey};
use crate::scenario::Point;
use crate::units::{NEVER, Nanos, SECOND, Unit};
use crate::workload::synthetic::Clients;
use crate::workload::trace::TraceReader;
use crate::workload::{BATCH, Blend, Handover, RequestSource, relay};
use crate::{Error, Result};

/// How often in a run the target is told that time has passed.
const MARKS: u64 = 1000;
/// Up to this many requests that overload will leave unserved are still made, for an exact count.
const WORTH_MAKING: f64 = 1e7;

/// What a run is played to. Time never goes back from one call to the next.
pub(crate) trait Target {
    /// Whether it can stand for full-size servers when it gets a sample of the keys.
    const SCALES: bool = false;

    /// Hears how many keys a database will get, before any is loaded.
    fn reserve(&mut self, _db: u16, _keys: u64) {}

    /// Stores keys that exist at time zero.
    fn load(&mut self, keys: &[StoredKey]) -> Result<()>;

    /// Serves requests that wait for no reply.
    fn serve(&mut self, requests: &[Request]) -> Result<()>;

    /// Serves a closed-loop client's pipeline, and says when its last reply left.
    fn answer(&mut self, pipeline: &[Request]) -> Result<Nanos>;

    /// Does what an event says.
    fn apply(&mut self, at: Nanos, action: Action) -> Result<()>;

    /// Hears that nothing more will arrive up to `at`.
    fn advance(&mut self, _at: Nanos) -> Result<()> {
        Ok(())
    }

    /// Whether overload keeps it busy until the end of the run.
    fn is_past_end(&self) -> bool {
        false
    }

    /// Counts requests that it will never get to.
    fn count_unserved(&mut self, _group: GroupId, _requests: u64) {}
}

/// One point under one seed, ready to be played.
pub(crate) struct Playback<'a> {
    /// What the target must be set up with.
    pub setup: Setup,
    /// The trace, which can describe itself once it has been played.
    pub trace: Option<TraceReader>,
    point: &'a Point,
}

impl<'a> Playback<'a> {
    pub fn new(point: &'a Point, seed: u64) -> Result<Self> {
        let mut setup = point.setup_with(seed);
        let trace = point.recorded.open_trace(&setup)?;
        setup.started = trace.as_ref().map_or(setup.started, TraceReader::started);
        Ok(Self { setup, trace, point })
    }

    /// Loads the keys and plays the whole run. A `spare_core` makes the keys and requests.
    pub fn drive<T: Target>(&mut self, target: &mut T, spare_core: bool) -> Result<()> {
        if self.setup.scale > 1 && !T::SCALES {
            return Err(Error::input("a real server needs all keys; leave out `scale`"));
        }
        self.load(target, spare_core)?;
        let (point, setup) = (self.point, &self.setup);
        let mut synthetic = point.workload.open_loop(setup);

        let make = |hand_over: Handover<Request>| match &mut self.trace {
            None => pump(&mut synthetic, hand_over),
            Some(trace) if point.workload.is_quiet() => pump(trace, hand_over),
            Some(trace) => pump(&mut Blend::new([&mut synthetic, trace]), hand_over),
        };
        let mut player = Player::new(point, setup, target);
        relay(spare_core, make, |requests| player.play(requests))?;
        player.finish()
    }

    fn load(&self, target: &mut impl Target, spare_core: bool) -> Result<()> {
        let (point, setup) = (self.point, &self.setup);
        for (db, keys) in point.keys_at_start() {
            target.reserve(db, keys);
        }
        let make = |hand_over: Handover<StoredKey>| {
            let mut batch = Vec::new();
            if let Some(dump) = &point.recorded.dump {
                dump.load(&point.recorded.keying(setup), |keys| {
                    batch.extend_from_slice(keys);
                    hand_over(&mut batch);
                })?;
            }
            let mut preloaded = point.workload.preloaded(setup);
            loop {
                batch.extend(preloaded.by_ref().take(BATCH));
                if batch.is_empty() || !hand_over(&mut batch) {
                    return Ok(());
                }
            }
        };
        relay(spare_core, make, |keys| target.load(keys).map(|()| true))
    }
}

/// Reads the dump and the trace of a run on a sample, to see which keys it must have.
pub(super) fn take_census(point: &Point, seed: u64, spare_core: bool) -> Result<Census> {
    let (mut census, setup) = (Census::default(), point.setup_with(seed));
    if setup.scale == 1 {
        return Ok(census);
    }
    if let Some(dump) = &point.recorded.dump {
        dump.load(&point.recorded.keying(&setup), |keys| census.add_stored(keys))?;
    }
    if let Some(mut trace) = point.recorded.open_trace(&setup)? {
        let make = |hand_over: Handover<Request>| pump(&mut trace, hand_over);
        relay(spare_core, make, |requests| {
            let in_time = requests.partition_point(|request| request.at < point.workload.end);
            requests[..in_time].iter().try_for_each(|request| census.add_request(request))?;
            Ok(in_time == requests.len())
        })?;
    }
    Ok(census)
}

fn pump(source: &mut impl RequestSource, hand_over: Handover<Request>) -> Result<()> {
    let mut batch = Vec::new();
    loop {
        source.fill(&mut batch)?;
        if batch.is_empty() || !hand_over(&mut batch) {
            return Ok(());
        }
    }
}

/// Puts events, marks of time and closed-loop clients in their places among the requests.
struct Player<'a, T> {
    target: &'a mut T,
    point: &'a Point,
    actions: Peekable<slice::Iter<'a, (Nanos, Action)>>,
    clients: Clients<'a>,
    next_mark: Nanos,
    mark_every: Nanos,
    last_arrival: Nanos,
    may_skip_ahead: bool,
}

impl<'a, T: Target> Player<'a, T> {
    fn new(point: &'a Point, setup: &'a Setup, target: &'a mut T) -> Self {
        let mark_every = setup.duration.map_or(NEVER, |duration| duration.div_ceil(MARKS));
        Self {
            target,
            point,
            actions: point.actions.iter().peekable(),
            clients: point.workload.closed_loop(setup),
            next_mark: mark_every,
            mark_every,
            last_arrival: 0,
            may_skip_ahead: !point.recorded.has_trace() && point.workload.loads_nodes_evenly(),
        }
    }

    /// Says whether later requests are wanted.
    fn play(&mut self, requests: &[Request]) -> Result<bool> {
        let in_time = requests.partition_point(|request| request.at < self.point.workload.end);
        let mut left = &requests[..in_time];
        self.last_arrival = left.last().map_or(self.last_arrival, |request| request.at);
        check_samples(&self.point.setup, self.last_arrival)?;
        while !left.is_empty() {
            let pause = self.next_pause();
            let (now, later) = left.split_at(left.partition_point(|request| request.at < pause));
            if now.is_empty() {
                self.pause_at(pause)?
            } else {
                self.target.serve(now)?
            }
            left = later;
        }
        Ok(in_time == requests.len() && !self.skip_overload())
    }

    fn finish(&mut self) -> Result<()> {
        let Some(end) = self.point.setup.duration else {
            if self.point.setup.warmup > self.last_arrival {
                let span = Unit::Seconds.show(self.last_arrival as f64 / SECOND as f64);
                return Err(Error::input(format!("`warmup` leaves nothing of a trace of {span}")));
            }
            return Ok(());
        };
        while let pause = self.next_pause()
            && pause <= end
        {
            self.pause_at(pause)?;
        }
        self.target.advance(end)
    }

    fn next_pause(&mut self) -> Nanos {
        let next_action = self.actions.peek().map_or(NEVER, |(at, _)| *at);
        next_action.min(self.next_mark).min(self.clients.next_at())
    }

    /// Does the first of the things that are due at `time`.
    fn pause_at(&mut self, time: Nanos) -> Result<()> {
        if self.next_mark == time {
            self.next_mark += self.mark_every;
            self.target.advance(time - 1)
        } else if let Some((_, action)) = self.actions.next_if(|(at, _)| *at == time) {
            self.target.apply(time, action.clone())
        } else {
            self.clients.send(|pipeline| self.target.answer(pipeline))
        }
    }

    /// Counts the requests to come from their rates, if none can be served and they are many.
    fn skip_overload(&mut self) -> bool {
        if !self.may_skip_ahead || !self.target.is_past_end() {
            return false;
        }
        self.may_skip_ahead = false;
        let left = self.point.workload.arrivals_after(self.last_arrival, self.point.setup.started);
        let are_many = left.iter().sum::<f64>() > WORTH_MAKING;
        if are_many {
            for (requests, group) in left.into_iter().zip(0..) {
                self.target.count_unserved(group, requests.round() as u64);
            }
        }
        are_many
    }
}
