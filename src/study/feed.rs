//! Makes the keys and requests of a point, once for all runs that get the same ones.

use std::sync::Arc;

use crate::Result;
use crate::command::{Call, Request};
use crate::engine::{SavedKey, Setup, StoredKey};
use crate::scenario::Point;
use crate::workload::trace::TraceReader;
use crate::workload::{BATCH, MergedSources, RequestSource, SendBatch};

/// Some of a run's input: either keys that exist at time zero, which come first, or requests.
#[derive(Default)]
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
    trace: Option<TraceReader>,
    batch: Batch,
}

impl<'a> Feed<'a> {
    pub fn open(point: &'a Point, seed: u64) -> Result<Self> {
        let mut setup = point.setup_with(seed);
        let trace = point.recorded.open_trace(&setup)?;
        setup.started = trace.as_ref().map_or(setup.started, TraceReader::started);
        Ok(Self { setup, point, trace, batch: Batch::default() })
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
        self.send_dump(send)?;
        let Self { setup, point, trace, batch } = self;
        let mut preloaded = point.workload.preloaded(setup);
        loop {
            batch.clear().keys.extend(preloaded.by_ref().take(BATCH));
            if batch.keys.is_empty() {
                break;
            } else if !send(batch) {
                return Ok(());
            }
        }
        let mut synthetic = point.workload.open_loop(setup);
        match trace {
            None => send_requests(&mut synthetic, batch, send),
            Some(trace) if point.workload.is_quiet() => send_requests(trace, batch, send),
            Some(trace) => {
                send_requests(&mut MergedSources::new([&mut synthetic, trace]), batch, send)
            }
        }
    }

    /// Sends only the dump's keys and the trace's requests.
    pub(super) fn send_recorded(&mut self, send: SendBatch<Batch>) -> Result<()> {
        self.send_dump(send)?;
        self.trace.as_mut().map_or(Ok(()), |trace| send_requests(trace, &mut self.batch, send))
    }

    /// What was understood of the trace, once it has been sent.
    pub(super) fn describe_trace(&self) -> Vec<String> {
        self.trace.as_ref().map(TraceReader::describe).unwrap_or_default()
    }

    fn send_dump(&mut self, send: SendBatch<Batch>) -> Result<()> {
        let Some(dump) = &self.point.recorded.dump else { return Ok(()) };
        dump.load(&self.point.recorded.keying(&self.setup), self.trace.is_some(), |keys, saved| {
            self.batch.clear().keys.extend_from_slice(keys);
            self.batch.saved = saved;
            send(&mut self.batch);
        })
    }
}

fn send_requests(
    source: &mut impl RequestSource,
    batch: &mut Batch,
    send: SendBatch<Batch>,
) -> Result<()> {
    loop {
        source.fill(&mut batch.clear().requests)?;
        batch.calls = source.take_calls(&mut batch.requests).into();
        if batch.requests.is_empty() || !send(batch) {
            return Ok(());
        }
    }
}
