//! What all open-loop traffic has in common.

use crate::Result;
use crate::command::{Call, Request};
use crate::units::NEVER;

/// About how many requests a source makes at a time: enough to prefetch across, few enough to
/// stay in the processor's cache.
pub const BATCH: usize = 2048;

/// Requests in order of arrival.
pub trait RequestSource: Send {
    /// Appends some [`BATCH`] requests, or none once there are no more.
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()>;

    /// The calls that these requests, which it has made, refer to. From then on they refer to
    /// this list.
    fn take_calls(&mut self, _requests: &mut [Request]) -> Vec<Call> {
        Vec::new()
    }
}

/// Two sources as one. At one instant, the first's requests come first.
pub(crate) struct MergedSources<'a> {
    sources: [&'a mut dyn RequestSource; 2],
    /// Each one's latest batch, and how much of that has been passed on.
    buffers: [(Vec<Request>, usize); 2],
}

impl<'a> MergedSources<'a> {
    pub fn new(sources: [&'a mut dyn RequestSource; 2]) -> Self {
        Self { sources, buffers: Default::default() }
    }

    /// The requests that one source has ready; none only at its end.
    fn ready(&mut self, which: usize) -> Result<&[Request]> {
        let (batch, passed) = &mut self.buffers[which];
        if *passed == batch.len() {
            batch.clear();
            *passed = 0;
            self.sources[which].fill(batch)?;
        }
        Ok(&batch[*passed..])
    }
}

impl RequestSource for MergedSources<'_> {
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()> {
        let full = batch.len() + BATCH;
        while batch.len() < full {
            let next_at = |ready: &[Request]| ready.first().map_or(NEVER, |request| request.at);
            let (first, second) = (next_at(self.ready(0)?), next_at(self.ready(1)?));
            if first.min(second) == NEVER {
                break;
            }
            let (which, last) = if first <= second { (0, second) } else { (1, first - 1) };
            let before = batch.len();
            batch.extend(self.ready(which)?.iter().take_while(|request| request.at <= last));
            self.buffers[which].1 += batch.len() - before;
        }
        Ok(())
    }

    /// Only the second source may make calls.
    fn take_calls(&mut self, requests: &mut [Request]) -> Vec<Call> {
        self.sources[1].take_calls(requests)
    }
}
