//! From slabs to the figures of INFO: active and resident bytes, and the pages that a fork copies.

use super::Heap;
use super::bin::PAGE;
use super::decay::DirtyPages;
use crate::measure::ResidentPeaks;
use crate::server::{Costs, Settings};
use crate::units::Nanos;

/// The bytes of jemalloc's record of a slab, and of a page in its map of addresses.
const SLAB_RECORD: u64 = 128;
const PAGE_RECORD: u64 = 8;

/// A server's memory as the system sees it. All are 0 for an allocator that is not modelled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Resident {
    /// `allocator_active`.
    pub active: u64,
    /// `used_memory_rss`.
    pub rss: u64,
    /// `rdb_last_cow_size`.
    pub last_copied: u64,
    /// The RSS, and what the child that is at work has of its own.
    pub needed: u64,
}

impl Resident {
    /// With `combine` of each figure and the other's.
    pub fn with(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            active: combine(self.active, other.active),
            rss: combine(self.rss, other.rss),
            last_copied: combine(self.last_copied, other.last_copied),
            needed: combine(self.needed, other.needed),
        }
    }
}

impl From<Resident> for Option<ResidentPeaks> {
    fn from(Resident { active, rss, last_copied, needed }: Resident) -> Self {
        let peaks = ResidentPeaks {
            allocator_active: active,
            used_memory_rss: rss,
            cow_bytes: last_copied,
            needed,
        };
        (rss > 0).then_some(peaks)
    }
}

/// What a real server's INFO says of its heap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReportedHeap {
    /// `allocator_active` less `used_memory`.
    pub waste: u64,
    /// `used_memory_rss` less `allocator_active`.
    pub beyond_active: u64,
}

/// What has been written since a fork.
#[derive(Debug, Clone, Copy, Default)]
struct Child {
    copied: u64,
    /// The active bytes at the fork, and those of them that are the server's tables.
    shared: u64,
    tables: u64,
    table_writes: u64,
}

impl Child {
    /// The writes to tables fall at random on their pages.
    fn copied(&self) -> u64 {
        let writes_per_page = (self.table_writes * PAGE) as f64 / self.tables.max(1) as f64;
        (self.copied + (self.tables as f64 * -libm::expm1(-writes_per_page)) as u64)
            .min(self.shared)
    }
}

#[derive(Debug, Default)]
pub(super) struct Pages {
    now: Resident,
    peak: Resident,
    /// The active bytes that are not in `used_memory` or in the slabs of keys.
    own_waste: u64,
    /// The resident bytes that are not the allocator's: code, stacks and libc's heap.
    process: u64,
    /// The free bytes in slabs, and with them those in the thread's cache.
    free: u64,
    waste: u64,
    /// The allocator's records, which it never gives back.
    metadata: u64,
    slabs: u64,
    dirty: DirtyPages,
    child: Option<Child>,
}

impl Pages {
    pub fn new(settings: &Settings) -> Self {
        let Costs { empty_waste_bytes, process_bytes, .. } = settings.costs;
        Self { own_waste: empty_waste_bytes, process: process_bytes, ..Self::default() }
    }

    #[inline]
    pub fn has_child(&self) -> bool {
        self.child.is_some()
    }

    #[inline]
    pub fn copy(&mut self, bytes: u64) {
        self.child.iter_mut().for_each(|child| child.copied += bytes);
    }

    #[inline]
    pub fn write_tables(&mut self, writes: u64) {
        self.child.iter_mut().for_each(|child| child.table_writes += writes);
    }
}

impl Heap {
    /// As of the last [`measure`](Self::measure).
    pub fn resident(&self) -> Resident {
        self.pages.now
    }

    /// The highest figures since the last call.
    pub fn take_peak(&mut self) -> Resident {
        std::mem::replace(&mut self.pages.peak, self.pages.now)
    }

    /// The free bytes in slabs, which defragmentation goes by.
    pub fn fragmentation(&self) -> u64 {
        self.pages.free
    }

    /// Works out the figures for a server that has `used` bytes in use.
    pub fn measure(&mut self, now: Nanos, used: u64, costs: &Costs) {
        if !self.is_modelled() {
            return;
        }
        if std::mem::take(&mut self.has_changed) {
            self.count_waste();
        }
        let pages = &mut self.pages;
        let active = used + pages.own_waste + pages.waste;
        pages.dirty.follow(pages.now.active, active, now + costs.purge_delay_ns);
        pages.dirty.decay(now);
        pages.metadata =
            pages.metadata.max(pages.slabs * SLAB_RECORD + active / PAGE * PAGE_RECORD);
        let rss = active + pages.dirty.bytes + pages.metadata + pages.process;
        let of_child = pages.child.map_or(0, |child| child.copied() + costs.child_bytes);
        pages.now = Resident { active, rss, needed: rss + of_child, ..pages.now };
        pages.peak = pages.peak.with(pages.now, u64::max);
    }

    fn count_waste(&mut self) {
        let (mut free, mut cached, mut slabs) = (0, 0, 0);
        for bin in &self.bins {
            // The whole has one current slab too, and not one for each that the sample stands for.
            let (in_current, in_others) = bin.free_bytes();
            free += in_current / self.scale + in_others * self.weight;
            cached += bin.cached_bytes() * self.weight;
            slabs += bin.slabs_in_use() * self.weight;
        }
        (self.pages.free, self.pages.waste, self.pages.slabs) = (free, free + cached, slabs);
    }

    /// Makes the heap of time zero as fragmented as a real one, and its process as large.
    pub fn start_as(&mut self, reported: ReportedHeap, used: u64, costs: &Costs) {
        if !self.is_modelled() {
            return;
        }
        self.count_waste();
        let waste = reported.waste / self.scale;
        let missing = waste.saturating_sub(self.pages.own_waste + self.pages.waste);
        let in_slabs: u64 = self.bins.iter().map(|bin| bin.slabs_in_use() * bin.slab_bytes()).sum();
        // Each slab keeps an allocation, or it would be given up.
        let holes = (missing as f64 / (in_slabs * self.weight).max(1) as f64).min(15.0);
        self.lay_out(1.0, holes);
        self.count_waste();
        self.pages.own_waste = waste.saturating_sub(self.pages.waste);
        self.measure(0, used, costs);
        self.pages.process =
            (reported.beyond_active / self.scale).saturating_sub(self.pages.metadata);
        self.pages.peak = Resident::default();
    }

    /// Gives all free pages back to the system, as of the last [`measure`](Self::measure).
    pub fn purge(&mut self) {
        self.pages.dirty = DirtyPages::default();
    }

    /// Empties the thread's cache.
    pub fn flush_caches(&mut self) {
        self.bins.iter_mut().for_each(|bin| bin.flush(usize::MAX));
        self.has_changed = true;
    }

    /// Becomes the heap of a new process that has loaded the same keys.
    pub fn restart(&mut self, settings: &Settings) {
        self.pages = Pages { peak: self.pages.peak, ..Pages::new(settings) };
        self.lay_out(0.0, 0.0);
    }

    /// Shares every page with a child. The server's tables take `tables` bytes.
    pub fn fork(&mut self, tables: u64) {
        self.bins.iter_mut().for_each(|bin| bin.share_pages());
        self.pages.child =
            Some(Child { shared: self.pages.now.active, tables, ..Child::default() });
    }

    pub fn end_child(&mut self, costs: &Costs) {
        if let Some(child) = self.pages.child.take().filter(|_| self.is_modelled()) {
            self.pages.now.last_copied = child.copied() + costs.child_bytes;
        }
    }
}
