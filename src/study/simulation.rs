//! One run: a point of a scenario, played to simulated servers.

use super::drive::{Playback, Target, take_census};
use crate::command::{GroupId, Reply, Request};
use crate::engine::{Action, Notification, Servers, StoredKey, Strategies};
use crate::measure::Measurements;
use crate::scenario::Point;
use crate::units::{MILLISECOND, Nanos};
use crate::{Error, Result};

/// How long a closed-loop client waits before it tries a server that is down again.
const RETRY_AFTER: Nanos = 10 * MILLISECOND;

/// Runs one point under one seed, on this thread.
pub fn simulate(point: &Point, seed: u64, strategies: &Strategies) -> Result<Measurements> {
    Simulation { point, seed, strategies, spare_core: false, watch: Watch::default() }
        .run()
        .map(|(measured, _)| measured)
}

/// Who is told of a run as it goes.
#[derive(Default)]
pub(super) struct Watch<'a> {
    /// Takes the simulated time reached.
    pub time: Option<&'a dyn Fn(Nanos)>,
    /// Takes the keyspace notifications, a few at a time.
    pub notifications: Option<Listener<'a>>,
}

type Listener<'a> = &'a dyn Fn(&[Notification]) -> Result<()>;

pub(super) struct Simulation<'a> {
    pub point: &'a Point,
    pub seed: u64,
    pub strategies: &'a Strategies,
    pub spare_core: bool,
    pub watch: Watch<'a>,
}

impl Simulation<'_> {
    /// Gives the measurements, and what there is to say of the trace.
    pub fn run(self) -> Result<(Measurements, Vec<String>)> {
        if self.point.setup.scale > 1 && self.watch.notifications.is_some() {
            return Err(Error::input("a log of notifications needs all keys; leave out `scale`"));
        }
        let census = take_census(self.point, self.seed, self.spare_core)?;
        let mut playback = Playback::new(self.point, self.seed)?;
        playback.setup.log_notifications = self.watch.notifications.is_some();
        let servers = Servers::with_census(playback.setup.clone(), self.strategies, census)?;
        let is_open_ended = playback.setup.duration.is_none();
        let mut target = Simulated { servers, is_open_ended, watch: self.watch };
        playback.drive(&mut target, self.spare_core)?;
        let description = playback.trace.map(|trace| trace.describe()).unwrap_or_default();
        let margins = target.servers.margins();
        let measured = target.servers.finish();
        self.point.check_sample(&measured, margins)?;
        Ok((measured, description))
    }
}

struct Simulated<'a> {
    servers: Servers,
    /// Whether the run ends with its trace, so that it is never told to advance.
    is_open_ended: bool,
    watch: Watch<'a>,
}

impl Simulated<'_> {
    fn publish(&mut self) -> Result<()> {
        self.watch.notifications.map_or(Ok(()), |tell| tell(&self.servers.take_notifications()))
    }
}

impl Target for Simulated<'_> {
    const SCALES: bool = true;

    fn reserve(&mut self, db: u16, keys: u64) {
        self.servers.reserve(db, keys);
    }

    fn load(&mut self, keys: &[StoredKey]) -> Result<()> {
        self.servers.load(keys);
        Ok(())
    }

    fn serve(&mut self, requests: &[Request]) -> Result<()> {
        self.servers.serve(requests);
        if let Some((tell, last)) =
            self.watch.time.zip(requests.last().filter(|_| self.is_open_ended))
        {
            tell(last.at);
        }
        self.publish()
    }

    fn answer(&mut self, pipeline: &[Request]) -> Result<Nanos> {
        let answers = pipeline.iter().map(|request| match self.servers.execute(request) {
            served if served.reply == Reply::Unserved => {
                served.done_at.max(request.at + RETRY_AFTER)
            }
            served => served.done_at,
        });
        Ok(answers.max().unwrap_or(0))
    }

    fn apply(&mut self, at: Nanos, action: Action) -> Result<()> {
        self.servers.apply(at, action);
        Ok(())
    }

    fn advance(&mut self, at: Nanos) -> Result<()> {
        self.servers.advance(at);
        self.watch.time.inspect(|tell| tell(at));
        self.publish()
    }

    fn is_past_end(&self) -> bool {
        self.servers.is_past_end()
    }

    fn count_unserved(&mut self, group: GroupId, requests: u64) {
        self.servers.count_unserved(group, requests);
    }
}
