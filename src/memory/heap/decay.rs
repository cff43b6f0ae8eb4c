//! Pages that are free but still resident, which jemalloc gives back over ten seconds (decay.c).

use std::collections::VecDeque;

use crate::units::{Nanos, SECOND};

const DECAY_TIME: Nanos = 10 * SECOND;
/// Pages that come free within this decay together.
const EPOCH: Nanos = SECOND / 4;

#[derive(Debug, Default)]
pub(super) struct DirtyPages {
    pub bytes: u64,
    /// When pages came free, and their bytes.
    backlog: VecDeque<(Nanos, u64)>,
}

impl DirtyPages {
    /// Follows the active bytes from `before` to `after`. Their decay starts at `from`.
    pub fn follow(&mut self, before: u64, after: u64, from: Nanos) {
        // New slabs are made of dirty pages first.
        self.bytes = (self.bytes + before).saturating_sub(after);
        match self.backlog.back_mut() {
            _ if after >= before => {}
            Some((latest, bytes)) if from < *latest + EPOCH => *bytes += before - after,
            _ => self.backlog.push_back((from, before - after)),
        }
    }

    pub fn decay(&mut self, now: Nanos) {
        while self.backlog.pop_front_if(|(from, _)| now >= *from + DECAY_TIME).is_some() {}
        let kept = self.backlog.iter().rev().map(|&(from, bytes)| {
            let age = now.saturating_sub(from) as f64 / DECAY_TIME as f64;
            bytes as f64 * (1.0 - age * age * age * (10.0 + age * (6.0 * age - 15.0)))
        });
        let mut limit = 0.0;
        for bytes in kept {
            limit += bytes;
            if limit >= self.bytes as f64 {
                break;
            }
        }
        self.bytes = self.bytes.min(limit as u64);
        if self.bytes == 0 {
            self.backlog.clear();
        }
    }
}
