//! Runs on a sample of the keys: how `scale` is written, and when a sample will not do.

use serde_json::{Value, json};

use super::Recorded;
use super::fault::{Checked, Within, require};
use crate::measure::Measurements;
use crate::units::{Unit, UnixMillis, parse_number};
use crate::workload::spec::{Pick, Verb, Written, scalar, written};
use crate::workload::synthetic::Synthetic;
use crate::{Error, Result};

const FEWEST_IN_GROUP: f64 = 100.0;
const FEWEST_IN_ALL: f64 = 5000.0;
/// Two standard errors of a hit rate are then at most one point.
const FEWEST_READS: f64 = 10_000.0;

/// One key in this many is simulated.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Scale(pub u64);

impl Written for Scale {
    fn read(json: &Value) -> Result<Self> {
        let text = scalar(json)?;
        let (above, below) = text.split_once('/').unwrap_or((&text, "1"));
        let one_in = parse_number(above).and_then(|above| Ok(parse_number(below)? / above)).ok();
        let is_valid = |it: &f64| (1.0..=1e6).contains(it) && (it - it.round()).abs() < 1e-6;
        one_in.filter(is_valid).map(|it| Self(it.round() as u64)).ok_or_else(|| {
            Error::input(format!("`{text}` is not 1/N for a whole N up to 1e6, such as 1/100"))
        })
    }

    fn write(&self) -> Value {
        if self.0 == 1 { 1.into() } else { format!("1/{}", self.0).into() }
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number"], "examples": ["1/100"] })
    }
}

written!(Scale);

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
            let is_mixed = stream.versions().any(|it| it.op.any(Verb::is_wholesale))
                && stream.versions().any(|it| it.op.any(|verb| !verb.is_wholesale()));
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
    pub fn remarks(self, sample: &Synthetic, started: UnixMillis) -> Vec<String> {
        if self.0 == 1 {
            return Vec::new();
        }
        let mut remarks = vec![format!(
            "one key in {} is simulated; figures are for the full size, and those that a sample \
             cannot tell, such as latency and stalls, are left empty",
            self.0
        )];
        let reads = sample.traffic.iter().filter(|stream| stream.initial.op.any(Verb::is_read));
        let reads: f64 = reads.map(|stream| sample.arrivals(stream, 0, started)).sum();
        if reads > 0.0 && reads < FEWEST_READS {
            remarks.push(format!(
                "the sample gets only about {reads:.0} reads, so its hit rate may be off by a point \
                 or more"
            ));
        }
        remarks
    }

    /// Refuses a run whose trace has turned out to have too few keys.
    pub fn check_outcome(self, measured: &Measurements) -> Result<()> {
        let peak = measured.series.iter().filter_map(|row| row.get("keys")).fold(0.0, f64::max);
        self.check_size(peak, FEWEST_IN_ALL, "the run").map_err(|error| error.at("scale"))
    }

    fn check_size(self, keys: f64, fewest: f64, what: &str) -> Result<()> {
        if self.0 == 1 || keys / self.0 as f64 >= fewest {
            return Ok(());
        }
        let remedy = match (keys / fewest).floor() {
            one_in @ 2.0.. => format!("use 1/{one_in}, or a larger sample"),
            _ => "run it at full size".to_owned(),
        };
        Err(Error::input(format!(
            "{what} has about {} keys, and 1/{} of them is too few to trust (under {fewest}); {remedy}",
            Unit::Count.show(keys.round()),
            self.0,
        )))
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
