//! The textbook LRU, to measure the sampled policies against.

use super::Eviction;
use crate::keyspace::{KeyId, Keyspace, Tracking};

pub(super) struct ExactLru;

impl Eviction for ExactLru {
    fn tracking(&self) -> Tracking {
        Tracking::Order
    }

    fn choose(&mut self, keyspace: &mut Keyspace) -> Option<KeyId> {
        keyspace.pop_least_recent().map(|key| key.id)
    }
}
