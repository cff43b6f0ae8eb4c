//! Fits key groups and traffic to a class, in each style.

use std::ops::Range;

use serde_json::{Value, json};

use super::class_model::{ClassModel, FittedGroup};
use super::classes::{Class, TtlClass};
use super::distributions::{self, Distribution};
use super::history::TraceOp;
use super::mixture::{ObservedDistribution, Shortfall};
use super::reuse::{BINS, FIRST_USE, RequestStats, ReuseHistograms};
use crate::infer::builder::{joined, rounded, weighted};
use crate::infer::values::Sizes;
use crate::units::{Nanos, SECOND, exact_span};

const MOST_TTLS: usize = 6;
/// A group may have this many times as many keys as the trace has requests; beyond, all are new.
const MOST_KEYS: f64 = 8.0;

/// Fits a model to the requests in `reuse`, which begin at `loaded_at` if keys are loaded first.
pub(super) struct ModelFitter<'a> {
    pub class: &'a Class,
    pub reuse: &'a ReuseHistograms,
    pub loaded_at: Option<Nanos>,
    pub shortfalls: &'a [Shortfall],
}

/// How a tier's keys are picked, with the requests between two uses of one.
#[derive(Clone, Copy)]
enum Tier {
    Uniform(f64),
    Sequential(f64),
    New,
}

