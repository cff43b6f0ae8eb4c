//! Chooses the run and the instants to compare with the real server, and compares them.

use super::{ComparedFigure, Figure, StartComparison, wording};
use crate::Result;
use crate::measure::{Measurements, Row};
use crate::scenario::{Point, Scenario};
use crate::study::Results;
use crate::units::{MILLISECOND, Nanos, SECOND};
use crate::workload::dump::Dump;
use crate::workload::info::{Counter, ServerInfo, Snapshot};

/// A dump's time is in whole seconds, and a person starts one command after another.
const SAME_MOMENT_S: f64 = 2.0;
/// The standard deviations of a count that pass for noise.
const DEVIATIONS: f64 = 3.0;
/// What the model may be off by in memory and keys, as a share.
const LEVEL_ALLOWANCE: f64 = 0.03;
/// Clients' buffers come and go by this much.
const BUFFER_BYTES: f64 = 256.0 * 1024.0;

/// What to record of one run, so that it can be compared whatever its `sample_every`.
#[derive(Debug, Clone)]
pub struct StartPlan {
    /// The position of the point that is nearest to the real server.
    pub point: usize,
    pub(super) levels: Levels,
    pub(super) window: Option<Window>,
}

/// When memory and keys are compared.
#[derive(Debug, Clone, Default)]
pub(super) struct Levels {
    pub at: Nanos,
    /// The reply that is nearest to then; none if there is only a dump.
    pub reply: Option<Snapshot>,
    /// The seconds by which it follows that instant, if it is of another moment.
    pub apart: Option<f64>,
}

/// The part of the run whose rates are compared.
#[derive(Debug, Clone, Copy)]
pub(super) struct Window {
    pub from: Nanos,
    pub until: Nanos,
    /// Whether the server's rates are of the same span.
    pub is_simultaneous: bool,
    /// Whether an event leaves no span in which the run is like the server.
    pub has_event: bool,
}

impl StartPlan {
    /// None if the files hold nothing that the server reported.
    pub fn new(scenario: &Scenario, points: &[Point]) -> Result<Option<Self>> {
        let has_figures = |(_, Point { recorded, .. }): &(usize, &Point)| {
            // What is estimated from INFO alone agrees with it by design, which proves nothing.
            let is_fitted = recorded.estimate.is_some() && !recorded.has_files();
            (recorded.info.is_some() && !is_fitted)
                || recorded.dump.iter().any(|it| it.used_memory.is_some())
        };
        let candidates = points.iter().enumerate().filter(has_figures);
        let distance = |(_, it): &(_, &Point)| (it.recorded.departures.len(), limit_distance(it));
        let Some((position, point)) = candidates.min_by_key(distance) else { return Ok(None) };
        let mut plan = Self { point: position, levels: Levels::default(), window: None };
        let Some(info) = &point.recorded.info else { return Ok(Some(plan)) };
        scenario.keep_pipes()?;
        let (started, traffic_end) = extent(point)?;
        let first_event = point.actions.first().map(|(at, _)| at.saturating_sub(1));
        let unchanged = first_event.map_or(traffic_end, |at| at.min(traffic_end));
        let offset = |reply: &Snapshot| reply.seconds_after(started);
        plan.levels = Levels::new(info, offset, unchanged);
        let span = info.last.as_ref().and_then(|last| offset(&info.first).zip(offset(last)));
        plan.window = Window::new(span, unchanged, traffic_end);
        Ok(Some(plan))
    }

    /// The instants to record, in order.
    pub fn checkpoints(&self) -> Vec<Nanos> {
        let window = self.window.iter().flat_map(|window| [window.from, window.until]);
        let mut instants: Vec<_> = window.chain([self.levels.at]).collect();
        instants.sort_unstable();
        instants.dedup();
        instants
    }

