//! Lays the followed allocations out anew: for a smaller sample, after a restart, or with the holes
//! of a real server.

use super::bin::Bin;
use super::{Heap, Region};

/// The sample is reviewed after so many allocations and frees.
const REVIEW_AFTER: u64 = 100_000;
/// It is halved while it has more allocations than this.
const MOST_REGIONS: u64 = 400_000;
/// To save time it is also halved while one slab of each class in use stands for less than this
/// share of the heap, which is about the error that a sample may have.
const ACCEPTED_ERROR: f64 = 0.02;
/// Fewer keys than this would be too few to be like the others.
const FEWEST_KEYS: usize = 2000;

impl Heap {
    #[inline]
    pub(super) fn review_sample(&mut self) {
        if self.work >= REVIEW_AFTER {
            self.halve_while_due();
        }
    }

    #[cold]
    fn halve_while_due(&mut self) {
        self.work = 0;
        while self.regions > MOST_REGIONS || self.is_worth_halving() {
            (self.mask, self.weight) = (self.mask << 1 | 1, 2 * self.weight);
            let mask = self.mask;
            self.keys.retain(|(_, hash), _| hash >> super::SAMPLE_SHIFT & mask == 0);
            // A sparse map would miss the processor's cache.
            self.keys.shrink_to(2 * self.keys.len());
            self.size_caches();
            self.lay_out(0.5, 0.0);
        }
    }

    /// Not while a child lives, since the pages that it shares would be lost track of.
    fn is_worth_halving(&self) -> bool {
        let in_use = self.bins.iter().filter(|bin| bin.slabs_in_use() > 0);
        let (one_each, all) = in_use.fold((0, 0), |(one_each, all), bin| {
            (one_each + bin.slab_bytes(), all + bin.slab_bytes() * bin.slabs_in_use())
        });
        (one_each as f64) < ACCEPTED_ERROR * all as f64
            && self.keys.len() >= 2 * FEWEST_KEYS
            && !self.pages.has_child()
    }

    /// Packs the followed allocations into new slabs in their present order. That keeps this share of
    /// the holes between them, and adds so many holes for each allocation.
    pub(super) fn lay_out(&mut self, holes_kept: f64, holes_added: f64) {
        let mut by_class: Vec<Vec<&mut Region>> = self.bins.iter().map(|_| Vec::new()).collect();
        for region in self.keys.values_mut().flat_map(|key| &mut key.regions) {
            by_class[usize::from(region.class)].push(region);
        }
        self.regions = by_class.iter().map(|regions| regions.len() as u64).sum();
        for (bin, mut regions) in self.bins.iter_mut().zip(by_class) {
            regions.sort_unstable_by_key(|region| region.id);
            bin.flush(usize::MAX);
            let mut new = Bin::new(bin.size);
            let (mut regions, mut holes, mut due) =
                (regions.into_iter().peekable(), Vec::new(), 0.0);
            for (id, is_taken) in bin.layout() {
                if let Some(region) = regions.next_if(|region| region.id == id) {
                    (region.id, due) = (new.take(), due + holes_added);
                } else if !is_taken {
                    due += holes_kept;
                }
                holes.extend((0..due as u64).map(|_| new.take()));
                due = due.fract();
            }
            holes.into_iter().for_each(|hole| new.give_back(hole));
            new.cache_room = bin.cache_room;
            *bin = new;
            if self.pages.has_child() {
                bin.share_pages();
            }
        }
        self.has_changed = true;
    }
}
