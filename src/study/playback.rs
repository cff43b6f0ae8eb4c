//! Plays one point of a scenario to servers, simulated or real.

use std::iter::Peekable;
use std::slice;
use std::sync::Arc;

use super::feed::{Batch, Feed};
use super::resources::check_samples;
use crate::command::{Call, GroupId, Request};
use crate::engine::{Action, SavedKey, Setup, StoredKey};
use crate::scenario::Point;
use crate::units::{NEVER, Nanos, SECOND, Unit};
use crate::workload::synthetic::Clients;
use crate::workload::{Consumer, consume_all};
use crate::{Error, Result};

/// How often in a run the sink is told that time has passed.
const ADVANCES: u64 = 1000;
/// Up to this many requests that overload will leave unserved are still made, for an exact count.
const WORTH_MAKING: f64 = 1e7;

/// What a run is played to. Time never goes back from one call to the next.
pub(crate) trait RequestSink {
    /// Is told how many keys a database will get, before any is loaded.
    fn reserve(&mut self, _db: u16, _keys: u64) {}

    /// Stores keys that exist at time zero.
    fn load(&mut self, keys: &[StoredKey]) -> Result<()>;

    /// The same for keys that come with their members.
    fn load_saved(&mut self, keys: &[SavedKey]);

    /// Takes the calls that the next requests refer to.
    fn set_calls(&mut self, calls: &Arc<[Call]>);

    /// Serves requests that wait for no reply.
    fn serve(&mut self, requests: &[Request]) -> Result<()>;

    /// Serves a closed-loop client's pipeline, and says when its last reply left.
    fn answer(&mut self, pipeline: &[Request]) -> Result<Nanos>;

    /// Does what an event says.
    fn apply(&mut self, at: Nanos, action: Action) -> Result<()>;

    /// Is told that nothing more will arrive up to `at`.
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

/// Plays a whole run to one sink on this thread. The sink must get all keys, not a sample.
pub(crate) fn play<S: RequestSink>(mut feed: Feed, sink: S) -> Result<S> {
    if feed.setup.scale > 1 {
        return Err(Error::input("a real server needs all keys; leave out `scale`"));
    }
    let setup = feed.setup.clone();
    let playback = Playback::new(feed.point, &setup, sink);
    consume_all(|send| feed.send_all(send), playback)
}

/// A run in progress, which is fed a batch at a time. It puts events and closed-loop clients in
/// their places among the requests.
pub(super) struct Playback<'a, S> {
    sink: S,
    point: &'a Point,
    actions: Peekable<slice::Iter<'a, (Nanos, Action)>>,
    clients: Clients<'a>,
    /// When the sink is next told that time has passed, and how often.
    next_advance: Nanos,
    advance_every: Nanos,
    last_arrival: Nanos,
    may_skip_ahead: bool,
}

impl<S: RequestSink> Consumer<Batch> for Playback<'_, S> {
    type Output = S;

    fn consume(&mut self, batch: &Batch) -> Result<bool> {
        if batch.requests.is_empty() {
            self.sink.load_saved(&batch.saved);
            self.sink.load(&batch.keys).map(|()| true)
        } else {
            self.sink.set_calls(&batch.calls);
            self.play(&batch.requests)
        }
    }

    fn finish(mut self) -> Result<S> {
        self.play_to_end().map(|()| self.sink)
    }
}

impl<'a, S: RequestSink> Playback<'a, S> {
    pub fn new(point: &'a Point, setup: &'a Setup, mut sink: S) -> Self {
        for (db, keys) in point.keys_at_start() {
            sink.reserve(db, keys);
        }
        let advance_every = setup.duration.map_or(NEVER, |duration| duration.div_ceil(ADVANCES));
        Self {
            sink,
            point,
            actions: point.actions.iter().peekable(),
            clients: point.workload.closed_loop(setup),
            next_advance: advance_every,
            advance_every,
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
            let due = self.next_due();
            let (now, later) = left.split_at(left.partition_point(|request| request.at < due));
            if now.is_empty() {
                self.run_due(due)?
            } else {
                self.sink.serve(now)?
            }
            left = later;
        }
        Ok(in_time == requests.len() && !self.skip_overload())
    }

    fn play_to_end(&mut self) -> Result<()> {
        let Some(end) = self.point.setup.duration else {
            if self.point.setup.warmup > self.last_arrival {
                let span = Unit::Seconds.show(self.last_arrival as f64 / SECOND as f64);
                return Err(Error::input(format!("`warmup` leaves nothing of a trace of {span}")));
            }
            return Ok(());
        };
        while let due = self.next_due()
            && due <= end
        {
            self.run_due(due)?;
        }
        self.sink.advance(end)
    }

    /// When something other than an open-loop request is next due.
    fn next_due(&mut self) -> Nanos {
        let next_action = self.actions.peek().map_or(NEVER, |(at, _)| *at);
        next_action.min(self.next_advance).min(self.clients.next_at())
    }

    /// Does the first of the things that are due at `time`.
    fn run_due(&mut self, time: Nanos) -> Result<()> {
        if self.next_advance == time {
            self.next_advance += self.advance_every;
            self.sink.advance(time - 1)
        } else if let Some((_, action)) = self.actions.next_if(|(at, _)| *at == time) {
            self.sink.apply(time, action.clone())
        } else {
            self.clients.send(|pipeline| self.sink.answer(pipeline))
        }
    }

    /// Counts the requests to come from their rates, if none can be served and they are many.
    fn skip_overload(&mut self) -> bool {
        if !self.may_skip_ahead || !self.sink.is_past_end() {
            return false;
        }
        self.may_skip_ahead = false;
        let left = self.point.workload.arrivals_after(self.last_arrival, self.point.setup.started);
        let are_many = left.iter().sum::<f64>() > WORTH_MAKING;
        if are_many {
            for (requests, group) in left.into_iter().zip(0..) {
                self.sink.count_unserved(group, requests.round() as u64);
            }
        }
        are_many
    }
}
