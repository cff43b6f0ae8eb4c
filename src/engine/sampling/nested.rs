//! Samples of every scale at once, each within the denser ones, for input that is read only once.
//!
//! Every key gets a position between 0 and 1, and the sample of one key in N holds those below 1/N.
//! A census of the start of the input puts alike keys side by side, and their positions are spread
//! so that any N neighbours have one in that sample. Keys that come later go by hash.

use std::cmp::Reverse;

use enum_map::Enum;
use rustc_hash::FxHashMap;

use super::census::{Census, Usage};
use super::{Reach, joins, selection};
use crate::command::{Call, Key, Request};
use crate::random::{Purpose, Random};

/// The requests in the census that make a key warm, and hot.
const WARM_REQUESTS: u64 = 32;
const HOT_REQUESTS: u64 = 2000;
/// Draws warm and hot keys from the middle third of their neighbours. The hottest key alone can
/// have more requests than a whole sample should.
const MIDDLE_THIRD: u32 = 0x5555_5555;
const GOLDEN_RATIO: u32 = 0x9e37_79b9;

/// How many requests a key had in the census.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub(crate) enum Popularity {
    Cold,
    Warm,
    Hot,
}

/// Which samples hold a key or a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    /// In parts of 2³².
    share: u32,
    pub popularity: Popularity,
}

impl Position {
    /// That of a request which every sample needs, such as a flush.
    pub const IN_ALL: Self = Self { share: 0, popularity: Popularity::Cold };

    /// Whether the sample of one key in `scale` holds it.
    #[inline]
    pub fn is_in(self, scale: u64) -> bool {
        u64::from(self.share).saturating_mul(scale) >> 32 == 0
    }

    /// Which of `count` equal ranges it lies in. A sample has the first ones.
    #[inline]
    pub fn range(self, count: usize) -> usize {
        ((u64::from(self.share) * count as u64) >> 32) as usize
    }

    /// Its position among all keys, if it comes from a sample of one in `scale` already.
    #[must_use]
    pub fn within(self, scale: u64) -> Self {
        Self { share: (u64::from(self.share) / scale) as u32, ..self }
    }

    fn by_hash(hash: u64) -> Self {
        Self { share: (selection::mix(hash) >> 32) as u32, popularity: Popularity::Cold }
    }
}

/// The positions of all keys.
pub(crate) struct NestedSamples {
    known: FxHashMap<u64, Position>,
}

impl NestedSamples {
    pub fn new(census: Census, seed: u64) -> Self {
        let (sets, joined) = census.into_sets();
        let (mut popular, mut others): (Vec<_>, Vec<_>) =
            sets.into_iter().partition(|(_, usage)| usage.requests >= WARM_REQUESTS);
        popular.sort_unstable_by_key(|(hash, it)| (Reverse(it.requests), it.bytes, *hash));
        let stratum = |it: &Usage| (it.group, it.has_ttl, it.bytes.checked_ilog2());
        others.sort_unstable_by_key(|(hash, it)| (stratum(it), it.requests, it.bytes, *hash));

        // Reversed bits take every Nth key. An odd factor keeps that, but draws anew in each block.
        let shift = Random::named(seed, Purpose::Hashing, "sample", 2).bits() as u32;
        let popular = popular.iter().zip(0_u32..).map(|((hash, it), nth)| {
            let popularity =
                if it.requests < HOT_REQUESTS { Popularity::Warm } else { Popularity::Hot };
            (*hash, Position { share: (nth ^ MIDDLE_THIRD).reverse_bits(), popularity })
        });
        let others = others.iter().zip(0_u32..).map(|((hash, _), nth)| {
            let share = nth.reverse_bits().wrapping_mul(GOLDEN_RATIO).wrapping_add(shift);
            (*hash, Position { share, popularity: Popularity::Cold })
        });
        let mut known: FxHashMap<_, _> = popular.chain(others).collect();
        for (hash, root) in joined {
            known.insert(hash, known.get(&root).copied().unwrap_or(Position::by_hash(root)));
        }
        Self { known }
    }

    #[inline]
    pub fn of_key(&self, key: Key) -> Position {
        let hash = key.hash;
        self.known.get(&hash).copied().unwrap_or_else(|| Position::by_hash(hash))
    }

    /// The position of a request of the batch that has these `calls`.
    #[inline]
    pub fn of_request(&self, request: &Request, calls: &[Call]) -> Position {
        match Reach::of(request, calls) {
            Reach::AllKeys => Position::IN_ALL,
            Reach::NoKey => Position::by_hash(request.at),
            Reach::ItsKey => self.of_key(request.key),
        }
    }

    /// Whether the request joins keys that a sample may not hold together.
    #[inline]
    pub fn splits(&self, request: &Request, calls: &[Call]) -> bool {
        let is_apart = |other: &Key| self.of_key(*other) != self.of_key(request.key);
        match request.call(calls) {
            Some(call) => call.keys.iter().skip(1).any(is_apart),
            None => joins::other_key(&mut { request.command }).is_some_and(|it| is_apart(it)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::{Command, KeyHasher};

    fn key(id: u64) -> Key {
        KeyHasher::new(1, false).numbered(id, 8, 0)
    }

    fn after(requests: impl Iterator<Item = Request>) -> NestedSamples {
        let mut census = Census::default();
        requests.for_each(|request| census.add_request(&request, &[]).unwrap());
        NestedSamples::new(census, 1)
    }

    #[test]
    fn a_sample_has_its_exact_share_of_each_kind_of_key() {
        // 64 keys have 40 requests each, and 640 have one.
        let ids = (0..64 * 40).map(|nth| nth % 64).chain(64..704);
        let samples = after(ids.map(|id| Request::new(0, key(id), Command::GET)));
        for scale in [1, 2, 8, 64] {
            let held = |ids: std::ops::Range<u64>| {
                ids.filter(|&id| samples.of_key(key(id)).is_in(scale)).count() as u64
            };
            assert_eq!((held(0..64), held(64..704)), (64 / scale, 640 / scale));
        }
    }

    #[test]
    fn only_keys_that_the_census_saw_joined_stay_together() {
        let rename =
            |id| Request::new(0, key(id), Command::Rename { to: key(id + 1), replace: true });
        let samples = after([rename(0)].into_iter());
        assert!(!samples.splits(&rename(0), &[]) && samples.splits(&rename(2), &[]));
    }
}
