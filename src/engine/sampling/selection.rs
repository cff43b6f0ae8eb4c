//! Which keys are simulated: a stratified sample, in which the heaviest keys are certain.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::census::{Census, Moments, Usage};
use crate::command::Key;
use crate::random::{Purpose, Random};

/// The keys that may be exact for their requests, and as many for their bytes. They are few beside
/// the smallest sample, since eviction meets them as often as keys that stand for many.
const EXACT_KEYS: u64 = 500;
/// A key is heavy if it has this many times the mean.
const HEAVY: f64 = 4.0;

/// Why a key is simulated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeptBy {
    /// It stands for itself alone.
    Exact,
    /// It is the `nth` to be drawn from among keys like it.
    Drawn {
        nth: u32,
    },
    ByHash,
}

/// An amount summed over all keys, and the variance of the sample's estimate of it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Total {
    pub sum: f64,
    pub variance: f64,
}

impl Total {
    /// Adds amounts from which one is drawn, out of `scale` places.
    fn add_block(&mut self, amounts: impl Iterator<Item = u64>, scale: u64) {
        let mut block = Moments::default();
        amounts.for_each(|amount| block.add(amount as f64));
        self.variance += (scale as f64 * block.squares - block.sum * block.sum).max(0.0);
    }
}

pub(super) struct Selection {
    /// The keys that the census knows, by hash; none for those left out.
    known: FxHashMap<u64, Option<KeptBy>>,
    highest_hash: u64,
    /// The drawn keys of each stratum, heaviest first.
    pub strata: Vec<Range<usize>>,
    pub exact_keys: u64,
    pub requests: Total,
    pub bytes: Total,
}

impl Selection {
    pub fn new(census: Census, scale: u64, seed: u64) -> Self {
        let forgotten = census.forgotten;
        let (mut sets, joined) = census.into_sets();
        let total = |of: fn(&Usage) -> u64, by_hash: Moments| Total {
            sum: by_hash.sum + sets.iter().map(|(_, usage)| of(usage) as f64).sum::<f64>(),
            variance: (scale - 1) as f64 * by_hash.squares,
        };
        let mut selection = Self {
            known: FxHashMap::default(),
            highest_hash: u64::MAX / scale,
            strata: Vec::new(),
            exact_keys: 0,
            requests: total(|it| it.requests, forgotten.requests),
            bytes: total(|it| it.bytes, forgotten.bytes),
        };
        let count = (forgotten.keys + sets.len() as u64) as f64;
        let means = [selection.requests, selection.bytes].map(|it| (it.sum / count).max(1e-9));
        selection.take_heaviest(&mut sets, |it| it.requests, means[0], scale);
        selection.take_heaviest(&mut sets, |it| it.bytes, means[1], scale);
        selection.draw(sets, means, scale, Random::named(seed, Purpose::Hashing, "sample", 1));
        for (hash, root) in joined {
            selection.known.insert(hash, selection.known.get(&root).copied().flatten());
        }
        let exact = selection.known.values().filter(|it| **it == Some(KeptBy::Exact));
        Self { exact_keys: exact.count() as u64, ..selection }
    }

    fn take_heaviest(
        &mut self,
        sets: &mut Vec<(u64, Usage)>,
        amount: fn(&Usage) -> u64,
        mean: f64,
        scale: u64,
    ) {
        sets.sort_unstable_by_key(|(hash, usage)| (Reverse(amount(usage)), *hash));
        // A set that has much of the whole is heavy, however few the others are.
        let least = mean * HEAVY.min(sets.len() as f64 / 100.0);
        let heavy = sets.partition_point(|(_, usage)| amount(usage) as f64 > least);
        let taken = sets.drain(..heavy.min(EXACT_KEYS.max(2 * scale) as usize));
        self.known.extend(taken.map(|(hash, _)| (hash, Some(KeptBy::Exact))));
    }

    /// Puts keys that are alike side by side, and draws one from every `scale` of them.
    fn draw(
        &mut self,
        mut sets: Vec<(u64, Usage)>,
        means: [f64; 2],
        scale: u64,
        mut random: Random,
    ) {
        let is_big =
            |it: &Usage| it.bytes as f64 / means[1] > HEAVY.max(it.requests as f64 / means[0]);
        let stratum = |it: &Usage| (it.group, is_big(it), it.bytes > 0, it.has_ttl, it.read_first);
        sets.sort_unstable_by_key(|(hash, it)| {
            let weight = if is_big(it) { (it.bytes, it.requests) } else { (it.requests, it.bytes) };
            (stratum(it), Reverse(weight), it.order, *hash)
        });
        for alike in sets.chunk_by(|(_, one), (_, other)| stratum(one) == stratum(other)) {
            let mut drawn = self.drawn()..self.drawn();
            for block in alike.chunks(scale as usize) {
                let (place, choice) =
                    (random.below(scale), KeptBy::Drawn { nth: drawn.end as u32 });
                let choices = (0..).map(|at| (at == place).then_some(choice));
                self.known.extend(block.iter().map(|(hash, _)| *hash).zip(choices));
                self.requests.add_block(block.iter().map(|(_, it)| it.requests), scale);
                self.bytes.add_block(block.iter().map(|(_, it)| it.bytes), scale);
                drawn.end += 1;
            }
            self.strata.push(drawn);
        }
    }

    /// The number of draws.
    pub fn drawn(&self) -> usize {
        self.strata.last().map_or(0, |stratum| stratum.end)
    }

    /// None for a key that is left out.
    #[inline]
    pub fn of(&self, key: Key) -> Option<KeptBy> {
        let hash = key.hash;
        self.known
            .get(&hash)
            .copied()
            .unwrap_or_else(|| (mix(hash) <= self.highest_hash).then_some(KeptBy::ByHash))
    }
}

/// Goes by all bits of a hash, so that a sample is spread evenly over buckets and slots.
#[inline]
pub(super) fn mix(hash: u64) -> u64 {
    hash.rotate_left(24).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
