//! Decides, for one pattern, which keys are asked for next.

use std::collections::BTreeMap;

use super::episodes::longest_gap_ms;
use super::history::{BACKEND_DELAY, History, KeyHistory, State, Visit};
use super::learn::RealServer;
use super::model::{Choice, KeySource};
use super::new_keys::Heir;
use super::popularity::HOT;
use super::population::Pool;
use super::reactions::Reactions;
use crate::command::Key;
use crate::random::Random;
use crate::units::{MILLISECOND, SECOND};

/// With fewer keys than this, a pattern is those keys.
const FEWEST_KEYS: usize = 20;
/// A command brings new keys if at most this share of its visits go to known ones.
pub(super) const MOST_REPEATED: f64 = 0.02;

/// Where the keys of all visits come from.
#[derive(Default)]
pub(super) struct Sources {
    pub of_visits: Vec<KeySource>,
    pub slots: Vec<Key>,
    pub heirs: Vec<Heir>,
    /// The rate of each key of the dump that belongs to a population, in visits a second.
    pub dumped_rates: Vec<f32>,
}

impl Sources {
    pub fn slot_for(&mut self, key: Key) -> u32 {
        self.slots.push(key);
        self.slots.len() as u32 - 1
    }
}

/// One pattern's part of the history.
pub(super) struct Chooser<'a> {
    pub history: &'a History,
    pub server: &'a RealServer,
    pub pattern: usize,
    pub burst_gap_ms: u32,
    /// For each of its keys, whether it [`stays`](Self::stays).
    staying: Vec<bool>,
}

/// What a [`Chooser`] found.
pub(super) struct Chosen {
    pub choice: Choice,
    pub pool: Option<Pool>,
    /// Keys that were not seen but must have been there at time zero, to give the hits that were.
    pub unseen_at_start: Vec<Key>,
}

impl<'a> Chooser<'a> {
    pub fn new(
        history: &'a History,
        reactions: &Reactions,
        server: &'a RealServer,
        pattern: usize,
    ) -> Self {
        let burst_gap_ms = longest_gap_ms(history, pattern);
        let staying = history.keys_of(pattern).map(|key| stays(history, reactions, key)).collect();
        Self { history, server, pattern, burst_gap_ms, staying }
    }

    pub fn choose(&self, sources: &mut Sources, random: &mut Random) -> Chosen {
        let own = &self.history.patterns[self.pattern];
        let plain = |choice| Chosen { choice, pool: None, unseen_at_start: Vec::new() };
        let same = Choice::Same { keys: own.keys.len() as u64 };
        if own.window.is_some() {
            self.assign(sources, |sources, key| KeySource::Slot(sources.slot_for(key.key)));
        } else if self.is_loaded_once() {
            for &index in &own.visits {
                let visit = &self.history.visits[index as usize];
                if visit.creates() && visit.is_first() {
                    sources.of_visits[index as usize] = KeySource::Once;
                }
            }
            return plain(same);
        } else if self.is_exhausted() {
            return plain(same);
        } else if self.brings_new_keys() {
            return plain(self.new_keys(sources, random));
        }
        if self.keys().filter(|key| !self.stays(key)).count() < FEWEST_KEYS {
            return plain(same);
        }
        self.population(sources, random)
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a KeyHistory> + Clone + use<'a> {
        self.history.keys_of(self.pattern)
    }

    pub fn visits(&self) -> impl Iterator<Item = &'a Visit> + Clone + use<'a> {
        self.history.visits_of(self.pattern)
    }

    pub fn begins_burst(&self, visit: &Visit) -> bool {
        visit.gap_ms >= self.burst_gap_ms
    }

    /// Gives all visits of each key one source.
    pub fn assign(
        &self,
        sources: &mut Sources,
        mut of: impl FnMut(&mut Sources, &KeyHistory) -> KeySource,
    ) {
        for (index, _, key) in self.history.visits_with_keys(self.pattern) {
            sources.of_visits[index] = if key.first_visit as usize == index {
                of(sources, key)
            } else {
                sources.of_visits[key.first_visit as usize]
            };
        }
    }

