//! Records a node's figures: at each sample, each second, and the ends of the warm-up and the run.
//!
//! What is recorded for an instant includes all work that begins at that instant. Recording takes
//! no simulated time, and does not wake the server.

use enum_map::EnumMap;

use super::node::Node;
use super::state::{GroupSecond, Measured, MissRate, Recorder, Second};
use crate::measure::{Count, Counts, Peak, Sample, Stall, add_counts};
use crate::memory::MemoryPeaks;
use crate::stats::GroupStats;
use crate::units::{NEVER, Nanos, SECOND};

impl Node {
    /// Records all instants before work that begins at `start`. False once the run has ended.
    pub(super) fn record_until(&mut self, start: Nanos) -> bool {
        while !self.recorder.ended {
            let recorder = &self.recorder;
            // Seconds and the warm-up end just before their instant, which belongs to what follows.
            let warmed_up = if recorder.warming_up { recorder.warmup - 1 } else { NEVER };
            let (sample, second, end) =
                (recorder.timeline.next_sample(), recorder.next_second - 1, recorder.end);
            let checkpoint = recorder.checkpoints_due.last().copied().unwrap_or(NEVER);
            let at = sample.min(second).min(warmed_up).min(checkpoint).min(end);
            self.recorder.next_record = at;
            if at >= start {
                return true;
            }
            self.store.clock.wait_until(at);
            self.store.read_clock();
            // A sample reads the heap as it was last measured, so that sampling cannot change it.
            if at == 0 || at == second || at == end || at == warmed_up {
                self.store.measure_heap();
            }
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
            if self.recorder.checkpoints_due.pop_if(|due| *due == at).is_some() {
                let sample = self.sample(at);
                self.recorder.checkpoints.push(sample);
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

    fn sample(&mut self, at: Nanos) -> Sample {
        let mut totals = self.server_counts(at);
        self.store.stats.groups.iter().for_each(|group| add_counts(&mut totals, &group.counts));
        let (levels, stale_estimate) =
            (self.store.levels(), self.strategies.expiration.stale_estimate());
        Sample { at, levels, stale_estimate, totals, ..Sample::default() }
    }

    fn take_sample(&mut self, at: Nanos) {
        let latency = self.recorder.timeline.cut_latency();
        self.recorder.measured.latency.merge(&latency);
        let sample = self.sample(at);
        self.recorder.timeline.push(sample);
    }

    fn close_second(&mut self, at: Nanos) {
        let (store, recorder) = (&mut self.store, &mut self.recorder);
        let log = recorder.seconds.as_mut().filter(|_| !recorder.warming_up);
        let logged_groups = if log.is_some() { store.stats.groups.len() } else { 0 };
        store.count_commands_in_heap();
        let memory = MemoryPeaks { resident: store.heap.take_peak(), ..store.memory.take_peaks() };
        let passed = store.stats.stale.passed;
        let deadlines_passed = passed - std::mem::replace(&mut recorder.deadlines_counted, passed);
        let mut second = Second {
            began: at / SECOND * SECOND,
            all: GroupSecond { deadlines_passed, ..GroupSecond::default() },
            groups: vec![GroupSecond::default(); logged_groups],
            memory,
        };
        let measured = &mut recorder.measured;
        if std::mem::take(&mut store.stats.has_new_misses) {
            // Skips the groups of exact keys, whose counts `report_exact_counts` moves to the
            // others.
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
        if deadlines_passed > 0 {
            measured.wave.observe(deadlines_passed, second.began);
            measured.deadlines.add(at / SECOND, deadlines_passed);
            for (id, stale) in store.stats.stale.groups_mut().enumerate() {
                let passed = std::mem::take(&mut stale.newly_passed);
                if id == measured.wave_by_group.len() {
                    measured.wave_by_group.push(Peak::default());
                }
                measured.wave_by_group[id].observe(passed, second.began);
                if let Some(of_group) = second.groups.get_mut(id) {
                    of_group.deadlines_passed = passed;
                }
            }
        }
        if at + 1 == recorder.next_second {
            measured.history.offer(store.stats.memory.amounts());
        }
        measured.memory = measured.memory.max(memory);
        let by_group = &mut measured.data_bytes_by_group;
        if store.stats.memory.has_changed || by_group.is_empty() || log.is_some() {
            let peaks = store.stats.memory.take_peaks(memory.data);
            by_group.resize(peaks.len(), 0);
            by_group
                .iter_mut()
                .zip(&peaks)
                .for_each(|(highest, &peak)| *highest = peak.max(*highest));
            second
                .groups
                .iter_mut()
                .zip(peaks)
                .for_each(|(of_group, peak)| of_group.data_bytes = peak);
        }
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
