//! In a run on one key in N, all counts are multiplied by N in the end. Exact keys stand for
//! themselves alone, so their counts join those of their groups as one for every N.

use super::Stats;
use crate::memory::ExactGroups;

impl Stats {
    /// Moves the counts so far, and leaves the remainders for the next time.
    pub fn report_exact_counts(&mut self, exact: &ExactGroups) {
        let (groups, exact_groups) = self.groups.split_at_mut(exact.first.into());
        for (stats, &reported_in) in exact_groups.iter_mut().zip(&exact.reported_in) {
            let group = &mut groups[usize::from(reported_in)];
            for (count, amount) in &mut stats.counts {
                group.counts[count] += *amount / exact.scale;
                *amount %= exact.scale;
            }
            let rejections = stats.first_rejected_write.take().into_iter();
            group.first_rejected_write = rejections.chain(group.first_rejected_write).min();
        }
    }

    /// The same for the histograms, at the end of the run. The remainders are dropped.
    pub fn close_exact_groups(&mut self, exact: &ExactGroups) {
        self.report_exact_counts(exact);
        let exact_groups = self.groups.split_off(exact.first.into());
        for (mut stats, &reported_in) in exact_groups.into_iter().zip(&exact.reported_in) {
            let group = &mut self.groups[usize::from(reported_in)];
            group.expiry_lag.add_one_in(exact.scale, &stats.expiry_lag.take());
            group.idle_at_eviction.add_one_in(exact.scale, &stats.idle_at_eviction.take());
            group.ttl_left.add_one_in(exact.scale, &stats.ttl_left.take());
        }
    }
}
