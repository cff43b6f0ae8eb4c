//! The size of a server without keys, which depends on its build and its libraries.

use std::time::Duration;

use super::info_collector::RESIDENT;
use super::servers::RealServers;
use super::{ServerBinary, preload};
use crate::Result;
use crate::engine::{Servers, Setup, Strategies, Topology};
use crate::measure::{Measurements, SERIES};
use crate::server::Settings;

/// INFO's figures are those of a cron tick, and are taken ten times a second.
const TWO_READINGS: Duration = Duration::from_millis(220);

/// The bytes by which empty real primaries exceed the model's, in each of [`RESIDENT`].
pub(super) struct EmptyProcess([f64; 2]);

impl EmptyProcess {
    /// Starts one server with the run's clients, and simulates the same.
    pub fn measure(binary: &ServerBinary, run: &Setup) -> Result<Self> {
        let settings = Settings { hz: 10, ..preload::while_loading(&run.settings) };
        let mut real = RealServers::start(binary, Topology::default(), settings.clone())?;
        // The first INFO brings its own code and buffers into memory.
        real.primary(0).connection().info()?;
        std::thread::sleep(TWO_READINGS);
        let info = real.primary(0).connection().info()?;
        let setup = Setup {
            duration: run.sample_every,
            groups: run.groups.clone(),
            ..Setup::new(settings)
        };
        let simulated = Servers::new(setup, &Strategies::default())?.finish();
        let excess = |name| Some(info.number(name)? - simulated.series.first()?.get(name)?);
        Ok(Self(RESIDENT.map(|name| excess(name).unwrap_or(0.0) * run.topology.primaries as f64)))
    }

    /// Makes a prediction one of this build.
    pub fn add_to(&self, predicted: &mut Measurements) {
        let excess = |name| RESIDENT.iter().position(|&it| it == name).map_or(0.0, |at| self.0[at]);
        for row in &mut predicted.series {
            *row = SERIES.row(|metric| Some(row.get(metric.name)? + excess(metric.name)));
        }
    }
}
