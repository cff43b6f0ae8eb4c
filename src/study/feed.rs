//! Makes the keys and requests of a point, once for all runs that get the same ones.

use std::sync::Arc;

use crate::Result;
use crate::command::{Call, Request};
use crate::engine::{SavedKey, Setup, StoredKey};
use crate::scenario::Point;
use crate::workload::forecast::Traffic;
use crate::workload::{BATCH, MergedSources, RequestSource, SendBatch, WhatIf};

/// Some of a run's input: either keys that exist at time zero, which come first, or requests.
#[derive(Clone, Default)]
pub(super) struct Batch {
    pub keys: Vec<StoredKey>,
    /// More keys, which come with their members.
    pub saved: Vec<SavedKey>,
    pub requests: Vec<Request>,
    /// The calls that the requests refer to.
    pub calls: Arc<[Call]>,
}

impl Batch {
    fn clear(&mut self) -> &mut Self {
        self.keys.clear();
        self.saved.clear();
        self.requests.clear();
        self
    }
}

/// All input of one point under one seed that does not depend on the servers' replies.
pub(crate) struct Feed<'a> {
    /// The point's setup under that seed, with the trace's time zero.
    pub setup: Setup,
    pub(super) point: &'a Point,
    trace: Option<Traffic>,
    what_if: WhatIf,
    batch: Batch,
}

impl<'a> Feed<'a> {
    pub fn open(point: &'a Point, seed: u64) -> Result<Self> {
        let mut setup = point.setup_with(seed);
        let trace = point.recorded.open_traffic(&setup)?;
        setup.started = trace.as_ref().map_or(setup.started, Traffic::started);
        let what_if = WhatIf::new(&point.recorded.what_ifs, seed, setup.started);
        Ok(Self { setup, point, trace, what_if, batch: Batch::default() })
    }

    /// Whether two points of a scenario have the same feed under any one seed.
    pub(super) fn is_same_for(one: &Point, other: &Point) -> bool {
        let used = |Setup { started, duration, scale, topology, settings, .. }: &Setup| {
            (*started, *duration, *scale, topology.is_cluster(), settings.databases)
        };
        used(&one.setup) == used(&other.setup)
            && one.recorded.reads_like(&other.recorded)
            && one.workload == other.workload
    }

    /// Sends all keys, then all requests.
    pub(super) fn send_all(&mut self, send: SendBatch<Batch>) -> Result<()> {
        self.send_recorded_keys(send)?;
        let Self { setup, point, trace, what_if, batch } = self;
        let mut preloaded = point.workload.preloaded(setup);
        loop {
            batch.clear().keys.extend(preloaded.by_ref().take(BATCH));
            what_if.apply_to_keys(&mut batch.keys);
            if batch.keys.is_empty() {
                break;
            } else if !send(batch) {
                return Ok(());
            }
        }
        let mut synthetic = point.workload.open_loop(setup);
        match trace.as_mut().map(Traffic::source) {
            None => send_requests(&mut synthetic, what_if, batch, send),
            Some(trace) if point.workload.is_quiet() => send_requests(trace, what_if, batch, send),
            Some(trace) => send_requests(
                &mut MergedSources::new([&mut synthetic, trace]),
                what_if,
                batch,
                send,
            ),
        }
    }

    /// Sends only the dump's keys and the trace's requests.
    pub(super) fn send_recorded(&mut self, send: SendBatch<Batch>) -> Result<()> {
        self.send_recorded_keys(send)?;
        self.trace.as_mut().map_or(Ok(()), |trace| {
            send_requests(trace.source(), &mut self.what_if, &mut self.batch, send)
        })
    }

    /// A block of lines each on what was understood of the dump and the trace, once they are sent.
    pub(super) fn describe(&self) -> Vec<String> {
        let of_dump = self.point.recorded.dump.as_ref().map(|it| it.describe());
        let blocks = [of_dump, self.trace.as_ref().map(Traffic::describe)].into_iter().flatten();
        blocks.filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n  ")).collect()
    }

    /// Sends the dump's keys, then those that the trace implies.
    fn send_recorded_keys(&mut self, send: SendBatch<Batch>) -> Result<()> {
        let (recorded, mut numbers) = (&self.point.recorded, 0..);
        if let Some(dump) = &recorded.dump {
            dump.load(&recorded.keying(&self.setup), self.trace.is_some(), |keys, saved| {
                self.batch.clear().keys.extend_from_slice(keys);
                self.batch.saved = saved;
                let Batch { keys, saved, .. } = &mut self.batch;
                if let Some(application) = &recorded.application {
                    let mut complete = |key: &mut _| {
                        numbers.next().is_none_or(|nth| application.complete(nth, key))
                    };
                    keys.retain_mut(&mut complete);
                    saved.retain_mut(|key| complete(&mut key.stored));
                }
                let stored = saved.iter_mut().map(|key| &mut key.stored);
                self.what_if.apply_to_keys(keys.iter_mut().chain(stored));
                send(&mut self.batch);
            })?;
        }
        for keys in recorded.inferred_keys(&self.setup).chunks(BATCH) {
            self.batch.clear().keys.extend_from_slice(keys);
            self.what_if.apply_to_keys(&mut self.batch.keys);
            send(&mut self.batch);
        }
        Ok(())
    }
}

fn send_requests(
    source: &mut dyn RequestSource,
    what_if: &mut WhatIf,
    batch: &mut Batch,
    send: SendBatch<Batch>,
) -> Result<()> {
    loop {
        source.fill(&mut batch.clear().requests)?;
        let mut calls = source.take_calls(&mut batch.requests);
        what_if.apply(&mut batch.requests, &mut calls);
        batch.calls = calls.into();
        if batch.requests.is_empty() || !send(batch) {
            return Ok(());
        }
    }
}
