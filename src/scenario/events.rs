//! Turns a scenario's events into actions and workload changes, and checks each before the run.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fault::{Checked, Path, Within, require, typed};
use super::names::{assign, path_of};
use super::rules::Validator;
use super::slots::slot_range;
use super::spec::{Event, Migration, Operation, to_json};
use crate::Error;
use crate::engine::Action;
use crate::server::{Directive, Settings};
use crate::units::{MILLISECOND, NEVER, Nanos, parse_count, parse_span};
use crate::workload::spec::{Named, Span, Traffic, Verb, WholeNumber, scalar};
use crate::workload::synthetic::{Job, Synthetic, TimeVarying};

const MOST_OCCURRENCES: u64 = 100_000;
const MIGRATION_PARTS: usize = 32;
const FIXED_IN_GROUPS: &[&str] =
    &["count", "key_size", "type", "preload", "db", "hash_tags", "field_ttl", "window"];
const FIXED_IN_TRAFFIC: &[&str] = &["keys", "from", "until", "clients", "pipeline"];

impl Event {
    pub(super) fn first_at(&self) -> Nanos {
        self.at.or(self.every).map_or(0, |span| span.0)
    }

    /// How often it happens up to `end`. One that comes later counts too, so that it is checked.
    fn occurrences(&self, end: Nanos) -> Checked<u64> {
        require!(self.at.or(self.every).is_some(), "", "`at` is missing; say when it happens");
        let acts = self.set.is_some() || self.clock.is_some() || self.operation.is_some();
        let acts = acts || self.migrate.is_some() || self.apply.is_some();
        require!(acts, "", "nothing happens; add `set`, `clock`, `do`, `migrate` or `apply`");
        require!(self.node.is_none() || self.operation.is_some(), "node", "it goes with `do`");
        require!(self.until.is_none() || self.every.is_some(), "until", "it goes with `every`");
        require!(self.every != Some(Span(0)), "every", "it must be above 0");
        let until = self.until.map_or(NEVER, |until| until.0);
        require!(
            self.every.is_none() || end.min(until) < NEVER,
            "every",
            "it needs `until`, or the scenario a `duration`"
        );
        require!(until > self.first_at(), "until", "it must come after the first time");
        let span = end.min(until).saturating_sub(self.first_at());
        Ok(self.every.map_or(1, |every| span.div_ceil(every.0).max(1)))
    }
}

/// Applies events in order of time, and collects their effects.
pub(super) struct EventPlanner<'a> {
    pub workload: Synthetic,
    pub actions: Vec<(Nanos, Action)>,
    validator: Validator<'a>,
    tree: &'a Value,
    settings: Settings,
    /// How far the wall clock has been moved, in milliseconds.
    clock_offset: i64,
}

impl<'a> EventPlanner<'a> {
    pub fn new(validator: Validator<'a>, tree: &'a Value, workload: Synthetic) -> Self {
        let settings = validator.setup.settings.clone();
        Self { workload, actions: Vec::new(), validator, tree, settings, clock_offset: 0 }
    }

    pub fn plan(&mut self, events: &[Event]) -> Checked<()> {
        let mut occurrences_in_order = Vec::new();
        for (position, event) in events.iter().enumerate() {
            let count =
                event.occurrences(self.workload.end).within(&["events", &position.to_string()])?;
            let total = occurrences_in_order.len() as u64 + count;
            require!(
                total <= MOST_OCCURRENCES,
                "events",
                "they would happen at least {total} times, above the limit of \
                 {MOST_OCCURRENCES}; write what is frequent as traffic"
            );
            let every = event.every.map_or(0, |every| every.0);
            occurrences_in_order
                .extend((0..count).map(|nth| (event.first_at() + nth * every, position)));
        }
        occurrences_in_order.sort_unstable();
        for (at, position) in occurrences_in_order {
            self.add_event(at, &events[position]).within(&["events", &position.to_string()])?;
        }
        self.actions.retain(|&(at, _)| at <= self.workload.end);
        self.actions.sort_by_key(|&(at, _)| at);
        Ok(())
    }

    fn add_event(&mut self, at: Nanos, event: &Event) -> Checked<()> {
        if let Some(changes) = &event.set {
            self.set(at, changes).within(&["set"])?;
        }
        if let Some(jump) = &event.clock {
            self.jump_clock(at, &jump.0).within(&["clock"])?;
        }
        if let Some(operation) = event.operation {
            let node = event.node.map(|node| self.primary(node)).transpose().within(&["node"])?;
            let can =
                operation != Operation::Failover || self.validator.setup.topology.replicas > 0;
            require!(can, "do", "a failover needs a replica; add \"replicas\": 1");
            self.actions.push(match operation {
                Operation::Bgsave => (at, Action::Snapshot(node)),
                Operation::Purge => (at, Action::Purge(node)),
                Operation::Restart => (at, Action::Restart(node)),
                Operation::Failover => (at, Action::Failover(node)),
            });
        }
        if let Some(migration) = &event.migrate {
            self.migrate(at, migration).within(&["migrate"])?;
        }
        if let Some(application) = &event.apply {
            self.apply(at, application.clone().into()).within(&["apply"])?;
        }
        Ok(())
    }

