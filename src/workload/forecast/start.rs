//! Finds the keys that were there at time zero, where no dump tells.

use super::history::{History, KeyHistory, State, Visit};
use super::reactions::{Reactions, When};
use crate::command::{Key, Value};
use crate::engine::StoredKey;
use crate::random::{Random, Weighted};
use crate::units::{NEVER, Nanos, SECOND};
use crate::workload::trace::DEFAULT_VALUE_SIZE;

/// A key with this many visits would be there on any server that has run for a while.
const BUSY: u32 = 5;

/// Until when a key that was there at time zero is known to have lasted, and when it was gone.
#[derive(Clone, Copy)]
struct Lifespan {
    seen: Nanos,
    gone: Nanos,
}

/// What a visit to a key that has not been written yet suggests.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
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
    let is_warm = evidence.iter().any(Evidence::shows_warm_server);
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
            _ => evidence[key.pattern as usize].existed(history, reactions, key, is_warm),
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

fn sign(history: &History, reactions: &Reactions, visit: &Visit) -> Sign {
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
struct Evidence {
    /// Of the busy keys whose misses are refilled: those that needed no refill at first, and all.
    busy: (f64, f64),
    unrefilled: f64,
    /// Keys that are used but never created, by the half of the capture in which they first are.
    used: [f64; 2],
    created: f64,
    /// No key can be left from time zero after this many seconds.
    longest_ttl: f64,
}

impl Evidence {
    fn of(history: &History, reactions: &Reactions, pattern: usize) -> Self {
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
            let sign = sign(history, reactions, first);
            let is_unrefilled = f64::from(sign == Sign::NoRefill);
            evidence.unrefilled += is_unrefilled;
            evidence.created += f64::from(sign == Sign::Creation);
            if key.visits >= BUSY && (sign == Sign::NoRefill || first.creates()) {
                evidence.busy = (evidence.busy.0 + is_unrefilled, evidence.busy.1 + 1.0);
            }
            if sign == Sign::Use && is_never_created(history, key) {
                let is_late = history.seconds_to(first.at) > history.seconds() / 2.0;
                evidence.used[usize::from(is_late)] += 1.0;
            }
        }
        evidence
    }

    /// On an empty server, a read without a refill is of something that the backend lacks too.
    /// Most busy keys then begin with a refill.
    fn has_warm_cache(&self) -> bool {
        let (unrefilled, all) = self.busy;
        unrefilled >= all / 2.0 || all < 5.0
    }

    /// Keys from before the capture are used less and less, as newer ones take their place.
    fn old_keys_fade(&self) -> bool {
        let [early, late] = self.used;
        early > 1.5 * late + 3.0 * (early + late).sqrt()
    }

    fn shows_warm_server(&self) -> bool {
        self.unrefilled >= 20.0 && self.has_warm_cache()
    }

    fn existed(
        &self,
        history: &History,
        reactions: &Reactions,
        key: &KeyHistory,
        is_warm: bool,
    ) -> bool {
        let (first, [early, late]) = (history.first_visit(key), self.used);
        history.seconds_to(first.at) < self.longest_ttl
            && match sign(history, reactions, first) {
                Sign::Hit => true,
                Sign::NoRefill => self.has_warm_cache(),
                Sign::Use => {
                    let is_plausible = self.old_keys_fade() || (is_warm && late <= 1.5 * early);
                    self.created > 0.0 && is_plausible && is_never_created(history, key)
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

    fn stored(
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
