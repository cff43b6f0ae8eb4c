//! One point of a scenario, adjusted so that it can be both simulated and played on real servers.

use std::sync::Arc;

use super::encoder::CommandEncoder;
use super::player::{RealResults, RealTimePlayer};
use super::{ServerBinary, configuration, preload};
use crate::command::{Call, Command, Framing, Key, Request};
use crate::engine::{Action, SavedKey, Servers, Setup, StoredKey, Strategies};
use crate::measure::Measurements;
use crate::scenario::Point;
use crate::server::Costs;
use crate::study::feed::Feed;
use crate::study::playback::{RequestSink, play};
use crate::study::simulate;
use crate::units::{MILLISECOND, MINUTE, NEVER, Nanos, SECOND};
use crate::workload::spec::Traffic;
use crate::{Error, Result};

const MOST_NODES: usize = 32;
/// A real server takes 10,000 unless told otherwise, and the client needs a few of its own.
const MOST_CLIENTS: u64 = 9000;
/// Every window of a curve needs a sample.
const FEWEST_SAMPLES: u64 = 10;
/// INFO takes time that the model does not count, so it is not read more often than this.
const SHORTEST_STEP: Nanos = 20 * MILLISECOND;

pub(super) struct PlayablePoint<'a> {
    binary: &'a ServerBinary,
    point: Point,
    samples: Vec<Nanos>,
}

impl<'a> PlayablePoint<'a> {
    /// Fails on what real servers cannot play.
    pub fn new(binary: &'a ServerBinary, point: &Point) -> Result<Self> {
        let mut point = point.without_inferences();
        check(binary, &point)?;
        let duration = point.setup.duration.map_or_else(|| length_of_trace(&point), Ok)?;
        let usual_step =
            (duration / 500).next_multiple_of(100 * MILLISECOND).max(100 * MILLISECOND);
        let step = point.setup.sample_every.unwrap_or(usual_step).max(SHORTEST_STEP);
        let step = step.min(duration / FEWEST_SAMPLES).max(1);
        (point.setup.duration, point.setup.sample_every) = (Some(duration), Some(step));
        point.setup.warmup = 0;
        let samples = (0..duration).step_by(step as usize).chain([duration]).collect();
        Ok(Self { binary, point, samples })
    }

    pub fn setup(&self) -> &Setup {
        &self.point.setup
    }

    /// About how long [`play`](Self::play) takes, and how long it may have to wait besides.
    pub fn time_needed(&self) -> (Nanos, Nanos) {
        let Setup { settings, topology, .. } = self.setup();
        let keys: u64 = self.point.keys_at_start().into_values().sum();
        let forming = if topology.is_cluster() { 3 * SECOND } else { 0 };
        let playing = forming + keys * preload::TIME_PER_KEY + self.duration();
        (playing, if preload::needs_minute_alignment(settings) { MINUTE } else { 0 })
    }

    fn duration(&self) -> Nanos {
        self.samples[self.samples.len() - 1]
    }

    pub fn set_costs(&mut self, costs: Costs) {
        self.point.setup.settings.costs = costs;
        for (_, action) in &mut self.point.actions {
            if let Action::Configure(settings) = action {
                settings.costs = costs;
            }
        }
    }

    pub fn predict(&self, seed: u64) -> Result<Measurements> {
        let mut feed = Feed::open(&self.point, seed)?;
        // The values that are played are one repeated byte, which a snapshot compresses quickly.
        feed.setup.settings.costs.save_kib_ns /= 3;
        let simulated = PolledSimulation {
            servers: Servers::new(feed.setup.clone(), &Strategies::default())?,
            encoder: CommandEncoder::new(&feed.setup),
            samples: &self.samples,
            primaries: feed.setup.topology.primaries,
        };
        let mut simulated = play(feed, simulated)?;
        simulated.poll_before(NEVER);
        Ok(simulated.servers.finish())
    }

    /// Plays it in real time. `node_names` are the prediction's; `progress` gets the share done.
    pub fn play(
        &self,
        seed: u64,
        node_names: &[String],
        progress: &dyn Fn(f64),
    ) -> Result<RealResults> {
        let feed = Feed::open(&self.point, seed)?;
        let setup = feed.setup.clone();
        let real = RealPlayback {
            playable: self,
            setup,
            keys: Vec::new(),
            saved: Vec::new(),
            calls: Arc::default(),
            player: None,
            progress,
        };
        play(feed, real)?.take_player()?.finish(node_names)
    }
}

fn check(binary: &ServerBinary, point: &Point) -> Result<()> {
    let Setup { settings, topology, .. } = &point.setup;
    configuration::check_settings(settings)?;
    configuration::check_build(settings, binary)?;
    for (_, action) in &point.actions {
        configuration::check_action(action, settings, topology.is_cluster(), binary)?;
    }
    if point.setup.scale > 1 {
        return Err(Error::input("a real server cannot play a sample of the keys; remove `scale`"));
    }
    if !point.setup.field_ttls.is_empty() {
        return Err(Error::input(
            "a group with `field_ttl` cannot be played; verify a capture of such traffic instead",
        ));
    }
    if point.workload.traffic.iter().any(|traffic| traffic.initial.clients.is_some()) {
        return Err(closed_loop());
    }
    let mut streams = point.workload.traffic.iter();
    if let Some(stream) = streams.find(|stream| stream.versions().any(Traffic::is_guarded)) {
        return Err(Error::input(format!(
            "traffic.{} cannot be played, since its `on_hit` or `on_miss` waits for a reply; write \
             \"on_miss\": \"set\" and `sliding_ttl`, or put the commands in `op`",
            stream.name
        )));
    }
    if topology.primaries * (1 + topology.replicas) > MOST_NODES || settings.clients > MOST_CLIENTS
    {
        return Err(Error::input(format!(
            "at most {MOST_NODES} real servers with {MOST_CLIENTS} clients can be played; \
             verify a smaller case"
        )));
    }
    Ok(())
}

