//! What a node does between commands (ae.c, `serverCron` and `beforeSleep` in server.c).
//!
//! Time jumps from one task to the next. The clock's alarm holds the time of the next, so a request
//! that starts before it skips all of this.

use super::node::Node;
use super::state::{Role, tick_period};
use crate::expiration::Expiration;
use crate::measure::{Count, Stall};
use crate::strategy::{Context, ExpiryContext, Owner};
use crate::units::{NEVER, Nanos};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    EndPass,
    WakeStrategy,
    Tick,
    Defrag,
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
            self.event_loop.pass = Some(at.max(self.store.clock.now()));
        }
        if !running {
            self.recorder.note_unserved(at);
        }
        running
    }

    /// Does the tasks that are due by `at`, or by the time that the thread is free if that is
    /// later. False once the run has ended.
    pub fn advance(&mut self, at: Nanos) -> bool {
        loop {
            let (due, task) = self.next_task(at);
            let now = self.store.clock.now();
            // A request that was waiting goes ahead of refills that were asked for after it.
            let is_due = due <= if task == Task::Refill { at } else { at.max(now) };
            let start = now.max(if is_due { due } else { at });
            if start > self.recorder.next_record && !self.record_until(start) {
                self.store.clock.set_alarm(0);
                return false;
            }
            if !is_due {
                let checks_each_request = self.event_loop.pass.is_some()
                    || self.is_behind()
                    || at < self.event_loop.down_until;
                let alarm = due.min(self.recorder.next_record.saturating_add(1));
                self.store.clock.set_alarm(if checks_each_request { 0 } else { alarm });
                return true;
            }
            self.store.clock.wait_until(due);
            self.store.read_clock();
            self.run_task(task);
        }
    }

    /// Brings the thread to `at`, for work from outside that goes ahead of that instant's tasks.
    /// False if the run has ended by then.
    pub fn pause_at(&mut self, at: Nanos) -> bool {
        let running =
            (at == 0 || self.advance(at - 1)) && self.record_until(at.max(self.store.clock.now()));
        if running {
            self.store.clock.wait_until(at);
            self.store.read_clock();
        }
        self.store.clock.set_alarm(0);
        running
    }

    fn next_task(&mut self, arrival: Nanos) -> (Nanos, Task) {
        if self.event_loop.pass.is_some_and(|began| arrival > began) {
            return (0, Task::EndPass);
        }
        let slice = (self.defrag.next_slice.unwrap_or(NEVER), Task::Defrag);
        let tick = (self.event_loop.next_tick, Task::Tick).min(slice);
        if self.role == Role::Replica {
            return tick
                .min((self.inbox.front().map_or(NEVER, |change| change.at), Task::FollowPrimary));
        }
        let wake =
            self.strategies.expiration.next_wake(&Context::new(&mut self.store, Owner::Expiration));
        let timed = tick.min((wake, Task::WakeStrategy));
        // A refill later than this request must not hide a tick or a wake that is already due.
        match self.refills.first_key_value() {
            Some((&(at, _), _)) if at <= arrival || timed.0 > self.store.clock.now() => {
                timed.min((at, Task::Refill))
            }
            _ => timed,
        }
    }

    fn is_behind(&self) -> bool {
        self.event_loop.evicting || self.strategies.expiration.is_behind()
    }

    fn run_task(&mut self, task: Task) {
        match task {
            Task::EndPass => self.end_pass(),
            Task::WakeStrategy => self.expire_in_background(|strategy, cx| strategy.wake(cx)),
            Task::Tick => self.tick(),
            Task::Defrag => self.defrag_slice(),
            Task::FollowPrimary => self.follow_primary(),
            Task::Refill => {
                if let Some(((arrival, _), refill)) = self.refills.pop_first() {
                    self.refill(arrival, refill.db, refill.key, &refill.read);
                }
            }
        }
    }

    fn tick(&mut self) {
        self.store.lru.set(self.store.clock.wall());
        if self.role == Role::Primary {
            self.expire_in_background(|strategy, cx| strategy.tick(cx));
        }
        self.defrag_cron();
        self.store.measure_heap();
        if !self.store.has_child {
            self.store.check_dict_sizes();
            if self.store.settings.active_rehashing {
                self.stall(Stall::Rehash, |node| node.store.rehash_in_cron());
            }
        }
        self.bgsave_cron();
        self.event_loop.next_tick = self.store.clock.now() + tick_period(&self.store.settings);
        if self.is_behind() {
            // Ends the pass before the next request, so that `beforeSleep` follows cron.
            self.event_loop.pass = Some(0);
        }
    }

    fn end_pass(&mut self) {
        self.event_loop.pass = None;
        if self.strategies.expiration.is_behind() {
            self.expire_in_background(|strategy, cx| strategy.before_sleep(cx));
        }
        if std::mem::take(&mut self.event_loop.evicting) && self.store.is_over_limit() {
            self.perform_evictions();
        }
    }

    /// Opens a pass, so that unfinished eviction goes on without waiting for a command.
    pub fn keep_evicting(&mut self) {
        self.event_loop.evicting = true;
        self.event_loop.pass.get_or_insert(self.store.clock.now());
        self.store.clock.set_alarm(0);
    }

    fn expire_in_background(&mut self, call: fn(&mut dyn Expiration, &mut ExpiryContext)) {
        let (began, before) = (self.store.clock.now(), self.store.stats.server[Count::CycleNanos]);
        self.count_as_expiry(|node| {
            node.stall(Stall::Expiry, |node| node.strategies.expire(&mut node.store, call))
        });
        if self.store.stats.server[Count::CycleNanos] > before {
            self.recorder.latest_cycle = began..self.store.clock.now();
        }
    }

    /// Adds the length of `work` to the CPU time of expiry.
    #[inline]
    pub fn count_as_expiry(&mut self, work: impl FnOnce(&mut Self)) {
        let (began, before) = (self.store.clock.now(), self.store.stats.server[Count::ExpireNanos]);
        work(self);
        // This replaces what hooks have added for themselves meanwhile.
        self.store.stats.server[Count::ExpireNanos] = before + self.store.clock.now() - began;
    }

    /// Does work that holds up every client.
    #[inline]
    pub fn stall(&mut self, cause: Stall, work: impl FnOnce(&mut Self)) {
        let began = self.store.clock.now();
        work(self);
        self.recorder.note_stall(cause, began..self.store.clock.now());
    }
}
