//! Plays a run on real servers, in real time. Each request is sent when it is due, pipelined with
//! any others that are, and INFO is read at every sample.

use std::collections::VecDeque;

use super::client::Client;
use super::clock::Clock;
use super::fleet::Fleet;
use super::ledger::{FOREVER, Ledger, key_id};
use super::notifications::Listener;
use super::observer::{CHILD_CPU_SECONDS, Figures, Observer};
use super::pace::Pace;
use super::spelling::Speller;
use super::{ServerBinary, preload};
use crate::Result;
use crate::command::Request;
use crate::engine::{Action, Setup, StoredKey};
use crate::measure::Measurements;
use crate::units::{NEVER, Nanos};

/// What real servers did.
#[derive(Debug, Clone)]
pub(super) struct Played {
    /// The metrics that can be measured from outside; the others are empty.
    pub measured: Measurements,
    /// The most that the client fell behind the workload by its own doing.
    pub client_delay: Nanos,
    /// The processor time of snapshots' child processes.
    pub child_time: Nanos,
}

pub(super) struct Player {
    fleet: Fleet,
    client: Client,
    observer: Observer,
    listener: Option<Listener>,
    clock: Clock,
    pace: Pace,
    /// The times of the samples still to take, latest first.
    samples: Vec<Nanos>,
    end: Nanos,
    /// Requests due before this met a server that was down.
    down_until: Nanos,
    /// Slots to move, with their new shards. They go one at a time, between requests.
    moves: VecDeque<(usize, usize)>,
    /// The ledger as of the snapshot being written, and of the last one finished.
    saving: Option<Ledger>,
    saved: Ledger,
}

