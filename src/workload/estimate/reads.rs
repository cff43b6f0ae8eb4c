//! Decides which keys are written after a miss, and shares the reads among the groups.

use super::groups::Group;
use super::skew::{Population, Retention};
use super::totals::Totals;
use super::turnover::Kind;
use crate::server::Settings;

/// Misses and new keys whose rates are within this factor are taken for the same events.
const SAME: f64 = 1.25;
/// Within this one, the lesser are taken for a part of the greater.
const RELATED: f64 = 2.0;
/// Too few keys to fit a population to.
const FEWEST_KEYS: f64 = 20.0;

pub(super) struct Reads {
    hits_per_key: f64,
    /// The misses a second after which nothing is written.
    pub unfilled: f64,
}

impl Reads {
    /// Gives a population to the groups whose new keys best match the misses.
    pub fn new(totals: &Totals, settings: &Settings, groups: &mut Vec<Group>) -> Self {
        let live = groups.iter().filter(|it| it.cohort.kind != Kind::Stale);
        let hits_per_key = totals.hits / live.map(|it| it.cohort.count).sum::<f64>().max(1.0);
        let mut reads = Self { hits_per_key, unfilled: totals.misses };
        let is_in = |group: &Group, kinds: &[Kind]| {
            let cohort = &group.cohort;
            kinds.contains(&cohort.kind) && cohort.writes > 0.0 && cohort.count >= FEWEST_KEYS
        };
        let created = |kinds: &[Kind]| -> f64 {
            groups.iter().filter(|it| is_in(it, kinds)).map(|it| it.cohort.writes).sum()
        };
        let all = [Kind::ShortLived, Kind::Expiring, Kind::LongLived, Kind::Lasting];
        let choices = [&all[..], &all[..3], &all[1..], &all[..2], &all[1..3], &all[3..]];
        let distance = |kinds: &[Kind]| (created(kinds) / totals.misses).ln().abs();
        let nearest = choices.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let kinds = nearest.filter(|it| distance(it) < SAME.ln()).unwrap_or(&all);
        let is_cache = totals.evicted > 0.0 || distance(kinds) < RELATED.ln();
        let created = created(kinds);
        if !is_cache || totals.hits.min(totals.misses).min(created) <= 0.0 {
            return reads;
        }
        let share = if created < totals.misses * 1.05 { 1.0 } else { totals.misses / created };
        let mut written = Vec::new();
        for group in groups.iter_mut().filter(|it| is_in(it, kinds)) {
            let mut rest = group.clone();
            for (cohort, share) in [(&mut group.cohort, share), (&mut rest.cohort, 1.0 - share)] {
                (cohort.count, cohort.writes) = (cohort.count * share, cohort.writes * share);
            }
            group.cohort.count = group.cohort.count.max(1.0);
            written.extend((rest.cohort.count >= 1.0).then_some(rest));
            let hits = reads.hits_of(group);
            let hit_rate = hits / (hits + group.cohort.writes);
            let retention = retention(group, totals, settings);
            group.population = Some(Population::fitting(group.cohort.count, hit_rate, retention));
        }
        groups.extend(written);
        reads.unfilled = (totals.misses - created).max(0.0);
        reads
    }

    pub fn hits_of(&self, group: &Group) -> f64 {
        if group.cohort.kind == Kind::Stale { 0.0 } else { self.hits_per_key * group.cohort.count }
    }
}

fn retention(group: &Group, totals: &Totals, settings: &Settings) -> Retention {
    let policy = &settings.maxmemory_policy;
    if group.cohort.ttl.is_some() && group.cohort.left.is_none() {
        Retention::Age
    } else if totals.evicted == 0.0 || policy.ends_with("lru") {
        Retention::Recency
    } else if policy.ends_with("lfu") {
        Retention::Frequency
    } else {
        Retention::Age
    }
}
