//! The keys and requests of one sample, over all of the input or its start.

use std::sync::{Arc, OnceLock};

use super::tally::{ColdReads, Tally};
use crate::Result;
use crate::command::{Call, Command, Framing, Key, NextUses, NextUsesBuilder, Request};
use crate::engine::{NestedSamples, Popularity, Position, only_reads};
use crate::measure::Measurements;
use crate::study::feed::Batch;
use crate::units::{Nanos, UnixMillis};

/// The positions of a point's keys and requests.
pub(super) struct Positions {
    pub samples: NestedSamples,
    /// The point's own `scale`. Its synthetic groups, which come first, are made at that scale.
    pub scale: u64,
    pub synthetic_groups: usize,
}

impl Positions {
    /// How many keys of the full workload this one of the input stands for.
    #[inline]
    fn weight(&self, key: Key) -> u64 {
        if usize::from(key.group) < self.synthetic_groups { self.scale } else { 1 }
    }

    #[inline]
    fn adjusted(&self, position: Position, key: Key) -> Position {
        match self.weight(key) {
            1 => position,
            weight => position.within(weight),
        }
    }
}

/// Some of the keys of the input, with their requests.
#[derive(Default)]
pub(super) struct Excerpt {
    /// It has one key in this many.
    pub scale: u64,
    /// Whether it has only the warm and hot ones among those.
    pub is_popular_only: bool,
    /// Whether it ends before the input does.
    pub is_start: bool,
    pub warmup: Nanos,
    /// The wall clock at time zero.
    pub started: UnixMillis,
    /// The keys of time zero.
    pub stored: Batch,
    pub traffic: Batch,
    /// The calls of `traffic`, until it is [closed](Self::close).
    calls: Vec<Call>,
    /// The input that it stands for, at full size.
    pub all: Tally,
    /// What it has of that.
    pub kept: Tally,
    cold_reads: ColdReads,
    /// By what share it has more reads of cold keys than it should, and of warm ones.
    cold_excess: f64,
    pub warm_excess: f64,
    /// The requests that it would have at any scale.
    unsampled: usize,
    /// Whether it has a key of the latest command.
    has_command: bool,
    next_uses: OnceLock<Result<Arc<NextUses>>>,
}

impl Excerpt {
    pub fn new(scale: u64, warmup: Nanos) -> Self {
        Self { scale, warmup, ..Self::default() }
    }

    /// Its keys of time zero and its requests, as far as a sparser sample would have fewer.
    pub fn size(&self) -> usize {
        self.stored.keys.len() + self.stored.saved.len() + self.traffic.requests.len()
            - self.unsampled
    }

    /// Takes its share of the next batch of the input.
    pub fn add(&mut self, batch: &Batch, positions: &Positions) {
        let (scale, is_popular_only) = (self.scale, self.is_popular_only);
        let holds = |it: Position| {
            it.is_in(scale)
                && (!is_popular_only || it.popularity != Popularity::Cold || it == Position::IN_ALL)
        };
        let holds_key = |key| holds(positions.adjusted(positions.samples.of_key(key), key));
        self.stored.keys.extend(batch.keys.iter().filter(|it| holds_key(it.key)));
        self.stored.saved.extend(batch.saved.iter().filter(|it| holds_key(it.stored.key)).cloned());
        for request in &batch.requests {
            let position = positions.samples.of_request(request, &batch.calls);
            let is_read = request.at >= self.warmup && only_reads(request, &batch.calls);
            let begins = request.framing != Framing::SameCommand;
            let weight = positions.weight(request.key);
            self.all.commands += weight * u64::from(begins);
            self.all.reads_by[position.popularity] += weight * u64::from(is_read);
            let is_cold = position.popularity == Popularity::Cold;
            self.cold_reads.add(position, u64::from(is_read & is_cold));
            self.all.splits += weight * u64::from(positions.samples.splits(request, &batch.calls));
            self.has_command &= !begins;
            if holds(positions.adjusted(position, request.key)) {
                self.kept.reads_by[position.popularity] += u64::from(is_read);
                self.unsampled += usize::from(position == Position::IN_ALL);
                self.push(*request, &batch.calls);
            }
        }
    }

    /// Takes a request of the batch that has these `calls`.
    fn push(&mut self, mut request: Request, calls: &[Call]) {
        if !std::mem::replace(&mut self.has_command, true) {
            self.kept.commands += 1;
            // The first key that the sample has of a command begins it, so that eviction runs.
            if request.framing == Framing::SameCommand {
                request.framing = Framing::Pipelined;
            }
        }
        if let Command::Call(index) = &mut request.command {
            self.calls.push(calls[*index as usize].clone());
            *index = self.calls.len() as u32 - 1;
        }
        self.traffic.requests.push(request);
    }

    /// Makes it ready to be replayed or thinned.
    pub fn close(&mut self, positions: &Positions) {
        if positions.scale == 1 && !self.is_popular_only {
            self.cold_excess = self.cold_reads.excess(self.scale);
        }
        self.traffic.calls = std::mem::take(&mut self.calls).into();
    }

    /// The same span of the input at a scale that is a multiple of its own. It is still open.
    pub fn thinned(&self, scale: u64, is_popular_only: bool, positions: &Positions) -> Self {
        let mut thinned =
            Self { is_popular_only, is_start: self.is_start, ..Self::new(scale, self.warmup) };
        thinned.add(&self.stored, positions);
        thinned.add(&self.traffic, positions);
        Self {
            all: self.all,
            cold_reads: self.cold_reads.clone(),
            started: self.started,
            ..thinned
        }
    }

    /// The future of its requests, which all replays share.
    pub fn next_uses(&self) -> Result<Arc<NextUses>> {
        let link = || {
            let mut builder = NextUsesBuilder::default();
            builder.add(&self.traffic.requests, &self.traffic.calls)?;
            Ok(Arc::new(builder.finish()))
        };
        self.next_uses.get_or_init(link).clone()
    }

    /// Its reads of warm keys, against its fair share of them.
    pub fn warm_ratio(&self) -> f64 {
        let [kept, all] = [self.kept, self.all].map(|it| it.reads_by[Popularity::Warm]);
        (kept * self.scale).max(1) as f64 / all.max(1) as f64
    }

    /// The share of all reads that miss, if the keys that it stands for do as its own did.
    pub fn miss_ratio(&self, measured: &Measurements) -> f64 {
        let Some(hit_rate) = measured.summary.get("hit_rate") else { return 0.0 };
        if self.scale == 1 && !self.is_popular_only {
            return 1.0 - hit_rate;
        }
        let reads = (self.kept.reads() * self.scale) as f64 / self.all.reads().max(1) as f64;
        let miss_ratio = (1.0 - hit_rate) * reads;
        // Reads beyond its fair share bring misses with them, and the colder keys miss first.
        let cold = miss_ratio.min(self.all.share_of(Popularity::Cold));
        let warm = (miss_ratio - cold).min(self.all.share_of(Popularity::Warm));
        miss_ratio - cold * self.cold_excess - warm * self.warm_excess
    }
}
