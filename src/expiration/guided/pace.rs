//! When the next slice of work may run.
//!
//! Clients go first: a slice waits until those that were ready have been served. So expiry gets up
//! to four fifths of an idle server, and a quarter of one that never catches up.

use crate::units::{MICROSECOND, Nanos};

pub(super) const SLICE: Nanos = 250 * MICROSECOND;

/// The pause after a slice that left work undone.
pub(super) struct Pause {
    /// The next slice starts no sooner than this, and by `latest` however busy the server is.
    earliest: Nanos,
    latest: Nanos,
    shortest: Nanos,
    /// The server's idle time when the pause began.
    idle: Nanos,
    /// Whether cron has just held up the clients, who have not been served since.
    follows_cron: bool,
    /// When to ask again.
    pub wake: Nanos,
}

impl Pause {
    /// The pause from `now` on. It goes by the slice's true length, which one large key can stretch.
    pub fn after(slice: Nanos, now: Nanos, idle: Nanos) -> Self {
        let shortest = slice.div_ceil(4);
        let (earliest, latest) = (now + shortest, now + 3 * slice);
        Self { earliest, latest, shortest, idle, follows_cron: false, wake: earliest }
    }

    pub fn note_cron(&mut self) {
        self.follows_cron = true;
    }

    /// Whether the next slice may start as a pass of the event loop ends.
    pub fn ends_with_pass(&mut self, now: Nanos, idle: Nanos) -> bool {
        if std::mem::take(&mut self.follows_cron) {
            self.earliest = self.earliest.max(now + self.shortest);
            (self.wake, self.idle) = (self.earliest, idle);
        }
        now >= self.earliest
    }

    /// Whether it may start at the time to [`wake`](Self::wake), which is put off if not.
    pub fn ends_on_wake(&mut self, now: Nanos, idle: Nanos) -> bool {
        if !self.ends_with_pass(now, idle) {
            return false;
        }
        self.wake = self.latest.min(now + self.shortest);
        idle > self.idle || now >= self.latest
    }
}
