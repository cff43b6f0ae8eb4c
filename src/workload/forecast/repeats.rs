//! Sums up the visits that come again sooner or more evenly than chance would have them. A replay
//! keeps their order by itself; a scenario needs these figures.

use super::history::{History, KeyHistory};
use super::popularity::Tier;

/// Fewer gaps than this show no loop.
const FEWEST_GAPS: usize = 200;

/// How the keys of a pattern come again, leaving aside the hot ones.
#[derive(Debug, Default)]
pub(crate) struct Repeats {
    /// Keys that, asked for at random, would come at the same gaps as the visits within bursts.
    pub bursts: Vec<Tier>,
    pub in_loop: Option<Loop>,
}

/// Keys that are gone through in turn, again and again.
#[derive(Debug)]
pub(crate) struct Loop {
    pub keys: u64,
    /// Their share of all visits.
    pub share: f64,
    /// The visits of each of the pattern's other keys.
    pub hot: Vec<u32>,
}

impl Repeats {
    /// Visits less than `longest_ms` apart are in one burst.
    pub(super) fn of(history: &History, pattern: usize, longest_ms: u32) -> Self {
        let are_hot = Vec::from_iter(history.keys_of(pattern).map(|key| history.is_hot(key)));
        let is_hot = |key: &KeyHistory| are_hot[key.nth as usize];
        // Gaps are counted in the pattern's visits, so that a rate which varies does not bend them.
        let (mut gaps, mut latest) = (Vec::new(), vec![None; are_hot.len()]);
        // The number of gaps within bursts and their sum, by powers of two.
        let mut bands = [(0.0, 0.0); 32];
        for ((_, visit, key), nth) in history.visits_with_keys(pattern).zip(0_u32..) {
            if !is_hot(key)
                && let Some(before) = latest[key.nth as usize].replace(nth)
            {
                gaps.push(nth - before);
                if visit.gap_ms < longest_ms {
                    let (count, sum) = &mut bands[(nth - before).ilog2() as usize];
                    (*count, *sum) = (*count + 1.0, *sum + f64::from(nth - before));
                }
            }
        }
        let visits = history.patterns[pattern].visits.len() as f64;
        let tier =
            |&(count, sum): &(f64, f64)| Tier { rate: count * visits / sum, keys: sum / visits };
        let keys = history.keys_of(pattern).filter(|key| !is_hot(key)).count();
        let share = (keys + gaps.len()) as f64 / visits;
        // In a loop, a key comes again only once all the others have.
        let is_loop = gaps.len() >= FEWEST_GAPS && {
            let round = keys as f64 / share;
            let even = gaps.iter().filter(|&&gap| (f64::from(gap) / round - 1.0).abs() < 0.1);
            2 * even.count() > gaps.len()
        };
        let hot = history.keys_of(pattern).filter(|key| is_hot(key));
        Self {
            bursts: bands.iter().filter(|band| band.0 > 0.0).map(tier).collect(),
            in_loop: is_loop.then(|| Loop {
                keys: keys as u64,
                share,
                hot: hot.map(|key| key.visits).collect(),
            }),
        }
    }
}
