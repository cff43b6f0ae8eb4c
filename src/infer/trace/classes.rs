//! Sorts a trace's keys into classes that one key group could stand for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::history::{History, KeyHistory, Op};
use super::profile::{Profile, Profiler};
use crate::command::{GroupId, Kind};
use crate::engine::Group;
use crate::infer::values::{Family, Lifetimes};
use crate::units::Nanos;

/// Keys with a TTL of their own kind, but less than this share of the keys and of the requests,
/// join the largest class of their family.
const SMALLEST_SHARE: f64 = 0.05;
/// Keeps the groups of all classes within what a run can have.
const MOST_CLASSES: usize = 256;

/// How long a class's keys live.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    /// For a TTL of about eight to this power milliseconds.
    Expiring(u32),
    Lasting,
    /// They are asked for, but never written.
    Absent,
}

/// Keys that are used alike.
pub(super) struct Class {
    pub name: String,
    pub family: Family,
    pub life: Life,
    pub keys: u64,
    /// When it is in use, and when the trace ends.
    pub active: Range<Nanos>,
    pub end: Nanos,
    pub lifetimes: Lifetimes,
    /// Whether misses are refilled, and whether the trace does that with writes of its own.
    pub refilled: bool,
    pub writes_its_refills: bool,
    pub slides: bool,
    pub profile: Profile,
    /// If nearly all keys begin with a write: when those writes end, and the other requests.
    pub after_loading: Option<(Nanos, Profile)>,
}

type Label = (Family, Life);

/// Labels each key of `history` with its place among the classes.
pub(super) fn sort(history: &mut History, groups: &[Group], duration: Nanos) -> Vec<Class> {
    let labels = label_keys(history);
    let mut tallies: Vec<_> = labels.iter().map(|_| Tally::default()).collect();
    for key in &history.keys {
        let tally = &mut tallies[usize::from(key.class)];
        tally.births.push(key.first_at);
        tally.last_at = tally.last_at.max(key.last_at);
    }
    let mut seen = vec![false; history.keys.len()];
    for step in &history.steps {
        let tally = &mut tallies[usize::from(history.keys[step.key as usize].class)];
        let is_first = !std::mem::replace(&mut seen[step.key as usize], true);
        tally.first_writes += u64::from(is_first && step.op == Op::Set);
        tally.slides += u64::from(step.slides);
        match step.op {
            Op::Get => tally.reads[usize::from(step.refills)] += 1,
            Op::Set => tally.writes[usize::from(step.refills)] += 1,
            _ => {}
        }
        if step.stores {
            tally.lifetimes.add(Some(step.ttl_ms).filter(|&ms| ms > 0));
        }
    }
    let refilled: Vec<_> = tallies.iter().map(Tally::is_refilled).collect();
    let profiles = Profiler::profiles(history, &refilled, false);
    let is_loaded = |tally: &Tally| {
        !tally.is_refilled() && tally.first_writes * 10 >= tally.births.len() as u64 * 8
    };
    let any_loaded = tallies.iter().any(is_loaded);
    let mut later =
        any_loaded.then(|| Profiler::profiles(history, &refilled, true)).into_iter().flatten();
    let classes = labels.into_iter().zip(tallies).zip(profiles).map(|((label, tally), profile)| {
        let after_loading = later.next().filter(|it| is_loaded(&tally) && it.requests() > 0.0);
        tally.into_class(label, groups, duration, profile, after_loading)
    });
    classes.collect()
}

#[derive(Default)]
struct Tally {
    /// The time of each key's first request.
    births: Vec<Nanos>,
    last_at: Nanos,
    /// Those that are no part of a refill, and those that are.
    reads: [u64; 2],
    writes: [u64; 2],
    first_writes: u64,
    slides: u64,
    lifetimes: Lifetimes,
}

impl Tally {
    fn is_refilled(&self) -> bool {
        self.reads[1] > self.reads[0] || self.writes[1] > 2 * self.writes[0]
    }

    fn into_class(
        self,
        (family, life): Label,
        groups: &[Group],
        duration: Nanos,
        profile: Profile,
        after_loading: Option<Profile>,
    ) -> Class {
        // Ends that are near the trace's, or of a few requests, are taken to be chance.
        let margin = if profile.requests() < 100.0 { duration } else { duration / 10 };
        let step = 10u64.pow((duration / 1000).max(1).ilog10());
        let (first_at, keys) = (self.births[0], self.births.len());
        let from = if first_at > margin { first_at / step * step } else { 0 };
        let until = if self.last_at + margin < duration {
            (self.last_at / step + 1) * step
        } else {
            duration
        };
        // The last keys may be latecomers, so the pace of the others tells when loading ends.
        let loaded_at =
            ((first_at + (self.births[keys * 4 / 5] - first_at) / 4 * 5) / step + 1) * step;
        let suffix = match life {
            Life::Expiring(_) => "expiring",
            Life::Lasting => "",
            Life::Absent => "absent",
        };
        Class {
            name: format!("{} {suffix}", family.name(groups)),
            family,
            life,
            keys: keys as u64,
            active: from..until,
            end: duration,
            refilled: self.is_refilled(),
            writes_its_refills: self.is_refilled() && self.reads[1] == 0,
            slides: self.slides * 2 > self.reads[0] + self.reads[1],
            lifetimes: self.lifetimes,
            profile,
            after_loading: Some(loaded_at)
                .filter(|&at| at < from.midpoint(until))
                .zip(after_loading),
        }
    }
}

/// Gives each key its class, and returns the classes' labels.
fn label_keys(history: &mut History) -> Vec<Label> {
    let own = |key: &KeyHistory| -> Option<Label> {
        let life = key.ttl_ms.checked_ilog(8).map_or(Life::Lasting, Life::Expiring);
        Some((Family::new(key.prefix, key.db, key.value?.kind), life))
    };
    let mut sizes: BTreeMap<Label, (f64, f64)> = BTreeMap::new();
    for (key, label) in history.keys.iter().filter_map(|key| Some((key, own(key)?))) {
        let (keys, requests) = sizes.entry(label).or_default();
        *keys += 1.0 / history.keys.len() as f64;
        *requests += f64::from(key.requests) / history.steps.len() as f64;
    }
    let kept = merge_small(&sizes);
    // A key that was seldom asked for may be unwritten by chance, and then is like its neighbours.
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
            .unwrap_or((Family::new(key.prefix, key.db, Kind::Text), Life::Absent));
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
        let family = sizes.range((label.0, Life::Expiring(0))..=(label.0, Life::Absent));
        let largest = family.map(|(other, _)| other).max_by(|a, b| share(a).total_cmp(&share(b)));
        *largest.filter(|_| share(label) < SMALLEST_SHARE).unwrap_or(label)
    };
    sizes.keys().map(|label| (*label, kept(label))).collect()
}
