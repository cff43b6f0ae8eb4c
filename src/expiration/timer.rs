//! One timer for each key. Everything that is due fires before the next command, however long
//! that takes. No real server does this.

use super::Expiration;
use crate::keyspace::{IndexCosts, Keyspace};
use crate::server::{Costs, Settings};
use crate::units::{MILLISECOND, Nanos};

pub(super) struct Timer;

impl Expiration for Timer {
    fn describe(&self, _: &Settings) -> String {
        "a timer for each key, with no budget".to_owned()
    }

    fn index_costs(&self, costs: &Costs) -> Option<IndexCosts> {
        Some(IndexCosts {
            insert: costs.timer_set_ns,
            remove: costs.timer_clear_ns,
            bytes: costs.timer_bytes,
        })
    }

    fn next_wake(&self, keyspace: &Keyspace) -> Nanos {
        keyspace.next_due()
    }

    /// Returns after a millisecond so that samples can see a wave drain. No command gets in, since
    /// the next wake is then overdue.
    fn wake(&mut self, keyspace: &mut Keyspace) {
        let pause = keyspace.now() + MILLISECOND;
        while keyspace.now() < pause
            && let Some(key) = keyspace.pop_due()
        {
            keyspace.expire_if_stale(&key);
        }
    }
}
