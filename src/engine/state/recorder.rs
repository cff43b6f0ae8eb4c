//! What a node has recorded, and when it records next.

use std::ops::Range;

use enum_map::EnumMap;

use super::role::Role;
use crate::engine::setup::Setup;
use crate::engine::timeline::Timeline;
use crate::measure::{Counts, Deadlines, History, Peak, Sample, SparseHistogram, Stall};
use crate::memory::MemoryPeaks;
use crate::stats::Stale;
use crate::units::{NEVER, Nanos, SECOND};

/// What peaked within one second. The primaries' seconds are added up to find their joint peaks.
#[derive(Debug, Clone, Default)]
pub struct Second {
    pub began: Nanos,
    pub all: GroupSecond,
    pub groups: Vec<GroupSecond>,
    pub memory: MemoryPeaks,
}

/// The part of that which each key group has too.
#[derive(Debug, Clone, Copy, Default)]
pub struct GroupSecond {
    pub misses: u64,
    pub deadlines_passed: u64,
    pub stale_keys: u64,
    pub stale_bytes: u64,
    pub data_bytes: u64,
}

impl Second {
    pub fn add(&mut self, other: &Self) {
        let pairs = self.groups.iter_mut().zip(&other.groups);
        for (sum, more) in pairs.chain([(&mut self.all, &other.all)]) {
            sum.misses += more.misses;
            sum.deadlines_passed += more.deadlines_passed;
            sum.stale_keys += more.stale_keys;
            sum.stale_bytes += more.stale_bytes;
            sum.data_bytes += more.data_bytes;
        }
        self.memory.add(other.memory);
    }
}

impl GroupSecond {
    pub fn take_peaks(&mut self, stale: &mut Stale) {
        self.stale_keys = stale.keys.take_recent_peak();
        self.stale_bytes = stale.bytes.take_recent_peak();
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct MissRate {
    pub counted: u64,
    pub peak: u64,
}

/// What has been measured since the warm-up.
#[derive(Default)]
pub struct Measured {
    pub server_before: Counts,
    pub latency: SparseHistogram,
    pub misses_per_second: u64,
    pub misses_by_group: Vec<MissRate>,
    pub wave: Peak,
    /// For the groups that are followed. Empty until a deadline has passed.
    pub wave_by_group: Vec<Peak>,
    pub deadlines: Deadlines,
    pub history: History,
    pub memory: MemoryPeaks,
    /// Empty until the first second has been closed.
    pub data_bytes_by_group: Vec<u64>,
    /// Empty without a warm-up.
    pub groups_before: Vec<Counts>,
}

pub struct Recorder {
    pub timeline: Timeline,
    /// The checkpoints to come, the next one last, and the samples of those that have passed.
    pub checkpoints_due: Vec<Nanos>,
    pub checkpoints: Vec<Sample>,
    pub stalls: EnumMap<Stall, Peak>,
    pub latest_stalls: EnumMap<Stall, Range<Nanos>>,
    pub latest_cycle: Range<Nanos>,
    pub measured: Measured,
    pub warmup: Nanos,
    pub end: Nanos,
    /// The arrival of the first request that the end cut off.
    pub first_cut_off: Option<Nanos>,
    /// The next instant to record. That must be done before any later work begins.
    pub next_record: Nanos,
    pub next_second: Nanos,
    pub warming_up: bool,
    pub ended: bool,
    pub deadlines_counted: u64,
    /// The measured seconds that have yet to be collected, on the primaries of a cluster.
    pub seconds: Option<Vec<Second>>,
    pub seconds_taken: usize,
}

impl Recorder {
    pub fn new(setup: &Setup, role: Role) -> Self {
        Self {
            timeline: Timeline::new(setup.duration, setup.sample_every),
            checkpoints_due: setup.checkpoints.iter().rev().copied().collect(),
            checkpoints: Vec::new(),
            stalls: EnumMap::default(),
            latest_stalls: EnumMap::default(),
            latest_cycle: 0..0,
            measured: Measured {
                misses_by_group: vec![MissRate::default(); setup.groups.len()],
                ..Measured::default()
            },
            warmup: setup.warmup,
            end: setup.duration.unwrap_or(NEVER),
            first_cut_off: None,
            next_record: 0,
            next_second: SECOND,
            warming_up: setup.warmup > 0,
            ended: false,
            deadlines_counted: 0,
            seconds: (setup.topology.is_cluster() && role == Role::Primary).then(Vec::new),
            seconds_taken: 0,
        }
    }

    /// Work that follows straight on from work of the same kind is one stall to a client.
    #[inline]
    pub fn note_stall(&mut self, cause: Stall, span: Range<Nanos>) {
        if span.is_empty() {
            return;
        }
        let latest = &mut self.latest_stalls[cause];
        *latest = if latest.end == span.start { latest.start..span.end } else { span };
        self.stalls[cause].observe(latest.end - latest.start, latest.start);
    }

    /// The samples since the last call, each with its number.
    pub fn take_samples(&mut self) -> impl Iterator<Item = (usize, Sample)> {
        self.timeline.take(self.ended)
    }

    /// The same for the seconds.
    pub fn take_seconds(&mut self) -> impl Iterator<Item = (usize, Second)> {
        let (first, seconds) = (self.seconds_taken, self.seconds.as_mut().map(std::mem::take));
        self.seconds_taken += seconds.as_ref().map_or(0, Vec::len);
        (first..).zip(seconds.into_iter().flatten())
    }

    pub fn note_unserved(&mut self, arrival: Nanos) {
        self.first_cut_off.get_or_insert(arrival);
    }

    pub fn end_at(&mut self, end: Nanos) {
        (self.end, self.next_record) = (end, self.next_record.min(end));
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether the warm-up is unfinished. If so at the end of the run, nothing was measured.
    pub fn is_warming_up(&self) -> bool {
        self.warming_up
    }
}
