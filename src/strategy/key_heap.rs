//! Keys in order of a rank that the strategy gives them.
//!
//! It is a quickheap (Navarro and Paredes, 2010): pivots split the items into unsorted parts, and
//! only the lowest part is split further and sorted. That reads memory in order, where a binary heap
//! waits for it at every level.

use std::cmp::Reverse;

use super::{Candidate, Context, KeyId, KeySet};

/// A key's word holds the strategy's count, and above that a serial number.
const COUNT_BITS: u32 = 24;
const MOST_SORTED: usize = 32;
const PREFETCH_AHEAD: usize = 12;

#[derive(Debug, Clone, Copy)]
struct Item {
    /// The rank, and below it the word that the key was pushed with.
    order: u128,
    id: KeyId,
}

impl Item {
    #[inline(always)]
    fn rank(self) -> u64 {
        (self.order >> 64) as u64
    }

    #[inline(always)]
    fn is_current(self, cx: &Context) -> bool {
        cx.get(self.id).is_some_and(|key| key.word == self.order as u64)
    }
}

/// Keys by rank, and then in the order in which they were pushed. It takes over the strategy's word
/// in each key, but for a count.
///
/// It need not be told of a key that goes or is pushed again: an item is void unless the key's word
/// still names it.
#[derive(Debug, Default)]
pub struct KeyHeap {
    /// Falling. Each is the least order that belongs in the part with its index.
    pivots: Vec<u128>,
    parts: Vec<Vec<Item>>,
    /// The items below the last pivot, falling.
    lowest: Vec<Item>,
    len: u64,
    last_serial: u64,
    /// The strategy may set this to a rank above which no key is any more, to save look-ups.
    pub ceiling: Option<u64>,
}

impl KeyHeap {
    /// The highest count that a key can keep.
    pub const HIGHEST_COUNT: u64 = (1 << COUNT_BITS) - 1;

    /// The count that a key was last pushed with.
    #[inline(always)]
    pub fn count(key: &Candidate) -> u64 {
        key.word & Self::HIGHEST_COUNT
    }

    /// Gives a key its place, in place of any earlier one.
    #[inline(always)]
    pub fn push(&mut self, cx: &mut Context, id: KeyId, rank: u64, count: u64) {
        if self.len > 3 * cx.len(KeySet::AllKeys) + 4096 {
            self.drop_void_items(cx);
        }
        (self.len, self.last_serial) = (self.len + 1, self.last_serial + 1);
        let word = self.last_serial << COUNT_BITS | count.min(Self::HIGHEST_COUNT);
        cx.set_word(id, word);
        let item = Item { order: u128::from(rank) << 64 | u128::from(word), id };
        match self.parts.get_mut(self.pivots.partition_point(|&pivot| pivot > item.order)) {
            Some(part) => part.push(item),
            None => self.push_lowest(item),
        }
    }

    fn push_lowest(&mut self, item: Item) {
        self.lowest.insert(self.lowest.partition_point(|it| it.order > item.order), item);
        if self.lowest.len() > 2 * MOST_SORTED {
            if self.parts.is_empty() {
                self.parts.push(Vec::new());
                self.pivots.push(0);
            }
            let last = self.parts.len() - 1;
            self.pivots[last] = self.lowest[MOST_SORTED - 1].order;
            self.parts[last].extend(self.lowest.drain(..MOST_SORTED));
        }
    }

    /// Takes out the key with the lowest rank, and gives that too.
    #[inline(always)]
    pub fn pop(&mut self, cx: &Context) -> Option<(KeyId, u64)> {
        loop {
            let Some(item) = self.lowest.pop() else {
                self.sort_lowest(cx)?;
                continue;
            };
            self.len -= 1;
            if item.is_current(cx) {
                return Some((item.id, item.rank()));
            }
        }
    }

    /// Halves the last part until few items are left to sort. None if there is no part.
    #[inline(never)]
    fn sort_lowest(&mut self, cx: &Context) -> Option<()> {
        let mut items = self.parts.pop()?;
        self.pivots.pop();
        while items.len() > MOST_SORTED {
            let middle = items.len() / 2;
            let (_, pivot, _) = items.select_nth_unstable_by_key(middle, |it| Reverse(it.order));
            self.pivots.push(pivot.order);
            let lower = items.split_off(middle + 1);
            self.parts.push(std::mem::replace(&mut items, lower));
        }
        items.iter().for_each(|item| cx.prefetch(item.id));
        items.sort_unstable_by_key(|item| Reverse(item.order));
        self.lowest = items;
        Some(())
    }

    #[inline(never)]
    fn drop_void_items(&mut self, cx: &Context) {
        let ceiling = self.ceiling.unwrap_or(u64::MAX);
        self.len = self.lowest.len() as u64;
        for part in &mut self.parts {
            part.retain(|item| item.rank() <= ceiling);
            let mut kept = 0;
            for at in 0..part.len() {
                part.get(at + PREFETCH_AHEAD).inspect(|later| cx.prefetch(later.id));
                part[kept] = part[at];
                kept += usize::from(part[at].is_current(cx));
            }
            part.truncate(kept);
            self.len += kept as u64;
        }
    }
}
