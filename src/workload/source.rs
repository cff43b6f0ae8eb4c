//! What all open-loop traffic has in common.

use crate::Result;
use crate::command::Request;

/// About how many requests a source makes at a time: enough to prefetch across, few enough to
/// stay in the processor's cache.
pub const BATCH: usize = 2048;

/// Requests in order of arrival.
pub trait RequestSource: Send {
    /// Appends some [`BATCH`] requests, or none once there are no more.
    fn fill(&mut self, batch: &mut Vec<Request>) -> Result<()>;
}
