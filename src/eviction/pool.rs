//! The pool of the 16 best candidates for eviction. Of equal scores, the first to enter is best.
//!
//! Candidates stay in their seats while their ranks are kept sorted, by minima and maxima alone:
//! a branch here would be mispredicted several times for each victim.

use std::array::from_fn;

const POOL_SIZE: usize = 16;
const LANES: usize = 4;
const ROWS: usize = POOL_SIZE / LANES;
const SEAT_BITS: u32 = 5;
const ARRIVAL_BITS: u32 = 15;

/// Scores fit in 42 bits, which holds deadlines up to the year 2109.
pub(super) const HIGHEST_SCORE: u64 = (1 << (62 - ARRIVAL_BITS - SEAT_BITS)) - 1;

type Row = [f64; LANES];

pub(super) struct Pool<T> {
    /// A rank is a score, a countdown of arrivals and a seat; an empty place has only its seat.
    /// Their bits are held as floats, which sort alike and which every processor can compare several
    /// at a time. They rise down the first lane, then down the next.
    ranks: [Row; ROWS],
    seats: [T; 1 << SEAT_BITS],
    free_seats: [u8; POOL_SIZE],
    countdown: u64,
}

impl<T: Copy + Default> Pool<T> {
    pub fn new() -> Self {
        let empty = |row, lane| f64::from_bits((lane * ROWS + row) as u64);
        Self {
            ranks: from_fn(|row| from_fn(|lane| empty(row, lane))),
            seats: [T::default(); 1 << SEAT_BITS],
            free_seats: from_fn(|index| (POOL_SIZE + index) as u8),
            countdown: 0,
        }
    }

    /// Lets each candidate in, and drops whichever is then the lowest.
    #[inline(always)]
    pub fn offer(&mut self, scored: impl Iterator<Item = (u64, T)>) {
        let (mut ranks, mut countdown) = (self.ranks, self.countdown);
        for (score, candidate) in scored {
            countdown = countdown.wrapping_sub(1) % (1 << ARRIVAL_BITS);
            let free_seat = &mut self.free_seats[countdown as usize % POOL_SIZE];
            let bits =
                ((score + 1) << ARRIVAL_BITS | countdown) << SEAT_BITS | u64::from(*free_seat);
            self.seats[seat_of(bits)] = candidate;

            let rank = [f64::from_bits(bits); LANES];
            *free_seat = seat_of(bits.min(ranks[0][0].to_bits())) as u8;
            let [_, second, third, fourth] = ranks[0];
            let mut next = [second, third, fourth, f64::INFINITY];
            for row in ranks.iter_mut().rev() {
                next = std::mem::replace(row, max(*row, min(next, rank)));
            }
        }
        (self.ranks, self.countdown) = (ranks, countdown);
    }

    #[inline(always)]
    pub fn take_best(&mut self) -> Option<T> {
        let [first, second, third, best] = self.ranks[ROWS - 1];
        let seat = seat_of(best.to_bits());
        if best.to_bits() == seat as u64 {
            return None;
        }
        let empty = [f64::from_bits(seat as u64); LANES];
        let mut previous = [0.0, first, second, third];
        for row in &mut self.ranks {
            previous = std::mem::replace(row, min(*row, max(previous, empty)));
        }
        Some(self.seats[seat])
    }
}

// `f64::min` and `f64::max` would spend instructions on NaN.
#[inline(always)]
fn min(a: Row, b: Row) -> Row {
    from_fn(|lane| if a[lane] < b[lane] { a[lane] } else { b[lane] })
}

#[inline(always)]
fn max(a: Row, b: Row) -> Row {
    from_fn(|lane| if a[lane] > b[lane] { a[lane] } else { b[lane] })
}

#[inline(always)]
fn seat_of(rank: u64) -> usize {
    (rank % (1 << SEAT_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        /// A step offers a score, or takes the best.
        #[test]
        fn the_pool_agrees_with_a_sorted_list(
            steps in prop::collection::vec(prop::option::weighted(0.6, 0..6u64), 0..400),
        ) {
            let (mut pool, mut best_first) = (Pool::new(), Vec::new());
            for (number, step) in steps.into_iter().enumerate() {
                if let Some(score) = step {
                    pool.offer([(score, number)].into_iter());
                    let after_equals = best_first.partition_point(|&(other, _)| other >= score);
                    best_first.insert(after_equals, (score, number));
                    best_first.truncate(POOL_SIZE);
                } else {
                    let best = (!best_first.is_empty()).then(|| best_first.remove(0).1);
                    prop_assert_eq!(pool.take_best(), best);
                }
            }
        }
    }
}
