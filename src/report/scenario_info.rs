//! What was simulated: all that the reports need to know besides the measurements.
//!
//! It is plain data, so that a shard can carry it to a merge that has none of the input files.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::start::StartComparison;
use crate::engine::{Action, Strategies, is_simulated};
use crate::scenario::{PROGRAM_VERSION, Point, Scenario};
use crate::server::{DIRECTIVES, Settings};
use crate::study::Results;
use crate::units::{Nanos, exact_span};
use crate::workload::spec::{KeyGroup, Lifetime};
use crate::workload::synthetic::TimeVarying;

/// The settings that are listed even at their defaults.
const MAIN_SETTINGS: [&str; 2] = ["expiration", "hz"];
/// The settings that findings advise, besides `hz`.
const ADVISED_SETTINGS: [&str; 16] = [
    "expiration",
    "active-expire-effort",
    "maxmemory-policy",
    "maxmemory-samples",
    "maxmemory-eviction-tenacity",
    "lazyfree-lazy-expire",
    "lazyfree-lazy-eviction",
    "lazyfree-lazy-server-del",
    "lazyfree-lazy-user-del",
    "lazyfree-lazy-user-flush",
    "allocator",
    "activedefrag",
    "active-defrag-ignore-bytes",
    "active-defrag-cycle-min",
    "active-defrag-cycle-max",
    "active-defrag-cycle-us",
];

/// The scenario behind a set of results.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScenarioInfo {
    /// The program and version that made the runs. A shard's record has it beside this struct.
    #[serde(skip)]
    pub program: String,
    /// The scenario's name.
    pub name: String,
    /// The question that it asks.
    pub description: String,
    /// The metrics that it names as the answer.
    pub metrics: Vec<String>,
    /// What there was to tell the user before the runs.
    pub remarks: Vec<String>,
    /// The command that ran it, without the options that cannot change a result.
    pub command: String,
    /// The text of `run.json`.
    pub run_json: String,
    /// What was understood of its input files.
    pub inputs: Vec<String>,
    /// The fingerprint of each trace, dump and INFO, by its name.
    pub fingerprints: BTreeMap<String, String>,
    /// The settings worth listing, each with the values that it takes.
    pub settings: Vec<(String, Vec<String>)>,
    /// The seeds of each point.
    pub repeats: usize,
    /// Every point of the sweep, in order.
    pub points: Vec<PointSettings>,
    /// The worst wave to come in each run, by its number, that starts from a dump.
    pub forecasts: BTreeMap<usize, String>,
    /// What the files leave open, a sentence each.
    pub doubts: Vec<String>,
    /// One run's start beside the real server. Of the shards, only that with the run has it.
    pub start: Option<StartComparison>,
}

/// What one point of a sweep was set to at time zero.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PointSettings {
    /// The algorithms that ran, in words.
    pub algorithm: String,
    /// The expiration strategy.
    pub expiration: String,
    /// The eviction policy.
    pub policy: String,
    /// Cron ticks per second.
    pub hz: u64,
    /// The value of each setting that findings advise, if the version has it.
    pub settings: BTreeMap<String, String>,
    /// For each setting that events change, the names by which `--set` reaches those changes.
    pub set_by_events: BTreeMap<String, Vec<String>>,
    /// The values of `trace.ttl` and `trace.jitter`, where they are given.
    pub what_ifs: BTreeMap<String, String>,
    /// The release of the server.
    pub version: String,
    /// The number of databases.
    pub databases: u64,
    /// Whether it runs as a Redis Cluster, which has only one.
    pub is_cluster: bool,
    /// The memory limit of each node.
    pub maxmemory: u64,
    /// When that limit was last changed, in seconds, and to what.
    pub last_maxmemory: (f64, u64),
    /// Whether the keys or the traffic come from a user's dump or trace.
    pub has_files: bool,
    /// Whether they are estimated from INFO alone.
    pub is_estimated: bool,
    /// Where the evidence for its hit rate ends, if its traffic is forecast from files.
    pub evidence: Option<Evidence>,
    /// The number of primaries.
    pub primaries: usize,
    /// Whether a hash table waits to grow while the new one would not fit in the limit.
    pub postpones_table_growth: bool,
    /// The keys for each bucket at which a table grows, whether it fits or not.
    pub full_bucket_keys: f64,
    /// The size of a bucket.
    pub bucket_bytes: u64,
    /// The time of each event, in seconds.
    pub events_s: Vec<f64>,
    /// The seconds that the summary leaves out.
    pub warmup_s: f64,
    /// Whether the traffic is synthetic and of one kind throughout, so that it should settle.
    pub is_steady: bool,
    /// Whether only a sample of the keys is simulated, which tells nothing of latency and stalls.
    pub is_sample: bool,
    /// Whether any client waits for its replies, so that the server sets the throughput.
    pub is_closed_loop: bool,
    /// Whether there are several servers.
    pub has_nodes: bool,
    /// Whether an event moves the wall clock forward.
    pub jumps_forward: bool,
    /// The synthetic key groups.
    pub groups: Vec<GroupSettings>,
}

