//! A node's time series: its points and their interval.

use crate::measure::{Histogram, Sample, SparseHistogram};
use crate::units::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, Nanos, SECOND};

const USUAL_SAMPLES: u64 = 500;
const MOST_SAMPLES_OF_OPEN_RUN: usize = 1000;

/// Steps that read well on an axis.
fn round_steps() -> impl Iterator<Item = Nanos> {
    let decimal = [MICROSECOND, MILLISECOND]
        .into_iter()
        .flat_map(|unit| [1, 2, 5, 10, 20, 50, 100, 200, 500].map(|n| n * unit));
    let sexagesimal =
        [SECOND, MINUTE].into_iter().flat_map(|unit| [1, 2, 5, 10, 15, 30].map(|n| n * unit));
    decimal
        .chain(sexagesimal)
        .chain([1, 2, 3, 6, 12].map(|n| n * HOUR))
        .chain((0..8).map(|n| DAY << n))
}

pub(super) struct Timeline {
    samples: Vec<Sample>,
    /// The number of samples before those, which have been taken.
    taken: usize,
    /// The latencies since the last cut.
    pub latency: Histogram,
    /// Those before it that no sample has yet.
    unsampled: SparseHistogram,
    step: Nanos,
    /// Whether the step widens as the run goes on, because its length is not known.
    widens: bool,
}

impl Timeline {
    pub fn new(duration: Option<Nanos>, step: Option<Nanos>) -> Self {
        let fitting = |duration: Nanos| {
            round_steps().find(|&step| duration / step <= USUAL_SAMPLES * 3 / 2).unwrap_or(duration)
        };
        Self {
            samples: Vec::new(),
            taken: 0,
            latency: Histogram::default(),
            unsampled: SparseHistogram::default(),
            step: step.or(duration.map(fitting)).unwrap_or(MILLISECOND).max(1),
            widens: step.or(duration).is_none(),
        }
    }

    pub fn next_sample(&self) -> Nanos {
        self.step.saturating_mul((self.taken + self.samples.len()) as u64)
    }

    /// The samples since the last call, each with its number. While the step may yet widen, they
    /// are kept until the run `has_ended`.
    pub fn take(&mut self, has_ended: bool) -> impl Iterator<Item = (usize, Sample)> {
        let ready = if self.widens && !has_ended { 0 } else { self.samples.len() };
        self.taken += ready;
        (self.taken - ready..).zip(self.samples.drain(..ready))
    }

    /// The latencies since the last cut. They also go into the next sample.
    pub fn cut_latency(&mut self) -> SparseHistogram {
        let cut = self.latency.take();
        self.unsampled.merge(&cut);
        cut
    }

    pub fn push(&mut self, sample: Sample) {
        self.samples.push(Sample { latency: std::mem::take(&mut self.unsampled), ..sample });
        if self.widens && self.samples.len() > MOST_SAMPLES_OF_OPEN_RUN {
            self.widen();
        }
    }

    fn widen(&mut self) {
        let wider = round_steps().find(|&step| step > self.step && step.is_multiple_of(self.step));
        self.step = wider.unwrap_or(self.step * 2);
        self.samples.retain_mut(|sample| {
            self.unsampled.merge(&sample.latency);
            let kept = sample.at.is_multiple_of(self.step);
            if kept {
                sample.latency = std::mem::take(&mut self.unsampled);
            }
            kept
        });
    }
}
