//! Finds which keys of a capture a sampled server had, and lets each take over a copy in the sample.
//!
//! What a client does shows some of them (`start`). For the others, the few keys that are in both
//! the sample and the capture show how many there are, as in counting by mark and recapture.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::history::{DumpedKey, History, KeyHistory, State, window_at};
use super::model::{DumpedNote, stand_in};
use super::reactions::{Reactions, When};
use super::start::{BUSY, Evidence, Lifespan, NewValues, Sign, sign};
use crate::command::Key;
use crate::engine::StoredKey;
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, NEVER, Nanos, SECOND, UnixMillis};

/// If fewer keys than this would be in both files, their number tells nothing.
const FEWEST_MET: f64 = 3.0;

/// What becomes of one key of the sample.
enum Change {
    /// It gets this name, and this deadline if its own cannot be right.
    Renamed(Key, Option<UnixMillis>),
    /// It makes room for a key of another pattern.
    Replaced(StoredKey),
    /// The capture has its name, but for a key that was not there yet.
    StandIn,
}

/// The changes to a sample's keys, by their positions in it.
#[derive(Default)]
pub(super) struct Takeovers {
    changes: FxHashMap<u32, Change>,
    taken: Vec<(usize, StoredKey)>,
}

impl Takeovers {
    /// `history` has the sample's keys, and the capture as an empty server took it. `stands_for` has
    /// the number of keys that each of the sample's stands for, which is 0 for a copy.
    pub fn find(history: &History, stands_for: &[u32], evicts: Option<bool>) -> Self {
        let reactions = &Reactions::learn(history);
        let lifespans = &lifespans(history, reactions);
        let mut random = Random::new(0, Purpose::Preload, 1);
        let (mut changes, mut without_copy, mut spare) =
            (FxHashMap::default(), Vec::new(), Vec::new());
        for pattern in 0..history.patterns.len() {
            let census = Census::of(history, reactions, stands_for, pattern);
            let mut existed = census.existed(&mut random);
            // A sampled key keeps its own name, unless the capture has made it since.
            if history.early_by == 0 {
                existed.retain(|&(key, _)| history.keys[key as usize].dumped.is_none());
            } else {
                let met = history.keys_of(pattern).filter_map(|key| key.dumped);
                changes.extend(met.map(|at| (at, Change::StandIn)));
            }
            // Those that need a deadline within narrow bounds choose first.
            existed.sort_by_key(|&(key, _)| {
                let Lifespan { seen, gone } = lifespans[key as usize];
                (gone, NEVER - seen)
            });
            let mut copies = Copies::of(history, pattern);
            for (index, is_certain) in existed {
                let (key, mut lifespan) =
                    (&history.keys[index as usize], lifespans[index as usize]);
                if evicts == Some(true) {
                    lifespan.gone = NEVER;
                }
                let name = name_at_start(history, key);
                if let Some(at) = copies.take(key, lifespan, &mut random) {
                    changes.insert(at, Change::Renamed(name, None));
                } else if !is_certain {
                    continue;
                } else if let Some(at) = copies.take_any(&mut random) {
                    let deadline = history.wall_clock(lifespan.seen) + 1;
                    changes.insert(at, Change::Renamed(name, Some(deadline)));
                } else {
                    without_copy.push((pattern, name, lifespan));
                }
            }
            spare.extend(copies.left());
        }
        // Chance gave these patterns too few keys in the sample, and so the others too many.
        let mut values = BTreeMap::new();
        for (pattern, name, lifespan) in without_copy.into_iter().take(spare.len()) {
            let values = values.entry(pattern).or_insert_with(|| NewValues::of(history, pattern));
            let stored = values.stored(history, name, Some(lifespan), &mut random);
            let at = spare.swap_remove(random.below(spare.len() as u64) as usize);
            changes.insert(at, Change::Replaced(stored));
        }
        Self { changes, taken: Vec::new() }
    }

    /// Changes the sample's `nth` key.
    #[inline]
    pub fn apply(&mut self, nth: usize, stored: &mut StoredKey) {
        *stored = match self.changes.get(&(nth as u32)) {
            None => return,
            Some(&Change::Renamed(key, later)) => StoredKey {
                key,
                deadline: stored.deadline.map(|it| later.unwrap_or(it)),
                ..*stored
            },
            Some(&Change::Replaced(other)) => other,
            Some(Change::StandIn) => StoredKey { key: stand_in(stored.key), ..*stored },
        };
        self.taken.push((nth, *stored));
    }

    /// Marks the keys that were changed, and gives those that a run loads in their place.
    pub fn finish(self, notes: &mut [DumpedNote]) -> impl Iterator<Item = StoredKey> {
        self.taken.into_iter().map(|(nth, stored)| {
            let note = &mut notes[nth];
            note.is_taken_over = true;
            StoredKey { idle_seconds: note.idle_seconds, frequency: note.frequency, ..stored }
        })
    }
}

