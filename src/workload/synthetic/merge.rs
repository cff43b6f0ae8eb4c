//! Merges all open-loop streams and jobs in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::Synthetic;
use super::job::Pass;
use super::locks::Locks;
use super::stream::Paced;
use crate::Result;
use crate::command::{GroupId, Request};
use crate::engine::Setup;
use crate::random::Random;
use crate::units::{NEVER, Nanos};
use crate::workload::spec::Pick;
use crate::workload::{BATCH, RequestSource};

/// Something that sends requests at instants of its own.
pub(super) trait Emitter: Send {
    /// When its next command arrives, or [`NEVER`].
    fn next_at(&self) -> Nanos;

    /// Appends that command, and perhaps more that arrive before `before`. Gives the new `next_at`.
    fn emit(&mut self, before: Nanos, new: &mut NewKeys, batch: &mut Vec<Request>) -> Nanos;
}

/// The requests that do not depend on the server. At one instant, jobs come before traffic.
pub struct OpenLoop<'a> {
    emitters: Vec<Box<dyn Emitter + 'a>>,
    /// The next arrival and the position of the emitter whose turn it is, and of the others.
    first: (Nanos, usize),
    waiting: BinaryHeap<Reverse<(Nanos, usize)>>,
    new: NewKeys,
    end: Nanos,
}

impl<'a> OpenLoop<'a> {
    pub(super) fn new(workload: &'a Synthetic, setup: &'a Setup) -> Self {
        let mut emitters: Vec<Box<dyn Emitter>> = Vec::new();
        for (number, job) in workload.jobs.iter().enumerate() {
            emitters.push(Box::new(Pass::new(workload, job, number, setup)));
        }
        for stream in workload.traffic.iter().filter(|stream| stream.initial.clients.is_none()) {
            let paced = Paced::new(workload, stream, setup);
            emitters.push(match stream.initial.lock {
                Some(_) => Box::new(Locks::new(paced, stream, setup)),
                None => Box::new(paced),
            });
        }
        let mut waiting: BinaryHeap<_> =
            emitters.iter().map(|it| it.next_at()).zip(0..).map(Reverse).collect();
        let first = waiting.pop().map_or((NEVER, 0), |Reverse(first)| first);
        Self { emitters, first, waiting, new: NewKeys::new(workload, false), end: workload.end }
    }
}

impl RequestSource for OpenLoop<'_> {
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()> {
        let full = batch.len() + BATCH;
        while self.first.0 < self.end && batch.len() < full {
            let second = self.waiting.peek_mut();
            let before = second.as_ref().map_or(self.end, |second| second.0.0.min(self.end));
            self.first.0 = self.emitters[self.first.1].emit(before, &mut self.new, batch);
            if let Some(mut second) = second.filter(|second| second.0 < self.first) {
                std::mem::swap(&mut second.0, &mut self.first);
                if second.0.0 == NEVER {
                    PeekMut::pop(second);
                }
            }
        }
        Ok(())
    }
}

/// Hands out the indexes of each group's new keys, which follow its `count`.
///
/// Where closed-loop clients make new keys too, they take every other index, so that the server's
/// pace cannot change the open-loop requests.
pub(super) struct NewKeys(Vec<Lane>);

struct Lane {
    count: u64,
    made: u64,
    stride: u64,
    offset: u64,
}

impl NewKeys {
    pub fn new(workload: &Synthetic, closed_loop: bool) -> Self {
        let lane = |count| Lane { count, made: 0, stride: 1, offset: u64::from(closed_loop) };
        let mut lanes: Vec<_> = workload.groups.iter().map(|it| lane(it.initial.size())).collect();
        for traffic in workload.traffic.iter().flat_map(|stream| stream.versions()) {
            if traffic.clients.is_some() && traffic.pick == Pick::New {
                lanes[usize::from(workload.group_of(traffic))].stride = 2;
            }
        }
        Self(lanes)
    }

    /// The number of keys that the group has had so far.
    #[inline]
    pub fn total(&self, group: GroupId) -> u64 {
        let lane = &self.0[usize::from(group)];
        lane.count + lane.made
    }

    /// The index of the group's `nth` key in order of age.
    #[inline]
    pub fn index(&self, group: GroupId, nth: u64) -> u64 {
        let lane = &self.0[usize::from(group)];
        nth.checked_sub(lane.count).map_or(nth, |new| lane.count + new * lane.stride + lane.offset)
    }

    #[inline]
    pub fn make(&mut self, group: GroupId) -> u64 {
        self.0[usize::from(group)].made += 1;
        self.index(group, self.total(group) - 1)
    }

    #[inline]
    pub fn recent(&self, group: GroupId, among: u64, random: &mut Random) -> u64 {
        let total = self.total(group);
        self.index(group, total.saturating_sub(1 + random.below(among.min(total))))
    }
}
