//! The changes to keys that strategies can ask to hear of. Commands and eviction make theirs here.

use std::sync::Arc;

use super::node::Node;
use super::state::OWNERS;
use crate::command::{Key, Value};
use crate::keyspace::{KeySet, NO_DEADLINE, Place};
use crate::measure::Count;
use crate::stats::RemovalCause;
use crate::store::{Record, Store};
use crate::strategy::{Candidate, Context, Hooks, Needs, Owner};
use crate::units::UnixMillis;
use crate::values::Contents;

impl Node {
    #[inline(always)]
    pub(super) fn insert(
        &mut self,
        db: u16,
        key: Key,
        value: Value,
        deadline: UnixMillis,
    ) -> Place {
        self.store.stats.count(key.group, Count::Created);
        if value.kind.is_measured() {
            self.signal_key_as_ready(db, key);
        }
        self.add(db, key, value, deadline)
    }

    #[inline(always)]
    fn add(&mut self, db: u16, key: Key, value: Value, deadline: UnixMillis) -> Place {
        let place = self.store.insert(db, key, value, deadline);
        if self.strategies.any.inserts {
            self.call_hooks(
                place,
                |needs| needs.inserts,
                |hooks, cx, key| hooks.on_insert(cx, key),
            );
        }
        place
    }

    /// Stores a key as it was elsewhere, over any that is there. True if there was none.
    pub(super) fn adopt(
        &mut self,
        db: u16,
        Record { key, value, deadline, stamp }: Record,
        contents: Option<Arc<Contents>>,
    ) -> bool {
        let old = self.store.keyspace.find(db, key);
        if let Some(place) = old {
            self.update(place, value, deadline);
        }
        let place = old.unwrap_or_else(|| self.add(db, key, value, deadline));
        self.store.keyspace.set_stamp(place, stamp);
        self.store.set_contents(place, contents);
        old.is_none()
    }

    /// Notes that a command has used the key.
    #[inline(always)]
    pub(super) fn touch(&mut self, place: Place) {
        self.store.touch(place);
        if self.strategies.any.hits {
            self.call_hooks(place, |needs| needs.hits, |hooks, cx, key| hooks.on_hit(cx, key));
        }
    }

    pub(super) fn update(&mut self, place: Place, value: Value, deadline: UnixMillis) {
        let old = self.store.keyspace.deadline(place);
        self.store.update(place, value, deadline);
        self.tell_of_deadline(place, old);
    }

    /// Like [`update`](Self::update), for a write that frees the old value.
    #[inline(never)]
    pub(super) fn overwrite(&mut self, place: Place, value: Value, deadline: UnixMillis) {
        let old = self.store.keyspace.deadline(place);
        self.store.overwrite(place, value, deadline);
        self.tell_of_deadline(place, old);
    }

    #[inline(always)]
    fn tell_of_deadline(&mut self, place: Place, old: UnixMillis) {
        if self.strategies.any.deadline_changes && self.store.keyspace.deadline(place) != old {
            let old = Some(old).filter(|&old| old != NO_DEADLINE);
            let wants = |needs: &Needs| needs.deadline_changes;
            self.call_hooks(place, wants, |hooks, cx, key| hooks.on_deadline_change(cx, key, old));
        }
    }

    /// Removes a key and frees its value, `lazily` in the background if that is worth it.
    #[inline(always)]
    pub(super) fn remove(&mut self, place: Place, cause: RemovalCause, lazily: bool) {
        if self.strategies.any.removals {
            self.remove_and_tell(place, &OWNERS, &|store| store.remove(place, cause, lazily));
        } else {
            self.store.remove(place, cause, lazily);
        }
    }

    /// The same for a key that the policy has chosen, and so need not be told of.
    #[inline(always)]
    pub(super) fn remove_victim(&mut self, place: Place, lazily: bool) {
        let cause = RemovalCause::Evicted;
        if self.strategies.needs[Owner::Expiration as usize].removals {
            let remove = |store: &mut Store| store.remove(place, cause, lazily);
            self.remove_and_tell(place, &[Owner::Expiration], &remove);
        } else {
            self.store.remove(place, cause, lazily);
        }
    }

    /// Removes a key whose value lives on under another name.
    pub(super) fn detach(&mut self, place: Place) -> Record {
        let record = self.store.record(place);
        self.remove_and_tell(place, &OWNERS, &|store| {
            _ = store.unlink(place, RemovalCause::Deleted, true)
        });
        record
    }

    #[inline(never)]
    fn remove_and_tell(&mut self, place: Place, told: &[Owner], remove: &dyn Fn(&mut Store)) {
        let keys = OWNERS.map(|owner| Context::new(&mut self.store, owner).candidate(place));
        remove(&mut self.store);
        for &owner in told {
            if self.strategies.needs[owner as usize].removals {
                self.call_hook(owner, |hooks, cx| hooks.on_remove(cx, &keys[owner as usize]));
            }
        }
    }

    #[inline(never)]
    fn call_hooks(
        &mut self,
        place: Place,
        is_wanted: impl Fn(&Needs) -> bool,
        call: impl Fn(&mut dyn Hooks, &mut Context, &Candidate),
    ) {
        for owner in OWNERS {
            if is_wanted(&self.strategies.needs[owner as usize]) {
                self.call_hook(owner, |hooks, cx| call(hooks, cx, &cx.candidate(place)));
            }
        }
    }

    /// The time of a hook counts as its strategy's.
    #[inline(always)]
    fn call_hook(&mut self, owner: Owner, call: impl FnOnce(&mut dyn Hooks, &mut Context)) {
        let began = self.store.clock.now();
        if let Some(hooks) = self.strategies.hooks(owner) {
            call(hooks, &mut Context::new(&mut self.store, owner));
        }
        self.store.stats.server[owner.cpu_time()] += self.store.clock.now() - began;
    }

    /// Shows a strategy that has just started the keys that are there, the longest idle first.
    pub(super) fn show_keys_to(&mut self, owner: Owner) {
        if !self.strategies.needs[owner as usize].inserts {
            return;
        }
        let entries = self.store.keyspace.entries(KeySet::AllKeys);
        let mut keys: Vec<_> = entries
            .map(|(place, entry)| (self.store.lru.idle_seconds(entry.stamp), place))
            .collect();
        keys.sort_by_key(|&(idle, _)| std::cmp::Reverse(idle));
        self.off_the_clock(|node| {
            for (_, place) in keys {
                node.call_hook(owner, |hooks, cx| hooks.on_insert(cx, &cx.candidate(place)));
            }
        });
    }
}
