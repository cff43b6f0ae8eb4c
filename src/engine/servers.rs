//! A run's servers: one node, or a cluster with replicas, on a shared clock.

use std::sync::Arc;

use super::cluster::SlotMap;
use super::joint::ClusterTotals;
use super::node::Node;
use super::replication::{ReplicaSet, Served};
use super::requests::{self, with_lookahead};
use super::sampling::{Census, Margins, Sampler};
use super::{Action, Notification, SavedKey, Setup, StoredKey, Strategies, results};
use crate::Result;
use crate::command::{Call, Command, Framing, GroupId, Key, Request};
use crate::measure::{Count, Measurements};
use crate::units::{NEVER, Nanos};
use crate::values::Contents;

/// The servers of one run. Keys are loaded first; after that, the times given never decrease.
pub struct Servers {
    setup: Setup,
    strategies: Strategies,
    sets: Vec<ReplicaSet>,
    slots: SlotMap,
    joint: ClusterTotals,
    /// Changes with each new command, and may skip numbers.
    command_id: u64,
    sampler: Option<Sampler>,
    /// The primary that took the last command without a key.
    last_keyless: usize,
    started: bool,
}

impl Servers {
    /// Empty servers. Fails if the settings name a strategy that is not among `strategies`.
    pub fn new(setup: Setup, strategies: &Strategies) -> Result<Self> {
        Self::with_census(setup, strategies, Census::default())
    }

    /// The same, for a run on a sample of keys that have been seen beforehand.
    pub(crate) fn with_census(
        mut setup: Setup,
        strategies: &Strategies,
        census: Census,
    ) -> Result<Self> {
        let sampler = Sampler::new(&mut setup, census);
        setup.settings = setup.settings.for_scaled_run(setup.scale);
        let primaries = setup.topology.primaries;
        Ok(Self {
            sets: (0..primaries)
                .map(|index| ReplicaSet::new(&setup, strategies, index))
                .collect::<Result<_>>()?,
            slots: SlotMap::new(primaries, setup.slot_owners.as_deref()),
            joint: ClusterTotals::new(primaries, setup.groups.len()),
            command_id: 0,
            sampler,
            strategies: strategies.clone(),
            setup,
            last_keyless: 0,
            started: false,
        })
    }

    fn nodes(&mut self) -> impl Iterator<Item = &mut Node> {
        self.sets.iter_mut().flat_map(ReplicaSet::nodes)
    }

    /// Makes room for `keys` more in a database, which saves the host's time. The table's size
    /// decides which keys are sampled, so it moves results as another seed would.
    pub fn reserve(&mut self, db: u16, keys: u64) {
        let share = keys.div_ceil(self.sets.len() as u64);
        self.nodes().for_each(|node| node.store.keyspace.reserve(db, share));
    }

    /// Stores keys that exist at time zero. Their loading is in no counter.
    pub fn load(&mut self, keys: &[StoredKey]) {
        let sampled: Option<Vec<_>> = self.sampler.as_ref().map(|sampler| {
            keys.iter()
                .filter_map(|it| Some(StoredKey { key: sampler.pick(it.key)?, ..*it }))
                .collect()
        });
        for (keys, later) in with_lookahead(sampled.as_deref().unwrap_or(keys)) {
            later.iter().for_each(|stored| self.prefetch(stored.db, stored.key));
            for stored in keys {
                self.sets[self.slots.owner(stored.key)].nodes().for_each(|node| node.load(stored));
            }
        }
    }

    /// The same for keys that come with their members.
    pub fn load_saved(&mut self, keys: &[SavedKey]) {
        for SavedKey { stored, saved, is_kept } in keys {
            let picked = self.sampler.as_ref().map_or(Some(stored.key), |it| it.pick(stored.key));
            let Some(key) = picked else { continue };
            let set = &mut self.sets[self.slots.owner(key)];
            let sizer = &set.primary.store.memory.shapes.sizer;
            let contents = Contents::load(saved, sizer);
            let stored = StoredKey { key, value: contents.value(sizer), ..*stored };
            let contents = is_kept.then(|| Arc::new(contents));
            set.nodes().for_each(|node| node.load_with(&stored, contents.clone()));
        }
    }

    #[inline]
    pub(crate) fn prefetch(&self, db: u16, key: Key) {
        self.sets[self.slots.owner(key)].primary.store.keyspace.prefetch(db, key);
    }

    #[inline]
    fn start(&mut self) {
        if !std::mem::replace(&mut self.started, true) {
            self.start_nodes();
        }
    }