/// What a key group was set to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupSettings {
    /// Its name.
    pub name: String,
    /// Its jitter, in seconds.
    pub jitter_s: f64,
    /// Its longest TTL without the jitter, in seconds.
    pub ttl_s: Option<f64>,
    /// Whether its values have elements, each of which must be freed.
    pub is_collection: bool,
    /// Whether it has keys at time zero.
    pub is_preloaded: bool,
    /// Its database.
    pub db: u64,
}

impl ScenarioInfo {
    /// Describes a scenario with these points. What only running it tells is left empty.
    pub fn new(scenario: &Scenario, points: &[Point], strategies: &Strategies) -> Self {
        Self {
            program: format!("sim {PROGRAM_VERSION}"),
            name: scenario.name().to_owned(),
            description: scenario.description().to_owned(),
            metrics: scenario.metrics().map(|metric| metric.name.to_owned()).collect(),
            remarks: scenario.remarks(points),
            run_json: scenario.to_json(),
            fingerprints: fingerprints(points),
            settings: listed_settings(points),
            doubts: doubts(points),
            repeats: scenario.seeds().len(),
            points: points
                .iter()
                .map(|point| PointSettings::new(scenario, point, strategies))
                .collect(),
            ..Self::default()
        }
    }

    /// Adds what the runner understood of the input files, and the forecasts of these results.
    pub fn add_inputs(&mut self, notes: &[String], points: &[Point], results: &Results) {
        self.inputs =
            notes.iter().flat_map(|note| note.lines()).map(|it| it.trim().to_owned()).collect();
        for run in &results.runs {
            let point = &points[(run.number - 1) / self.repeats];
            let dump = point
                .recorded
                .dump
                .as_ref()
                .filter(|_| !point.has_traffic() && !point.recorded.changes_ttls());
            let wave = dump.and_then(|dump| dump.describe_wave(&run.measured));
            self.forecasts.extend(wave.map(|wave| (run.number, wave)));
        }
    }

    /// Whether the groups are those of a user's dump or trace.
    pub fn has_files(&self) -> bool {
        self.points.iter().any(|point| point.has_files)
    }

    /// The number of runs in the whole sweep.
    pub fn runs(&self) -> usize {
        self.points.len() * self.repeats
    }
}

impl PointSettings {
    /// Whether a real server has its strategy and its policy.
    pub fn is_real(&self) -> bool {
        !is_simulated(&self.expiration) && !is_simulated(&self.policy)
    }

    fn new(scenario: &Scenario, point: &Point, strategies: &Strategies) -> Self {
        let (settings, traffic) = (&point.setup.settings, &point.workload.traffic);
        let advised = DIRECTIVES.iter().filter(|directive| {
            ADVISED_SETTINGS.contains(&directive.name)
                && directive.releases.contains(settings.version)
        });
        let tables = settings.version.profile().tables;
        let full_load = tables.refuse_growth_below.max(1000) as f64 / 1000.0;
        let varies = traffic.iter().any(|TimeVarying { initial, changes, .. }| {
            let is_partial = initial.from.0 > point.setup.warmup || initial.until.is_some();
            is_partial || initial.cycle.is_some() || initial.bursts.is_some() || !changes.is_empty()
        });
        let given = |name: &str| Some((name.to_owned(), scenario.get(name).ok()??));
        Self {
            algorithm: strategies.describe(settings),
            expiration: settings.expiration.clone(),
            policy: settings.maxmemory_policy.clone(),
            hz: settings.effective_hz(),
            settings: advised.map(|it| (it.name.to_owned(), it.show(settings))).collect(),
            set_by_events: set_by_events(scenario),
            what_ifs: ["trace.ttl", "trace.jitter"].into_iter().filter_map(given).collect(),
            version: settings.version.to_string(),
            databases: settings.databases,
            is_cluster: point.setup.topology.is_cluster(),
            maxmemory: settings.maxmemory,
            last_maxmemory: point.actions.iter().fold(
                (0.0, settings.maxmemory),
                |last, it| match it {
                    (at, Action::Configure(new)) if new.maxmemory != last.1 => {
                        (seconds(*at), new.maxmemory)
                    }
                    _ => last,
                },
            ),
            has_files: point.recorded.dump.is_some() || point.recorded.has_trace(),
            is_estimated: point.recorded.estimate.is_some() && !point.recorded.has_files(),
            evidence: Evidence::of(point),
            primaries: point.setup.topology.primaries,
            postpones_table_growth: tables.refuse_growth_below > 0,
            full_bucket_keys: full_load * tables.bucket_capacity as f64,
            // A pointer for each place, and a word of metadata if there are several.
            bucket_bytes: 8 * tables.bucket_capacity.next_power_of_two(),
            events_s: point.actions.iter().map(|&(at, _)| seconds(at)).collect(),
            warmup_s: seconds(point.setup.warmup),
            is_steady: point.recorded.estimate.is_none()
                && !traffic.is_empty()
                && !varies
                && !point.recorded.has_trace()
                && point.actions.is_empty()
                && point.workload.jobs.is_empty(),
            is_sample: point.setup.scale > 1,
            is_closed_loop: point.workload.has_clients(),
            has_nodes: point.setup.topology.is_cluster() || point.setup.topology.replicas > 0,
            jumps_forward: point.actions.iter().any(|(_, it)| matches!(it, Action::JumpClock(1..))),
            // The groups that are estimated beside a dump are not there for `--set` to change.
            groups: match point.recorded.estimate.is_some() && point.recorded.has_files() {
                true => Vec::new(),
                false => point.workload.groups.iter().map(GroupSettings::new).collect(),
            },
        }
    }
}

