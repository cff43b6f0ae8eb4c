//! Plays a run on real servers, in real time. Each request is sent when it is due, pipelined with
//! any others that are, and INFO is read at every sample.

mod blocked;
mod client;
mod delay;
mod events;
mod key_tracker;
mod notifications;

use std::collections::VecDeque;

use self::client::Client;
use self::delay::DelayTracker;
use self::key_tracker::{FOREVER, KeyTracker, key_id};
use self::notifications::ExpiryListener;
use super::clock::HostClock;
use super::encoder::CommandEncoder;
use super::info_collector::{CHILD_CPU_SECONDS, InfoCollector, MetricValues};
use super::servers::RealServers;
use super::{ServerBinary, preload};
use crate::Result;
use crate::command::{Call, Request};
use crate::engine::{SavedKey, Setup, StoredKey};
use crate::measure::Measurements;
use crate::units::{MILLISECOND, NEVER, Nanos};
use crate::values::Saved;

/// How long a sample waits for the requests and events that come before it.
const LONGEST_WAIT: Nanos = 50 * MILLISECOND;

/// What real servers did.
#[derive(Debug, Clone)]
pub(super) struct RealResults {
    /// The metrics that can be measured from outside; the others are empty.
    pub measured: Measurements,
    /// The most that the client fell behind the workload by its own doing.
    pub client_delay: Nanos,
    /// The processor time of snapshots' child processes.
    pub child_time: Nanos,
}

pub(super) struct RealTimePlayer {
    servers: RealServers,
    client: Client,
    collector: InfoCollector,
    listener: Option<ExpiryListener>,
    clock: HostClock,
    delays: DelayTracker,
    /// The times of the samples still to take, latest first.
    samples: Vec<Nanos>,
    end: Nanos,
    /// Requests due before this met a server that was down.
    down_until: Nanos,
    /// Slots to move, with their new shards. They go between requests.
    moves: VecDeque<(usize, usize)>,
    /// The key tracker as of the snapshot being written, and of the last one finished.
    saving: Option<KeyTracker>,
    saved: KeyTracker,
}

impl RealTimePlayer {
    /// Starts and fills the servers, and returns at time zero.
    pub fn start(
        binary: &ServerBinary,
        setup: &Setup,
        keys: &[StoredKey],
        members: &[SavedKey],
        mut samples: Vec<Nanos>,
    ) -> Result<Self> {
        let settings = &setup.settings;
        let mut servers =
            RealServers::start(binary, setup.topology, preload::while_loading(settings))?;
        let mut client = Client::new(CommandEncoder::new(setup));
        client.encoder.add_saved(members);
        client.knows_keys = !members
            .iter()
            .any(|key| matches!(&*key.saved, Saved::Hash(hash) if !hash.deadlines.is_empty()));
        for key in keys {
            let id = key_id(key.db, &client.encoder.name(key.key));
            client.tracker.write(id, key.deadline.unwrap_or(FOREVER));
        }
        let flags = &settings.notify_keyspace_events;
        let listener =
            (flags.contains('E') && flags.contains(['x', 'A'])).then(ExpiryListener::new);
        if let Some(listener) = &listener {
            servers.nodes.iter().try_for_each(|node| listener.subscribe(&node.process))?;
        }
        let is_saved = setup.loaded_from_snapshot && setup.restarts;
        let saved = if is_saved { client.tracker.clone() } else { KeyTracker::default() };
        let clock = preload::load(&mut servers, &mut client.encoder, setup, keys)?;
        clock.sleep_until(0);
        let collector = InfoCollector::new(&mut servers)?;
        servers.configure(settings.clone())?;
        let end = samples.last().copied().unwrap_or(0);
        samples.reverse();
        Ok(Self {
            servers,
            client,
            collector,
            listener,
            clock,
            delays: DelayTracker::default(),
            samples,
            end,
            down_until: 0,
            moves: VecDeque::new(),
            saving: None,
            saved,
        })
    }

    /// Whether the last sample has been taken, which a client that is behind may find early.
    pub fn is_over(&self) -> bool {
        self.samples.is_empty()
    }

    /// Sends a request, which may refer to one of `calls`.
    pub fn send(&mut self, request: Request, calls: &[Call]) -> Result<()> {
        self.wait_until(request.at)?;
        self.queue(request, calls)
    }

    /// Plays on to the end. `node_names` are the simulator's names for the nodes.
    pub fn finish(mut self, node_names: &[String]) -> Result<RealResults> {
        self.wait_until(NEVER)?;
        if let Some(listener) = self.listener.take().filter(|_| self.alive().is_some()) {
            let lags = listener.lags(&self.client.tracker.passed_deadlines(), &self.clock);
            for (name, share) in [("expiry_lag_p50_ms", 0.5), ("expiry_lag_p99_ms", 0.99)] {
                self.collector.summary.extend(lags.quantile(share).map(|lag| (name, lag)));
            }
        }
        Ok(RealResults {
            client_delay: self.delays.worst_client_delay,
            child_time: (self.collector.total(CHILD_CPU_SECONDS) * 1e9) as Nanos,
            measured: self.collector.finish(self.end, self.servers.shards.len(), node_names),
        })
    }

    fn queue(&mut self, request: Request, calls: &[Call]) -> Result<()> {
        let met_no_server = request.at < self.down_until && !request.to_replica;
        if !self.is_over() && !met_no_server {
            self.client.queue(&mut self.servers, request, calls)?;
        }
        if self.client.is_full() { self.exchange() } else { Ok(()) }
    }

    /// Sends what is queued, refills and samples, until it is time for something at `at`.
    pub fn wait_until(&mut self, at: Nanos) -> Result<()> {
        while let Some(&sample_at) = self.samples.last() {
            let now = self.clock.now();
            if let Some(refills) = self.client.take_refills_due(now.min(sample_at)) {
                refills.into_iter().try_for_each(|refill| self.queue(refill, &[]))?;
            } else if now >= sample_at + if at <= sample_at { LONGEST_WAIT } else { 0 } {
                self.sample()?;
            } else if now >= at {
                break;
            } else if self.client.oldest_due().is_some() {
                self.exchange()?;
            } else if !self.moves.is_empty() {
                self.move_slots()?;
            } else {
                let next_refill = self.client.next_refill_at().unwrap_or(NEVER);
                self.clock.sleep_until(at.min(sample_at).min(next_refill));
            }
        }
        Ok(())
    }

    fn exchange(&mut self) -> Result<()> {
        if let Some(due) = self.client.oldest_due() {
            let sent = self.clock.now();
            let answered = self.client.exchange(&mut self.servers, &self.clock)?;
            self.delays.record_round_trip(due, sent, answered);
        }
        Ok(())
    }

    fn sample(&mut self) -> Result<()> {
        self.exchange()?;
        let sent = self.clock.now();
        self.collector.read(&mut self.servers)?;
        let answered = self.clock.now();
        self.delays.record_round_trip(self.samples.pop().unwrap_or(sent), sent, answered);
        self.client.tracker.set_time(self.clock.wall());
        let seen = MetricValues::from([
            ("time_s", answered as f64 / 1e9),
            ("latency_max_ms", self.delays.take_slowest() as f64 / 1e6),
            ("rejected_writes", self.client.rejected_writes as f64),
        ]);
        self.collector.add_sample(&self.servers, self.alive(), seen);
        Ok(())
    }

    /// The number of keys alive, if the client knows it. It cannot tell which were evicted.
    fn alive(&self) -> Option<f64> {
        let known = self.client.knows_keys && self.collector.total("evicted_keys") == 0.0;
        known.then(|| self.client.tracker.alive())
    }
}
