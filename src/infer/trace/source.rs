//! Reads the trace, as often as the inference needs.

use super::calls::CallResolver;
use crate::Result;
use crate::command::{KeyHasher, Request};
use crate::units::UnixMillis;
use crate::workload::trace::{TraceOptions, TraceReader};
use crate::workload::{Input, Keying, RequestSource};

/// Bounds the time and memory that a long trace takes.
const MOST_REQUESTS: usize = 20_000_000;
pub(super) const SEED: u64 = 1;

/// A trace that can be played again and again.
pub(super) struct Trace<'a> {
    pub input: &'a Input,
    pub options: &'a TraceOptions,
    pub prefixes: &'a [String],
}

impl Trace<'_> {
    pub fn open(&self) -> Result<TraceReader> {
        let keying = Keying::new(KeyHasher::new(SEED, false), 0, self.prefixes, u16::MAX.into());
        TraceReader::open(self.input, self.options, keying, SEED, None)
    }

    /// Hands over its requests in batches, with its wall clock. Tells whether that was all of them.
    pub fn play(&self, mut take: impl FnMut(&mut [Request], UnixMillis)) -> Result<bool> {
        let (mut reader, mut batch, mut played) = (self.open()?, Vec::new(), 0);
        // A trace of strings alone needs none.
        let mut resolver = None;
        while played < MOST_REQUESTS {
            batch.clear();
            reader.fill(&mut batch)?;
            if batch.is_empty() {
                return Ok(true);
            }
            played += batch.len();
            let calls = reader.take_calls(&mut batch);
            if resolver.is_none() && !calls.is_empty() {
                resolver =
                    Some(CallResolver::new(SEED, self.prefixes.len() + 1, reader.started())?);
            }
            if let Some(resolver) = &mut resolver {
                resolver.resolve(&mut batch, calls.into());
            }
            take(&mut batch, reader.started());
        }
        Ok(false)
    }
}
