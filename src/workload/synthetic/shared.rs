//! What the streams of one run have in common.

use std::collections::HashMap;
use std::sync::Arc;

use super::Synthetic;
use crate::command::GroupId;
use crate::random::{Random, Zipf};
use crate::workload::spec::Pick;

pub(super) struct Shared {
    pub new: NewKeys,
    /// By the number of ranks and the bits of the exponent.
    laws: HashMap<(u64, u64), Arc<Zipf>>,
}

impl Shared {
    pub fn new(workload: &Synthetic, closed_loop: bool) -> Self {
        Self { new: NewKeys::new(workload, closed_loop), laws: HashMap::new() }
    }

    /// One table for all streams that pick alike, so that it stays in the processor's cache.
    #[cold]
    pub fn law(&mut self, ranks: u64, alpha: f64) -> Arc<Zipf> {
        let law = self.laws.entry((ranks, alpha.to_bits()));
        law.or_insert_with(|| Zipf::new(ranks, alpha).into()).clone()
    }
}

/// Hands out the indexes of each group's new keys, which follow its `count`.
///
/// Where closed-loop clients make new keys too, they take every other index, so that the server's
/// pace cannot change the open-loop requests.
pub(super) struct NewKeys(Vec<Lane>);

struct Lane {
    count: u64,
    made: u64,
    stride: u64,
    offset: u64,
}

impl NewKeys {
    fn new(workload: &Synthetic, closed_loop: bool) -> Self {
        let lane = |count| Lane { count, made: 0, stride: 1, offset: u64::from(closed_loop) };
        let mut lanes: Vec<_> = workload.groups.iter().map(|it| lane(it.initial.size())).collect();
        for traffic in workload.traffic.iter().flat_map(|stream| stream.versions()) {
            if traffic.clients.is_some() && traffic.pick == Pick::New {
                lanes[usize::from(workload.group_of(traffic))].stride = 2;
            }
        }
        Self(lanes)
    }

    /// The number of keys that the group has had so far.
    #[inline]
    pub fn total(&self, group: GroupId) -> u64 {
        let lane = &self.0[usize::from(group)];
        lane.count + lane.made
    }

    /// The index of the group's `nth` key in order of age.
    #[inline]
    pub fn index(&self, group: GroupId, nth: u64) -> u64 {
        let lane = &self.0[usize::from(group)];
        nth.checked_sub(lane.count).map_or(nth, |new| lane.count + new * lane.stride + lane.offset)
    }

    #[inline]
    pub fn make(&mut self, group: GroupId) -> u64 {
        self.0[usize::from(group)].made += 1;
        self.index(group, self.total(group) - 1)
    }

    #[inline]
    pub fn recent(&self, group: GroupId, among: u64, random: &mut Random) -> u64 {
        let total = self.total(group);
        self.index(group, total.saturating_sub(1 + random.below(among.min(total))))
    }
}
