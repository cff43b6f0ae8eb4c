//! Runs changes to a scenario side by side, each only once.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::Simulator;
use super::effects::Effects;
use crate::report::{PointSettings, Remedy};
use crate::scenario::Scenario;
use crate::server::COSTS;
use crate::study::{Results, Run};
use crate::units::{SECOND, exact_span};
use crate::{Error, Result};

/// Where errors say that a value came from.
const SOURCE: &str = "a remedy";

/// The changes of one run. The default is the scenario as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trial {
    pub set: BTreeMap<String, String>,
    pub duration_s: Option<u64>,
}

impl Trial {
    /// These remedies together.
    pub fn of<'a>(remedies: impl IntoIterator<Item = &'a Remedy>) -> Self {
        let mut trial = Self::default();
        for remedy in remedies {
            trial.duration_s = trial.duration_s.max(remedy.duration_s);
            for (name, value) in &remedy.set {
                let earlier = trial.set.get(name).filter(|_| name.starts_with("trace."));
                let value = earlier.map_or_else(|| value.clone(), |it| join_patterns(it, value));
                trial.set.insert(name.clone(), value);
            }
        }
        trial
    }

    /// What it is compared with: the unchanged scenario, run for as long.
    pub fn baseline(&self) -> Self {
        Self { set: BTreeMap::new(), duration_s: self.duration_s }
    }
}

/// Two lists of values by key pattern as one.
fn join_patterns(earlier: &str, later: &str) -> String {
    let new = later.split(',').filter(|item| earlier.split(',').all(|it| it != *item));
    Vec::from_iter([earlier].into_iter().chain(new)).join(",")
}

pub struct Trials<'a> {
    scenario: &'a Scenario,
    settings: &'a PointSettings,
    simulator: Simulator<'a>,
    /// The repeats of each, or why it cannot be run.
    done: BTreeMap<Trial, Result<Vec<Run>, String>>,
}

impl<'a> Trials<'a> {
    pub fn new(
        scenario: &'a Scenario,
        settings: &'a PointSettings,
        baseline: &Results,
        simulator: Simulator<'a>,
    ) -> Self {
        let done = [(Trial::default(), Ok(baseline.runs.clone()))].into();
        Self { scenario, settings, simulator, done }
    }

    /// Runs those of these trials and their baselines that have not been run.
    pub fn run(&mut self, trials: impl IntoIterator<Item = Trial>) -> Result<()> {
        let all = trials.into_iter().flat_map(|trial| [trial.baseline(), trial]);
        let mut new = Vec::new();
        for trial in BTreeSet::from_iter(all.filter(|it| !self.done.contains_key(it))) {
            match self.sweep_of(std::slice::from_ref(&trial)).and_then(|it| it.points()) {
                Ok(_) => new.push(trial),
                Err(error) => drop(self.done.insert(trial, Err(error.to_string()))),
            }
        }
        if new.is_empty() { Ok(()) } else { self.run_together(&new) }
    }

    /// What changes from one trial to another. Both must have been given to [`Self::run`].
    pub fn effects(&self, from: &Trial, to: &Trial) -> Result<Effects, String> {
        let changes =
            |part| to.set.keys().any(|it| it.contains(part) && from.set.get(it) != to.set.get(it));
        // Jitter also lets keys live longer, and any longer TTL would give the hits that come of that.
        let ignored = (changes(".jitter") && !changes("maxmemory")).then_some("fresh_hit_rate");
        let (from, to) = (self.done[from].as_ref()?, self.done[to].as_ref()?);
        Ok(Effects::between(from, to, self.settings, ignored))
    }

    /// One sweep, so that runs with the same requests share a reading of the files.
    fn run_together(&mut self, trials: &[Trial]) -> Result<()> {
        match (self.simulator)(&self.sweep_of(trials)?) {
            Ok(results) => {
                let runs = results.points().map(|runs| Ok(runs.to_vec()));
                self.done.extend(trials.iter().cloned().zip(runs));
            }
            // A run can be refused on the way, as when its sample proves too small.
            Err(Error::Input(reason)) => match trials {
                [only] => drop(self.done.insert(only.clone(), Err(reason))),
                _ => trials.chunks(1).try_for_each(|one| self.run_together(one))?,
            },
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn sweep_of(&self, trials: &[Trial]) -> Result<Scenario> {
        let mut variants = Map::new();
        for (number, trial) in trials.iter().enumerate() {
            let mut values = trial.set.clone();
            values.extend(trial.duration_s.map(|it| ("duration".into(), exact_span(it * SECOND))));
            if trial.set.contains_key("version") {
                values.extend(self.time_costs()?);
            }
            variants.insert(number.to_string(), json!(values));
        }
        let mut scenario = self.scenario.clone();
        let sweep = json!({ "remedy": Value::Object(variants) });
        scenario.set_from(SOURCE, "sweep", &sweep.to_string())?;
        Ok(scenario)
    }

    /// Each version has its own measured times. An upgrade keeps those of the baseline, so that it
    /// is credited only with what it does differently.
    fn time_costs(&self) -> Result<Vec<(String, String)>> {
        let times = COSTS.iter().filter(|cost| cost.name.ends_with("_ns"));
        let with_value = |name: String| Ok(self.scenario.get(&name)?.map(|value| (name, value)));
        times.filter_map(|cost| with_value(format!("costs.{}", cost.name)).transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remedies_for_two_patterns_share_a_field_and_the_longer_run() {
        let remedy = |value: &str, duration_s| Remedy {
            set: [("trace.ttl".to_owned(), value.to_owned())].into(),
            duration_s,
            ..Remedy::default()
        };
        let trial = Trial::of(&[remedy("a:*=1d,a:*=1h", Some(60)), remedy("a:*=1d,b:*=5m", None)]);
        assert_eq!(
            (&*trial.set["trace.ttl"], trial.duration_s),
            ("a:*=1d,a:*=1h,b:*=5m", Some(60))
        );
    }
}