    #[cold]
    fn start_nodes(&mut self) {
        for (index, set) in self.sets.iter_mut().enumerate() {
            let settings = self.setup.settings_of(index, &self.setup.settings, 0);
            for node in set.nodes() {
                node.start(&settings);
                if let Some(&reported) = self.setup.reported_heaps.get(index) {
                    node.store.heap.start_as(reported, node.store.memory.used(), &settings.costs);
                }
                if self.setup.loaded_from_snapshot {
                    node.mark_saved();
                }
            }
        }
    }

    /// Takes the calls that the next requests refer to.
    #[doc(hidden)]
    pub fn set_calls(&mut self, calls: &Arc<[Call]>) {
        let calls = self.sampler.as_mut().map_or(calls.clone(), |sampler| sampler.set_calls(calls));
        self.nodes().for_each(|node| node.calls = Some(calls.clone()));
    }

    /// Serves requests in order.
    pub fn serve(&mut self, requests: &[Request]) {
        self.start();
        let Some(mut sampler) = self.sampler.take() else { return self.serve_all(requests) };
        for request in requests {
            // A command begins even if its first key is left out.
            self.command_id += u64::from(request.framing != Framing::SameCommand);
            sampler.serve(request, |request| self.execute(request).reply);
        }
        self.joint.collect_all(&mut self.sets);
        self.sampler = Some(sampler);
    }

    fn serve_all(&mut self, requests: &[Request]) {
        if let [ReplicaSet { primary, replicas, .. }] = &mut self.sets[..]
            && replicas.is_empty()
        {
            return requests::serve(primary, requests);
        }
        for (requests, later) in with_lookahead(requests) {
            later.iter().for_each(|request| self.prefetch(request.db, request.key));
            requests.iter().for_each(|request| _ = self.execute(request));
        }
        self.joint.collect_all(&mut self.sets);
    }

    /// Serves one request. As a cluster's client would, it takes the primaries in turn for SCAN
    /// and RANDOMKEY, and asks them all for KEYS, flushes and purges.
    pub fn execute(&mut self, request: &Request) -> Served {
        self.start();
        if request.framing != Framing::SameCommand {
            self.command_id += 1;
            self.move_slots_until(request.at);
        }
        self.slots.watch(request);
        let owner = match request.command {
            Command::Scan { .. } | Command::RandomKey | Command::Other => self.next_primary(),
            Command::Call(_) if request.key.hash == 0 => self.next_primary(),
            Command::Keys | Command::Flush { .. } | Command::Purge => {
                for set in &mut self.sets[1..] {
                    set.execute(
                        &Request { framing: Framing::SameCommand, ..*request },
                        self.command_id,
                    );
                }
                0
            }
            _ => self.slots.owner(request.key),
        };
        self.sets[owner].execute(request, self.command_id)
    }

    fn next_primary(&mut self) -> usize {
        self.last_keyless = (self.last_keyless + 1) % self.sets.len();
        self.last_keyless
    }

    #[inline]
    fn move_slots_until(&mut self, at: Nanos) {
        while self.slots.next_move <= at {
            self.slots.move_next_slot(&mut self.sets);
        }
    }

    /// Lets time pass without a request.
    pub fn advance(&mut self, at: Nanos) {
        self.start();
        self.move_slots_until(at);
        for (position, set) in self.sets.iter_mut().enumerate() {
            set.advance(at);
            self.joint.collect(position, set);
        }
    }

    /// Acts on the servers, ahead of any cron tick or request of the same instant.
    ///
    /// # Panics
    /// If new settings would not pass [`Strategies::check`].
    pub fn apply(&mut self, at: Nanos, action: Action) {
        self.start();
        if at > 0 {
            self.advance(at - 1);
        }
        let chosen = |index, only: Option<usize>| only.is_none_or(|only| only == index);
        for (index, set) in self.sets.iter_mut().enumerate() {
            if !set.nodes().fold(true, |running, node| node.pause_at(at) & running) {
                continue;
            }
            match &action {
                Action::Configure(settings) => {
                    let common = settings.for_scaled_run(self.setup.scale);
                    let own = self.setup.settings_of(index, &common, at);
                    set.nodes().for_each(|node| node.reconfigure(&own, &self.strategies));
                }
                Action::JumpClock(millis) => {
                    set.nodes().for_each(|node| node.store.jump_clock(*millis))
                }
                Action::Snapshot(only) if chosen(index, *only) => set.primary.start_snapshot(),
                Action::Purge(only) if chosen(index, *only) => set.primary.store.purge(),
                Action::Restart(only) if chosen(index, *only) => {
                    set.primary.restart();
                    set.primary.reset_after_restart(&self.strategies);
                }
                Action::Failover(only) if chosen(index, *only) => {
                    set.fail_over();
                    set.primary.reset_after_restart(&self.strategies);
                }
                _ => {}
            }
        }
        match action {
            Action::Migrate { slots, to } => self.slots.plan(at, slots, to, &self.sets),
            Action::Restart(_) | Action::Failover(_) => self.slots.list_waiting_keys(&self.sets),
            _ => {}
        }
    }

