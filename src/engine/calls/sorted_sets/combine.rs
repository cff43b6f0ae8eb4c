//! Unions, intersections and differences of sorted sets, among which a plain set scores 1.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::command::{float, integer, is_option};
use crate::engine::calls::Invocation;
use crate::engine::calls::contents::Shared;
use crate::engine::node::Node;
use crate::server::{Releases, Version};
use crate::values::{Member, Scored, Set, SortedSet};

const AGGREGATE_COUNT: Releases = Releases::since_redis(8, 8);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Union,
    Intersection,
    Difference,
}

enum Source {
    Absent,
    Plain(Shared<Set>),
    Sorted(Shared<SortedSet>),
}

impl Source {
    fn len(&self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Plain(set) => set.len(),
            Self::Sorted(set) => set.len(),
        }
    }

    fn score(&self, member: &Member) -> Option<f64> {
        match self {
            Self::Absent => None,
            Self::Plain(set) => set.contains(member).then_some(1.0),
            Self::Sorted(set) => set.score(member.as_bytes()),
        }
    }

    fn iter(&self) -> Box<dyn Iterator<Item = (&Member, f64)> + '_> {
        match self {
            Self::Absent => Box::new(std::iter::empty()),
            Self::Plain(set) => Box::new(set.iter().map(|member| (member, 1.0))),
            Self::Sorted(set) => Box::new(set.iter().map(|it| (&it.member, it.score))),
        }
    }
}

/// WEIGHTS and AGGREGATE.
struct Scoring {
    weights: Vec<f64>,
    aggregate: fn(f64, f64) -> f64,
    /// Whether every member scores 1 before it is weighted.
    counts: bool,
}

impl Scoring {
    fn parse(options: &[&[u8]], sources: usize, version: Version) -> Option<Self> {
        let sum = |a, b| zero_if_nan(a + b);
        let mut scoring = Self { weights: vec![1.0; sources], aggregate: sum, counts: false };
        let mut options = options.iter();
        while let Some(option) = options.next() {
            if is_option(option, "WEIGHTS") {
                for weight in &mut scoring.weights {
                    *weight = float(options.next()?)?;
                }
            } else if is_option(option, "AGGREGATE") {
                let name = options.next()?.to_ascii_uppercase();
                scoring.counts = name == b"COUNT";
                scoring.aggregate = match &name[..] {
                    b"SUM" => sum,
                    b"COUNT" if AGGREGATE_COUNT.contains(version) => sum,
                    b"MIN" => f64::min,
                    b"MAX" => f64::max,
                    _ => return None,
                };
            } else {
                return None;
            }
        }
        Some(scoring)
    }

    fn weighted(&self, score: f64, weight: f64) -> f64 {
        if self.counts { weight } else { zero_if_nan(score * weight) }
    }
}

fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

pub(super) fn read(node: &mut Node, it: &Invocation) -> Option<()> {
    (integer(it.args[0])? == it.keys.len() as i64).then_some(())?;
    it.keys.iter().try_for_each(|&key| {
        let place = node.read(it.db, key);
        place.is_none_or(|at| node.holds::<SortedSet>(at) || node.holds::<Set>(at)).then_some(())
    })
}

pub(super) fn store(node: &mut Node, it: &Invocation, operation: Operation) -> Option<()> {
    let keys = &it.keys[1..];
    (!keys.is_empty() && integer(it.args[1])? == keys.len() as i64).then_some(())?;
    let source = |&key| match node.find_source(it.db, key) {
        None => Some(Source::Absent),
        Some(place) if node.holds::<Set>(place) => node.contents(place).map(Source::Plain),
        Some(place) => node.contents(place).map(Source::Sorted),
    };
    let sources: Vec<_> = keys.iter().map(source).collect::<Option<_>>()?;
    let options = &it.args[2 + keys.len()..];
    if operation == Operation::Difference && !options.is_empty() {
        return None;
    }
    let scoring = Scoring::parse(options, keys.len(), node.store.settings.version)?;
    let members = combine(&sources, &scoring, operation);
    let members = members.into_iter().map(|(member, score)| Scored::new(score, member.clone()));
    let result = SortedSet::of_members(members, &node.store.memory.shapes.sizer);
    node.store_result(it.db, it.keys[0], result);
    Some(())
}

fn combine<'a>(
    sources: &'a [Source],
    scoring: &Scoring,
    operation: Operation,
) -> Vec<(&'a Member, f64)> {
    // The server starts from the smallest, which decides how a sum is rounded.
    let mut by_size: Vec<_> = sources.iter().zip(scoring.weights.iter().copied()).collect();
    by_size.sort_by_key(|(source, _)| source.len());
    match operation {
        Operation::Difference => {
            let is_elsewhere = |member| sources[1..].iter().any(|it| it.score(member).is_some());
            sources[0].iter().filter(|(member, _)| !is_elsewhere(member)).collect()
        }
        Operation::Intersection => {
            let (smallest, weight) = by_size[0];
            let in_all = |(member, score)| {
                let mut total = scoring.weighted(score, weight);
                for &(source, weight) in &by_size[1..] {
                    let score = scoring.weighted(source.score(member)?, weight);
                    total = (scoring.aggregate)(total, score);
                }
                Some((member, total))
            };
            smallest.iter().filter_map(in_all).collect()
        }
        Operation::Union => {
            let mut totals = IndexMap::<_, f64, FxBuildHasher>::default();
            for (source, weight) in by_size {
                for (member, score) in source.iter() {
                    let score = scoring.weighted(score, weight);
                    let add = |total: &mut f64| *total = (scoring.aggregate)(*total, score);
                    totals.entry(member).and_modify(add).or_insert(score);
                }
            }
            totals.into_iter().collect()
        }
    }
}
