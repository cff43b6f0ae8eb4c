//! Runs a trace and a scenario at several memory sizes, to see whether they agree.

use rayon::prelude::*;

use super::class_model::ClassModel;
use super::classes::Class;
use super::history::History;
use super::mixture::Shortfall;
use super::source::{SEED, Trace};
use crate::command::{Command, Read, Request, Ttl};
use crate::engine::{Group, KeyNaming, Servers, Setup, Strategies};
use crate::infer::builder::{NamedFields, ScenarioBuilder};
use crate::measure::Measurements;
use crate::server::Settings;
use crate::units::{Nanos, Unit, exact_bytes};
use crate::workload::RequestSource;
use crate::workload::synthetic::{Synthetic, TimeVarying};
use crate::{Error, Result};

/// The limits tried, as shares of the memory that the keys take without one.
const LIMITS: [f64; 4] = [0.04, 0.12, 0.3, 0.65];

/// Hits and reads.
#[derive(Debug, Clone, Copy, Default)]
struct ReadCounts {
    hits: f64,
    all: f64,
}

impl ReadCounts {
    fn of(classes: &[Self]) -> Self {
        let sum = |field: fn(&Self) -> f64| classes.iter().map(field).sum();
        Self { hits: sum(|it| it.hits), all: sum(|it| it.all) }
    }

    fn hit_rate(self) -> f64 {
        self.hits / self.all.max(1.0)
    }
}

/// Each class's reads at each limit.
pub(super) struct ReadsByLimit(Vec<Vec<ReadCounts>>);

/// A trace's own results, to compare scenarios with.
pub(super) struct TraceComparison<'a> {
    classes: &'a [Class],
    duration: Nanos,
    /// The last is 0, for none.
    limits: Vec<u64>,
    replayed: ReadsByLimit,
}

impl<'a> TraceComparison<'a> {
    pub fn new(
        trace: &Trace,
        history: &History,
        classes: &'a [Class],
        duration: Nanos,
    ) -> Result<Self> {
        let mut comparison =
            Self { classes, duration, limits: Vec::new(), replayed: ReadsByLimit(Vec::new()) };
        let unlimited = comparison.replay(trace, history, 0)?;
        let empty =
            unlimited.series.first().and_then(|sample| sample.get("used_memory")).unwrap_or(0.0);
        let full = unlimited.summary.get("used_memory_peak").unwrap_or(0.0);
        let unit = if full - empty > 1e8 { 1 << 20 } else { 1 << 10 };
        let limit = |share: f64| ((empty + share * (full - empty)) as u64).next_multiple_of(unit);
        let limits = LIMITS.map(limit);
        let mut runs: Vec<_> = limits
            .par_iter()
            .map(|&it| comparison.replay(trace, history, it))
            .collect::<Result<_>>()?;
        runs.push(unlimited);
        let owners: Vec<_> = (0..classes.len()).collect();
        comparison.replayed = comparison.reads_by_limit(&runs, &owners);
        comparison.limits = limits.into_iter().chain([0]).collect();
        Ok(comparison)
    }

    /// The scenario that has these models, one for each class, and its results.
    pub fn run(&self, models: &[ClassModel]) -> Result<(ScenarioBuilder, ReadsByLimit)> {
        let (mut builder, mut owners) =
            (ScenarioBuilder { duration: self.duration, ..ScenarioBuilder::default() }, Vec::new());
        for (id, (model, class)) in models.iter().zip(self.classes).enumerate() {
            model.add_to(&mut builder, class);
            owners.resize(builder.keys.len(), id);
        }
        let mut workload = Synthetic::new(timelines(&builder.keys)?, self.duration);
        workload.traffic = timelines(&builder.traffic)?;
        let runs = self.limits.par_iter().map(|&limit| self.simulate(&workload, limit));
        let reads_by_limit = self.reads_by_limit(&runs.collect::<Result<Vec<_>>>()?, &owners);
        Ok((builder, reads_by_limit))
    }

    /// The largest error, over all limits, that a class causes in the overall hit rate.
    pub fn error(&self, reads_by_limit: &ReadsByLimit, class: usize) -> f64 {
        let errors = self.replayed.0.iter().zip(&reads_by_limit.0).map(|(wanted, got)| {
            let weight = wanted[class].all / ReadCounts::of(wanted).all.max(1.0);
            weight * (wanted[class].hit_rate() - got[class].hit_rate()).abs()
        });
        errors.fold(0.0, f64::max)
    }

    /// By how much a class has too few hits at each limit.
    pub fn shortfalls(&self, reads_by_limit: &ReadsByLimit, class: usize) -> Vec<Shortfall> {
        let most = self.replayed.0[LIMITS.len()][class].hit_rate().max(f64::MIN_POSITIVE);
        let shortfall = |(wanted, got): (&Vec<ReadCounts>, &Vec<ReadCounts>)| {
            (wanted[class].hit_rate() / most, wanted[class].hit_rate() - got[class].hit_rate())
        };
        self.replayed.0.iter().zip(&reads_by_limit.0).map(shortfall).collect()
    }