impl ModelFitter<'_> {
    pub fn plain(&self) -> ClassModel {
        self.one_group(self.class.keys as f64, Value::Null)
    }

    fn one_group(&self, count: f64, pick: Value) -> ClassModel {
        let all = RequestStats::weighted_sum(&self.reuse.by_gap, &[1.0; BINS]);
        let traffic = vec![("", self.traffic(&all, all.requests(), pick))];
        ClassModel(vec![self.keys("", Some(count), self.sizes_by_key(), traffic)])
    }

    /// None if no Zipf law comes near.
    pub fn zipf(&self) -> Option<ClassModel> {
        let (keys, span) = (self.reuse.keys(), self.reuse.requests());
        let target = ObservedDistribution::new(&self.reuse.by_gap, keys);
        let max_cdf_error = |alpha: f64, count: f64| {
            target.max_cdf_error(distributions::zipf(alpha, count.round(), span))
        };
        let best_count = |alpha| least(keys, keys * 30.0, |count| max_cdf_error(alpha, count));
        let alpha =
            least(1.0, 3.5, |shifted| max_cdf_error(shifted - 1.0, best_count(shifted - 1.0)))
                - 1.0;
        let count = best_count(alpha);
        let is_near = max_cdf_error(alpha, count) < 4.0 * target.tolerance && keys < 0.9 * span;
        let pick = (alpha > 0.05).then(|| json!({ "zipf": rounded(alpha, 3) }));
        is_near.then(|| self.one_group(count, pick.into()))
    }

    pub fn tiers(&self) -> ClassModel {
        let (bins, span) = (&self.reuse.by_gap, self.reuse.requests());
        let periods = std::iter::successors(Some(1.0), |period| Some(period * 1.25));
        let uniform = periods.take_while(|&period| period < MOST_KEYS * span).map(Tier::Uniform);
        let common =
            bins[..FIRST_USE].iter().filter(|bin| bin.requests() > (span / 50.0).max(100.0));
        let sequential = common.map(|bin| Tier::Sequential(bin.distance / bin.requests() + 1.0));
        let tiers: Vec<_> = uniform.chain(sequential).chain([Tier::New]).collect();
        let distribution = |tier: &Tier| match *tier {
            Tier::Uniform(period) => distributions::uniform(period, span),
            Tier::Sequential(period) => distributions::sequential(period, span),
            Tier::New => distributions::new(),
        };
        let distributions: Vec<Distribution> = tiers.iter().map(distribution).collect();
        let target = ObservedDistribution::new(bins, self.reuse.keys()).corrected(self.shortfalls);
        let groups = target.fit(&distributions).into_iter().map(|component| {
            let stats = RequestStats::weighted_sum(bins, &component.parts);
            let (share, requests) = (component.share, component.share * span);
            let (suffix, count, pick) = match tiers[component.candidate] {
                Tier::Uniform(period) => ("tier", Some(share * period), None),
                Tier::Sequential(period) => ("loop", Some(share * period), Some("sequential")),
                Tier::New if self.loaded_at.is_some() => {
                    ("once", Some(requests), Some("sequential"))
                }
                Tier::New => ("once", None, Some("new")),
            };
            self.keys(
                suffix,
                count,
                &stats.sizes,
                vec![("", self.traffic(&stats, requests, pick.into()))],
            )
        });
        ClassModel(groups.collect())
    }

    pub fn recency(&self) -> Option<ClassModel> {
        let (first, later) = self.reuse.by_age.split_last()?;
        let (keys, reuses) = (first.requests(), self.reuse.requests() - first.requests());
        if reuses == 0.0 || self.class.ttl_class == TtlClass::Absent {
            return None;
        }
        let reaches = std::iter::successors(Some(1.0f64), |&reach| {
            (reach < keys).then(|| (reach * 1.25).ceil())
        });
        let reaches: Vec<_> = reaches.collect();
        let distributions: Vec<_> =
            reaches.iter().map(|&newest| distributions::recent(newest, keys)).collect();
        let target = ObservedDistribution::new(later, keys).corrected(self.shortfalls);
        let mut traffic = vec![("new", self.traffic(first, keys, "new".into()))];
        traffic.extend(target.fit(&distributions).into_iter().map(|component| {
            let pick = json!({ "recent": rounded(reaches[component.candidate], 3) });
            (
                "recent",
                self.traffic(
                    &RequestStats::weighted_sum(later, &component.parts),
                    component.share * reuses,
                    pick,
                ),
            )
        }));
        Some(ClassModel(vec![self.keys("", None, self.sizes_by_key(), traffic)]))
    }

    /// Adds the keys that were loaded but that no group of `model` counts.
    pub fn with_unread(&self, mut model: ClassModel) -> ClassModel {
        let counted: f64 = model.0.iter().filter_map(|keys| keys.fields["count"].as_f64()).sum();
        let unread = self.class.keys as f64 - counted;
        if unread > counted / 50.0 {
            model.0.push(self.keys("unread", Some(unread), self.sizes_by_key(), Vec::new()));
        }
        model
    }

    fn sizes_by_key(&self) -> &Sizes {
        &self.class.reuse.by_gap[FIRST_USE].sizes
    }

    fn keys(
        &self,
        suffix: &'static str,
        count: Option<f64>,
        sizes: &Sizes,
        mut traffic: Vec<(&'static str, Value)>,
    ) -> FittedGroup {
        let count = count.map(|count| rounded(count.round().max(1.0), 3));
        if let (Some(until), Some(count)) = (self.loaded_at, count.as_ref().and_then(Value::as_f64))
        {
            let fields = json!({ "op": "set", "pick": "sequential", "arrivals": "even" });
            traffic.insert(
                0,
                ("load", joined(fields, &self.pace(count, self.class.active.start..until))),
            );
        }
        let sizes =
            if sizes.differ_from(self.sizes_by_key()) { sizes } else { self.sizes_by_key() };
        let fields = joined(json!({ "count": count }), &sizes.written(self.class.family));
        let fields = joined(fields, &json!({ "ttl": self.class.lifetimes.written(MOST_TTLS) }));
        FittedGroup { suffix, fields, traffic }
    }

    fn traffic(&self, stats: &RequestStats, requests: f64, pick: Value) -> Value {
        let class = self.class;
        let expires = !class.lifetimes.written(1).is_null();
        let name = |op| match op {
            TraceOp::Get => "get",
            TraceOp::Exists => "exists",
            TraceOp::Set => "set",
            TraceOp::Expire if expires => "expire",
            TraceOp::Expire => "persist",
            TraceOp::Del => "del",
        };
        let is_common = |count: f64| count > stats.requests() * 1e-4;
        let ops = stats.ops.iter().filter(|&(_, &count)| is_common(count));
        let reads = is_common(stats.ops[TraceOp::Get]);
        let fields = json!({
            "op": weighted(ops.map(|(op, &count)| (name(op).to_owned(), count)).collect()),
            "pick": pick,
            "on_miss": (reads && class.refilled).then_some("set"),
            "sliding_ttl": (reads && class.slides && expires).then_some(true),
        });
        let from = self.loaded_at.unwrap_or(class.active.start);
        joined(fields, &self.pace(requests, from..class.active.end))
    }

    /// The fields that send so many requests within a span.
    fn pace(&self, requests: f64, span: Range<Nanos>) -> Value {
        json!({
            "rate": rounded(requests * SECOND as f64 / (span.end - span.start).max(1) as f64, 4),
            "from": (span.start > 0).then(|| exact_span(span.start)),
            "until": (span.end < self.class.end).then(|| exact_span(span.end)),
        })
    }
}

/// Where `cost`, which falls and then rises, is least between two positive numbers.
fn least(mut low: f64, mut high: f64, cost: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..16 {
        let third = libm::cbrt(high / low);
        let (left, right) = (low * third, high / third);
        (low, high) = if cost(left) <= cost(right) { (low, right) } else { (left, high) };
    }
    (low * high).sqrt()
}
