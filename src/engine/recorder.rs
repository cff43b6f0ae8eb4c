//! Records a node's figures: at each sample, each second, and the ends of the warm-up and the run.
//!
//! What is recorded for an instant includes all work that begins at that instant. Recording takes
//! no simulated time, and does not wake the server.

use std::ops::Range;

use enum_map::EnumMap;

use super::Setup;
use super::node::{Node, Role};
use super::timeline::Timeline;
use crate::measure::{Count, Counts, Peak, Sample, SparseHistogram, Stall, add_counts};
use crate::stats::{GroupStats, Stale};
use crate::units::{NEVER, Nanos, SECOND};

/// What peaked within one second. The primaries' seconds are added up to find their joint peaks.
#[derive(Debug, Clone, Default)]
pub(super) struct Second {
    pub began: Nanos,
    pub all: GroupSecond,
    pub groups: Vec<GroupSecond>,
    pub deadlines_passed: u64,
    pub used_memory: u64,
    pub lazyfree_bytes: u64,
}

/// The part of that which each key group has too.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct GroupSecond {
    pub misses: u64,
    pub stale_keys: u64,
    pub stale_bytes: u64,
}

impl Second {
    pub fn add(&mut self, other: &Self) {
        let pairs = self.groups.iter_mut().zip(&other.groups);
        for (sum, more) in pairs.chain([(&mut self.all, &other.all)]) {
            sum.misses += more.misses;
            sum.stale_keys += more.stale_keys;
            sum.stale_bytes += more.stale_bytes;
        }
        self.deadlines_passed += other.deadlines_passed;
        self.used_memory += other.used_memory;
        self.lazyfree_bytes += other.lazyfree_bytes;
    }
}

