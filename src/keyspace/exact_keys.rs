//! In a run on one key in N, a key stands for N keys. An exact key stands for itself alone, so it
//! has an Nth of the usual weight: in bytes, in time and in counts. Exact keys have groups of their
//! own, which follow all others and are reported as part of those that the keys came from.

use super::{Among, Candidate, Entry, KeyNaming, Keyspace};
use crate::command::GroupId;
use crate::measure::Counts;

#[derive(Debug, Clone)]
pub(super) struct ExactKeys {
    first_group: GroupId,
    /// For each group from there on, the group that it is reported in.
    reported_in: Vec<GroupId>,
    scale: u64,
}

impl ExactKeys {
    pub fn new(namings: &[KeyNaming], scale: u64) -> Self {
        let of = |naming: &KeyNaming| match *naming {
            KeyNaming::Exact { of } => Some(of),
            _ => None,
        };
        let reported_in: Vec<_> = namings.iter().filter_map(of).collect();
        Self { first_group: (namings.len() - reported_in.len()) as GroupId, reported_in, scale }
    }

    #[inline(always)]
    pub fn has(&self, group: GroupId) -> bool {
        group >= self.first_group
    }

    /// The number of keys that a key of this group stands for.
    #[inline(always)]
    pub fn stands_for(&self, group: GroupId) -> u64 {
        if self.has(group) { 1 } else { self.scale }
    }

    #[inline(always)]
    pub fn reported_group(&self, group: GroupId) -> GroupId {
        if self.has(group) {
            self.reported_in[usize::from(group - self.first_group)]
        } else {
            group
        }
    }

    /// The part of `amount` that counts for this key. Its hash decides the rounding, so that it
    /// is always the same, and is right on average.
    #[inline(always)]
    pub fn share(&self, entry: &Entry, amount: u64) -> u64 {
        if self.has(entry.group) { self.divided(entry.hash, amount) } else { amount }
    }

    #[cold]
    fn divided(&self, hash: u64, amount: u64) -> u64 {
        (amount + (hash >> 20) % self.scale) / self.scale
    }

    /// Whether it is among the keys that levels and limits count.
    #[inline(always)]
    pub fn is_counted(&self, entry: &Entry) -> bool {
        self.share(entry, 1) == 1
    }
}

impl Keyspace {
    /// Makes the time spent from now on that of work on a key of `group`. Gives the divisor to
    /// put back afterwards.
    #[inline(always)]
    pub(crate) fn work_on(&mut self, group: GroupId) -> u64 {
        let divisor = if self.exact.has(group) { self.exact.scale } else { 1 };
        std::mem::replace(&mut self.clock.divisor, divisor)
    }

    /// Makes the time spent from now on that of the whole server.
    #[inline(always)]
    pub(crate) fn work_on_all_keys(&mut self) {
        self.clock.divisor = 1;
    }

    /// The keys that levels and limits count.
    #[inline(always)]
    pub(crate) fn counted_len(&self, among: Among) -> u64 {
        self.len(among).saturating_sub(self.uncounted[among as usize])
    }

    /// Whether a key that has just been seen is among those.
    pub(crate) fn is_counted(&self, key: &Candidate) -> bool {
        self.exact.reported_in.is_empty() || self.exact.is_counted(self.entry(key.id.last_place()))
    }

    /// Follows an exact key that comes or goes.
    #[cold]
    pub(super) fn count_exact_key(&mut self, shard: usize, entry: &Entry, change: i64) {
        if !self.exact.is_counted(entry) {
            for counts in [&mut self.uncounted, &mut self.shards[shard].uncounted] {
                let tables = counts.iter_mut().take(1 + usize::from(entry.has_ttl()));
                tables.for_each(|count| *count = count.saturating_add_signed(change));
            }
        }
    }

    /// Moves the counts of exact keys to the groups that they are reported in, as one for every N.
    pub(crate) fn report_exact_counts(&mut self) {
        let (groups, exact) = self.books.groups.split_at_mut(self.exact.first_group.into());
        self.unreported.resize(exact.len(), Counts::default());
        for ((books, left), &of) in
            exact.iter_mut().zip(&mut self.unreported).zip(&self.exact.reported_in)
        {
            let group = &mut groups[usize::from(of)];
            for (count, amount) in std::mem::take(&mut books.counts) {
                group.counts[count] += (left[count] + amount) / self.exact.scale;
                left[count] = (left[count] + amount) % self.exact.scale;
            }
            let rejections = books.first_rejected_write.take().into_iter();
            group.first_rejected_write = rejections.chain(group.first_rejected_write).min();
        }
    }

    /// The same for their histograms, at the end of the run.
    pub(super) fn report_exact_histograms(&mut self) {
        let (groups, exact) = self.books.groups.split_at_mut(self.exact.first_group.into());
        for (books, &of) in exact.iter_mut().zip(&self.exact.reported_in) {
            let (group, scale) = (&mut groups[usize::from(of)], self.exact.scale);
            group.expiry_lag.add_one_in(scale, &books.expiry_lag.take());
            group.idle_at_eviction.add_one_in(scale, &books.idle_at_eviction.take());
        }
    }
}
