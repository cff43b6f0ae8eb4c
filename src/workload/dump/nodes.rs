//! The dumps of a cluster's primaries, as one.

use std::sync::Arc;

use super::stats::DumpStats;
use super::{Dump, members};
use crate::command::{SLOTS, slot_of_name};
use crate::units::Unit;
use crate::workload::Input;

impl Dump {
    /// The keys of all `dumps`, of which there are several. Its time is that of the first to be
    /// written, or of the last if `takes_last_time`. Deadlines are absolute, so no key is lost.
    pub(crate) fn joined(dumps: &[Arc<Self>], takes_last_time: bool) -> Self {
        let mut stats = DumpStats::default();
        dumps.iter().for_each(|dump| stats.add_all(&dump.stats));
        let times = dumps.iter().filter_map(|dump| dump.written);
        let member_budget = members::BUDGET / dumps.len() as u64;
        Self {
            written: if takes_last_time { times.max() } else { times.min() },
            used_memory: dumps
                .iter()
                .try_fold(0, |sum, it| Some(it.used_memory?.saturating_add(sum))),
            databases: stats.databases(),
            input: Input::joined(dumps.iter().map(|dump| dump.input.clone()).collect(), "dumps"),
            stats,
            remarks: Vec::new(),
            parts: dumps.iter().map(|dump| Self { member_budget, ..Self::clone(dump) }).collect(),
            ..Self::clone(&dumps[0])
        }
    }

    /// The dump of each primary.
    pub(crate) fn parts(&self) -> &[Self] {
        if self.parts.is_empty() { std::slice::from_ref(self) } else { &self.parts }
    }

    /// The number of its keys.
    pub(crate) fn keys(&self) -> u64 {
        self.databases.iter().map(|(_, keys)| keys).sum()
    }

    /// A line for each primary's dump, and its remarks.
    pub(super) fn describe_parts(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (part, number) in self.parts.iter().zip(1..) {
            let later = part.written.zip(self.written).map_or(0, |(own, zero)| own - zero);
            let apart = Unit::Millis.show(later.unsigned_abs() as f64);
            let when = match later {
                0 => String::new(),
                1.. => format!(", written {apart} after the run's start"),
                ..0 => format!(", written {apart} before the run's start"),
            };
            lines.push(format!("primary-{number} is {}{when}", part.input));
            lines.extend(part.remarks.iter().map(|remark| format!("{}: {remark}", part.input)));
        }
        lines
    }
}

/// Tells from the first names of a dump whether it has only a part of the slots.
#[derive(Default)]
pub(super) struct SlotCoverage {
    slots: Vec<u16>,
}

impl SlotCoverage {
    const NAMES: usize = 2000;

    /// Names with a hash tag may share a few slots on any server.
    #[inline]
    pub fn add(&mut self, name: &[u8]) {
        if self.slots.len() < Self::NAMES && !name.contains(&b'{') {
            self.slots.push(slot_of_name(name));
        }
    }

    /// Whether a quarter of the slots in a row are empty, which is no chance with so many names.
    pub fn leaves_a_gap(mut self) -> bool {
        self.slots.sort_unstable();
        let wrapped = self.slots.first().map(|first| first + SLOTS as u16);
        let next = self.slots.iter().copied().skip(1).chain(wrapped);
        let mut gaps = self.slots.iter().zip(next).map(|(slot, next)| usize::from(next - slot));
        self.slots.len() >= Self::NAMES / 2 && gaps.any(|gap| gap >= SLOTS / 4)
    }
}
