//! The fields of a scenario file. Their comments are the descriptions in the JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fault::{Checked, require};
use super::scale::Scale;
use crate::measure::{Metric, SUMMARY};
use crate::units::MILLISECOND;
use crate::workload::spec::{
    Condition, KeyGroup, Lifetime, Mix, Named, NonNegative, Span, Spread, Text, TimeOfDay, Traffic,
    WholeNumber, keywords,
};
use crate::workload::trace::TraceOptions;

/// The newest format of scenarios and cost files. Later releases read all earlier formats.
pub(super) const FORMAT: u64 = 1;
pub(crate) const PROGRAM_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Refuses a later release's file before its new fields are reported as unknown.
pub(super) fn check_format(tree: &Value) -> Checked<()> {
    let format = tree["format"].as_u64().unwrap_or(FORMAT);
    require!(
        format <= FORMAT,
        "format",
        "format {format} needs a later sim than {PROGRAM_VERSION}"
    );
    Ok(())
}

/// A scenario for sim: servers, keys, traffic and events, and the settings to compare.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "sim scenario")]
pub(super) struct Spec {
    /// The JSON Schema, for editors.
    #[serde(rename = "$schema")]
    pub schema: Option<String>,
    /// The version of the file format.
    pub format: WholeNumber,
    /// The release of sim that wrote this file, if one did.
    pub program_version: Option<Text>,
    /// The name of the results; the file's name unless given.
    pub name: Option<Text>,
    /// The question that the scenario asks.
    pub description: Option<Text>,
    /// The columns of summary.csv that answer it, the most important first. By default they follow
    /// from what happens in the run.
    pub metrics: Vec<MetricName>,
    /// The simulated time, such as "10m".
    pub duration: Option<Span>,
    /// The time between rows of timeseries.csv; unless given, a round one that gives some 500.
    pub sample_every: Option<Span>,
    /// The span at the start that the summary leaves out.
    pub warmup: Span,
    /// The time of day (UTC) at time zero; midnight unless given.
    pub start_at: Option<TimeOfDay>,
    /// When the dump was written, if it does not say: a time in UTC, or a Unix time.
    pub dump_time: Option<Text>,
    /// The first seed.
    pub seed: WholeNumber,
    /// The number of seeds for each combination of swept values.
    pub repeats: WholeNumber,
    /// Simulates this share of the keys, such as "1/100", and reports full-size figures.
    pub scale: Scale,
    /// Primaries. More than one make a cluster. As many as the files or `slots` show unless given.
    pub nodes: Option<WholeNumber>,
    /// The slots of each primary, such as "0-5460,16000", in the order of the dumps.
    pub slots: Option<Vec<Text>>,
    /// Replicas of each primary.
    pub replicas: WholeNumber,
    /// How long a primary's change takes to reach its replicas.
    pub replica_lag: Span,
    /// Settings by their redis.conf names, plus `version` and `expiration`.
    pub server: Named<Text>,
    /// The path of a redis.conf, or its settings. `server` wins; what a version lacks is left out.
    #[serde(skip_serializing_if = "Named::is_empty")]
    pub config: Named<Text>,
    /// What work costs: the path of a file from `sim calibrate`, or costs by name.
    pub costs: Named<WholeNumber>,
    /// The version that the costs were measured with.
    pub calibrated_for: Option<Text>,
    /// Key groups by name.
    pub keys: Named<KeyGroup>,
    /// Streams of requests by name.
    pub traffic: Named<Traffic>,
    /// The path of an RDB file, whose keys exist at time zero. Or a list, with one for each primary.
    pub dump_file: Option<Paths>,
    /// The path of a trace to replay, or "-" for the standard input. Or a list of captures, one for
    /// each primary.
    pub trace_file: Option<Paths>,
    /// The path of the server's saved INFO, or a list of paths. Two replies of a server give rates.
    pub info_file: Option<Paths>,
    /// How to read the trace, and what to change about its keys and those of the dump or INFO.
    pub trace: Option<TraceOptions>,
    /// Prefixes that sort the keys of the trace and the dump into groups, or `["none"]`. By default
    /// the patterns of their names are the groups.
    pub group_by: Vec<String>,
    /// Things that happen at given times.
    pub events: Vec<Event>,
    /// Names as `--set` takes them, each with a list of values to compare. Or a title of your own,
    /// with named variants that each set several: {"tuning": {"eager": {"hz": 100, ...}, ...}}.
    pub sweep: Named<Value>,
    /// Bounds for `sim check`, such as "stale_bytes_peak <= 200mb".
    pub expect: Vec<String>,
}

/// A column of summary.csv.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct MetricName(pub &'static Metric);

impl TryFrom<String> for MetricName {
    type Error = crate::Error;

    fn try_from(name: String) -> crate::Result<Self> {
        SUMMARY.metric(&name).map(Self)
    }
}

