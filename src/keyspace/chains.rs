//! What deletions add to a table whose buckets can hold one key without an entry (dict.c).
//!
//! Only a key that comes to an empty bucket is held directly. Once it has gone, every key of that
//! bucket has an entry, until the bucket empties or the table is rehashed. A table whose keys turn
//! over is therefore larger than one that was only filled.

use crate::random::scale;

/// The memory of one `dictEntry`.
pub(super) const ENTRY_BYTES: u64 = 16;
/// Dicts with more buckets than this, and dicts per slot, track one bucket in `STRIDE` and scale
/// up. That spares most changes a cache miss.
const LARGEST_FOLLOWED_WHOLE: u64 = 4096;
const STRIDE: u64 = 16;

#[derive(Debug, Clone, Copy, Default)]
struct Chain {
    keys: u16,
    /// Tells the key without an entry from the others. 0 if there is none.
    direct: u16,
}

impl Chain {
    fn has_only_entries(self) -> bool {
        self.keys > 0 && self.direct == 0
    }
}

#[derive(Debug, Clone, Default)]
#[repr(C)]
pub(crate) struct Chains {
    buckets: u64,
    stride_bits: u32,
    /// Added to a bucket's number, so that many small dicts follow different ones.
    offset: u32,
    followed: Box<[Chain]>,
    with_only_entries: u64,
}

impl Chains {
    /// The chains that a rehash of these keys into `buckets` leaves. One of many dicts has a `number`.
    pub fn rehashed(
        buckets: u64,
        number: Option<usize>,
        hashes: impl Iterator<Item = u64>,
    ) -> Self {
        let stride = if buckets > LARGEST_FOLLOWED_WHOLE || number.is_some() { STRIDE } else { 1 };
        let offset = number.map_or(0, |number| number as u64 % stride);
        let followed = (buckets + offset).div_ceil(stride) - offset.div_ceil(stride);
        let mut chains = Self {
            buckets,
            stride_bits: stride.ilog2(),
            offset: offset as u32,
            followed: vec![Chain::default(); followed as usize].into(),
            with_only_entries: 0,
        };
        hashes.for_each(|hash| chains.change(hash, true));
        chains
    }

    pub fn buckets(&self) -> u64 {
        self.buckets
    }

    /// The memory beyond that of a freshly rehashed table.
    #[inline]
    pub fn bytes(&self) -> u64 {
        (self.with_only_entries * ENTRY_BYTES) << self.stride_bits
    }

    /// Whether the bucket of this hash is among those that are followed.
    #[inline(always)]
    pub fn follows(&self, hash: u64) -> bool {
        (scale(hash, self.buckets) + u64::from(self.offset)).trailing_zeros() >= self.stride_bits
    }

    /// Follows a key that is `added`, or else removed.
    #[inline]
    pub fn change(&mut self, hash: u64, added: bool) {
        let index = scale(hash, self.buckets) as usize >> self.stride_bits;
        let is_followed = self.follows(hash);
        let Some(chain) = self.followed.get_mut(index).filter(|_| is_followed) else { return };
        // These bits choose neither the bucket nor the cluster slot.
        let mark = (hash >> 16) as u16 | 1;
        self.with_only_entries -= u64::from(chain.has_only_entries());
        if added && chain.keys == 0 {
            chain.direct = mark;
        } else if !added && chain.direct == mark {
            chain.direct = 0;
        }
        chain.keys = chain.keys.wrapping_add_signed(if added { 1 } else { -1 });
        self.with_only_entries += u64::from(chain.has_only_entries());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_that_loses_its_first_key_has_an_entry_more_until_it_empties() {
        let [first, second, third] = [1 << 20, 2 << 20, 3 << 20];
        let mut chains = Chains::rehashed(4, None, [first, second, third].into_iter());
        let steps =
            [(third, false), (first, false), (first, true), (second, false), (first, false)];
        let bytes = steps.map(|(hash, added)| {
            chains.change(hash, added);
            chains.bytes()
        });
        assert_eq!(bytes, [0, 16, 16, 16, 0]);
    }
}
