//! Counts the keys that a dump or a capture has in each cluster slot.

use super::dump::Dump;
use super::trace::{Replay, TraceOptions, TraceReader};
use super::{Input, Keying, RequestSource};
use crate::Result;
use crate::command::{KeyHasher, SLOTS};
use crate::units::{SECOND, UnixMillis};

/// How much of a capture is looked at.
const HEAD_BYTES: u64 = 16 << 20;

/// A count for each slot.
#[derive(Debug, Clone)]
pub(crate) struct SlotCounts(pub Vec<u64>);

/// What the start of one node's capture shows.
pub(crate) struct CaptureStart {
    pub slots: SlotCounts,
    /// None if it holds no request.
    pub began: Option<UnixMillis>,
    pub per_second: f64,
}

impl Default for SlotCounts {
    fn default() -> Self {
        Self(vec![0; SLOTS])
    }
}

impl SlotCounts {
    pub fn of_dump(dump: &Dump) -> Result<Self> {
        let mut counts = Self::default();
        dump.load(&keying(), false, |keys, saved| {
            let all = keys.iter().chain(saved.iter().map(|it| &it.stored));
            all.for_each(|stored| counts.0[stored.key.slot()] += 1);
        })?;
        Ok(counts)
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The part of the total in the slots that `is_chosen`.
    pub fn within(&self, is_chosen: impl Fn(usize) -> bool) -> u64 {
        self.0.iter().enumerate().filter(|(slot, _)| is_chosen(*slot)).map(|it| it.1).sum()
    }
}

impl CaptureStart {
    /// Stops quietly at a fault, which the run reports.
    pub fn of(input: &Input) -> Self {
        let mut start = Self { slots: SlotCounts::default(), began: None, per_second: 0.0 };
        let head = input.head(HEAD_BYTES, Default::default());
        let reader =
            TraceReader::open_for(&head, &TraceOptions::default(), keying(), Replay::default());
        let Some(mut reader) = reader.ok().filter(TraceReader::has_wall_clock) else {
            return start;
        };
        let (mut batch, mut requests) = (Vec::new(), 0);
        while reader.fill(&mut batch).is_ok()
            && let Some(last) = batch.last()
        {
            requests += batch.len();
            start.per_second = requests as f64 * SECOND as f64 / last.at.max(1) as f64;
            reader.take_calls(&mut batch);
            let keys = batch.drain(..).map(|request| request.key).filter(|key| key.hash != 0);
            keys.for_each(|key| start.slots.0[key.slot()] += 1);
        }
        Self { began: Some(reader.started()), ..start }
    }
}

fn keying() -> Keying {
    Keying::new(KeyHasher::new(0, true), 0, &[], u64::MAX)
}