/// For each key, how long it would have lasted if it was there at time zero.
fn lifespans(history: &History, reactions: &Reactions) -> Vec<Lifespan> {
    let mut lifespans = vec![Lifespan { seen: 0, gone: NEVER }; history.keys.len()];
    let mut is_settled = vec![false; history.keys.len()];
    for visit in &history.visits {
        let key = visit.key as usize;
        if is_settled[key] {
            continue;
        } else if reactions.when(history, visit) == When::OnMiss {
            (lifespans[key].gone, is_settled[key]) = (visit.at, true);
            continue;
        }
        let is_hit = matches!(sign(history, reactions, visit), Sign::Hit | Sign::NoRefill);
        if is_hit || visit.is_first() {
            lifespans[key].seen = visit.at;
        }
        // A write that the empty server ignored may have renewed or deleted the real key.
        let last = &history.sequences[visit.sequence];
        let only_reads = last.branch.is_none() && history.sequences[last.opening].is_read();
        is_settled[key] = visit.renews || !(only_reads || visit.leaves_key);
    }
    lifespans
}

/// The number of a pattern's time window at this time of the capture, if it has windows.
fn window(history: &History, pattern: usize, at: Nanos) -> Option<u64> {
    let instant = history.wall_clock(at) - (history.early_by / MILLISECOND) as i64;
    Some(window_at(instant, history.patterns[pattern].window?))
}

fn name_at_start(history: &History, key: &KeyHistory) -> Key {
    let window = window(history, key.pattern as usize, 0);
    window.map_or(key.key, |it| key.key.in_window(it).in_slot(key.slot))
}

fn is_live(key: &DumpedKey) -> bool {
    key.left.is_none_or(|left| left > 0.0)
}

/// Estimates which of one pattern's keys were there at time zero.
struct Census<'a> {
    history: &'a History,
    reactions: &'a Reactions,
    pattern: usize,
    evidence: Evidence,
    stands_for: &'a [u32],
    /// The pattern's live keys on the server, and the share of them that was sampled.
    live: f64,
    sampled: f64,
}

impl<'a> Census<'a> {
    fn of(
        history: &'a History,
        reactions: &'a Reactions,
        stands_for: &'a [u32],
        pattern: usize,
    ) -> Self {
        let dumped = history.patterns[pattern].dumped.iter().map(|&at| at as usize);
        let live = dumped.filter(|&at| is_live(&history.dumped[at]));
        let (sampled, live) = (live.clone().filter(|&at| stands_for[at] > 0).count(), live.count());
        Self {
            history,
            reactions,
            pattern,
            evidence: Evidence::of(history, reactions, pattern),
            stands_for,
            live: live as f64,
            sampled: sampled as f64 / live.max(1) as f64,
        }
    }

    /// Their positions in the history, each with whether the client's own commands show it.
    fn existed(&self, random: &mut Random) -> Vec<(u32, bool)> {
        let history = self.history;
        // Keys whose first visits are alike are estimated together.
        let mut classes = BTreeMap::<_, Vec<u32>>::new();
        for &index in &history.patterns[self.pattern].keys {
            let key = &history.keys[index as usize];
            let first = history.first_visit(key);
            if first.before == State::Unknown {
                classes.entry((first.sequence, self.is_shown(key))).or_default().push(index);
            }
        }
        let mut existed = Vec::new();
        for ((_, is_shown), class) in classes {
            let keys = Vec::from_iter(class.iter().map(|&index| &history.keys[index as usize]));
            let count = if is_shown { self.of_shown(&keys) } else { self.of_others(&keys) };
            // The more often a key is asked for, the likelier it was there.
            let rank = |(key, index): (&&KeyHistory, u32)| match key.dumped {
                Some(_) if history.early_by == 0 => (0.0, index),
                _ => (random.exponential() / f64::from(key.visits), index),
            };
            let mut ranked = Vec::from_iter(keys.iter().zip(class).map(rank));
            ranked.sort_by(|one, other| one.0.total_cmp(&other.0));
            let likeliest = ranked.into_iter().take(count.round() as usize);
            existed.extend(likeliest.map(|(_, index)| (index, is_shown)));
        }
        existed
    }

    /// Whether the client acts as if the key were there.
    fn is_shown(&self, key: &KeyHistory) -> bool {
        let (history, first) = (self.history, self.history.first_visit(key));
        let Some(at_start) = window(history, self.pattern, 0) else {
            return self.evidence.existed(history, self.reactions, key);
        };
        window(history, self.pattern, first.at) == Some(at_start)
            && matches!(sign(history, self.reactions, first), Sign::Hit | Sign::NoRefill)
    }

