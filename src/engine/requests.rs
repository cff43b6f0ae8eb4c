//! The way of a request through a node (`processCommand` and `call` in server.c).

use multiversion::multiversion;

use super::node::{Node, Refill, Running};
use super::state::Role;
use crate::command::{Framing, GroupId, Key, Read, Reply, Request};
use crate::expiration::StaleAccess;
use crate::measure::{Count, Stall};
use crate::units::{MICROSECOND, NEVER, Nanos};

/// Short runs of `items`, each with the next, whose keys are to be prefetched meanwhile. A prefetch
/// blocks while its address is translated, so they are issued together to overlap.
#[inline(always)]
pub(super) fn with_lookahead<T>(items: &[T]) -> impl Iterator<Item = (&[T], &[T])> {
    const RUN: usize = 16;
    let run = |start: usize| &items[start.min(items.len())..(start + RUN).min(items.len())];
    (0..items.len().div_ceil(RUN)).map(move |index| (run(index * RUN), run((index + 1) * RUN)))
}

/// Executes requests in order, loading their keys ahead of time.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))]
pub(super) fn serve(node: &mut Node, requests: &[Request]) {
    for (requests, later) in with_lookahead(requests) {
        node.store.keyspace.prefetch_all(later);
        node.strategies.eviction.prefetch(later);
        for request in requests {
            node.execute(request);
        }
    }
}

impl Node {
    /// Serves a request at the later of its arrival and the thread's next free moment.
    #[inline(always)]
    pub fn execute(&mut self, request: &Request) -> Reply {
        if request.framing >= Framing::SameCommand {
            return self.execute_dependent(request);
        }
        self.start_command(request, true)
    }

    /// Serves a request that depends on an earlier one.
    #[inline(never)]
    fn execute_dependent(&mut self, request: &Request) -> Reply {
        if !request.framing.is_guarded() {
            return self.continue_command(request);
        }
        if !self.passes_guard(request) {
            self.running = Running::NONE;
            return Reply::Nothing;
        }
        self.start_command(request, true)
    }

    /// Whether a client that has just read the key goes on to send this request.
    fn passes_guard(&mut self, request: &Request) -> bool {
        let Request { at, db, key, framing, .. } = *request;
        let cell = (key.hash >> 32) as usize % self.passed_guards.len();
        if framing != Framing::Then {
            let is_up =
                at.max(self.store.clock.now()) < self.store.clock.alarm() || self.prepare_for(at);
            let serves_stale = self.stale_access == StaleAccess::Serve;
            let place = self.store.keyspace.find(db, key);
            let is_present = place.is_some_and(|it| serves_stale || !self.store.is_stale(it));
            let passes = is_up && is_present == (framing == Framing::IfPresent);
            self.passed_guards[cell] = if passes { key.hash } else { u64::MAX };
        }
        self.passed_guards[cell] == key.hash
    }

    /// Serves the first key here of a command that another node has counted.
    pub fn execute_part(&mut self, request: &Request) -> Reply {
        self.start_command(request, false)
    }

    #[inline(always)]
    fn start_command(&mut self, request: &Request, is_counted: bool) -> Reply {
        let clock = &self.store.clock;
        let is_up = request.at.max(clock.now()) < clock.alarm() || self.prepare_for(request.at);
        self.store.stats.add(request.key.group, Count::Requests, is_counted.into());
        if !is_up {
            self.store.stats.add(request.key.group, Count::Unserved, is_counted.into());
            self.running = Running::NONE;
            return Reply::Unserved;
        }
        let wakes = request.at > self.store.clock.now() || request.framing == Framing::RoundTrip;
        self.store.arrival = request.at;
        self.store.clock.wait_until(request.at);
        self.store.read_clock();

        let began = self.begin_command();
        // A command that a client has split among nodes pays its overhead once.
        if is_counted {
            self.pay_overhead(wakes);
        }
        let (reply, follow_up) = self.dispatch(request);
        let work = self.end_command(request.key.group, began);
        let latency = if is_counted { self.record_latency(request.at) } else { NEVER };
        self.running = Running { began, work, latency };
        if let Some(read) = follow_up {
            self.follow_read(request, read);
        }
        reply
    }

    /// Serves a further key of the latest command. Nothing can come between the two.
    #[inline(always)]
    fn continue_command(&mut self, request: &Request) -> Reply {
        let Running { began, work, mut latency } = self.running;
        if began == NEVER {
            return Reply::Unserved;
        }
        if self.is_refused {
            return Reply::OutOfMemory;
        }
        let before = self.store.clock.now();
        self.store.spend_on_checks(1, 0);
        let (reply, follow_up) = self.dispatch(request);
        self.store.charge_share(request.key.group, before);
        let more = self.store.clock.now() - before;
        self.recorder.stalls[Stall::Command].observe(work + more, began);
        if latency != NEVER {
            latency =
                self.recorder.timeline.latency.raise(latency, latency + more).unwrap_or(NEVER);
        }
        self.running = Running { began, work: work + more, latency };
        if let Some(read) = follow_up {
            self.follow_read(request, read);
        }
        reply
    }

    #[inline(always)]
    fn follow_read(&mut self, request: &Request, read: &Read) {
        let now = self.store.clock.now();
        if read.backend_delay_us == 0 && self.role == Role::Primary {
            self.refill(now, request.db, request.key, read);
        } else {
            let refill = Refill { db: request.db, key: request.key, read: *read };
            self.defer(now + Nanos::from(read.backend_delay_us) * MICROSECOND, refill);
        }
    }

    /// Makes room for a command. Gives the time at which its own work began.
    #[inline(always)]
    fn begin_command(&mut self) -> Nanos {
        self.is_refused = false;
        self.out_of_memory = self.store.is_over_limit() && !self.perform_evictions();
        self.store.clock.now()
    }

    #[inline(always)]
    fn pay_overhead(&mut self, wakes: bool) {
        let costs = &self.store.settings.costs;
        self.store.clock.spend(costs.command_ns + costs.round_trip_ns * u64::from(wakes));
    }

    /// Gives the time that the command has held the thread for.
    #[inline(always)]
    fn end_command(&mut self, group: GroupId, began: Nanos) -> Nanos {
        self.store.charge_share(group, began);
        let work = self.store.clock.now() - began;
        self.recorder.stalls[Stall::Command].observe(work, began);
        work
    }

    #[inline(never)]
    pub fn defer(&mut self, arrival: Nanos, refill: Refill) {
        self.refills_asked += 1;
        self.refills.insert((arrival, self.refills_asked), refill);
        self.store.clock.wake_by(arrival);
    }

    /// Serves the write that follows `read`.
    #[inline(always)]
    pub fn refill(&mut self, arrival: Nanos, db: u16, key: Key, read: &Read) {
        self.store.stats.count(key.group, Count::Refills);
        let began = self.begin_command();
        self.pay_overhead(false);
        if self.out_of_memory {
            self.store.stats.count_rejection(key.group, began);
        } else {
            self.fill(db, key, (read.value, read.ttl));
        }
        self.end_command(key.group, began);
        self.record_latency(arrival);
    }

    #[inline(always)]
    fn record_latency(&mut self, arrival: Nanos) -> Nanos {
        let latency = self.store.clock.now() - arrival;
        self.recorder.timeline.latency.record(latency);
        latency
    }
}
