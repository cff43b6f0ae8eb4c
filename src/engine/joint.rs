//! Adds up what the nodes record as the run goes, so that many need not each keep a history.

use std::collections::VecDeque;

use super::replication::ReplicaSet;
use super::state::{GroupSecond, Second};
use crate::measure::{Deadlines, MOST_NODE_SERIES, Peak, Sample, Totals};
use crate::memory::MemoryPeaks;
use crate::units::{Nanos, SECOND};

/// The primaries need not peak together, so their peaks are added up second by second.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct JointPeaks {
    misses: u64,
    stale_keys: u64,
    stale_bytes: Peak,
    data_bytes: u64,
    wave: Peak,
}

impl JointPeaks {
    fn observe(&mut self, of: &GroupSecond, second: &Second) {
        self.misses = self.misses.max(of.misses);
        self.data_bytes = self.data_bytes.max(of.data_bytes);
        self.stale_keys = self.stale_keys.max(of.stale_keys);
        self.stale_bytes.observe(of.stale_bytes, second.began);
        self.wave.observe(of.deadlines_passed, second.began);
    }

    fn apply(&self, totals: &mut Totals) {
        totals.misses_per_second_peak = self.misses;
        totals.data_bytes_peak = self.data_bytes;
        totals.stale_keys_peak = totals.stale_keys_peak.and(Some(self.stale_keys));
        totals.stale_bytes_peak = totals.stale_bytes_peak.and(Some(self.stale_bytes));
        totals.wave = totals.wave.and(Some(self.wave));
    }
}

/// The samples and peaks of all nodes together.
#[derive(Default)]
pub(super) struct ClusterTotals {
    pub samples: Vec<Sample>,
    /// Those of each primary, in a cluster that is small enough.
    pub node_samples: Vec<Vec<Sample>>,
    /// The seconds that some primaries have yet to finish, each with the number that have.
    open_seconds: VecDeque<(Second, usize)>,
    closed_seconds: usize,
    primaries: usize,
    all: JointPeaks,
    groups: Vec<JointPeaks>,
    deadlines: Deadlines,
    memory: MemoryPeaks,
}

impl ClusterTotals {
    pub fn new(primaries: usize, groups: usize) -> Self {
        let kept = if (2..=MOST_NODE_SERIES).contains(&primaries) { primaries } else { 0 };
        Self {
            primaries,
            node_samples: vec![Vec::new(); kept],
            groups: vec![JointPeaks::default(); groups],
            ..Self::default()
        }
    }

    /// Takes over what the nodes have recorded since the last call.
    pub fn collect_all(&mut self, sets: &mut [ReplicaSet]) {
        sets.iter_mut().enumerate().for_each(|(position, set)| self.collect(position, set));
    }

    /// The same for the set at this position.
    pub fn collect(&mut self, position: usize, set: &mut ReplicaSet) {
        for (index, sample) in set.primary.recorder.take_samples() {
            self.add_sample(index, &sample);
            self.node_samples
                .get_mut(position)
                .into_iter()
                .for_each(|own| own.push(sample.clone()));
        }
        for replica in &mut set.replicas {
            for (index, sample) in replica.recorder.take_samples() {
                let sample = Sample {
                    at: sample.at,
                    replica_stale_bytes: Some(sample.levels.stale_bytes),
                    ..Sample::default()
                };
                self.add_sample(index, &sample);
            }
        }
        for (index, second) in set.primary.recorder.take_seconds() {
            match self.open_seconds.get_mut(index - self.closed_seconds) {
                Some((sum, primaries)) => {
                    sum.add(&second);
                    *primaries += 1;
                }
                None => self.open_seconds.push_back((second, 1)),
            }
        }
        while let Some((second, _)) = self.open_seconds.pop_front_if(|it| it.1 == self.primaries) {
            self.close(&second);
        }
    }

    fn add_sample(&mut self, index: usize, sample: &Sample) {
        match self.samples.get_mut(index) {
            Some(sum) => sum.add(sample),
            None => self.samples.push(sample.clone()),
        }
    }

    fn close(&mut self, second: &Second) {
        self.closed_seconds += 1;
        self.all.observe(&second.all, second);
        for (peaks, of_group) in self.groups.iter_mut().zip(&second.groups) {
            peaks.observe(of_group, second);
        }
        self.deadlines.add(second.began / SECOND, second.all.deadlines_passed);
        self.memory = self.memory.max(second.memory);
    }

    /// Gives the totals of a cluster their joint peaks. Those of one primary are exact as they are.
    pub fn apply_peaks(&self, whole: &mut Totals, groups: &mut [Totals], warmup: Nanos) {
        if self.primaries > 1 {
            self.all.apply(whole);
            self.groups.iter().zip(groups).for_each(|(peaks, totals)| peaks.apply(totals));
            whole.shared_deadline =
                self.deadlines.worst_wave(warmup / SECOND..=u64::MAX).unwrap_or_default();
            whole.used_memory_peak = self.memory.used;
            whole.resident_peak = self.memory.resident.into();
            (whole.data_bytes_peak, whole.lazyfree_bytes_peak) =
                (self.memory.data, self.memory.lazyfree);
        }
    }
}
