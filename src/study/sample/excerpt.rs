//! The keys and requests of one sample, over all of the input or its start.

use crate::command::{Call, Command, Framing, Key, Request};
use crate::engine::{NestedSamples, Position, only_reads};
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

/// Counts of requests. Those of reads leave out the warm-up.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub commands: u64,
    pub reads: u64,
    pub hot_reads: u64,
    /// Commands that join keys which a sample may not hold together.
    pub splits: u64,
}

/// Some of the keys of the input, with their requests.
#[derive(Default)]
pub(super) struct Excerpt {
    /// It has one key in this many.
    pub scale: u64,
    /// Whether it has only the hot ones among those.
    pub is_hot_only: bool,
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
    /// The requests that it would have at any scale.
    unsampled: usize,
    /// Whether it has a key of the latest command.
    has_command: bool,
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
        let (scale, is_hot_only) = (self.scale, self.is_hot_only);
        let holds =
            |it: Position| it.is_in(scale) && (!is_hot_only || it.is_hot || it == Position::IN_ALL);
        let holds_key = |key| holds(positions.adjusted(positions.samples.of_key(key), key));
        self.stored.keys.extend(batch.keys.iter().filter(|it| holds_key(it.key)));
        self.stored.saved.extend(batch.saved.iter().filter(|it| holds_key(it.stored.key)).cloned());
        for request in &batch.requests {
            let position = positions.samples.of_request(request, &batch.calls);
            let is_read = request.at >= self.warmup && only_reads(request, &batch.calls);
            let begins = request.framing != Framing::SameCommand;
            let weight = positions.weight(request.key);
            self.all.commands += weight * u64::from(begins);
            self.all.reads += weight * u64::from(is_read);
            self.all.hot_reads += weight * u64::from(is_read & position.is_hot);
            self.all.splits += weight * u64::from(positions.samples.splits(request, &batch.calls));
            self.has_command &= !begins;
            if holds(positions.adjusted(position, request.key)) {
                self.kept.reads += u64::from(is_read);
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
    pub fn close(&mut self) {
        self.traffic.calls = std::mem::take(&mut self.calls).into();
    }

    /// The same span of the input at a scale that is a multiple of its own. It is still open.
    pub fn thinned(&self, scale: u64, is_hot_only: bool, positions: &Positions) -> Self {
        let mut thinned =
            Self { is_hot_only, is_start: self.is_start, ..Self::new(scale, self.warmup) };
        thinned.add(&self.stored, positions);
        thinned.add(&self.traffic, positions);
        Self { all: self.all, started: self.started, ..thinned }
    }

    /// The share of all reads that miss, if the keys that it stands for do as its own did.
    pub fn miss_ratio(&self, measured: &Measurements) -> f64 {
        let Some(hit_rate) = measured.summary.get("hit_rate") else { return 0.0 };
        // Closed-loop clients add reads that are in no tally, and rule out a sample.
        let share = match self.all.reads {
            0 => 1.0,
            all => (self.kept.reads * self.scale) as f64 / all as f64,
        };
        (1.0 - hit_rate) * share
    }
}