impl GroupSettings {
    fn new(TimeVarying { name, initial: group, .. }: &TimeVarying<KeyGroup>) -> Self {
        let ttl = group.ttl.as_ref().map(|ttl| ttl.most()).filter(|&ttl| ttl < Lifetime::KEEP);
        Self {
            name: name.clone(),
            jitter_s: seconds(group.jitter.0),
            ttl_s: ttl.map(seconds),
            is_collection: group.kind.is_collection(),
            is_preloaded: group.preloaded() > 0,
            db: group.db.0,
        }
    }
}

fn set_by_events(scenario: &Scenario) -> BTreeMap<String, Vec<String>> {
    let events = scenario.get("events").ok().flatten().unwrap_or_default();
    let events: Vec<serde_json::Value> = serde_json::from_str(&events).unwrap_or_default();
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for (position, event) in events.iter().enumerate() {
        for name in event["set"].as_object().into_iter().flat_map(|set| set.keys()) {
            let setting = name.trim_start_matches("server.").to_lowercase();
            names.entry(setting).or_default().push(format!("events.{position}.set.{name}"));
        }
    }
    names
}

/// What the files leave open over the longest run.
pub(crate) fn doubts(points: &[Point]) -> Vec<String> {
    let learnt =
        points.iter().filter_map(|it| Some((it.recorded.application.as_ref()?, it.setup.duration)));
    let longest = learnt.rev().max_by_key(|(_, duration)| *duration);
    let learnt = longest.map(|(application, duration)| application.doubts(duration));
    let estimate = points.iter().find_map(|it| it.recorded.estimate.as_ref());
    estimate.map(|it| it.doubts.clone()).or(learnt).unwrap_or_default()
}

fn fingerprints(points: &[Point]) -> BTreeMap<String, String> {
    let inputs = points.iter().flat_map(|point| point.recorded.inputs());
    let distinct: BTreeMap<_, _> = inputs.map(|input| (input.to_string(), input)).collect();
    distinct.into_iter().filter_map(|(name, input)| Some((name, input.fingerprint()?))).collect()
}

fn seconds(span: Nanos) -> f64 {
    span as f64 / 1e9
}

/// The run's version, length and size, the main settings, and any others that some point does not
/// leave at their default.
fn listed_settings(points: &[Point]) -> Vec<(String, Vec<String>)> {
    let mut listed = Vec::new();
    let mut add = |name: &str, value_of: &dyn Fn(&Point) -> Option<String>| {
        let mut seen = HashSet::new();
        let values = points.iter().filter_map(value_of).filter(|value| seen.insert(value.clone()));
        let values: Vec<String> = values.collect();
        listed.extend((!values.is_empty()).then(|| (name.to_owned(), values)));
    };
    let above = |count: usize, least| (count > least).then(|| count.to_string());
    add("version", &|point| Some(point.setup.settings.version.to_string()));
    add("duration", &|point| point.setup.duration.map(exact_span));
    add("warmup", &|point| (point.setup.warmup > 0).then(|| exact_span(point.setup.warmup)));
    add("seed", &|point| Some(point.setup.seed.to_string()));
    if points.iter().any(|point| point.setup.scale > 1) {
        add("scale", &|point| Some(format!("1/{}", point.setup.scale)));
    }
    add("nodes", &|point| above(point.setup.topology.primaries, 1));
    add("replicas", &|point| above(point.setup.topology.replicas, 0));
    let defaults: Vec<Settings> =
        points.iter().map(|it| Settings::new(it.setup.settings.version)).collect();
    let has_limit =
        points.iter().any(|it| it.setup.settings.maxmemory + it.setup.settings.maxkeys > 0);
    for directive in DIRECTIVES {
        let shown = |point: &Point| directive.show(&point.setup.settings);
        let is_changed =
            points.iter().zip(&defaults).any(|(it, default)| shown(it) != directive.show(default));
        if is_changed
            || MAIN_SETTINGS.contains(&directive.name)
            || (has_limit && directive.name == "maxmemory-policy")
        {
            let has_it = |point: &Point| directive.releases.contains(point.setup.settings.version);
            add(directive.name, &|point| has_it(point).then(|| shown(point)));
        }
    }
    listed
}
