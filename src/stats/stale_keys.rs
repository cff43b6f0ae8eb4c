//! Follows the stale keys and their memory to the millisecond, without walking the keys to do so.
//!
//! A calendar holds what turns stale in each millisecond of a window. When time leaves the window,
//! one pass over the keys fills the next.

use super::calendar::Calendar;
use crate::clock::Clock;
use crate::command::GroupId;
use crate::keyspace::{KeySet, Keyspace, NO_DEADLINE};
use crate::measure::Gauge;
use crate::memory::{Memory, Shape};
use crate::units::{Nanos, UnixMillis};

/// Groups past these are followed as one, and have no peak or mean of their own.
const FOLLOWED_GROUPS: usize = 63;

/// Stale keys and the bytes that they hold.
#[derive(Debug, Clone, Default)]
pub(crate) struct Stale {
    pub keys: Gauge,
    pub bytes: Gauge,
    /// In a group, the keys that have turned stale since this was last taken.
    pub newly_passed: u64,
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
pub(crate) struct StaleKeys {
    pub total: Stale,
    groups: Vec<Stale>,
    calendar: Calendar,
    /// No live key has an earlier deadline.
    next_deadline: UnixMillis,
    /// No deadline after the calendar's window is earlier than this.
    earliest_beyond: UnixMillis,
    /// The keys that have turned stale so far.
    pub passed: u64,
}

/// The group that a key with a TTL is followed in, and the keys and bytes that it counts for.
#[inline(always)]
fn counted_as(shape: &Shape) -> Option<(GroupId, [u64; 2])> {
    let amounts = [shape.keys.into(), shape.bytes[1]];
    (amounts != [0, 0]).then_some((shape.reported_group.min(FOLLOWED_GROUPS as GroupId), amounts))
}

impl StaleKeys {
    pub(super) fn new(groups: usize, now: UnixMillis) -> Self {
        let calendar = Calendar::new(now, 0);
        Self {
            total: Stale::default(),
            groups: vec![Stale::default(); groups.min(FOLLOWED_GROUPS + 1)],
            next_deadline: calendar.next_deadline(now),
            calendar,
            earliest_beyond: NO_DEADLINE,
            passed: 0,
        }
    }

    pub fn of_group(&self, group: usize) -> Option<&Stale> {
        self.groups.get(group).filter(|_| group < FOLLOWED_GROUPS)
    }

    /// The groups that have figures of their own, from the first on.
    pub fn groups_mut(&mut self) -> impl Iterator<Item = &mut Stale> {
        self.groups.iter_mut().take(FOLLOWED_GROUPS)
    }

    /// Leaves what came before `at` out of the peaks and means.
    pub fn measure_from(&mut self, at: Nanos) {
        for stale in self.groups.iter_mut().chain([&mut self.total]) {
            stale.keys.measure_from(at);
            stale.bytes.measure_from(at);
        }
    }

    /// Starts to follow a key that has a TTL.
    #[inline]
    pub fn add(&mut self, shape: &Shape, deadline: UnixMillis, clock: &Clock) {
        let Some((group, amounts)) = counted_as(shape) else { return };
        if deadline < clock.wall() {
            self.total.add(amounts, clock.instant());
            self.groups[usize::from(group)].add(amounts, clock.instant());
        } else {
            self.schedule(shape, deadline);
        }
    }

    #[inline(always)]
    fn schedule(&mut self, shape: &Shape, deadline: UnixMillis) {
        if deadline >= self.calendar.window().end {
            self.earliest_beyond = self.earliest_beyond.min(deadline);
        } else if let Some((group, amounts)) = counted_as(shape) {
            self.calendar.add(deadline, group, amounts);
            self.next_deadline = self.next_deadline.min(deadline);
        }
    }

    #[inline]
    pub fn remove(&mut self, shape: &Shape, deadline: UnixMillis, clock: &Clock) {
        let Some((group, amounts)) = counted_as(shape) else { return };
        if deadline < clock.wall() {
            self.total.remove(amounts, clock.instant());
            self.groups[usize::from(group)].remove(amounts, clock.instant());
        } else if deadline < self.calendar.window().end {
            self.calendar.remove(deadline, group, amounts);
        }
    }

    /// Follows a change in the memory of one hash's stale fields.
    pub fn change_fields(&mut self, group: GroupId, before: u64, after: u64, at: Nanos) {
        let group = &mut self.groups[usize::from(group).min(FOLLOWED_GROUPS)];
        for stale in [group, &mut self.total] {
            stale.bytes.lower(before, at);
            stale.bytes.raise(after, at);
        }
    }

    /// Counts the keys whose deadline the wall clock has passed as stale.
    #[inline(always)]
    pub fn catch_up(&mut self, clock: &Clock, keyspace: &Keyspace, memory: &Memory) {
        while self.next_deadline < clock.wall() {
            self.pass_next_deadline(clock, keyspace, memory);
        }
    }

    #[inline(never)]
    fn pass_next_deadline(&mut self, clock: &Clock, keyspace: &Keyspace, memory: &Memory) {
        let (deadline, at) = (self.next_deadline, clock.when_past(self.next_deadline));
        while let Some((group, amounts)) = self.calendar.pop(deadline) {
            self.passed += amounts[0];
            self.groups[usize::from(group)].newly_passed += amounts[0];
            self.total.add(amounts, at);
            self.groups[usize::from(group)].add(amounts, at);
        }
        if deadline + 1 < self.calendar.window().end {
            self.next_deadline = self.calendar.next_deadline(deadline);
            return;
        }
        self.calendar.skip_window();
        let start = self.calendar.window().start;
        if self.earliest_beyond < self.calendar.window().end {
            self.empty_calendar(start, keyspace);
            for (_, entry) in keyspace.entries(KeySet::Volatile).filter(|it| it.1.deadline >= start)
            {
                self.schedule(memory.shapes.get(entry.shape), entry.deadline);
            }
        }
        self.next_deadline = self.calendar.next_deadline(start);
    }

    fn empty_calendar(&mut self, start: UnixMillis, keyspace: &Keyspace) {
        self.calendar = Calendar::new(start, keyspace.len(KeySet::Volatile));
        (self.next_deadline, self.earliest_beyond) = (self.calendar.window().end - 1, NO_DEADLINE);
    }

    /// Counts from scratch, after the wall clock has jumped or all keys have changed size.
    pub fn recount(&mut self, clock: &Clock, keyspace: &Keyspace, memory: &Memory) {
        let stale_before = self.total.keys.level();
        let by_group: Vec<u64> = self.groups.iter().map(|stale| stale.keys.level()).collect();
        for stale in self.groups.iter_mut().chain([&mut self.total]) {
            stale.remove([stale.keys.level(), stale.bytes.level()], clock.instant());
        }
        self.empty_calendar(clock.wall(), keyspace);
        for (_, entry) in keyspace.entries(KeySet::Volatile) {
            self.add(memory.shapes.get(entry.shape), entry.deadline, clock);
        }
        self.passed += self.total.keys.level().saturating_sub(stale_before);
        for (stale, before) in self.groups.iter_mut().zip(by_group) {
            stale.newly_passed += stale.keys.level().saturating_sub(before);
        }
    }
}
