//! One point of a sweep, checked and ready to run.

use std::collections::{BTreeMap, HashSet};

use std::sync::Arc;

use serde_json::Value;

use super::events::EventPlanner;
use super::fault::{Checked, Within, require};
use super::names::setting_name;
use super::recorded::own_settings::own_settings;
use super::recorded::reported_heaps::reported_heaps;
use super::recorded::{Files, Recorded};
use super::rules::{SettingsCheck, Validator, check_name};
use super::scale::Scale;
use super::slots::given_owners;
use super::spec::{Operation, Spec};
use crate::Error;
use crate::command::{GroupId, MAX_GROUPS};
use crate::engine::{Action, FieldTtl, Group, KeyNaming, Margins, Setup, Topology};
use crate::measure::Measurements;
use crate::server::{Allocator, Directive, Settings, Version};
use crate::units::{DAY, MILLISECOND, NEVER, Nanos, exact_span};
use crate::workload::forecast::Application;
use crate::workload::spec::{KeyGroup, Named, Preload, Span};
use crate::workload::synthetic::{Synthetic, TimeVarying};

pub(super) const MOST_NODES: u64 = 1000;
const MOST_REPLICAS: u64 = 16;

/// A scenario with one value for each swept name.
#[derive(Debug, Clone)]
pub struct Point {
    /// Those values, as they were written.
    pub labels: Vec<String>,
    /// The servers, under the scenario's first seed.
    pub setup: Setup,
    /// The key groups and traffic. Under `scale`, counts and rates are those of the sample.
    pub workload: Synthetic,
    /// The trace and the dump.
    pub recorded: Recorded,
    /// What events do to the servers, in order of time.
    pub actions: Vec<(Nanos, Action)>,
    pub(super) remarks: Vec<String>,
}

impl Point {
    /// The largest group whose misses get exact causes, at two bits for each key.
    pub(crate) const MOST_INDEXED: u64 = 1 << 30;

    /// The settings of time zero, and those that each event gives.
    pub(crate) fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        let later = self.actions.iter().filter_map(|(_, action)| match action {
            Action::Configure(settings) => Some(&**settings),
            _ => None,
        });
        [&self.setup.settings].into_iter().chain(later)
    }

    /// Whether any requests arrive.
    pub fn has_traffic(&self) -> bool {
        !self.workload.is_quiet() || self.recorded.has_trace()
    }

    /// The servers under another seed.
    pub fn setup_with(&self, seed: u64) -> Setup {
        Setup { seed, ..self.setup.clone() }
    }

    /// Refuses a run on a sample that has turned out too small.
    pub(crate) fn check_sample(
        &self,
        measured: &Measurements,
        margins: Option<Margins>,
    ) -> crate::Result<()> {
        Scale(self.setup.scale)
            .check_outcome(&self.workload, &self.recorded, measured, margins)
            .map_err(|error| error.at("scale"))
    }

    /// The number of simulated keys in each database at time zero.
    pub fn keys_at_start(&self) -> BTreeMap<u16, u64> {
        let dumped = self.recorded.dump.iter().flat_map(|dump| dump.databases.iter().copied());
        let dumped = dumped.map(|(db, keys)| (db, keys.div_ceil(self.setup.scale)));
        let groups = self.workload.groups.iter().map(|group| &group.initial);
        let mut keys = BTreeMap::new();
        for (db, count) in dumped.chain(groups.map(|it| (it.db.0 as u16, it.preloaded()))) {
            *keys.entry(db).or_default() += count;
        }
        let databases = self.setup.settings.databases;
        keys.retain(|&db, count| *count > 0 && u64::from(db) < databases);
        keys
    }

    pub(super) fn resolve(
        spec: &Spec,
        tree: &Value,
        files: &Files,
        strategies: SettingsCheck,
    ) -> Checked<Self> {
        let mut recorded = Recorded::new(spec, files)?;
        let setup = setup_of(spec, &recorded)?;
        let validator = Validator { setup: &setup, strategies };
        validator.check_strategies()?;
        for (name, group) in spec.keys.iter() {
            check_name(name).and_then(|()| validator.check_group(group)).within(&["keys", name])?;
        }
        let mut workload = Synthetic::new(timelines(&spec.keys), setup.duration.unwrap_or(NEVER));
        for (name, traffic) in spec.traffic.iter() {
            let checked =
                check_name(name).and_then(|()| validator.check_traffic(traffic, &workload, 0));
            checked.within(&["traffic", name])?;
        }
        workload.traffic = timelines(&spec.traffic);
        let mut planner = EventPlanner::new(validator, tree, workload);
        planner.plan(&spec.events)?;
        let EventPlanner { mut workload, actions, .. } = planner;
        spec.scale.check(&workload, &recorded, setup.started)?;
        if spec.scale.0 > 1 {
            // A sample reads its trace twice.
            files.keep_pipes().within(&["trace_file"])?;
        }
        workload.keep_one_in(spec.scale.0);
        let remarks = [recorded.remarks.clone(), remarks_on(spec, &setup, &workload)].concat();
        recorded.learn(spec, &setup, false)?;
        let mut point = Self { labels: Vec::new(), setup, workload, recorded, actions, remarks };
        let mut given = spec.config.iter().chain(spec.server.iter());
        if !given.any(|(name, _)| setting_name(name) == Ok("other-memory")) {
            point.replace_other_memory(0, point.recorded.other_memory());
        }
        let (own, remark) = own_settings(spec, &point.recorded, &point.setup);
        point.setup.own_settings = own;
        point.setup.reported_heaps = reported_heaps(&point.recorded, &point.setup);
        point.remarks.extend(remark);
        Ok(point)
    }

    /// What its files show of the application, whether or not a run of it needs that.
    pub(super) fn application(&self, spec: &Spec) -> crate::Result<Option<Arc<Application>>> {
        let mut recorded = self.recorded.clone();
        recorded.learn(spec, &self.setup, true)?;
        Ok(recorded.application)
    }

    /// The same with nothing but what its files hold, as real servers can be given it.
    pub(crate) fn without_inferences(&self) -> Self {
        let mut point = self.clone();
        let inferred = point.recorded.other_memory();
        point.recorded.application = None;
        (point.setup.slot_owners, point.setup.own_settings) = (None, Vec::new());
        point.setup.reported_heaps.clear();
        point.replace_other_memory(inferred, 0);
        point
    }

    fn replace_other_memory(&mut self, old: u64, new: u64) {
        let later = self.actions.iter_mut().filter_map(|(_, action)| match action {
            Action::Configure(settings) => Some(&mut **settings),
            _ => None,
        });
        let all = later.chain([&mut self.setup.settings]);
        let application = self.recorded.application.as_ref();
        let histograms = application.map_or(0, |it| it.histogram_memory);
        for settings in all.filter(|it| it.other_memory == old) {
            settings.other_memory = new;
            settings.histogram_memory =
                histograms * u64::from(settings.costs.command_histogram_bytes > 0);
        }
    }
}

