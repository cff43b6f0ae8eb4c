//! The search for stale keys that real servers make (`activeExpireCycle` in expire.c).
//!
//! A cycle gives each database a turn. A turn is made of rounds: each looks at some 20 keys with a
//! TTL and expires the stale ones, and another follows only if enough of them were stale. So the
//! cycle works hard on a wave, but stale keys that hide among many live ones can wait for hours.

use super::schedule::{Budget, Cycle, CycleLimits, CycleResult, ROUNDS_PER_TIME_CHECK};
use crate::server::{KeyChoice, Settings};
use crate::strategy::{Cursor, ExpiryContext, KeySet, ScanBatch};

const DATABASES_PER_CYCLE: u64 = 16;

#[derive(Default)]
pub(super) struct ActiveCycle {
    next_database: usize,
    pub cursors: Vec<Cursor>,
    batch: ScanBatch,
}

#[derive(Default)]
pub(super) struct Round {
    pub seen: u64,
    stale: u64,
    /// Whether the sweep came to the end of the database, in a version that stops there.
    pub ends_turn: bool,
}

/// A cycle so far.
#[derive(Default)]
pub(super) struct Progress {
    /// The time that work takes in this cycle, in thousandths of its cost.
    pace: u64,
    rounds: u64,
    seen: u64,
    stale: u64,
    pub timed_out: bool,
}

impl Cycle for ActiveCycle {
    const FIRST_ESTIMATE: Option<f64> = Some(0.0);

    fn describe(&self, settings: &Settings, limits: &CycleLimits) -> String {
        let choice = match settings.cycle_key_choice {
            KeyChoice::Random => "random draws",
            KeyChoice::IndexSweep => "index sweep",
            KeyChoice::ScanSweep => "scan sweep",
        };
        format!(
            "{choice} of {} keys, again above {}% stale",
            limits.keys_per_round, limits.acceptable_stale_percent
        )
    }

    fn run(&mut self, cx: &mut ExpiryContext, limits: &CycleLimits, budget: Budget) -> CycleResult {
        self.visit_databases(cx, budget, |cycle, cx, db, progress| {
            while let Some(quota) = begin_round(cx, db, limits, progress) {
                let round = cycle.round(cx, db, quota, progress);
                // As Redis's integer division: `expired * 100 / sampled <= acceptable_stale`.
                let few_stale =
                    round.stale * 100 < (limits.acceptable_stale_percent + 1) * round.seen;
                let checks_time = progress.rounds.is_multiple_of(ROUNDS_PER_TIME_CHECK);
                progress.timed_out = checks_time && budget.is_spent(cx);
                if progress.timed_out || round.ends_turn || few_stale {
                    break;
                }
            }
        })
    }
}

impl ActiveCycle {
    /// One cycle, in which each database that has keys with a TTL gets `take_turn`.
    pub fn visit_databases(
        &mut self,
        cx: &mut ExpiryContext,
        budget: Budget,
        mut take_turn: impl FnMut(&mut Self, &mut ExpiryContext, usize, &mut Progress),
    ) -> CycleResult {
        let databases = cx.settings().databases;
        let empty_dbs_use_a_turn = !cx.settings().profile().cycle_stops_at_wrap;
        let mut turns = if budget.after_time_out { databases } else { DATABASES_PER_CYCLE };
        let mut progress = Progress { pace: draw_cost_permille(cx), ..Progress::default() };
        self.cursors.resize(cx.databases().end, Cursor::default());
        for _ in 0..databases {
            let db = self.next_database;
            self.next_database = if db as u64 + 1 < databases { db + 1 } else { 0 };
            if cx.len_of(db, KeySet::Volatile) == 0 {
                progress.rounds += 1;
                turns -= u64::from(empty_dbs_use_a_turn);
            } else {
                take_turn(self, cx, db, &mut progress);
                turns -= 1;
            }
            if progress.timed_out || turns == 0 {
                break;
            }
        }
        let stale_share = progress.stale as f64 / progress.seen.max(1) as f64;
        CycleResult { timed_out: progress.timed_out, stale_share: Some(stale_share) }
    }

    /// Looks at about `quota` keys, and expires the stale ones.
    #[inline]
    pub fn round(
        &mut self,
        cx: &mut ExpiryContext,
        db: usize,
        quota: u64,
        progress: &mut Progress,
    ) -> Round {
        let began = cx.now();
        let skipped = cx.store.skip_live_keys(db, &mut self.cursors[db], quota);
        let round = match (skipped, cx.settings().cycle_key_choice) {
            (Some(seen), _) => Round { seen, ..Round::default() },
            (None, KeyChoice::Random) => draw_round(cx, db, quota),
            (None, choice) => self.sweep_round(cx, db, quota, choice),
        };
        cx.store.clock.scale_since(began, progress.pace, 1000);
        progress.seen += round.seen;
        progress.stale += round.stale;
        round
    }

    fn sweep_round(
        &mut self,
        cx: &mut ExpiryContext,
        db: usize,
        quota: u64,
        choice: KeyChoice,
    ) -> Round {
        let profile = cx.settings().profile();
        let (cursor, batch) = (&mut self.cursors[db], &mut self.batch);
        batch.restart(quota as usize, quota * profile.steps_per_key);
        let mut ends_turn = false;
        if choice == KeyChoice::IndexSweep {
            cx.store.scan_by_index(db, cursor, batch);
        } else {
            while !ends_turn && !batch.is_done() {
                let wrapped = cx.scan(db, KeySet::Volatile, cursor, batch);
                ends_turn = wrapped && profile.cycle_stops_at_wrap;
            }
        }
        let stale = batch.keys.iter().filter(|key| cx.expire_if_stale(**key)).count();
        Round { seen: batch.keys.len() as u64, stale: stale as u64, ends_turn }
    }
}

/// The number of keys for the next round, unless the database is to be passed over.
pub(super) fn begin_round(
    cx: &mut ExpiryContext,
    db: usize,
    limits: &CycleLimits,
    progress: &mut Progress,
) -> Option<u64> {
    progress.rounds += 1;
    let quota = limits.keys_per_round.min(cx.len_of(db, KeySet::Volatile));
    if quota == 0 || cx.store.keyspace.is_sparse(db) {
        return None;
    }
    cx.read_clock();
    Some(quota)
}

/// A random multiplier of one cycle's costs, in thousandths. Without it every fast cycle would
/// overshoot its budget by the same amount, and a change of 1% in a cost could add a third to their
/// length.
fn draw_cost_permille(cx: &mut ExpiryContext) -> u64 {
    let spread = 10 * cx.settings().costs.pace_spread_percent.min(90);
    1000 - spread + cx.random().below(2 * spread + 1)
}

fn draw_round(cx: &mut ExpiryContext, db: usize, quota: u64) -> Round {
    let mut round = Round::default();
    while round.seen < quota
        && let Some(key) = cx.draw(db, KeySet::Volatile)
    {
        round.seen += 1;
        round.stale += u64::from(cx.expire_if_stale(key.id));
    }
    round
}
