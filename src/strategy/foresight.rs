//! What a policy that is a bound can know, and no server can: the requests to come.

use super::{Candidate, Context};
use crate::command::{Key, NextUses, Use};
use crate::units::Nanos;

impl Context<'_> {
    /// Every use of a key in the run, if the policy has asked for them.
    #[inline(always)]
    pub fn next_uses(&self) -> &NextUses {
        &self.store.next_uses
    }

    /// When the latest request reached the server. All that came earlier have been served.
    #[inline(always)]
    pub fn arrival(&self) -> Nanos {
        self.store.arrival
    }

    /// The key of a use, if it is on this server.
    #[inline(always)]
    pub fn key_of(&self, &Use { db, hash, .. }: &Use) -> Option<Candidate> {
        let place = self.store.keyspace.find(db, Key { hash, ..Key::default() })?;
        Some(self.candidate(place))
    }
}
