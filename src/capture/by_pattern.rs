//! Counts each pattern's keys in short stretches of the table, and chooses where to look next.
//!
//! SCAN applies MATCH before it expires a key. So the keys that `SCAN cursor MATCH glob` expires are
//! stale keys of that pattern, although their names are never seen.

use crate::units::UnixMillis;
use crate::workload::dump::{PatternKeys, SampledDatabase, SampledKey};
use crate::workload::{NameSample, Patterns};

/// The COUNT of a stretch in which stale keys are counted. The active cycle leaves them unevenly,
/// so many short stretches tell more than a few long ones.
const SHORT: u64 = 100;
/// The most that COUNT is, which holds the server up for well under a millisecond.
const LONG: u64 = 1000;
/// Fewer rounds over the patterns than this show too little.
const FEWEST_ROUNDS: u64 = 10;
const MOST_ROUNDS: u64 = 400;
/// The standard error of a pattern's memory that is good enough.
const PRECISION: f64 = 0.025;

/// One SCAN. Pattern 0 is that of all other keys, and its glob matches every key.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub pattern: usize,
    pub count: u64,
    /// Whether it is to draw more keys, rather than to count stale ones.
    pub draws: bool,
}

/// What is known of one pattern.
#[derive(Clone, Default)]
struct Tally {
    /// Its keys in the first part of the sample.
    first: f64,
    /// The sum of the sizes of its sampled keys, and of their squares.
    bytes: (f64, f64),
    /// Of the short stretches: their number, the sum of their stale keys and of the squares, and
    /// the live keys that the glob matched, by their pattern.
    short: f64,
    stale: (f64, f64),
    matched: Vec<f64>,
    /// Of all stretches: their number, the sum of their COUNTs, and its own live keys.
    stretches: f64,
    counts: f64,
    live: f64,
}

/// The counts of one database.
pub struct ByPattern {
    patterns: Patterns,
    tallies: Vec<Tally>,
    keys: f64,
    has_stale: bool,
    /// The turns that have been given out, one for each pattern in each round.
    turns: u64,
    /// The memory of the first part of the sample, by pattern.
    first_bytes: Vec<f64>,
}

impl ByPattern {
    /// Finds the patterns of what has been sampled, if there are any.
    pub fn new(database: &SampledDatabase, now: UnixMillis) -> Option<Self> {
        let mut names = NameSample::default();
        database.sampled.iter().for_each(|key| names.add(&key.name));
        let patterns = Patterns::find(&[&names], &[now..=now]);
        let count = patterns.list().len() + 1;
        let mut this = Self {
            patterns,
            tallies: vec![Tally { matched: vec![0.0; count], ..Tally::default() }; count],
            keys: database.keys as f64,
            has_stale: database.stale_met > 0,
            turns: 0,
            first_bytes: Vec::new(),
        };
        for key in &database.sampled {
            let pattern = this.pattern_of(&key.name);
            this.tallies[pattern].first += 1.0;
            this.add_size(pattern, key);
        }
        this.first_bytes = this.tallies.iter().map(|it| it.bytes.0).collect();
        (count > 1).then_some(this)
    }

    pub fn pattern_of(&self, name: &[u8]) -> usize {
        self.patterns.classify(name).map_or(0, |found| found.pattern + 1)
    }

    pub fn glob(&self, pattern: usize) -> &[u8] {
        pattern.checked_sub(1).map_or(b"*", |place| &self.patterns.list()[place].glob)
    }

    /// The next stretch. Stale keys are counted first, for as long as `may_count`.
    pub fn next(&mut self, may_count: bool) -> Option<Stretch> {
        let patterns = self.tallies.len() as u64;
        let rounds = if self.has_stale && may_count { MOST_ROUNDS } else { FEWEST_ROUNDS };
        while self.turns < rounds * patterns {
            let (round, pattern) = (self.turns / patterns, (self.turns % patterns) as usize);
            self.turns += 1;
            // A pattern that has shown no stale key is looked at less often.
            let is_due =
                round < FEWEST_ROUNDS || round % 4 == 0 || self.tallies[pattern].stale.0 > 0.0;
            if pattern == 0 || (self.has_stale && is_due) {
                return Some(Stretch { pattern, count: SHORT, draws: false });
            }
        }
        self.least_certain()
    }

    /// A stretch for the pattern whose memory is least certain, unless all are certain enough.
    fn least_certain(&self) -> Option<Stretch> {
        const LEAST_SHARE: f64 = 0.001;
        const KEYS_AT_ONCE: f64 = 40.0;
        let least = LEAST_SHARE * self.first_bytes.iter().sum::<f64>();
        let errors = self.tallies.iter().enumerate().skip(1).filter_map(|(pattern, it)| {
            let error = it.bytes.1.sqrt() / it.bytes.0;
            let is_wanted = self.first_bytes[pattern] > least && it.counts < self.keys;
            (is_wanted && error > PRECISION).then_some((error, pattern))
        });
        let (_, pattern) = errors.max_by(|one, other| one.0.total_cmp(&other.0))?;
        let count = KEYS_AT_ONCE * self.first() / self.tallies[pattern].first;
        Some(Stretch { pattern, count: (count as u64).clamp(SHORT, LONG), draws: true })
    }

