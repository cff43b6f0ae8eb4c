//! jemalloc's heap, as far as it makes a server's resident memory differ from `used_memory`.
//!
//! The allocations of a sample of the keys are followed through slabs of their own (`bin`). A sample
//! has fewer slabs than the whole, but they are as full, so its free room scales up. `pages` adds
//! that to `used_memory`, with the pages that have yet to be given back and those that a fork copies.

mod bin;
mod decay;
mod pages;
mod thinning;

pub use pages::ReportedHeap;
pub(crate) use pages::Resident;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::bin::{Bin, PAGE, RegionId};
use self::pages::Pages;
use super::Allocations;
use super::allocator::rounded;
use crate::command::GroupId;
use crate::server::{Allocator, HeapRules, Settings};

/// Larger allocations have pages of their own.
const LARGEST_SMALL: u64 = 14_336;
/// The thread's cache tidies one class after this much activity.
const TIDY_AFTER: u64 = 64 << 10;
/// The low bits of a hash are a cluster's slot.
const SAMPLE_SHIFT: u32 = 14;

/// A key's database and hash.
pub(crate) type KeyAddress = (u16, u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Region {
    class: u8,
    id: RegionId,
}

#[derive(Debug)]
struct FollowedKey {
    /// Its small allocations, in the order of [`Allocations`].
    regions: SmallVec<[Region; 5]>,
    group: GroupId,
}

#[derive(Debug)]
pub(crate) struct Heap {
    /// The keys whose hash has these bits equal to `wanted` are followed.
    mask: u64,
    wanted: u64,
    /// How many keys of the run, and of the real server, each followed key stands for.
    weight: u64,
    scale: u64,
    rules: &'static HeapRules,
    bins: Vec<Bin>,
    /// The class of each size, in steps of 8 bytes.
    classes: Vec<u8>,
    keys: FxHashMap<KeyAddress, FollowedKey>,
    regions: u64,
    /// Allocations and frees since the sample was last reviewed.
    work: u64,
    activity: u64,
    next_tidied: usize,
    has_changed: bool,
    pages: Pages,
}

impl Heap {
    /// The heap of one of so many `nodes`. Many nodes together need no more keys than a few do.
    pub fn new(settings: &Settings, nodes: usize) -> Self {
        let weight = (nodes as u64 / 8).clamp(1, 4).next_power_of_two();
        let is_modelled = settings.allocator != Allocator::Libc;
        let (mut bins, mut classes) = (Vec::<Bin>::new(), vec![0]);
        for size in (8..=LARGEST_SMALL).step_by(8).filter(|_| is_modelled) {
            if bins.last().is_none_or(|bin| bin.size < size) {
                bins.push(Bin::new(rounded(settings.allocator, size)));
            }
            classes.push(bins.len() as u8 - 1);
        }
        let mut heap = Self {
            mask: weight - 1,
            wanted: if is_modelled { 0 } else { u64::MAX },
            weight,
            scale: settings.scale,
            rules: &settings.profile().heap,
            bins,
            classes,
            keys: FxHashMap::default(),
            regions: 0,
            work: 0,
            activity: 0,
            next_tidied: 0,
            has_changed: true,
            pages: Pages::new(settings),
        };
        heap.size_caches();
        heap
    }

    fn is_modelled(&self) -> bool {
        self.wanted == 0
    }

    /// A sample has its share of the cache, so that the slabs which that pins scale up too.
    fn size_caches(&mut self) {
        let (HeapRules { cache_per_region, largest_cache, .. }, share) =
            (self.rules, self.weight * self.scale);
        for bin in &mut self.bins {
            let room = (cache_per_region * bin.regions_per_slab()).clamp(20, *largest_cache);
            bin.cache_room = ((room + share / 2) / share) as usize;
        }
    }

    #[inline(always)]
    pub fn follows(&self, hash: u64) -> bool {
        hash >> SAMPLE_SHIFT & self.mask == self.wanted
    }

    /// Makes the allocations of a new key.
    pub fn insert(&mut self, address: KeyAddress, group: GroupId, allocations: &Allocations) {
        let mut regions = SmallVec::new();
        for &(size, count) in &allocations.parts {
            for _ in 0..count {
                regions.extend(self.allocate(size));
            }
        }
        self.pages.write_tables(self.weight * allocations.tables);
        self.keys.insert(address, FollowedKey { regions, group });
        self.review_sample();
    }

    pub fn remove(&mut self, address: KeyAddress, has_ttl: bool) {
        if let Some(key) = self.keys.remove(&address) {
            key.regions.into_iter().for_each(|region| self.free(region));
            self.pages.write_tables(self.weight * (1 + u64::from(has_ttl)));
        }
    }

    /// Gives a key other allocations. It keeps those that it has of the right sizes, or if it is
    /// `overwritten` only those that are not part of the value. The others are made before they are freed.
    pub fn update(&mut self, address: KeyAddress, allocations: &Allocations, overwritten: bool) {
        if overwritten || self.pages.has_child() || !self.has_allocations(address, allocations) {
            self.reallocate(address, allocations, overwritten);
        }
        self.work += 1;
        self.review_sample();
    }

    /// Whether a key has just these already, as a collection has after most writes.
    fn has_allocations(&self, address: KeyAddress, allocations: &Allocations) -> bool {
        let mut left = self.keys.get(&address).map_or(&[][..], |key| &key.regions[..]);
        let mut small = allocations
            .parts
            .iter()
            .filter_map(|&(size, count)| Some((self.class_of(size)?, count)));
        let are_next = |(class, count): (u8, u64)| {
            left.split_off(..count as usize)
                .is_some_and(|part| part.iter().all(|it| it.class == class))
        };
        small.all(are_next) && left.is_empty()
    }

    fn reallocate(&mut self, address: KeyAddress, allocations: &Allocations, overwritten: bool) {
        let Some(key) = self.keys.get_mut(&address) else { return };
        let (mut old, mut regions) = (std::mem::take(&mut key.regions), SmallVec::new());
        // Taking from the end is cheap.
        old.reverse();
        for (&(size, count), nth) in allocations.parts.iter().zip(0..) {
            let class = self.class_of(size).filter(|_| !overwritten || nth < allocations.of_key);
            for _ in 0..count {
                let kept = class.and_then(|class| old.iter().rposition(|it| it.class == class));
                regions.extend(kept.map(|at| old.remove(at)).or_else(|| self.allocate(size)));
            }
        }
        old.into_iter().for_each(|region| self.free(region));
        if self.pages.has_child() {
            // What points to the value is written. A change in place also writes some part of the value.
            let changed =
                regions.get(address.1.wrapping_add(self.work) as usize % regions.len().max(1));
            let changed = changed.filter(|_| !overwritten);
            regions.first().into_iter().chain(changed).for_each(|&region| self.write(region));
            self.pages
                .write_tables(self.weight * u64::from(overwritten && allocations.of_key == 0));
        }
        self.keys.entry(address).and_modify(|key| key.regions = regions);
    }

    #[inline]
    fn class_of(&self, size: u64) -> Option<u8> {
        self.classes.get(size.div_ceil(8) as usize).copied()
    }

    /// None for a large allocation, which leaves no holes in slabs.
    #[inline]
    fn allocate(&mut self, size: u64) -> Option<Region> {
        let Some(class) = self.class_of(size) else {
            self.pages.copy(self.weight * size / self.rules.large_copies_one_in);
            return None;
        };
        let region = Region { class, id: self.bins[usize::from(class)].allocate() };
        self.regions += 1;
        self.count_call(size);
        if self.pages.has_child() {
            self.write(region);
        }
        Some(region)
    }

    #[inline]
    fn free(&mut self, Region { class, id }: Region) {
        let bin = &mut self.bins[usize::from(class)];
        bin.free(id);
        self.regions -= 1;
        self.count_call(self.bins[usize::from(class)].size);
    }

    fn write(&mut self, Region { class, id }: Region) {
        self.pages.copy(self.bins[usize::from(class)].write(id) * PAGE * self.weight);
    }

    #[inline]
    fn count_call(&mut self, size: u64) {
        (self.work, self.has_changed) = (self.work + 1, true);
        self.add_activity(self.rules.call_counts_as.unwrap_or(size) * self.weight);
    }

    /// Counts the arguments of so many commands, which are allocated and freed again at once.
    pub fn count_commands(&mut self, commands: u64) {
        const CALLS: u64 = 4;
        const MEAN_SIZE: u64 = 36;
        self.add_activity(commands * CALLS * self.rules.call_counts_as.unwrap_or(MEAN_SIZE));
    }

    #[inline]
    fn add_activity(&mut self, bytes: u64) {
        self.activity += bytes * self.scale;
        if self.activity >= TIDY_AFTER {
            self.tidy_caches();
        }
    }

    #[cold]
    fn tidy_caches(&mut self) {
        for _ in 0..(self.activity / TIDY_AFTER).min(self.bins.len() as u64) {
            self.next_tidied = (self.next_tidied + 1) % self.bins.len();
            self.bins[self.next_tidied].tidy();
        }
        (self.activity, self.has_changed) = (self.activity % TIDY_AFTER, true);
    }

    /// The followed keys, in the order of a scan.
    pub fn followed_keys(&self) -> Vec<KeyAddress> {
        let mut keys = Vec::from_iter(self.keys.keys().copied());
        keys.sort_unstable();
        keys
    }

    /// Moves those of a key's allocations that are in sparse slabs. Gives how many allocations that
    /// stands for looking at, and how many it stands for moving.
    pub fn defragment(&mut self, address: KeyAddress) -> (u64, u64) {
        let Some(key) = self.keys.get_mut(&address) else { return (0, 0) };
        let mut moved = 0;
        for Region { class, id } in &mut key.regions {
            let bin = &mut self.bins[usize::from(*class)];
            if bin.is_worth_moving(*id, self.rules.defrag_margin) {
                let new = bin.take();
                bin.give_back(std::mem::replace(id, new));
                moved += 1;
            }
        }
        self.has_changed |= moved > 0;
        (key.regions.len() as u64 * self.weight, moved * self.weight)
    }

    /// For each group, the free bytes in slabs that its keys hold, shared by their allocations.
    pub fn pinned_by_group(&self, groups: usize) -> Vec<u64> {
        let mut pinned = vec![0.0; groups];
        for key in self.keys.values() {
            let regions = key.regions.iter();
            let share = |it: &Region| self.bins[usize::from(it.class)].pinned_by(it.id);
            pinned[usize::from(key.group)] += regions.map(share).sum::<f64>();
        }
        pinned.into_iter().map(|bytes| bytes as u64 * self.weight).collect()
    }
}
