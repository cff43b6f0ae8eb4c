//! How commands get at the contents of a key.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use crate::command::{Key, Value};
use crate::engine::node::Node;
use crate::keyspace::{NO_DEADLINE, Place};
use crate::memory::Sizer;
use crate::stats::RemovalCause;
use crate::values::{Collection, Contents};

/// Contents that can be read while other keys change. Drop this before changing its own key, or
/// the contents are copied.
pub(in crate::engine) struct Shared<T>(Arc<Contents>, PhantomData<T>);

impl<T: Collection> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        T::of(&self.0).expect("its type has been checked")
    }
}

impl Node {
    /// The contents of a key that has been looked up. None for `WRONGTYPE`.
    pub(in crate::engine) fn contents<T: Collection>(&mut self, place: Place) -> Option<Shared<T>> {
        self.make_up_contents::<T>(place)?;
        let contents = self.store.contents(place).filter(|contents| T::of(contents).is_some())?;
        Some(Shared(contents.clone(), PhantomData))
    }

    /// Gives a key contents of its size if it has none, as past the budget for a dump's members.
    fn make_up_contents<T: Collection>(&mut self, place: Place) -> Option<()> {
        if self.store.contents(place).is_none() {
            let value = Some(self.store.value(place)).filter(|it| it.kind.same_type(T::KIND))?;
            let contents = T::made_up(value, &self.store.memory.shapes.sizer)?.into_contents();
            self.store.set_contents(place, Some(Arc::new(contents)));
        }
        Some(())
    }

    /// Changes the contents of a key that has been looked up, and deletes the key if none are left.
    /// None for `WRONGTYPE`.
    pub(in crate::engine) fn edit_at<T: Collection, R>(
        &mut self,
        place: Place,
        change: impl FnOnce(&mut T, &Sizer) -> R,
    ) -> Option<R> {
        self.make_up_contents::<T>(place)?;
        let old = self.store.record(place);
        let (contents, sizer) = self.store.contents_mut(place)?;
        let contents = T::of_mut(contents)?;
        let result = change(contents, sizer);
        if contents.is_gone() {
            self.remove(place, RemovalCause::Deleted, false);
        } else {
            let value = contents.value(sizer);
            self.spend_on_elements(old.value.elements, value);
            self.update(place, value, old.deadline);
        }
        Some(result)
    }

    /// Looks a key up for writing and changes it. None if it is absent or of another type.
    pub(in crate::engine) fn edit_existing<T: Collection, R>(
        &mut self,
        db: u16,
        key: Key,
        change: impl FnOnce(&mut T, &Sizer) -> R,
    ) -> Option<R> {
        let place = self.find_for_write(db, key)?;
        self.edit_at(place, change)
    }

    /// The same, but an absent key is created, unless the change leaves it empty.
    pub(in crate::engine) fn edit_or_create<T: Collection, R>(
        &mut self,
        db: u16,
        key: Key,
        change: impl FnOnce(&mut T, &Sizer) -> R,
    ) -> Option<R> {
        if let Some(place) = self.find_for_write(db, key) {
            return self.edit_at(place, change);
        }
        let sizer = &self.store.memory.shapes.sizer;
        let mut contents = T::new(sizer);
        let result = change(&mut contents, sizer);
        self.put(db, key, None, contents);
        Some(result)
    }

    /// What the `*STORE` commands do with their result: it replaces any value and its TTL, and an
    /// empty one deletes the key.
    pub(in crate::engine) fn store_result<T: Collection>(&mut self, db: u16, key: Key, result: T) {
        // A key is deleted without asking whether it is stale.
        let old = if result.is_gone() {
            self.store.keyspace.find(db, key)
        } else {
            self.find_for_write(db, key)
        };
        self.put(db, key, old, result);
    }

    fn put<T: Collection>(&mut self, db: u16, key: Key, old: Option<Place>, contents: T) {
        if contents.is_gone() {
            let lazily = self.store.settings.lazyfree_server_del;
            old.inspect(|&place| self.remove(place, RemovalCause::Deleted, lazily));
            return;
        }
        let value = contents.value(&self.store.memory.shapes.sizer);
        self.spend_on_writing(value);
        old.inspect(|&place| self.overwrite(place, value, NO_DEADLINE));
        let place = old.unwrap_or_else(|| self.insert(db, key, value, NO_DEADLINE));
        self.store.set_contents(place, Some(Arc::new(contents.into_contents())));
    }

    /// Spends the time of a write that has added or removed elements.
    fn spend_on_elements(&mut self, before: u32, after: Value) {
        let costs = &self.store.settings.costs;
        let (before, after) =
            if after.kind.is_string() { (0, 0) } else { (before, after.elements) };
        let each = if after > before { costs.element_write_ns } else { costs.element_free_ns };
        self.store.clock.spend(costs.write_ns + u64::from(before.abs_diff(after)) * each);
    }
}
