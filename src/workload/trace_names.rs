//! Samples the names at the start of a trace.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::keying::NameObserver;
use super::patterns::NameSample;
use super::trace::{Replay, TraceOptions, TraceReader};
use super::{Input, Keying, RequestSource};
use crate::engine::Setup;
use crate::units::{MILLISECOND, Nanos, UnixMillis};

const MOST_NAMES: usize = 200_000;
/// A row may stand for a million requests, and need not have a name.
const MOST_REQUESTS: usize = 20_000_000;
const MOST_BYTES: u64 = 64 << 20;
/// If the first bytes hold this many requests and no word, the keys are numbers or hashes.
const FIRST_BYTES: u64 = 512 << 10;
const FIRST_REQUESTS: usize = 2000;

/// The names at the start of a trace.
#[derive(Debug, Default)]
pub(crate) struct TraceNames {
    pub sample: NameSample,
    /// When they were sent, if the trace has a wall clock.
    pub sent: Option<RangeInclusive<UnixMillis>>,
    requests: usize,
}

impl TraceNames {
    /// Those of the options that say how to read a trace, without those that change it.
    pub fn options_to_read(options: &TraceOptions) -> TraceOptions {
        let TraceOptions { format, columns, delimiter, header, time_unit, .. } = options.clone();
        TraceOptions { format, columns, delimiter, header, time_unit, ..TraceOptions::default() }
    }

    /// Reads the start of `input`, which stays to be read again. It stops quietly at a fault, which
    /// the run reports. A capture that is still being written is not awaited past `duration`.
    pub fn sample(input: &Input, options: &TraceOptions, duration: Option<Nanos>) -> Self {
        let duration = duration.filter(|_| input.size().is_none());
        let first = Self::within(FIRST_BYTES, input, options, duration);
        if first.requests >= FIRST_REQUESTS && !first.sample.has_words() {
            return Self::default();
        }
        Self::within(MOST_BYTES, input, options, duration)
    }

    fn within(bytes: u64, input: &Input, options: &TraceOptions, duration: Option<Nanos>) -> Self {
        let seen = Arc::new(Mutex::new((NameSample::default(), 0)));
        let is_enough = Arc::new(AtomicBool::new(false));
        let head = input.head(bytes, is_enough.clone());
        let observed = seen.clone();
        let keying = Keying::observed_by(NameObserver(Arc::new(move |name| {
            let (sample, names) = &mut *observed.lock().unwrap_or_else(PoisonError::into_inner);
            sample.add(name);
            *names += 1;
            is_enough.store(*names >= MOST_NAMES, Ordering::Relaxed);
        })));
        let mut names = Self::default();
        let replay = Replay { duration, ..Replay::default() };
        if let Ok(mut reader) = TraceReader::open_for(&head, options, keying, replay) {
            let (mut batch, mut last) = (Vec::new(), 0);
            while names.requests < MOST_REQUESTS
                && reader.fill(&mut batch).is_ok()
                && let Some(request) = batch.last()
            {
                (names.requests, last) = (names.requests + batch.len(), request.at);
                reader.take_calls(&mut batch);
                batch.clear();
            }
            let started = Some(reader.started()).filter(|&it| it != Setup::MIDNIGHT);
            names.sent = started.map(|it| it..=it + (last / MILLISECOND) as UnixMillis);
        }
        names.sample = std::mem::take(&mut seen.lock().unwrap_or_else(PoisonError::into_inner).0);
        names
    }
}
