//! A stored key, and the ways to refer to one.

use crate::units::UnixMillis;

/// The deadline of a key without a TTL: later than any other.
pub(crate) const NO_DEADLINE: UnixMillis = (1 << 48) - 1;

/// The deadline nearest to `instant` that a key can hold.
#[inline(always)]
pub(crate) fn deadline_at(instant: UnixMillis) -> UnixMillis {
    instant.clamp(0, NO_DEADLINE - 1)
}

/// The number under which a key's group, sizes and type are kept. Many keys share one.
pub(crate) type ShapeId = u32;

/// What the keyspace keeps of one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub hash: u64,
    pub deadline: UnixMillis,
    pub shape: ShapeId,
    /// The LRU or LFU state: the `lru` field of the server's object.
    pub stamp: u32,
}

impl Entry {
    #[inline(always)]
    pub fn has_ttl(&self) -> bool {
        self.deadline != NO_DEADLINE
    }

    /// At its deadline's own millisecond a key is still alive.
    #[inline(always)]
    pub fn is_stale(&self, now: UnixMillis) -> bool {
        now > self.deadline
    }
}

/// Which keys of a database, and so which of its two dicts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeySet {
    /// All keys: the main dict.
    AllKeys,
    /// The keys that have a TTL: the `expires` dict.
    Volatile,
}

impl KeySet {
    pub(crate) const BOTH: [Self; 2] = [Self::AllKeys, Self::Volatile];
}

/// Where a key is. Valid until the key is removed or any key is inserted, which may rebuild the
/// table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub shard: usize,
    pub(super) slot: usize,
}

/// A handle to a key, which may be kept for any length of time. If the key is removed and written
/// again, the handle refers to the new one. Handles are ordered by their keys' hashes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct KeyId {
    pub(super) hash: u64,
    /// Where it was, and most likely still is. With two words in all, a handle fits in registers.
    shard_and_slot: u64,
}

impl KeyId {
    const SLOT_BITS: u32 = 48;

    #[inline(always)]
    pub(crate) fn new(hash: u64, Place { shard, slot }: Place) -> Self {
        Self { hash, shard_and_slot: (shard as u64) << Self::SLOT_BITS | slot as u64 }
    }

    #[inline(always)]
    pub(super) fn last_place(self) -> Place {
        let (shard, slot) =
            (self.shard_and_slot >> Self::SLOT_BITS, self.shard_and_slot % (1 << Self::SLOT_BITS));
        Place { shard: shard as usize, slot: slot as usize }
    }
}
