//! Locks that are taken with SET NX, renewed with PEXPIRE and released with DEL.
//!
//! The clients keep their own record of who holds what, as if the server answered at once. So an
//! attempt on a held lock is a lone SET NX, and the requests do not depend on the server.

use std::collections::{BTreeMap, HashSet};

use super::TimeVarying;
use super::emitter::Emitter;
use super::shared::SharedState;
use super::stream::{OpenLoopStream, RandomStream};
use crate::command::{Command, Request, Ttl, TtlCondition};
use crate::engine::Setup;
use crate::random::Random;
use crate::units::{MILLISECOND, NEVER, Nanos};
use crate::workload::spec::Traffic;

pub(super) struct Locks<'a> {
    attempts: OpenLoopStream<'a>,
    random: Random,
    /// The hashes of the locks that are held.
    held: HashSet<u64>,
    /// Their holders, by the time of their next step and the lock's hash.
    holders: BTreeMap<(Nanos, u64), Holder>,
}

struct Holder {
    taken_by: Request,
    ttl_ms: i64,
    renew_every: Nanos,
    renewed_at: Nanos,
    done_at: Nanos,
    dies: bool,
}

enum LockStep {
    Renew,
    Release,
    Expire,
}

impl Holder {
    fn next_step(&self) -> (Nanos, LockStep) {
        // A key lives through the millisecond of its deadline.
        let expires_at = (self.renewed_at / MILLISECOND + self.ttl_ms as Nanos + 1) * MILLISECOND;
        let renews_at = self.renewed_at.saturating_add(self.renew_every);
        if renews_at < self.done_at.min(expires_at) {
            (renews_at, LockStep::Renew)
        } else if self.done_at < expires_at && !self.dies {
            (self.done_at, LockStep::Release)
        } else {
            (expires_at, LockStep::Expire)
        }
    }
}

impl<'a> Locks<'a> {
    pub fn new(attempts: OpenLoopStream<'a>, stream: &TimeVarying<Traffic>, setup: &Setup) -> Self {
        let random = RandomStream::Locks.of(stream, setup);
        Self { attempts, random, held: HashSet::new(), holders: BTreeMap::new() }
    }

    fn attempt(&mut self, request: Request) {
        if let Command::Set { ttl: Ttl::In(ttl_ms), .. } = request.command
            && let Some(lock) = &self.attempts.stream.traffic().lock
            && self.held.insert(request.key.hash)
        {
            let holder = Holder {
                taken_by: request,
                ttl_ms,
                renew_every: lock.renew_every.map_or(NEVER, |span| span.0),
                renewed_at: request.at,
                done_at: request.at + lock.hold.draw(|| self.random.bits()),
                dies: self.random.fraction() < lock.abandon.0,
            };
            self.schedule(holder);
        }
    }

    fn schedule(&mut self, holder: Holder) {
        self.holders.insert((holder.next_step().0, holder.taken_by.key.hash), holder);
    }

    fn step(&mut self, holder: Holder) -> Option<Request> {
        let (at, step) = holder.next_step();
        let request = |command| Request { at, command, ..holder.taken_by };
        if let LockStep::Renew = step {
            let ttl = Ttl::In(holder.ttl_ms);
            let renewal = request(Command::Expire { ttl, only_if: TtlCondition::default() });
            self.schedule(Holder { renewed_at: at, ..holder });
            return Some(renewal);
        }
        self.held.remove(&{ holder.taken_by.key.hash });
        matches!(step, LockStep::Release).then(|| request(Command::Del))
    }
}

impl Emitter for Locks<'_> {
    fn next_at(&self) -> Nanos {
        let next_step = self.holders.first_key_value().map_or(NEVER, |(&(at, _), _)| at);
        next_step.min(self.attempts.next_at())
    }

    fn emit(&mut self, _: Nanos, shared: &mut SharedState, batch: &mut Vec<Request>) -> Nanos {
        let next_attempt = self.attempts.next_at();
        if let Some(due) = self.holders.first_entry().filter(|it| it.key().0 <= next_attempt) {
            let holder = due.remove();
            batch.extend(self.step(holder));
        } else {
            self.attempts.emit(0, shared, batch);
            self.attempt(batch[batch.len() - 1]);
        }
        self.next_at()
    }
}
