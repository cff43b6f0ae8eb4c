//! The memory of keys and string values (object.c), in each layout.

use super::collections::PackingLimits;
use super::{Weight, rounded, string_request};
use crate::command::{Kind, Value};
use crate::keyspace::Entry;
use crate::server::{Allocator, Layout, Profile, Settings};

const OBJECT: u64 = 16;
const TABLE_ENTRY: u64 = 24;
const DEADLINE: u64 = 8;
const LONGEST_EMBEDDED: u64 = 44;

/// Weighs keys. It is fixed at start-up, so that a key leaves with the weight that it came with.
#[derive(Debug, Clone)]
pub(crate) struct Weigher {
    pub(super) profile: &'static Profile,
    pub(super) limits: PackingLimits,
    allocator: Allocator,
    /// Shared integers have no stamp of their own, so LRU and LFU policies do without them.
    shares_integers: bool,
    slot_index_bytes: u64,
    /// The bytes and allocations of plain strings met lately, since most keys come in a few shapes.
    remembered: [(u64, u64, u32); 256],
}

impl Weigher {
    pub fn new(settings: &Settings, clustered: bool) -> Self {
        let stamps_matter =
            ["lru", "lfu"].iter().any(|end| settings.maxmemory_policy.ends_with(end));
        Self {
            profile: settings.profile(),
            limits: PackingLimits::of(settings),
            allocator: settings.allocator,
            remembered: [(0, 0, 0); 256],
            shares_integers: settings.maxmemory == 0 || !stamps_matter,
            slot_index_bytes: if clustered { settings.profile().slot_index_bytes } else { 0 },
        }
    }

    #[inline]
    pub(super) fn allocation(&self, bytes: u64) -> u64 {
        rounded(self.allocator, bytes)
    }

    #[inline]
    pub(super) fn string(&self, length: u64) -> u64 {
        self.allocation(string_request(length))
    }

    #[inline(always)]
    pub fn weigh_entry(&mut self, entry: &Entry) -> Weight {
        let (key_size, value, has_ttl) = (entry.key().size, entry.value, entry.has_ttl());
        if value.kind != Kind::Text {
            return self.weigh(key_size, value, has_ttl);
        }
        let shape =
            u64::from(value.size) << 32 | u64::from(key_size) << 2 | u64::from(has_ttl) << 1 | 1;
        let place = (shape.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize;
        if self.remembered[place].0 != shape {
            let weight = self.weigh(key_size, value, has_ttl);
            self.remembered[place] = (shape, weight.bytes, weight.allocations);
        }
        flat(self.remembered[place].1, self.remembered[place].2)
    }

    #[inline(never)]
    pub(super) fn weigh(&self, key_size: u16, value: Value, has_ttl: bool) -> Weight {
        let key_size = u64::from(key_size);
        let embedded = match self.profile.layout {
            Layout::Separate => self.embedded_apart_from_key(key_size, value, has_ttl),
            _ => self.embedded_with_key(key_size, value, has_ttl),
        };
        embedded.unwrap_or_else(|| {
            let (key, value) = (self.key_and_object(key_size, has_ttl), self.contents(value));
            Weight {
                bytes: key.bytes + value.bytes,
                allocations: key.allocations + value.allocations,
                ..value
            }
        })
    }

    /// What a value holds outside its object.
    #[inline]
    pub fn contents(&self, value: Value) -> Weight {
        match value.kind {
            Kind::Text => flat(self.string(value.size.into()), 1),
            Kind::Appended => flat(self.string(value.elements.into()), 1),
            Kind::Integer | Kind::SmallInteger => flat(0, 0),
            _ => self.collection(value),
        }
    }

    #[inline]
    fn key_and_object(&self, key_size: u64, has_ttl: bool) -> Weight {
        if self.profile.layout == Layout::Separate {
            return self.separate_key(key_size, has_ttl, self.allocation(OBJECT));
        }
        let deadline = if has_ttl || key_size >= 128 { DEADLINE } else { 0 };
        flat(self.allocation(OBJECT + 1 + deadline + string_request(key_size)), 1)
    }

    #[inline]
    fn separate_key(&self, key_size: u64, has_ttl: bool, object_bytes: u64) -> Weight {
        let entries = self.allocation(TABLE_ENTRY) * (1 + u64::from(has_ttl));
        let bytes = entries + self.slot_index_bytes + self.string(key_size) + object_bytes;
        flat(bytes, 3 + u32::from(has_ttl))
    }

    #[inline]
    fn embedded_apart_from_key(
        &self,
        key_size: u64,
        value: Value,
        has_ttl: bool,
    ) -> Option<Weight> {
        let size = u64::from(value.size);
        let object_bytes = match value.kind {
            Kind::Text if size <= LONGEST_EMBEDDED => self.allocation(OBJECT + 4 + size),
            Kind::SmallInteger if self.shares_integers => 0,
            _ => return None,
        };
        Some(self.separate_key(key_size, has_ttl, object_bytes))
    }

    #[inline]
    fn embedded_with_key(&self, key_size: u64, value: Value, has_ttl: bool) -> Option<Weight> {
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

#[inline]
pub(super) fn flat(bytes: u64, allocations: u32) -> Weight {
    Weight { bytes, allocations, inner_allocations: 0, free_effort: 1 }
}
