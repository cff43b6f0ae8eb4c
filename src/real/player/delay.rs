//! Separates the delay that the server causes from the delay that the client causes.

use crate::units::Nanos;

#[derive(Debug, Default)]
pub(super) struct DelayTracker {
    last_reply: Nanos,
    /// Waiting before this time is not counted, because an event held the requests back.
    ignored_until: Nanos,
    /// How much of the present delay is the client's own.
    client_delay: Nanos,
    /// The most that the client has been behind by its own doing.
    pub worst_client_delay: Nanos,
    slowest: Nanos,
}

impl DelayTracker {
    /// Records one round trip, whose oldest request was `due` then.
    pub fn record_round_trip(&mut self, due: Nanos, sent: Nanos, answered: Nanos) {
        let due = due.max(self.ignored_until).min(sent);
        let client_idle = sent.saturating_sub(due.max(self.last_reply));
        self.client_delay = (self.client_delay + client_idle).min(sent - due);
        self.worst_client_delay = self.worst_client_delay.max(self.client_delay);
        self.slowest = self.slowest.max(answered - due - self.client_delay);
        self.last_reply = answered;
    }

    pub fn ignore_until(&mut self, now: Nanos) {
        self.ignored_until = now;
    }

    /// The longest that the server kept a request waiting since the last call.
    pub fn take_slowest(&mut self) -> Nanos {
        std::mem::take(&mut self.slowest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_behind_a_slow_server_is_latency_and_a_late_client_is_not() {
        let mut delays = DelayTracker::default();
        delays.record_round_trip(0, 0, 100);
        delays.record_round_trip(10, 105, 150);
        assert_eq!((delays.take_slowest(), delays.worst_client_delay), (135, 5));
        delays.record_round_trip(200, 900, 902);
        assert_eq!((delays.take_slowest(), delays.worst_client_delay), (2, 700));
    }
}