    /// Whether nearly all of its keys were written in one short stretch, as by a job that warms a
    /// cache. Nothing tells when that would happen again.
    fn is_loaded_once(&self) -> bool {
        let is_load = |visit: &&Visit| {
            let opening = self.history.sequences[visit.sequence].opening;
            visit.creates() && visit.is_first() && !self.history.sequences[opening].is_read()
        };
        let times = Vec::from_iter(self.visits().filter(is_load).map(|visit| visit.at));
        let Some(&first) = times.get(times.len() / 100).filter(|_| times.len() >= 100) else {
            return false;
        };
        let stretch = (times[times.len() - 1 - times.len() / 100] - first) as f64 / SECOND as f64;
        // The keys of a busy population are also all met early, but their visits go on.
        let openings = |visit: &Visit| self.history.sequences[visit.sequence].opening;
        let loading = self.visits().find(is_load).map(openings);
        let alike = self.visits().filter(|visit| Some(openings(visit)) == loading).count();
        stretch < self.history.seconds() / 5.0 && alike < times.len() * 3 / 2
    }

    /// Whether the first half of the capture has met all of its keys, as in a loop over them.
    fn is_exhausted(&self) -> bool {
        let is_late =
            |visit: &&Visit| self.history.seconds_to(visit.at) > self.history.seconds() / 2.0;
        let late = self.visits().filter(is_late);
        late.clone().count() > 100 * (1 + late.filter(|visit| visit.is_first()).count())
            && !self.keys().any(|key| key.visits == 1)
    }

    /// Whether the command that creates most of its keys almost never meets a key again, or the
    /// keys are deleted when their work is done.
    fn brings_new_keys(&self) -> bool {
        let mut by_opening: BTreeMap<_, (f64, f64)> = BTreeMap::new();
        let (mut created, mut created_again, mut deleted) = (0.0, 0.0, 0.0);
        for visit in self.visits() {
            let is_new = visit.is_first() && visit.before != State::Present;
            if self.begins_burst(visit) && u64::from(visit.gap_ms) * MILLISECOND > BACKEND_DELAY {
                let counts = by_opening.entry(self.history.sequences[visit.sequence].opening);
                let (new, known) = counts.or_default();
                *new += f64::from(visit.creates() && is_new);
                *known += f64::from(visit.before == State::Present);
            }
            let first = || self.history.first_visit(&self.history.keys[visit.key as usize]);
            created += f64::from(visit.creates());
            created_again += f64::from(visit.creates() && !visit.is_first() && first().leaves_key);
            deleted += f64::from(visit.deletes());
        }
        let most = by_opening.into_values().max_by(|one, other| one.0.total_cmp(&other.0));
        let (new, known) = most.unwrap_or_default();
        created >= 5.0
            && created_again <= MOST_REPEATED * created
            && (known <= MOST_REPEATED * new || deleted > created / 2.0)
    }

    /// Whether a key keeps its own visits: a hot one, or one that the backend lacks too.
    pub fn stays(&self, key: &KeyHistory) -> bool {
        self.staying[key.nth as usize]
    }
}

fn stays(history: &History, reactions: &Reactions, key: &KeyHistory) -> bool {
    if key.dumped.is_some() && history.knows_start && (key.visits as usize) < HOT {
        return false;
    }
    let is_refilled = |visit: &Visit| {
        let opening = history.sequences[visit.sequence].opening;
        reactions.after[opening as usize].on_miss.is_some()
    };
    let is_missed = |visit: &Visit| visit.before == State::Absent && !visit.leaves_key;
    let (first, last) = (history.first_visit(key), history.last_visit(key));
    history.is_hot(key) || (is_missed(first) && is_missed(last) && is_refilled(last))
}

/// Whether most visits that find a key renew its TTL.
pub(super) fn slides(history: &History, pattern: usize) -> bool {
    let hits = history.visits_of(pattern).filter(|visit| visit.before == State::Present);
    2 * hits.clone().filter(|visit| visit.renews).count() > hits.count()
}
