//! A value of eight bytes for each slot of the table, beside the buckets.

use crate::host_memory::{on_huge_pages, prefetch};

pub(super) const SLOTS_PER_BUCKET: usize = 8;

/// A bucket's values. They share a cache line, so that one prefetch brings them all.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Line<T>([T; SLOTS_PER_BUCKET]);

/// It takes no memory until a key needs it.
#[derive(Debug, Default)]
pub(super) struct Column<T>(Vec<Line<T>>);

impl<T: Copy> Column<T> {
    /// So many buckets of `value`, with room for `capacity`.
    #[cold]
    pub fn new(buckets: usize, capacity: usize, value: T) -> Self {
        let mut lines = on_huge_pages(capacity);
        lines.resize(buckets, Line([value; SLOTS_PER_BUCKET]));
        Self(lines)
    }

    #[inline(always)]
    pub fn is_used(&self) -> bool {
        !self.0.is_empty()
    }

    /// Adds buckets of `value` up to this number, if it is in use.
    pub fn extend_to(&mut self, buckets: usize, value: T) {
        if self.is_used() {
            self.0.resize(buckets, Line([value; SLOTS_PER_BUCKET]));
        }
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> Option<T> {
        self.0.get(slot / SLOTS_PER_BUCKET).map(|line| line.0[slot % SLOTS_PER_BUCKET])
    }

    /// Does nothing unless it is in use.
    #[inline(always)]
    pub fn set(&mut self, slot: usize, value: T) {
        if let Some(line) = self.0.get_mut(slot / SLOTS_PER_BUCKET) {
            line.0[slot % SLOTS_PER_BUCKET] = value;
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, bucket: usize) {
        if self.is_used() {
            prefetch(self.0.as_ptr().wrapping_add(bucket));
        }
    }
}
