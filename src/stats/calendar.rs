//! What turns stale in each millisecond of a window, by key group.
//!
//! A millisecond has a list of the groups with a deadline in it, so memory follows the keys and not
//! the length of the window times the groups.

use std::ops::Range;

use crate::command::GroupId;
use crate::host_memory::prefetch;
use crate::keyspace::Bitmap;
use crate::units::UnixMillis;

/// Ends a list. The cell with this number is never used.
const END: u32 = 0;
/// A removal costs two cache misses. They overlap if several removals are made together.
const REMOVALS_PER_BATCH: usize = 32;

/// The keys of one group that share a deadline.
#[derive(Debug, Clone, Copy, Default)]
struct Cell {
    keys: u64,
    bytes: u64,
    group: GroupId,
    next: u32,
}

#[derive(Debug)]
pub(super) struct Calendar {
    start: UnixMillis,
    /// The first cell of each millisecond.
    heads: Vec<u32>,
    filled: Bitmap,
    cells: Vec<Cell>,
    first_free: u32,
    /// Removals that have yet to be made: the millisecond, the group, and the keys and bytes.
    removals: Vec<(usize, GroupId, [u64; 2])>,
    earliest_removal: UnixMillis,
}

impl Calendar {
    /// An empty one from `start` on. Filling it takes a pass over the `keys`, so the more there
    /// are, the longer it is.
    pub fn new(start: UnixMillis, keys: u64) -> Self {
        let length = (8 * keys as usize).clamp(1 << 10, 1 << 20);
        Self {
            start,
            heads: vec![END; length],
            filled: Bitmap::new(length),
            cells: vec![Cell::default()],
            first_free: END,
            removals: Vec::new(),
            earliest_removal: UnixMillis::MAX,
        }
    }

    #[inline]
    pub fn window(&self) -> Range<UnixMillis> {
        self.start..self.start + self.heads.len() as UnixMillis
    }

    /// Moves a window that has been emptied on by its length.
    pub fn skip_window(&mut self) {
        self.start = self.window().end;
    }

    /// A time at or before the first deadline from `from` on, or else the window's last millisecond.
    pub fn next_deadline(&self, from: UnixMillis) -> UnixMillis {
        let next = self.filled.from((from - self.start) as usize).next();
        self.start + next.unwrap_or(self.heads.len() - 1) as UnixMillis
    }

    /// The cell of `group` in a millisecond, and the one before it.
    #[inline]
    fn find(&self, offset: usize, group: GroupId) -> (u32, u32) {
        let (mut before, mut cell) = (END, self.heads[offset]);
        while cell != END && self.cells[cell as usize].group != group {
            (before, cell) = (cell, self.cells[cell as usize].next);
        }
        (before, cell)
    }

    #[inline]
    pub fn add(&mut self, deadline: UnixMillis, group: GroupId, [keys, bytes]: [u64; 2]) {
        let offset = (deadline - self.start) as usize;
        let mut cell = self.find(offset, group).1;
        if cell == END {
            if self.first_free == END {
                self.first_free = self.cells.len() as u32;
                self.cells.push(Cell::default());
            }
            cell = self.first_free;
            let empty = Cell { keys: 0, bytes: 0, group, next: self.heads[offset] };
            self.first_free = std::mem::replace(&mut self.cells[cell as usize], empty).next;
            self.heads[offset] = cell;
            self.filled.insert(offset);
        }
        self.cells[cell as usize].keys += keys;
        self.cells[cell as usize].bytes += bytes;
    }

    #[inline]
    pub fn remove(&mut self, deadline: UnixMillis, group: GroupId, amounts: [u64; 2]) {
        let offset = (deadline - self.start) as usize;
        prefetch(&self.heads[offset]);
        self.removals.push((offset, group, amounts));
        self.earliest_removal = self.earliest_removal.min(deadline);
        if self.removals.len() == REMOVALS_PER_BATCH {
            self.make_removals();
        }
    }

    #[inline(never)]
    fn make_removals(&mut self) {
        for &(offset, ..) in &self.removals {
            prefetch(&self.cells[self.heads[offset] as usize]);
        }
        while let Some((offset, group, [keys, bytes])) = self.removals.pop() {
            let (before, cell) = self.find(offset, group);
            self.cells[cell as usize].keys -= keys;
            self.cells[cell as usize].bytes -= bytes;
            if self.cells[cell as usize].keys == 0 && self.cells[cell as usize].bytes == 0 {
                self.unlink(offset, before, cell);
            }
        }
        self.earliest_removal = UnixMillis::MAX;
    }

    /// Takes out one group's keys and bytes with this deadline, if any are left.
    pub fn pop(&mut self, deadline: UnixMillis) -> Option<(GroupId, [u64; 2])> {
        if deadline >= self.earliest_removal {
            self.make_removals();
        }
        let offset = (deadline - self.start) as usize;
        let cell = Some(self.heads[offset]).filter(|&cell| cell != END)?;
        let Cell { keys, bytes, group, .. } = self.cells[cell as usize];
        self.unlink(offset, END, cell);
        Some((group, [keys, bytes]))
    }

    fn unlink(&mut self, offset: usize, before: u32, cell: u32) {
        let next = std::mem::replace(&mut self.cells[cell as usize].next, self.first_free);
        self.first_free = cell;
        if before == END {
            self.heads[offset] = next;
            self.filled.set(offset, next != END);
        } else {
            self.cells[before as usize].next = next;
        }
    }
}
