//! Refuses a `scale` whose sample of the keys is too small to trust.

use super::Recorded;
use super::fault::{Checked, Within, require};
use super::scale::Scale;
use crate::engine::Margins;
use crate::measure::{Measurements, Row};
use crate::units::{Unit, UnixMillis};
use crate::workload::spec::{Pick, Verb};
use crate::workload::synthetic::Synthetic;
use crate::{Error, Result};

const FEWEST_IN_GROUP: f64 = 100.0;
const FEWEST_IN_ALL: f64 = 5000.0;
/// The most that two standard errors may be: of the hit rate, and of requests and memory as a share.
const HIT_RATE_MARGIN: f64 = 0.015;
const TOTAL_MARGIN: f64 = 0.05;
/// Eviction draws an exactly simulated key as often as a sampled key, which stands for many. So
/// exact keys must be a small share of the simulated ones.
const MOST_EXACT_SHARE: f64 = 0.25;

impl Scale {
    /// Refuses a full-size workload that a sample cannot stand for.
    pub fn check(
        self,
        workload: &Synthetic,
        recorded: &Recorded,
        started: UnixMillis,
    ) -> Checked<()> {
        if self.0 == 1 {
            return Ok(());
        }
        for stream in &workload.traffic {
            let name = &stream.name;
            let is_open = stream.initial.clients.is_none();
            require!(is_open, "scale", "traffic.{name} has `clients`, whose pace needs all keys");
            let is_mixed = stream.versions().any(|it| it.op.any(Verb::affects_all_keys))
                && stream.versions().any(|it| it.op.any(|verb| !verb.affects_all_keys()));
            require!(
                !is_mixed,
                "scale",
                "give KEYS and flushes in traffic.{name} a stream of their own"
            );
        }
        for group in &workload.groups {
            let vanishes = (1..self.0).contains(&group.initial.size());
            require!(
                !vanishes,
                "scale",
                "none of the `count` of keys.{} would be left",
                group.name
            );
        }
        let keys = keys_by_group(workload, started);
        for (group, &keys) in workload.groups.iter().zip(&keys).filter(|(_, keys)| **keys > 0.0) {
            self.check_size(keys, FEWEST_IN_GROUP, &format!("keys.{}", group.name))
                .within(&["scale"])?;
        }
        if recorded.has_trace() {
            return Ok(());
        }
        let dumped = recorded.dump.iter().flat_map(|dump| &dump.databases).map(|it| it.1 as f64);
        self.check_size(dumped.chain(keys).sum(), FEWEST_IN_ALL, "the run").within(&["scale"])
    }

    /// What the user should know of a run of this sample.
    pub fn remark(self) -> Option<String> {
        (self.0 > 1).then(|| format!(
            "one key in {} is simulated; figures are scaled to all keys, but latency and stalls are left empty",
            self.0
        ))
    }

    /// Refuses a run whose figures have turned out to rest on too few keys or reads. The `margins`
    /// are those of its trace and dump.
    pub fn check_outcome(
        self,
        workload: &Synthetic,
        recorded: &Recorded,
        measured: &Measurements,
        margins: Option<Margins>,
    ) -> Result<()> {
        if self.0 == 1 {
            return Ok(());
        }
        let (margins, scale) = (margins.unwrap_or_default(), self.0 as f64);
        let value = |row: &Row, name| row.get(name).unwrap_or(0.0);
        let reads = |row| value(row, "keyspace_hits") + value(row, "keyspace_misses");
        let summary = &measured.summary;
        let keys = measured.series.iter().map(|row| value(row, "keys")).fold(0.0, f64::max);
        if recorded.has_trace() {
            self.check_size(keys, FEWEST_IN_ALL, "the run")?;
        }
        let exact = margins.exact_keys as f64;
        if value(summary, "evicted_keys") > 0.0 && exact > MOST_EXACT_SHARE * keys / scale {
            return Err(Error::input(format!(
                "{} keys are too busy, too big or too much joined by RENAME and COPY to be \
                 sampled, and would distort eviction among 1/{scale} of the others; {}",
                Unit::Count.show(exact),
                remedy(MOST_EXACT_SHARE * keys / exact),
            )));
        }

        let synthetic = measured.groups.iter().take(workload.groups.len());
        let binomial = |row| reads(row) * value(row, "hit_rate") * (1.0 - value(row, "hit_rate"));
        let hits_variance = margins.hits_variance
            + (scale - 1.0) * synthetic.map(|(_, row)| binomial(row)).sum::<f64>();
        // Only some of the keys that were ever stored are there at the peak.
        let memory = value(summary, "used_memory_peak").max(1.0);
        let memory_variance = margins.bytes_variance * (memory / margins.bytes).min(1.0);
        let errors = [
            (
                "hit rate",
                hits_variance.sqrt() / reads(summary).max(1.0),
                HIT_RATE_MARGIN,
                " points",
            ),
            ("number of requests", margins.requests_error, TOTAL_MARGIN, "%"),
            ("memory", memory_variance.sqrt() / memory, TOTAL_MARGIN, "%"),
        ];
        let excess = |&(_, error, most, _): &(&str, f64, f64, &str)| 2.0 * error / most;
        match errors.iter().max_by(|one, other| excess(one).total_cmp(&excess(other))) {
            Some(worst @ (what, error, most, unit)) if excess(worst) > 1.0 => {
                Err(Error::input(format!(
                    "with 1/{scale} of the keys the {what} could be off by {:.1}{unit}, which is too \
                 much to trust (over {:.1}); {}",
                    200.0 * error,
                    100.0 * most,
                    // The variance is proportional to the scale. 0.7 allows for error in its
                    // estimate.
                    remedy(1.0 + 0.7 * (scale - 1.0) / excess(worst).powi(2)),
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_size(self, keys: f64, fewest: f64, what: &str) -> Result<()> {
        if self.0 == 1 || keys / self.0 as f64 >= fewest {
            return Ok(());
        }
        let remedy = remedy(keys / fewest);
        Err(Error::input(format!(
            "{what} has about {} keys, and 1/{} of them is too few to trust (under {fewest}); {remedy}",
            Unit::Count.show(keys.round()),
            self.0,
        )))
    }
}

/// The advice for a run that can do with one key in this many.
fn remedy(one_in: f64) -> String {
    match one_in.floor() {
        one_in @ 2.0.. => format!("use 1/{one_in}, or a larger sample"),
        _ => "run it at full size".to_owned(),
    }
}

/// Each group's `count`, and the new keys that it gets within their TTL.
fn keys_by_group(workload: &Synthetic, started: UnixMillis) -> Vec<f64> {
    let mut keys: Vec<_> = workload.groups.iter().map(|it| it.initial.size() as f64).collect();
    for stream in workload.traffic.iter().filter(|stream| stream.initial.pick == Pick::New) {
        let (traffic, id) = (&stream.initial, usize::from(workload.group_of(&stream.initial)));
        let group = &workload.groups[id].initial;
        let ttl = traffic.ttl.as_ref().or(group.ttl.as_ref());
        let life = ttl.map_or(f64::INFINITY, |ttl| ttl.mean() + group.jitter.0 as f64 / 2.0);
        let until = traffic.until.map_or(workload.end, |until| until.0.min(workload.end));
        let span = until.saturating_sub(traffic.from.0).max(1);
        keys[id] += workload.arrivals(stream, 0, started) * (life / span as f64).min(1.0);
    }
    keys
}
