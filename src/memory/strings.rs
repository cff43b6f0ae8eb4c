//! The memory of keys and string values (object.c), in each layout.

use super::layout::{Footprint, Sizer, flat, string_request};
use crate::command::{Kind, Value};
use crate::server::{Layout, Settings};

const OBJECT: u64 = 16;
const TABLE_ENTRY: u64 = 24;
const DEADLINE: u64 = 8;
const LONGEST_EMBEDDED: u64 = 44;
/// A string that must grow doubles its room up to this size, and then adds this much.
const LARGEST_SPARE_ROOM: u32 = 1 << 20;

/// The bytes that one key adds to `used_memory`, beside its share of the dicts.
pub fn key_bytes(settings: &Settings, key_size: u16, value: Value, has_ttl: bool) -> u64 {
    Sizer::new(settings, false, true).key(key_size, value, has_ttl).bytes
}

impl Sizer {
    /// A key with its value.
    pub fn key(&self, key_size: u16, value: Value, has_ttl: bool) -> Footprint {
        let key_size = u64::from(key_size);
        self.embedded(key_size, value, has_ttl).unwrap_or_else(|| {
            let (key, value) = (self.key_and_object(key_size, has_ttl), self.contents(value));
            Footprint {
                bytes: key.bytes + value.bytes,
                allocations: key.allocations + value.allocations,
                ..value
            }
        })
    }

    /// A key whose value is inside its object, if it is.
    #[inline]
    pub(super) fn embedded(&self, key_size: u64, value: Value, has_ttl: bool) -> Option<Footprint> {
        match self.profile.layout {
            Layout::Separate => self.embedded_apart_from_key(key_size, value, has_ttl),
            _ => self.embedded_with_key(key_size, value, has_ttl),
        }
    }

    #[inline]
    pub(super) fn table_entry(&self) -> u64 {
        self.allocation(TABLE_ENTRY)
    }

    /// What a value holds outside its object.
    #[inline]
    pub fn contents(&self, value: Value) -> Footprint {
        match value.kind {
            Kind::Text => flat(self.string(value.size.into()), 1),
            Kind::Appended => flat(self.string(value.elements.into()), 1),
            Kind::Integer | Kind::SmallInteger => flat(0, 0),
            _ => self.collection(value),
        }
    }

    /// The room of a string that had `room` and must now hold `length` bytes (`sdsMakeRoomFor`).
    pub fn room_to_hold(&self, length: u32, room: u32) -> u32 {
        if length <= room {
            return room;
        }
        // The header of a string that was made short has no field for spare room.
        let usable = if room < 32 { room } else { self.usable_room(room) };
        let doubled = || self.usable_room(length + length.min(LARGEST_SPARE_ROOM));
        if length <= usable { usable } else { doubled() }
    }

    /// The room that a string gets when it asks for this much.
    pub fn usable_room(&self, room: u32) -> u32 {
        if !self.profile.strings.uses_whole_allocation {
            return room;
        }
        let header = string_request(room.max(32).into()) - u64::from(room.max(32));
        (self.allocation(u64::from(room) + header) - header) as u32
    }

    #[inline]
    fn key_and_object(&self, key_size: u64, has_ttl: bool) -> Footprint {
        if self.profile.layout == Layout::Separate {
            return self.separate_key(key_size, has_ttl, self.allocation(OBJECT));
        }
        let deadline = if has_ttl || key_size >= 128 { DEADLINE } else { 0 };
        flat(self.allocation(OBJECT + 1 + deadline + string_request(key_size)), 1)
    }

    #[inline]
    fn separate_key(&self, key_size: u64, has_ttl: bool, object_bytes: u64) -> Footprint {
        let entries = self.table_entry() * (1 + u64::from(has_ttl));
        let bytes = entries + self.slot_index_bytes + self.string(key_size) + object_bytes;
        flat(bytes, 3 + u32::from(has_ttl))
    }

    #[inline]
    fn embedded_apart_from_key(
        &self,
        key_size: u64,
        value: Value,
        has_ttl: bool,
    ) -> Option<Footprint> {
        let size = u64::from(value.size);
        let object_bytes = match value.kind {
            Kind::Text if size <= LONGEST_EMBEDDED => self.allocation(OBJECT + 4 + size),
            Kind::SmallInteger if self.shares_integers => 0,
            _ => return None,
        };
        Some(self.separate_key(key_size, has_ttl, object_bytes))
    }

    #[inline]
    fn embedded_with_key(&self, key_size: u64, value: Value, has_ttl: bool) -> Option<Footprint> {
        let size = u64::from(value.size);
        let key = string_request(key_size) + if has_ttl { DEADLINE } else { 0 };
        let (fits, request) = match self.profile.layout {
            // The value takes the place of the object's pointer to it.
            Layout::Bucketed => (13 + key + size <= 128, 13 + key + size.max(4)),
            _ => (key_size + size <= 41, OBJECT + 5 + key + size),
        };
        (fits && value.kind == Kind::Text).then(|| flat(self.allocation(request), 1))
    }
}
