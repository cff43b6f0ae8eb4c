//! The candidate pool that the sampled policies share (`evictionPoolPopulate` in evict.c).
//!
//! For each victim, every database adds a sample to a pool of the 16 best candidates seen so far,
//! and the best that still exists is evicted. A score is frozen when it enters, so a key that has
//! been read since is evicted all the same.

use super::Eviction;
use crate::keyspace::{Among, Candidate, Keyspace, Tracking};

const POOL_SIZE: usize = 16;
const SEAT_BITS: u32 = 5;
const ARRIVAL_BITS: u32 = 16;

/// Scores fit in 42 bits, which holds deadlines up to the year 2109.
pub(super) const HIGHEST_SCORE: u64 = (1 << (63 - ARRIVAL_BITS - SEAT_BITS)) - 1;

/// A policy that evicts the highest `score`.
pub(super) struct Pooled<S> {
    among: Among,
    tracking: Tracking,
    score: S,
    pool: Pool<Candidate>,
}

impl<S: Fn(&Keyspace, &Candidate) -> u64> Pooled<S> {
    pub fn new(among: Among, tracking: Tracking, score: S) -> Self {
        Self { among, tracking, score, pool: Pool::new() }
    }
}

impl<S: Fn(&Keyspace, &Candidate) -> u64 + Send> Eviction for Pooled<S> {
    fn tracking(&self) -> Tracking {
        self.tracking
    }

    fn choose(&mut self, keyspace: &mut Keyspace) -> Option<Candidate> {
        let samples = keyspace.settings().maxmemory_samples as usize;
        while keyspace.len(self.among) > 0 {
            for db in keyspace.databases() {
                keyspace.sample(db, self.among, samples);
                for key in keyspace.sampled() {
                    self.pool.offer((self.score)(keyspace, &key), key);
                }
            }
            while let Some(key) = self.pool.take_best() {
                if keyspace.contains(&key, self.among) {
                    return Some(key);
                }
            }
        }
        None
    }
}

/// Candidates stay in their seats while their ranks are kept sorted, which needs no branch.
///
/// A rank is the score, then the order of arrival so that the first of equals wins, then the seat.
/// An empty place has only its seat.
struct Pool<T> {
    /// Rising.
    ranks: [u64; POOL_SIZE],
    seats: [T; 1 << SEAT_BITS],
    free_seat: u64,
    countdown: u64,
}

impl<T: Copy + Default> Pool<T> {
    fn new() -> Self {
        Self {
            ranks: std::array::from_fn(|seat| seat as u64),
            seats: [T::default(); 1 << SEAT_BITS],
            free_seat: POOL_SIZE as u64,
            countdown: 0,
        }
    }

    /// Lets the key in, and drops whichever is then the lowest.
    #[inline]
    fn offer(&mut self, score: u64, key: T) {
        self.countdown =
            self.countdown.checked_sub(1).filter(|&n| n > 0).unwrap_or((1 << ARRIVAL_BITS) - 1);
        let rank = (score << ARRIVAL_BITS | self.countdown) << SEAT_BITS | self.free_seat;
        self.seats[seat_of(rank)] = key;
        let old = self.ranks;
        self.free_seat = seat_of(rank.min(old[0])) as u64;
        self.ranks = std::array::from_fn(|place| {
            old[place].max(rank.min(*old.get(place + 1).unwrap_or(&rank)))
        });
    }

    #[inline]
    fn take_best(&mut self) -> Option<T> {
        let best = self.ranks[POOL_SIZE - 1];
        if best >> SEAT_BITS == 0 {
            return None;
        }
        let (old, empty) = (self.ranks, seat_of(best) as u64);
        self.ranks = std::array::from_fn(|place| {
            old[place].min(empty.max(*old.get(place.wrapping_sub(1)).unwrap_or(&empty)))
        });
        Some(self.seats[seat_of(best)])
    }
}

#[inline]
fn seat_of(rank: u64) -> usize {
    (rank & ((1 << SEAT_BITS) - 1)) as usize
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
                    pool.offer(score, number);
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
