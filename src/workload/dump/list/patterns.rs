//! Divides a database's keys among the patterns that the capture counted.

use std::collections::BTreeMap;

use super::format::{Database, SampledLine};

/// A number of keys, and the sampled ones that they are like.
type Part<'a> = (u64, Vec<&'a SampledLine>);

/// Divides the `keys` that `sampled` stand for, which are some of the database's `own`. Each pattern
/// with extra keys is a part, after one for all the rest.
pub(super) fn live<'a>(
    database: &Database,
    own: &[&SampledLine],
    keys: u64,
    sampled: &[&'a SampledLine],
) -> Vec<Part<'a>> {
    let mut drawn = BTreeMap::<u8, (f64, bool)>::new();
    for key in own {
        let (count, has_extra) = drawn.entry(key.pattern).or_default();
        (*count, *has_extra) = (*count + 1.0, *has_extra || key.is_extra);
    }
    let mut parts = BTreeMap::from([(None, (0.0, Vec::new()))]);
    for &key in sampled {
        let (count, has_extra) = drawn[&key.pattern];
        let counted = database.patterns.get(usize::from(key.pattern));
        let (weight, like) = parts.entry(has_extra.then_some(key.pattern)).or_default();
        *weight += counted.map_or(1.0, |it| it.live.max(1) as f64 / count);
        like.push(key);
    }
    if sampled.is_empty() {
        vec![(keys, Vec::new())]
    } else {
        share(keys, parts.into_values().collect())
    }
}

/// Divides the stale `keys`, unless they were not counted. Those of no pattern are like no key.
pub(super) fn stale<'a>(database: &Database, own: &[&'a SampledLine], keys: u64) -> Vec<Part<'a>> {
    let counted = database.patterns.iter().enumerate().filter(|(_, it)| it.stale > 0);
    let parts = counted.map(|(pattern, it)| {
        let is_alike = |key: &&SampledLine| pattern > 0 && usize::from(key.pattern) == pattern;
        let mut like = Vec::from_iter(own.iter().copied().filter(is_alike));
        if like.iter().any(|key| key.deadline_ms.is_some()) {
            like.retain(|key| key.deadline_ms.is_some());
        }
        (it.stale as f64, like)
    });
    share(keys, parts.collect())
}

/// Shares out exactly `keys` by weight.
fn share(keys: u64, parts: Vec<(f64, Vec<&SampledLine>)>) -> Vec<Part<'_>> {
    let all: f64 = parts.iter().map(|(weight, _)| weight).sum();
    let (mut weights, mut given) = (0.0, 0);
    Vec::from_iter(parts.into_iter().map(|(weight, like)| {
        weights += weight;
        let by_now = (keys as f64 * (weights / all)).round() as u64;
        (by_now - std::mem::replace(&mut given, by_now), like)
    }))
}
