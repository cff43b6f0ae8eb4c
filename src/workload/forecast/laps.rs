//! Chooses the keys of each lap after the first.

use std::collections::VecDeque;

use super::history::window_at;
use super::model::{Application, Choice, KeySource, Note};
use crate::command::{Key, KeyHasher};
use crate::random::Random;
use crate::units::UnixMillis;

/// The keys of the lap that is being played. They are kept as they were learnt, and rehashed for
/// the run when they are handed out.
pub(super) struct LapKeys {
    /// Counted from 0.
    pub lap: u64,
    hasher: KeyHasher,
    slots: Vec<Key>,
    /// For each heir, the keys that will take its place, in that order.
    successors: Vec<VecDeque<Key>>,
}

impl LapKeys {
    pub fn new(hasher: KeyHasher) -> Self {
        Self { lap: 0, hasher, slots: Vec::new(), successors: Vec::new() }
    }

    pub fn start_next_lap(&mut self, application: &Application, random: &mut Random) {
        if self.lap == 0 {
            self.slots = application.slots.clone();
            self.successors = vec![VecDeque::new(); application.heirs.len()];
        }
        for (heir, successors) in application.heirs.iter().zip(&mut self.successors) {
            successors.push_back(match heir.from {
                (KeySource::Slot(slot), _) => self.slots[slot as usize],
                (_, key) => key.in_window(self.lap),
            });
        }
        self.lap += 1;
        let length = application.seconds.unwrap_or(0.0) as f32;
        for (heir, successors) in application.heirs.iter().zip(&mut self.successors) {
            // A key that is older than the run so far is one of the dump's.
            let mut from_dump = || {
                let keys = &application.patterns[heir.pattern].unvisited;
                let age = heir.age - self.lap as f32 * length;
                let [first, end] = [age - length / 4.0, age + length / 4.0]
                    .map(|it| keys.partition_point(|key| key.0 < it));
                let found = keys.get(first + random.below((end - first) as u64) as usize);
                found.map(|&(_, key)| key)
            };
            let next = if self.lap < heir.laps { from_dump() } else { successors.pop_front() };
            let slot = &mut self.slots[heir.slot as usize];
            *slot = next.unwrap_or(*slot);
        }
    }

    /// How many keys stand for `captured` in this lap, which is not the first.
    #[inline]
    pub fn copies(&self, application: &Application, captured: Key, note: &Note) -> u64 {
        if note.key != KeySource::Spare {
            return u64::from(note.key != KeySource::Once);
        }
        let pattern = &application.patterns[application.sequences[note.node].pattern];
        let Choice::New { change, .. } = pattern.choice else { return 1 };
        let chance = (captured.in_window(!self.lap).hash >> 40) as f64 / f64::from(1 << 24);
        u64::from(chance >= -change) + u64::from(chance < change)
    }

    /// The key that stands in this lap for `captured`, in a request at the wall-clock time `now`.
    #[inline]
    pub fn key_for(
        &mut self,
        application: &Application,
        (captured, note): (Key, &Note),
        now: UnixMillis,
        random: &mut Random,
    ) -> Key {
        let (KeySource::Drawn(slot) | KeySource::Slot(slot)) = note.key else {
            return if matches!(note.key, KeySource::Fresh | KeySource::Spare) {
                captured.in_window(self.lap)
            } else {
                captured
            };
        };
        let pattern = &application.patterns[application.sequences[note.node].pattern];
        let slot = &mut self.slots[slot as usize];
        if let (KeySource::Drawn(_), Some(pool)) = (note.key, &pattern.pool) {
            *slot = pool.draw(random);
        }
        let key = Key { group: captured.group, ..self.hasher.rehashed(*slot, &application.hasher) };
        pattern.window.map_or(key, |window| {
            key.in_window(window_at(now, window).wrapping_sub_signed(note.windows_ago.into()))
        })
    }
}
