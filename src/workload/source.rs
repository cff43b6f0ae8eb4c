//! What all open-loop traffic has in common.

use crate::Result;
use crate::command::Request;
use crate::units::NEVER;

/// About how many requests a source makes at a time: enough to prefetch across, few enough to
/// stay in the processor's cache.
pub const BATCH: usize = 2048;

/// Requests in order of arrival.
pub trait RequestSource: Send {
    /// Appends some [`BATCH`] requests, or none once there are no more.
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()>;
}

/// Two sources as one. At one instant, the first's requests come first.
pub(crate) struct Blend<'a> {
    sources: [&'a mut dyn RequestSource; 2],
    /// What each has made, and how much of that has been passed on.
    made: [(Vec<Request>, usize); 2],
}

impl<'a> Blend<'a> {
    pub fn new(sources: [&'a mut dyn RequestSource; 2]) -> Self {
        Self { sources, made: Default::default() }
    }

    /// The requests that one source has ready; none only at its end.
    fn ready(&mut self, which: usize) -> Result<&[Request]> {
        let (made, passed) = &mut self.made[which];
        if *passed == made.len() {
            made.clear();
            *passed = 0;
            self.sources[which].fill(made)?;
        }
        Ok(&made[*passed..])
    }
}

impl RequestSource for Blend<'_> {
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
            self.made[which].1 += batch.len() - before;
        }
        Ok(())
    }
}
