//! Random choices of keys, with the biases that drawing by bucket gives them on a server.
//!
//! Buckets that are neighbours in the server's array are not neighbours in hash order. Hashes are
//! uniform, though, so either order gives the same statistics.

use super::{Buckets, KeySet, Keyspace, Place};
use crate::random::Random;
use crate::server::{Profile, Sampling};

/// Random numbers are drawn this many at a time, and one such run early.
const RUN: usize = 8;

/// Random numbers drawn early, so that the keys they lead to can be prefetched.
#[derive(Debug)]
pub(super) struct Upcoming {
    numbers: [u64; 2 * RUN],
    next: usize,
}

impl Upcoming {
    pub fn new(random: &mut Random) -> Self {
        Self { numbers: std::array::from_fn(|_| random.bits()), next: 0 }
    }
}

/// A uniform choice of `size` keys among those offered.
#[derive(Debug)]
pub(super) struct Reservoir {
    /// The place after the sample takes the keys that are not chosen.
    chosen: Vec<Place>,
    size: usize,
    offered: usize,
    dice: u64,
}

impl Reservoir {
    pub fn new() -> Self {
        Self { chosen: vec![Place { shard: 0, slot: 0 }; 2], size: 0, offered: 0, dice: 0 }
    }

    #[inline]
    fn start(&mut self, size: usize) {
        if self.chosen.len() <= size {
            self.chosen.resize(size + 1, self.chosen[0]);
        }
        (self.size, self.offered) = (size, 0);
    }

    #[inline]
    fn offer(&mut self, key: Place) {
        self.offered += 1;
        let mut place = self.offered - 1;
        if place >= self.size {
            let roll = u128::from(self.dice) * self.offered as u128;
            (place, self.dice) = (((roll >> 64) as usize).min(self.size), roll as u64);
        }
        self.chosen[place] = key;
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.offered >= self.size
    }

    #[inline]
    fn len(&self) -> usize {
        self.offered.min(self.size)
    }
}

/// The state of a server's random draws.
#[derive(Debug)]
pub(crate) struct Draws {
    upcoming: Upcoming,
    reservoir: Reservoir,
    profile: &'static Profile,
}

impl Draws {
    pub fn new(random: &mut Random, profile: &'static Profile) -> Self {
        Self { upcoming: Upcoming::new(random), reservoir: Reservoir::new(), profile }
    }

    pub fn start(&mut self, size: usize) {
        self.reservoir.start(size);
    }

    pub fn is_full(&self) -> bool {
        self.reservoir.is_full()
    }

    pub fn sampled(&self) -> &[Place] {
        &self.reservoir.chosen[..self.reservoir.len()]
    }

    /// `dictGetSomeKeys`: the keys of consecutive buckets, from a random one. After a few empty
    /// buckets in a row it jumps to another.
    #[inline(always)]
    pub fn sample_neighbours(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        shard: usize,
        set: KeySet,
    ) {
        let (sampling, size) = (self.profile.sampling, self.reservoir.size);
        let buckets = keyspace[shard].dict(set).fuller();
        let enough = size.min(self.reservoir.offered + keyspace[shard].keys.len(set));
        let (jump_after, mut steps) = match sampling {
            Sampling::WholeBuckets => (u64::MAX, i64::MAX),
            _ => ((size as u64 + 1).max(5), 10 * size as i64),
        };
        while steps > 0 {
            let start = self.draw_bucket(keyspace, random, shard, set, buckets);
            let (keys, reservoir) = (&keyspace[shard].keys, &mut self.reservoir);
            let mut slots = keys.slots_from(buckets.start_of(start), set);
            let (mut previous, mut wrapped) = (start.wrapping_sub(1), false);
            loop {
                let Some(slot) = slots.next() else {
                    if std::mem::replace(&mut wrapped, true) {
                        return;
                    }
                    slots = keys.slots_from(0, set);
                    continue;
                };
                let bucket = buckets.of(keys.entry(slot).hash);
                let distance = bucket.wrapping_sub(previous) & (buckets.count() - 1);
                if reservoir.offered >= enough && (distance > 0 || sampling == Sampling::FirstFound)
                {
                    return;
                }
                steps -= distance.min(jump_after) as i64;
                if distance > jump_after || steps < 0 {
                    break;
                }
                previous = bucket;
                reservoir.offer(Place { shard, slot });
            }
        }
    }

    /// Draws one key as RANDOMKEY and the random policies do, and spends the time for it: first a
    /// bucket that holds keys, then one of them. Buckets of seven are taken until seven are seen.
    pub fn draw(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        shard: usize,
        set: KeySet,
    ) -> (Place, u64) {
        let buckets = keyspace[shard].dict(set).fuller();
        let enough = self.profile.tables.bucket_places.min(keyspace[shard].len(set)) as usize;
        self.reservoir.start(1);
        let mut tries = 0;
        while self.reservoir.offered < enough {
            let bucket = self.draw_bucket(keyspace, random, shard, set, buckets);
            let chain = keyspace[shard].keys.entries_from(buckets.start_of(bucket), set);
            for (slot, _) in chain.take_while(|(_, entry)| buckets.of(entry.hash) == bucket) {
                self.reservoir.offer(Place { shard, slot });
            }
            tries += 1;
        }
        (self.reservoir.chosen[0], tries)
    }

    /// A shard of the database, weighted by its keys.
    #[inline]
    pub fn draw_shard(keyspace: &Keyspace, random: &mut Random, db: usize, set: KeySet) -> usize {
        if !keyspace.is_per_slot() {
            return db;
        }
        keyspace.holding(db, set, random.below(keyspace.len(set)))
    }

    /// A uniform bucket. The bits that it leaves over become the reservoir's dice.
    #[inline(always)]
    fn draw_bucket(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        shard: usize,
        set: KeySet,
        buckets: Buckets,
    ) -> u64 {
        let (keys, Upcoming { numbers, next }) = (&keyspace[shard].keys, &mut self.upcoming);
        let bits = numbers[*next % (2 * RUN)];
        *next += 1;
        if next.is_multiple_of(RUN) {
            for used in &mut numbers[(*next + RUN) % (2 * RUN)..][..RUN] {
                *used = random.bits();
                keys.prefetch(buckets.round_down(*used));
            }
        }
        keys.prefetch_run(buckets.round_down(numbers[(*next + 2) % (2 * RUN)]), set);
        self.reservoir.dice = bits.wrapping_mul(buckets.count());
        buckets.of(bits)
    }
}
