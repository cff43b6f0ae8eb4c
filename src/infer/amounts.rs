//! Sums up many sizes or spans as a few weighted ranges.

use std::collections::BTreeMap;

use serde_json::Value;

use super::builder::weighted;

/// Bits of an amount, after its leading one, that tell its bucket.
const PRECISION: u32 = 5;
/// Ranges are joined, even when there are few, if that moves the amounts by less than this share.
const NEGLIGIBLE: f64 = 0.002;

/// A weighted collection of amounts.
#[derive(Debug, Clone, Default)]
pub(super) struct AmountHistogram(BTreeMap<u64, AmountRange>);

#[derive(Debug, Clone, Copy)]
struct AmountRange {
    least: u64,
    most: u64,
    weight: f64,
    sum: f64,
}

impl AmountRange {
    fn joined(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            weight: self.weight + other.weight,
            sum: self.sum + other.sum,
        }
    }

    /// About how far amounts move, by weight and relative to their size, if this bucket and the
    /// next are taken for one even range.
    fn cost_of_joining(self, next: Self) -> f64 {
        let both = self.joined(next);
        let lopsided = (both.sum - both.weight * both.least.midpoint(both.most) as f64).abs();
        let gap = (next.least - self.most - 1) as f64 * self.weight.min(next.weight);
        (lopsided + gap) / (both.sum / both.weight).max(1.0)
    }

    /// The widest even range that has the bucket's mean.
    fn range(self) -> (u64, u64) {
        let twice_mean = (2.0 * self.sum / self.weight).round() as u64;
        let twice_mean = twice_mean.clamp(2 * self.least, 2 * self.most);
        let least = self.least.max(twice_mean.saturating_sub(self.most));
        (least, twice_mean - least)
    }
}

impl AmountHistogram {
    pub fn add(&mut self, amount: u64, weight: f64) {
        let bucket =
            AmountRange { least: amount, most: amount, weight, sum: amount as f64 * weight };
        self.put((amount as f64).to_bits() >> (52 - PRECISION), bucket);
    }

    fn put(&mut self, place: u64, bucket: AmountRange) {
        if bucket.weight > 1e-6 {
            self.0.entry(place).and_modify(|it| *it = it.joined(bucket)).or_insert(bucket);
        }
    }

    pub fn weight(&self) -> f64 {
        self.0.values().map(|bucket| bucket.weight).sum()
    }

    pub fn mean(&self) -> f64 {
        self.0.values().map(|bucket| bucket.sum).sum::<f64>() / self.weight()
    }

    /// Whether its mean is within what sampling would move that of `other` by.
    pub fn is_like(&self, other: &Self) -> bool {
        self.0.is_empty() && other.0.is_empty() || (self.mean() / other.mean() - 1.0).abs() < 0.1
    }

    /// Whether its amounts are many different ones.
    pub fn varies(&self) -> bool {
        self.0.len() > 8
    }

    /// At most `most` ranges with their weights, each end written by `show`.
    pub fn ranges(&self, most: usize, show: impl Fn(u64) -> String) -> Vec<(String, f64)> {
        let mut buckets: Vec<_> = self.0.values().copied().collect();
        let negligible = NEGLIGIBLE * self.weight();
        loop {
            let costs = buckets.windows(2).map(|pair| pair[0].cost_of_joining(pair[1]));
            match costs.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((place, cost)) if buckets.len() > most || cost < negligible => {
                    let next = buckets.remove(place + 1);
                    buckets[place] = buckets[place].joined(next);
                }
                _ => break,
            }
        }
        let write = |bucket: &AmountRange| match bucket.range() {
            (least, most) if least == most => (show(least), bucket.weight),
            (least, most) => (format!("{}..{}", show(least), show(most)), bucket.weight),
        };
        buckets.iter().map(write).collect()
    }

    /// Sizes or counts as a scenario writes them; null if there are none.
    pub fn written(&self, most: usize) -> Value {
        weighted(self.ranges(most, |amount| amount.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn written(amounts: impl Iterator<Item = u64>) -> Value {
        let mut all = AmountHistogram::default();
        amounts.for_each(|amount| all.add(amount, 1.0));
        all.written(4)
    }

    #[test]
    fn even_amounts_make_one_range_and_clusters_stay_apart() {
        assert_eq!(written(100..=900), json!("100..900"));
        assert_eq!(written([7, 7].into_iter()), json!(7));
        assert_eq!(written([10, 10, 10, 5000].into_iter()), json!({ "10": 75, "5000": 25 }));
    }
}
