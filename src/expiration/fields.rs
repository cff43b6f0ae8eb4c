//! The active expiry of hash fields, which is part of each cycle: `activeExpireHashFieldCycle` in
//! Redis's expire.c, and the job for fields in Valkey's.

use super::schedule::{Budget, CycleLimits};
use crate::strategy::ExpiryContext;

/// Redis removes this many fields in a second's steps, one step a tick.
const FIELDS_PER_SECOND: u64 = 10_000;
/// Its quota is multiplied for each so many fields that it has removed without catching up.
const BACKLOG: u64 = 1_000_000;
const LARGEST_FACTOR: u64 = 32;
/// Valkey takes this many fields from a hash for each key of a round.
const FIELDS_PER_KEY: u64 = 4;
/// Its scan ends with a whole bucket, and so sees about this many hashes more than it asks for.
const OVERSHOOT: u64 = 2;

#[derive(Default)]
pub(super) struct FieldCycle {
    /// Redis's next database, and its next slot.
    db: u16,
    slot: u16,
    /// The fields that it has removed since a step last left part of its quota.
    backlog: u64,
    /// Valkey's place in each database's table of hashes.
    cursors: Vec<u64>,
    /// Work that a run on a sample of the keys has earned, in the full size's units.
    credit: u64,
}

impl FieldCycle {
    /// True if it ran out of time.
    pub fn run(&mut self, cx: &mut ExpiryContext, limits: &CycleLimits, budget: Budget) -> bool {
        if cx.store.volatile_hashes.is_empty() {
            return false;
        }
        if cx.settings().profile().sweeps_fields {
            self.cursors.resize(cx.databases().end, 0);
            return cx.databases().any(|db| self.sweep(cx, db, limits, budget));
        }
        // There is a step for each database that the cycle visits.
        let databases = if cx.store.clustered { 1 } else { cx.settings().databases };
        let mut quota = FIELDS_PER_SECOND / cx.settings().effective_hz();
        if budget.is_slow && self.backlog > BACKLOG {
            quota *= (self.backlog / BACKLOG).min(LARGEST_FACTOR);
        }
        for _ in 0..databases {
            if !self.step(cx, quota) {
                self.db = ((u64::from(self.db) + 1) % databases) as u16;
            }
        }
        false
    }

    /// The part of `work` that falls to the sample of the keys.
    fn share(&mut self, cx: &ExpiryContext, work: u64) -> u64 {
        let (earned, scale) = (self.credit + work, cx.settings().scale);
        self.credit = earned % scale;
        earned / scale
    }

    /// Serves one index. True if that took the whole quota, so that the cursor stays.
    fn step(&mut self, cx: &mut ExpiryContext, quota: u64) -> bool {
        let hashes = &cx.store.volatile_hashes;
        let index = match hashes.has_index_per_slot {
            true => hashes.next_index(self.slot).or_else(|| hashes.next_index(0)),
            false => Some(self.db).filter(|&db| hashes.first_of(db).is_some()),
        };
        let Some(index) = index else { return false };
        let mut left = self.share(cx, quota);
        while left > 0
            && let Some((due, hash)) = cx.store.volatile_hashes.first_of(index)
            && due < cx.wall_clock()
        {
            cx.store.spend_on_checks(1, 0);
            left -= cx.expire_fields(hash, left);
        }
        let first = cx.store.volatile_hashes.first_of(index);
        let is_behind = left == 0 && first.is_some_and(|(due, _)| due < cx.wall_clock());
        self.backlog = if is_behind { self.backlog + quota } else { 0 };
        self.slot = index + u16::from(!is_behind);
        is_behind
    }

    /// Valkey's turn for one database. True if it ran out of time.
    fn sweep(
        &mut self,
        cx: &mut ExpiryContext,
        db: usize,
        limits: &CycleLimits,
        budget: Budget,
    ) -> bool {
        let (per_hash, round) =
            (FIELDS_PER_KEY * limits.keys_per_round, limits.keys_per_round + OVERSHOOT);
        if cx.store.volatile_hashes.next_in_table(db as u16, 0).is_none() {
            return false;
        }
        let mut wanted = self.share(cx, round);
        while wanted > 0 {
            cx.read_clock();
            let mut stale = 0;
            for _ in 0..wanted {
                let cursor = &mut self.cursors[db];
                let Some((due, hash)) = cx.store.volatile_hashes.next_in_table(db as u16, *cursor)
                else {
                    *cursor = 0;
                    return false;
                };
                cx.store.spend_on_checks(1, 0);
                let expired =
                    if due < cx.wall_clock() { cx.expire_fields(hash, per_hash) } else { 0 };
                stale += u64::from(expired > 0);
                // A hash that gave all that it may is visited again.
                *cursor = hash.1.wrapping_add((expired < per_hash).into());
            }
            if budget.is_spent(cx) {
                return true;
            }
            let few_stale = stale * 100 < (limits.acceptable_stale_percent + 1) * wanted;
            wanted = if few_stale { 0 } else { round.div_ceil(cx.settings().scale) };
        }
        false
    }
}

/// Removes every field that is due, as timers would.
pub(super) fn expire_all(cx: &mut ExpiryContext) {
    let mut start = Some(0);
    while let Some(index) = start.and_then(|start| cx.store.volatile_hashes.next_index(start)) {
        while let Some((due, hash)) = cx.store.volatile_hashes.first_of(index)
            && due < cx.wall_clock()
        {
            cx.expire_fields(hash, u64::MAX);
        }
        start = index.checked_add(1);
    }
}
