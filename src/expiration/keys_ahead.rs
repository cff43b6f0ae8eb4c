//! The stale share of the keys that the sweep of a sample comes to next.
//!
//! The cycle's pace is very sensitive to that share, and a sample has few keys near its cursor. Going
//! by them alone, the pace would swing wider than the whole server's, and peaks would be too high.
//! So the share is also worked out from all stale keys, which lie thickest where the most deadlines
//! have passed since the last visit. The two estimates are weighted by their precision.

use crate::keyspace::{Among, Cursor, Keyspace, Stretch};
use crate::server::KeyChoice;

/// The parts of a sweep whose last visits are remembered.
const PARTS: usize = 256;
/// A look takes in one key in this many, and is good for a part of those.
const LOOK_AT_ONE_IN: u64 = 16;
const LOOKS_PER_KEY: u64 = 8;
const DRAWS_REMEMBERED: f64 = 1000.0;
/// Estimates that differ by more standard errors than this cannot both be right.
const MOST_DISAGREEMENT: f64 = 4.0;

#[derive(Debug, Clone, Default)]
pub(super) struct KeysAhead {
    /// The stale share at the last look.
    share: f64,
    /// The stale keys at that look, less those that the sweep has expired since.
    stale_left: f64,
    /// For a cycle that draws keys: how much staler they have been than all keys. A draw favours
    /// keys in short chains, which therefore go first.
    excess_of_draws: f64,
    /// The share of the keys ahead that count as keys of the sample.
    pub counted_share: f64,
    /// Another look is due after this many keys, or when so many deadlines have passed in all.
    keys_left: u64,
    until_passed: u64,
    /// The deadlines that had passed in all when the sweep left each part.
    passed_at_visit: Vec<u64>,
    part: usize,
}

impl KeysAhead {
    /// A wave shows in this at once, as it would in the whole server's next round.
    pub fn stale_share(&mut self, keyspace: &mut Keyspace, db: usize, cursor: Cursor) -> f64 {
        let levels = keyspace.levels();
        let (stale, keys) = (levels.stale_keys as f64, levels.keys_with_ttl.max(1) as f64);
        let draws = keyspace.settings().cycle_key_choice == KeyChoice::Random;
        if self.keys_left == 0 || keyspace.staleness.passed > self.until_passed {
            self.look(keyspace, db, cursor);
        }
        if draws {
            return (stale / keys + self.excess_of_draws).max(0.0);
        }
        (self.share + (1.0 - self.share) * (stale - self.stale_left) / keys).max(0.0)
    }

    pub fn note_round(
        &mut self,
        keyspace: &Keyspace,
        db: usize,
        cursor: Cursor,
        seen: u64,
        stale_before: u64,
    ) {
        self.keys_left = self.keys_left.saturating_sub(seen);
        let levels = keyspace.levels();
        let expired = stale_before as f64 - levels.stale_keys as f64;
        self.stale_left -= expired;
        let counted = seen as f64 * self.counted_share;
        let expected = stale_before as f64 / (levels.keys_with_ttl as f64 + expired).max(1.0);
        self.excess_of_draws +=
            (expired - counted * (expected + self.excess_of_draws)) / DRAWS_REMEMBERED.max(counted);
        let reached = (keyspace.swept_share(db, cursor) * PARTS as f64) as usize % PARTS;
        while self.part != reached {
            self.passed_at_visit[self.part] = keyspace.staleness.passed;
            self.part = (self.part + 1) % PARTS;
        }
    }

    fn look(&mut self, keyspace: &mut Keyspace, db: usize, cursor: Cursor) {
        let (keys, levels) = (keyspace.len_of(db, Among::KeysWithTtl), keyspace.levels());
        let wanted = (keys / LOOK_AT_ONE_IN).clamp(200, 10_000).min(keys);
        self.passed_at_visit.resize(PARTS, 0);
        self.keys_left = wanted.div_ceil(LOOKS_PER_KEY);
        self.until_passed = keyspace.staleness.passed + levels.keys_with_ttl / 50;
        self.stale_left = levels.stale_keys as f64;

        let [seen, counted, stale] = count_ahead(keyspace, db, cursor, wanted);
        let counted = counted.max(1.0);
        self.counted_share = counted / seen.max(1.0);
        self.share = stale / counted;
        if holds_all(keyspace, db) {
            let (expected, error) = self.expected_share(keyspace);
            let noise = (expected * (1.0 - expected)).max(1.0 / counted) / counted;
            let (gap, variance) = (self.share - expected, noise + error * error);
            if gap.abs() < MOST_DISAGREEMENT * variance.sqrt() {
                self.share = expected + gap * error * error / variance;
            }
        }
    }

    /// The stale share at the cursor by the deadlines since its last visit, and the likely error.
    /// It is exact if only the sweep removes stale keys.
    fn expected_share(&self, keyspace: &Keyspace) -> (f64, f64) {
        let levels = keyspace.levels();
        let (stale, live) = (
            levels.stale_keys as f64,
            levels.keys_with_ttl.saturating_sub(levels.stale_keys) as f64,
        );
        let since = |visit: &u64| (keyspace.staleness.passed - visit) as f64;
        let mean = (self.passed_at_visit.iter().map(since).sum::<f64>() / PARTS as f64).max(1.0);
        let here = stale * since(&self.passed_at_visit[(self.part + 1) % PARTS]) / mean;
        let share = |stale: f64| stale / (stale + live).max(1.0);
        let removed_otherwise = (1.0 - stale / mean).abs().min(1.0);
        (share(here), removed_otherwise * (share(here) - share(stale)).abs())
    }
}

fn holds_all(keyspace: &Keyspace, db: usize) -> bool {
    keyspace.len_of(db, Among::KeysWithTtl) == keyspace.len(Among::KeysWithTtl)
}

/// Of about `wanted` keys after the cursor: all, those that count, and the stale ones among those.
fn count_ahead(keyspace: &mut Keyspace, db: usize, mut cursor: Cursor, wanted: u64) -> [f64; 3] {
    let mut ahead = Stretch::new(wanted as usize, u64::MAX);
    keyspace.off_the_clock(|keyspace| {
        if keyspace.settings().cycle_key_choice == KeyChoice::IndexSweep {
            keyspace.sweep_by_index(db, &mut cursor, &mut ahead);
        } else if keyspace.scan(db, Among::KeysWithTtl, &mut cursor, &mut ahead) {
            keyspace.scan(db, Among::KeysWithTtl, &mut cursor, &mut ahead);
        }
    });
    let (seen, now) = (ahead.keys.len(), Some(keyspace.wall_clock()));
    ahead.keys.retain(|key| keyspace.is_counted(key));
    let stale = ahead.keys.iter().filter(|key| key.deadline() < now).count();
    [seen, ahead.keys.len(), stale].map(|keys| keys as f64)
}
