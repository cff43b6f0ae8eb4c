//! A hash as one command sees it: without its stale fields.

use crate::command::Key;
use crate::engine::node::Node;
use crate::expiration::StaleAccess;
use crate::keyspace::Place;
use crate::memory::Sizer;
use crate::units::UnixMillis;
use crate::values::{Collection, Element, Field, FieldId, Hash, field_id};

pub(in crate::engine) struct Editor<'a> {
    pub hash: &'a mut Hash,
    pub sizer: &'a Sizer,
    now: UnixMillis,
    stale_access: StaleAccess,
    expired: u64,
    has_changed: bool,
}

impl Editor<'_> {
    fn is_stale(&self, field: &Field) -> bool {
        field.deadline < self.now && self.stale_access != StaleAccess::Serve
    }

    /// Valkey leaves stale fields to active expiry, and a replica to its primary.
    fn expires_lazily(&self) -> bool {
        self.stale_access == StaleAccess::Expire && !self.sizer.profile.sweeps_fields
    }

    /// The field, unless it is absent or stale.
    pub fn peek(&self, id: FieldId) -> Option<Field> {
        self.hash.get(id).filter(|field| !self.is_stale(field))
    }

    /// The same, but Redis removes a stale one (`hashTypeGetValue`).
    pub fn get(&mut self, id: FieldId) -> Option<Field> {
        self.hash.step_rehash(self.sizer);
        if self.expires_lazily() && self.hash.get(id).is_some_and(|field| self.is_stale(&field)) {
            self.expire(id);
        }
        self.peek(id)
    }

    /// The field for a command that in Redis does not ask whether it is stale.
    pub fn find(&self, id: FieldId) -> Option<Field> {
        if self.sizer.profile.sweeps_fields { self.peek(id) } else { self.hash.get(id) }
    }

    pub fn set(&mut self, name: &[u8], value: Element, deadline: UnixMillis) {
        let id = field_id(name);
        // Valkey counts a stale field that is overwritten.
        if self.sizer.profile.sweeps_fields
            && self.hash.get(id).is_some_and(|it| self.is_stale(&it))
        {
            self.expired += 1;
        }
        self.put(id, Field::new(Element::of(name), value, deadline, self.sizer));
    }

    fn put(&mut self, id: FieldId, field: Field) {
        self.hash.set(id, field, self.sizer);
        self.has_changed = true;
    }

    pub fn add_unnamed(&mut self, field: Field) {
        self.hash.add_unnamed(field, self.sizer);
        self.has_changed = true;
    }

    pub fn delete(&mut self, id: FieldId) {
        self.has_changed |= self.hash.remove(id, self.sizer).is_some();
    }

    pub fn expire(&mut self, id: FieldId) {
        self.delete(id);
        self.expired += 1;
    }

    pub fn expire_all(&mut self) {
        if self.expires_lazily() {
            let expired = self.hash.expire(self.now, u64::MAX, self.sizer);
            self.expired += expired;
            self.has_changed |= expired > 0;
        }
    }

    /// Unlike the test for a stale field, this includes the present millisecond.
    pub fn has_passed(&self, deadline: UnixMillis) -> bool {
        deadline <= self.now
    }

    /// Gives a field a deadline. One that has passed expires it.
    pub fn set_deadline(&mut self, id: FieldId, mut field: Field, deadline: UnixMillis) {
        if self.has_passed(deadline) {
            self.expire(id);
        } else if std::mem::replace(&mut field.deadline, deadline) != deadline {
            self.put(id, field);
        }
    }
}

impl Node {
    /// Changes the hash at `place`, or else a new one, which is stored unless it is left empty.
    pub(in crate::engine) fn edit_hash(
        &mut self,
        (db, key): (u16, Key),
        place: Option<Place>,
        change: impl FnOnce(&mut Editor) -> Option<()>,
    ) -> Option<()> {
        let (now, stale_access, dirty) =
            (self.store.clock.wall(), self.stale_access, self.store.dirty);
        let edit = |hash: &mut Hash, sizer: &Sizer| {
            let had_ttls = hash.earliest().is_some();
            let mut editor =
                Editor { hash, sizer, now, stale_access, expired: 0, has_changed: false };
            let result = change(&mut editor);
            let Editor { expired, has_changed, .. } = editor;
            let is_listed = (had_ttls || hash.earliest().is_some()) && !hash.is_gone();
            (result, expired, has_changed, is_listed)
        };
        let (result, expired, has_changed, is_listed) = match place {
            Some(place) => self.edit_at(place, edit)?,
            None => {
                let mut hash = Hash::default();
                let outcome = edit(&mut hash, &self.store.memory.shapes.sizer);
                self.store_result(db, key, hash);
                outcome
            }
        };
        if !has_changed {
            self.store.dirty = dirty;
        } else if let Some(place) = place.filter(|_| is_listed) {
            self.store.list_fields(place);
        }
        if expired > 0 {
            self.count_as_expiry(|node| node.store.count_expired_fields((db, key), expired));
        }
        result
    }
}
