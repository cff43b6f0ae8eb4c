//! Counts a class's requests by the gap since their key's last use, and by their key's age.
//!
//! Gaps are counted in the class's requests, and ages in its new keys, so that neither depends on a
//! varying rate.

use enum_map::EnumMap;

use super::history::{History, TraceOp};
use crate::command::Value;
use crate::infer::values::Sizes;

/// Four bins to a doubling of the distance, then one for keys' first requests.
pub(super) const BINS: usize = 4 * 24 + 1;
pub(super) const FIRST_USE: usize = BINS - 1;

/// The least distance in a bin: 0 to 8, then 10, 12, 14, 16, 20...
pub(super) fn edge(bin: usize) -> f64 {
    if bin < 4 { bin as f64 } else { ((4 + bin % 4) << (bin / 4 - 1)) as f64 }
}

/// The bin of a distance.
pub(super) fn bin_of(distance: u32) -> usize {
    let bin = match distance.checked_ilog2() {
        None | Some(..2) => distance,
        Some(power) => 4 * (power - 1) + (distance >> (power - 2) & 3),
    };
    (bin as usize).min(FIRST_USE - 1)
}

/// The commands, key sizes and reuse distances of the requests in one bin.
#[derive(Debug, Clone, Default)]
pub(super) struct RequestStats {
    pub ops: EnumMap<TraceOp, f64>,
    pub sizes: Sizes,
    /// The sum of their distances.
    pub distance: f64,
}

impl RequestStats {
    pub fn requests(&self) -> f64 {
        self.ops.values().sum()
    }

    /// The sum of the bins, each weighted by its entry in `parts`.
    pub fn weighted_sum(bins: &[Self], parts: &[f64]) -> Self {
        let mut weighted_sum = Self::default();
        for (bin, &part) in bins.iter().zip(parts) {
            bin.ops.iter().for_each(|(op, count)| weighted_sum.ops[op] += count * part);
            weighted_sum.sizes.add_all(&bin.sizes, part);
        }
        weighted_sum
    }
}

/// A class's requests, sorted into [`BINS`] in two ways.
#[derive(Debug, Clone)]
pub(super) struct ReuseHistograms {
    pub by_gap: Vec<RequestStats>,
    pub by_age: Vec<RequestStats>,
}

impl ReuseHistograms {
    pub fn keys(&self) -> f64 {
        self.by_gap[FIRST_USE].requests()
    }

    pub fn requests(&self) -> f64 {
        self.by_gap.iter().map(RequestStats::requests).sum()
    }
}

/// Fills in one class's histograms.
pub(super) struct ReuseCounter {
    reuse: ReuseHistograms,
    requests: u32,
    keys: u32,
}

/// A key's latest request and first appearance, counted in its class's requests and keys.
#[derive(Clone, Copy)]
struct KeyPosition {
    last_request: u32,
    first_seen: u32,
}

impl ReuseCounter {
    /// Each class's histograms. They leave out the writes that a scenario generates by itself: the
    /// refills of classes marked in `refilled` and, if `loaded`, each key's first write.
    pub fn histograms(history: &History, refilled: &[bool], loaded: bool) -> Vec<ReuseHistograms> {
        let bins = || vec![RequestStats::default(); BINS];
        let fresh = |_| Self {
            reuse: ReuseHistograms { by_gap: bins(), by_age: bins() },
            requests: 0,
            keys: 0,
        };
        let mut counters: Vec<_> = refilled.iter().map(fresh).collect();
        let mut places: Vec<Option<KeyPosition>> = vec![None; history.keys.len()];
        let mut to_load = vec![loaded; history.keys.len()];
        for step in &history.steps {
            let key = &history.keys[step.key as usize];
            let is_load = std::mem::take(&mut to_load[step.key as usize]);
            let is_refill = step.refills && refilled[usize::from(key.class)];
            if step.op != TraceOp::Set || !(is_load || is_refill) {
                let place = &mut places[step.key as usize];
                let value = key.value.map(|value| (key.size, value));
                *place = Some(counters[usize::from(key.class)].add(step.op, value, *place));
            }
        }
        counters.into_iter().map(|counter| counter.reuse).collect()
    }

    fn add(
        &mut self,
        op: TraceOp,
        sizes: Option<(u16, Value)>,
        place: Option<KeyPosition>,
    ) -> KeyPosition {
        self.requests += 1;
        self.keys += u32::from(place.is_none());
        let gap = place.map(|place| self.requests - place.last_request - 1);
        let by_gap = &mut self.reuse.by_gap[gap.map_or(FIRST_USE, bin_of)];
        by_gap.ops[op] += 1.0;
        by_gap.distance += f64::from(gap.unwrap_or(0));
        if let Some((key_size, value)) = sizes {
            by_gap.sizes.add(key_size, value);
        }
        let age = place.map(|place| self.keys - place.first_seen);
        self.reuse.by_age[age.map_or(FIRST_USE, bin_of)].ops[op] += 1.0;
        KeyPosition {
            last_request: self.requests,
            first_seen: place.map_or(self.keys, |place| place.first_seen),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distance_lies_between_the_edges_of_its_bin() {
        for distance in (0..5000).chain([19_999_999]) {
            let bin = bin_of(distance);
            assert!((edge(bin)..edge(bin + 1)).contains(&distance.into()), "{distance}");
        }
    }
}
