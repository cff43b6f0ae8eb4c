//! Follows the stale keys and their memory to the millisecond, without walking the keys to do so.
//!
//! A calendar holds what turns stale in each millisecond of a window. When time leaves the window,
//! one pass over the keys fills the next.

use super::clock::Clock;
use super::table::Bitmap;
use super::{Among, Entry, Keyspace, NO_DEADLINE};
use crate::command::GroupId;
use crate::measure::Gauge;
use crate::units::{Nanos, UnixMillis};

/// Groups past these share one lane of the calendar, and have no peak or mean of their own.
const FOLLOWED_GROUPS: usize = 63;
const MOST_CELLS: usize = 1 << 23;
const LONGEST_WINDOW: usize = 1 << 20;

/// Stale keys and the bytes that they hold.
#[derive(Debug, Clone, Default)]
pub(crate) struct Stale {
    pub keys: Gauge,
    pub bytes: Gauge,
}

impl Stale {
    #[inline]
    fn add(&mut self, [keys, bytes]: [u64; 2], at: Nanos) {
        self.keys.raise(keys, at);
        self.bytes.raise(bytes, at);
    }

    #[inline]
    fn remove(&mut self, [keys, bytes]: [u64; 2], at: Nanos) {
        self.keys.lower(keys, at);
        self.bytes.lower(bytes, at);
    }
}

#[derive(Debug)]
pub(crate) struct Staleness {
    pub total: Stale,
    lanes: Vec<Stale>,
    /// Keys and bytes, by millisecond of the window and then by lane.
    cells: Vec<[u64; 2]>,
    filled: Bitmap,
    window: std::ops::Range<UnixMillis>,
    /// No deadline after the window is earlier than this.
    earliest_beyond: UnixMillis,
    /// The keys that have turned stale so far.
    pub passed: u64,
}

impl Staleness {
    pub(super) fn new(groups: usize, now: UnixMillis) -> Self {
        let lanes = groups.min(FOLLOWED_GROUPS + 1);
        let length = LONGEST_WINDOW.min(MOST_CELLS / lanes);
        Self {
            total: Stale::default(),
            lanes: vec![Stale::default(); lanes],
            cells: vec![[0; 2]; length * lanes],
            filled: Bitmap::new(length),
            window: now..now + length as UnixMillis,
            earliest_beyond: NO_DEADLINE,
            passed: 0,
        }
    }

    pub fn of_group(&self, group: usize) -> Option<&Stale> {
        self.lanes.get(group).filter(|_| group < FOLLOWED_GROUPS)
    }

    /// Leaves what came before `at` out of the peaks and means.
    pub fn measure_from(&mut self, at: Nanos) {
        for stale in self.lanes.iter_mut().chain([&mut self.total]) {
            stale.keys.measure_from(at);
            stale.bytes.measure_from(at);
        }
    }

    #[inline]
    fn lane(group: GroupId) -> usize {
        usize::from(group).min(FOLLOWED_GROUPS)
    }

    #[inline]
    fn cell(&mut self, entry: &Entry) -> &mut [u64; 2] {
        let offset = (entry.deadline() - self.window.start) as usize;
        self.filled.insert(offset);
        &mut self.cells[offset * self.lanes.len() + Self::lane(entry.group)]
    }

    #[inline]
    pub(super) fn add(&mut self, entry: &Entry, bytes: u64, clock: &Clock) {
        if entry.is_stale(clock.wall()) {
            self.total.add([1, bytes], clock.now());
            self.lanes[Self::lane(entry.group)].add([1, bytes], clock.now());
        } else {
            self.schedule(entry, || bytes);
        }
    }

    #[inline]
    fn schedule(&mut self, entry: &Entry, bytes: impl FnOnce() -> u64) {
        if entry.deadline() < self.window.end {
            let cell = self.cell(entry);
            *cell = [cell[0] + 1, cell[1] + bytes()];
        } else {
            self.earliest_beyond = self.earliest_beyond.min(entry.deadline());
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, entry: &Entry, bytes: u64, clock: &Clock) {
        if entry.is_stale(clock.wall()) {
            self.total.remove([1, bytes], clock.now());
            self.lanes[Self::lane(entry.group)].remove([1, bytes], clock.now());
        } else if entry.deadline() < self.window.end {
            let cell = self.cell(entry);
            *cell = [cell[0] - 1, cell[1] - bytes];
        }
    }

    /// No live key has an earlier deadline than this.
    pub(super) fn earliest(&self) -> UnixMillis {
        let first = self.filled.from(0).next();
        first.map_or(self.window.end - 1, |offset| self.window.start + offset as UnixMillis)
    }

    /// Counts the keys of the window's millisecond `offset` as stale from `at` on.
    fn pass(&mut self, offset: usize, at: Nanos) {
        self.filled.remove(offset);
        let cells = &mut self.cells[offset * self.lanes.len()..];
        for (lane, cell) in self.lanes.iter_mut().zip(cells).filter(|(_, cell)| cell[0] > 0) {
            self.passed += cell[0];
            self.total.add(*cell, at);
            lane.add(std::mem::take(cell), at);
        }
    }

    fn move_window(&mut self, start: UnixMillis) {
        self.window = start..start + (self.window.end - self.window.start);
    }
}

impl Keyspace {
    /// Counts the keys whose deadline the wall clock has passed as stale.
    pub(super) fn pass_deadlines(&mut self) {
        let now = self.clock.wall();
        while self.next_deadline < now {
            let (deadline, staleness) = (self.next_deadline, &mut self.staleness);
            let offset = (deadline - staleness.window.start) as usize;
            staleness.pass(offset, self.clock.when_past(deadline));
            if let Some(next) = staleness.filled.from(offset).next() {
                self.next_deadline = staleness.window.start + next as UnixMillis;
            } else if deadline + 1 < staleness.window.end {
                self.next_deadline = staleness.window.end - 1;
            } else {
                self.fill_next_window();
            }
        }
    }

    fn fill_next_window(&mut self) {
        let start = self.staleness.window.end;
        self.staleness.move_window(start);
        if self.staleness.earliest_beyond < self.staleness.window.end {
            self.staleness.earliest_beyond = NO_DEADLINE;
            let index_bytes = self.index_bytes();
            for (_, entry) in
                self.shards.entries(Among::KeysWithTtl).filter(|(_, e)| e.deadline() >= start)
            {
                self.staleness
                    .schedule(entry, || self.weigher.weigh_entry(entry).bytes + index_bytes);
            }
        }
        self.next_deadline = self.staleness.earliest();
    }

    /// Counts from scratch, after the wall clock has jumped or keys have changed weight.
    pub(super) fn recount_staleness(&mut self) {
        let (index_bytes, now) = (self.index_bytes(), self.clock.now());
        let staleness = &mut self.staleness;
        let stale_before = staleness.total.keys.level();
        for stale in staleness.lanes.iter_mut().chain([&mut staleness.total]) {
            stale.remove([stale.keys.level(), stale.bytes.level()], now);
        }
        staleness.cells = vec![[0; 2]; staleness.cells.len()];
        staleness.filled = Bitmap::new(staleness.cells.len() / staleness.lanes.len());
        staleness.move_window(self.clock.wall());
        staleness.earliest_beyond = NO_DEADLINE;
        for (_, entry) in self.shards.entries(Among::KeysWithTtl) {
            staleness.add(entry, self.weigher.weigh_entry(entry).bytes + index_bytes, &self.clock);
        }
        staleness.passed += staleness.total.keys.level().saturating_sub(stale_before);
        self.next_deadline = staleness.earliest();
    }
}