impl Serialize for MetricName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.name)
    }
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            schema: None,
            format: WholeNumber(FORMAT),
            program_version: None,
            name: None,
            description: None,
            metrics: Vec::new(),
            duration: None,
            sample_every: None,
            warmup: Span(0),
            start_at: None,
            dump_time: None,
            seed: WholeNumber(1),
            repeats: WholeNumber(1),
            scale: Scale(1),
            nodes: None,
            slots: None,
            replicas: WholeNumber(0),
            replica_lag: Span(MILLISECOND),
            server: Named::default(),
            config: Named::default(),
            costs: Named::default(),
            calibrated_for: None,
            keys: Named::default(),
            traffic: Named::default(),
            dump_file: None,
            trace_file: None,
            info_file: None,
            trace: None,
            group_by: Vec::new(),
            events: Vec::new(),
            sweep: Named::default(),
            expect: Vec::new(),
        }
    }
}

impl Spec {
    /// The number of primaries.
    pub fn primaries(&self) -> u64 {
        self.nodes.map_or(1, |nodes| nodes.0)
    }
}

/// The paths in a field.
pub(super) fn paths(field: &Option<Paths>) -> &[String] {
    field.as_ref().map_or(&[], Paths::as_slice)
}

/// One path, or several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path, or a list of paths in [ ]")]
pub(super) enum Paths {
    One(String),
    Several(Vec<String>),
}

impl Paths {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Several(paths) => paths,
        }
    }

    pub fn as_mut_slice(&mut self) -> &mut [String] {
        match self {
            Self::One(path) => std::slice::from_mut(path),
            Self::Several(paths) => paths,
        }
    }
}

/// Something that happens at a given time. Its parts act in the order listed here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an event, as in { \"at\": \"1m\", \"do\": \"bgsave\" }")]
pub(super) struct Event {
    /// When it first happens; after one `every` unless given.
    pub at: Option<Span>,
    /// The time after which it happens again.
    pub every: Option<Span>,
    /// When it stops recurring.
    pub until: Option<Span>,
    /// New values, by the names that `--set` takes.
    pub set: Option<Named<Value>>,
    /// A jump of the wall clock, such as "+1h" or "-30s".
    pub clock: Option<Text>,
    /// An operation on the primaries.
    #[serde(rename = "do")]
    pub operation: Option<Operation>,
    /// The one primary, counted from 1, that `do` acts on.
    pub node: Option<WholeNumber>,
    /// Moves cluster slots, with their keys.
    pub migrate: Option<Migration>,
    /// Sends a command for every key of a group.
    pub apply: Option<ApplyEvent>,
}

keywords! {
    /// What an operator does to a primary.
    Operation, "operation" {
        /// Takes a snapshot.
        Bgsave = "bgsave",
        /// Sends MEMORY PURGE.
        Purge = "purge",
        /// Restarts it.
        Restart = "restart",
        /// Swaps it with its first replica.
        Failover = "failover",
    }
}

/// A move of cluster slots.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `slots` and `to`")]
pub(super) struct Migration {
    /// A slot, or the first and last as in "0-5460".
    pub slots: Text,
    /// The primary that takes them, counted from 1.
    pub to: WholeNumber,
    /// The time over which they move, in up to 32 parts; as fast as they can unless given.
    pub over: Option<Span>,
}

/// A command for every key of a group. SCAN walks its database; KEYS and the flushes go once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object such as { \"op\": \"del\", \"keys\": NAME }")]
pub(super) struct ApplyEvent {
    /// The command.
    pub op: Mix,
    /// The key group. It may be left out if there is only one.
    pub keys: Option<Text>,
    /// Commands per second; all arrive at once unless given.
    pub rate: Option<NonNegative>,
    /// The TTL, in place of the group's.
    pub ttl: Option<Spread<Lifetime>>,
    /// The NX, XX, GT or LT option of SET and EXPIRE.
    pub only_if: Option<Condition>,
    /// SCAN's COUNT, the keys of MGET or MSET, or the elements added or removed.
    pub batch: Option<WholeNumber>,
    /// The key group that RENAME and COPY write to.
    pub to_keys: Option<Text>,
    /// The database that MOVE moves to.
    pub to_db: Option<WholeNumber>,
}

impl From<ApplyEvent> for Traffic {
    fn from(application: ApplyEvent) -> Self {
        let ApplyEvent { op, keys, rate, ttl, only_if, batch, to_keys, to_db } = application;
        Self { op, keys, rate, ttl, only_if, batch, to_keys, to_db, ..Self::default() }
    }
}

/// The JSON of part of a scenario, without the fields that are not set.
pub(super) fn to_json(part: &impl Serialize) -> Value {
    fn drop_nulls(json: &mut Value) {
        match json {
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            Value::Object(members) => {
                members.retain(|_, member| !member.is_null());
                // In `sweep` and `set`, a null is the user's way to restore a default.
                let others = members
                    .iter_mut()
                    .filter(|(name, _)| !["sweep", "set"].contains(&name.as_str()));
                others.for_each(|(_, member)| drop_nulls(member));
            }
            _ => {}
        }
    }
    let mut json = serde_json::to_value(part).expect("a scenario has only text for names");
    drop_nulls(&mut json);
    json
}
