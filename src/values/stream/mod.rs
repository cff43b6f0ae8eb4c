//! Streams (t_stream.c): the IDs of entries, the sizes of their nodes, and consumer groups.

mod entries;
mod group;
mod group_editor;
mod id;
mod producers;
mod rax;
#[cfg(test)]
mod tests;

pub(crate) use entries::preallocates;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use self::entries::Entries;
pub(crate) use self::entries::Threshold;
use self::group::{ConsumerId, Delivery, Group, References};
pub(crate) use self::group_editor::{Claim, GroupEditor};
pub(crate) use self::id::StreamId;
use self::producers::Producers;
use super::{Collection, SavedGroup, SavedStream};
use crate::command::{Encoding, Kind, Value};
use crate::memory::Sizer;
use crate::server::Layout;
use crate::units::UnixMillis;

/// What deleting an entry does where it is pending.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Deletion {
    /// It stays pending.
    #[default]
    KeepRef,
    /// It is pending no more.
    DelRef,
    /// It is not deleted, nor is one that a group has yet to read.
    Acked,
}

/// The ID that XADD is given.
#[derive(Debug, Clone, Copy)]
pub(crate) enum NewId {
    /// `*`, at this time.
    Now(UnixMillis),
    /// `MS-*`.
    Within(u64),
    Exactly(StreamId),
}

/// A stream's groups, by the hashes of their names.
#[derive(Debug, Clone, Default)]
struct Groups {
    by_hash: FxHashMap<u64, Group>,
    references: References,
    /// That of the groups, and of their tree once there has been one.
    memory: u64,
}

