//! One pass of a command over a whole key group.

use super::emitter::Emitter;
use super::request_builder::RequestBuilder;
use super::shared::SharedState;
use super::{Job, Synthetic};
use crate::command::{Framing, Request};
use crate::engine::Setup;
use crate::random::{Purpose, Random};
use crate::units::{NEVER, Nanos, SECOND};
use crate::workload::spec::Verb;

pub(super) struct JobRequests<'a> {
    workload: &'a Synthetic,
    job: &'a Job,
    builder: RequestBuilder<'a>,
    random: Random,
    /// The keys to visit, which are known once the pass starts.
    keys: Option<u64>,
    commands_sent: u64,
    next_at: Nanos,
}

impl<'a> JobRequests<'a> {
    pub fn new(workload: &'a Synthetic, job: &'a Job, number: usize, setup: &Setup) -> Self {
        Self {
            workload,
            job,
            builder: RequestBuilder::new(workload, &job.traffic, job.at, setup),
            random: Random::new(setup.seed, Purpose::Event, number),
            keys: None,
            commands_sent: 0,
            next_at: job.at,
        }
    }

    /// SCAN has a whole database to walk. Other commands without a key are sent once.
    fn keys_to_visit(&self, verb: Verb, shared: &SharedState) -> u64 {
        let keys = &self.builder.keys;
        match verb {
            Verb::Scan => (self.workload.groups.iter().zip(0..))
                .filter(|(group, _)| group.initial.db == keys.group.db)
                .map(|(_, id)| shared.new.total(id))
                .sum(),
            _ if verb.has_key() => shared.new.total(keys.id),
            _ => 1,
        }
    }
}

impl Emitter for JobRequests<'_> {
    fn next_at(&self) -> Nanos {
        self.next_at
    }

    fn emit(&mut self, _: Nanos, shared: &mut SharedState, batch: &mut Vec<Request>) -> Nanos {
        let traffic = &self.job.traffic;
        let verb = traffic.op.draw(&mut self.random);
        let keys = self.keys.unwrap_or_else(|| self.keys_to_visit(verb, shared));
        let step = if verb == Verb::Scan { traffic.batch_of(verb) } else { traffic.keys_of(verb) };
        let first = self.commands_sent * step;
        for nth in first..keys.min(first + traffic.keys_of(verb)) {
            let index = shared.new.index(self.builder.keys.id, nth);
            if !traffic.op.steps().is_empty() {
                self.builder.append_sequence((index, self.next_at), &mut self.random, batch);
                continue;
            }
            let request = self.builder.append((verb, index, self.next_at), &mut self.random, batch);
            if nth > first {
                request.framing = Framing::SameCommand;
            }
        }
        self.keys = Some(keys);
        self.commands_sent += 1;
        let seconds = traffic.rate.map_or(0.0, |rate| self.commands_sent as f64 / rate.0);
        let next_at = self.job.at.saturating_add((seconds * SECOND as f64) as Nanos);
        self.next_at = if first + step < keys { next_at } else { NEVER };
        self.next_at
    }
}