    fn set(&mut self, at: Nanos, changes: &Named<Value>) -> Checked<()> {
        let before = self.settings.clone();
        for (name, value) in changes.iter() {
            let changed = path_of(name, self.tree).within(&[]);
            let changed = changed.and_then(|path| self.set_one(at, &path, value));
            changed.map_err(|fault| fault.error).within(&[name])?;
        }
        if self.settings != before {
            self.actions.push((at, Action::Configure(Box::new(self.settings.clone()))));
        }
        Ok(())
    }

    fn set_one(&mut self, at: Nanos, path: &Path, value: &Value) -> Checked<()> {
        match (path[0].as_str(), &path[1..]) {
            ("server", [name]) if name != "version" && Directive::named(name)?.changeable => {
                self.settings.set(name, &scalar(value)?)?;
                (self.validator.strategies)(&self.settings)?;
            }
            ("costs", [name]) => self.settings.costs.set(name, parse_count(&scalar(value)?)?)?,
            ("keys", [name, field, ..]) if !FIXED_IN_GROUPS.contains(&field.as_str()) => {
                let group = change(&mut self.workload.groups, name, at, &path[2..], value)?;
                self.validator.check_group(&group)?;
            }
            ("traffic", [name, field, ..]) if !FIXED_IN_TRAFFIC.contains(&field.as_str()) => {
                let traffic = change(&mut self.workload.traffic, name, at, &path[2..], value)?;
                self.validator.check_traffic(&traffic, &self.workload, at)?;
            }
            _ => return Err(Error::input("this cannot change during a run").into()),
        }
        Ok(())
    }

    fn jump_clock(&mut self, at: Nanos, text: &str) -> Checked<()> {
        const FURTHEST_MS: i64 = 50 * 365 * 86_400_000;
        let signed = text.trim().split_at_checked(1).filter(|(sign, _)| ["+", "-"].contains(sign));
        let (sign, span) =
            signed.ok_or_else(|| Error::input("say which way, as in \"+1h\" or \"-30s\""))?;
        let jump = (parse_span(span)? / MILLISECOND) as i64 * if sign == "-" { -1 } else { 1 };
        self.clock_offset += jump;
        require!(
            self.clock_offset.abs() <= FURTHEST_MS,
            "",
            "the clock can move by at most 50 years"
        );
        self.actions.push((at, Action::JumpClock(jump)));
        Ok(())
    }

    fn migrate(&mut self, at: Nanos, migration: &Migration) -> Checked<()> {
        require!(
            self.validator.setup.topology.is_cluster(),
            "",
            "only a cluster has slots; raise `nodes`"
        );
        let slots = slot_range(&migration.slots.0).within(&["slots"])?;
        let to = self.primary(migration.to).within(&["to"])?;
        let over = migration.over.map_or(0, |span| span.0);
        // Each part costs the engine a pass over all keys.
        let size = if over == 0 { slots.len() } else { slots.len().div_ceil(MIGRATION_PARTS) };
        let step = over / slots.len().div_ceil(size) as u64;
        for (nth, first) in (0..).zip(slots.clone().step_by(size)) {
            let slots = first..slots.end.min(first + size);
            self.actions.push((at + nth * step, Action::Migrate { slots, to }));
        }
        Ok(())
    }

    fn apply(&mut self, at: Nanos, traffic: Traffic) -> Checked<()> {
        let is_one = traffic.op.ops().count() == 1 || !traffic.op.steps().is_empty();
        require!(is_one, "op", "give one command, or a sequence");
        require!(traffic.rate.is_none_or(|rate| rate.0 > 0.0), "rate", "it must be above 0");
        let group = self.validator.check_commands(&traffic, &self.workload, at)?;
        require!(
            group.window.is_none() || !traffic.op.any(Verb::has_key),
            "keys",
            "a group with a `window` has no fixed keys to go through; use traffic"
        );
        self.workload.jobs.push(Job { at, traffic: Arc::new(traffic) });
        Ok(())
    }

    /// The position of a primary that the user counts from 1.
    fn primary(&self, WholeNumber(node): WholeNumber) -> Checked<usize> {
        let primaries = self.validator.setup.topology.primaries as u64;
        require!(
            (1..=primaries).contains(&node),
            "",
            "the primaries are numbered 1 to {primaries}"
        );
        Ok(node as usize - 1)
    }
}

/// Gives a key group or stream a new version from `at` on, with `value` at `path`.
fn change<T: Clone + Serialize + DeserializeOwned>(
    timelines: &mut [TimeVarying<T>],
    name: &str,
    at: Nanos,
    path: &[String],
    value: &Value,
) -> Checked<T> {
    let timeline = timelines.iter_mut().find(|timeline| timeline.name == name);
    let timeline = timeline.expect("a path names a member that exists");
    let mut json = to_json(timeline.at(at).0);
    assign(&mut json, path, value.clone())?;
    let changed: T = typed(&json)?;
    timeline.changes.push((at, changed.clone()));
    Ok(changed)
}
