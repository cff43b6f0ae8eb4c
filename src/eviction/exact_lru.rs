//! The textbook LRU, to measure the sampled policies against.

use super::Eviction;
use crate::keyspace::{Candidate, Keyspace, Tracking};

pub(super) struct ExactLru;

impl Eviction for ExactLru {
    fn tracking(&self) -> Tracking {
        Tracking::Order
    }

    fn choose(&mut self, keyspace: &mut Keyspace) -> Option<Candidate> {
        keyspace.pop_least_recent()
    }
}
