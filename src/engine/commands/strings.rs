//! Commands that store, delete or set the deadline of a whole key (t_string.c, expire.c).

use crate::command::{Command, Key, Kind, Presence, Read, Ttl, TtlCondition, Value};
use crate::engine::node::Node;
use crate::engine::state::Role;
use crate::keyspace::{NO_DEADLINE, Place};
use crate::measure::Count;
use crate::memory::CommandSet;
use crate::stats::RemovalCause;
use crate::units::UnixMillis;

/// SET and GETEX refuse a time that is not positive.
#[inline(always)]
fn is_invalid(ttl: Ttl) -> bool {
    matches!(ttl, Ttl::In(..=0) | Ttl::At(..=0))
}

impl Node {
    pub(in crate::engine) fn set(
        &mut self,
        db: u16,
        key: Key,
        (value, ttl): (Value, Ttl),
        only_if: Presence,
        get: bool,
    ) -> Option<()> {
        if is_invalid(ttl)
            || (get && self.read(db, key).is_some_and(|place| !self.holds_string(place)))
        {
            return None;
        }
        let old = self.find_for_write(db, key);
        let barred = if old.is_some() { Presence::Absent } else { Presence::Present };
        (only_if != barred).then(|| self.set_key(db, key, (value, ttl), old))
    }

    /// The SET of a refill.
    #[inline(always)]
    pub(in crate::engine) fn fill(&mut self, db: u16, key: Key, content: (Value, Ttl)) {
        let old = self.find_for_write(db, key);
        self.set_key(db, key, content, old);
        self.store.memory.note_command(db, CommandSet::SET, &self.store.settings);
        if self.store.has_backlog() {
            self.store.propagate(db, key, &Command::set(content.0, content.1));
        }
    }

    #[inline(always)]
    pub(in crate::engine) fn set_key(
        &mut self,
        db: u16,
        key: Key,
        (value, ttl): (Value, Ttl),
        old: Option<Place>,
    ) {
        let deadline =
            self.deadline_from(ttl, old.map_or(NO_DEADLINE, |at| self.store.keyspace.deadline(at)));
        self.spend_on_writing(value);
        if self.has_passed(deadline) && self.try_discard_past_write(key, ttl, old) {
            return;
        }
        match old {
            Some(place) => self.overwrite(place, value, deadline),
            None => _ = self.insert(db, key, value, deadline),
        }
        if value.kind == Kind::Hash && self.has_field_ttls(key) {
            self.give_field_ttls(db, key);
        }
    }

    /// Newer versions store nothing for a deadline that has passed, and remove the old key.
    fn try_discard_past_write(&mut self, key: Key, ttl: Ttl, old: Option<Place>) -> bool {
        let rule = self.store.profile.past_deadline;
        if rule.set_stores || ttl == Ttl::Keep {
            return false;
        }
        match old {
            Some(place) => self.remove_at_once(place, rule.set_counts_old_key),
            None => self.discard_new_key(key),
        }
        true
    }

    fn discard_new_key(&mut self, key: Key) {
        if self.store.profile.past_deadline.counts_new_key {
            self.store.stats.count(key.group, Count::Created);
            self.store.stats.count(key.group, Count::ExpiredLazy);
        }
    }

    fn remove_at_once(&mut self, place: Place, counts_as_expiry: bool) {
        let cause =
            if counts_as_expiry { RemovalCause::ExpiredLazily } else { RemovalCause::Deleted };
        self.remove(place, cause, self.store.settings.lazyfree_expire);
    }

    #[inline(always)]
    pub(in crate::engine) fn spend_on_writing(&mut self, value: Value) {
        let costs = &self.store.settings.costs;
        let elements = if value.kind.is_string() { 0 } else { u64::from(value.elements) };
        self.store.clock.spend(costs.write_ns + elements * costs.element_write_ns);
    }

    pub(in crate::engine) fn holds_string(&self, place: Place) -> bool {
        self.store.value(place).kind.is_string()
    }

    pub(in crate::engine) fn restore(
        &mut self,
        db: u16,
        key: Key,
        (value, ttl): (Value, Ttl),
        replace: bool,
    ) -> Option<()> {
        // Most versions delete the key that they replace without asking whether it is stale.
        let looks_up = !replace || self.store.profile.past_deadline.counts_new_key;
        if is_invalid(ttl) {
            if looks_up {
                self.find_for_write(db, key);
            }
            return None;
        }
        if !looks_up && let Some(place) = self.store.keyspace.find(db, key) {
            self.remove(place, RemovalCause::Deleted, self.store.settings.lazyfree_server_del);
        }
        self.clear_target(db, key, replace)?;
        let deadline = self.deadline_from(ttl, NO_DEADLINE);
        if self.has_passed(deadline) {
            self.discard_new_key(key);
        } else {
            self.spend_on_writing(value);
            self.insert(db, key, value, deadline);
            self.note_string(db, key, None);
            if self.has_field_ttls(key) {
                self.give_field_ttls(db, key);
            }
        }
        Some(())
    }

    pub(in crate::engine) fn delete(&mut self, db: u16, key: Key, lazily: bool) -> Option<()> {
        self.find_live(db, key).map(|place| self.remove(place, RemovalCause::Deleted, lazily))
    }

    pub(in crate::engine) fn get_and_delete(&mut self, db: u16, key: Key) -> Option<()> {
        let place = self.read(db, key).filter(|&place| self.holds_string(place))?;
        self.remove(place, RemovalCause::Deleted, false);
        Some(())
    }

    pub(in crate::engine) fn expire(
        &mut self,
        db: u16,
        key: Key,
        ttl: Ttl,
        only_if: TtlCondition,
    ) -> Option<()> {
        let place = self.find_for_write(db, key)?;
        let old = self.store.keyspace.deadline(place);
        let (new, had_ttl) = (self.deadline_from(ttl, old), old != NO_DEADLINE);
        let fails = (only_if.without_ttl && had_ttl)
            || ((only_if.with_ttl || ttl == Ttl::Clear) && !had_ttl)
            || (only_if.later && new <= old)
            || (only_if.earlier && new >= old);
        (!fails).then(|| self.change_deadline(place, new))
    }

    /// What GETEX does after its read.
    pub(in crate::engine) fn renew(&mut self, place: Place, read: &Read) {
        let record = self.store.record(place);
        let applies = self.role == Role::Primary && record.value.kind.same_type(read.value.kind);
        if applies && read.ttl != Ttl::Keep && !is_invalid(read.ttl) {
            self.change_deadline(place, self.deadline_from(read.ttl, record.deadline));
        }
    }

    fn change_deadline(&mut self, place: Place, deadline: UnixMillis) {
        if self.has_passed(deadline) {
            self.remove_at_once(place, self.store.profile.past_deadline.expire_counts);
        } else {
            self.update(place, self.store.value(place), deadline);
        }
    }
}
