//! The memory of each key group.

use crate::command::GroupId;
use crate::measure::Amount;

#[derive(Debug, Clone, Copy, Default)]
struct Level {
    now: Amount,
    /// The highest of each since the peaks were last taken.
    peak: Amount,
}

/// What each group holds. The dicts are shared, so they are divided by the groups' keys.
#[derive(Debug)]
pub(crate) struct GroupMemory {
    groups: Vec<Level>,
    /// Whether a group has changed since the peaks were last taken.
    pub has_changed: bool,
}

impl GroupMemory {
    pub fn new(groups: usize) -> Self {
        Self { groups: vec![Level::default(); groups], has_changed: false }
    }

    #[inline(always)]
    pub fn add(&mut self, group: GroupId, keys: u64, bytes: u64) {
        let Level { now, peak } = &mut self.groups[usize::from(group)];
        *now = Amount { keys: now.keys + keys, bytes: now.bytes + bytes };
        *peak = Amount { keys: peak.keys.max(now.keys), bytes: peak.bytes.max(now.bytes) };
        self.has_changed = true;
    }

    #[inline(always)]
    pub fn remove(&mut self, group: GroupId, keys: u64, bytes: u64) {
        let now = &mut self.groups[usize::from(group)].now;
        *now = Amount { keys: now.keys - keys, bytes: now.bytes - bytes };
        self.has_changed = true;
    }

    pub fn amounts(&self) -> impl Iterator<Item = Amount> + Clone {
        self.groups.iter().map(|group| group.now)
    }

    /// Each group's part of the server's `data_bytes`.
    pub fn levels(&self, data_bytes: u64) -> Vec<u64> {
        with_dicts(self.amounts(), data_bytes)
    }

    /// Each group's peak since the last call, in which time the server's was `data_bytes`.
    pub fn take_peaks(&mut self, data_bytes: u64) -> Vec<u64> {
        let peaks = with_dicts(self.groups.iter().map(|group| group.peak), data_bytes);
        self.groups.iter_mut().for_each(|group| group.peak = group.now);
        self.has_changed = false;
        peaks
    }
}

fn with_dicts(groups: impl Iterator<Item = Amount> + Clone, data_bytes: u64) -> Vec<u64> {
    let mut dicts = data_bytes.saturating_sub(groups.clone().map(|group| group.bytes).sum());
    let mut keys_left: u64 = groups.clone().map(|group| group.keys).sum();
    // Each share is taken from what is left, so that they add up. Without keys, the first has all.
    let with_share = |group: Amount| {
        let share = (u128::from(dicts) * u128::from(group.keys)).checked_div(keys_left.into());
        let share = share.map_or(dicts, |share| share as u64);
        (dicts, keys_left) = (dicts - share, keys_left - group.keys);
        group.bytes + share
    };
    groups.map(with_share).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dicts_are_divided_by_keys_and_a_peak_outlives_its_keys() {
        let mut memory = GroupMemory::new(2);
        memory.add(0, 3, 300);
        memory.add(1, 1, 1000);
        assert_eq!(memory.levels(1340), [330, 1010]);
        memory.remove(1, 1, 1000);
        assert_eq!(memory.take_peaks(1340), [330, 1010]);
        assert_eq!(memory.take_peaks(340), [340, 0]);
    }
}