fn timelines<T: Clone>(members: &Named<T>) -> Vec<TimeVarying<T>> {
    let timeline = |(name, initial): &(String, T)| TimeVarying {
        name: name.clone(),
        initial: initial.clone(),
        changes: Vec::new(),
    };
    members.0.iter().map(timeline).collect()
}

fn setup_of(spec: &Spec, recorded: &Recorded) -> Checked<Setup> {
    require!(
        (1..=MOST_NODES).contains(&spec.primaries()),
        "nodes",
        "give 1 to {MOST_NODES} primaries"
    );
    require!(spec.replicas.0 <= MOST_REPLICAS, "replicas", "at most {MOST_REPLICAS} fit");
    require!(spec.sample_every != Some(Span(0)), "sample_every", "it must be above 0");
    let written = recorded.dump.as_ref().and_then(|dump| dump.written);
    let has_own_clock = written.is_some() || recorded.has_trace();
    require!(
        spec.start_at.is_none() || !has_own_clock,
        "start_at",
        "the trace or dump says when the run starts"
    );
    let time_of_day = spec.start_at.map_or(0, |time| (time.0 / MILLISECOND) as i64);
    let primaries = spec.primaries() as usize;
    let real = recorded.cluster.as_ref().filter(|it| it.primaries == primaries);
    let given = spec.slots.as_ref().filter(|slots| slots.len() == primaries);
    let given = given.map(|slots| given_owners(slots)).transpose().within(&["slots"])?;
    Ok(Setup {
        topology: Topology {
            primaries,
            cluster_enabled: real.is_some() || given.is_some(),
            replicas: spec.replicas.0 as usize,
            replica_lag: spec.replica_lag.0,
        },
        slot_owners: given.or_else(|| real?.owners.clone()),
        duration: duration_of(spec)?,
        groups: groups_of(spec, recorded)?,
        field_ttls: field_ttls_of(spec),
        seed: spec.seed.0,
        started: written.unwrap_or(Setup::MIDNIGHT + time_of_day),
        sample_every: spec.sample_every.map(|span| span.0),
        warmup: spec.warmup.0,
        scale: spec.scale.0,
        restarts: spec.events.iter().any(|event| event.operation == Some(Operation::Restart)),
        loaded_from_snapshot: recorded.dump.is_some(),
        ..Setup::new(settings_of(spec)?)
    })
}

/// None if the run ends with its trace.
fn duration_of(spec: &Spec) -> Checked<Option<Nanos>> {
    let duration = match spec.duration {
        Some(Span(duration)) => duration,
        None if spec.trace_file.is_some() && spec.traffic.is_empty() => return Ok(None),
        None if spec.trace_file.is_none() && spec.dump_file.is_some() => DAY,
        None => return Err(Error::input("`duration` is missing; add one, such as \"10m\"").into()),
    };
    require!(duration > 0, "duration", "a run must take some time");
    require!(
        spec.warmup.0 < duration,
        "warmup",
        "it leaves nothing of a run of {}",
        exact_span(duration)
    );
    Ok(Some(duration))
}

