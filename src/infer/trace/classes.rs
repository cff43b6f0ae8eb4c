//! Sorts a trace's keys into classes that one key group could stand for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::history::{History, KeyHistory, TraceOp};
use super::reuse::{ReuseCounter, ReuseHistograms};
use crate::command::{GroupId, Kind};
use crate::engine::Group;
use crate::infer::values::{Family, Lifetimes};
use crate::units::Nanos;

/// A class with less than this share of both the keys and the requests is merged into the largest
/// class of its family.
const SMALLEST_SHARE: f64 = 0.05;
/// Keeps the groups of all classes within what a run can have.
const MOST_CLASSES: usize = 256;

/// How long a class's keys live.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TtlClass {
    /// For a TTL of about eight to this power milliseconds.
    Expiring(u32),
    Persistent,
    /// They are asked for, but never written.
    Absent,
}

/// Keys that are used alike.
pub(super) struct Class {
    pub name: String,
    pub family: Family,
    pub ttl_class: TtlClass,
    pub keys: u64,
    /// When it is in use, and when the trace ends.
    pub active: Range<Nanos>,
    pub end: Nanos,
    pub lifetimes: Lifetimes,
    /// Whether misses are refilled, and whether the trace does that with writes of its own.
    pub refilled: bool,
    pub writes_its_refills: bool,
    pub slides: bool,
    pub reuse: ReuseHistograms,
    /// If nearly all keys begin with a write: when those writes end, and the other requests.
    pub after_loading: Option<(Nanos, ReuseHistograms)>,
}

type Label = (Family, TtlClass);

/// Labels each key of `history` with its place among the classes.
pub(super) fn sort(history: &mut History, groups: &[Group], duration: Nanos) -> Vec<Class> {
    let labels = label_keys(history);
    let mut all_totals: Vec<_> = labels.iter().map(|_| ClassTotals::default()).collect();
    for key in &history.keys {
        let totals = &mut all_totals[usize::from(key.class)];
        totals.first_uses.push(key.first_at);
        totals.last_at = totals.last_at.max(key.last_at);
    }
    let mut seen = vec![false; history.keys.len()];
    for step in &history.steps {
        let totals = &mut all_totals[usize::from(history.keys[step.key as usize].class)];
        let is_first = !std::mem::replace(&mut seen[step.key as usize], true);
        totals.first_writes += u64::from(is_first && step.op == TraceOp::Set);
        totals.slides += u64::from(step.slides);
        match step.op {
            TraceOp::Get => totals.reads[usize::from(step.refills)] += 1,
            TraceOp::Set => totals.writes[usize::from(step.refills)] += 1,
            _ => {}
        }
        if step.stores {
            totals.lifetimes.add(Some(step.ttl_ms).filter(|&ms| ms > 0));
        }
    }
    let refilled: Vec<_> = all_totals.iter().map(ClassTotals::is_refilled).collect();
    let histograms = ReuseCounter::histograms(history, &refilled, false);
    let is_loaded = |totals: &ClassTotals| {
        !totals.is_refilled() && totals.first_writes * 10 >= totals.first_uses.len() as u64 * 8
    };
    let any_loaded = all_totals.iter().any(is_loaded);
    let mut later = any_loaded
        .then(|| ReuseCounter::histograms(history, &refilled, true))
        .into_iter()
        .flatten();
    let classes =
        labels.into_iter().zip(all_totals).zip(histograms).map(|((label, totals), reuse)| {
            let after_loading = later.next().filter(|it| is_loaded(&totals) && it.requests() > 0.0);
            totals.into_class(label, groups, duration, reuse, after_loading)
        });
    classes.collect()
}

#[derive(Default)]
struct ClassTotals {
    /// The time of each key's first request.
    first_uses: Vec<Nanos>,
    last_at: Nanos,
    /// Indexed by whether the request is part of a refill.
    reads: [u64; 2],
    writes: [u64; 2],
    first_writes: u64,
    slides: u64,
    lifetimes: Lifetimes,
}

impl ClassTotals {
    fn is_refilled(&self) -> bool {
        self.reads[1] > self.reads[0] || self.writes[1] > 2 * self.writes[0]
    }

