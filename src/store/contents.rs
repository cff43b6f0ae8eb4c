//! The contents of the keys that have any. They are kept beside the keyspace, and go with their keys.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Store;
use crate::keyspace::Place;
use crate::memory::Sizer;
use crate::values::{Contents, Hash, Variant};

/// By database and hash. A copy or a snapshot shares contents until either side changes them.
pub(super) type ContentsByKey = FxHashMap<(u16, u64), Arc<Contents>>;

impl Store {
    #[inline]
    pub(super) fn address(&self, place: Place) -> (u16, u64) {
        (self.keyspace.database_of(place.shard), self.keyspace.entry(place).hash)
    }

    #[inline]
    pub fn contents(&self, place: Place) -> Option<&Arc<Contents>> {
        self.contents.get(&self.address(place))
    }

    /// The caller must [`update`](Self::update) the key's value to match what it changes.
    #[inline]
    pub fn contents_mut(&mut self, place: Place) -> Option<(&mut Contents, &Sizer)> {
        let contents = self.contents.get_mut(&self.address(place))?;
        Some((Arc::make_mut(contents), &self.memory.shapes.sizer))
    }

    /// Gives a key the contents that its value describes, or takes away what it has.
    pub fn set_contents(&mut self, place: Place, contents: Option<Arc<Contents>>) {
        match contents {
            Some(contents) => {
                let has_ttls = Hash::of(&contents).is_some_and(|hash| hash.earliest().is_some());
                if self.contents.insert(self.address(place), contents).is_some() || has_ttls {
                    self.list_fields(place);
                }
            }
            None => self.drop_contents(place),
        }
    }

    #[inline(always)]
    pub(super) fn drop_contents(&mut self, place: Place) {
        if !self.contents.is_empty() {
            self.remove_contents(place);
        }
    }

    #[inline(never)]
    fn remove_contents(&mut self, place: Place) {
        let address = self.address(place);
        self.contents.remove(&address);
        self.unlist_fields(address);
    }
}
