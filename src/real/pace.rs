//! Tells the time that requests spent waiting for the server from the time that the client lost.

use crate::units::Nanos;

#[derive(Debug, Default)]
pub(super) struct Pace {
    last_reply: Nanos,
    /// Requests due before this were held up on purpose.
    excused_until: Nanos,
    /// How much of the present delay is the client's own.
    debt: Nanos,
    /// The most that the client has been behind by its own doing.
    pub worst_debt: Nanos,
    slowest: Nanos,
}

impl Pace {
    /// Enters one round trip, whose oldest request was `due` then.
    pub fn exchanged(&mut self, due: Nanos, sent: Nanos, answered: Nanos) {
        let due = due.max(self.excused_until).min(sent);
        let dawdled = sent.saturating_sub(due.max(self.last_reply));
        self.debt = (self.debt + dawdled).min(sent - due);
        self.worst_debt = self.worst_debt.max(self.debt);
        self.slowest = self.slowest.max(answered - due - self.debt);
        self.last_reply = answered;
    }

    pub fn excuse_until(&mut self, now: Nanos) {
        self.excused_until = now;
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
        let mut pace = Pace::default();
        pace.exchanged(0, 0, 100);
        pace.exchanged(10, 105, 150);
        assert_eq!((pace.take_slowest(), pace.worst_debt), (135, 5));
        pace.exchanged(200, 900, 902);
        assert_eq!((pace.take_slowest(), pace.worst_debt), (2, 700));
    }
}
