//! One server thread, and the way of a request through it.

use std::collections::{BTreeMap, VecDeque};

use multiversion::multiversion;

use super::Strategies;
use super::event_loop::EventLoop;
use super::persistence::Persistence;
use super::recorder::Recorder;
use super::{Setup, StoredKey};
use crate::Result;
use crate::command::{Framing, Key, Read, Reply, Request, Ttl, Value};
use crate::eviction::Eviction;
use crate::expiration::{Expiration, StaleAccess};
use crate::keyspace::{Change, Cursor, Entry, Keyspace, NO_DEADLINE, Surroundings, deadline_at};
use crate::measure::{Count, Stall};
use crate::random::{Purpose, Random};
use crate::server::Settings;
use crate::units::{MICROSECOND, Nanos};

/// Short runs of `items`, each with the next, whose keys are to be prefetched meanwhile. A prefetch
/// blocks while its address is translated, so they are issued together to overlap.
#[inline(always)]
pub(super) fn with_lookahead<T>(items: &[T]) -> impl Iterator<Item = (&[T], &[T])> {
    const RUN: usize = 16;
    let run = |start: usize| &items[start.min(items.len())..(start + RUN).min(items.len())];
    (0..items.len().div_ceil(RUN)).map(move |index| (run(index * RUN), run((index + 1) * RUN)))
}

const CHECKED: &str = "settings are checked before they are applied";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Primary,
    Replica,
}

/// The write that follows a read, once the backend has answered.
#[derive(Debug, Clone, Copy)]
pub(super) struct Refill {
    db: u16,
    pub key: Key,
    value: Value,
    ttl: Ttl,
}

pub(super) struct Node {
    pub keyspace: Keyspace,
    pub role: Role,
    pub expiration: Box<dyn Expiration>,
    pub eviction: Box<dyn Eviction>,
    pub stale_access: StaleAccess,
    pub event_loop: EventLoop,
    pub recorder: Recorder,
    pub persistence: Persistence,
    /// Whether the latest command found memory full and nothing to evict.
    pub out_of_memory: bool,
    /// Where each database's SCAN has got to.
    pub scan_cursors: Vec<Cursor>,
    /// Writes that wait for the backend, by arrival and then in the order asked for.
    pub refills: BTreeMap<(Nanos, u64), Refill>,
    refills_asked: u64,
    /// A replica's changes from its primary, each stamped with its arrival.
    pub inbox: VecDeque<Change>,
}

/// Executes requests in order, loading their keys ahead of time.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
pub(super) fn serve(node: &mut Node, requests: &[Request]) {
    for (requests, later) in with_lookahead(requests) {
        for request in later {
            node.keyspace.prefetch(request.db, request.key);
        }
        for request in requests {
            node.execute(request);
        }
    }
}

impl Node {
    /// The `index`th node of a run.
    pub fn new(setup: &Setup, strategies: &Strategies, role: Role, index: usize) -> Result<Self> {
        let surroundings = Surroundings {
            started: setup.started,
            namings: setup.groups.iter().map(|group| group.naming).collect(),
            hasher: setup.hasher(),
            clustered: setup.topology.is_cluster(),
            replicated: setup.topology.replicas > 0,
            has_replicas: role == Role::Primary && setup.topology.replicas > 0,
            log_notifications: role == Role::Primary && setup.log_notifications,
        };
        let random = Random::new(setup.seed, Purpose::Server, index);
        Ok(Self {
            keyspace: Keyspace::new(&setup.settings, &surroundings, random),
            role,
            expiration: strategies.expiration(&setup.settings)?,
            eviction: strategies.eviction(&setup.settings)?,
            stale_access: StaleAccess::Expire,
            event_loop: EventLoop::new(&setup.settings),
            recorder: Recorder::new(setup),
            persistence: Persistence::new(setup.restarts),
            out_of_memory: false,
            scan_cursors: Vec::new(),
            refills: BTreeMap::new(),
            refills_asked: 0,
            inbox: VecDeque::new(),
        })
    }

    pub fn load(&mut self, stored: &StoredKey) {
        let stamp = self.keyspace.stamp_for(stored.idle_seconds, stored.frequency);
        let deadline = stored.deadline.map_or(NO_DEADLINE, deadline_at);
        self.keyspace.preload(stored.db, Entry::new(stored.key, stored.value, deadline, stamp));
    }

    pub fn stored(&self, db: u16, key: Key) -> Option<StoredKey> {
        let place = self.keyspace.find(db, key)?;
        let (entry, seen) = (self.keyspace.entry(place), self.keyspace.candidate(place));
        Some(StoredKey {
            key: entry.key(),
            db,
            value: entry.value,
            deadline: seen.deadline(),
            idle_seconds: self.keyspace.idle_seconds(&seen),
            frequency: Some(self.keyspace.frequency(&seen)),
        })
    }

