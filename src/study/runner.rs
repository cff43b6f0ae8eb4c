//! Runs every point of a sweep under every seed, on as many cores as memory allows.

use std::cell::Cell;
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::resources::ResourceEstimate;
use super::simulation::{Simulation, Watch};
use super::{Results, Run, machine};
use crate::engine::{Notification, Strategies};
use crate::scenario::{Point, Scenario};
use crate::workload::Input;
use crate::{Error, Result};

/// Progress is counted in this many parts of a run.
const PARTS: u64 = 1000;

/// Takes the number of a run and some of its notifications, in order.
type NotificationSink<'a> = &'a (dyn Fn(usize, &[Notification]) -> Result<()> + Sync);

/// Runs a scenario with the built-in strategies.
pub fn run(scenario: &Scenario) -> Result<Results> {
    Runner::new(scenario, &Strategies::default())?.run()
}

/// A scenario that has been checked in full, and how to run it.
pub struct Runner<'a> {
    scenario: &'a Scenario,
    strategies: &'a Strategies,
    points: Vec<Point>,
    seeds: Vec<u64>,
    /// The numbers of the runs to make.
    chosen: Vec<usize>,
    threads: usize,
    /// How many runs fit in memory at once.
    fitting: usize,
    progress: Option<&'a (dyn Fn(f64) + Sync)>,
    notifications: Option<NotificationSink<'a>>,

    notes: OnceLock<Vec<String>>,
}

impl<'a> Runner<'a> {
    /// Checks every point and event, and refuses a study that is too large for this machine.
    pub fn new(scenario: &'a Scenario, strategies: &'a Strategies) -> Result<Self> {
        let points = scenario.points_checked_by(&|settings| strategies.check(settings))?;
        let seeds: Vec<u64> = scenario.seeds().collect();
        let estimates: Vec<_> = points.iter().map(ResourceEstimate::of).collect();
        let room = ResourceEstimate::admit(&estimates, seeds.len(), machine::free_memory() as f64)?;
        let largest = estimates.iter().map(|estimate| estimate.bytes_at_worst).fold(1.0, f64::max);
        Ok(Self {
            scenario,
            strategies,
            chosen: (1..=points.len() * seeds.len()).collect(),
            points,
            seeds,
            threads: machine::cores(),
            fitting: ((room / largest) as usize).max(1),
            progress: None,
            notifications: None,

            notes: OnceLock::new(),
        })
    }

    /// The points of the sweep.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The number of runs in the whole study.
    pub fn run_count(&self) -> usize {
        self.points.len() * self.seeds.len()
    }

