//! State that all streams of one run share: Zipf tables, and the counts of new keys.

use std::collections::HashMap;
use std::sync::Arc;

use super::Synthetic;
use crate::command::GroupId;
use crate::random::{Random, Zipf};
use crate::workload::spec::Pick;

pub(super) struct SharedState {
    pub new: NewKeys,
    /// By the number of ranks and the bits of the exponent.
    zipf_tables: HashMap<(u64, u64), Arc<Zipf>>,
}

impl SharedState {
    pub fn new(workload: &Synthetic, closed_loop: bool) -> Self {
        Self { new: NewKeys::new(workload, closed_loop), zipf_tables: HashMap::new() }
    }

    /// One table for all streams that pick alike, so that it stays in the processor's cache.
    #[cold]
    pub fn zipf_table(&mut self, ranks: u64, alpha: f64) -> Arc<Zipf> {
        let zipf_table = self.zipf_tables.entry((ranks, alpha.to_bits()));
        zipf_table.or_insert_with(|| Zipf::new(ranks, alpha).into()).clone()
    }
}

/// Hands out the indexes of each group's new keys, which follow its `count`.
///
/// Where closed-loop clients make new keys too, they take every other index, so that the server's
/// pace cannot change the open-loop requests.
pub(super) struct NewKeys(Vec<NewKeyCounter>);

struct NewKeyCounter {
    count: u64,
    made: u64,
    stride: u64,
    offset: u64,
}

impl NewKeys {
    fn new(workload: &Synthetic, closed_loop: bool) -> Self {
        let counter =
            |count| NewKeyCounter { count, made: 0, stride: 1, offset: u64::from(closed_loop) };
        let mut counters: Vec<_> =
            workload.groups.iter().map(|it| counter(it.initial.size())).collect();
        for traffic in workload.traffic.iter().flat_map(|stream| stream.versions()) {
            if traffic.clients.is_some() && traffic.pick == Pick::New {
                counters[usize::from(workload.group_of(traffic))].stride = 2;
            }
        }
        Self(counters)
    }

    /// The number of keys that the group has had so far.
    #[inline]
    pub fn total(&self, group: GroupId) -> u64 {
        let counter = &self.0[usize::from(group)];
        counter.count + counter.made
    }

    /// The index of the group's `nth` key in order of age.
    #[inline]
    pub fn index(&self, group: GroupId, nth: u64) -> u64 {
        let counter = &self.0[usize::from(group)];
        nth.checked_sub(counter.count)
            .map_or(nth, |new| counter.count + new * counter.stride + counter.offset)
    }

    #[inline]
    pub fn make(&mut self, group: GroupId) -> u64 {
        self.0[usize::from(group)].made += 1;
        self.index(group, self.total(group) - 1)
    }

    #[inline]
    pub fn recent(&self, group: GroupId, newest: u64, random: &mut Random) -> u64 {
        let total = self.total(group);
        self.index(group, total.saturating_sub(1 + random.below(newest.min(total))))
    }
}
