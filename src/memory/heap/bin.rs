//! The slabs of one size class, and the thread's cache of its regions (arena.c and tcache.c in jemalloc).

use std::collections::BTreeSet;

pub(super) const PAGE: u64 = 4096;
/// A slab has at most 2⁹ regions.
const REGION_BITS: u32 = 9;
const WORDS: usize = (1 << REGION_BITS) / 64;

/// A slab's number, then a region's number within it.
pub(super) type RegionId = u32;

#[derive(Debug, Clone, Default)]
struct Slab {
    /// A bit for each region that is in use or in the thread's cache.
    taken: [u64; WORDS],
    count: u32,
    /// A bit for each page that a snapshot's child no longer shares.
    copied: u8,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Bin {
    pub size: u64,
    regions: u32,
    /// Lower numbers are older.
    slabs: Vec<Slab>,
    current: Option<u32>,
    /// The other slabs that are in use and have room.
    with_room: BTreeSet<u32>,
    /// The slabs that have been given up. Their pages are used again before new ones.
    released: BTreeSet<u32>,
    taken: u64,
    /// The region that was freed last is on top.
    cache: Vec<RegionId>,
    pub cache_room: usize,
    /// The fewest that the cache has held since it was last tidied.
    low_water: usize,
    /// How often a refill of the cache has been halved.
    halvings: u32,
}

impl Bin {
    pub fn new(size: u64) -> Self {
        // A slab is the least common multiple of the size and the page.
        let regions = PAGE >> size.trailing_zeros().min(PAGE.trailing_zeros());
        Self { size, regions: regions as u32, halvings: 1, ..Self::default() }
    }

    pub fn regions_per_slab(&self) -> u64 {
        self.regions.into()
    }

    pub fn slab_bytes(&self) -> u64 {
        self.size * u64::from(self.regions)
    }

    pub fn slabs_in_use(&self) -> u64 {
        (self.slabs.len() - self.released.len()) as u64
    }

    /// The free bytes of the current slab, and those of all others.
    pub fn free_bytes(&self) -> (u64, u64) {
        let free = self.slabs_in_use() * u64::from(self.regions) - self.taken;
        let in_current = self.current.map_or(0, |it| self.regions - self.slabs[it as usize].count);
        (u64::from(in_current) * self.size, (free - u64::from(in_current)) * self.size)
    }

    pub fn cached_bytes(&self) -> u64 {
        self.cache.len() as u64 * self.size
    }

    #[inline]
    pub fn allocate(&mut self) -> RegionId {
        let region = self.cache.pop().unwrap_or_else(|| self.refill());
        self.low_water = self.low_water.min(self.cache.len());
        region
    }

    #[inline(never)]
    fn refill(&mut self) -> RegionId {
        let first = self.take();
        for _ in 1..self.cache_room >> self.halvings {
            let region = self.take();
            self.cache.push(region);
        }
        self.cache.reverse();
        self.halvings = (self.halvings - 1).max(1);
        first
    }

    #[inline]
    pub fn free(&mut self, region: RegionId) {
        self.cache.push(region);
        if self.cache.len() > self.cache_room {
            self.flush(self.cache.len() - self.cache_room / 2);
        }
    }

    /// Gives the oldest `count` regions of the cache back to their slabs.
    #[inline(never)]
    pub fn flush(&mut self, count: usize) {
        let count = count.min(self.cache.len());
        (0..count).for_each(|at| self.give_back(self.cache[at]));
        self.cache.drain(..count);
        self.low_water = self.low_water.min(self.cache.len());
    }

    /// Gives back three quarters of what has lain unused.
    pub fn tidy(&mut self) {
        if self.low_water > 0 {
            self.flush(self.low_water - self.low_water / 4);
            self.halvings += u32::from(self.cache_room >> (self.halvings + 1) > 0);
        }
        self.low_water = self.cache.len();
    }

    /// The lowest free region of the current slab, past the cache.
    pub fn take(&mut self) -> RegionId {
        let number = self.current.unwrap_or_else(|| self.next_slab());
        let slab = &mut self.slabs[number as usize];
        let word = slab.taken.iter().position(|&it| it != u64::MAX).expect("the slab has room");
        let bit = slab.taken[word].trailing_ones();
        slab.taken[word] |= 1 << bit;
        (slab.count, self.taken) = (slab.count + 1, self.taken + 1);
        self.current = (slab.count < self.regions).then_some(number);
        number << REGION_BITS | (word as u32 * 64 + bit)
    }

    fn next_slab(&mut self) -> u32 {
        self.with_room.pop_first().or_else(|| self.released.pop_first()).unwrap_or_else(|| {
            // No child has ever had these pages.
            self.slabs.push(Slab { copied: u8::MAX, ..Slab::default() });
            self.slabs.len() as u32 - 1
        })
    }

