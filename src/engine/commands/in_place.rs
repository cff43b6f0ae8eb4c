//! Commands that change part of a value. They keep the key's deadline.

use crate::command::{Key, Kind, Known, Value};
use crate::engine::node::Node;
use crate::keyspace::NO_DEADLINE;
use crate::stats::RemovalCause;
use crate::store::Record;

const LONGEST_STRING: u32 = 512 << 20;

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
        if value.elements > 0 {
            self.update(place, value, record.deadline);
        } else {
            self.remove(place, RemovalCause::Deleted, false);
        }
        Some(())
    }

    pub(in crate::engine) fn increment(
        &mut self,
        db: u16,
        key: Key,
        create: bool,
        step: Option<i64>,
    ) -> Option<()> {
        self.spend_on_writing(Value::integer(1));
        let step = step.filter(|_| self.follows_strings());
        let Some(place) = self.find_for_write(db, key) else {
            let value = create.then(|| Value::integer(step.unwrap_or(1)))?;
            self.insert(db, key, value, NO_DEADLINE);
            self.note_string(db, key, step.map(Known::Integer));
            return Some(());
        };
        let record = self.store.record(place);
        let value = match (self.known_string(db, place), step) {
            (Some(Known::Integer(old)), Some(step)) => {
                let sum = old.checked_add(step)?;
                self.note_string(db, key, Some(Known::Integer(sum)));
                Value::integer(sum)
            }
            _ if record.value.kind == Kind::Text || !record.value.kind.is_string() => return None,
            _ => {
                self.note_string(db, key, None);
                record.value
            }
        };
        self.update(place, value, record.deadline);
        Some(())
    }

    /// APPEND.
    pub(in crate::engine) fn append(
        &mut self,
        db: u16,
        key: Key,
        bytes: u32,
        create: bool,
    ) -> Option<()> {
        self.lengthen(db, key, (Value::text(bytes), create), |size| size.saturating_add(bytes))
    }

    /// SETRANGE, SETBIT and BITFIELD. The strings that they create are never embedded.
    pub(in crate::engine) fn extend(&mut self, db: u16, key: Key, to_size: u32) -> Option<()> {
        let first = Value::collection(Kind::Appended, to_size, to_size);
        self.lengthen(db, key, (first, true), |size| size.max(to_size))
    }

    fn lengthen(
        &mut self,
        db: u16,
        key: Key,
        (first, create): (Value, bool),
        new_size: impl Fn(u32) -> u32,
    ) -> Option<()> {
        self.spend_on_writing(first);
        let Some(place) = self.find_for_write(db, key) else {
            self.insert(db, key, create.then_some(first)?, NO_DEADLINE);
            self.note_string(db, key, None);
            return Some(());
        };
        let Record { value, deadline, .. } = self.store.record(place);
        let size = new_size(value.size);
        if !value.kind.is_string() || size > LONGEST_STRING {
            return None;
        }
        let room = if value.kind == Kind::Appended { value.elements } else { value.size };
        let room = self.store.memory.shapes.sizer.room_to_hold(size, room);
        // A HyperLogLog is now a string like any other.
        self.store.set_contents(place, None);
        self.update(place, Value::collection(Kind::Appended, room, size), deadline);
        Some(())
    }

    /// Writes elements, which `are_new` or else are taken to replace ones that exist.
    pub(in crate::engine) fn add_elements(
        &mut self,
        db: u16,
        key: Key,
        added: Value,
        are_new: bool,
    ) -> Option<()> {
        if added.kind == Kind::Hash && self.has_field_ttls(key) {
            return self.add_fields(db, key, added, are_new);
        }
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
        if kind == Kind::Hash && self.has_field_ttls(key) {
            return self.drop_fields(db, key, left);
        }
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
