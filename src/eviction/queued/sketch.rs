//! TinyLFU's estimate of how often each key has been used: a count-min sketch that ages.

use crate::host_memory::{on_huge_pages, prefetch};
use crate::strategy::{Candidate, Context, KeySet};

/// A block is a cache line of 128 counters of four bits. A key has one in each quarter of one block.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Block([u64; 8]);

const KEYS_PER_BLOCK: u64 = 8;
const HIGHEST_COUNT: u64 = 15;
/// All counters are halved after this many uses for each key on the server.
const USES_PER_KEY: u64 = 16;

#[derive(Default)]
pub(super) struct FrequencySketch {
    /// Their number is a power of two.
    blocks: Vec<Block>,
    uses: u64,
}

/// The hashes of a cluster's node, or of a sample of the keys, have some bits in common.
#[inline(always)]
fn mix(fingerprint: u64) -> u64 {
    let product = u128::from(fingerprint) * 0xd6e8_feb8_6659_fd93;
    product as u64 ^ (product >> 64) as u64
}

impl FrequencySketch {
    #[inline(always)]
    pub fn prefetch(&self, fingerprint: u64) {
        let block = mix(fingerprint) as usize & self.blocks.len().wrapping_sub(1);
        prefetch(self.blocks.as_ptr().wrapping_add(block));
    }

    /// `held` is the size of the server's keys.
    #[inline(always)]
    pub fn count(&mut self, cx: &mut Context, key: &Candidate, held: u64) {
        let keys = cx.len(KeySet::AllKeys);
        if keys > self.blocks.len() as u64 * KEYS_PER_BLOCK {
            self.grow(cx, keys, held);
        }
        let (block, counters) = self.find(cx, key);
        for (word, shift) in counters {
            let word = &mut self.blocks[block].0[word];
            *word += u64::from(*word >> shift & HIGHEST_COUNT < HIGHEST_COUNT) << shift;
        }
        self.uses += 1;
        if self.uses >= USES_PER_KEY * keys.max(self.blocks.len() as u64) {
            self.halve();
        }
    }

    #[inline(always)]
    pub fn estimate(&self, cx: &mut Context, key: &Candidate) -> u64 {
        let (block, counters) = self.find(cx, key);
        let counts =
            counters.map(|(word, shift)| self.blocks[block].0[word] >> shift & HIGHEST_COUNT);
        counts.into_iter().fold(HIGHEST_COUNT, u64::min)
    }

    /// A key's block, and the word and shift of each of its counters. The server waits for the block
    /// as it does for a key that it looks at.
    #[inline(always)]
    fn find(&self, cx: &mut Context, key: &Candidate) -> (usize, [(usize, u32); 4]) {
        cx.spend_on(key, cx.settings().costs.key_check_ns);
        let hash = mix(cx.fingerprint(key.id));
        let counter = |quarter: usize| {
            let bits = (hash >> (44 + 5 * quarter)) as usize;
            (2 * quarter + bits % 2, (bits / 2 % 16 * 4) as u32)
        };
        (hash as usize & (self.blocks.len() - 1), std::array::from_fn(counter))
    }

    /// A key's new block is a copy of its old one, so no estimate changes. But the copy also has
    /// the counts of other keys, so the sketch takes its full size as soon as that can be told.
    #[cold]
    fn grow(&mut self, cx: &mut Context, keys: u64, held: u64) {
        let headroom = cx.capacity(held) as f64 / held.max(1) as f64;
        let keys = if headroom <= 32.0 { keys.max((keys as f64 * headroom) as u64) } else { keys };
        let wanted = keys.div_ceil(KEYS_PER_BLOCK).next_power_of_two() as usize;
        self.blocks.resize(self.blocks.len().max(1), Block::default());
        let old = std::mem::replace(&mut self.blocks, on_huge_pages(wanted));
        self.blocks.extend(old.iter().cycle().take(wanted));
        cx.set_state_bytes(size_of_val(&self.blocks[..]) as u64);
    }

    #[cold]
    fn halve(&mut self) {
        self.blocks
            .iter_mut()
            .flat_map(|block| &mut block.0)
            .for_each(|it| *it = *it >> 1 & 0x7777_7777_7777_7777);
        self.uses /= 2;
    }
}