fn field_ttls_of(spec: &Spec) -> Vec<FieldTtl> {
    let of = |(group, (_, keys)): (_, (_, &KeyGroup))| {
        let ranges = keys.field_ttl.as_ref()?.ranges().to_vec();
        Some(FieldTtl { group, ranges, is_steady: keys.preload == Preload::Steady })
    };
    (0..=GroupId::MAX).zip(spec.keys.iter()).filter_map(of).collect()
}

fn groups_of(spec: &Spec, recorded: &Recorded) -> Checked<Vec<Group>> {
    let own = |(name, group): (&str, &KeyGroup)| {
        let is_indexed =
            group.window.is_none() && group.size() / spec.scale.0 <= Point::MOST_INDEXED;
        let naming =
            if is_indexed { KeyNaming::Indexed } else { KeyNaming::Sampled { with_causes: true } };
        Group { name: name.to_owned(), naming }
    };
    let mut groups: Vec<_> = spec.keys.iter().map(own).collect();
    for group in recorded.groups()? {
        let is_new = groups.iter().all(|other| other.name != group.name);
        require!(is_new, "keys", "`{}` also names the recorded keys; rename the group", group.name);
        groups.push(group);
    }
    require!(
        !groups.is_empty(),
        "keys",
        "there are none; add a group such as {{ \"cache\": {{ \"count\": 1000 }} }}"
    );
    require!(groups.len() <= MAX_GROUPS, "keys", "at most {MAX_GROUPS} key groups fit");
    Ok(groups)
}

/// The version's defaults, with the scenario's settings and costs laid over them.
pub(super) fn settings_of(spec: &Spec) -> Checked<Settings> {
    let mut settings = configured(spec, None)?;
    let mut seen = HashSet::new();
    for (name, value) in spec.server.iter() {
        let setting = setting_name(name).within(&["server", name])?;
        require!(seen.insert(setting), "server", "`{setting}` is given twice; remove one");
        if !is_version(name) {
            settings.set(name, &value.0).within(&["server", name])?;
        }
    }
    for (name, cost) in spec.costs.iter() {
        settings.costs.set(name, cost.0).within(&["costs", name])?;
    }
    Ok(settings)
}

/// The defaults of `version`, or else of the scenario's, with only its `config` laid over them.
pub(super) fn configured(spec: &Spec, version: Option<Version>) -> Checked<Settings> {
    let version = match (version, spec.server.iter().find(|(name, _)| is_version(name))) {
        (None, Some((name, version))) => version.0.parse().within(&["server", name])?,
        (version, _) => version.unwrap_or_default(),
    };
    let mut settings = Settings::new(version);
    for (name, value) in spec.config.iter().filter(|(name, _)| !lacks(version, name)) {
        settings.set(name, &value.0).within(&["config", name])?;
    }
    Ok(settings)
}

fn is_version(name: &str) -> bool {
    name.eq_ignore_ascii_case("version")
}

fn lacks(version: Version, setting: &str) -> bool {
    Directive::named(setting).is_ok_and(|directive| !directive.releases.contains(version))
}

/// What is allowed, but may not be what the user meant.
fn remarks_on(spec: &Spec, setup: &Setup, workload: &Synthetic) -> Vec<String> {
    let version = setup.settings.version;
    let mut remarks = Vec::from_iter(version.stand_in_remark());
    if let Some(measured) = spec.calibrated_for.as_ref().filter(|it| it.0 != version.to_string()) {
        remarks.push(format!("the costs were measured with {}, not {version}", measured.0));
    }
    remarks.extend(spec.scale.remark());
    if setup.settings.active_defrag && setup.settings.allocator != Allocator::Jemalloc {
        remarks.push("`activedefrag` has no effect: it needs the server's own jemalloc".to_owned());
    }
    for (name, _) in spec.config.iter().filter(|(name, _)| lacks(version, name)) {
        remarks.push(format!("{version} has no `{name}`, so it runs without that setting"));
    }
    let own_ttls = workload.traffic.iter().map(|stream| &stream.initial);
    let own_ttls = own_ttls.chain(workload.jobs.iter().map(|job| &*job.traffic));
    let given_ttls: HashSet<_> =
        own_ttls.filter(|it| it.ttl.is_some()).map(|it| workload.group_of(it)).collect();
    for (group, id) in workload.groups.iter().zip(0..) {
        let expires = group.versions().any(|it| it.ttl.is_some() || it.expire_at.is_some());
        if group.initial.jitter.0 > 0 && !expires && !given_ttls.contains(&id) {
            remarks
                .push(format!("keys.{} has a jitter but no ttl, so it never expires", group.name));
        }
    }
    // Traffic that is estimated from INFO is not the user's to mend.
    let is_late = |from| from >= workload.end && spec.info_file.is_none();
    for (name, _) in spec.traffic.iter().filter(|(_, traffic)| is_late(traffic.from.0)) {
        remarks.push(format!("traffic.{name} starts after the end of the run"));
    }
    let late = spec.events.iter().filter(|event| event.first_at() > workload.end).count();
    if late > 0 {
        remarks.push(format!("{late} of the events would come after the end of the run"));
    }
    remarks
}
