//! One point of a sweep, checked and ready to run.

use std::collections::HashSet;

use serde_json::Value;

use super::events::Agenda;
use super::fault::{Checked, Within, require};
use super::names::setting_name;
use super::rules::{Rules, check_name};
use super::spec::Spec;
use crate::command::MAX_GROUPS;
use crate::engine::{Action, Group, KeyNaming, Setup, Topology};
use crate::server::{Settings, Version};
use crate::units::{MILLISECOND, Nanos, exact_span};
use crate::workload::spec::{Named, Span};
use crate::workload::synthetic::{Synthetic, Timeline};

const MOST_NODES: u64 = 1000;
const MOST_REPLICAS: u64 = 16;

/// A scenario with one value for each swept name.
#[derive(Debug, Clone)]
pub struct Point {
    /// Those values, as they were written.
    pub labels: Vec<String>,
    /// The servers, under the scenario's first seed.
    pub setup: Setup,
    /// The key groups and traffic.
    pub workload: Synthetic,
    /// What events do to the servers, in order of time.
    pub actions: Vec<(Nanos, Action)>,
    pub(super) remarks: Vec<String>,
}

impl Point {
    /// The servers under another seed.
    pub fn setup_with(&self, seed: u64) -> Setup {
        Setup { seed, ..self.setup.clone() }
    }

    pub(super) fn resolve(spec: &Spec, tree: &Value, labels: Vec<String>) -> Checked<Self> {
        let setup = setup_of(spec)?;
        let rules = Rules { setup: &setup };
        for (name, group) in spec.keys.iter() {
            check_name(name).and_then(|()| rules.check_group(group)).within(&["keys", name])?;
        }
        let mut workload = Synthetic::new(timelines(&spec.keys), setup.duration.unwrap_or(0));
        for (name, traffic) in spec.traffic.iter() {
            let checked =
                check_name(name).and_then(|()| rules.check_traffic(traffic, &workload, 0));
            checked.within(&["traffic", name])?;
        }
        workload.traffic = timelines(&spec.traffic);
        let mut agenda = Agenda::new(rules, tree, workload);
        agenda.play(&spec.events)?;
        let Agenda { workload, actions, .. } = agenda;
        let remarks = remarks_on(spec, &setup, &workload);
        Ok(Self { labels, setup, workload, actions, remarks })
    }
}

fn timelines<T: Clone>(members: &Named<T>) -> Vec<Timeline<T>> {
    let timeline = |(name, initial): &(String, T)| Timeline {
        name: name.clone(),
        initial: initial.clone(),
        changes: Vec::new(),
    };
    members.0.iter().map(timeline).collect()
}

fn setup_of(spec: &Spec) -> Checked<Setup> {
    let duration = spec.duration.map(|span| span.0);
    require!(
        duration.is_some(),
        "",
        "`duration` is missing; add one such as \"duration\": \"10m\""
    );
    require!(duration != Some(0), "duration", "a run must take some time");
    require!(spec.sample_every != Some(Span(0)), "sample_every", "the step must be above 0");
    require!(
        duration.is_none_or(|duration| spec.warmup.0 < duration),
        "warmup",
        "it leaves nothing of a run of {}",
        exact_span(duration.unwrap_or(0))
    );
    require!(
        !spec.keys.is_empty(),
        "keys",
        "there are no keys; add a group such as \"keys\": {{ \"cache\": {{ \"count\": 1000 }} }}"
    );
    require!(spec.keys.0.len() <= MAX_GROUPS, "keys", "at most {MAX_GROUPS} key groups fit");
    require!((1..=MOST_NODES).contains(&spec.nodes.0), "nodes", "give 1 to {MOST_NODES} primaries");
    require!(spec.replicas.0 <= MOST_REPLICAS, "replicas", "at most {MOST_REPLICAS} fit");
    let group = |(name, _): (&str, _)| Group { name: name.to_owned(), naming: KeyNaming::Indexed };
    Ok(Setup {
        topology: Topology {
            primaries: spec.nodes.0 as usize,
            replicas: spec.replicas.0 as usize,
            replica_lag: spec.replica_lag.0,
        },
        groups: spec.keys.iter().map(group).collect(),
        seed: spec.seed.0,
        started: Setup::MIDNIGHT + spec.start_at.map_or(0, |time| (time.0 / MILLISECOND) as i64),
        duration,
        sample_every: spec.sample_every.map(|span| span.0),
        warmup: spec.warmup.0,
        ..Setup::new(settings_of(spec)?)
    })
}

/// The version's defaults, with the scenario's settings and costs laid over them.
pub(super) fn settings_of(spec: &Spec) -> Checked<Settings> {
    let is_version = |name: &str| name.eq_ignore_ascii_case("version");
    let mut settings = Settings::new(match spec.server.iter().find(|(name, _)| is_version(name)) {
        Some((name, version)) => version.0.parse().within(&["server", name])?,
        None => Version::default(),
    });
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

/// What is allowed, but may not be what the user meant.
fn remarks_on(spec: &Spec, setup: &Setup, workload: &Synthetic) -> Vec<String> {
    let version = setup.settings.version;
    let mut remarks = Vec::from_iter(version.stand_in_remark());
    if let Some(measured) = spec.calibrated_for.as_ref().filter(|it| it.0 != version.to_string()) {
        remarks.push(format!("the costs were measured with {}, not {version}", measured.0));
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
    for (name, _) in spec.traffic.iter().filter(|(_, traffic)| traffic.from.0 >= workload.end) {
        remarks.push(format!("traffic.{name} starts after the end of the run"));
    }
    let late = spec.events.iter().filter(|event| event.first_at() > workload.end).count();
    if late > 0 {
        remarks.push(format!("{late} of the events would come after the end of the run"));
    }
    remarks
}
