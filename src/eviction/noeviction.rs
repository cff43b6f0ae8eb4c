//! Evicts nothing. Writes are refused until expiry or deletion makes room.

use super::Eviction;
use crate::strategy::{Context, KeyId};

pub(super) struct NoEviction;

impl Eviction for NoEviction {
    fn choose(&mut self, _: &mut Context) -> Option<KeyId> {
        None
    }
}
