//! Follows the stale keys and their memory to the millisecond, without walking the keys to do so.
//!
//! A calendar holds what turns stale in each millisecond of a window. When time leaves the window,
//! one pass over the keys fills the next.

use super::calendar::Calendar;
use super::clock::Clock;
use super::exact_keys::ExactKeys;
use super::{Among, Entry, Keyspace, NO_DEADLINE};
use crate::command::GroupId;
use crate::measure::Gauge;
use crate::units::{Nanos, UnixMillis};

/// Groups past these are followed as one, and have no peak or mean of their own.
const FOLLOWED_GROUPS: usize = 63;
const UNCOUNTED: GroupId = FOLLOWED_GROUPS as GroupId + 1;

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
    groups: Vec<Stale>,
    exact: ExactKeys,
    calendar: Calendar,
    /// No deadline after the calendar's window is earlier than this.
    earliest_beyond: UnixMillis,
    /// The keys that have turned stale so far.
    pub passed: u64,
}

impl Staleness {
    pub(super) fn new(groups: usize, exact: ExactKeys, now: UnixMillis) -> Self {
        Self {
            total: Stale::default(),
            groups: vec![Stale::default(); groups.min(FOLLOWED_GROUPS + 1)],
            exact,
            calendar: Calendar::new(now, 0),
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

    /// The key's followed group, with the mark of a key that does not count.
    #[inline]
    fn label(&self, entry: &Entry) -> GroupId {
        let group = self.exact.reported_group(entry.group).min(FOLLOWED_GROUPS as GroupId);
        if self.exact.is_counted(entry) { group } else { group | UNCOUNTED }
    }

    /// Applies `change` to the stale keys in all and to those of a label's group.
    #[inline(always)]
    fn change(
        &mut self,
        label: GroupId,
        [keys, bytes]: [u64; 2],
        change: impl Fn(&mut Stale, [u64; 2]),
    ) {
        let amounts = [if label & UNCOUNTED == 0 { keys } else { 0 }, bytes];
        change(&mut self.total, amounts);
        change(&mut self.groups[usize::from(label & !UNCOUNTED)], amounts);
    }

    #[inline]
    pub(super) fn add(&mut self, entry: &Entry, bytes: u64, clock: &Clock) {
        if entry.is_stale(clock.wall()) {
            self.change(self.label(entry), [1, bytes], |stale, it| stale.add(it, clock.instant()));
        } else {
            self.schedule(entry, || bytes);
        }
    }

    #[inline]
    fn schedule(&mut self, entry: &Entry, bytes: impl FnOnce() -> u64) {
        if entry.deadline() < self.calendar.window().end {
            self.calendar.add(entry.deadline(), self.label(entry), [1, bytes()]);
        } else {
            self.earliest_beyond = self.earliest_beyond.min(entry.deadline());
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, entry: &Entry, bytes: u64, clock: &Clock) {
        if entry.is_stale(clock.wall()) {
            self.change(self.label(entry), [1, bytes], |stale, it| {
                stale.remove(it, clock.instant())
            });
        } else if entry.deadline() < self.calendar.window().end {
            self.calendar.remove(entry.deadline(), self.label(entry), [1, bytes]);
        }
    }

    /// No live key has an earlier deadline than this.
    pub(super) fn earliest(&self) -> UnixMillis {
        self.calendar.next_deadline(self.calendar.window().start)
    }

    /// Counts the keys with this deadline as stale from `at` on.
    fn pass(&mut self, deadline: UnixMillis, at: Nanos) {
        while let Some((label, amounts)) = self.calendar.pop(deadline) {
            self.passed += if label & UNCOUNTED == 0 { amounts[0] } else { 0 };
            self.change(label, amounts, |stale, it| stale.add(it, at));
        }
    }
}

impl Keyspace {
    /// Counts the keys whose deadline the wall clock has passed as stale.
    pub(super) fn pass_deadlines(&mut self) {
        while self.next_deadline < self.clock.wall() {
            let deadline = self.next_deadline;
            self.staleness.pass(deadline, self.clock.when_past(deadline));
            if deadline + 1 < self.staleness.calendar.window().end {
                self.next_deadline = self.staleness.calendar.next_deadline(deadline);
            } else {
                self.fill_next_window();
            }
        }
    }

    fn fill_next_window(&mut self) {
        self.staleness.calendar.skip_window();
        let window = self.staleness.calendar.window();
        if self.staleness.earliest_beyond < window.end {
            self.staleness.calendar = Calendar::new(window.start, self.len(Among::KeysWithTtl));
            self.staleness.earliest_beyond = NO_DEADLINE;
            let index_bytes = self.index_bytes();
            let entries = self.shards.entries(Among::KeysWithTtl);
            for (_, entry) in entries.filter(|(_, entry)| entry.deadline() >= window.start) {
                self.staleness.schedule(entry, || {
                    self.exact.share(entry, self.weigher.weigh_entry(entry).bytes + index_bytes)
                });
            }
        }
        self.next_deadline = self.staleness.earliest();
    }

    /// Counts from scratch, after the wall clock has jumped or keys have changed weight.
    pub(super) fn recount_staleness(&mut self) {
        let (index_bytes, now) = (self.index_bytes(), self.clock.instant());
        self.staleness.calendar = Calendar::new(self.clock.wall(), self.len(Among::KeysWithTtl));
        let staleness = &mut self.staleness;
        let stale_before = staleness.total.keys.level();
        for stale in staleness.groups.iter_mut().chain([&mut staleness.total]) {
            stale.remove([stale.keys.level(), stale.bytes.level()], now);
        }
        staleness.earliest_beyond = NO_DEADLINE;
        for (_, entry) in self.shards.entries(Among::KeysWithTtl) {
            let bytes = self.weigher.weigh_entry(entry).bytes + index_bytes;
            staleness.add(entry, self.exact.share(entry, bytes), &self.clock);
        }
        staleness.passed += staleness.total.keys.level().saturating_sub(stale_before);
        self.next_deadline = staleness.earliest();
    }
}
