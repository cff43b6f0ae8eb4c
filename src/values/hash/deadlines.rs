//! The order of a hash's deadlines, and the memory of the index that a server keeps for it:
//! ebuckets.c in Redis, vset.c in Valkey.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::FieldId;
use crate::memory::Sizer;
use crate::units::UnixMillis;

/// Redis keeps this many fields in a bare list, and in each segment of a bucket.
const SEGMENT: u64 = 16;
/// Valkey keeps this many fields in a vector.
const VECTOR: u64 = 127;
const NARROWEST_WINDOW: UnixMillis = 16;
const WIDEST_WINDOW: UnixMillis = 8192;

#[derive(Debug, Clone, Default)]
pub(super) struct Deadlines {
    order: BTreeSet<(UnixMillis, FieldId)>,
    /// The number of different deadlines.
    distinct: u64,
    /// The number of fields in each bucket of Valkey's tree, by the end of its window. Empty while
    /// one vector holds them all.
    windows: BTreeMap<UnixMillis, u64>,
    window_bytes: u64,
}

fn window_end(deadline: UnixMillis, width: UnixMillis) -> UnixMillis {
    (deadline & !(width - 1)) + width
}

fn vector_bytes(fields: u64, sizer: &Sizer) -> u64 {
    match fields {
        0 | 1 => 0,
        2..=VECTOR => sizer.allocation(8 + 8 * fields),
        // A hash table, at its mean load.
        _ => 96 + 14 * fields,
    }
}

impl Deadlines {
    pub fn len(&self) -> u64 {
        self.order.len() as u64
    }

    pub fn first(&self) -> Option<(UnixMillis, FieldId)> {
        self.order.first().copied()
    }

    pub fn last(&self) -> Option<UnixMillis> {
        self.order.last().map(|&(deadline, _)| deadline)
    }

    pub fn within(&self, span: Range<UnixMillis>) -> impl Iterator<Item = (UnixMillis, FieldId)> {
        self.order.range((span.start, 0)..(span.end, 0)).copied()
    }

    /// Active expiry can remove the first field once the clock is past this.
    pub fn due(&self) -> Option<UnixMillis> {
        let window = self.windows.first_key_value().map(|(end, _)| end - 1);
        window.or(self.first().map(|(deadline, _)| deadline))
    }

    pub fn insert(&mut self, deadline: UnixMillis, id: FieldId, sizer: &Sizer) {
        self.distinct += u64::from(!self.contains(deadline));
        if sizer.profile.sweeps_fields && (!self.windows.is_empty() || self.len() == VECTOR) {
            if self.windows.is_empty() {
                let all: Vec<_> = self.order.iter().map(|&(deadline, _)| deadline).collect();
                all.into_iter().for_each(|deadline| self.add_to_window(deadline, sizer));
            }
            self.add_to_window(deadline, sizer);
        }
        self.order.insert((deadline, id));
    }

    pub fn remove(&mut self, deadline: UnixMillis, id: FieldId, sizer: &Sizer) {
        self.order.remove(&(deadline, id));
        self.distinct -= u64::from(!self.contains(deadline));
        if let Some((end, fields)) = self.window_of(deadline) {
            self.set_window(end, fields - 1, sizer);
            // A tree whose last bucket is a vector becomes that vector.
            if fields == 1 && self.windows.len() == 1 && self.len() <= VECTOR {
                (self.windows, self.window_bytes) = Default::default();
            }
        }
    }

    fn contains(&self, deadline: UnixMillis) -> bool {
        self.within(deadline..deadline + 1).next().is_some()
    }

    fn window_of(&self, deadline: UnixMillis) -> Option<(UnixMillis, u64)> {
        let mut ends = self.windows.range(deadline + 1..=window_end(deadline, WIDEST_WINDOW));
        ends.next().map(|(&end, &fields)| (end, fields))
    }

    fn set_window(&mut self, end: UnixMillis, fields: u64, sizer: &Sizer) {
        const TREE_NODE: u64 = 32;
        let bytes = |fields| TREE_NODE + vector_bytes(fields, sizer);
        let old =
            if fields == 0 { self.windows.remove(&end) } else { self.windows.insert(end, fields) };
        self.window_bytes += if fields == 0 { 0 } else { bytes(fields) };
        self.window_bytes -= old.map_or(0, bytes);
    }

    fn add_to_window(&mut self, deadline: UnixMillis, sizer: &Sizer) {
        loop {
            let new = (window_end(deadline, WIDEST_WINDOW), 0);
            let (end, fields) = self.window_of(deadline).unwrap_or(new);
            if fields != VECTOR || !self.split(end, sizer) {
                return self.set_window(end, fields + 1, sizer);
            }
        }
    }

    /// Narrows a full bucket's window, or splits it near its middle (`splitBucketIfPossible`).
    fn split(&mut self, end: UnixMillis, sizer: &Sizer) -> bool {
        let latest = self.order.range(..(end, 0)).rev().take(VECTOR as usize);
        let ends: Vec<_> = latest.map(|it| window_end(it.0, NARROWEST_WINDOW)).collect();
        let steps = (1..ends.len()).filter(|&at| ends[at] != ends[at - 1]);
        let middle = steps.min_by_key(|at| at.abs_diff(ends.len() / 2));
        let Some(kept) = (ends[0] < end).then_some(0).or(middle) else { return false };
        self.set_window(end, kept as u64, sizer);
        self.set_window(ends[kept], VECTOR - kept as u64, sizer);
        true
    }

    /// The index of an unpacked hash, beside what its fields embed.
    pub fn bytes(&self, sizer: &Sizer) -> u64 {
        const TREE: u64 = 48;
        match self.len() {
            fields if sizer.profile.sweeps_fields && self.windows.is_empty() => {
                vector_bytes(fields, sizer)
            }
            _ if sizer.profile.sweeps_fields => TREE + self.window_bytes,
            ..=SEGMENT => 0,
            // A bucket takes 56 bytes and holds some nine fields. Those with one deadline cannot be
            // split among buckets, and take 24 bytes for each segment.
            fields => TREE + (6 * fields).min(56 * self.distinct + 24 * fields / SEGMENT),
        }
    }
}
