//! A whole synthetic workload, with its changes over time.

use std::collections::HashMap;
use std::sync::Arc;

use super::arrivals::RateIntervals;
use super::keys::KeyGenerator;
use super::{TimeVarying, preload};
use crate::command::GroupId;
use crate::engine::{Setup, StoredKey};
use crate::units::{Nanos, UnixMillis};
use crate::workload::spec::{
    Destination, KeyGroup, NonNegative, Pick, Preload, Text, Traffic, Verb, WholeNumber,
};

/// A command applied to every key of a group.
#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    /// When it starts.
    pub at: Nanos,
    /// The command and group. Without a rate, all requests arrive at once.
    pub traffic: Arc<Traffic>,
}

/// Key groups and traffic that a scenario has checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Synthetic {
    /// The key groups, by [`GroupId`].
    pub groups: Vec<TimeVarying<KeyGroup>>,
    /// The streams of traffic.
    pub traffic: Vec<TimeVarying<Traffic>>,
    /// The jobs, in order of time.
    pub jobs: Vec<Job>,
    /// When all traffic stops.
    pub end: Nanos,
    /// The keys of the full-size workload that each key stands for.
    pub(super) scale: u64,
    ids: HashMap<String, GroupId>,
}

impl Synthetic {
    /// These groups, with no traffic yet.
    pub(crate) fn new(groups: Vec<TimeVarying<KeyGroup>>, end: Nanos) -> Self {
        let ids = groups.iter().map(|group| group.name.clone()).zip(0..).collect();
        Self { groups, traffic: Vec::new(), jobs: Vec::new(), end, scale: 1, ids }
    }

    /// Shrinks it to a sample of the keys, which gets the same share of the requests.
    pub(crate) fn keep_one_in(&mut self, scale: u64) {
        self.scale = scale;
        let fewer = |keys: u64| (keys + scale / 2) / scale;
        let slower = |rate: NonNegative| NonNegative(rate.0 / scale as f64);
        for group in self.groups.iter_mut().flat_map(TimeVarying::versions_mut) {
            group.count = group.count.map(|count| WholeNumber(fewer(count.0)));
            if let Preload::Warm(start) = &mut group.preload {
                start.count = start.count.map(|count| WholeNumber(fewer(count.0)));
            }
        }
        let jobs = self.jobs.iter_mut().map(|job| Arc::make_mut(&mut job.traffic));
        let all = self.traffic.iter_mut().flat_map(TimeVarying::versions_mut).chain(jobs);
        for traffic in all.filter(|traffic| !traffic.op.any(Verb::affects_all_keys)) {
            traffic.rate = traffic.rate.map(slower);
            traffic.drift = traffic.drift.map(slower);
            if let Pick::Recent(newest) = &mut traffic.pick {
                *newest = fewer(*newest).max(1);
            }
        }
    }

    /// Whether there is neither traffic nor a job.
    pub fn is_quiet(&self) -> bool {
        self.traffic.is_empty() && self.jobs.is_empty()
    }

    /// Whether any traffic is that of closed-loop clients.
    pub(crate) fn has_clients(&self) -> bool {
        self.traffic.iter().any(|stream| stream.initial.clients.is_some())
    }

    /// Whether all traffic is spread over all primaries, so that overload reaches each of them.
    pub(crate) fn loads_nodes_evenly(&self) -> bool {
        self.groups.iter().all(|group| group.initial.hash_tags.is_none())
            && self.traffic.iter().all(|stream| stream.initial.to != Destination::Replica)
    }

    /// The keys that exist at time zero, group by group.
    pub fn preloaded<'a>(&'a self, setup: &'a Setup) -> impl Iterator<Item = StoredKey> + 'a {
        self.groups.iter().zip(0..).flat_map(move |(group, id)| {
            let keys = KeyGenerator::new(group, &group.initial, id, setup);
            preload::stored_keys(self, keys, &group.name, setup)
        })
    }

    /// For each group, the mean number of open-loop commands that arrive after `time`.
    pub(crate) fn arrivals_after(&self, time: Nanos, started: UnixMillis) -> Vec<f64> {
        let mut arrivals = vec![0.0; self.groups.len()];
        for stream in &self.traffic {
            let commands = stream.initial.op.steps().len().max(1) as f64;
            arrivals[usize::from(self.group_of(&stream.initial))] +=
                self.arrivals(stream, time, started) * commands;
        }
        for job in self.jobs.iter().filter(|job| (time + 1..self.end).contains(&job.at)) {
            let group = usize::from(self.group_of(&job.traffic));
            let keys = self.groups[group].initial.size() as f64;
            arrivals[group] += job.traffic.op.mean(|verb| match verb {
                Verb::Scan => keys / job.traffic.batch_of(verb) as f64,
                _ if verb.has_key() => keys / job.traffic.keys_of(verb) as f64,
                _ => 1.0,
            });
        }
        arrivals
    }

    /// The mean number of a stream's commands from `time` on, if it has a rate.
    pub(crate) fn arrivals(
        &self,
        stream: &TimeVarying<Traffic>,
        time: Nanos,
        started: UnixMillis,
    ) -> f64 {
        RateIntervals::new(stream, started, time..self.end)
            .map(|interval| interval.arrivals())
            .sum()
    }

    /// The group that `traffic` goes to.
    pub fn group_of(&self, traffic: &Traffic) -> GroupId {
        traffic.keys.as_ref().and_then(|name| self.id_of(name)).unwrap_or(0)
    }

    pub(crate) fn id_of(&self, name: &Text) -> Option<GroupId> {
        self.ids.get(&name.0).copied()
    }

    /// The generator of a group's keys at `time`, and when that changes.
    pub(super) fn keys_at(
        &self,
        id: GroupId,
        time: Nanos,
        setup: &Setup,
    ) -> (KeyGenerator<'_>, Nanos) {
        let timeline = &self.groups[usize::from(id)];
        let (group, until) = timeline.at(time);
        (KeyGenerator::new(timeline, group, id, setup), until)
    }
}