impl GroupSecond {
    fn take_peaks(&mut self, stale: &mut Stale) {
        self.stale_keys = stale.keys.take_recent_peak();
        self.stale_bytes = stale.bytes.take_recent_peak();
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct MissRate {
    counted: u64,
    pub peak: u64,
}

/// What has been measured since the warm-up.
#[derive(Default)]
pub(super) struct Measured {
    pub server_before: Counts,
    pub latency: SparseHistogram,
    pub misses_per_second: u64,
    pub misses_by_group: Vec<MissRate>,
    pub wave: Peak,
    pub used_memory: u64,
    pub lazyfree_bytes: u64,
    /// Empty without a warm-up.
    pub groups_before: Vec<Counts>,
}

pub(super) struct Recorder {
    pub timeline: Timeline,
    pub stalls: EnumMap<Stall, Peak>,
    latest_stalls: EnumMap<Stall, Range<Nanos>>,
    pub latest_cycle: Range<Nanos>,
    pub measured: Measured,
    pub warmup: Nanos,
    pub end: Nanos,
    /// The arrival of the first request that the end cut off.
    pub first_cut_off: Option<Nanos>,
    /// The next instant to record. That must be done before any later work begins.
    pub next_record: Nanos,
    next_second: Nanos,
    warming_up: bool,
    ended: bool,
    deadlines_counted: u64,
    /// The measured seconds that have yet to be collected, on the primaries of a cluster.
    seconds: Option<Vec<Second>>,
    seconds_taken: usize,
}

impl Recorder {
    pub fn new(setup: &Setup, role: Role) -> Self {
        Self {
            timeline: Timeline::new(setup.duration, setup.sample_every),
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

    /// Whether the run ended before its warm-up did, so that nothing was measured.
    pub fn is_warming_up(&self) -> bool {
        self.warming_up
    }
}

impl Node {
    /// Records all instants before work that begins at `start`. False once the run has ended.
    pub(super) fn record_until(&mut self, start: Nanos) -> bool {
        while !self.recorder.ended {
            let recorder = &self.recorder;
            // Seconds and the warm-up end just before their instant, which belongs to what follows.
            let warmed_up = if recorder.warming_up { recorder.warmup - 1 } else { NEVER };
            let (sample, second, end) =
                (recorder.timeline.next_sample(), recorder.next_second - 1, recorder.end);
            let at = sample.min(second).min(warmed_up).min(end);
            self.recorder.next_record = at;
            if at >= start {
                return true;
            }
            self.store.clock.wait_until(at);
            self.store.read_clock();
            self.store.stats.report_exact_counts(&self.store.memory.shapes.exact);
            if at == second || at == end || at == warmed_up {
                self.close_second(at);
                self.recorder.next_second += if at == second { SECOND } else { 0 };
            }
            if at == warmed_up {
                self.end_warmup();
            }
            if at == sample || at == end {
                self.take_sample(at);
            }
            self.recorder.ended = at == end;
        }
        false
    }

    /// The server's counts so far, less the part of a stall that lies after `at`.
    pub(super) fn server_counts(&self, at: Nanos) -> Counts {
        let mut counts = self.store.stats.server;
        counts[Count::BusyNanos] = at.saturating_sub(self.store.clock.idle());
        let Recorder { latest_stalls, latest_cycle, .. } = &self.recorder;
        for (count, span) in [
            (Count::ExpireNanos, &latest_stalls[Stall::Expiry]),
            (Count::CycleNanos, latest_cycle),
            (Count::EvictNanos, &latest_stalls[Stall::Eviction]),
        ] {
            counts[count] =
                counts[count].saturating_sub(span.end.saturating_sub(at.max(span.start)));
        }
        counts
    }

    fn take_sample(&mut self, at: Nanos) {
        let mut totals = self.server_counts(at);
        self.store.stats.groups.iter().for_each(|group| add_counts(&mut totals, &group.counts));
        let latency = self.recorder.timeline.cut_latency();
        self.recorder.measured.latency.merge(&latency);
        let (levels, stale_estimate) =
            (self.store.levels(), self.strategies.expiration.stale_estimate());
        self.recorder.timeline.push(Sample {
            at,
            levels,
            stale_estimate,
            totals,
            ..Sample::default()
        });
    }

    fn close_second(&mut self, at: Nanos) {
        let (store, recorder) = (&mut self.store, &mut self.recorder);
        let log = recorder.seconds.as_mut().filter(|_| !recorder.warming_up);
        let logged_groups = if log.is_some() { store.stats.groups.len() } else { 0 };
        let (used_memory, lazyfree_bytes) = store.memory.take_peaks();
        let passed = store.stats.stale.passed;
        let mut second = Second {
            began: at / SECOND * SECOND,
            all: GroupSecond::default(),
            groups: vec![GroupSecond::default(); logged_groups],
            deadlines_passed: passed - std::mem::replace(&mut recorder.deadlines_counted, passed),
            used_memory,
            lazyfree_bytes,
        };
        let measured = &mut recorder.measured;
        if std::mem::take(&mut store.stats.has_new_misses) {
            // The counts of exact keys reach their reported groups in shares.
            let reported = store.stats.groups.iter().take(store.memory.shapes.exact.first.into());
            let groups = measured.misses_by_group.iter_mut().zip(reported);
            for (id, (rate, group)) in groups.enumerate() {
                let new = group.counts[Count::Misses] - rate.counted;
                *rate = MissRate { counted: rate.counted + new, peak: rate.peak.max(new) };
                second.all.misses += new;
                if let Some(of_group) = second.groups.get_mut(id) {
                    of_group.misses = new;
                }
            }
        }
        measured.misses_per_second = measured.misses_per_second.max(second.all.misses);
        measured.wave.observe(second.deadlines_passed, second.began);
        measured.used_memory = measured.used_memory.max(used_memory);
        measured.lazyfree_bytes = measured.lazyfree_bytes.max(lazyfree_bytes);
        if let Some(log) = log {
            second.all.take_peaks(&mut store.stats.stale.total);
            let groups = second.groups.iter_mut().zip(store.stats.stale.groups_mut());
            groups.for_each(|(of_group, stale)| of_group.take_peaks(stale));
            log.push(second);
        }
    }

    fn end_warmup(&mut self) {
        let groups = &mut self.store.stats.groups;
        for group in groups.iter_mut() {
            *group = GroupStats { counts: group.counts, ..GroupStats::default() };
        }
        let unmeasured =
            |group: &GroupStats| MissRate { counted: group.counts[Count::Misses], peak: 0 };
        self.recorder.measured = Measured {
            groups_before: groups.iter().map(|group| group.counts).collect(),
            misses_by_group: groups.iter().map(unmeasured).collect(),
            server_before: self.server_counts(self.recorder.warmup),
            ..Measured::default()
        };
        self.recorder.timeline.cut_latency();
        self.recorder.stalls = EnumMap::default();
        self.recorder.warming_up = false;
        self.store.stats.stale.measure_from(self.store.clock.now());
    }
}
