//! Commands that change part of a value. They keep the key's deadline.

use crate::command::{Key, Kind, Value};
use crate::engine::node::Node;
use crate::keyspace::NO_DEADLINE;
use crate::stats::RemovalCause;

const LONGEST_STRING: u32 = 512 << 20;
/// A string that must grow doubles its room up to this size, and then adds this much.
const LARGEST_SPARE_ROOM: u32 = 1 << 20;

impl Node {
    /// Applies `change` to the key's value. A missing key gets the value `first` if `create` is
    /// set. None if the type is not that of `first` (WRONGTYPE), or if `change` fails.
    fn edit(
        &mut self,
        db: u16,
        key: Key,
        (first, create): (Value, bool),
        change: impl FnOnce(Value) -> Option<Value>,
    ) -> Option<()> {
        let Some(place) = self.find_for_write(db, key) else {
            return create.then(|| _ = self.insert(db, key, first, NO_DEADLINE));
        };
        let record = self.store.record(place);
        let value =
            Some(record.value).filter(|value| value.kind.same_type(first.kind)).and_then(change)?;
        if value.kind.is_string() || value.elements > 0 {
            self.update(place, value, record.deadline);
        } else {
            self.remove(place, RemovalCause::Deleted, false);
        }
        Some(())
    }

    pub(in crate::engine) fn increment(&mut self, db: u16, key: Key, create: bool) -> Option<()> {
        self.spend_on_writing(Value::integer(1));
        self.edit(db, key, (Value::integer(1), create), |value| {
            (value.kind != Kind::Text).then_some(value)
        })
    }

    pub(in crate::engine) fn lengthen(
        &mut self,
        db: u16,
        key: Key,
        create: bool,
        new_size: impl Fn(u32) -> u32,
    ) -> Option<()> {
        let first = Value::text(new_size(0));
        self.spend_on_writing(first);
        self.edit(db, key, (first, create), |value| {
            let size = Some(new_size(value.size)).filter(|&size| size <= LONGEST_STRING)?;
            let room = if value.kind == Kind::Appended { value.elements } else { value.size };
            let room = if size <= room { room } else { size + size.min(LARGEST_SPARE_ROOM) };
            Some(Value::collection(Kind::Appended, room, size))
        })
    }

    /// Writes elements, which `are_new` or else are taken to replace ones that exist.
    pub(in crate::engine) fn add_elements(
        &mut self,
        db: u16,
        key: Key,
        added: Value,
        are_new: bool,
    ) -> Option<()> {
        self.spend_on_writing(added);
        self.edit(db, key, (added, true), |value| {
            Some(if are_new { joined(value, added) } else { value })
        })
    }

    pub(in crate::engine) fn drop_elements(
        &mut self,
        db: u16,
        key: Key,
        kind: Kind,
        left: impl Fn(u32) -> u32,
    ) -> Option<()> {
        let like = Value::collection(kind, 0, 0);
        self.edit(db, key, (like, false), |value| {
            Some(Value { elements: left(value.elements), ..value })
        })
    }
}

fn joined(old: Value, added: Value) -> Value {
    let (old_count, added_count) = (u64::from(old.elements), u64::from(added.elements));
    let count = (old_count + added_count).max(1);
    let mean = |a: u32, b: u32| {
        ((u64::from(a) * old_count + u64::from(b) * added_count + count / 2) / count) as u32
    };
    Value {
        size: mean(old.size, added.size),
        elements: old.elements.saturating_add(added.elements),
        field_size: mean(old.field_size.into(), added.field_size.into()) as u8,
        kind: if old.kind == Kind::IntegerSet { added.kind } else { old.kind },
    }
}