    /// Whether every primary is busy beyond the end of the run, so that requests are only counted.
    pub fn is_past_end(&self) -> bool {
        self.sets.iter().all(|set| set.primary.recorder.has_ended())
    }

    /// Counts requests that were not worth making once the run [is past its end](Self::is_past_end).
    /// The primaries share them as they have shared the group's requests so far.
    pub fn count_unserved(&mut self, group: GroupId, mut requests: u64) {
        let groups = self.sets.iter_mut().map(|set| &mut set.primary.store.stats.groups);
        let counts: Vec<_> = groups.map(|groups| &mut groups[usize::from(group)].counts).collect();
        let mut weights: u64 = counts.iter().map(|counts| counts[Count::Requests] + 1).sum();
        for counts in counts {
            let weight = counts[Count::Requests] + 1;
            let share = (u128::from(requests) * u128::from(weight) / u128::from(weights)) as u64;
            (requests, weights) = (requests - share, weights - weight);
            counts[Count::Requests] += share;
            counts[Count::Unserved] += share;
        }
    }

    /// The primaries' hits, misses and expired keys so far, as INFO counts them.
    #[doc(hidden)]
    pub fn lookups(&self) -> [u64; 3] {
        let groups = self.sets.iter().flat_map(|set| &set.primary.store.stats.groups);
        let total = |count| groups.clone().map(|group| group.counts[count]).sum::<u64>();
        let expired = total(Count::ExpiredActive) + total(Count::ExpiredLazy);
        [total(Count::Hits), total(Count::Misses), expired]
    }

    /// Each primary's `used_memory`, and the part of that which is keys, values and dicts.
    pub(crate) fn memory(&mut self) -> Vec<(u64, u64)> {
        self.start();
        let memories = self.sets.iter().map(|set| &set.primary.store.memory);
        memories.map(|memory| (memory.used(), memory.data())).collect()
    }

    /// A key as its primary holds it, stale or not. Looking has no effect.
    pub fn stored(&self, db: u16, key: Key) -> Option<StoredKey> {
        self.sets[self.slots.owner(key)].primary.stored(db, key)
    }

    /// The `expired` and `evicted` events since the last call, if the setup asks for them.
    pub fn take_notifications(&mut self) -> Vec<Notification> {
        let logs = self.sets.iter_mut().flat_map(|set| &mut set.primary.store.stats.notifications);
        let mut events: Vec<_> = logs.flat_map(std::mem::take).collect();
        events.sort_by_key(|event| event.at);
        events
    }

    /// What is known of the error, if the engine samples any keys.
    pub(crate) fn margins(&self) -> Option<Margins> {
        self.sampler.as_ref().map(Sampler::margins)
    }

    /// Runs on to the end, or until the last request has been served if no end was set.
    pub fn finish(mut self) -> Measurements {
        self.start();
        let end = self.setup.duration.unwrap_or_else(|| self.serve_last_refills());
        self.nodes().for_each(|node| node.recorder.end_at(end));
        self.advance(end);
        self.nodes().for_each(|node| _ = node.record_until(NEVER));
        self.joint.collect_all(&mut self.sets);
        let groups = self.sampler.map_or(self.setup.groups.len(), |it| it.reported_groups());
        results::measurements(self.sets, &self.joint, &self.setup.groups[..groups])
            .at_full_size(self.setup.scale)
    }

    /// Gives the time at which every node is then free.
    fn serve_last_refills(&mut self) -> Nanos {
        let last_refill =
            self.nodes().filter_map(|node| Some(node.refills.last_key_value()?.0.0)).max();
        if let Some(at) = last_refill {
            self.advance(at);
        }
        self.nodes().map(|node| node.store.clock.now()).max().unwrap_or(0)
    }
}
