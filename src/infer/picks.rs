//! Writes how a pattern's keys are chosen as a `pick`.

use serde_json::{Value, json};

use super::amounts::AmountHistogram;
use super::builder::{rounded, weighted};
use crate::workload::forecast::Tier;
use crate::workload::spec::Pick;
use crate::workload::synthetic::share_below;

/// Keys with fewer visits than this in the capture's length are as good as new each time.
const LOWEST_RATE: f64 = 2e-4;
const MOST_PLACES: usize = 8;
const MOST_KEYS: f64 = 1e10;
/// Keys with this many visits are there at all but the smallest sizes, so their tiers can be wider.
const BUSY: f64 = 8.0;

/// A population, from the most popular keys down. Rates are visits in the length of the capture.
#[derive(Debug, Clone)]
pub(super) struct Ranking {
    tiers: Vec<Tier>,
    zipf: Option<f64>,
}

impl Ranking {
    pub fn uniform(keys: u64) -> Self {
        Self { tiers: vec![Tier { rate: 1.0, keys: keys.max(1) as f64 }], zipf: None }
    }

    /// The `hot` keys take the place of as many from the top of the `fitted` tiers, which run from
    /// the rarest up. The keys for `repeats` take the place of others too, so that no more are met.
    pub fn new(fitted: &[Tier], zipf: Option<f64>, hot: &[u32], repeats: &[Tier]) -> Self {
        let mut tiers = Vec::from_iter(hot.iter().map(|&it| Tier { rate: it.into(), keys: 1.0 }));
        let mut replaced = hot.len() as f64;
        for tier in fitted.iter().rev() {
            let keys = (tier.keys - replaced).max(0.0);
            replaced -= tier.keys - keys;
            let rate = tier.rate.max(LOWEST_RATE);
            tiers.extend((keys > 0.0).then_some(Tier { rate, keys: keys * tier.rate / rate }));
        }
        let kept = (1.0 - met(repeats, 1.0) / met(&tiers, 1.0)).max(0.5);
        tiers.iter_mut().skip(hot.len()).for_each(|tier| tier.keys *= kept);
        tiers.extend(repeats);
        tiers.sort_by(|one, other| other.rate.total_cmp(&one.rate));
        let ranking = Self { tiers, zipf };
        if ranking.count() as f64 > MOST_KEYS { ranking.with_count(MOST_KEYS) } else { ranking }
    }

    pub fn count(&self) -> u64 {
        (self.tiers.iter().map(|tier| tier.keys).sum::<f64>().round() as u64).max(1)
    }

    /// The same shape over another number of keys.
    pub fn with_count(mut self, count: f64) -> Self {
        let factor = count / self.count() as f64;
        self.tiers.iter_mut().for_each(|tier| tier.keys *= factor);
        self
    }

    /// The `pick` for a group of `count` keys, which may have more than are asked for.
    pub fn written(&self, count: u64) -> Value {
        let is_whole = count as f64 <= 1.02 * self.count() as f64;
        if let Some(exponent) = self.zipf.filter(|&it| is_whole && self.follows_zipf(it)) {
            return if exponent < 0.1 {
                Value::Null
            } else {
                json!({ "zipf": rounded(exponent, 3) })
            };
        }
        // The last rank of each range, its visits, and the rate of its first key.
        let (mut ranges, mut keys): (Vec<(u64, f64, f64)>, _) = (Vec::new(), 0.0);
        for tier in &self.tiers {
            keys += tier.keys;
            let (last, visits) = ((keys.round() as u64).clamp(1, count), tier.keys * tier.rate);
            let widest = if tier.rate >= BUSY { 5.0 } else { 2.2 };
            match ranges.last_mut().filter(|it| it.2 < widest * tier.rate || it.0 == last) {
                Some(range) => (range.0, range.1) = (last, range.1 + visits),
                None => ranges.push((last, visits, tier.rate)),
            }
        }
        // A range with few keys and few visits joins the one before.
        let (least, mut before) = (0.01 * visits_of(&self.tiers), 0);
        ranges.dedup_by(|next, range| {
            let joins = next.1 < least && 3 * (next.0 - range.0) < range.0 - before;
            if joins {
                (range.0, range.1) = (next.0, range.1 + next.1);
            } else {
                before = range.0;
            }
            joins
        });
        if ranges.len() <= 1 && is_whole {
            return Value::Null;
        }
        json!({ "tiers": written_ranges(ranges.iter().map(|it| (it.0, it.1))) })
    }

    /// Whether that law meets as many keys as the tiers do, in short spans and long ones.
    fn follows_zipf(&self, exponent: f64) -> bool {
        let (count, visits) = (self.count(), visits_of(&self.tiers));
        let after = |&edge: &u64| (edge < count).then(|| (edge + edge / 8 + 1).min(count));
        let edges = Vec::from_iter(std::iter::successors(Some(0), after));
        let below = |edge| share_below(&Pick::Zipf(exponent), edge, count, 1);
        let by_law = Vec::from_iter(edges.windows(2).map(|pair| {
            let keys = (pair[1] - pair[0]) as f64;
            Tier { rate: visits * (below(pair[1]) - below(pair[0])) / keys, keys }
        }));
        let agrees = |span| (met(&by_law, span) / met(&self.tiers, span) - 1.0).abs() < 0.02;
        [0.2, 1.0, 5.0, 25.0].into_iter().all(agrees)
    }
}

/// The keys that are asked for within so many lengths of the capture.
fn met(tiers: &[Tier], span: f64) -> f64 {
    tiers.iter().map(|tier| -tier.keys * libm::expm1(-tier.rate * span)).sum()
}

fn visits_of(tiers: &[Tier]) -> f64 {
    tiers.iter().map(|tier| tier.keys * tier.rate).sum()
}

/// Ranges that follow each other from 1 on, given the end and the weight of each.
fn written_ranges(ranges: impl Iterator<Item = (u64, f64)>) -> Value {
    let named = ranges.scan(1, |first, (last, weight)| {
        Some((format!("{}..{last}", std::mem::replace(first, last + 1)), weight))
    });
    weighted(named.collect())
}

/// The `pick` of further visits to keys that come new at `per_second`. `gaps` has the seconds since
/// each such visit's key was last renewed, and each key has this many `renewals`.
pub(super) fn recent(per_second: f64, gaps: &[f32], renewals: f64) -> Value {
    let place = |seconds: f64| ((seconds * per_second).ceil() as u64).max(1);
    let gaps = Vec::from_iter(gaps.iter().map(|&gap| f64::from(gap).max(0.0)));
    if renewals > 0.5 || gaps.is_empty() {
        // A key's last renewal comes after all its gaps. Among visits at random times in a span,
        // the last comes at this share of it on average.
        let renewals = renewals.max(0.5);
        let last_at = 1.0 + libm::expm1(-renewals) / renewals;
        let mean = gaps.iter().sum::<f64>() / gaps.len().max(1) as f64;
        return json!({ "recent": place(renewals * mean / last_at) });
    }
    let mut places = AmountHistogram::default();
    gaps.iter().for_each(|&gap| places.add(place(gap), 1.0));
    match places.written(MOST_PLACES) {
        Value::Number(only) => json!({ "recent": format!("{only}..{only}") }),
        places => json!({ "recent": places }),
    }
}
