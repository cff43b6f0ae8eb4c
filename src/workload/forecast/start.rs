//! Finds the keys that were there at time zero, where no dump tells.

use super::history::{History, KeyHistory, State, Visit};
use super::reactions::{Reactions, When};
use crate::command::{Key, Value};
use crate::engine::StoredKey;
use crate::random::{Random, Weighted};
use crate::units::{NEVER, Nanos, SECOND};
use crate::workload::trace::DEFAULT_VALUE_SIZE;

/// A key with this many visits would be there on any server that has run for a while.
pub(super) const BUSY: u32 = 5;
/// Fewer keys than this do not show that the server had any.
const FEWEST: f64 = 20.0;

/// Until when a key that was there at time zero is known to have lasted, and when it was gone.
#[derive(Clone, Copy)]
pub(super) struct Lifespan {
    pub seen: Nanos,
    pub gone: Nanos,
}

/// What a visit to a key that has not been written yet suggests.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    /// The client did what it does after a hit.
    Hit,
    /// It left out what it does after a miss.
    NoRefill,
    /// It read or changed the key, without creating it.
    Use,
    /// It created the key.
    Creation,
}

/// Settles the visits whose state is unknown, and gives the keys that they show to have existed.
/// A dump that was written at `late_dump`, after the capture began, speaks for later visits.
pub(super) fn infer(
    history: &mut History,
    reactions: &Reactions,
    late_dump: Option<Nanos>,
    random: &mut Random,
) -> Vec<StoredKey> {
    let mut lifespans: Vec<Option<Lifespan>> = vec![None; history.keys.len()];
    let evidence: Vec<_> =
        (0..history.patterns.len()).map(|it| Evidence::of(history, reactions, it)).collect();
    let is_warm = evidence.iter().any(Evidence::shows_warm_cache)
        || (evidence.iter().any(Evidence::shows_old_keys)
            && !evidence.iter().any(Evidence::has_cold_cache));
    for (lifespan, key) in lifespans.iter_mut().zip(&history.keys) {
        let first = history.first_visit(key);
        let existed = match late_dump {
            _ if first.before != State::Unknown => false,
            Some(written) if first.at >= written + SECOND => key.dumped.is_some_and(|it| {
                let waited = (first.at - written) as f32 / SECOND as f32;
                history.dumped[it as usize].left.is_none_or(|left| left > waited)
            }),
            // A key that the capture did not create, and that is there afterwards.
            Some(_) if key.dumped.is_some() && is_never_created(history, key) => true,
            _ => is_warm && evidence[key.pattern as usize].existed(history, reactions, key),
        };
        *lifespan = existed.then_some(Lifespan { seen: first.at, gone: NEVER });
    }
    for index in 0..history.visits.len() {
        let visit = history.visits[index];
        if visit.before != State::Unknown {
            continue;
        }
        let refills = reactions.when(history, &visit) == When::OnMiss;
        let visit = &mut history.visits[index];
        visit.before = State::Absent;
        match &mut lifespans[visit.key as usize] {
            Some(lifespan) if refills => lifespan.gone = lifespan.gone.min(visit.at),
            Some(lifespan) if lifespan.gone == NEVER => {
                let node = &history.sequences[visit.sequence];
                visit.leaves_key |= !node.deletes();
                (lifespan.seen, visit.before) = (visit.at, State::Present);
            }
            _ => {}
        }
    }
    let makers: Vec<_> = (0..history.patterns.len()).map(|it| NewValues::of(history, it)).collect();
    let existed = history.keys.iter().zip(lifespans).filter_map(|(key, it)| Some((key, it?)));
    let missing = existed.filter(|(key, _)| key.dumped.is_none());
    missing
        .map(|(key, it)| makers[key.pattern as usize].stored(history, key.key, Some(it), random))
        .collect()
}

pub(super) fn sign(history: &History, reactions: &Reactions, visit: &Visit) -> Sign {
    let node = &history.sequences[visit.sequence];
    match reactions.when(history, visit) {
        When::OnHit => Sign::Hit,
        When::OnMiss => Sign::Creation,
        When::Always if reactions.after[node.opening as usize].on_miss.is_some() => Sign::NoRefill,
        When::Always if visit.leaves_key => Sign::Creation,
        When::Always => Sign::Use,
    }
}

/// What the first visits to one pattern's keys show together.
#[derive(Default)]
pub(super) struct Evidence {
    /// Of the busy keys whose misses are refilled: those that needed no refill at first, and all.
    busy: (f64, f64),
    unrefilled: f64,
    /// Keys that are used as if they were there, by the half of the capture in which they first are.
    used: [f64; 2],
    created: f64,
    /// Keys that are used first and created later, as happens where clients ask for absent keys.
    awaited: f64,
    /// Keys that seem to be there when it is too late for any from time zero to be left.
    impossible: f64,
    /// In seconds.
    longest_ttl: f64,
}