    /// CONFIG SET, which evicts at once if the limit has come down.
    pub fn reconfigure(&mut self, settings: &Settings, strategies: &Strategies) {
        if settings.expiration != self.keyspace.settings().expiration {
            self.expiration = strategies.expiration(settings).expect(CHECKED);
        }
        if settings.maxmemory_policy != self.keyspace.settings().maxmemory_policy {
            self.eviction = strategies.eviction(settings).expect(CHECKED);
        }
        let limits = |settings: &Settings| (settings.maxmemory, settings.maxkeys);
        let limits_changed = limits(settings) != limits(self.keyspace.settings());
        self.configure(settings);
        if limits_changed && self.keyspace.is_over_limit() {
            self.keep_evicting();
        }
    }

    /// Forgets the candidates that a new process would not have. The cycle's cursor stays: a new
    /// process hashes keys anew, so it does not start among those just swept either.
    pub fn start_afresh(&mut self, strategies: &Strategies) {
        self.eviction = strategies.eviction(self.keyspace.settings()).expect(CHECKED);
        self.scan_cursors.clear();
    }

    pub fn configure(&mut self, settings: &Settings) {
        let is_primary = self.role == Role::Primary;
        self.keyspace.configure(settings, is_primary || !settings.replica_ignore_maxmemory);
        self.keyspace.track(self.eviction.tracking());
        self.keyspace.index_deadlines(self.expiration.index_costs(&settings.costs));
        self.stale_access =
            if is_primary { self.expiration.stale_access() } else { StaleAccess::Hide };
        self.keyspace.clock.set_alarm(0);
    }

    /// Serves a request at the later of its arrival and the thread's next free moment.
    #[inline(always)]
    pub fn execute(&mut self, request: &Request) -> Reply {
        let (clock, group) = (&self.keyspace.clock, request.key.group);
        let is_up = request.at.max(clock.now()) < clock.alarm() || self.prepare_for(request.at);
        let is_command = request.framing != Framing::SameCommand;
        self.keyspace.books.add(group, Count::Requests, is_command.into());
        if !is_up {
            self.keyspace.books.add(group, Count::Unserved, is_command.into());
            return Reply::Unserved;
        }
        let wakes = request.at > self.keyspace.now() || request.framing == Framing::RoundTrip;
        self.keyspace.clock.wait_until(request.at);
        self.keyspace.read_clock();

        let began = if is_command { self.begin_command(wakes) } else { self.continue_command() };
        let (reply, follow_up) = self.dispatch(request);
        if is_command {
            self.end_command(request.at, began);
        }
        if let Some(read) = follow_up {
            let Read { value, ttl, backend_delay_us, .. } = *read;
            let refill = Refill { db: request.db, key: request.key, value, ttl };
            if backend_delay_us == 0 && self.role == Role::Primary {
                self.refill(self.keyspace.now(), refill, reply == Reply::Nothing);
            } else {
                self.defer(
                    self.keyspace.now() + Nanos::from(backend_delay_us) * MICROSECOND,
                    refill,
                );
            }
        }
        reply
    }

    /// Makes room and pays a command's overhead. Gives the time at which its own work began.
    #[inline(always)]
    fn begin_command(&mut self, wakes: bool) -> Nanos {
        self.out_of_memory = self.keyspace.is_over_limit() && !self.make_room();
        let (began, costs) = (self.keyspace.now(), &self.keyspace.settings().costs);
        self.keyspace.spend(costs.command_ns + costs.round_trip_ns * u64::from(wakes));
        began
    }

    /// The same for a further key of a command.
    fn continue_command(&mut self) -> Nanos {
        self.keyspace.spend_on_looking(1, 0);
        self.keyspace.now()
    }

    #[inline(always)]
    fn end_command(&mut self, arrival: Nanos, began: Nanos) {
        let now = self.keyspace.now();
        self.recorder.stalls[Stall::Command].observe(now - began, began);
        self.recorder.timeline.latency.record(now - arrival);
    }

    #[inline(never)]
    pub fn defer(&mut self, arrival: Nanos, refill: Refill) {
        self.refills_asked += 1;
        self.refills.insert((arrival, self.refills_asked), refill);
        self.keyspace.clock.wake_by(arrival);
    }

    #[inline(always)]
    pub fn refill(
        &mut self,
        arrival: Nanos,
        Refill { db, key, value, ttl }: Refill,
        just_missed: bool,
    ) {
        self.keyspace.books.count(key.group, Count::Refills);
        let began = self.begin_command(false);
        if self.out_of_memory {
            self.keyspace.books.count_rejection(key.group, began);
        } else {
            self.fill(db, key, (value, ttl), just_missed);
        }
        self.end_command(arrival, began);
    }
}
