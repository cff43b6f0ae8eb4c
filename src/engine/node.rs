//! One server thread, and the way of a request through it.

use std::collections::{BTreeMap, VecDeque};

use multiversion::multiversion;

use super::Strategies;
use super::event_loop::EventLoop;
use super::footprint::MOST_PRIMARIES_WITH_INDEXES;
use super::persistence::Persistence;
use super::recorder::Recorder;
use super::{Group, KeyNaming, Setup, StoredKey};
use crate::Result;
use crate::command::{Framing, GroupId, Key, Read, Reply, Request, Ttl, Value};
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

/// The latest command, whose further keys may follow.
#[derive(Debug, Clone, Copy)]
struct Running {
    began: Nanos,
    /// The time that it has held the thread for.
    work: Nanos,
    /// What has been recorded as its latency, if it was this node's to record.
    latency: Option<Nanos>,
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
    /// None if the latest command was not served.
    running: Option<Running>,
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
        // Each node would keep two bits for every key of the cluster.
        let is_large = setup.topology.primaries > MOST_PRIMARIES_WITH_INDEXES;
        let naming = |group: &Group| match group.naming {
            KeyNaming::Indexed if is_large => KeyNaming::Arbitrary,
            naming => naming,
        };
        let surroundings = Surroundings {
            started: setup.started,
            namings: setup.groups.iter().map(naming).collect(),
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
            recorder: Recorder::new(setup, role),
            persistence: Persistence::new(setup.restarts),
            out_of_memory: false,
            running: None,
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
        if request.framing == Framing::SameCommand {
            return self.continue_command(request);
        }
        self.start_command(request, true)
    }

    /// Serves the first key here of a command that another node has counted.
    pub fn execute_part(&mut self, request: &Request) -> Reply {
        self.start_command(request, false)
    }

    #[inline(always)]
    fn start_command(&mut self, request: &Request, is_counted: bool) -> Reply {
        let clock = &self.keyspace.clock;
        let is_up = request.at.max(clock.now()) < clock.alarm() || self.prepare_for(request.at);
        self.keyspace.books.add(request.key.group, Count::Requests, is_counted.into());
        if !is_up {
            self.keyspace.books.add(request.key.group, Count::Unserved, is_counted.into());
            self.running = None;
            return Reply::Unserved;
        }
        let wakes = request.at > self.keyspace.now() || request.framing == Framing::RoundTrip;
        self.keyspace.clock.wait_until(request.at);
        self.keyspace.read_clock();

        let began = self.begin_command(request.key.group);
        // In a sample, the command's first key has paid for all that the command stands for.
        if is_counted || self.keyspace.settings().scale == 1 {
            self.pay_overhead(wakes);
        }
        let (reply, follow_up) = self.dispatch(request);
        let latency = is_counted.then(|| self.keyspace.now() - request.at);
        latency.inspect(|&latency| self.recorder.timeline.latency.record(latency));
        self.running = Some(Running { began, work: self.end_command(began), latency });
        if let Some(read) = follow_up {
            self.follow_read(request, read, reply == Reply::Nothing);
        }
        reply
    }

    /// Serves a further key of the latest command. Nothing can come between the two.
    #[inline(never)]
    fn continue_command(&mut self, request: &Request) -> Reply {
        let Some(Running { began, work, latency }) = self.running else { return Reply::Unserved };
        let before = self.keyspace.now();
        self.keyspace.work_on(request.key.group);
        self.keyspace.spend_on_looking(1, 0);
        let (reply, follow_up) = self.dispatch(request);
        self.keyspace.work_on_all_keys();
        let more = self.keyspace.now() - before;
        self.recorder.stalls[Stall::Command].observe(work + more, began);
        let latency = latency.and_then(|it| self.recorder.timeline.latency.raise(it, it + more));
        self.running = Some(Running { began, work: work + more, latency });
        if let Some(read) = follow_up {
            self.follow_read(request, read, reply == Reply::Nothing);
        }
        reply
    }

    #[inline(always)]
    fn follow_read(&mut self, request: &Request, read: &Read, just_missed: bool) {
        let Read { value, ttl, backend_delay_us, .. } = *read;
        let refill = Refill { db: request.db, key: request.key, value, ttl };
        if backend_delay_us == 0 && self.role == Role::Primary {
            self.refill(self.keyspace.now(), refill, just_missed);
        } else {
            self.defer(self.keyspace.now() + Nanos::from(backend_delay_us) * MICROSECOND, refill);
        }
    }

    /// Makes room for a command on a key of `group`. Gives the time at which its own work began.
    #[inline(always)]
    fn begin_command(&mut self, group: GroupId) -> Nanos {
        self.out_of_memory = self.keyspace.is_over_limit() && !self.make_room();
        self.keyspace.work_on(group);
        self.keyspace.now()
    }

    #[inline(always)]
    fn pay_overhead(&mut self, wakes: bool) {
        let costs = &self.keyspace.settings().costs;
        self.keyspace.spend(costs.command_ns + costs.round_trip_ns * u64::from(wakes));
    }

    /// Gives the time that the command has held the thread for.
    #[inline(always)]
    fn end_command(&mut self, began: Nanos) -> Nanos {
        self.keyspace.work_on_all_keys();
        let work = self.keyspace.now() - began;
        self.recorder.stalls[Stall::Command].observe(work, began);
        work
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
        let began = self.begin_command(key.group);
        self.pay_overhead(false);
        if self.out_of_memory {
            self.keyspace.books.count_rejection(key.group, began);
        } else {
            self.fill(db, key, (value, ttl), just_missed);
        }
        self.end_command(began);
        self.recorder.timeline.latency.record(self.keyspace.now() - arrival);
    }
}
