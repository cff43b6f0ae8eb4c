//! Puts a prediction beside real servers that play the same requests.

use super::empty_process::EmptyProcess;
use super::playable::PlayablePoint;
use super::{AllowanceInputs, Comparison, ServerBinary, compare};
use crate::measure::Measurements;
use crate::scenario::{Point, Scenario};
use crate::server::{Directive, Settings};
use crate::study::machine::free_memory;
use crate::units::{Nanos, Unit};
use crate::{Error, Result};

/// Enough simulated seeds to estimate the noise between runs.
const FEWEST_PREDICTIONS: usize = 5;

/// A run counts as CPU-bound once this many cycles hit their time limit; a burst causes fewer.
const FEWEST_TIME_OUTS: f64 = 20.0;

/// One point of a scenario, checked and ready to be verified.
pub struct Verification<'a> {
    binary: &'a ServerBinary,
    playable: PlayablePoint<'a>,
    repeats: usize,
}

/// What was predicted, what real servers did, and how they compare.
#[derive(Debug, Clone)]
pub struct Verified {
    /// A simulated run for each of several seeds.
    pub predicted: Vec<Measurements>,
    /// A real run for each of the scenario's repeats, under the first of those seeds.
    pub real: Vec<Measurements>,
    /// Every measure that both have.
    pub comparisons: Vec<Comparison>,
    /// Whether the active cycle often ran out of time, so that the machine's pace shaped the run.
    pub cpu_bound: bool,
    /// The most that the client fell behind the workload by its own doing.
    pub client_delay: Nanos,
}

impl ServerBinary {
    /// Makes a scenario describe this server, whatever version and allocator it named.
    pub fn apply_to(&self, scenario: &mut Scenario) -> Result<()> {
        let mut settings = Settings::new(self.version());
        settings.allocator = self.allocator();
        let allocator = Directive::named("allocator")?.show(&settings);
        scenario.set_from(self.release(), "version", &self.version().to_string())?;
        scenario.set_from(self.release(), "allocator", &allocator)
    }
}

impl<'a> Verification<'a> {
    /// Fails on what real servers cannot play. The point's scenario must have been through
    /// [`ServerBinary::apply_to`].
    pub fn new(binary: &'a ServerBinary, point: &Point, repeats: usize) -> Result<Self> {
        Ok(Self { binary, playable: PlayablePoint::new(binary, point)?, repeats })
    }

    /// About how long it takes, and how long it may also wait for the wall clock's next minute.
    pub fn time_needed(&self) -> (Nanos, Nanos) {
        let (playing, waiting) = self.playable.time_needed();
        (playing * self.repeats as u64, waiting * self.repeats as u64)
    }

    /// Simulates, then plays in real time. `progress` is called with the share done.
    pub fn run(&self, progress: &dyn Fn(f64)) -> Result<Verified> {
        let seed = |nth: usize| self.playable.setup().seed.wrapping_add(nth as u64);
        let seeds = (0..self.repeats.max(FEWEST_PREDICTIONS)).map(seed);
        let mut predicted =
            seeds.map(|seed| self.playable.predict(seed)).collect::<Result<Vec<_>>>()?;
        self.check_memory(&predicted[0])?;
        let empty = EmptyProcess::measure(self.binary, self.playable.setup())?;
        predicted.iter_mut().for_each(|run| empty.add_to(run));
        let node_names: Vec<_> = predicted[0].nodes.iter().map(|(name, _)| name.clone()).collect();
        let (mut real, mut client_delay) = (Vec::new(), 0);
        for nth in 0..self.repeats {
            let progress = |done| progress((nth as f64 + done) / self.repeats as f64);
            let played = self.playable.play(seed(nth), &node_names, &progress)?;
            client_delay = client_delay.max(played.client_delay);
            real.push(played.measured);
        }
        let cpu_bound = predicted
            .iter()
            .all(|run| run.summary.get("expired_time_cap_reached_count") >= Some(FEWEST_TIME_OUTS));
        let comparisons =
            compare(&predicted, &real, AllowanceInputs { repeats: &[&predicted], cpu_bound });
        Ok(Verified { predicted, real, comparisons, cpu_bound, client_delay })
    }

    fn check_memory(&self, predicted: &Measurements) -> Result<()> {
        // The client's key tracker, fragmentation and a fork's copies come on top.
        const HEADROOM: f64 = 2.0;
        let copies = 1 + self.playable.setup().topology.replicas;
        let peak = predicted.summary.get("used_memory_peak").unwrap_or(0.0);
        let (needed, free) = (peak * copies as f64 * HEADROOM, free_memory() as f64);
        if needed > free {
            let (needed, free) = (Unit::Bytes.show(needed), Unit::Bytes.show(free));
            return Err(Error::input(format!(
                "real servers would need about {needed}, and {free} is free; verify fewer keys"
            )));
        }
        Ok(())
    }
}