    /// What to tell the user before the runs.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.scenario.remarks(&self.points);
        if self.fitting < self.threads.min(self.chosen.len()) {
            remarks.push(format!("memory allows only {} of the runs at a time", self.fitting));
        }
        remarks
    }

    /// Uses this many threads rather than one for each core. Results do not depend on it.
    #[must_use]
    pub fn jobs(self, jobs: Option<NonZeroUsize>) -> Self {
        Self { threads: jobs.map_or(self.threads, NonZeroUsize::get), ..self }
    }

    /// Makes only the runs with these numbers, counted from 1.
    #[must_use]
    pub fn only(mut self, numbers: impl IntoIterator<Item = usize>) -> Self {
        let wanted: HashSet<usize> = numbers.into_iter().collect();
        self.chosen.retain(|number| wanted.contains(number));
        self
    }

    /// Makes only the runs of shard `index` of `count`, from 1. Runs are dealt to shards in turn.
    #[must_use]
    pub fn shard(self, index: usize, count: usize) -> Self {
        let last = self.run_count();
        self.only((index..=last).step_by(count))
    }

    /// Reports the share done, from 0 to 1, as the runs go.
    #[must_use]
    pub fn on_progress(self, report: &'a (dyn Fn(f64) + Sync)) -> Self {
        Self { progress: Some(report), ..self }
    }

    /// Hands over each run's `expired` and `evicted` events as they come, with its number.
    #[must_use]
    pub fn on_notifications(self, sink: NotificationSink<'a>) -> Self {
        Self { notifications: Some(sink), ..self }
    }

    /// Makes the runs.
    pub fn run(&self) -> Result<Results> {
        if self.chosen.len() > 1 {
            self.scenario.keep_pipes()?;
        }
        let meter =
            self.progress.map(|report| Meter::new(report, &self.points[0], self.chosen.len()));
        let workers = self.threads.min(self.fitting).min(self.chosen.len()).max(1);
        let spare_cores = self.threads.min(machine::cores()).saturating_sub(workers);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(workers).build();
        let pool = pool.map_err(|cause| Error::System(format!("cannot start threads: {cause}")))?;
        // An odd run out at the end has the cores of the others to use.
        let is_last_alone = self.chosen.len() % workers == 1 && workers > 1;
        let runs = self.chosen.iter().par_bridge().map(|&number| {
            let is_alone = is_last_alone && self.chosen.last() == Some(&number);
            self.run_one(number, is_alone || spare_cores >= workers, meter.as_ref())
        });
        let mut runs = pool.install(|| runs.collect::<Result<Vec<_>>>())?;
        runs.sort_by_key(|run| run.number);
        Ok(Results { swept: self.scenario.swept(), runs })
    }

    /// After [`run`](Self::run): a block of lines each on how the dump and trace were read.
    pub fn notes(&self) -> Vec<String> {
        self.notes.get().cloned().unwrap_or_default()
    }

    fn run_one(&self, number: usize, spare_core: bool, meter: Option<&Meter>) -> Result<Run> {
        let point = &self.points[(number - 1) / self.seeds.len()];
        let seed = self.seeds[(number - 1) % self.seeds.len()];
        let parts = Cell::new(0);
        let reach =
            |now: u64| meter.map_or((), |it| it.add(now.saturating_sub(parts.replace(now))));
        let part = point.workload.end.div_ceil(PARTS);
        let publish =
            self.notifications.map(|sink| move |events: &[Notification]| sink(number, events));
        let watch = Watch {
            time: Some(&|time| reach(time / part)),
            notifications: publish.as_ref().map(|publish| publish as _),
        };
        let simulation = Simulation { point, seed, strategies: self.strategies, spare_core, watch };
        let (measured, of_trace) = simulation.run()?;
        reach(PARTS);
        if self.chosen.first() == Some(&number) {
            let of_dump = point.recorded.dump.as_ref().map(|it| it.describe()).unwrap_or_default();
            let blocks = [of_dump, of_trace].into_iter().filter(|lines| !lines.is_empty());
            self.notes.get_or_init(|| blocks.map(|lines| lines.join("\n  ")).collect());
        }
        Ok(Run { number, point: point.labels.clone(), seed, measured })
    }
}

/// Adds up the progress of all runs.
struct Meter<'a> {
    report: &'a (dyn Fn(f64) + Sync),
    runs: f64,
    parts_done: AtomicU64,
    /// How often each run reads the trace.
    passes: u64,
    /// The trace that the runs end with, and its bytes read before them.
    trace: Option<(Input, u64)>,
}

impl<'a> Meter<'a> {
    fn new(report: &'a (dyn Fn(f64) + Sync), point: &Point, runs: usize) -> Self {
        let trace = point.recorded.trace_input().filter(|_| point.setup.duration.is_none());
        let trace = trace.map(|input| (input.clone(), input.bytes_read()));
        Self {
            report,
            runs: runs as f64,
            parts_done: AtomicU64::new(0),
            trace,
            passes: if point.setup.scale > 1 { 2 } else { 1 },
        }
    }

    fn add(&self, parts: u64) {
        let by_time = (self.parts_done.fetch_add(parts, Relaxed) + parts) as f64 / PARTS as f64;
        let by_bytes = self.trace.as_ref().and_then(|(input, before)| {
            Some((input.bytes_read() - before) as f64 / (input.size()? * self.passes) as f64)
        });
        (self.report)((by_time.max(by_bytes.unwrap_or(0.0)) / self.runs).min(1.0));
    }
}
