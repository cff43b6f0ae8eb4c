//! A consumer group: how far it has read, and the entries that its consumers have yet to acknowledge.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::StreamId;
use super::rax::{Rax, empty_rax, name_in_rax};
use crate::memory::Sizer;
use crate::server::{Layout, Releases};
use crate::units::UnixMillis;

/// The hash of a consumer's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ConsumerId(u64);

impl ConsumerId {
    pub fn named(name: &[u8]) -> Self {
        Self(xxh3_64(name))
    }
}

/// A pending entry (`streamNACK`).
#[derive(Debug, Clone, Copy)]
pub(crate) struct Delivery {
    /// None once XNACK has handed it back.
    pub owner: Option<ConsumerId>,
    pub at: UnixMillis,
}

/// Redis 8 keeps, for each pending entry, a list of the groups in which it is pending.
fn keeps_references(sizer: &Sizer) -> bool {
    sizer.profile.layout == Layout::KeyInObject
}

/// Those lists, by their lengths.
#[derive(Debug, Clone, Default)]
pub(super) struct References {
    lengths: Option<Rax<u32>>,
    lists: u64,
}

impl References {
    pub fn memory(&self, sizer: &Sizer) -> u64 {
        self.lengths.as_ref().map_or(0, |it| it.memory(sizer) + self.lists * sizer.allocation(48))
    }

    fn change(&mut self, id: StreamId, by: i32, sizer: &Sizer) {
        if keeps_references(sizer) {
            let lengths = self.lengths.get_or_insert_with(|| Rax::new(sizer));
            let old = lengths.remove(id, sizer).unwrap_or(0);
            let new = old.saturating_add_signed(by);
            self.lists = self.lists + u64::from(new > 0) - u64::from(old > 0);
            if new > 0 {
                lengths.insert(id, new, sizer);
            }
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Group {
    pub last_id: StreamId,
    pending: Rax<Delivery>,
    /// The same by time of delivery, once that order has been asked for.
    by_time: Option<BTreeSet<(UnixMillis, StreamId)>>,
    /// Each consumer's pending entries.
    consumers: FxHashMap<ConsumerId, Rax<()>>,
    /// All but that of the tree of pending entries.
    memory: u64,
}

fn delivery_memory(sizer: &Sizer) -> u64 {
    sizer.allocation(24) + if keeps_references(sizer) { sizer.allocation(64) } else { 0 }
}

fn consumer_memory(name: &[u8], sizer: &Sizer) -> u64 {
    let bytes = if Releases::since_redis(7, 2).contains(sizer.settings.version) { 32 } else { 24 };
    sizer.allocation(bytes) + sizer.string(name.len() as u64) + name_in_rax(name, sizer)
}

impl Group {
    pub fn new(name: &[u8], last_id: StreamId, sizer: &Sizer) -> Self {
        let older = if sizer.has_ziplists() { 32 } else { 40 };
        let bytes = if keeps_references(sizer) { 64 } else { older };
        let memory = sizer.allocation(bytes) + name_in_rax(name, sizer) + empty_rax(sizer);
        let (pending, consumers) = (Rax::new(sizer), FxHashMap::default());
        Self { last_id, pending, by_time: None, consumers, memory }
    }

    pub fn memory(&self, sizer: &Sizer) -> u64 {
        self.memory + self.pending.memory(sizer)
    }

    pub fn pending(&self) -> &Rax<Delivery> {
        &self.pending
    }

    /// The pending entries that were delivered by `time`, the longest idle first.
    pub fn delivered_by(&mut self, time: UnixMillis) -> impl Iterator<Item = StreamId> {
        let all = || self.pending.iter_from(StreamId::MIN).map(|(id, it)| (it.at, id)).collect();
        self.by_time.get_or_insert_with(all).range(..=(time, StreamId::MAX)).map(|it| it.1)
    }

    pub fn pending_of(&self, consumer: ConsumerId) -> Option<&Rax<()>> {
        self.consumers.get(&consumer)
    }

    /// Creates a consumer unless it exists.
    pub fn add_consumer(&mut self, name: &[u8], sizer: &Sizer) -> ConsumerId {
        let id = ConsumerId::named(name);
        self.consumers.entry(id).or_insert_with(|| {
            self.memory += consumer_memory(name, sizer) + empty_rax(sizer);
            Rax::new(sizer)
        });
        id
    }

    /// Its pending entries go with it.
    pub fn remove_consumer(&mut self, name: &[u8], references: &mut References, sizer: &Sizer) {
        let Some(owned) = self.consumers.remove(&ConsumerId::named(name)) else { return };
        self.memory -= consumer_memory(name, sizer) + owned.memory(sizer);
        for (id, ()) in owned.iter_from(StreamId::MIN) {
            self.acknowledge(id, references, sizer);
        }
    }

    /// Makes an entry pending, or gives it a new owner and time.
    pub fn deliver(
        &mut self,
        id: StreamId,
        delivery: Delivery,
        references: &mut References,
        sizer: &Sizer,
    ) {
        if let Some(&old) = self.pending.get(id) {
            self.withdraw(id, old, sizer);
        } else {
            self.memory += delivery_memory(sizer);
            references.change(id, 1, sizer);
        }
        self.pending.insert(id, delivery, sizer);
        if let Some(by_time) = &mut self.by_time {
            by_time.insert((delivery.at, id));
        }
        self.change_owned(delivery.owner, sizer, |owned| owned.insert(id, (), sizer));
    }

    pub fn acknowledge(&mut self, id: StreamId, references: &mut References, sizer: &Sizer) {
        if let Some(old) = self.pending.remove(id, sizer) {
            self.withdraw(id, old, sizer);
            self.memory -= delivery_memory(sizer);
            references.change(id, -1, sizer);
        }
    }

    /// Lets go of all pending entries.
    pub fn destroy(self, references: &mut References, sizer: &Sizer) {
        self.pending.iter_from(StreamId::MIN).for_each(|(id, _)| references.change(id, -1, sizer));
    }

    fn withdraw(&mut self, id: StreamId, delivery: Delivery, sizer: &Sizer) {
        self.change_owned(delivery.owner, sizer, |owned| _ = owned.remove(id, sizer));
        if let Some(by_time) = &mut self.by_time {
            by_time.remove(&(delivery.at, id));
        }
    }

    fn change_owned(
        &mut self,
        owner: Option<ConsumerId>,
        sizer: &Sizer,
        change: impl FnOnce(&mut Rax<()>),
    ) {
        if let Some(owned) = owner.and_then(|owner| self.consumers.get_mut(&owner)) {
            self.memory -= owned.memory(sizer);
            change(owned);
            self.memory += owned.memory(sizer);
        }
    }
}
