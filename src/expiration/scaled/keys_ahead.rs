//! The stale share of the keys that the sweep of a sample comes to next.
//!
//! The cycle's pace is very sensitive to that share, and a sample has few keys near its cursor. Going
//! by them alone, the pace would swing wider than the whole server's, and peaks would be too high.
//! So the share is also worked out from all stale keys, which lie thickest where the most deadlines
//! have passed since the last visit. The two estimates are weighted by their precision.

use crate::server::KeyChoice;
use crate::strategy::{Context, Cursor, KeySet, ScanBatch};

/// The parts of a sweep whose last visits are remembered.
const PARTS: usize = 256;
/// A look ahead reads a 16th of the keys, and is repeated once an 8th of those have been swept.
const LOOK_AT_ONE_IN: u64 = 16;
const LOOKS_PER_WINDOW: u64 = 8;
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
    /// The share of the keys ahead that have a key weight of 1 (see `Shape`).
    pub counted_share: f64,
    /// Another look is due after this many keys, or when so many deadlines have passed in all.
    keys_left: u64,
    until_passed: u64,
    /// The deadlines that had passed in all when the sweep left each part.
    passed_at_visit: Vec<u64>,
    part: usize,
}

impl KeysAhead {
    /// The estimated stale share at the cursor, including keys that have turned stale since the
    /// last look ahead.
    pub fn stale_share(&mut self, cx: &Context, db: usize, cursor: Cursor) -> f64 {
        let levels = cx.store.levels();
        let (stale, keys) = (levels.stale_keys as f64, levels.keys_with_ttl.max(1) as f64);
        let draws = cx.settings().cycle_key_choice == KeyChoice::Random;
        if self.keys_left == 0 || cx.store.stats.stale.passed > self.until_passed {
            self.look(cx, db, cursor);
        }
        if draws {
            return (stale / keys + self.excess_of_draws).max(0.0);
        }
        (self.share + (1.0 - self.share) * (stale - self.stale_left) / keys).max(0.0)
    }

    pub fn note_round(
        &mut self,
        cx: &Context,
        db: usize,
        cursor: Cursor,
        seen: u64,
        stale_before: u64,
    ) {
        self.keys_left = self.keys_left.saturating_sub(seen);
        let levels = cx.store.levels();
        let expired = stale_before as f64 - levels.stale_keys as f64;
        self.stale_left -= expired;
        let counted = seen as f64 * self.counted_share;
        let expected = stale_before as f64 / (levels.keys_with_ttl as f64 + expired).max(1.0);
        self.excess_of_draws +=
            (expired - counted * (expected + self.excess_of_draws)) / DRAWS_REMEMBERED.max(counted);
        let by_index = cx.settings().cycle_key_choice == KeyChoice::IndexSweep;
        let reached =
            (cx.store.keyspace.swept_share(db, cursor, by_index) * PARTS as f64) as usize % PARTS;
        while self.part != reached {
            self.passed_at_visit[self.part] = cx.store.stats.stale.passed;
            self.part = (self.part + 1) % PARTS;
        }
    }

    fn look(&mut self, cx: &Context, db: usize, cursor: Cursor) {
        let (keys, levels) = (cx.len_of(db, KeySet::Volatile), cx.store.levels());
        let wanted = (keys / LOOK_AT_ONE_IN).clamp(200, 10_000).min(keys);
        self.passed_at_visit.resize(PARTS, 0);
        self.keys_left = wanted.div_ceil(LOOKS_PER_WINDOW);
        self.until_passed = cx.store.stats.stale.passed + levels.keys_with_ttl / 50;
        self.stale_left = levels.stale_keys as f64;

        let [seen, counted, stale] = count_ahead(cx, db, cursor, wanted);
        let counted = counted.max(1.0);
        self.counted_share = counted / seen.max(1.0);
        self.share = stale / counted;
        if holds_all(cx, db) {
            let (expected, error) = self.expected_share(cx);
            let noise = (expected * (1.0 - expected)).max(1.0 / counted) / counted;
            let (gap, variance) = (self.share - expected, noise + error * error);
            if gap.abs() < MOST_DISAGREEMENT * variance.sqrt() {
                self.share = expected + gap * error * error / variance;
            }
        }
    }

    /// The stale share at the cursor by the deadlines since its last visit, and the likely error.
    /// It is exact if only the sweep removes stale keys.
    fn expected_share(&self, cx: &Context) -> (f64, f64) {
        let levels = cx.store.levels();
        let (stale, live) = (
            levels.stale_keys as f64,
            levels.keys_with_ttl.saturating_sub(levels.stale_keys) as f64,
        );
        let since = |visit: &u64| (cx.store.stats.stale.passed - visit) as f64;
        let mean = (self.passed_at_visit.iter().map(since).sum::<f64>() / PARTS as f64).max(1.0);
        let here = stale * since(&self.passed_at_visit[(self.part + 1) % PARTS]) / mean;
        let share = |stale: f64| stale / (stale + live).max(1.0);
        let removed_otherwise = (1.0 - stale / mean).abs().min(1.0);
        (share(here), removed_otherwise * (share(here) - share(stale)).abs())
    }
}

fn holds_all(cx: &Context, db: usize) -> bool {
    cx.len_of(db, KeySet::Volatile) == cx.len(KeySet::Volatile)
}

/// Of about `wanted` keys after the cursor: all, those that count, and the stale ones among those.
fn count_ahead(cx: &Context, db: usize, mut cursor: Cursor, wanted: u64) -> [f64; 3] {
    let mut ahead = ScanBatch::new(wanted as usize, u64::MAX);
    let store = &*cx.store;
    if store.settings.cycle_key_choice == KeyChoice::IndexSweep {
        store.keyspace.scan_by_index(db, &mut cursor, &mut ahead);
    } else if store.keyspace.scan(db, KeySet::Volatile, &mut cursor, &mut ahead) {
        store.keyspace.scan(db, KeySet::Volatile, &mut cursor, &mut ahead);
    }
    let places = ahead.keys.iter().filter_map(|&id| store.keyspace.find_id(id));
    let is_counted =
        |place: &_| store.memory.shapes.get(store.keyspace.entry(*place).shape).keys > 0;
    let counted: Vec<_> = places.filter(is_counted).collect();
    let stale = counted.iter().filter(|&&place| store.is_stale(place)).count();
    [ahead.keys.len(), counted.len(), stale].map(|keys| keys as f64)
}
