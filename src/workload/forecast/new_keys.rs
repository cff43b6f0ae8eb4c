//! Patterns that bring new keys for ever.

use std::collections::{BTreeMap, BTreeSet};

use super::choice::{Chooser, Sources};
use super::history::{KeyHistory, State, Visit};
use super::model::{Choice, KeySource};
use super::presence::Retention;
use crate::command::Key;
use crate::random::Random;

/// A key from before the capture, in a pattern that brings new keys. In each lap its visits go to
/// the key that is then as old as it was.
#[derive(Debug, Clone, Copy)]
pub(super) struct Heir {
    pub slot: u32,
    pub pattern: usize,
    /// Its age at the start of the capture, in seconds.
    pub age: f32,
    /// The key that takes its place, and how many laps after its own.
    pub from: (KeySource, Key),
    pub laps: u64,
}

impl Chooser<'_> {
    /// The seconds since a key of the dump was last given its TTL, or else used.
    fn age_of(&self, key: &KeyHistory) -> Option<f64> {
        super::idle::age(self.history, &self.history.dumped[key.dumped? as usize])
    }

    pub(super) fn new_keys(&self, sources: &mut Sources, random: &mut Random) -> Choice {
        let history = self.history;
        let is_old = |key: &KeyHistory| history.first_visit(key).before == State::Present;
        self.assign(sources, |sources, key| match is_old(key) {
            true if history.is_hot(key) && history.last_visit(key).leaves_key => KeySource::Same,
            true => KeySource::Slot(sources.slot_for(key.key)),
            false => KeySource::Fresh,
        });
        // When each key was last renewed, in seconds from the start of the capture.
        let has_ttl = history.patterns[self.pattern].ttls.mean().is_some();
        let (mut renewed, mut gaps) = (BTreeMap::new(), Vec::new());
        for visit in self.visits() {
            let (key, now) = (&history.keys[visit.key as usize], history.seconds_to(visit.at));
            let since = renewed.get(&visit.key).copied().or_else(|| Some(-self.age_of(key)?));
            gaps.extend(
                since.filter(|_| visit.before == State::Present).map(|it| (now - it) as f32),
            );
            if !visit.leaves_key {
                renewed.remove(&visit.key);
            } else if visit.renews || !has_ttl {
                renewed.insert(visit.key, now);
            }
        }
        self.find_heirs(&renewed, sources, random);
        let born = self.keys().filter(|key| !is_old(key)).count() as f64;
        let per_second = self.pooled_rate(born).unwrap_or(born / history.seconds());
        let needed = BTreeSet::from_iter(sources.heirs.iter().map(|heir| heir.from.1.hash));
        let is_spare = |key: &KeyHistory| !is_old(key) && !needed.contains(&{ key.key.hash });
        let spare = self.keys().filter(|key| is_spare(key)).count() as f64;
        let change = ((per_second * history.seconds() - born) / spare.max(1.0)).clamp(-1.0, 1.0);
        let is_level = self.ends_level();
        for &index in &history.patterns[self.pattern].visits {
            let key = &history.keys[history.visits[index as usize].key as usize];
            if is_spare(key) {
                // No lap would delete what this one leaves, so each takes the same keys for that.
                let is_left = is_level && history.last_visit(key).leaves_key;
                sources.of_visits[index as usize] =
                    if is_left { KeySource::Same } else { KeySource::Spare };
            }
        }
        let gaps = gaps.iter().step_by(gaps.len() / 1000 + 1).copied().collect();
        Choice::New { per_second, change, gaps }
    }

    /// Whether keys are deleted as fast as they come in the later half of the capture, as where a
    /// queue keeps its last so many jobs.
    fn ends_level(&self) -> bool {
        let half = self.history.seconds() / 2.0;
        let late = self.visits().filter(|visit| self.history.seconds_to(visit.at) > half);
        let created = late.clone().filter(|visit| visit.creates()).count() as f64;
        let deleted = late.filter(|visit| visit.deletes()).count() as f64;
        deleted > created / 2.0 && created - deleted <= 2.0 * created.sqrt()
    }

    /// The rate of new keys over the capture and the dump together. A dump holds those of a whole
    /// TTL, and so evens out the chance in a short capture, unless keys go early or are renewed, or
    /// the rate has changed by more than chance.
    fn pooled_rate(&self, born: f64) -> Option<f64> {
        let (history, length) = (self.history, self.history.seconds());
        let stands_alone = |visit: &Visit| {
            let opening = history.sequences[visit.sequence].opening;
            history.sequences[opening].stands_alone()
        };
        let is_plain =
            |it: &Visit| !it.deletes() && (it.creates() || !it.renews) && stands_alone(it);
        if self.server.evicts == Some(true) || !self.visits().all(is_plain) {
            return None;
        }
        let span = match self.retention(1.0)? {
            Retention::Recent(span) => span,
            Retention::Ttl { ttl, uptime } => ttl.min(uptime),
            Retention::Fixed => return None,
        };
        let live =
            history.dumped_of(self.pattern).filter(|key| key.left.is_some_and(|it| it > 0.0));
        let pooled = (born + live.count() as f64) / (length + span);
        ((born - pooled * length).abs() < 3.0 * born.sqrt()).then_some(pooled)
    }

    /// Pairs each key from before the capture with one that the capture leaves behind, and that will
    /// be as old at the start of a later lap. That keeps the gaps between the visits to a key, and
    /// with them its lifetime and its chance to be evicted.
    fn find_heirs(&self, renewed: &BTreeMap<u32, f64>, sources: &mut Sources, random: &mut Random) {
        let history = self.history;
        let (length, ttl) = (history.seconds(), history.patterns[self.pattern].ttls.mean());
        let source_of = |sources: &Sources, key: u32| {
            let key = &history.keys[key as usize];
            (sources.of_visits[key.first_visit as usize], key.key)
        };
        let micros = |seconds: f64| (seconds * 1e6) as u64;
        let left = renewed.iter().filter(|(key, _)| source_of(sources, **key).0 != KeySource::Same);
        let all: BTreeSet<_> = left.map(|(&key, &at)| (micros(at), key)).collect();
        let mut unclaimed = all.clone();
        for &index in history.patterns[self.pattern].keys.iter().rev() {
            let (KeySource::Slot(slot), _) = source_of(sources, index) else { continue };
            let (key, is_renewed) = (&history.keys[index as usize], renewed.contains_key(&index));
            let last = history.last_visit(key);
            let age = self.age_of(key).unwrap_or_else(|| {
                let room = ttl.map_or(length, |ttl| ttl - history.seconds_to(last.at));
                random.fraction() * room.clamp(0.0, length)
            });
            let laps = (age / length).ceil().max(1.0);
            let wanted = (micros(laps * length - age), 0);
            // A key that is renewed or deleted has only one future. One that is only read may have many.
            let is_exclusive = (is_renewed || !last.leaves_key) && !unclaimed.is_empty();
            let among = if is_exclusive { &unclaimed } else { &all };
            let beside = [among.range(..wanted).next_back(), among.range(wanted..).next()];
            let nearest = beside.into_iter().flatten().min_by_key(|it| it.0.abs_diff(wanted.0));
            if let Some(&found) = nearest {
                if is_exclusive {
                    unclaimed.remove(&found);
                }
                let from = source_of(sources, found.1);
                let pattern = self.pattern;
                sources.heirs.push(Heir {
                    slot,
                    pattern,
                    age: age as f32,
                    from,
                    laps: laps as u64,
                });
            }
        }
    }
}