    /// The comparison, if `results` hold the first run of the chosen point.
    pub fn compare(
        &self,
        points: &[Point],
        repeats: usize,
        results: &Results,
    ) -> Option<StartComparison> {
        let point = &points[self.point];
        let run = results.runs.iter().find(|run| run.number == self.point * repeats + 1)?;
        let instants = self.checkpoints();
        // A run that ends with its last request may stop just short of the last instant.
        let (checkpoints, last) = (&run.measured.checkpoints, run.measured.series.last());
        let row = |at| checkpoints.get(instants.binary_search(&at).ok()?).or(last);
        let mut figures = compare_levels(
            point,
            (self.levels.reply.as_ref(), point.recorded.dump.as_deref()),
            row(self.levels.at)?,
        );
        let mut departures = point.recorded.departures.clone();
        if let Some((window, info)) = self.window.zip(point.recorded.info.as_ref()) {
            let rows = [row(window.from)?, row(window.until)?];
            figures.extend(window.compare(info, rows, point.setup.scale as f64));
            departures.extend(window.has_event.then(|| "an event at its start".to_owned()));
        }
        let has_real_nodes = point.recorded.has_real_nodes(&point.setup);
        let primaries = 0..if has_real_nodes { run.measured.node_checkpoints.len() } else { 0 };
        let nodes =
            Vec::from_iter(primaries.filter_map(|it| self.compare_node(point, &run.measured, it)));
        let is_alike = departures.is_empty();
        Some(StartComparison {
            run: run.number,
            sources: wording::sources(self, point, &figures),
            disagreement: wording::disagreement(self, point, &figures, &nodes).filter(|_| is_alike),
            departures,
            figures,
            nodes,
        })
    }

    /// The figures of one primary, beside its own INFO or dump.
    fn compare_node(
        &self,
        point: &Point,
        measured: &Measurements,
        primary: usize,
    ) -> Option<Vec<ComparedFigure>> {
        let (instants, checkpoints) = (self.checkpoints(), &measured.node_checkpoints[primary]);
        let samples = measured.node_series.len() / measured.node_checkpoints.len();
        let last = measured.node_series[..(primary + 1) * samples].last().map(|(_, row)| row);
        let row = |at| checkpoints.get(instants.binary_search(&at).ok()?).or(last);
        let all = point.recorded.info.as_deref();
        let is_first = all.map(|it| &it.first) == self.levels.reply.as_ref();
        let info = all.map(|all| &all.nodes()[primary]);
        let reply = info.map(|info| if is_first { &info.first } else { info.latest() });
        let dump = point.recorded.dump.as_ref().map(|dump| &dump.parts()[primary]);
        let mut figures = compare_levels(point, (reply, dump), row(self.levels.at)?);
        if let Some((window, info)) = self.window.zip(info) {
            let rows = [row(window.from)?, row(window.until)?];
            figures.extend(window.compare(info, rows, point.setup.scale as f64));
        }
        Some(figures)
    }
}

/// How far a point's `maxmemory` is from the server's. No limit counts as the largest.
fn limit_distance(point: &Point) -> u64 {
    let real = point.recorded.info.as_ref().and_then(|info| info.first.number("maxmemory"));
    let room = |limit: u64| if limit == 0 { u64::MAX } else { limit };
    room(point.setup.settings.maxmemory).abs_diff(room(real.unwrap_or(0.0) as u64))
}

/// The wall clock at time zero, and the time up to which the run has the server's traffic.
fn extent(point: &Point) -> Result<(i64, Nanos)> {
    // What was learnt saves reading the trace again, unless the run plays it at another speed.
    let learnt =
        point.recorded.application.as_ref().filter(|_| point.recorded.departures.is_empty());
    if let Some((started, length)) = learnt.and_then(|it| Some((it.started, it.seconds?))) {
        return Ok((started, nanos(length).min(point.workload.end)));
    }
    let Some(mut trace) = point.recorded.open_trace(&point.setup)? else {
        return Ok((point.setup.started, 0));
    };
    let mut end = 0;
    trace.read_to_end(|request| end = request.at)?;
    Ok((trace.started(), end.min(point.workload.end)))
}

fn nanos(seconds: f64) -> Nanos {
    (seconds * SECOND as f64) as Nanos
}

fn seconds(span: Nanos) -> f64 {
    span as f64 / SECOND as f64
}

impl Levels {
    /// Takes the reply nearest to time zero, at its own instant if the run is `unchanged` by then.
    fn new(info: &ServerInfo, offset: impl Fn(&Snapshot) -> Option<f64>, unchanged: Nanos) -> Self {
        let distance = |reply| offset(reply).map_or(f64::MAX, f64::abs);
        let later = info.last.as_ref().filter(|last| distance(last) < distance(&info.first));
        let reply = later.unwrap_or(&info.first);
        let after = offset(reply).filter(|after| after.abs() > SAME_MOMENT_S);
        let within =
            after.filter(|after| (0.0..seconds(unchanged) + SAME_MOMENT_S).contains(after));
        Self {
            at: within.map_or(0, |after| nanos(after).min(unchanged)),
            reply: Some(reply.clone()),
            apart: after.filter(|_| within.is_none()),
        }
    }
}