    /// The hit rates side by side, as lines of text.
    pub fn compare(&self, reads_by_limit: &ReadsByLimit) -> Vec<String> {
        let rate = |classes: &Vec<ReadCounts>| Unit::Share.show(ReadCounts::of(classes).hit_rate());
        let rows = self.limits.iter().zip(&self.replayed.0).zip(&reads_by_limit.0).map(
            |((&limit, wanted), got)| {
                let limit = if limit == 0 { "no limit".to_owned() } else { exact_bytes(limit) };
                format!("{limit:>12} {:>9} {:>9}", rate(wanted), rate(got))
            },
        );
        let heading = format!("{:>12} {:>9} {:>9}", "maxmemory", "trace", "scenario");
        let lines = ["Hit rates under allkeys-lru:".to_owned(), heading].into_iter().chain(rows);
        lines.filter(|_| ReadCounts::of(&self.replayed.0[0]).all > 0.0).collect()
    }

    fn setup(&self, limit: u64, groups: usize, naming: KeyNaming) -> Setup {
        let databases =
            self.classes.iter().map(|class| u64::from(class.family.db) + 1).fold(16, u64::max);
        let maxmemory_policy = "allkeys-lru".to_owned();
        let mut settings =
            Settings { maxmemory: limit, maxmemory_policy, databases, ..Settings::default() };
        // A change to one element is replayed as a write of the whole collection.
        (settings.costs.element_write_ns, settings.costs.element_free_ns) = (0, 0);
        let groups = (0..groups).map(|id| Group { name: id.to_string(), naming }).collect();
        Setup { groups, seed: SEED, duration: Some(self.duration), ..Setup::new(settings) }
    }

    fn replay(&self, trace: &Trace, history: &History, limit: u64) -> Result<Measurements> {
        let mut setup = self.setup(limit, self.classes.len(), KeyNaming::Arbitrary);
        setup.started = trace.open()?.started();
        let databases = setup.settings.databases;
        let mut servers = Servers::new(setup, &Strategies::default())?;
        trace.play(|batch, _| {
            batch.iter_mut().for_each(|request| self.relabel(request, history, databases));
            servers.serve(batch);
        })?;
        Ok(servers.finish())
    }

    /// Counts a request to its key's class, and refills as the scenario will.
    fn relabel(&self, request: &mut Request, history: &History, databases: u64) {
        let key = history.key_of(request);
        request.key.group = key.map_or(0, |key| key.class);
        match &mut request.command {
            _ if u64::from(request.db) >= databases => {
                *request = Request::new(request.at, request.key, Command::Other)
            }
            Command::Move { to_db } | Command::Copy { to_db, .. }
                if u64::from(*to_db) >= databases =>
            {
                request.command = Command::Other;
            }
            Command::Rename { to, .. } | Command::Copy { to, .. } => to.group = request.key.group,
            Command::Get(read) => {
                if let Some(key) =
                    key.filter(|key| self.classes[usize::from(key.class)].writes_its_refills)
                {
                    let ttl = if key.ttl_ms > 0 { Ttl::In(key.ttl_ms as i64) } else { Ttl::Clear };
                    let value = key.value.unwrap_or(read.value);
                    *read = Read { refill: true, value, ttl, ..*read };
                }
            }
            _ => {}
        }
    }

    fn simulate(&self, workload: &Synthetic, limit: u64) -> Result<Measurements> {
        let setup = self.setup(limit, workload.groups.len(), KeyNaming::Indexed);
        let mut servers = Servers::new(setup.clone(), &Strategies::default())?;
        let (mut source, mut batch) = (workload.open_loop(&setup), Vec::new());
        source.fill(&mut batch)?;
        while !batch.is_empty() {
            servers.serve(&batch);
            batch.clear();
            source.fill(&mut batch)?;
        }
        Ok(servers.finish())
    }

    /// `owners` has the class of each key group.
    fn reads_by_limit(&self, runs: &[Measurements], owners: &[usize]) -> ReadsByLimit {
        let by_class = |run: &Measurements| {
            let mut classes = vec![ReadCounts::default(); self.classes.len()];
            for ((_, group), &class) in run.groups.iter().zip(owners) {
                let count = |metric| group.get(metric).unwrap_or(0.0);
                classes[class].hits += count("keyspace_hits");
                classes[class].all += count("keyspace_hits") + count("keyspace_misses");
            }
            classes
        };
        ReadsByLimit(runs.iter().map(by_class).collect())
    }
}

fn timelines<T: serde::de::DeserializeOwned>(items: &[NamedFields]) -> Result<Vec<TimeVarying<T>>> {
    let timeline = |item: &NamedFields| {
        let initial = serde_json::from_value(item.fields.clone());
        let initial =
            initial.map_err(|cause| Error::input(cause).at("the scenario made from the trace"))?;
        Ok(TimeVarying { name: item.name.clone(), initial, changes: Vec::new() })
    };
    items.iter().map(timeline).collect()
}