    /// Frees a region past the cache.
    pub fn give_back(&mut self, region: RegionId) {
        let (number, index) = split(region);
        let slab = &mut self.slabs[number as usize];
        slab.taken[index as usize / 64] &= !(1 << (index % 64));
        (slab.count, self.taken) = (slab.count - 1, self.taken - 1);
        if slab.count == 0 {
            self.current.take_if(|current| *current == number);
            self.with_room.remove(&number);
            self.released.insert(number);
        } else if slab.count + 1 == self.regions {
            // An older slab becomes the current one as soon as it has room.
            let younger = self.current.take_if(|current| *current > number);
            self.with_room.insert(younger.unwrap_or(number));
            self.current = younger.map_or(self.current, |_| Some(number));
        }
    }

    /// Notes a write to a region, and gives the number of pages that this copies from a child's.
    pub fn write(&mut self, region: RegionId) -> u64 {
        let (number, index) = split(region);
        let start = u64::from(index) * self.size;
        let (first, last) = (start / PAGE, (start + self.size - 1) / PAGE);
        let (pages, slab) =
            (((2_u32 << last) - (1 << first)) as u8, &mut self.slabs[number as usize]);
        let copied = (pages & !slab.copied).count_ones();
        slab.copied |= pages;
        copied.into()
    }

    /// Shares the pages in use with a new child.
    pub fn share_pages(&mut self) {
        self.slabs
            .iter_mut()
            .for_each(|slab| slab.copied = if slab.count > 0 { 0 } else { u8::MAX });
    }

    /// Whether defragmentation would move a region (`iget_defrag_hint`): its slab has room, is not
    /// the current one, and is at most `margin` thousandths as full as the mean of those with room.
    pub fn is_worth_moving(&self, region: RegionId, margin: u64) -> bool {
        let (number, _) = split(region);
        let count = self.slabs[number as usize].count;
        let with_room = self.with_room.len() as u64 + u64::from(self.current.is_some());
        let in_full = (self.slabs_in_use() - with_room) * u64::from(self.regions);
        count < self.regions
            && self.current != Some(number)
            && 1000 * u64::from(count) * with_room <= margin * (self.taken - in_full)
    }

    /// A region's share of the free bytes in its slab.
    pub fn pinned_by(&self, region: RegionId) -> f64 {
        let count = self.slabs[split(region).0 as usize].count;
        f64::from(self.regions - count) * self.size as f64 / f64::from(count)
    }

    /// Every region of the slabs in use, oldest first, and whether it is taken.
    pub fn layout(&self) -> impl Iterator<Item = (RegionId, bool)> {
        let in_use = self.slabs.iter().zip(0_u32..).filter(|(slab, _)| slab.count > 0);
        in_use.flat_map(|(slab, number)| {
            let is_taken = |index: u32| slab.taken[index as usize / 64] >> (index % 64) & 1 == 1;
            (0..self.regions).map(move |index| (number << REGION_BITS | index, is_taken(index)))
        })
    }
}

fn split(region: RegionId) -> (u32, u32) {
    (region >> REGION_BITS, region % (1 << REGION_BITS))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    #[test]
    fn slabs_have_the_sizes_that_jemalloc_gives_them() {
        let sizes = [8, 24, 320, 448, 4096, 8192, 10_240, 14_336];
        let found = sizes.map(Bin::new).map(|bin| (bin.slab_bytes() / PAGE, bin.regions));
        assert_eq!(found, [(1, 512), (3, 512), (5, 64), (7, 64), (1, 1), (2, 1), (5, 2), (7, 2)]);
    }

    #[test]
    fn a_slab_comes_free_only_when_all_of_its_regions_do() {
        let mut random = Random::new(1, Purpose::Server, 0);
        for (size, freed) in [(1024, 0.5), (512, 0.8), (448, 0.98)] {
            let mut bin = Bin::new(size);
            let regions = Vec::from_iter((0..10_000 * bin.regions).map(|_| bin.allocate()));
            regions.into_iter().filter(|_| random.fraction() < freed).for_each(|it| bin.free(it));
            let expected = 10_000.0 * (1.0 - f64::powi(freed, bin.regions as i32));
            assert!((bin.slabs_in_use() as f64 - expected).abs() < 150.0, "{size}");
        }
    }

    #[test]
    fn no_region_is_handed_out_twice_and_all_slabs_come_back() {
        let (mut random, mut held) = (Random::new(2, Purpose::Server, 0), Vec::new());
        let mut bin = Bin { cache_room: 20, ..Bin::new(640) };
        for step in 0..20_000 {
            if random.below(100) < if step % 4000 < 2000 { 60 } else { 45 } || held.is_empty() {
                let region = bin.allocate();
                assert!(!held.contains(&region));
                held.push(region);
            } else {
                bin.free(held.swap_remove(random.below(held.len() as u64) as usize));
            }
        }
        held.into_iter().for_each(|region| bin.free(region));
        bin.flush(usize::MAX);
        assert_eq!((bin.slabs_in_use(), bin.free_bytes()), (0, (0, 0)));
    }
}
