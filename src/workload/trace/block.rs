//! Requests that were read together, kept in the form in which they are handed to a run.

use super::summary::SentCommand;
use crate::command::Request;
use crate::units::Nanos;

/// Consecutive requests of a trace. What is known of their rows is kept beside them, so that
/// ordering and pacing need not read or move the requests themselves.
#[derive(Default)]
pub(super) struct RequestBlock {
    pub requests: Vec<Request>,
    /// The number of each request's line or record.
    pub places: Vec<u64>,
    /// One for each request, or none at all if the format has no such details.
    pub details: Vec<RowDetails>,
    /// Each run of requests with one time: that time, and how many they are. Filled in by
    /// [`index_times`](Self::index_times).
    pub times: Vec<(Nanos, usize)>,
}

/// What a row says beyond its request.
#[derive(Clone, Copy, Default)]
pub(super) struct RowDetails {
    /// The size in the row, for a refill.
    pub size: Option<u32>,
    /// The command to count once the request is played.
    pub command: Option<SentCommand>,
}

/// One request of a block, with what is known of its row.
#[derive(Clone, Copy)]
pub(super) struct RowRequest {
    pub request: Request,
    pub place: u64,
    pub details: RowDetails,
}

impl RequestBlock {
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    #[inline(always)]
    pub fn push(&mut self, entry: RowRequest) {
        self.requests.push(entry.request);
        self.places.push(entry.place);
        self.details.push(entry.details);
    }

    pub fn entries(&self) -> impl Iterator<Item = RowRequest> {
        self.requests.iter().zip(&self.places).enumerate().map(|(index, (&request, &place))| {
            RowRequest {
                request,
                place,
                details: self.details.get(index).copied().unwrap_or_default(),
            }
        })
    }

    pub fn index_times(&mut self) {
        let runs = self.requests.chunk_by(|one, next| one.at == next.at);
        self.times.extend(runs.map(|run| (run[0].at, run.len())));
    }

    pub fn first_time(&self) -> Nanos {
        self.times.first().map_or(0, |&(at, _)| at)
    }

    pub fn last_time(&self) -> Nanos {
        self.times.last().map_or(0, |&(at, _)| at)
    }

    pub fn truncate(&mut self, length: usize) {
        self.requests.truncate(length);
        self.places.truncate(length);
        self.details.truncate(length);
        self.times.clear();
    }
}

impl From<&[RowRequest]> for RequestBlock {
    fn from(entries: &[RowRequest]) -> Self {
        let mut block = Self::default();
        entries.iter().for_each(|&entry| block.push(entry));
        block.index_times();
        block
    }
}
