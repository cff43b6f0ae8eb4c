//! Simulates the runs that share one feed.

use std::sync::{Arc, Mutex, PoisonError};

use super::feed::{Batch, Feed};
use super::foresight;
use super::playback::{Playback, RequestSink};
use crate::command::{Call, GroupId, Reply, Request};
use crate::engine::{
    Action, Census, Notification, SavedKey, Servers, Setup, StoredKey, Strategies,
};
use crate::measure::Measurements;
use crate::scenario::Point;
use crate::units::{MILLISECOND, Nanos};
use crate::workload::{Consumer, broadcast};
use crate::{Error, Result};

/// How long a closed-loop client waits before it tries a server that is down again.
const RETRY_AFTER: Nanos = 10 * MILLISECOND;

/// Runs one point under one seed, on this thread.
pub fn simulate(point: &Point, seed: u64, strategies: &Strategies) -> Result<Measurements> {
    let runs = [(point, Observers::default())];
    Ok(simulate_together(&runs, seed, strategies, 1)?.0.remove(0))
}

/// What is told of a run as it goes.
#[derive(Default)]
pub(super) struct Observers<'a> {
    /// Takes the simulated time reached.
    pub time: Option<Box<dyn Fn(Nanos) + Sync + 'a>>,
    /// Takes the keyspace notifications, a few at a time.
    pub notifications: Option<Listener<'a>>,
}

type Listener<'a> = Box<dyn Fn(&[Notification]) -> Result<()> + Sync + 'a>;

/// Runs points that [have the same feed](Feed::is_same_for) side by side, on up to `threads`
/// threads. Gives their measurements, and what there is to say of the dump and trace.
pub(super) fn simulate_together(
    runs: &[(&Point, Observers)],
    seed: u64,
    strategies: &Strategies,
    threads: usize,
) -> Result<(Vec<Measurements>, Vec<String>)> {
    let (first, observers) = &runs[0];
    let log_notifications = observers.notifications.is_some();
    if first.setup.scale > 1 && log_notifications {
        return Err(Error::input("a log of notifications needs all keys; leave out `scale`"));
    }
    let censuses = Mutex::new(take_censuses(first, seed, threads, runs.len())?);
    let looks_ahead = runs.iter().any(|(point, _)| foresight::is_needed(point, strategies));
    let next_uses = looks_ahead.then(|| foresight::read(first, seed, threads)).transpose()?;
    let mut feed = Feed::open(first, seed)?;
    let started = feed.setup.started;
    let setup_of = |point: &Point| Setup {
        started,
        log_notifications,
        next_uses: next_uses.clone(),
        ..point.setup_with(seed)
    };
    let setups: Vec<_> = runs.iter().map(|(point, _)| setup_of(point)).collect();
    let start = |index: usize| {
        let ((point, observers), setup) = (&runs[index], &setups[index]);
        let census = censuses.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let servers = Servers::with_census(setup.clone(), strategies, census.unwrap_or_default())?;
        let sink = SimulatedServers { servers, is_open_ended: setup.duration.is_none(), observers };
        Ok(Simulation { point, playback: Playback::new(point, setup, sink) })
    };
    let measured = broadcast(threads, |send| feed.send_all(send), runs.len(), start)?;
    Ok((measured, feed.describe()))
}

/// Reads the dump and the trace once, to tell each of `count` runs on a sample which keys it must
/// have. Runs on all keys need none.
fn take_censuses(point: &Point, seed: u64, threads: usize, count: usize) -> Result<Vec<Census>> {
    if point.setup.scale == 1 {
        return Ok(Vec::new());
    }
    let mut feed = Feed::open(point, seed)?;
    broadcast(threads, |send| feed.send_recorded(send), count, |_| Ok(Census::default()))
}

impl Consumer<Batch> for Census {
    type Output = Self;

    fn consume(&mut self, batch: &Batch) -> Result<bool> {
        self.add_stored(&batch.keys);
        batch.saved.iter().for_each(|key| self.add_stored(&[key.stored]));
        batch
            .requests
            .iter()
            .try_for_each(|request| self.add_request(request, &batch.calls))
            .map(|()| true)
    }

    fn finish(self) -> Result<Self> {
        Ok(self)
    }
}

/// One run on simulated servers, which is fed a batch at a time.
struct Simulation<'a> {
    point: &'a Point,
    playback: Playback<'a, SimulatedServers<'a>>,
}

impl Consumer<Batch> for Simulation<'_> {
    type Output = Measurements;

    fn consume(&mut self, batch: &Batch) -> Result<bool> {
        self.playback.consume(batch)
    }

    fn finish(self) -> Result<Measurements> {
        let servers = self.playback.finish()?.servers;
        let margins = servers.margins();
        let measured = servers.finish();
        self.point.check_sample(&measured, margins)?;
        Ok(measured)
    }
}

pub(super) struct SimulatedServers<'a> {
    pub servers: Servers,
    /// Whether the run ends with its trace, so that it is never told to advance.
    pub is_open_ended: bool,
    pub observers: &'a Observers<'a>,
}

impl SimulatedServers<'_> {
    fn report_time(&self, now: Nanos) {
        self.observers.time.iter().for_each(|report| report(now));
    }

    fn publish(&mut self) -> Result<()> {
        let listener = self.observers.notifications.as_ref();
        listener.map_or(Ok(()), |listener| listener(&self.servers.take_notifications()))
    }
}

impl RequestSink for SimulatedServers<'_> {
    fn reserve(&mut self, db: u16, keys: u64) {
        self.servers.reserve(db, keys);
    }

    fn load(&mut self, keys: &[StoredKey]) -> Result<()> {
        self.servers.load(keys);
        Ok(())
    }

    fn load_saved(&mut self, keys: &[SavedKey]) {
        self.servers.load_saved(keys);
    }

    fn set_calls(&mut self, calls: &Arc<[Call]>) {
        self.servers.set_calls(calls);
    }

    fn serve(&mut self, requests: &[Request]) -> Result<()> {
        self.servers.serve(requests);
        if let Some(last) = requests.last().filter(|_| self.is_open_ended) {
            self.report_time(last.at);
        }
        self.publish()
    }

    fn answer(&mut self, pipeline: &[Request]) -> Result<Nanos> {
        let answers = pipeline.iter().map(|request| match self.servers.execute(request) {
            served if served.reply == Reply::Unserved => {
                served.done_at.max(request.at + RETRY_AFTER)
            }
            served => served.done_at,
        });
        Ok(answers.max().unwrap_or(0))
    }

    fn apply(&mut self, at: Nanos, action: Action) -> Result<()> {
        self.servers.apply(at, action);
        Ok(())
    }

    fn advance(&mut self, at: Nanos) -> Result<()> {
        self.servers.advance(at);
        self.report_time(at);
        self.publish()
    }

    fn is_past_end(&self) -> bool {
        self.servers.is_past_end()
    }

    fn count_unserved(&mut self, group: GroupId, requests: u64) {
        self.servers.count_unserved(group, requests);
    }
}
