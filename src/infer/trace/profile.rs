//! Counts a class's requests by the gap since their key's last use, and by their key's age.
//!
//! Gaps are counted in the class's requests, and ages in its new keys, so that a rate that varies
//! blurs neither.

use enum_map::EnumMap;

use super::history::{History, Op};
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

/// Some requests, and the keys that they name.
#[derive(Debug, Clone, Default)]
pub(super) struct Habits {
    pub ops: EnumMap<Op, f64>,
    pub sizes: Sizes,
    /// The sum of their distances.
    pub distance: f64,
}

impl Habits {
    pub fn requests(&self) -> f64 {
        self.ops.values().sum()
    }

    /// The given part of each bin, together.
    pub fn blend(bins: &[Self], parts: &[f64]) -> Self {
        let mut blend = Self::default();
        for (bin, &part) in bins.iter().zip(parts) {
            bin.ops.iter().for_each(|(op, count)| blend.ops[op] += count * part);
            blend.sizes.add_all(&bin.sizes, part);
        }
        blend
    }
}

/// A class's requests, sorted into [`BINS`] in two ways.
#[derive(Debug, Clone)]
pub(super) struct Profile {
    pub by_gap: Vec<Habits>,
    pub by_age: Vec<Habits>,
}

impl Profile {
    pub fn keys(&self) -> f64 {
        self.by_gap[FIRST_USE].requests()
    }

    pub fn requests(&self) -> f64 {
        self.by_gap.iter().map(Habits::requests).sum()
    }
}

/// Fills in one class's profile.
pub(super) struct Profiler {
    profile: Profile,
    requests: u32,
    keys: u32,
}

/// Where a key stands in its class's counts.
#[derive(Clone, Copy)]
struct Place {
    last_request: u32,
    born: u32,
}

impl Profiler {
    /// Each class's profile. A scenario makes the refills of those that are `refilled` itself, and
    /// the first write of each key too if it is `loaded`, so those are left out.
    pub fn profiles(history: &History, refilled: &[bool], loaded: bool) -> Vec<Profile> {
        let bins = || vec![Habits::default(); BINS];
        let fresh =
            |_| Self { profile: Profile { by_gap: bins(), by_age: bins() }, requests: 0, keys: 0 };
        let mut profilers: Vec<_> = refilled.iter().map(fresh).collect();
        let mut places: Vec<Option<Place>> = vec![None; history.keys.len()];
        let mut to_load = vec![loaded; history.keys.len()];
        for step in &history.steps {
            let key = &history.keys[step.key as usize];
            let is_load = std::mem::take(&mut to_load[step.key as usize]);
            let is_refill = step.refills && refilled[usize::from(key.class)];
            if step.op != Op::Set || !(is_load || is_refill) {
                let place = &mut places[step.key as usize];
                let value = key.value.map(|value| (key.size, value));
                *place = Some(profilers[usize::from(key.class)].add(step.op, value, *place));
            }
        }
        profilers.into_iter().map(|profiler| profiler.profile).collect()
    }

    fn add(&mut self, op: Op, sizes: Option<(u16, Value)>, place: Option<Place>) -> Place {
        self.requests += 1;
        self.keys += u32::from(place.is_none());
        let gap = place.map(|place| self.requests - place.last_request - 1);
        let by_gap = &mut self.profile.by_gap[gap.map_or(FIRST_USE, bin_of)];
        by_gap.ops[op] += 1.0;
        by_gap.distance += f64::from(gap.unwrap_or(0));
        if let Some((key_size, value)) = sizes {
            by_gap.sizes.add(key_size, value);
        }
        let age = place.map(|place| self.keys - place.born);
        self.profile.by_age[age.map_or(FIRST_USE, bin_of)].ops[op] += 1.0;
        Place { last_request: self.requests, born: place.map_or(self.keys, |place| place.born) }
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
