//! The summaries of all tables, kept right as keys change, and the visits to runs that are due.
//!
//! A run's time is only ever too early. So a deadline that is set must be noted, but one that is
//! put off or removed costs nothing until its run comes due.

use super::min_tree::{MinTree, NONE};
use super::runs::{Detail, Runs, bytes_of_times, noted};
use crate::server::Costs;
use crate::strategy::{Candidate, Context, ExpiryContext, Hooks, KeyId, Needs};
use crate::units::{Nanos, SECOND, UnixMillis};

/// Visits that mostly find live keys are counted for this long at a time.
const PERIOD: Nanos = 60 * SECOND;
/// So many of them in a period call for fine runs. With coarse runs, they read about twice as many
/// keys as an idle cycle does at the default `hz`.
const VISITS_FOR_FINE: u64 = 600;
/// A period with fewer gives the memory back.
const VISITS_FOR_COARSE: u64 = 150;

pub(super) struct Guide {
    tables: Vec<Runs>,
    /// The earliest time of each table.
    earliest: MinTree,
    /// The memory of all tables' runs.
    bytes: u64,
    detail: Detail,
    period_ends: Nanos,
    wasteful_visits: u64,
    /// The table of the latest visit and the hash after its run, if any. Due runs take turns.
    cursor: (usize, Option<u64>),
    /// The time of copies and visits, which is spent in slices. A visit can be long: the last keys
    /// of a wave crowd into a few runs.
    owed: Nanos,
    /// The stale keys of the latest visit that have yet to be expired.
    found: Vec<KeyId>,
    read: Vec<Candidate>,
}

impl Guide {
    pub fn new() -> Self {
        Self {
            tables: Vec::new(),
            earliest: MinTree::new(vec![NONE]),
            bytes: 0,
            detail: Detail::Coarse,
            period_ends: 0,
            wasteful_visits: 0,
            cursor: (0, None),
            owed: 0,
            found: Vec::new(),
            read: Vec::new(),
        }
    }

    pub fn has_work(&self, now: UnixMillis) -> bool {
        self.earliest.min() < now || self.owed > 0 || !self.found.is_empty()
    }

    /// Works until nothing is due, or the clock has come to `until`.
    pub fn work(&mut self, cx: &mut ExpiryContext, until: Nanos) {
        while cx.now() < until {
            if self.owed > 0 {
                let span = self.owed.min(until - cx.now());
                self.owed -= span;
                cx.spend(span);
            } else if let Some(id) = self.found.pop() {
                self.expire(cx, id);
            } else if let Some((table, run)) = self.next_due(cx.wall_clock()) {
                self.visit(cx, table, run);
            } else {
                return;
            }
        }
    }

    /// Chooses the detail by the visits that have been wasted lately.
    pub fn review_detail(&mut self, cx: &mut Context) {
        let (before, is_over) = (self.detail, cx.now() >= self.period_ends);
        if self.wasteful_visits * cx.settings().scale >= VISITS_FOR_FINE {
            self.detail = Detail::Fine;
        } else if is_over && self.wasteful_visits * cx.settings().scale < VISITS_FOR_COARSE {
            self.detail = Detail::Coarse;
        }
        if is_over {
            (self.period_ends, self.wasteful_visits) = (cx.now() + PERIOD, 0);
        }
        if self.detail != before {
            (0..self.tables.len()).for_each(|table| self.fit(cx, table));
        }
    }

    /// Makes every run due.
    pub fn forget_times(&mut self) {
        for (table, runs) in self.tables.iter_mut().enumerate() {
            runs.times = MinTree::new(vec![0; runs.count()]);
            self.earliest.lower(table, 0);
        }
    }

    fn next_due(&self, now: UnixMillis) -> Option<(usize, usize)> {
        let (table, hash) = self.cursor;
        let runs = self.tables.get(table)?;
        if let Some(run) = hash.and_then(|hash| runs.times.next_before(runs.of(hash), now)) {
            return Some((table, run));
        }
        let from = |start| self.earliest.next_before(start, now);
        let table = from(table + 1).or_else(|| from(0))?;
        Some((table, self.tables[table].times.next_before(0, now)?))
    }