impl Evidence {
    pub fn of(history: &History, reactions: &Reactions, pattern: usize) -> Self {
        let ttls = history.patterns[pattern].ttls;
        let longest_ttl = ttls.mean().map_or(f64::INFINITY, |_| ttls.longest);
        let mut evidence = Self { longest_ttl, ..Self::default() };
        if history.patterns[pattern].window.is_some() {
            return Self::default();
        }
        for key in history.keys_of(pattern) {
            let first = history.first_visit(key);
            if first.before != State::Unknown {
                continue;
            }
            let (sign, at) = (sign(history, reactions, first), history.seconds_to(first.at));
            let is_unrefilled = f64::from(sign == Sign::NoRefill);
            let is_used =
                sign == Sign::Hit || (sign == Sign::Use && is_never_created(history, key));
            let is_refilled = reactions.when(history, first) == When::OnMiss;
            if key.visits >= BUSY && (sign == Sign::NoRefill || is_refilled) {
                evidence.busy = (evidence.busy.0 + is_unrefilled, evidence.busy.1 + 1.0);
            }
            evidence.unrefilled += is_unrefilled;
            evidence.awaited += f64::from(sign == Sign::Use && !is_used);
            evidence.created += f64::from(sign == Sign::Creation);
            evidence.used[usize::from(at > history.seconds() / 2.0)] += f64::from(is_used);
            evidence.impossible +=
                f64::from(at > longest_ttl && (is_used || sign == Sign::NoRefill));
        }
        evidence
    }

    /// On an empty server, a read without a refill is of something that the backend lacks too.
    /// Most busy keys then begin with a refill.
    fn has_cold_cache(&self) -> bool {
        let (unrefilled, all) = self.busy;
        unrefilled < all / 4.0 && all >= 5.0
    }

    fn is_possible(&self) -> bool {
        self.impossible <= (self.unrefilled + self.used[0] + self.used[1]) / 4.0
    }

    fn uses_only_old_keys(&self) -> bool {
        self.created > 0.0 && self.awaited <= (self.used[0] + self.used[1]) / 10.0
    }

    fn shows_warm_cache(&self) -> bool {
        self.unrefilled >= FEWEST.max(self.created / 10.0)
            && !self.has_cold_cache()
            && self.is_possible()
    }

    /// Keys from before the capture are used less and less, as newer ones take their place.
    fn shows_old_keys(&self) -> bool {
        let [early, late] = self.used;
        let fades = early >= FEWEST && early > late + 3.0 * (early + late).sqrt();
        fades && self.uses_only_old_keys() && self.is_possible()
    }

    /// For a server that is known not to have been empty.
    pub fn existed(&self, history: &History, reactions: &Reactions, key: &KeyHistory) -> bool {
        let (first, [early, late]) = (history.first_visit(key), self.used);
        history.seconds_to(first.at) < self.longest_ttl
            && self.is_possible()
            && match sign(history, reactions, first) {
                Sign::Hit => true,
                Sign::NoRefill => !self.has_cold_cache(),
                Sign::Use => {
                    self.uses_only_old_keys()
                        && late <= 1.5 * early
                        && is_never_created(history, key)
                }
                Sign::Creation => false,
            }
    }
}

fn is_never_created(history: &History, key: &KeyHistory) -> bool {
    let last = history.last_visit(key);
    last.before == State::Unknown && !last.leaves_key
}

/// Makes keys like those that a pattern's visits create.
pub(super) struct NewValues {
    pattern: usize,
    /// Values with their TTLs in milliseconds.
    made: Option<Weighted<(Value, Option<i64>)>>,
}

impl NewValues {
    pub fn of(history: &History, pattern: usize) -> Self {
        let mut made = Vec::new();
        for (sequence, count) in history.creations(pattern) {
            let examples = &history.sequences[sequence].examples;
            let weight = count / examples.len() as f64;
            made.extend(examples.iter().filter_map(|it| Some((it.after?, weight))));
        }
        Self { pattern, made: (!made.is_empty()).then(|| Weighted::new(made)) }
    }

    /// A key that has been there for a random part of its TTL.
    pub fn aged(&self, history: &History, key: Key, random: &mut Random) -> StoredKey {
        self.stored(history, key, None, random)
    }

    /// The same, with a deadline within `lifespan`.
    pub fn stored(
        &self,
        history: &History,
        key: Key,
        lifespan: Option<Lifespan>,
        random: &mut Random,
    ) -> StoredKey {
        let unknown = (Value::text(DEFAULT_VALUE_SIZE), None);
        let (value, ttl) = self.made.as_ref().map_or(unknown, |it| *it.choose(random.bits()));
        let Lifespan { seen, gone } = lifespan.unwrap_or(Lifespan { seen: 0, gone: NEVER });
        let deadline = ttl.map(|ttl| {
            let earliest = history.wall_clock(seen) + 1;
            let latest = (history.started + ttl).min(history.wall_clock(gone) - 1);
            earliest + random.below((latest - earliest).max(0) as u64) as i64
        });
        let age = ttl.zip(deadline).map_or(0, |(ttl, due)| history.started + ttl - due);
        StoredKey {
            key,
            db: history.patterns[self.pattern].db,
            value,
            deadline,
            idle_seconds: (age.max(0) / 1000) as u32,
            frequency: None,
        }
    }
}
