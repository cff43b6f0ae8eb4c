//! The background thread that frees big values (lazyfree.c).

use std::collections::VecDeque;

use crate::units::{NEVER, Nanos};

/// A value that takes no more effort than this is quicker to free than to hand over.
pub(crate) const LAZYFREE_THRESHOLD: u64 = 64;

#[derive(Debug, Default)]
pub(crate) struct FreeingThread {
    /// When each job will be done, and the bytes that it frees.
    jobs: VecDeque<(Nanos, u64)>,
    pub pending_bytes: u64,
}

impl FreeingThread {
    pub fn hand_over(&mut self, now: Nanos, bytes: u64, work: Nanos) {
        // Jobs are collected only while bytes are pending, so one without any would stay for ever.
        if bytes == 0 {
            return;
        }
        let start = self.jobs.back().map_or(now, |&(done, _)| done.max(now));
        self.jobs.push_back((start + work, bytes));
        self.pending_bytes += bytes;
    }

    pub fn next_done(&self) -> Nanos {
        self.jobs.front().map_or(NEVER, |&(done, _)| done)
    }

    /// The bytes that have been freed since the last call.
    pub fn collect(&mut self, now: Nanos) -> u64 {
        let before = self.pending_bytes;
        while let Some((_, bytes)) = self.jobs.pop_front_if(|(done, _)| *done <= now) {
            self.pending_bytes -= bytes;
        }
        before - self.pending_bytes
    }
}
