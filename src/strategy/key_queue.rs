//! A first-in, first-out queue of keys, from which most eviction policies can be built.

use std::collections::VecDeque;

use super::{Candidate, Context, KeyId, KeySet};

/// A key's word holds its flags, then the number of its queue, then a serial number.
const FLAG_BITS: u32 = 4;
const QUEUE_BITS: u32 = 2;
const FLAG_MASK: u32 = (1 << FLAG_BITS) - 1;

/// Keys in the order in which they were pushed. It takes over the strategy's word in each key, and
/// leaves four bits of that for flags.
///
/// A key leaves the queue when it is popped, removed from the server, or pushed again to this or
/// another queue. The queue need not be told: an item is void unless the key's word still names it.
#[derive(Debug)]
pub struct KeyQueue {
    items: VecDeque<(KeyId, u32)>,
    last_ticket: u32,
}

impl KeyQueue {
    /// An empty queue. A strategy may have up to four, each with a `number` of its own.
    pub fn new(number: u32) -> Self {
        assert!(number < 1 << QUEUE_BITS, "queues are numbered from 0 to 3");
        Self { items: VecDeque::new(), last_ticket: number << FLAG_BITS }
    }

    /// The flags that the key was last given.
    #[inline]
    pub fn flags(key: &Candidate) -> u32 {
        key.word & FLAG_MASK
    }

    /// Gives a key other flags, and leaves it where it is.
    #[inline]
    pub fn set_flags(cx: &mut Context, key: &Candidate, flags: u32) {
        cx.set_word(key.id, key.word & !FLAG_MASK | flags & FLAG_MASK);
    }

    /// Makes a key the newest of this queue.
    #[inline]
    pub fn push(&mut self, cx: &mut Context, id: KeyId, flags: u32) {
        if self.items.len() as u64 > 6 * cx.len(KeySet::AllKeys) + 4096 {
            self.items.retain(|&item| key_of(cx, item).is_some());
        }
        // The serial number skips 0, which is the word of a new key.
        let step = 1 << (FLAG_BITS + QUEUE_BITS);
        self.last_ticket =
            self.last_ticket.checked_add(step).unwrap_or(self.last_ticket % step + step);
        if cx.set_word(id, self.last_ticket | flags & FLAG_MASK) {
            self.items.push_back((id, self.last_ticket));
        }
    }

    /// The oldest key.
    #[inline]
    pub fn front(&mut self, cx: &Context) -> Option<Candidate> {
        loop {
            if let Some(key) = key_of(cx, *self.items.front()?) {
                return Some(key);
            }
            self.drop_front(cx);
        }
    }

    /// Takes out the oldest key.
    #[inline]
    pub fn pop(&mut self, cx: &Context) -> Option<Candidate> {
        self.front(cx).inspect(|_| self.drop_front(cx))
    }

    #[inline]
    fn drop_front(&mut self, cx: &Context) {
        const PREFETCH_AHEAD: usize = 12;
        self.items.pop_front();
        if let Some(&(later, _)) = self.items.get(PREFETCH_AHEAD) {
            cx.prefetch(later);
        }
    }
}

#[inline]
fn key_of(cx: &Context, (id, ticket): (KeyId, u32)) -> Option<Candidate> {
    cx.get(id).filter(|key| key.word & !FLAG_MASK == ticket)
}
