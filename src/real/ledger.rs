//! The client's own account of its keys. A server does not say how many of its keys are stale, but
//! they are those that it holds beyond the ones known here to be alive.

use std::collections::BTreeMap;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::units::UnixMillis;

/// A database and the hash of a name.
pub(super) type KeyId = (u16, u64);

/// The deadline of a key without a TTL.
pub(super) const FOREVER: UnixMillis = UnixMillis::MAX;

pub(super) fn key_id(db: u16, name: &[u8]) -> KeyId {
    (db, xxh3_64(name))
}

/// The deadline of every key written. Trees, unlike hash tables, never stall the client to grow.
#[derive(Debug, Clone, Default)]
pub(super) struct Ledger {
    deadlines: BTreeMap<KeyId, UnixMillis>,
    keys_due: BTreeMap<UnixMillis, i64>,
    now: UnixMillis,
    alive: i64,
    /// The deadlines that had passed when their key was written again or deleted.
    lapsed: Vec<(KeyId, UnixMillis)>,
}

impl Ledger {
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
    pub fn deadline(&self, key: KeyId) -> Option<UnixMillis> {
        self.deadlines.get(&key).copied().filter(|&deadline| deadline >= self.now)
    }

    pub fn write(&mut self, key: KeyId, deadline: UnixMillis) {
        if let Some(old) = self.deadlines.insert(key, deadline) {
            self.retire(key, old);
        }
        self.count(deadline, 1);
    }

    pub fn delete(&mut self, key: KeyId) {
        if let Some(old) = self.deadlines.remove(&key) {
            self.retire(key, old);
        }
    }

    /// Gives `to` the deadline of `from`.
    pub fn carry(&mut self, from: KeyId, to: KeyId, keep_original: bool) {
        let deadline = self.deadlines.get(&from).copied().unwrap_or(FOREVER);
        if !keep_original {
            self.delete(from);
        }
        self.write(to, deadline);
    }

    /// Deletes the keys of one database, or of all.
    pub fn flush(&mut self, db: Option<u16>) {
        let doomed = self.deadlines.keys().filter(|key| db.is_none_or(|db| db == key.0));
        doomed.copied().collect::<Vec<_>>().into_iter().for_each(|key| self.delete(key));
    }

    /// Every deadline that has passed, ordered by key and then by time.
    pub fn passed_deadlines(&self) -> Vec<(KeyId, UnixMillis)> {
        let current = self.deadlines.iter().map(|(&key, &deadline)| (key, deadline));
        let mut passed = self.lapsed.clone();
        passed.extend(current.filter(|&(_, deadline)| deadline < self.now));
        passed.sort_unstable();
        passed
    }

    fn retire(&mut self, key: KeyId, deadline: UnixMillis) {
        self.count(deadline, -1);
        if deadline < self.now {
            self.lapsed.push((key, deadline));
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
        let mut ledger = Ledger::default();
        for (key, deadline) in [(1, 10), (2, 20), (3, FOREVER), (2, 30)] {
            ledger.write((0, key), deadline);
        }
        let alive = [10, 11, 25, 31, 5].map(|now| {
            ledger.set_time(now);
            ledger.alive()
        });
        assert_eq!(alive, [3.0, 2.0, 2.0, 1.0, 3.0]);
    }

    #[test]
    fn only_deadlines_that_were_reached_count_as_passed() {
        let mut ledger = Ledger::default();
        ledger.write((0, 1), 10);
        ledger.write((0, 1), 20);
        ledger.set_time(25);
        ledger.write((0, 1), 30);
        ledger.write((1, 1), 30);
        ledger.flush(Some(1));
        ledger.set_time(35);
        assert_eq!(ledger.passed_deadlines(), [((0, 1), 20), ((0, 1), 30)]);
    }
}
