//! The pool of the 16 best candidates for eviction (`EvictionPoolLRU` in evict.c).
//!
//! A candidate stays in its entry of an array. Its rank is `(score + 1) << ENTRY_BITS | entry`.
//! Ranks are kept sorted with vector minima and maxima, since a branch here would be mispredicted
//! several times for each victim. Equal scores are thus ordered by entry, which is arbitrary.

use std::array::from_fn;

use wide::{i32x4, i64x4};

const POOL_SIZE: usize = 16;
const LANES: usize = 4;
const ROWS: usize = POOL_SIZE / LANES;
/// There are twice as many entries as candidates, so that a free one is always at hand.
const ENTRY_BITS: u32 = 5;

/// Four ranks in a vector. The narrower they are, the quicker they are to compare.
pub(super) trait Ranks: Copy + Send {
    /// The highest score that fits in a rank.
    const HIGHEST_SCORE: u64;

    fn new(ranks: [i64; LANES]) -> Self;
    fn get(self) -> [i64; LANES];
    /// For each lane, its rank held between those of `low` and `high`.
    fn between(self, low: Self, high: Self) -> Self;
}

macro_rules! ranks {
    ($vector:ty, $integer:ty) => {
        impl Ranks for $vector {
            /// Leaves room for the 1 added to a stored score, and for the sentinel in `offer`.
            const HIGHEST_SCORE: u64 = (<$integer>::MAX >> ENTRY_BITS) as u64 - 2;

            #[inline(always)]
            fn new(ranks: [i64; LANES]) -> Self {
                Self::from_array(ranks.map(|rank| rank as $integer))
            }

            #[inline(always)]
            fn get(self) -> [i64; LANES] {
                self.to_array().map(i64::from)
            }

            #[inline(always)]
            fn between(self, low: Self, high: Self) -> Self {
                // Written by lane, this compiles to the best instructions of each target.
                let [rank, low, high] = [self.to_array(), low.to_array(), high.to_array()];
                Self::from_array(from_fn(|lane| rank[lane].min(high[lane]).max(low[lane])))
            }
        }
    };
}

ranks!(i32x4, i32);
ranks!(i64x4, i64);

pub(super) struct Pool<R, T> {
    /// The ranks rise down the first lane, then down the next. An empty place has the score 0, and
    /// every candidate's score is stored plus 1.
    rows: [R; ROWS],
    entries: [T; 1 << ENTRY_BITS],
    /// A ring of the entries that no rank names.
    free_entries: [u8; POOL_SIZE],
    offers: usize,
}

impl<R: Ranks, T: Copy + Default> Pool<R, T> {
    pub fn new() -> Self {
        Self {
            rows: from_fn(|row| R::new(from_fn(|lane| (lane * ROWS + row) as i64))),
            entries: [T::default(); 1 << ENTRY_BITS],
            free_entries: from_fn(|index| (POOL_SIZE + index) as u8),
            offers: 0,
        }
    }

    /// Lets each candidate in, and drops whichever is then the lowest.
    #[inline(always)]
    pub fn offer(&mut self, mut next_scored: impl FnMut() -> Option<(u64, T)>) {
        let (mut rows, mut offers) = (self.rows, self.offers);
        while let Some((score, candidate)) = next_scored() {
            offers += 1;
            let free = &mut self.free_entries[offers % POOL_SIZE];
            let rank = rank_of(score + 1, *free);
            self.entries[entry_of(rank)] = candidate;
            let [lowest, second, third, fourth] = rows[0].get();
            *free = entry_of(rank.min(lowest)) as u8;

            // Each place keeps its rank, or takes the new one or the next, whichever lies between.
            let mut next = R::new([second, third, fourth, rank_of(R::HIGHEST_SCORE + 2, 0)]);
            for row in rows.iter_mut().rev() {
                next = std::mem::replace(row, R::new([rank; LANES]).between(*row, next));
            }
        }
        (self.rows, self.offers) = (rows, offers);
    }

    #[inline(always)]
    pub fn take_best(&mut self) -> Option<T> {
        let [first, second, third, best] = self.rows[ROWS - 1].get();
        let entry = entry_of(best);
        if best == entry as i64 {
            return None;
        }
        let mut previous = R::new([0, first, second, third]);
        for row in &mut self.rows {
            previous =
                std::mem::replace(row, R::new([entry as i64; LANES]).between(previous, *row));
        }
        Some(self.entries[entry])
    }
}

#[inline(always)]
fn rank_of(score: u64, entry: u8) -> i64 {
    (score << ENTRY_BITS | u64::from(entry)) as i64
}

#[inline(always)]
fn entry_of(rank: i64) -> usize {
    rank as usize % (1 << ENTRY_BITS)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A step offers a score, or takes the best. Each candidate is its own score.
    fn agrees_with_a_sorted_list<R: Ranks>(steps: &[Option<u64>]) {
        let (mut pool, mut best_first) = (Pool::<R, u64>::new(), Vec::new());
        for step in steps {
            if let Some(step) = step {
                let score = step * (R::HIGHEST_SCORE / 9);
                let mut once = Some((score, score));
                pool.offer(|| once.take());
                best_first.insert(best_first.partition_point(|&other| other >= score), score);
                best_first.truncate(POOL_SIZE);
            } else {
                assert_eq!(
                    pool.take_best(),
                    (!best_first.is_empty()).then(|| best_first.remove(0))
                );
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn the_pool_agrees_with_a_sorted_list(
            steps in prop::collection::vec(prop::option::weighted(0.6, 0..10u64), 0..400),
        ) {
            agrees_with_a_sorted_list::<i32x4>(&steps);
            agrees_with_a_sorted_list::<i64x4>(&steps);
        }
    }
}