impl Groups {
    /// Applies `deletion` to an entry that is to be deleted. False if it must stay.
    fn let_go(&mut self, id: StreamId, deletion: Deletion, sizer: &Sizer) -> bool {
        let is_done = |group: &Group| id <= group.last_id && group.pending().get(id).is_none();
        if deletion == Deletion::DelRef {
            for group in self.by_hash.values_mut() {
                self.memory -= group.memory(sizer);
                group.acknowledge(id, &mut self.references, sizer);
                self.memory += group.memory(sizer);
            }
        }
        deletion != Deletion::Acked || self.by_hash.values().all(is_done)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Stream {
    entries: Entries,
    last_id: StreamId,
    /// The first ID that came from the clock. From here on, the server's IDs may be a little lower.
    first_stamped: StreamId,
    groups: Box<Groups>,
    producers: Option<Box<Producers>>,
}

impl Stream {
    pub fn load(saved: &SavedStream, sizer: &Sizer) -> Self {
        let entries = Entries::load(&saved.nodes, saved.is_restored, sizer);
        let mut stream = Self { entries, last_id: saved.last_id.into(), ..Self::new(sizer) };
        saved.groups.iter().for_each(|group| stream.load_group(group, sizer));
        stream
    }

    fn load_group(&mut self, saved: &SavedGroup, sizer: &Sizer) {
        self.create_group(&saved.name, saved.last_id.into(), sizer);
        self.edit_group(&saved.name, sizer, |GroupEditor { group, references, .. }| {
            let mut owners = FxHashMap::default();
            for consumer in &saved.consumers {
                let owner = group.add_consumer(&consumer.name, sizer);
                owners.extend(consumer.pending.iter().map(|&id| (id, owner)));
            }
            for &(id, at) in &saved.pending {
                let delivery = Delivery { owner: owners.get(&id).copied(), at };
                group.deliver(id.into(), delivery, references, sizer);
            }
        });
    }

    pub fn last_id(&self) -> StreamId {
        self.last_id
    }

    pub fn has_entry_after(&self, id: StreamId) -> bool {
        self.entries.last().is_some_and(|last| last > id)
    }

    /// XSETID. None if there is an entry after `id`.
    pub fn set_last_id(&mut self, id: StreamId) -> Option<()> {
        (!self.has_entry_after(id)).then(|| self.last_id = id)
    }

    /// Adds an entry of fields and values by turns. None unless its ID is after the last.
    pub fn add(&mut self, new: NewId, pairs: &[&[u8]], sizer: &Sizer) -> Option<()> {
        let next = self.last_id.next()?;
        let id = match new {
            NewId::Now(now) => StreamId::new(now.max(0) as u64, 0).max(next),
            NewId::Within(ms) => Some(StreamId::new(ms, 0).max(next)).filter(|id| id.ms() == ms)?,
            NewId::Exactly(id) => Some(id).filter(|&id| id >= next)?,
        };
        if matches!(new, NewId::Now(_)) {
            self.first_stamped = self.first_stamped.min(id);
        }
        self.entries.append(id, pairs, sizer);
        self.last_id = id;
        Some(())
    }

    /// Deletes the entry that a client means by `id`.
    pub fn delete(&mut self, id: StreamId, deletion: Deletion, sizer: &Sizer) {
        let found = self.entries.first_from(id).filter(|&it| id.means(it, self.first_stamped));
        self.delete_exactly(found.unwrap_or(id), deletion, sizer);
    }

    pub fn delete_exactly(&mut self, id: StreamId, deletion: Deletion, sizer: &Sizer) {
        if self.groups.let_go(id, deletion, sizer) {
            self.entries.delete(id, sizer);
        }
    }

    /// With a `limit` it is approximate: only whole nodes go, unless each entry must be looked at.
    pub fn trim(&mut self, to: Threshold, limit: Option<u64>, deletion: Deletion, sizer: &Sizer) {
        let bounds = (limit.unwrap_or(u64::MAX), limit.is_some() && deletion == Deletion::KeepRef);
        self.entries.trim(to, bounds, |id| self.groups.let_go(id, deletion, sizer), sizer);
    }

    pub fn producers(&mut self) -> &mut Producers {
        self.producers.get_or_insert_default()
    }

    /// None if it exists.
    pub fn create_group(&mut self, name: &[u8], last_id: StreamId, sizer: &Sizer) -> Option<()> {
        if self.group(name).is_some() {
            return None;
        }
        let (groups, group) = (&mut self.groups, Group::new(name, last_id, sizer));
        groups.memory = groups.memory.max(rax::empty_rax(sizer)) + group.memory(sizer);
        groups.by_hash.insert(xxh3_64(name), group);
        Some(())
    }

    pub fn destroy_group(&mut self, name: &[u8], sizer: &Sizer) -> Option<()> {
        let group = self.groups.by_hash.remove(&xxh3_64(name))?;
        self.groups.memory -= group.memory(sizer);
        group.destroy(&mut self.groups.references, sizer);
        Some(())
    }

    fn group(&self, name: &[u8]) -> Option<&Group> {
        self.groups.by_hash.get(&xxh3_64(name))
    }

    /// Whether a group has entries to read. None if there is no such group.
    pub fn has_unread(&self, group: &[u8]) -> Option<bool> {
        Some(self.has_entry_after(self.group(group)?.last_id))
    }

    pub fn has_consumer(&self, group: &[u8], name: &[u8]) -> bool {
        self.group(group).is_some_and(|it| it.pending_of(ConsumerId::named(name)).is_some())
    }

    /// None if there is no such group.
    pub fn edit_group<R>(
        &mut self,
        name: &[u8],
        sizer: &Sizer,
        change: impl FnOnce(&mut GroupEditor) -> R,
    ) -> Option<R> {
        let Groups { by_hash, references, memory } = &mut *self.groups;
        let group = by_hash.get_mut(&xxh3_64(name))?;
        *memory -= group.memory(sizer);
        let (entries, first_stamped) = (&self.entries, self.first_stamped);
        let result = change(&mut GroupEditor { group, entries, references, first_stamped, sizer });
        *memory += group.memory(sizer);
        Some(result)
    }
}

impl Collection for Stream {
    const KIND: Kind = Kind::MeasuredStream;

    fn new(sizer: &Sizer) -> Self {
        Self {
            entries: Entries::new(sizer),
            last_id: StreamId::MIN,
            first_stamped: StreamId::MAX,
            groups: Box::default(),
            producers: None,
        }
    }

    fn made_up(value: Value, sizer: &Sizer) -> Option<Self> {
        let (count, empty) = (u64::from(value.elements), Self::new(sizer));
        let bytes = value.measurement().map_or(count * u64::from(value.size), |it| it.1);
        let header = empty.value(sizer).measurement()?.1;
        let entries = Entries::made_up(count, bytes.saturating_sub(header), sizer);
        Some(Self { entries, last_id: StreamId::new(0, count), ..empty })
    }

    fn value(&self, sizer: &Sizer) -> Value {
        let header = match sizer.profile.layout {
            Layout::KeyInObject => 160,
            _ if sizer.has_ziplists() => 40,
            _ => 80,
        };
        let groups = self.groups.memory + self.groups.references.memory(sizer);
        let producers = self.producers.as_ref().map_or(0, |it| it.memory());
        let bytes = sizer.allocation(header) + self.entries.memory(sizer) + groups + producers;
        Value::measured(Self::KIND, Encoding::Stream, self.entries.len(), bytes)
    }

    /// An empty stream stays.
    fn is_gone(&self) -> bool {
        false
    }
}
