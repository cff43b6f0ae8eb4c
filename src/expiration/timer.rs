//! One timer for each key. Everything that is due fires before the next command, however long
//! that takes. No real server does this.

use super::Expiration;
use super::deadline_queue::{DeadlineCosts, DeadlineQueue};
use crate::server::Settings;
use crate::strategy::{Context, ExpiryContext, Hooks};
use crate::units::{MILLISECOND, NEVER, Nanos};

pub(super) fn build() -> Box<dyn Expiration> {
    Box::new(Timers(DeadlineQueue::new(|costs| DeadlineCosts {
        insert: costs.timer_set_ns,
        remove: costs.timer_clear_ns,
        bytes: costs.timer_bytes,
    })))
}

struct Timers(DeadlineQueue);

impl Expiration for Timers {
    fn describe(&self, _: &Settings) -> String {
        "a timer for each key, with no CPU limit".to_owned()
    }

    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(&mut self.0)
    }

    /// Hash fields have no timers. All that are due go at each tick.
    fn tick(&mut self, cx: &mut ExpiryContext) {
        super::fields::expire_all(cx);
    }

    fn next_wake(&self, cx: &Context) -> Nanos {
        self.0.earliest().map_or(NEVER, |deadline| cx.when_stale(deadline))
    }

    /// Returns after a millisecond so that the time series can show a wave drain. No command gets
    /// in, since the next wake is then overdue.
    fn wake(&mut self, cx: &mut ExpiryContext) {
        let pause = cx.now() + MILLISECOND;
        while cx.now() < pause && self.0.expire_next(cx) {}
    }
}