    /// Takes the live keys that a stretch gave, and the number that it expired.
    pub fn add(&mut self, stretch: Stretch, names: &[Vec<u8>], stale: u64) {
        let found = Vec::from_iter(names.iter().map(|name| self.pattern_of(name)));
        let (tally, stale) = (&mut self.tallies[stretch.pattern], stale as f64);
        tally.stretches += 1.0;
        tally.counts += stretch.count as f64;
        tally.live += found.iter().filter(|&&it| it == stretch.pattern).count() as f64;
        if !stretch.draws {
            tally.short += 1.0;
            tally.stale = (tally.stale.0 + stale, tally.stale.1 + stale * stale);
            found.into_iter().for_each(|pattern| tally.matched[pattern] += 1.0);
        }
    }

    /// Takes the size of a key that has joined the sample.
    pub fn add_size(&mut self, pattern: usize, key: &SampledKey) {
        let (bytes, sums) = (key.bytes.unwrap_or(1) as f64, &mut self.tallies[pattern].bytes);
        *sums = (sums.0 + bytes, sums.1 + bytes * bytes);
    }

    /// Writes what was found into the sample, if it is enough to go by.
    pub fn finish(self, database: &mut SampledDatabase) {
        let is_short = |it: &Tally| it.short < FEWEST_ROUNDS as f64;
        if is_short(&self.tallies[0]) || (self.has_stale && self.tallies.iter().any(is_short)) {
            return;
        }
        let (first, all) = (self.first(), &self.tallies[0]);
        let live_keys = self.keys * first / (first + database.stale_met as f64);
        // SCAN ends a bucket after COUNT, or before it in a sparse table.
        let live = all.matched.iter().sum::<f64>() / all.short;
        let (length, short) = ((live + all.stale.0 / all.short).max(1.0), SHORT as f64);
        let stale = self.stale_in_a_stretch();
        let all_stale = stale.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let keys = |(it, stale): (&Tally, f64)| {
            let met =
                it.counts * (length / short).min(1.0) + it.stretches * (length - short).max(0.0);
            let share = (it.first + it.live) / (first + met * live / length);
            PatternKeys {
                live: (live_keys * share).round() as u64,
                stale: ((self.keys - live_keys) * (stale / all_stale)).round() as u64,
            }
        };
        database.patterns = self.tallies.iter().zip(stale).map(keys).collect();
        for key in &mut database.sampled {
            key.pattern = self.pattern_of(&key.name) as u8;
        }
    }

    fn first(&self) -> f64 {
        self.tallies.iter().map(|it| it.first).sum()
    }

    /// The mean number of each pattern's stale keys in a short stretch.
    fn stale_in_a_stretch(&self) -> Vec<f64> {
        const FEWEST_STALE: f64 = 20.0;
        /// In standard errors.
        const BEYOND_CHANCE: f64 = 3.0;
        let (tallies, mut stale) = (&self.tallies, vec![0.0; self.tallies.len()]);
        if !self.has_stale || tallies[0].stale.0 < FEWEST_STALE {
            return stale;
        }
        // `user:*` also matches the keys of `user:*:cart`, so the narrower globs are settled first.
        let mut order = Vec::from_iter(1..tallies.len());
        let globs_over =
            |pattern: usize| tallies.iter().filter(|it| it.matched[pattern] > 0.0).count();
        order.sort_by_key(|&pattern| std::cmp::Reverse(globs_over(pattern)));
        let mut is_settled = vec![false; tallies.len()];
        for pattern in order {
            let tally = &tallies[pattern];
            let (mut of_others, mut unsettled) = (0.0, 0.0);
            for (other, &live) in tally.matched.iter().enumerate() {
                if is_settled[other] {
                    let own = tallies[other].matched[other].max(1.0) / tallies[other].short;
                    // A glob that matches most of a pattern's keys most likely matches them all.
                    let part = live / tally.short / own;
                    of_others += stale[other] * tally.short * if part > 0.5 { 1.0 } else { part };
                } else {
                    unsettled += live;
                }
            }
            let left = tally.stale.0 - of_others;
            if left > BEYOND_CHANCE * (2.0 * of_others).sqrt() {
                let own = (tally.matched[pattern] + 1.0) / (unsettled + 1.0);
                stale[pattern] = left * own / tally.short;
            }
            is_settled[pattern] = true;
        }
        // The rest are of no known pattern, if there are more than chance would leave.
        let mean = |it: &Tally| it.stale.0 / it.short;
        let variance = |it: &Tally| (it.stale.1 / it.short - mean(it).powi(2)).max(0.0) / it.short;
        let rest = mean(&tallies[0]) - stale.iter().sum::<f64>();
        if rest > BEYOND_CHANCE * tallies.iter().map(variance).sum::<f64>().sqrt() {
            stale[0] = rest;
        }
        stale
    }
}
