//! What a node does between commands (ae.c, `serverCron` and `beforeSleep` in server.c).
//!
//! Time goes from chore to chore. A request that starts before the clock's alarm skips all of this.

use super::node::{Node, Role};
use crate::measure::{Count, Stall};
use crate::server::Settings;
use crate::units::{MILLISECOND, NEVER, Nanos};

pub(super) struct EventLoop {
    next_tick: Nanos,
    /// When the pass of the loop began, if its end has work to do. A pass serves the requests that
    /// were waiting when it began.
    pass: Option<Nanos>,
    /// Whether eviction ran out of time, and goes on a slice at the end of each pass.
    pub evicting: bool,
    /// Requests that arrive before this find the server down.
    pub down_until: Nanos,
}

impl EventLoop {
    pub fn new(settings: &Settings) -> Self {
        Self { next_tick: tick_period(settings), pass: None, evicting: false, down_until: 0 }
    }
}

/// The timer counts whole milliseconds, from the end of the tick before.
fn tick_period(settings: &Settings) -> Nanos {
    1000 / settings.effective_hz() * MILLISECOND + settings.costs.tick_delay_ns
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    EndPass,
    WakeStrategy,
    Tick,
    FollowPrimary,
    Refill,
}

impl Node {
    /// Does all that precedes a request arriving at `at`. False if it will not be served.
    #[cold]
    pub fn prepare_for(&mut self, at: Nanos) -> bool {
        if at < self.event_loop.down_until {
            return false;
        }
        let running = self.advance(at);
        if running && self.event_loop.pass.is_none() && self.is_behind() {
            self.event_loop.pass = Some(at.max(self.keyspace.now()));
        }
        if !running {
            self.recorder.note_unserved(at);
        }
        running
    }

    /// Does the chores that are due by `at`, or by the time that the thread is free if that is
    /// later. False once the run has ended.
    pub fn advance(&mut self, at: Nanos) -> bool {
        loop {
            let (due, chore) = self.next_chore(at);
            let now = self.keyspace.now();
            // A request that was waiting goes ahead of refills that were asked for after it.
            let is_due = due <= if chore == Chore::Refill { at } else { at.max(now) };
            let start = now.max(if is_due { due } else { at });
            if start > self.recorder.next_look && !self.look_until(start) {
                self.keyspace.clock.set_alarm(0);
                return false;
            }
            if !is_due {
                let hurried = self.event_loop.pass.is_some()
                    || self.is_behind()
                    || at < self.event_loop.down_until;
                let alarm = due.min(self.recorder.next_look.saturating_add(1));
                self.keyspace.clock.set_alarm(if hurried { 0 } else { alarm });
                return true;
            }
            self.keyspace.clock.wait_until(due);
            self.keyspace.read_clock();
            self.do_chore(chore);
        }
    }

    /// Brings the thread to `at`, for work from outside that goes ahead of that instant's chores.
    /// False if the run has ended by then.
    pub fn turn_to(&mut self, at: Nanos) -> bool {
        let running =
            (at == 0 || self.advance(at - 1)) && self.look_until(at.max(self.keyspace.now()));
        if running {
            self.keyspace.clock.wait_until(at);
            self.keyspace.read_clock();
        }
        self.keyspace.clock.set_alarm(0);
        running
    }

    fn next_chore(&self, arrival: Nanos) -> (Nanos, Chore) {
        if self.event_loop.pass.is_some_and(|began| arrival > began) {
            return (0, Chore::EndPass);
        }
        let tick = (self.event_loop.next_tick, Chore::Tick);
        if self.role == Role::Replica {
            return tick
                .min((self.inbox.front().map_or(NEVER, |change| change.at), Chore::FollowPrimary));
        }
        let timed = tick.min((self.expiration.next_wake(&self.keyspace), Chore::WakeStrategy));
        match self.refills.first_key_value() {
            Some((&(at, _), _)) if at <= arrival || timed.0 > self.keyspace.now() => {
                timed.min((at, Chore::Refill))
            }
            _ => timed,
        }
    }

    fn is_behind(&self) -> bool {
        self.event_loop.evicting || self.expiration.is_behind()
    }

    fn do_chore(&mut self, chore: Chore) {
        match chore {
            Chore::EndPass => self.end_pass(),
            Chore::WakeStrategy => {
                self.expire_in_background(|node| node.expiration.wake(&mut node.keyspace))
            }
            Chore::Tick => self.tick(),
            Chore::FollowPrimary => self.follow_primary(),
            Chore::Refill => {
                if let Some(((arrival, _), refill)) = self.refills.pop_first() {
                    self.refill(arrival, refill, false);
                }
            }
        }
    }

    fn tick(&mut self) {
        self.keyspace.update_lru_clock();
        if self.role == Role::Primary {
            self.expire_in_background(|node| node.expiration.tick(&mut node.keyspace));
        }
        if !self.keyspace.has_child {
            self.keyspace.check_table_sizes();
            if self.keyspace.settings().active_rehashing {
                self.stall(Stall::Rehash, |node| node.keyspace.rehash_for_a_while());
            }
        }
        self.attend_to_snapshots();
        self.event_loop.next_tick = self.keyspace.now() + tick_period(self.keyspace.settings());
        if self.is_behind() {
            self.event_loop.pass = Some(0);
        }
    }

    fn end_pass(&mut self) {
        self.event_loop.pass = None;
        if self.expiration.is_behind() {
            self.expire_in_background(|node| node.expiration.before_sleep(&mut node.keyspace));
        }
        if std::mem::take(&mut self.event_loop.evicting) && self.keyspace.is_over_limit() {
            self.make_room();
        }
    }

    /// Opens a pass, so that unfinished eviction goes on without waiting for a command.
    pub fn keep_evicting(&mut self) {
        self.event_loop.evicting = true;
        self.event_loop.pass.get_or_insert(self.keyspace.now());
        self.keyspace.clock.set_alarm(0);
    }

    fn expire_in_background(&mut self, work: impl FnOnce(&mut Self)) {
        let (began, before) = (self.keyspace.now(), self.keyspace.books.server[Count::CycleNanos]);
        self.count_as_expiry(|node| node.stall(Stall::Expiry, work));
        if self.keyspace.books.server[Count::CycleNanos] > before {
            self.recorder.latest_cycle = began..self.keyspace.now();
        }
    }

    /// Adds the length of `work` to the CPU time of expiry.
    #[inline]
    pub fn count_as_expiry(&mut self, work: impl FnOnce(&mut Self)) {
        let (began, before) = (self.keyspace.now(), self.keyspace.books.server[Count::ExpireNanos]);
        work(self);
        // This replaces what the index has added for itself meanwhile.
        self.keyspace.books.server[Count::ExpireNanos] = before + self.keyspace.now() - began;
    }

    /// Does work that holds up every client.
    #[inline]
    pub fn stall(&mut self, cause: Stall, work: impl FnOnce(&mut Self)) {
        let began = self.keyspace.now();
        work(self);
        self.recorder.note_stall(cause, began..self.keyspace.now());
    }
}
