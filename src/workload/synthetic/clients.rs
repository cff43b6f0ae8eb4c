//! Closed-loop clients, which send a pipeline, wait for its replies and send the next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Synthetic;
use super::shared::SharedState;
use super::stream::TrafficStream;
use crate::Result;
use crate::command::{Framing, Request};
use crate::engine::Setup;
use crate::units::{NEVER, Nanos};

/// The clients of all closed-loop traffic.
pub struct Clients<'a> {
    /// Each stream, and when it stops.
    streams: Vec<(TrafficStream<'a>, Nanos)>,
    /// When each client's next pipeline arrives, and the position of its stream.
    arrivals: BinaryHeap<Reverse<(Nanos, usize)>>,
    shared: SharedState,
    pipeline: Vec<Request>,
}

impl Synthetic {
    /// The clients of all traffic that waits for replies.
    pub fn closed_loop<'a>(&'a self, setup: &'a Setup) -> Clients<'a> {
        Clients::new(self, setup)
    }
}

impl<'a> Clients<'a> {
    fn new(workload: &'a Synthetic, setup: &'a Setup) -> Self {
        let (mut streams, mut arrivals) = (Vec::new(), BinaryHeap::new());
        for timeline in &workload.traffic {
            let traffic = &timeline.initial;
            let end = traffic.until.map_or(NEVER, |until| until.0).min(workload.end);
            if let Some(clients) = traffic.clients.filter(|_| traffic.from.0 < end) {
                arrivals.extend((0..clients.0).map(|_| Reverse((traffic.from.0, streams.len()))));
                streams.push((TrafficStream::new(workload, timeline, setup), end));
            }
        }
        Self { streams, arrivals, shared: SharedState::new(workload, true), pipeline: Vec::new() }
    }

    /// When the next pipeline arrives, or [`NEVER`].
    #[inline]
    pub fn next_at(&self) -> Nanos {
        self.arrivals.peek().map_or(NEVER, |Reverse((at, _))| *at)
    }

    /// Sends that pipeline to `serve`, which says when the last reply left the server.
    pub fn send(&mut self, serve: impl FnOnce(&[Request]) -> Result<Nanos>) -> Result<()> {
        let Some(Reverse((at, position))) = self.arrivals.pop() else { return Ok(()) };
        let (stream, end) = &mut self.streams[position];
        self.pipeline.clear();
        for _ in 0..stream.traffic().depth() {
            stream.send(at, &mut self.shared, &mut self.pipeline);
        }
        self.pipeline[0].framing = Framing::RoundTrip;
        let answered_at = serve(&self.pipeline)?;
        let next_at = answered_at.saturating_add(stream.traffic().network_time()).max(at + 1);
        if next_at < *end {
            self.arrivals.push(Reverse((next_at, position)));
        }
        Ok(())
    }
}
