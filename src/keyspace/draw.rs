//! Random choices of keys, with the biases that drawing by bucket gives them on a server.

use std::ops::Range;

use super::{KeySet, Keyspace, Place};
use crate::random::{Random, scale};

/// Random numbers are drawn this many uses early, so that the keys they lead to can be prefetched.
const LOOKAHEAD: usize = 16;
/// After this many starts in empty parts of the table, a sample goes on from where it is.
const MOST_JUMPS: usize = 4;

/// The state of a server's random draws.
#[derive(Debug)]
pub(crate) struct Draws {
    upcoming: [u64; LOOKAHEAD],
    used: usize,
    /// The keys of the buckets that a draw of one key has seen.
    slots: Vec<usize>,
}

/// Neighbouring keys that have been drawn, to be read before any key changes.
#[derive(Debug, Clone)]
pub struct DrawnKeys {
    db: usize,
    set: KeySet,
    /// The next keys are in the slots whose bits are set in `window`, counted from `start`.
    start: usize,
    window: u64,
    left: usize,
}

impl DrawnKeys {
    /// The next key. With dicts per slot, the place's `shard` is always 0: it serves to read the
    /// key and to make a `KeyId`, but not to change the key.
    #[inline(always)]
    pub(crate) fn next(&mut self, keyspace: &Keyspace) -> Option<Place> {
        self.left = self.left.checked_sub(1)?;
        if self.window == 0 {
            (self.start, self.window) = keyspace.window_after(self.db, self.set, self.start)?;
        }
        let slot = self.start + self.window.trailing_zeros() as usize;
        self.window &= self.window - 1;
        Some(Place { shard: self.db, slot })
    }
}

impl Draws {
    pub fn new(random: &mut Random) -> Self {
        Self { upcoming: [(); LOOKAHEAD].map(|()| random.bits()), used: 0, slots: Vec::new() }
    }

    /// The next random number. `prefetch` is shown the one that takes its place.
    #[inline(always)]
    fn next(&mut self, random: &mut Random, prefetch: impl FnOnce(u64)) -> u64 {
        let later = random.bits();
        prefetch(later);
        self.used += 1;
        std::mem::replace(&mut self.upcoming[self.used % LOOKAHEAD], later)
    }

    /// A uniform slot of the table, in use or not.
    #[inline(always)]
    fn next_slot(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        slots: &Range<usize>,
    ) -> usize {
        let slot = |bits| slots.start + scale(bits, (slots.end - slots.start) as u64) as usize;
        slot(self.next(random, |later| keyspace.table.prefetch_run(slot(later))))
    }

    /// `dictGetSomeKeys`: `size` neighbouring keys, from a random place. The database has that many.
    ///
    /// As on a server, keys that follow a gap are drawn more often than others. The gaps are those
    /// of the simulator's table, which has about as many as a dict.
    #[inline(always)]
    pub fn sample(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        db: usize,
        set: KeySet,
        size: usize,
    ) -> DrawnKeys {
        let slots = keyspace.slots_of(db);
        let start = self.next_slot(keyspace, random, &slots);
        let mut sample = DrawnKeys {
            db,
            set,
            start,
            window: keyspace.window(set, start..slots.end),
            left: size,
        };
        if sample.window == 0 {
            (sample.start, sample.window) = self.jump(keyspace, random, db, set);
        }
        sample
    }

    /// Another start and its window, for a sample that began in an empty part of the table.
    #[cold]
    fn jump(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        db: usize,
        set: KeySet,
    ) -> (usize, u64) {
        let (slots, mut found) = (keyspace.slots_of(db), (0, 0));
        for _ in 0..MOST_JUMPS {
            let start = self.next_slot(keyspace, random, &slots);
            found = (start, keyspace.window(set, start..slots.end));
            if found.1 != 0 {
                break;
            }
        }
        found
    }

    /// A shard of a database that has keys, weighted by its keys.
    #[inline]
    pub fn shard(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        db: usize,
        set: KeySet,
    ) -> usize {
        if keyspace.cluster_slots.is_none() {
            return db;
        }
        let first = self.sample(keyspace, random, db, set, 1).next(keyspace);
        first.map_or(db, |place| keyspace.shard_number(db, keyspace.entry(place).hash))
    }

    /// `dictGetRandomKey`: first a bucket that holds keys, then one of them. Valkey takes buckets
    /// until it has seen seven keys. Also gives the number of buckets that were tried.
    #[inline]
    pub fn key(
        &mut self,
        keyspace: &Keyspace,
        random: &mut Random,
        shard: usize,
        set: KeySet,
    ) -> (Place, u64) {
        let (table, region) = (&keyspace.table, keyspace[shard].region);
        let buckets = keyspace[shard].dict(set).fuller();
        let enough = keyspace.rules.bucket_capacity.min(keyspace[shard].len(set)) as usize;
        let (mut tries, mut bits) = (0, 0);
        self.slots.clear();
        while self.slots.len() < enough {
            bits = self.next(random, |later| table.prefetch(region, buckets.round_down(later)));
            let hashes = buckets.hashes(buckets.of(bits), 1);
            table.visit_range((region, set), hashes, |slot| self.slots.push(slot));
            tries += 1;
        }
        // The bits that chose no bucket choose the key.
        let index = scale(bits.wrapping_mul(buckets.count()), self.slots.len() as u64);
        (Place { shard, slot: self.slots[index as usize] }, tries)
    }
}

impl Keyspace {
    /// A bit for each of the first 64 `slots` that holds a key of `set`.
    #[inline(always)]
    fn window(&self, set: KeySet, slots: Range<usize>) -> u64 {
        let window = self.table.members(set).window(slots.start);
        if slots.len() < 64 { window & ((1 << slots.len()) - 1) } else { window }
    }

    /// The start of the next window that holds keys, and its bits. It wraps around the database.
    #[cold]
    fn window_after(&self, db: usize, set: KeySet, start: usize) -> Option<(usize, u64)> {
        let (slots, members) = (self.slots_of(db), self.table.members(set));
        let first_from =
            |start: usize| members.from(start.min(slots.end)).next().filter(|&it| it < slots.end);
        let start = first_from(start + 64).or_else(|| first_from(slots.start))?;
        Some((start, self.window(set, start..slots.end)))
    }

    /// The part of the table that holds a database.
    #[inline(always)]
    fn slots_of(&self, db: usize) -> Range<usize> {
        if self.cluster_slots.is_some() { self.table.slots() } else { self[db].region.slots() }
    }
}
