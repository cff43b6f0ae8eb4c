//! Which primary has which slot, and the migration of slots between them.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::node::Node;
use super::replication::ReplicaSet;
use crate::command::{Command, Key, Request, SLOTS};
use crate::measure::Stall;
use crate::stats::RemovalCause;
use crate::units::{MICROSECOND, NEVER, Nanos};

/// The resharding tool's round trips between two slots, in which the servers are free.
const PAUSE_BETWEEN_SLOTS: Nanos = 500 * MICROSECOND;

pub(super) struct SlotMap {
    owners: Vec<u16>,
    /// Slots to move, with their new owners. They go one at a time, as `redis-cli` moves them.
    moves: VecDeque<(usize, usize)>,
    /// The keys that those slots may hold.
    waiting_keys: FxHashMap<usize, Vec<Key>>,
    pub next_move: Nanos,
}

impl SlotMap {
    /// Without `owners`, equal ranges, rounded as `redis-cli --cluster create` rounds them.
    pub fn new(primaries: usize, owners: Option<&[u16]>) -> Self {
        let even = |slot| ((2 * slot + 1) * primaries / (2 * SLOTS)) as u16;
        Self {
            owners: owners.map_or_else(|| (0..SLOTS).map(even).collect(), <[u16]>::to_vec),
            moves: VecDeque::new(),
            waiting_keys: FxHashMap::default(),
            next_move: NEVER,
        }
    }

    #[inline]
    pub fn owner(&self, key: Key) -> usize {
        self.owners[key.slot()].into()
    }

    pub fn plan(&mut self, at: Nanos, slots: Range<usize>, to: usize, sets: &[ReplicaSet]) {
        self.moves.extend(slots.map(|slot| (slot, to)));
        self.next_move = self.next_move.min(at);
        self.list_waiting_keys(sets);
    }

    pub fn list_waiting_keys(&mut self, sets: &[ReplicaSet]) {
        self.waiting_keys = self.moves.iter().map(|&(slot, _)| (slot, Vec::new())).collect();
        for primary in sets.iter().map(|set| &set.primary).filter(|_| !self.moves.is_empty()) {
            let stored = primary.store.records().map(|(_, record)| record.key);
            for key in stored.chain(primary.refills.values().map(|refill| refill.key)) {
                self.waiting_keys.entry(key.slot()).and_modify(|keys| keys.push(key));
            }
        }
    }

    /// Notes the keys that a request may create in a slot that has yet to move.
    #[inline]
    pub fn watch(&mut self, request: &Request) {
        if self.next_move != NEVER
            && let Some(keys) = self.waiting_keys.get_mut(&request.key.slot())
        {
            keys.push(request.key);
            if let Command::Rename { to, .. } | Command::Copy { to, .. } = request.command {
                keys.extend(Some(to).filter(|to| to.slot() == request.key.slot()));
            }
        }
    }

    pub fn move_next_slot(&mut self, sets: &mut [ReplicaSet]) {
        let at = std::mem::replace(&mut self.next_move, NEVER);
        let Some((slot, to)) = self.moves.pop_front() else { return self.waiting_keys.clear() };
        self.next_move = at;
        let Ok([source, target]) = sets.get_disjoint_mut([self.owners[slot].into(), to]) else {
            // The target already owns this slot.
            return;
        };
        let (source, target) = (&mut source.primary, &mut target.primary);
        if !(source.pause_at(at) & target.pause_at(at)) {
            self.moves.clear();
            return;
        }
        source.stall(Stall::Command, |source| {
            self.waiting_keys[&slot].iter().for_each(|&key| migrate(key, source, target));
        });
        for ((arrival, _), refill) in
            source.refills.extract_if(.., |_, refill| refill.key.slot() == slot)
        {
            target.defer(arrival, refill);
        }
        self.owners[slot] = to as u16;
        self.next_move =
            source.store.clock.now().max(target.store.clock.now()) + PAUSE_BETWEEN_SLOTS;
    }
}

/// MIGRATE: a stale key expires instead, and a live one takes its remaining TTL along.
fn migrate(key: Key, source: &mut Node, target: &mut Node) {
    let Some(place) = source.find_live(0, key) else { return };
    let (record, items) = (source.store.record(place), source.store.items);
    let costs = source.store.settings.costs;
    let contents = source.store.contents(place).cloned();
    source.remove(place, RemovalCause::Migrated, false);
    let items = items - source.store.items;
    let restoring = costs.command_ns + items * costs.load_item_ns;
    // The source waits for the target's answer.
    source.store.clock.spend(items * costs.save_item_ns + restoring);
    target.store.clock.spend(restoring);
    let transit = target.store.clock.wall() - source.store.clock.wall();
    let mut record = record.postponed(transit.max(0));
    record.stamp = target.store.lru.stamp_for(0, None);
    target.adopt(0, record, contents);
}
