//! Deadlines in order, for the strategies that keep timers or an index. No real server has one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::{Among, Candidate, Entry, Keyspace};
use crate::measure::Count;
use crate::units::{NEVER, Nanos, UnixMillis};

/// Deadlines wait unsorted in pages of 256 ms, so that only the nearest need a heap.
const PAGE_BITS: u32 = 8;

/// What a server would pay to keep its deadlines in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexCosts {
    /// Adding a deadline.
    pub insert: Nanos,
    /// Taking one out.
    pub remove: Nanos,
    /// The memory of each.
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    deadline: UnixMillis,
    hash: u64,
    shard: u32,
}

/// Items are not removed when their key changes; they are checked when they come up.
#[derive(Debug)]
pub(super) struct DeadlineIndex {
    pub costs: IndexCosts,
    /// The items of the pages up to `opened`.
    near: BinaryHeap<Reverse<Item>>,
    far: BTreeMap<i64, Vec<Reverse<Item>>>,
    opened: i64,
    len: u64,
}

impl DeadlineIndex {
    fn push(&mut self, shard: usize, entry: &Entry) {
        let item =
            Reverse(Item { deadline: entry.deadline(), hash: entry.hash, shard: shard as u32 });
        match entry.deadline() >> PAGE_BITS {
            page if page <= self.opened => self.near.push(item),
            page => self.far.entry(page).or_default().push(item),
        }
        self.len += 1;
    }

    /// No deadline is earlier than this.
    fn earliest(&self) -> Option<UnixMillis> {
        let first_page = || self.far.first_key_value().map(|(page, _)| page << PAGE_BITS);
        self.near.peek().map(|item| item.0.deadline).or_else(first_page)
    }

    fn pop_before(&mut self, now: UnixMillis) -> Option<Item> {
        while self.earliest()? < now {
            if let Some(Reverse(item)) = self.near.pop() {
                self.len -= 1;
                return Some(item);
            }
            let (page, items) = self.far.pop_first()?;
            (self.opened, self.near) = (page, items.into());
        }
        None
    }
}

impl Keyspace {
    /// The stale key with the earliest deadline, for a strategy that keeps an index. Each is given
    /// once, so it is for the caller to expire it.
    pub fn pop_due(&mut self) -> Option<Candidate> {
        loop {
            let item = self.deadlines.as_mut()?.pop_before(self.clock.wall())?;
            let shard = item.shard as usize;
            if let Some(place) = self.find_in(shard, item.hash)
                && self.entry(place).deadline() == item.deadline
            {
                return Some(self.candidate(place));
            }
        }
    }

    /// No key turns stale before this, for a strategy that keeps an index.
    pub fn next_due(&self) -> Nanos {
        let earliest = self.deadlines.as_ref().and_then(DeadlineIndex::earliest);
        earliest.map_or(NEVER, |deadline| self.clock.when_past(deadline))
    }

    /// Starts, stops or rebuilds the index.
    pub(crate) fn index_deadlines(&mut self, costs: Option<IndexCosts>) {
        let bytes_before = self.index_bytes();
        self.deadlines = costs.map(|costs| {
            let mut index = DeadlineIndex {
                costs,
                near: BinaryHeap::new(),
                far: BTreeMap::new(),
                opened: -1,
                len: 0,
            };
            self.shards
                .entries(Among::KeysWithTtl)
                .for_each(|(shard, entry)| index.push(shard, entry));
            index
        });
        if self.index_bytes() != bytes_before {
            let bytes_now = self.index_bytes();
            for (_, entry) in self.shards.entries(Among::KeysWithTtl) {
                let own = self.weigher.weigh_entry(entry).bytes;
                self.used_memory += self.exact.share(entry, own + bytes_now);
                self.used_memory -= self.exact.share(entry, own + bytes_before);
            }
            self.note_memory();
            self.recount_staleness();
        }
    }

    /// What the index adds to each key with a TTL.
    #[inline]
    pub(super) fn index_bytes(&self) -> u64 {
        self.deadlines.as_ref().map_or(0, |index| index.costs.bytes)
    }

    /// Follows a key that has been given a deadline.
    #[inline]
    pub(super) fn add_to_index(&mut self, shard: usize, entry: &Entry) {
        let Some(index) = &mut self.deadlines else { return };
        index.push(shard, entry);
        let (costs, mostly_void) =
            (index.costs, index.len > 4 * self.shards.len(Among::KeysWithTtl) + 4096);
        self.clock.wake_by(self.clock.when_past(entry.deadline()));
        self.spend_on_expiry(costs.insert);
        if mostly_void {
            self.index_deadlines(Some(costs));
        }
    }

    /// Follows a key that has lost its deadline.
    #[inline]
    pub(super) fn remove_from_index(&mut self) {
        if let Some(index) = &self.deadlines {
            self.spend_on_expiry(index.costs.remove);
        }
    }

    fn spend_on_expiry(&mut self, span: Nanos) {
        let began = self.now();
        self.clock.spend(span);
        self.books.server[Count::ExpireNanos] += self.clock.now() - began;
    }
}
