//! Active defragmentation (defrag.c).

use super::node::Node;
use super::state::tick_period;
use crate::measure::{Count, Stall};
use crate::server::{Allocator, Settings};
use crate::units::{MICROSECOND, Nanos, SECOND};

/// The percentage of the thread's time that this much fragmentation gets, or 0 if it starts no pass.
fn effort_for(wasted: u64, used: u64, settings: &Settings) -> u64 {
    let Settings { defrag_threshold_lower: lower, defrag_threshold_upper: upper, .. } = *settings;
    let (least, most) =
        (settings.defrag_cycle_min, settings.defrag_cycle_max.max(settings.defrag_cycle_min));
    let percent = wasted * 100 / used.max(1);
    if percent < lower || settings.full_size(wasted) < settings.defrag_ignore_bytes {
        return 0;
    }
    (least + (percent - lower) * (most - least) / upper.saturating_sub(lower).max(1)).min(most)
}

impl Node {
    fn can_defragment(&self) -> bool {
        let settings = &self.store.settings;
        settings.active_defrag && settings.allocator == Allocator::Jemalloc
    }

    /// Cron's part: starts a pass or raises its effort, and in older versions does the work.
    #[inline]
    pub(super) fn defrag_cron(&mut self) {
        if !self.can_defragment() || self.store.has_child {
            return;
        }
        let (now, is_sliced) = (self.store.clock.now(), self.store.profile.heap.defrag_in_slices);
        if is_sliced || now >= self.defrag.next_check {
            self.defrag.next_check = now + SECOND - tick_period(&self.store.settings) / 2;
            self.check_fragmentation();
        }
        if self.defrag.effort > 0 && is_sliced {
            self.defrag.next_slice.get_or_insert(now);
        } else if self.defrag.effort > 0 {
            self.defragment(tick_period(&self.store.settings) * self.defrag.effort / 100);
        }
    }

    /// Within a pass the effort may rise, but not fall.
    fn check_fragmentation(&mut self) {
        self.store.measure_heap();
        let (store, defrag) = (&self.store, &mut self.defrag);
        let effort = effort_for(store.heap.fragmentation(), store.memory.used(), &store.settings);
        if defrag.effort == 0 && effort > 0 {
            defrag.left = store.heap.followed_keys().into_iter();
        }
        defrag.effort = defrag.effort.max(effort);
    }

    /// Does one slice, and sets the timer so that the slices take their share of the time.
    pub(super) fn defrag_slice(&mut self) {
        self.defrag.next_slice = None;
        if self.can_defragment() && !self.store.has_child {
            let slice = self.store.settings.defrag_cycle_us.max(1) * MICROSECOND;
            self.defragment(slice);
            let pause = (slice * (100 - self.defrag.effort)).checked_div(self.defrag.effort);
            self.defrag.next_slice = pause.map(|pause| self.store.clock.now() + pause);
        }
    }

    fn defragment(&mut self, limit: Nanos) {
        let costs = self.store.settings.costs;
        while self.defrag.owed < limit
            && let Some(key) = self.defrag.left.next()
        {
            let (checked, moved) = self.store.heap.defragment(key);
            self.defrag.owed += checked * costs.defrag_check_ns + moved * costs.defrag_move_ns;
        }
        let work = self.defrag.owed.min(limit);
        self.defrag.owed -= work;
        self.stall(Stall::Defrag, |node| node.store.clock.spend(work));
        self.store.stats.server[Count::DefragNanos] += work;
        if work < limit {
            self.defrag.effort = 0;
            self.check_fragmentation();
        }
    }
}
