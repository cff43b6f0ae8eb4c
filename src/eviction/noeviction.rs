//! Evicts nothing. Writes are refused until expiry or deletion makes room.

use super::Eviction;
use crate::keyspace::{KeyId, Keyspace};

pub(super) struct NoEviction;

impl Eviction for NoEviction {
    fn choose(&mut self, _: &mut Keyspace) -> Option<KeyId> {
        None
    }
}