/// Memory and keys, beside those of the reply or else of the dump.
fn compare_levels(
    point: &Point,
    (reply, dump): (Option<&Snapshot>, Option<&Dump>),
    row: &Row,
) -> Vec<ComparedFigure> {
    let dumped = dump.map(Dump::keys);
    let (memory, keys) = match reply {
        Some(reply) => (Some(reply.used_memory()), reply.keys()),
        None => (dump.and_then(|dump| dump.used_memory), dumped),
    };
    // The keys vary by chance between two moments, and between a sample and the whole.
    let count = keys.or(dumped).unwrap_or(0).max(1) as f64;
    let share = LEVEL_ALLOWANCE + DEVIATIONS * (point.setup.scale as f64 / count).sqrt();
    let figure = |name, column, real: Option<u64>, share: f64, least: f64| {
        let real = real? as f64;
        Some(ComparedFigure::new(name, real, row.get(column)?, (real * share).max(least)))
    };
    // A few keys that come and go do not move the memory of an empty server.
    let of_memory = if point.setup.scale > 1 { share } else { LEVEL_ALLOWANCE };
    let figures = [
        figure(Figure::UsedMemory, "used_memory", memory, of_memory, BUFFER_BYTES),
        figure(Figure::Keys, "keys", keys, share, DEVIATIONS),
    ];
    figures.into_iter().flatten().collect()
}

impl Window {
    /// `span` is that of the server's rates, in seconds from time zero.
    fn new(span: Option<(f64, f64)>, unchanged: Nanos, traffic_end: Nanos) -> Option<Self> {
        let has_event = unchanged < traffic_end.min(SECOND);
        let end = if has_event { traffic_end } else { unchanged };
        let shared = span.and_then(|(from, until)| {
            let shared = (nanos(from).min(end), nanos(until).min(end));
            // A rate over most of a span stands for all of it.
            (seconds(shared.1.saturating_sub(shared.0)) >= 0.75 * (until - from)).then_some(shared)
        });
        let (from, until) = shared.unwrap_or((0, end));
        let window = Self { from, until, is_simultaneous: shared.is_some(), has_event };
        (until >= from + MILLISECOND).then_some(window)
    }

    pub fn seconds(self) -> f64 {
        seconds(self.until - self.from)
    }

    fn compare(self, info: &ServerInfo, rows: [&Row; 2], scale: f64) -> Vec<ComparedFigure> {
        // Traffic changes from one span to another, which is no fault of the model.
        let (points, share) = if self.is_simultaneous { (0.02, 0.1) } else { (0.05, 0.3) };
        let added =
            |counter: Counter| Some(rows[1].get(counter.name())? - rows[0].get(counter.name())?);
        let hit_rate = || {
            let (real, hits) = (info.hit_rate()?, added(Counter::Hits)?);
            let reads = Some(hits + added(Counter::Misses)?).filter(|&reads| reads > 0.0)?;
            let real_reads =
                info.count(Counter::Hits)? as f64 + info.count(Counter::Misses)? as f64;
            let deviation = (real * (1.0 - real) / real_reads.min(reads / scale)).sqrt();
            let noise = f64::max(points, DEVIATIONS * deviation);
            Some(ComparedFigure::new(Figure::HitRate, real, hits / reads, noise))
        };
        // A replica does not count the keys that its primary removes.
        let rate = |name, counter| {
            let real = info.rate(counter).filter(|_| !info.first.is_replica())?;
            let simulated = added(counter)? / self.seconds();
            let span = info.span()?.min(self.seconds() / scale);
            let noise = share * real + DEVIATIONS * (real.max(simulated) / span).sqrt();
            Some(ComparedFigure::new(name, real, simulated, noise))
        };
        let figures = [
            hit_rate(),
            rate(Figure::ExpiredPerS, Counter::Expired),
            rate(Figure::EvictedPerS, Counter::Evicted),
        ];
        figures.into_iter().flatten().collect()
    }
}
