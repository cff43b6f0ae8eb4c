//! Deadlines in order, for the strategies that keep timers or an index. No real server has one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::server::Costs;
use crate::strategy::{Candidate, Context, ExpiryContext, Hooks, KeyId, KeySet, Needs};
use crate::units::{Nanos, UnixMillis};

/// Deadlines wait unsorted in pages of 256 ms, so that only the nearest need be put in order.
const PAGE_BITS: u32 = 8;

/// What a server would pay for each deadline that it keeps in order.
pub(super) struct DeadlineCosts {
    pub insert: Nanos,
    pub remove: Nanos,
    pub bytes: u64,
}

type Item = Reverse<(UnixMillis, KeyId)>;

/// An item stays when its key changes or goes. It is found to be void when it comes up.
pub(super) struct DeadlineQueue {
    costs: fn(&Costs) -> DeadlineCosts,
    /// The items that the page `opened` had then, the earliest last. A wave is far quicker to sort
    /// than to take from a heap.
    sorted: Vec<Item>,
    /// Those that have come since, for the pages up to that.
    near: BinaryHeap<Item>,
    far: BTreeMap<i64, Vec<Item>>,
    opened: i64,
    len: u64,
}

impl DeadlineQueue {
    pub fn new(costs: fn(&Costs) -> DeadlineCosts) -> Self {
        let (sorted, near, far) = Default::default();
        Self { costs, sorted, near, far, opened: -1, len: 0 }
    }

    /// No deadline is earlier than this.
    pub fn earliest(&self) -> Option<UnixMillis> {
        let first_page = || self.far.first_key_value().map(|(page, _)| page << PAGE_BITS);
        self.near
            .peek()
            .max(self.sorted.last())
            .map(|Reverse((deadline, _))| *deadline)
            .or_else(first_page)
    }

    /// Expires the stale key with the earliest deadline. False if no key is stale.
    pub fn expire_next(&mut self, cx: &mut ExpiryContext) -> bool {
        while let Some(item) = self.pop_before(cx.wall_clock()) {
            if let Some(key) = key_of(cx, item) {
                cx.expire_if_stale(key.id);
                self.on_remove(cx, &key);
                return true;
            }
        }
        false
    }

    fn pop_before(&mut self, now: UnixMillis) -> Option<Item> {
        while self.earliest()? < now {
            let is_sorted_next = self.sorted.last() > self.near.peek();
            if let Some(item) = if is_sorted_next { self.sorted.pop() } else { self.near.pop() } {
                self.len -= 1;
                return Some(item);
            }
            (self.opened, self.sorted) = self.far.pop_first()?;
            self.sorted.sort_unstable();
        }
        None
    }

    fn push(&mut self, item: Item) {
        match item.0.0 >> PAGE_BITS {
            page if page <= self.opened => self.near.push(item),
            page => self.far.entry(page).or_default().push(item),
        }
        self.len += 1;
    }

    fn drop_void_items(&mut self, cx: &Context) {
        let Self { sorted, near, far, .. } = std::mem::replace(self, Self::new(self.costs));
        let keys = sorted.into_iter().chain(near).chain(far.into_values().flatten());
        let keys = keys.filter_map(|item| Some(Reverse((item.0.0, key_of(cx, item)?.id))));
        let mut items: Vec<Item> = keys.collect();
        items.sort_unstable();
        items.dedup();
        items.into_iter().for_each(|item| self.push(item));
    }
}

fn key_of(cx: &Context, Reverse((deadline, id)): Item) -> Option<Candidate> {
    cx.get(id).filter(|key| key.deadline() == Some(deadline))
}

impl Hooks for DeadlineQueue {
    fn needs(&self, costs: &Costs) -> Needs {
        Needs::of_deadlines((self.costs)(costs).bytes)
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        let Some(deadline) = key.deadline() else { return };
        self.push(Reverse((deadline, key.id)));
        cx.wake_by(cx.when_stale(deadline));
        cx.spend_on(key, (self.costs)(&cx.settings().costs).insert);
        if self.len > 4 * cx.len(KeySet::Volatile) + 4096 {
            self.drop_void_items(cx);
        }
    }

    fn on_deadline_change(&mut self, cx: &mut Context, key: &Candidate, old: Option<UnixMillis>) {
        if old.is_some() {
            cx.spend_on(key, (self.costs)(&cx.settings().costs).remove);
        }
        self.on_insert(cx, key);
    }

    fn on_remove(&mut self, cx: &mut Context, key: &Candidate) {
        if key.deadline().is_some() {
            cx.spend_on(key, (self.costs)(&cx.settings().costs).remove);
        }
    }
}
