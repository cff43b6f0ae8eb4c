//! Reads a point's input once, and halves its sample whenever that outgrows a budget.

use std::sync::OnceLock;

use super::excerpt::{Excerpt, Positions};
use crate::command::Request;
use crate::engine::{Census, NestedSamples, Popularity};
use crate::scenario::Point;
use crate::study::feed::{Batch, Feed};
use crate::study::machine;
use crate::units::{Unit, UnixMillis};
use crate::workload::{Consumer, broadcast};
use crate::{Error, Result};

/// The start of the input is this many requests. An input of no more is not sampled.
const START_REQUESTS: usize = 400_000;
/// It ends early if this many keys come before them.
const START_KEYS: usize = 4_000_000;
/// A sample may have one request in this many, so that all replays take about as long as two runs.
const SHARE_OF_INPUT: usize = 24;
/// Beyond this scale, only `MOST_KEPT` thins a sample. A key that turns hot after the start could
/// otherwise keep it over its budget through many halvings.
const USUAL_MOST_SCALE: u64 = 64;
/// The requests and keys that fit in 256 MB.
const MOST_KEPT: usize = 4_000_000;

/// An excess of reads well beyond this is no sampling error: keys have turned hot.
const MOST_CHANCE_EXCESS: f64 = 0.05;

/// The input of all points that have one feed.
pub(crate) struct Sample {
    pub(super) whole: Excerpt,
    positions: Positions,
    /// The start at each of the [scales](Self::scales). The first is always there.
    starts: Vec<OnceLock<Excerpt>>,
    /// A block of lines each on how the dump and trace were read.
    pub notes: Vec<String>,
}

impl Sample {
    /// Reads the input of a point, and reports the share done. With `keeps_scale`, or with clients
    /// whose pace needs all keys, the sample is no sparser than the point's own `scale`.
    pub fn read(
        point: &Point,
        keeps_scale: bool,
        threads: usize,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<Self> {
        let has_clients = point.workload.has_clients();
        let mut feed = Feed::open(point, point.setup.seed)?;
        let keeps_scale = keeps_scale || has_clients;
        let started = feed.setup.started;
        let start = |_| Ok(Reader::new(point, started, keeps_scale, progress));
        let mut sample = broadcast(threads, |send| feed.send_all(send), 1, start)?.remove(0);
        if sample.whole.all.reads() == 0 && !has_clients {
            return Err(no_reads(point));
        }
        sample.notes = feed.describe();
        Ok(sample)
    }

    /// Whether both points can use one sample.
    pub fn is_same_for(one: &Point, other: &Point) -> bool {
        Feed::is_same_for(one, other)
            && (one.setup.seed, one.setup.warmup) == (other.setup.seed, other.setup.warmup)
    }

    /// It has one key in this many.
    pub fn scale(&self) -> u64 {
        self.whole.scale
    }

    /// The share of commands that join keys which it may not hold together.
    pub fn split_share(&self) -> f64 {
        let all = self.whole.all;
        if self.scale() == 1 { 0.0 } else { all.splits as f64 / all.commands.max(1) as f64 }
    }

    /// The point's own scale, and each double of it up to the sample's. A level is a position here.
    pub(super) fn scales(&self) -> impl Iterator<Item = u64> {
        (0..self.starts.len()).map(|level| self.positions.scale << level)
    }

    pub(super) fn sparsest_level(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn start(&self, level: usize) -> &Excerpt {
        self.starts[level].get_or_init(|| self.thinned_start(level, false))
    }

    /// The start with only its warm and hot keys.
    pub(super) fn popular_start(&self, level: usize) -> Excerpt {
        self.thinned_start(level, true)
    }

    fn thinned_start(&self, level: usize, is_popular_only: bool) -> Excerpt {
        let scale = self.positions.scale << level;
        let mut thinned = self.start(0).thinned(scale, is_popular_only, &self.positions);
        thinned.close(&self.positions);
        thinned
    }

    /// The warm and hot keys' share of all reads, against their share of those at the start.
    pub(super) fn still_popular(&self) -> f64 {
        let share = |it: &Excerpt| 1.0 - it.all.share_of(Popularity::Cold);
        (share(&self.whole) / share(self.start(0)).max(f64::MIN_POSITIVE)).min(1.0)
    }
}

pub(super) fn no_reads(point: &Point) -> Error {
    let when = if point.setup.warmup > 0 { " after the warm-up" } else { "" };
    Error::input(format!(
        "nothing is read{when}, so there is no hit rate to draw; give a --trace or traffic that has \
         reads, or a plain run for the memory that the keys take"
    ))
}

struct Reader<'a> {
    point: &'a Point,
    started: UnixMillis,
    keeps_scale: bool,
    progress: &'a (dyn Fn(f64) + Sync),
    /// The keys and requests so far.
    seen: usize,
    /// The start and its census, until the sample is chosen.
    batches: Vec<Batch>,
    start_requests: usize,
    census: Census,
    sample: Option<Sample>,
    /// The most requests that this machine has room for.
    room: usize,
}

impl<'a> Reader<'a> {
    fn new(
        point: &'a Point,
        started: UnixMillis,
        keeps_scale: bool,
        progress: &'a (dyn Fn(f64) + Sync),
    ) -> Self {
        Self {
            point,
            started,
            keeps_scale,
            progress,
            seen: 0,
            batches: Vec::new(),
            start_requests: 0,
            census: Census::default(),
            sample: None,
            room: machine::free_memory() as usize / (3 * size_of::<Request>()),
        }
    }

