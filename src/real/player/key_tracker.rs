//! Tracks the deadline of every key that the client has written. A server does not report its stale
//! keys, so they are counted as its keys minus those known here to be alive.

use std::collections::BTreeMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::units::UnixMillis;

/// A database and the hash of a name.
pub(super) type DbAndHash = (u16, u64);

/// The deadline of a key without a TTL.
pub(super) const FOREVER: UnixMillis = UnixMillis::MAX;

pub(super) fn key_id(db: u16, name: &[u8]) -> DbAndHash {
    (db, xxh3_64(name))
}

/// The deadline of every key written. Trees, unlike hash tables, never stall the client to grow.
#[derive(Debug, Clone, Default)]
pub(super) struct KeyTracker {
    deadlines: BTreeMap<DbAndHash, UnixMillis>,
    keys_due: BTreeMap<UnixMillis, i64>,
    now: UnixMillis,
    alive: i64,
    /// The deadlines that had passed when their key was written again or deleted.
    passed: Vec<(DbAndHash, UnixMillis)>,
}

impl KeyTracker {
    /// Moves to this time, which is earlier after a clock jump.
    pub fn set_time(&mut self, now: UnixMillis) {
        let due = |span: Range<UnixMillis>| self.keys_due.range(span).map(|it| it.1).sum::<i64>();
        self.alive += if now < self.now { due(now..self.now) } else { -due(self.now..now) };
        self.now = now;
    }

    pub fn now(&self) -> UnixMillis {
        self.now
    }

    pub fn alive(&self) -> f64 {
        self.alive as f64
    }

    /// The key's deadline, if it is alive.
    pub fn deadline(&self, key: DbAndHash) -> Option<UnixMillis> {
        self.deadlines.get(&key).copied().filter(|&deadline| deadline >= self.now)
    }

    pub fn write(&mut self, key: DbAndHash, deadline: UnixMillis) {
        if let Some(old) = self.deadlines.insert(key, deadline) {
            self.remove_deadline(key, old);
        }
        self.count(deadline, 1);
    }

    pub fn delete(&mut self, key: DbAndHash) {
        if let Some(old) = self.deadlines.remove(&key) {
            self.remove_deadline(key, old);
        }
    }

    /// Gives `to` the deadline of `from`.
    pub fn copy_deadline(&mut self, from: DbAndHash, to: DbAndHash, keep_original: bool) {
        let deadline = self.deadlines.get(&from).copied().unwrap_or(FOREVER);
        if !keep_original {
            self.delete(from);
        }
        self.write(to, deadline);
    }

    /// Deletes the keys of one database, or of all.
    pub fn flush(&mut self, db: Option<u16>) {
        let flushed = self.deadlines.keys().filter(|key| db.is_none_or(|db| db == key.0));
        flushed.copied().collect::<Vec<_>>().into_iter().for_each(|key| self.delete(key));
    }

    /// Every deadline that has passed, ordered by key and then by time.
    pub fn passed_deadlines(&self) -> Vec<(DbAndHash, UnixMillis)> {
        let current = self.deadlines.iter().map(|(&key, &deadline)| (key, deadline));
        let mut passed = self.passed.clone();
        passed.extend(current.filter(|&(_, deadline)| deadline < self.now));
        passed.sort_unstable();
        passed
    }

    fn remove_deadline(&mut self, key: DbAndHash, deadline: UnixMillis) {
        self.count(deadline, -1);
        if deadline < self.now {
            self.passed.push((key, deadline));
        }
    }

    fn count(&mut self, deadline: UnixMillis, keys: i64) {
        *self.keys_due.entry(deadline).or_default() += keys;
        if deadline >= self.now {
            self.alive += keys;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_live_through_their_deadline_and_revive_when_the_clock_goes_back() {
        let mut tracker = KeyTracker::default();
        for (key, deadline) in [(1, 10), (2, 20), (3, FOREVER), (2, 30)] {
            tracker.write((0, key), deadline);
        }
        let alive = [10, 11, 25, 31, 5].map(|now| {
            tracker.set_time(now);
            tracker.alive()
        });
        assert_eq!(alive, [3.0, 2.0, 2.0, 1.0, 3.0]);
    }

    #[test]
    fn only_deadlines_that_were_reached_count_as_passed() {
        let mut tracker = KeyTracker::default();
        tracker.write((0, 1), 10);
        tracker.write((0, 1), 20);
        tracker.set_time(25);
        tracker.write((0, 1), 30);
        tracker.write((1, 1), 30);
        tracker.flush(Some(1));
        tracker.set_time(35);
        assert_eq!(tracker.passed_deadlines(), [((0, 1), 20), ((0, 1), 30)]);
    }
}