    /// How many of `keys` are in the sample, and how many keys those stand for.
    fn met(&self, keys: &[&KeyHistory]) -> (f64, f64) {
        let met = keys.iter().filter_map(|key| key.dumped).map(|at| self.stands_for[at as usize]);
        met.fold((0.0, 0.0), |(count, sum), each| (count + 1.0, sum + f64::from(each)))
    }

    /// Whether `met` keys in the sample are what chance gives if all `keys` were there.
    fn allows_all(&self, keys: f64, met: f64, deviations: f64) -> bool {
        let expected = keys * self.sampled;
        met >= expected - deviations * (expected * (1.0 - self.sampled)).sqrt()
    }

    /// All of them, unless the sample refutes that. Keys may have gone before a later sample.
    fn of_shown(&self, keys: &[&KeyHistory]) -> f64 {
        let (all, (met, estimate)) = (keys.len() as f64, self.met(keys));
        if self.history.early_by > 0 || self.allows_all(all, met, 3.0) { all } else { estimate }
    }

    fn of_others(&self, keys: &[&KeyHistory]) -> f64 {
        let (history, first) = (self.history, self.history.first_visit(keys[0]));
        let (all, (met, estimate)) = (keys.len() as f64, self.met(keys));
        // A later sample holds the keys that the capture wrote, whether they were there or not.
        let is_blind = history.early_by > 0 && first.leaves_key;
        if self.reactions.when(history, first) == When::OnMiss {
            // Those that were there have expired or been evicted since.
            if is_blind { 0.0 } else { estimate }
        } else if is_blind || (all * self.sampled < FEWEST_MET && self.sampled < 0.5) {
            (keys.iter().filter(|key| key.visits >= BUSY).count() as f64).min(self.live)
        } else if met > 0.0 && self.allows_all(all, met, 2.0) {
            all
        } else {
            estimate
        }
    }
}

/// The live keys of one pattern in the sample that no key of the capture has taken over yet.
struct Copies<'a> {
    history: &'a History,
    /// Their positions in the history, in order of deadline.
    keys: Vec<u32>,
    /// For each place, itself if it is free, or a later one with none free in between.
    next: Vec<u32>,
}

impl<'a> Copies<'a> {
    fn of(history: &'a History, pattern: usize) -> Self {
        let mut keys = history.patterns[pattern].dumped.clone();
        keys.retain(|&at| {
            let key = &history.dumped[at as usize];
            is_live(key) && (!key.is_visited || history.early_by > 0)
        });
        let left = |at: u32| history.dumped[at as usize].left.unwrap_or(f32::INFINITY);
        keys.sort_by(|&one, &other| left(one).total_cmp(&left(other)));
        Self { history, next: (0..=keys.len() as u32).collect(), keys }
    }

    /// One that expires within `lifespan`. A busy key gets one that was used of late.
    fn take(&mut self, key: &KeyHistory, lifespan: Lifespan, random: &mut Random) -> Option<u32> {
        const MOST_TRIES: u32 = 8;
        let dumped = &self.history.dumped;
        let due_before = |time: Nanos| {
            let seconds = time as f32 / SECOND as f32;
            self.keys.partition_point(|&at| dumped[at as usize].left.is_some_and(|it| it < seconds))
        };
        let start = due_before(lifespan.seen + 2 * MILLISECOND);
        let end = if lifespan.gone == NEVER { self.keys.len() } else { due_before(lifespan.gone) };
        let tries = (0..key.visits.min(MOST_TRIES)).map(|_| self.free_in(start, end, random));
        let tries: Vec<_> = tries.collect::<Option<_>>()?;
        let place = tries.into_iter().min_by_key(|&place| {
            let copy = &dumped[self.keys[place] as usize];
            (copy.idle_seconds, std::cmp::Reverse(copy.frequency))
        })?;
        Some(self.take_at(place))
    }

    fn take_any(&mut self, random: &mut Random) -> Option<u32> {
        let place = self.free_in(0, self.keys.len(), random)?;
        Some(self.take_at(place))
    }

    fn take_at(&mut self, place: usize) -> u32 {
        self.next[place] += 1;
        self.keys[place]
    }

    fn free_in(&mut self, start: usize, end: usize, random: &mut Random) -> Option<usize> {
        let from = start + random.below(end.saturating_sub(start) as u64) as usize;
        [from, start].into_iter().map(|it| self.first_free(it)).find(|&place| place < end)
    }

    fn first_free(&mut self, mut place: usize) -> usize {
        while self.next[place] as usize != place {
            self.next[place] = self.next[self.next[place] as usize];
            place = self.next[place] as usize;
        }
        place
    }

    fn left(&self) -> impl Iterator<Item = u32> {
        let places = self.keys.iter().zip(&self.next).zip(0..);
        places.filter(|((_, next), place)| *next == place).map(|((&at, _), _)| at)
    }
}