    /// Reads a run's keys, sets the stale ones aside, and notes the earliest deadline of the rest.
    fn visit(&mut self, cx: &Context, table: usize, run: usize) {
        let (runs, now) = (&mut self.tables[table], cx.wall_clock());
        let hashes = runs.hashes(run);
        let follows_latest = self.cursor == (table, Some(*hashes.start()));
        self.cursor = (table, hashes.end().checked_add(1));
        self.read.clear();
        if cx.table_len(table) > 0 {
            self.owed += cx.read_run(table, hashes, &mut self.read);
        }
        let Costs { guided_visit_ns, guided_line_ns, .. } = cx.settings().costs;
        // The run after the latest needs no search, and its buckets come next in memory.
        let first_line = if follows_latest { guided_line_ns } else { guided_visit_ns };
        for lines in cx.table_lines(table) {
            self.owed += first_line + (lines - 1) / runs.count() as u64 * guided_line_ns;
        }

        let mut time = NONE;
        for (key, deadline) in self.read.iter().filter_map(|key| Some((key, key.deadline()?))) {
            if deadline < now {
                self.found.push(key.id);
            } else {
                time = time.min(noted(deadline, now));
            }
        }
        self.wasteful_visits += u64::from(self.found.len() * 2 < self.read.len());
        runs.times.set(run, time);
        self.earliest.set(table, runs.times.min());
    }

    /// Commands may have changed the key since it was found, and the clock may have gone back.
    fn expire(&mut self, cx: &mut ExpiryContext, id: KeyId) {
        if cx.expire_if_stale(id) {
            self.fit(cx, id.shard_and_hash().0);
        } else if let Some(key) = cx.get(id) {
            self.note(cx, &key);
        }
    }

    fn note(&mut self, cx: &mut Context, key: &Candidate) {
        let Some(deadline) = key.deadline() else { return };
        let (table, hash) = key.id.shard_and_hash();
        if table >= self.tables.len() {
            self.add_tables(table + 1);
        }
        self.fit(cx, table);
        let (runs, time) = (&mut self.tables[table], noted(deadline, cx.wall_clock()));
        runs.times.lower(runs.of(hash), time);
        self.earliest.lower(table, time);
        cx.spend_on(key, cx.settings().costs.guided_note_ns);
    }

    #[cold]
    fn add_tables(&mut self, count: usize) {
        self.tables.resize_with(count, Runs::new);
        if count > self.earliest.leaves().len() {
            let mut times = self.earliest.leaves().to_vec();
            times.resize(count.next_power_of_two(), NONE);
            self.earliest = MinTree::new(times);
        }
    }

    /// Keeps a table's runs in step with its size.
    #[inline]
    fn fit(&mut self, cx: &mut Context, table: usize) {
        let (keys, buckets) = (cx.table_len(table), cx.table_buckets(table));
        let runs = &mut self.tables[table];
        if let Some(new) = runs.refitted(keys, buckets, self.detail) {
            self.owed += runs.count().max(new.count()) as u64 * cx.settings().costs.guided_copy_ns;
            self.bytes = self.bytes + new.bytes() - runs.bytes();
            *runs = new;
            // The first table's time takes the place of the sweep's cursor.
            cx.set_state_bytes(self.bytes + bytes_of_times(self.tables.len() - 1));
        }
    }
}

impl Hooks for Guide {
    fn needs(&self, _: &Costs) -> Needs {
        Needs::of_deadlines(0)
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        self.note(cx, key);
    }

    fn on_deadline_change(&mut self, cx: &mut Context, key: &Candidate, old: Option<UnixMillis>) {
        match (old, key.deadline()) {
            (_, None) => self.fit(cx, key.id.shard_and_hash().0),
            (Some(old), Some(new)) if old < new => {}
            _ => self.note(cx, key),
        }
    }

    fn on_remove(&mut self, cx: &mut Context, key: &Candidate) {
        if key.deadline().is_some() {
            self.fit(cx, key.id.shard_and_hash().0);
        }
    }
}
