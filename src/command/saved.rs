//! Values as a dump holds them. They say nothing of memory, which depends on the server that loads them.

#![expect(missing_docs, reason = "the fields are those of the RDB format")]

use super::{Encoding, Words};
use crate::units::UnixMillis;

/// One value. Integers are spelled out as their digits.
#[derive(Debug, Clone, PartialEq)]
pub enum Saved {
    Hash(SavedHash),
    Set(SavedSet),
    SortedSet(SavedSortedSet),
    List(SavedList),
    Stream(SavedStream),
    /// The string, which begins with `HYLL`.
    HyperLogLog(Vec<u8>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct SavedHash {
    pub encoding: Encoding,
    /// Fields and values by turns.
    pub pairs: Words,
    /// One for each field, or none at all.
    pub deadlines: Vec<Option<UnixMillis>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SavedSet {
    pub encoding: Encoding,
    pub members: Words,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SavedSortedSet {
    pub encoding: Encoding,
    pub members: Words,
    pub scores: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SavedList {
    /// The elements of each node of the quicklist.
    pub nodes: Vec<Words>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SavedStream {
    pub nodes: Vec<SavedStreamNode>,
    pub last_id: SavedId,
    pub groups: Vec<SavedGroup>,
    /// Whether it stands for a stream that a server has read back, whose last node has no spare room.
    pub is_restored: bool,
}

/// An entry's ID: its milliseconds and its sequence number.
pub type SavedId = (u64, u64);

/// One listpack of a stream.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SavedStreamNode {
    pub master_id: SavedId,
    pub master_fields: Words,
    /// The size of the whole listpack, with its deleted entries.
    pub bytes: u64,
    /// The entries that are not deleted, in order.
    pub ids: Vec<SavedId>,
    pub deleted: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SavedGroup {
    pub name: Vec<u8>,
    pub last_id: SavedId,
    /// The group's pending entries, in order, each with the time of its last delivery.
    pub pending: Vec<(SavedId, UnixMillis)>,
    pub consumers: Vec<SavedConsumer>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SavedConsumer {
    pub name: Vec<u8>,
    /// Those of its group's pending entries that it owns, in order.
    pub pending: Vec<SavedId>,
}
