//! A set of small numbers that skips long empty stretches quickly.

use crate::host_memory::prefetch;

#[derive(Debug, Clone, Default)]
pub(crate) struct Bitmap {
    words: Vec<u64>,
    /// A bit for each word that is not zero.
    summary: Vec<u64>,
}

impl Bitmap {
    pub fn new(len: usize) -> Self {
        let words = len / 64 + 2;
        Self { words: vec![0; words], summary: vec![0; words / 64 + 1] }
    }

    #[inline]
    pub fn insert(&mut self, index: usize) {
        let word = index / 64;
        let before = self.words[word];
        self.words[word] = before | 1 << (index % 64);
        if before == 0 {
            self.summary[word / 64] |= 1 << (word % 64);
        }
    }

    #[inline]
    pub fn remove(&mut self, index: usize) {
        let word = index / 64;
        self.words[word] &= !(1 << (index % 64));
        if self.words[word] == 0 {
            self.summary[word / 64] &= !(1 << (word % 64));
        }
    }

    #[inline]
    pub fn set(&mut self, index: usize, present: bool) {
        if present { self.insert(index) } else { self.remove(index) }
    }

    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        prefetch(self.words.as_ptr().wrapping_add(index / 64));
    }

    /// The eight bits from `8 * index` on.
    #[inline(always)]
    pub fn byte(&self, index: usize) -> u8 {
        (self.words[index / 8] >> (index % 8 * 8)) as u8
    }

    /// The 64 bits from `start` on.
    #[inline]
    pub fn window(&self, start: usize) -> u64 {
        let (high, low) = (self.words[start / 64 + 1], self.words[start / 64]);
        ((u128::from(high) << 64 | u128::from(low)) >> (start % 64)) as u64
    }

    /// The members from `start` on, rising.
    #[inline]
    pub fn from(&self, start: usize) -> SetBits<'_> {
        SetBits { bitmap: self, base: start, bits: self.window(start) }
    }

    #[inline(never)]
    fn first_from(&self, start: usize) -> Option<usize> {
        let word = start / 64;
        let rest = self.words.get(word)? >> (start % 64);
        if rest != 0 {
            return Some(start + rest.trailing_zeros() as usize);
        }
        let mut index = word / 64;
        let mut later_words = self.summary[index] & (!1 << (word % 64));
        while later_words == 0 {
            index += 1;
            later_words = *self.summary.get(index)?;
        }
        let word = index * 64 + later_words.trailing_zeros() as usize;
        Some(word * 64 + self.words[word].trailing_zeros() as usize)
    }
}

#[derive(Clone)]
pub(crate) struct SetBits<'a> {
    bitmap: &'a Bitmap,
    base: usize,
    bits: u64,
}

impl Iterator for SetBits<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        if self.bits == 0 {
            *self = self.bitmap.from(self.bitmap.first_from(self.base + 64)?);
        }
        let member = self.base + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(member)
    }
}
