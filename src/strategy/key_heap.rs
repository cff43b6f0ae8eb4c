//! Keys in order of a rank that the strategy gives them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Candidate, Context, KeyId, KeySet};

/// A key's word holds the strategy's count, and above that a serial number.
const COUNT_BITS: u32 = 24;

/// A key, after its rank and the word that it was pushed with.
type Item = Reverse<(u64, u64, KeyId)>;

/// Keys by rank, and then in the order in which they were pushed. It takes over the strategy's word
/// in each key, but for a count.
///
/// It need not be told of a key that goes or is pushed again: an item is void unless the key's word
/// still names it.
#[derive(Debug, Default)]
pub struct KeyHeap {
    items: BinaryHeap<Item>,
    last_serial: u64,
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
        if self.items.len() as u64 > 3 * cx.len(KeySet::AllKeys) + 4096 {
            self.items.retain(|&item| is_current(cx, item));
        }
        self.last_serial += 1;
        let word = self.last_serial << COUNT_BITS | count.min(Self::HIGHEST_COUNT);
        cx.set_word(id, word);
        self.items.push(Reverse((rank, word, id)));
    }

    /// Takes out the key with the lowest rank, and gives that too.
    #[inline(always)]
    pub fn pop(&mut self, cx: &Context) -> Option<(KeyId, u64)> {
        loop {
            let item @ Reverse((rank, _, id)) = self.items.pop()?;
            if let Some(&Reverse((_, _, next))) = self.items.peek() {
                cx.prefetch(next);
            }
            if is_current(cx, item) {
                return Some((id, rank));
            }
        }
    }
}

#[inline(always)]
fn is_current(cx: &Context, Reverse((_, word, id)): Item) -> bool {
    cx.get(id).is_some_and(|key| key.word == word)
}