impl Player {
    /// Starts and fills the servers, and returns at time zero.
    pub fn start(
        binary: &ServerBinary,
        setup: &Setup,
        keys: &[StoredKey],
        mut samples: Vec<Nanos>,
    ) -> Result<Self> {
        let settings = &setup.settings;
        let mut fleet = Fleet::start(binary, setup.topology, preload::while_loading(settings))?;
        let mut client = Client::new(Speller::new(setup));
        for key in keys {
            let id = key_id(key.db, &client.speller.name(key.key));
            client.ledger.write(id, key.deadline.unwrap_or(FOREVER));
        }
        let flags = &settings.notify_keyspace_events;
        let listener = (flags.contains('E') && flags.contains(['x', 'A'])).then(Listener::new);
        if let Some(listener) = &listener {
            fleet.nodes.iter().try_for_each(|node| listener.subscribe(&node.process))?;
        }
        let is_saved = setup.loaded_from_snapshot && setup.restarts;
        let saved = if is_saved { client.ledger.clone() } else { Ledger::default() };
        let clock = preload::load(&mut fleet, &mut client.speller, setup, keys)?;
        clock.sleep_until(0);
        let observer = Observer::new(&mut fleet)?;
        fleet.configure(settings.clone())?;
        let end = samples.last().copied().unwrap_or(0);
        samples.reverse();
        Ok(Self {
            fleet,
            client,
            observer,
            listener,
            clock,
            pace: Pace::default(),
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

    pub fn send(&mut self, request: Request) -> Result<()> {
        self.wait_until(request.at)?;
        self.queue(request)
    }

    pub fn apply(&mut self, at: Nanos, action: &Action) -> Result<()> {
        self.wait_until(at)?;
        self.exchange()?;
        if let Action::Migrate { slots, to } = action {
            self.moves.extend(slots.clone().map(|slot| (slot, *to)));
            return Ok(());
        } else if self.is_over() {
            return Ok(());
        }
        self.observer.read(&mut self.fleet)?;
        match action {
            Action::Configure(settings) => self.fleet.configure((**settings).clone())?,
            Action::JumpClock(millis) => self.jump_clock(*millis)?,
            Action::Snapshot(shard) => {
                self.fleet.chosen(*shard).try_for_each(|s| self.snapshot(s))?
            }
            Action::Restart(_) => self.restart()?,
            Action::Failover(shard) => {
                self.fleet.chosen(*shard).try_for_each(|s| self.fail_over(s))?
            }
            Action::Migrate { .. } => {}
        }
        self.pace.excuse_until(self.clock.now());
        Ok(())
    }

    /// Plays on to the end. `node_names` are the simulator's names for the nodes.
    pub fn finish(mut self, node_names: &[String]) -> Result<Played> {
        self.wait_until(NEVER)?;
        if let Some(listener) = self.listener.take().filter(|_| self.alive().is_some()) {
            let lags = listener.lags(&self.client.ledger.passed_deadlines(), &self.clock);
            for (name, share) in [("expiry_lag_p50_ms", 0.5), ("expiry_lag_p99_ms", 0.99)] {
                self.observer.summary.extend(lags.quantile(share).map(|lag| (name, lag)));
            }
        }
        Ok(Played {
            client_delay: self.pace.worst_debt,
            child_time: (self.observer.total(CHILD_CPU_SECONDS) * 1e9) as Nanos,
            measured: self.observer.finish(self.end, self.fleet.shards.len(), node_names),
        })
    }

    fn queue(&mut self, request: Request) -> Result<()> {
        let met_no_server = request.at < self.down_until && !request.to_replica;
        if !self.is_over() && !met_no_server {
            self.client.queue(&mut self.fleet, request)?;
        }
        if self.client.is_full() { self.exchange() } else { Ok(()) }
    }

    /// Sends what is queued, refills and samples, until it is time for something at `at`.
    pub fn wait_until(&mut self, at: Nanos) -> Result<()> {
        while let Some(&sample_at) = self.samples.last() {
            let now = self.clock.now();
            if let Some(refills) = self.client.take_refills_due(now.min(sample_at)) {
                refills.into_iter().try_for_each(|refill| self.queue(refill))?;
            } else if now >= sample_at {
                self.sample()?;
            } else if now >= at {
                break;
            } else if self.client.oldest_due().is_some() {
                self.exchange()?;
            } else if let Some((slot, to)) = self.moves.pop_front() {
                self.move_slot(slot, to)?;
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
            let answered = self.client.exchange(&mut self.fleet, &self.clock)?;
            self.pace.exchanged(due, sent, answered);
        }
        Ok(())
    }

    fn sample(&mut self) -> Result<()> {
        self.exchange()?;
        let sent = self.clock.now();
        self.observer.read(&mut self.fleet)?;
        let answered = self.clock.now();
        self.pace.exchanged(self.samples.pop().unwrap_or(sent), sent, answered);
        self.client.ledger.set_time(self.clock.wall());
        let seen = Figures::from([
            ("time_s", answered as f64 / 1e9),
            ("latency_max_ms", self.pace.take_slowest() as f64 / 1e6),
            ("rejected_writes", self.client.rejected_writes as f64),
        ]);
        self.observer.add_sample(&self.fleet, self.alive(), seen);
        Ok(())
    }

    /// The number of keys alive, if the client knows it. It cannot tell which were evicted.
    fn alive(&self) -> Option<f64> {
        let known = self.client.knows_keys && self.observer.total("evicted_keys") == 0.0;
        known.then(|| self.client.ledger.alive())
    }

    fn jump_clock(&mut self, millis: i64) -> Result<()> {
        self.listener.iter_mut().for_each(|listener| listener.collect(&self.clock));
        self.clock.jumped += millis;
        self.fleet.nodes.iter().try_for_each(|it| it.process.set_clock_offset(self.clock.jumped))
    }

    fn snapshot(&mut self, shard: usize) -> Result<()> {
        let sent = self.clock.now();
        let began = self.fleet.snapshot(shard)?;
        self.pace.exchanged(sent, sent, self.clock.now());
        if began && let Some(finished) = self.saving.replace(self.client.ledger.clone()) {
            self.saved = finished;
        }
        Ok(())
    }

    fn fail_over(&mut self, shard: usize) -> Result<()> {
        self.observer.swapped([0, 1].map(|place| self.fleet.shards[shard][place]));
        self.fleet.fail_over(shard)
    }

    fn move_slot(&mut self, slot: usize, to: usize) -> Result<()> {
        let (from, began) = (self.fleet.owners[slot], self.clock.now());
        if from != to {
            let reads @ [moved, _] = self.fleet.move_slot(slot, to)?;
            self.observer.discount_reads(self.fleet.shards[from][0], reads);
            *self.observer.summary.entry("migrated_keys").or_default() += moved;
            self.pace.exchanged(began, began, self.clock.now());
        }
        Ok(())
    }

    fn restart(&mut self) -> Result<()> {
        let settings = self.fleet.settings.clone();
        let primary = self.fleet.primary(0);
        let is_saving = primary.connection().info()?.text("rdb_bgsave_in_progress") == "1";
        let stopped = self.clock.now();
        primary.restart(&settings)?;
        self.down_until = self.clock.now();
        self.listener.iter().try_for_each(|listener| listener.subscribe(&primary.process))?;
        self.observer.restarted(self.fleet.shards[0][0]);
        let downtime = (self.down_until - stopped) as f64 / 1e6;
        *self.observer.summary.entry("downtime_ms").or_default() += downtime;
        if let Some(finished) = self.saving.take().filter(|_| !is_saving) {
            self.saved = finished;
        }
        if !settings.appendonly {
            self.client.ledger = self.saved.clone();
            // A rule's snapshots come at times that the client does not see.
            self.client.knows_keys &= settings.save.is_empty();
        }
        Ok(())
    }
}