    fn into_class(
        self,
        (family, ttl_class): Label,
        groups: &[Group],
        duration: Nanos,
        reuse: ReuseHistograms,
        after_loading: Option<ReuseHistograms>,
    ) -> Class {
        // A class counts as active throughout if it has few requests, or starts or ends near the
        // trace's own start or end.
        let margin = if reuse.requests() < 100.0 { duration } else { duration / 10 };
        let step = 10u64.pow((duration / 1000).max(1).ilog10());
        let (first_at, keys) = (self.first_uses[0], self.first_uses.len());
        let from = if first_at > margin { first_at / step * step } else { 0 };
        let until = if self.last_at + margin < duration {
            (self.last_at / step + 1) * step
        } else {
            duration
        };
        // The last keys may appear after loading, so extrapolate its end from the first 80%.
        let loaded_at =
            ((first_at + (self.first_uses[keys * 4 / 5] - first_at) / 4 * 5) / step + 1) * step;
        let suffix = match ttl_class {
            TtlClass::Expiring(_) => "expiring",
            TtlClass::Persistent => "",
            TtlClass::Absent => "absent",
        };
        Class {
            name: format!("{} {suffix}", family.name(groups)),
            family,
            ttl_class,
            keys: keys as u64,
            active: from..until,
            end: duration,
            refilled: self.is_refilled(),
            writes_its_refills: self.is_refilled() && self.reads[1] == 0,
            slides: self.slides * 2 > self.reads[0] + self.reads[1],
            lifetimes: self.lifetimes,
            reuse,
            after_loading: Some(loaded_at)
                .filter(|&at| at < from.midpoint(until))
                .zip(after_loading),
        }
    }
}

/// Gives each key its class, and returns the classes' labels.
fn label_keys(history: &mut History) -> Vec<Label> {
    let own = |key: &KeyHistory| -> Option<Label> {
        let ttl_class = key.ttl_ms.checked_ilog(8).map_or(TtlClass::Persistent, TtlClass::Expiring);
        Some((Family::new(key.prefix, key.db, key.value?.kind), ttl_class))
    };
    let mut sizes: BTreeMap<Label, (f64, f64)> = BTreeMap::new();
    for (key, label) in history.keys.iter().filter_map(|key| Some((key, own(key)?))) {
        let (keys, requests) = sizes.entry(label).or_default();
        *keys += 1.0 / history.keys.len() as f64;
        *requests += f64::from(key.requests) / history.steps.len() as f64;
    }
    let kept = merge_small(&sizes);
    // A rarely read key may be unwritten by chance. It then takes the class of another key with the
    // same prefix and database.
    let supplies = history.steps.iter().filter(|step| step.stores || step.refills).count();
    let beyond_chance = 6.0 * history.steps.len() as f64 / supplies.max(1) as f64;
    let mut neighbours: BTreeMap<(GroupId, u16), Vec<Label>> = BTreeMap::new();
    for (key, label) in history.keys.iter().filter_map(|key| Some((key, own(key)?))) {
        let labels = neighbours.entry((key.prefix, key.db)).or_default();
        labels.extend((labels.len() < 1 << 16).then_some(kept[&label]));
    }

    let mut labels = Vec::new();
    for (place, key) in history.keys.iter_mut().enumerate() {
        let near = neighbours
            .get(&(key.prefix, key.db))
            .filter(|_| f64::from(key.requests) < beyond_chance);
        let label = (own(key).map(|label| kept[&label]))
            .or_else(|| near.map(|labels| labels[place % labels.len()]))
            .unwrap_or((Family::new(key.prefix, key.db, Kind::Text), TtlClass::Absent));
        let known = labels.iter().position(|&other| other == label);
        key.class = known.unwrap_or(labels.len()).min(MOST_CLASSES - 1) as u16;
        labels.extend((usize::from(key.class) == labels.len()).then_some(label));
    }
    labels
}

/// The label that each label's keys end up with.
fn merge_small(sizes: &BTreeMap<Label, (f64, f64)>) -> BTreeMap<Label, Label> {
    let share = |label: &Label| sizes[label].0.max(sizes[label].1);
    let kept = |label: &Label| {
        let family = sizes.range((label.0, TtlClass::Expiring(0))..=(label.0, TtlClass::Absent));
        let largest = family.map(|(other, _)| other).max_by(|a, b| share(a).total_cmp(&share(b)));
        *largest.filter(|_| share(label) < SMALLEST_SHARE).unwrap_or(label)
    };
    sizes.keys().map(|label| (*label, kept(label))).collect()
}
