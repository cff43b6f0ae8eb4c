//! How fast keys and their bytes grow.

use crate::units::{HOUR, Nanos};

/// The [steadiness](Growth::steadiness) from which growth counts as steady.
pub(crate) const STEADY_GROWTH: f64 = 0.8;
/// The points of a history are thinned to half when they pass this number.
const MOST_POINTS: usize = 96;
/// With fewer, a quarter has no slope worth the name.
const LEAST_POINTS: usize = 8;

/// Keys and their bytes, without the dicts that hold them. Those grow in steps that hide a trend.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Amount {
    pub keys: u64,
    pub bytes: u64,
}

/// What each group held at evenly spaced instants. The space doubles as the run goes on.
#[derive(Debug, Default)]
pub(crate) struct History {
    points: Vec<Vec<Amount>>,
    offered: u64,
    doublings: u32,
}

/// The trend of a group. It is linear in the amounts, so groups and nodes add up.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Growth {
    /// In the last quarter.
    pub keys_per_hour: f64,
    /// In the second, third and last quarter.
    pub bytes_per_hour: [f64; 3],
    /// From the first point to the last.
    pub bytes_gained: f64,
}

impl History {
    /// Call it at a fixed interval. It reads `groups` only if it keeps the point.
    pub fn offer(&mut self, groups: impl Iterator<Item = Amount>) {
        if self.offered.is_multiple_of(1 << self.doublings) {
            self.points.push(groups.collect());
        }
        self.offered += 1;
        if self.points.len() > MOST_POINTS {
            self.points = std::mem::take(&mut self.points).into_iter().step_by(2).collect();
            self.doublings += 1;
        }
    }

    /// The trend of a group, if points were offered each `interval` for long enough.
    pub fn growth(&self, group: usize, interval: Nanos) -> Option<Growth> {
        let last = self.points.len().checked_sub(1).filter(|&last| last + 1 >= LEAST_POINTS)?;
        let points_per_hour = HOUR as f64 / (interval << self.doublings) as f64;
        let per_hour = |quarter: usize, of: fn(&Amount) -> u64| {
            let points = &self.points[last * quarter / 4..=last * (quarter + 1) / 4];
            slope(points.iter().map(|point| of(&point[group]))) * points_per_hour
        };
        let bytes = |point: usize| self.points[point][group].bytes as f64;
        Some(Growth {
            keys_per_hour: per_hour(3, |it| it.keys),
            bytes_per_hour: [1, 2, 3].map(|quarter| per_hour(quarter, |it| it.bytes)),
            bytes_gained: bytes(last) - bytes(0),
        })
    }
}

/// The rise for each step of the least-squares line through at least two values.
fn slope(values: impl ExactSizeIterator<Item = u64>) -> f64 {
    let count = values.len() as i128;
    let moment: i128 =
        (0..).zip(values).map(|(at, value)| (2 * at - (count - 1)) * i128::from(value)).sum();
    6.0 * moment as f64 / (count * (count * count - 1)) as f64
}

impl Growth {
    pub fn plus(self, other: Self) -> Self {
        Self {
            keys_per_hour: self.keys_per_hour + other.keys_per_hour,
            bytes_per_hour: [0, 1, 2].map(|at| self.bytes_per_hour[at] + other.bytes_per_hour[at]),
            bytes_gained: self.bytes_gained + other.bytes_gained,
        }
    }

    /// The slowest quarter's growth as a share of the fastest's; 0 unless all three grew.
    pub fn steadiness(self) -> f64 {
        let [a, b, c] = self.bytes_per_hour;
        let (slowest, fastest) = (a.min(b).min(c), a.max(b).max(c));
        if slowest > 0.0 { slowest / fastest } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::SECOND;

    fn growth(seconds: u64, keys_at: impl Fn(u64) -> u64) -> Option<Growth> {
        let mut history = History::default();
        for keys in (0..seconds).map(keys_at) {
            history.offer([Amount { keys, bytes: 100 * keys }].into_iter());
        }
        history.growth(0, SECOND)
    }

    #[test]
    fn a_line_has_its_slope_at_any_length() {
        assert!(growth(7, |at| at).is_none());
        for seconds in (8..400).chain([86_400]) {
            let growth = growth(seconds, |at| 500 + 2 * at).unwrap();
            assert!((growth.keys_per_hour - 7200.0).abs() < 1e-6, "{seconds}: {growth:?}");
            assert!((growth.bytes_per_hour[2] - 720_000.0).abs() < 1e-4);
            assert!(growth.steadiness() > 0.999_999);
        }
    }

    #[test]
    fn what_has_levelled_off_has_no_growth() {
        let growth = growth(1000, |at| at.min(700)).unwrap();
        assert_eq!((growth.keys_per_hour, growth.steadiness()), (0.0, 0.0));
        assert_eq!(growth.bytes_gained, 70_000.0);
    }
}
