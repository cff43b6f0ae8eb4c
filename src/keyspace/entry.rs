//! A stored key, and what a strategy sees of one.

use super::Place;
use crate::command::{GroupId, Key, Value};
use crate::units::UnixMillis;

const KEY_SIZE_BITS: u32 = 16;

/// The deadline of a key without a TTL: later than any other.
pub(crate) const NO_DEADLINE: UnixMillis = (1 << (64 - KEY_SIZE_BITS)) - 1;

/// The deadline nearest to `instant` that a key can hold.
#[inline(always)]
pub(crate) fn deadline_at(instant: UnixMillis) -> UnixMillis {
    instant.clamp(0, NO_DEADLINE - 1)
}

/// Everything that is kept of one key. Two fill a cache line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(C, align(32))]
pub(crate) struct Entry {
    pub hash: u64,
    deadline_and_key_size: u64,
    /// The LRU or LFU state; see [`usage`](super::usage).
    pub stamp: u32,
    pub value: Value,
    pub group: GroupId,
}

const _: () = assert!(size_of::<Entry>() == 32);

impl Entry {
    /// A free slot. It sorts after every key, which ends any search that meets it.
    pub const VACANT: Self = Self {
        hash: u64::MAX,
        deadline_and_key_size: u64::MAX,
        stamp: 0,
        value: Value::text(0),
        group: 0,
    };

    #[inline]
    pub fn new(key: Key, value: Value, deadline: UnixMillis, stamp: u32) -> Self {
        let deadline_and_key_size = (deadline as u64) << KEY_SIZE_BITS | u64::from(key.size);
        Self { hash: key.hash, deadline_and_key_size, stamp, value, group: key.group }
    }

    #[inline]
    pub fn is_vacant(&self) -> bool {
        self.hash == Self::VACANT.hash
    }

    #[inline]
    pub fn key(&self) -> Key {
        Key { hash: self.hash, size: self.deadline_and_key_size as u16, group: self.group }
    }

    #[inline]
    pub fn deadline(&self) -> UnixMillis {
        (self.deadline_and_key_size >> KEY_SIZE_BITS) as UnixMillis
    }

    #[inline]
    pub fn has_ttl(&self) -> bool {
        self.deadline() != NO_DEADLINE
    }

    /// The same key with its deadline, if it has one, this much later.
    #[must_use]
    pub fn postponed(&self, millis: UnixMillis) -> Self {
        let later = (self.deadline() + millis).min(NO_DEADLINE - 1).max(self.deadline());
        Self::new(self.key(), self.value, later, self.stamp)
    }

    #[must_use]
    pub fn with_stamp(&self, stamp: u32) -> Self {
        Self { stamp, ..*self }
    }

    /// At its deadline's own millisecond a key is still alive.
    #[inline]
    pub fn is_stale(&self, now: UnixMillis) -> bool {
        now > self.deadline()
    }
}

/// Which of a database's two tables to look in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Among {
    /// The main table.
    AllKeys,
    /// The table of keys that have a deadline.
    KeysWithTtl,
}

/// Names a key. It may be kept after the key has gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct KeyId {
    pub(super) hash: u64,
    /// Where it was, and most likely still is. With two words in all, an id travels in registers.
    shard_and_slot: u64,
}

impl KeyId {
    const SLOT_BITS: u32 = 48;

    #[inline(always)]
    pub(super) fn last_place(self) -> Place {
        let (shard, slot) =
            (self.shard_and_slot >> Self::SLOT_BITS, self.shard_and_slot % (1 << Self::SLOT_BITS));
        Place { shard: shard as usize, slot: slot as usize }
    }
}

/// A key as it was when a strategy looked at it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    /// Which key it is.
    pub id: KeyId,
    pub(super) deadline: UnixMillis,
    pub(super) stamp: u32,
}

impl Candidate {
    #[inline(always)]
    pub(super) fn of(entry: &Entry, Place { shard, slot }: Place) -> Self {
        let id = KeyId {
            hash: entry.hash,
            shard_and_slot: (shard as u64) << KeyId::SLOT_BITS | slot as u64,
        };
        Self { id, deadline: entry.deadline(), stamp: entry.stamp }
    }

    /// Its deadline, if it had one.
    #[inline]
    pub fn deadline(&self) -> Option<UnixMillis> {
        (self.deadline != NO_DEADLINE).then_some(self.deadline)
    }
}
