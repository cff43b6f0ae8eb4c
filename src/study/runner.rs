//! Runs every point of a sweep under every seed, on as many cores as memory allows.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::feed::Feed;
use super::resources::ResourceEstimate;
use super::simulation::{Observers, simulate_together};
use super::{Results, Run, foresight, machine};
use crate::Result;
use crate::engine::{Notification, Strategies};
use crate::scenario::{Point, Scenario};
use crate::units::{NEVER, Nanos};
use crate::workload::Input;

/// Progress is counted in this many parts of a run.
const PARTS: u64 = 1000;
/// With more runs than this to one reading, the reading is a small part of the work.
const MOST_SHARING: usize = 64;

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

    /// Simulates on this many threads rather than one for each core. Results do not depend on it.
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

    /// Has the runs of the point at this position sampled at these instants too, in rising order.
    #[must_use]
    pub fn checkpoints(mut self, point: usize, instants: Vec<Nanos>) -> Self {
        self.points[point].setup.checkpoints = instants;
        self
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
        let looks_ahead = |point| foresight::is_needed(point, self.strategies);
        if self.chosen.len() > 1 || self.points.iter().any(looks_ahead) {
            self.scenario.keep_pipes()?;
        }
        let mut groups = self.groups();
        groups.sort_by_key(|group| Reverse(group.len()));
        let progress = self.progress.map(|report| {
            StudyProgress::new(report, &self.points[0], self.chosen.len(), groups.len())
        });
        let mut runs = Vec::new();
        for groups in groups.chunk_by(|one, next| one.len() == next.len()) {
            runs.extend(self.run_groups(groups, progress.as_ref())?.into_iter().flatten());
        }
        runs.sort_by_key(|run| run.number);
        Ok(Results { swept: self.scenario.swept(), runs })
    }

    /// After [`run`](Self::run): a block of lines each on how the dump and trace were read.
    pub fn notes(&self) -> Vec<String> {
        self.notes.get().cloned().unwrap_or_default()
    }

    fn point_of(&self, number: usize) -> &Point {
        &self.points[(number - 1) / self.seeds.len()]
    }

    fn seed_of(&self, number: usize) -> u64 {
        self.seeds[(number - 1) % self.seeds.len()]
    }

    /// The numbers of the chosen runs, in groups that each share one reading of the files.
    /// Synthetic requests are cheap to make, so runs without files stay apart.
    fn groups(&self) -> Vec<Vec<usize>> {
        // The memory that a trace's keys take is only a guess, so half is kept in reserve.
        let most = (self.fitting / 2).min(MOST_SHARING).max(self.threads.min(self.fitting));
        let mut groups: Vec<Vec<usize>> = Vec::new();
        // For each seed, the positions of the groups that have room.
        let mut open: HashMap<u64, Vec<usize>> = HashMap::new();
        for &number in &self.chosen {
            let (point, open) =
                (self.point_of(number), open.entry(self.seed_of(number)).or_default());
            let is_same = |&&at: &&usize| Feed::is_same_for(self.point_of(groups[at][0]), point);
            let at = open.iter().find(is_same).copied().unwrap_or_else(|| {
                open.push(groups.len());
                groups.push(Vec::new());
                groups.len() - 1
            });
            groups[at].push(number);
            if groups[at].len() == most || !point.recorded.has_files() {
                open.retain(|&other| other != at);
            }
        }
        groups
    }

    /// Runs groups of one size, as many at once as it takes to keep the threads busy.
    fn run_groups(
        &self,
        groups: &[Vec<usize>],
        progress: Option<&StudyProgress>,
    ) -> Result<Vec<Vec<Run>>> {
        let (size, cores) = (groups[0].len(), self.threads.min(machine::cores()));
        let at_once = self.threads.div_ceil(size).min(self.fitting / size).min(groups.len());
        if at_once <= 1 {
            return groups.iter().map(|group| self.run_group(group, cores, progress)).collect();
        }
        let pool = machine::thread_pool(at_once)?;
        let share = if size == 1 { (cores / at_once).max(1) } else { cores.div_ceil(at_once) };
        let runs = groups.iter().zip(1..).par_bridge().map(|(group, position)| {
            // A group that is left over at the end has all cores to itself.
            let is_alone = position == groups.len() && groups.len() % at_once == 1;
            self.run_group(group, if is_alone { cores } else { share }, progress)
        });
        pool.install(|| runs.collect())
    }

    fn run_group(
        &self,
        numbers: &[usize],
        threads: usize,
        progress: Option<&StudyProgress>,
    ) -> Result<Vec<Run>> {
        let (first, seed) = (self.point_of(numbers[0]), self.seed_of(numbers[0]));
        let part = first.workload.end.div_ceil(PARTS);
        let observers_of = |number| Observers {
            time: progress.map(|progress| {
                let done = AtomicU64::new(0);
                Box::new(move |time| {
                    progress.reach(&done, if time == NEVER { PARTS } else { time / part })
                }) as _
            }),
            notifications: self
                .notifications
                .map(|sink| Box::new(move |events: &[Notification]| sink(number, events)) as _),
        };
        let runs: Vec<_> =
            numbers.iter().map(|&it| (self.point_of(it), observers_of(it))).collect();
        let (measured, notes) = simulate_together(&runs, seed, self.strategies, threads)?;
        runs.iter().flat_map(|(_, it)| &it.time).for_each(|report| report(NEVER));
        if self.chosen.first() == numbers.first() {
            self.notes.get_or_init(|| notes);
        }
        let run = |(&number, measured)| Run {
            number,
            point: self.point_of(number).labels.clone(),
            seed,
            measured,
        };
        Ok(numbers.iter().zip(measured).map(run).collect())
    }
}

/// Adds up the progress of all runs.
struct StudyProgress<'a> {
    report: &'a (dyn Fn(f64) + Sync),
    runs: f64,
    parts_done: AtomicU64,
    /// The trace that the runs end with, and its count of bytes read before and after them.
    trace: Option<(Input, Range<u64>)>,
}

impl<'a> StudyProgress<'a> {
    fn new(report: &'a (dyn Fn(f64) + Sync), point: &Point, runs: usize, groups: usize) -> Self {
        let trace = point.recorded.trace_input().filter(|_| point.setup.duration.is_none());
        let readings = groups as u64 * if point.setup.scale > 1 { 2 } else { 1 };
        let trace = trace.and_then(|input| {
            let bytes = input.bytes_read()..input.bytes_read() + input.size()? * readings;
            Some((input, bytes))
        });
        Self { report, runs: runs as f64, parts_done: AtomicU64::new(0), trace }
    }

    /// Notes that a run which had `done` so many parts has `now` done more.
    fn reach(&self, done: &AtomicU64, now: u64) {
        let parts = now.saturating_sub(done.swap(now, Relaxed));
        let by_time = (self.parts_done.fetch_add(parts, Relaxed) + parts) as f64 / PARTS as f64;
        let by_bytes = self.trace.as_ref().map(|(input, bytes)| {
            (input.bytes_read() - bytes.start) as f64 / (bytes.end - bytes.start) as f64
        });
        (self.report)((by_time / self.runs).max(by_bytes.unwrap_or(0.0)).min(1.0));
    }
}