    /// Ends the start.
    fn choose_sample(&mut self) -> Sample {
        let setup = &self.point.setup;
        let positions = Positions {
            samples: NestedSamples::new(std::mem::take(&mut self.census), setup.seed),
            scale: setup.scale,
            synthetic_groups: self.point.workload.groups.len(),
        };
        let (mut start, mut whole) =
            (Excerpt::new(setup.scale, 0), Excerpt::new(setup.scale, setup.warmup));
        (start.is_start, start.started, whole.started) = (true, self.started, self.started);
        while !self.keeps_scale && self.is_too_large(self.seen / whole.scale as usize, whole.scale)
        {
            whole.scale *= 2;
        }
        for batch in std::mem::take(&mut self.batches) {
            start.add(&batch, &positions);
            whole.add(&batch, &positions);
        }
        start.close(&positions);
        Sample { whole, positions, starts: vec![start.into()], notes: Vec::new() }
    }

    fn is_too_large(&self, size: usize, scale: u64) -> bool {
        let budget = (self.seen / SHARE_OF_INPUT).max(START_REQUESTS);
        size > MOST_KEPT || (size > budget && scale < USUAL_MOST_SCALE * self.point.setup.scale)
    }

    fn add(&self, sample: &mut Sample, batch: &Batch) -> Result<()> {
        let Sample { whole, positions, .. } = sample;
        whole.add(batch, positions);
        if !self.keeps_scale && self.is_too_large(whole.size(), whole.scale) {
            whole.close(positions);
            *whole = whole.thinned(whole.scale * 2, false, positions);
        }
        if whole.traffic.requests.len() > self.room {
            return Err(Error::input(format!(
                "more than {} requests would have to be kept, which do not fit in memory; shorten \
                 `duration`, or leave out --scale and `clients` so that the keys can be sampled",
                Unit::Count.show(self.room as f64)
            )));
        }
        Ok(())
    }

    fn report_progress(&self, last: &Request) {
        let trace = self.point.recorded.trace_input();
        let by_bytes = || trace.and_then(|it| Some(it.bytes_read() as f64 / it.size()? as f64));
        let by_time = self.point.setup.duration.map(|end| last.at as f64 / end as f64);
        (self.progress)(by_time.or_else(by_bytes).unwrap_or(0.0).min(1.0));
    }
}

impl Consumer<Batch> for Reader<'_> {
    type Output = Sample;

    fn consume(&mut self, batch: &Batch) -> Result<bool> {
        let in_time = batch.requests.partition_point(|it| it.at < self.point.workload.end);
        let is_last = in_time < batch.requests.len();
        let cut =
            is_last.then(|| Batch { requests: batch.requests[..in_time].into(), ..batch.clone() });
        let batch = cut.as_ref().unwrap_or(batch);
        let before = self.seen;
        self.seen += batch.keys.len() + batch.saved.len() + batch.requests.len();
        if let Some(last) = batch.requests.last().filter(|_| before >> 18 != self.seen >> 18) {
            self.report_progress(last);
        }
        if let Some(mut sample) = self.sample.take() {
            self.add(&mut sample, batch)?;
            self.sample = Some(sample);
        } else {
            self.census.consume(batch)?;
            self.batches.push(batch.clone());
            self.start_requests += batch.requests.len();
            if self.start_requests > START_REQUESTS || self.seen - self.start_requests > START_KEYS
            {
                self.sample = Some(self.choose_sample());
            }
        }
        Ok(!is_last)
    }

    fn finish(mut self) -> Result<Sample> {
        let mut sample = self.sample.take().unwrap_or_else(|| self.choose_sample());
        sample.whole.close(&sample.positions);
        let levels = (sample.scale() / sample.positions.scale).ilog2() as usize + 1;
        sample.starts.resize_with(levels, OnceLock::new);
        // The warm keys were drawn by their counts at the start, so their share is fair there.
        let excess = sample.whole.warm_ratio() / sample.start(levels - 1).warm_ratio() - 1.0;
        sample.whole.warm_excess = excess / (1.0 + (excess / MOST_CHANCE_EXCESS).powi(4));
        Ok(sample)
    }
}
