//! First-in, first-out queues of keys, from which most eviction policies can be built.

use std::collections::VecDeque;

use super::{Candidate, Context, KeyId, KeySet};

/// A key's word holds, from the lowest bit: its flags, its size, its queue and its serial number.
const FLAG_BITS: u32 = 3;
const SIZE_BITS: u32 = 26;
const QUEUE_BITS: u32 = 2;
const TICKET_SHIFT: u32 = FLAG_BITS + SIZE_BITS;
const FLAG_MASK: u64 = (1 << FLAG_BITS) - 1;
const LARGEST_SIZE: u64 = (1 << SIZE_BITS) - 1;
const SERIAL_MASK: u64 = u64::MAX >> (TICKET_SHIFT + QUEUE_BITS);
const QUEUES: usize = 1 << QUEUE_BITS;
const PREFETCH_AHEAD: usize = 12;

/// A key, and the queue and serial number that it was pushed with.
type Item = (KeyId, u64);

/// Four queues, numbered from 0, each with keys in the order in which they were pushed. A key is in
/// at most one. They take over the strategy's word in each key, but for three bits of flags.
///
/// A key that leaves a queue is not searched for. Its item stays, and is void since the key's word
/// no longer names it.
#[derive(Debug, Default)]
pub struct KeyQueues {
    items: [VecDeque<Item>; QUEUES],
    sizes: [u64; QUEUES],
    last_serial: u64,
}

impl KeyQueues {
    /// The queue that a key is in.
    #[inline(always)]
    pub fn queue_of(key: &Candidate) -> Option<usize> {
        (Self::serial(key) != 0).then_some((key.word >> TICKET_SHIFT) as usize % QUEUES)
    }

    /// The number of the push that put a key where it is.
    #[inline(always)]
    pub fn serial(key: &Candidate) -> u64 {
        key.word >> (TICKET_SHIFT + QUEUE_BITS)
    }

    /// How many pushes have followed the one with this number.
    #[inline(always)]
    pub fn age(&self, serial: u64) -> u64 {
        self.last_serial.wrapping_sub(serial) & SERIAL_MASK
    }

    /// The flags that a key was last given.
    #[inline(always)]
    pub fn flags(key: &Candidate) -> u64 {
        key.word & FLAG_MASK
    }

    /// The [size](Context::size) that a key had when it was last pushed or given flags.
    #[inline(always)]
    pub fn size_of(key: &Candidate) -> u64 {
        key.word >> FLAG_BITS & LARGEST_SIZE
    }

    /// The total size of a queue's keys, which is 0 only if it has none.
    #[inline(always)]
    pub fn size(&self, queue: usize) -> u64 {
        self.sizes[queue]
    }

    /// The total size of all queues.
    #[inline(always)]
    pub fn total_size(&self) -> u64 {
        self.sizes.iter().sum()
    }

    /// Gives a queued key other flags, and leaves it where it is.
    #[inline(always)]
    pub fn set_flags(&mut self, cx: &mut Context, key: &Candidate, flags: u64) {
        self.file(cx, key, key.word >> TICKET_SHIFT, flags);
    }

    /// Makes a key the newest of `queue`, wherever it was before.
    #[inline(always)]
    pub fn push(&mut self, cx: &mut Context, queue: usize, key: &Candidate, flags: u64) {
        if self.items[queue].len() as u64 > 4 * cx.len(KeySet::AllKeys) + 4096 {
            self.drop_void_items(cx, queue);
        }
        self.last_serial = ((self.last_serial + 1) & SERIAL_MASK).max(1);
        let ticket = self.last_serial << QUEUE_BITS | queue as u64;
        self.file(cx, key, ticket, flags);
        self.items[queue].push_back((key.id, ticket));
    }

    #[inline(always)]
    fn file(&mut self, cx: &mut Context, key: &Candidate, ticket: u64, flags: u64) {
        self.remove(key);
        let size = cx.size(key).min(LARGEST_SIZE);
        self.sizes[ticket as usize % QUEUES] += size;
        cx.set_word(key.id, ticket << TICKET_SHIFT | size << FLAG_BITS | flags & FLAG_MASK);
    }

    /// Takes note that a key has left the server, or is about to.
    #[inline(always)]
    pub fn remove(&mut self, key: &Candidate) {
        // The word of a key that is in no queue is 0, and so is its size.
        self.sizes[(key.word >> TICKET_SHIFT) as usize % QUEUES] -= Self::size_of(key);
    }

    /// The oldest key of a queue. It stays there until it is pushed or removed.
    #[inline(always)]
    pub fn oldest(&mut self, cx: &Context, queue: usize) -> Option<Candidate> {
        loop {
            if let Some(key) = key_of(cx, *self.items[queue].front()?) {
                return Some(key);
            }
            self.drop_front(cx, queue);
        }
    }

    /// The same for a key that is sure to be pushed or removed next, which saves a second look.
    #[inline(always)]
    pub fn take_oldest(&mut self, cx: &Context, queue: usize) -> Option<Candidate> {
        self.oldest(cx, queue).inspect(|_| self.drop_front(cx, queue))
    }

    #[inline(always)]
    fn drop_front(&mut self, cx: &Context, queue: usize) {
        self.items[queue].pop_front();
        if let Some(later) = self.upcoming(queue) {
            cx.prefetch(later);
        }
    }

    /// A key that may be the oldest soon, and so is worth prefetching.
    #[inline(always)]
    pub fn upcoming(&self, queue: usize) -> Option<KeyId> {
        self.items[queue].get(PREFETCH_AHEAD).map(|&(id, _)| id)
    }

    #[inline(never)]
    fn drop_void_items(&mut self, cx: &Context, queue: usize) {
        for _ in 0..self.items[queue].len() {
            let item = self.items[queue][0];
            self.drop_front(cx, queue);
            if let Some(key) = key_of(cx, item) {
                self.items[queue].push_back((key.id, item.1));
            }
        }
    }
}

#[inline(always)]
fn key_of(cx: &Context, (id, ticket): Item) -> Option<Candidate> {
    cx.get(id).filter(|key| key.word >> TICKET_SHIFT == ticket)
}