fn closed_loop() -> Error {
    Error::input(
        "closed-loop `clients` cannot be played, since this machine's client would set their pace; \
         give that traffic a `rate`",
    )
}

/// The time until the last request of a trace has been served.
fn length_of_trace(point: &Point) -> Result<Nanos> {
    let measured = simulate(point, point.setup.seed, &Strategies::default())?;
    let seconds = measured.series.last().and_then(|row| row.get("time_s"));
    Ok(((seconds.unwrap_or(0.0) * 1e9) as Nanos + 1).next_multiple_of(100 * MILLISECOND))
}

/// The engine, woken at every sample as INFO wakes a real server.
struct PolledSimulation<'a> {
    servers: Servers,
    /// Tries out the rarer commands, so that one that cannot be played is refused at the outset.
    encoder: CommandEncoder,
    samples: &'a [Nanos],
    primaries: usize,
}

impl PolledSimulation<'_> {
    fn poll_before(&mut self, time: Nanos) {
        while let [at, later @ ..] = self.samples
            && *at < time
        {
            // A cluster's primaries take commands without a key in turn.
            let poll = Request::new(*at, Key::default(), Command::Other);
            for _ in 0..self.primaries {
                self.servers.execute(&Request { framing: Framing::RoundTrip, ..poll });
            }
            self.samples = later;
        }
    }
}

impl RequestSink for PolledSimulation<'_> {
    fn reserve(&mut self, db: u16, keys: u64) {
        self.servers.reserve(db, keys);
    }

    fn load(&mut self, keys: &[StoredKey]) -> Result<()> {
        self.servers.load(keys);
        Ok(())
    }

    fn load_saved(&mut self, keys: &[SavedKey]) {
        self.servers.load_saved(keys);
    }

    fn set_calls(&mut self, calls: &Arc<[Call]>) {
        self.servers.set_calls(calls);
    }

    fn serve(&mut self, mut requests: &[Request]) -> Result<()> {
        requests.iter().try_for_each(|request| self.encoder.check(request.command))?;
        while let Some(first) = requests.first() {
            self.poll_before(first.at);
            let next_poll = self.samples.first().copied().unwrap_or(NEVER);
            let (now, later) = requests.split_at(requests.partition_point(|it| it.at <= next_poll));
            self.servers.serve(now);
            requests = later;
        }
        Ok(())
    }

    fn answer(&mut self, _: &[Request]) -> Result<Nanos> {
        Err(closed_loop())
    }

    fn apply(&mut self, at: Nanos, action: Action) -> Result<()> {
        self.poll_before(at);
        self.servers.apply(at, action);
        Ok(())
    }

    fn is_past_end(&self) -> bool {
        self.servers.is_past_end()
    }
}

/// Real servers, which start once all the keys to load are known.
struct RealPlayback<'a> {
    playable: &'a PlayablePoint<'a>,
    setup: Setup,
    keys: Vec<StoredKey>,
    /// The members of those keys that have any.
    saved: Vec<SavedKey>,
    calls: Arc<[Call]>,
    player: Option<RealTimePlayer>,
    progress: &'a dyn Fn(f64),
}

impl RealPlayback<'_> {
    fn take_player(&mut self) -> Result<RealTimePlayer> {
        let PlayablePoint { binary, samples, .. } = self.playable;
        let start =
            || RealTimePlayer::start(binary, &self.setup, &self.keys, &self.saved, samples.clone());
        self.player.take().map_or_else(start, Ok)
    }

    fn player(&mut self) -> Result<&mut RealTimePlayer> {
        let player = self.take_player()?;
        Ok(self.player.insert(player))
    }
}

impl RequestSink for RealPlayback<'_> {
    fn load(&mut self, keys: &[StoredKey]) -> Result<()> {
        self.keys.extend_from_slice(keys);
        Ok(())
    }

    fn load_saved(&mut self, keys: &[SavedKey]) {
        self.keys.extend(keys.iter().map(|key| key.stored));
        self.saved.extend_from_slice(keys);
    }

    fn set_calls(&mut self, calls: &Arc<[Call]>) {
        self.calls = calls.clone();
    }

    fn serve(&mut self, requests: &[Request]) -> Result<()> {
        let calls = self.calls.clone();
        let player = self.player()?;
        requests.iter().try_for_each(|&request| player.send(request, &calls))
    }

    fn answer(&mut self, _: &[Request]) -> Result<Nanos> {
        Err(closed_loop())
    }

    fn apply(&mut self, at: Nanos, action: Action) -> Result<()> {
        self.player()?.apply(at, &action)
    }

    fn advance(&mut self, at: Nanos) -> Result<()> {
        self.player()?.wait_until(at)?;
        (self.progress)(at as f64 / self.playable.duration() as f64);
        Ok(())
    }

    fn is_past_end(&self) -> bool {
        self.player.as_ref().is_some_and(RealTimePlayer::is_over)
    }
}
