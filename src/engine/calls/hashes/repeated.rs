//! HSETs that a forecast sends many times. Keys that one of them creates share their contents, which
//! saves most of the time and memory of a long run.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::known;
use crate::command::{Call, Repetition, Value, Words};
use crate::engine::node::Node;
use crate::keyspace::NO_DEADLINE;
use crate::values::{Contents, Element, field_id};

const MOST_KEPT: usize = 1 << 16;

/// The hash that each such command makes, by the address of its words. Holding the words keeps that
/// address theirs.
#[derive(Default)]
pub(in crate::engine) struct MadeHashes(FxHashMap<usize, (Arc<Words>, Value, Arc<Contents>)>);

impl Node {
    /// Runs a repeated HSET, unless it changes the size of a hash. `run` is the ordinary way.
    pub(in crate::engine) fn repeat_hset(
        &mut self,
        db: u16,
        call: &Call,
        run: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let (key, address) = (call.keys[0], Arc::as_ptr(&call.words).addr());
        if let Some(place) = self.find_live(db, key) {
            // The values are old ones anyway, so one of the same size need not be stored.
            let hash = known(self, place).filter(|hash| hash.earliest().is_none());
            let mut words = call.words.iter().skip(2);
            let mut pairs = std::iter::from_fn(|| words.next().zip(words.next()));
            let is_alike = |(name, value)| {
                let old = hash.and_then(|hash| hash.get(field_id(name)));
                old.is_some_and(|old| old.value.is_like(Element::of(value)))
            };
            if !pairs.all(is_alike) {
                return run(self);
            }
            let record = self.store.record(place);
            self.touch(place);
            self.store.clock.spend(self.store.settings.costs.write_ns);
            self.update(place, record.value, record.deadline);
        } else if let Some((_, value, contents)) = self.made_hashes.0.get(&address) {
            let (value, contents) =
                (*value, (call.repetition == Repetition::Often).then(|| contents.clone()));
            self.spend_on_writing(value);
            let place = self.insert(db, key, value, NO_DEADLINE);
            if contents.is_some() {
                self.store.set_contents(place, contents);
            }
        } else {
            run(self)?;
            let place = self.store.keyspace.find(db, key)?;
            let made =
                (call.words.clone(), self.store.value(place), self.store.contents(place)?.clone());
            if self.made_hashes.0.len() == MOST_KEPT {
                self.made_hashes.0.clear();
            }
            self.made_hashes.0.insert(address, made);
        }
        Some(())
    }
}
