//! Merges all open-loop streams and jobs in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::Synthetic;
use super::emitter::Emitter;
use super::job::JobRequests;
use super::locks::Locks;
use super::shared::SharedState;
use super::stream::OpenLoopStream;
use crate::Result;
use crate::command::Request;
use crate::engine::Setup;
use crate::units::{NEVER, Nanos};
use crate::workload::{BATCH, RequestSource};

/// The requests that do not depend on the server. At one instant, jobs come before traffic.
pub struct OpenLoop<'a> {
    emitters: Vec<Box<dyn Emitter + 'a>>,
    /// The arrival time and index of the emitter that is due next. `waiting` has the others.
    first: (Nanos, usize),
    waiting: BinaryHeap<Reverse<(Nanos, usize)>>,
    shared: SharedState,
    end: Nanos,
}

impl Synthetic {
    /// The requests of all jobs, and of all traffic that has a rate.
    pub fn open_loop<'a>(&'a self, setup: &'a Setup) -> OpenLoop<'a> {
        OpenLoop::new(self, setup)
    }
}

impl<'a> OpenLoop<'a> {
    fn new(workload: &'a Synthetic, setup: &'a Setup) -> Self {
        let mut emitters: Vec<Box<dyn Emitter>> = Vec::new();
        for (number, job) in workload.jobs.iter().enumerate() {
            emitters.push(Box::new(JobRequests::new(workload, job, number, setup)));
        }
        for stream in workload.traffic.iter().filter(|stream| stream.initial.clients.is_none()) {
            let open_loop = OpenLoopStream::new(workload, stream, setup);
            emitters.push(match stream.initial.lock {
                Some(_) => Box::new(Locks::new(open_loop, stream, setup)),
                None => Box::new(open_loop),
            });
        }
        let mut waiting: BinaryHeap<_> =
            emitters.iter().map(|it| it.next_at()).zip(0..).map(Reverse).collect();
        let first = waiting.pop().map_or((NEVER, 0), |Reverse(first)| first);
        Self {
            emitters,
            first,
            waiting,
            shared: SharedState::new(workload, false),
            end: workload.end,
        }
    }
}

impl RequestSource for OpenLoop<'_> {
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()> {
        let full = batch.len() + BATCH;
        while self.first.0 < self.end && batch.len() < full {
            let second = self.waiting.peek_mut();
            let before = second.as_ref().map_or(self.end, |second| second.0.0.min(self.end));
            self.first.0 = self.emitters[self.first.1].emit(before, &mut self.shared, batch);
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
