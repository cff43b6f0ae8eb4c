//! The memory of the hash table inside a large set or sorted set.
//!
//! No cron job rehashes it, so the old array stays until commands on the value have emptied it.

use crate::keyspace::Dict;
use crate::memory::Sizer;
use crate::server::Layout;

#[derive(Debug, Clone)]
pub(super) struct MemberTable {
    dict: Dict,
    layout: Layout,
    members: u64,
}

impl MemberTable {
    /// An empty table that has been expanded for `room` members.
    pub fn new(room: usize, layout: Layout, sizer: &Sizer) -> Self {
        Self { dict: Dict::settled(room as u64, &sizer.profile.tables), layout, members: 0 }
    }

    /// The room of a table of `count` members that has once held more than `limit`.
    pub fn room_once_past(limit: u64, count: usize, sizer: &Sizer) -> usize {
        let (most, rules) = (limit.saturating_add(1).min(u32::MAX.into()), &sizer.profile.tables);
        let has_shrunk = Dict::settled(most, rules).shrinkage(count as u64, rules, false).is_some();
        if has_shrunk { count } else { count.max(most as usize) }
    }

    pub fn is_rehashing(&self) -> bool {
        self.dict.old().is_some()
    }

    /// Each search takes one step of a rehash.
    pub fn search(&mut self, times: usize, sizer: &Sizer) {
        if self.is_rehashing() {
            self.dict.step(times as u64);
            self.review(sizer);
        }
    }

    pub fn insert(&mut self, sizer: &Sizer) {
        self.dict.step(1);
        self.members += 1;
        if let Some(larger) = self.dict.growth(self.members, &sizer.profile.tables, false) {
            self.dict.begin_rehash(larger, self.members - 1);
        }
        self.review(sizer);
    }

    pub fn remove(&mut self, count: usize, sizer: &Sizer) {
        self.dict.step(count as u64);
        self.members -= count as u64;
        if let Some(smaller) = self.dict.shrinkage(self.members, &sizer.profile.tables, false) {
            self.dict.begin_rehash(smaller, self.members);
        }
        self.review(sizer);
    }

    fn review(&mut self, sizer: &Sizer) {
        self.dict.review(self.members, &sizer.profile.tables, self.layout);
    }

    pub fn bytes(&self, sizer: &Sizer) -> u64 {
        // `Dict` counts the header of a keyspace's table.
        let (counted, header) = match self.layout {
            Layout::Bucketed => (96, 80),
            _ => (80, if sizer.has_ziplists() { 96 } else { 56 }),
        };
        let entry = if self.layout == Layout::Separate { sizer.allocation(24) } else { 0 };
        self.dict.bytes.saturating_sub(counted) + sizer.allocation(header) + self.members * entry
    }
}
