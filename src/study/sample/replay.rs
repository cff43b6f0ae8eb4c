//! Runs the servers of a point on an excerpt of its input.

use super::excerpt::Excerpt;
use crate::Result;
use crate::engine::{Action, KeyNaming, Servers, Strategies};
use crate::measure::Measurements;
use crate::scenario::Point;
use crate::server::Settings;
use crate::study::foresight;
use crate::study::playback::Playback;
use crate::study::simulation::{Observers, SimulatedServers};
use crate::units::SECOND;
use crate::workload::Consumer;

/// The rows of a replay's series, which is read only for the peak of keys.
const SERIES_ROWS: u64 = 16;

/// Simulates the excerpt with this policy and limit, whatever the point's settings and events say.
pub(super) fn replay(
    excerpt: &Excerpt,
    point: &Point,
    strategies: &Strategies,
    policy: &str,
    maxmemory: u64,
) -> Result<Measurements> {
    let mut point = shrunk(point, excerpt);
    // A sample with more than its share of the commands must not overload its slower server.
    let load = (excerpt.kept.commands * excerpt.scale) as f64 / excerpt.all.commands.max(1) as f64;
    let change = |settings: &mut Settings| {
        (settings.maxmemory, settings.maxmemory_policy) = (maxmemory, policy.to_owned());
        for cost in [&mut settings.costs.command_ns, &mut settings.costs.round_trip_ns] {
            *cost = (*cost as f64 / load.max(1.0)) as u64;
        }
    };
    change(&mut point.setup.settings);
    for (_, action) in &mut point.actions {
        if let Action::Configure(settings) = action {
            change(settings);
        }
    }
    point.setup.own_settings.iter_mut().for_each(|own| own.maxmemory = None);
    if strategies.needs_next_uses(&point.setup.settings) {
        foresight::check_is_known(&point)?;
        point.setup.next_uses = Some(excerpt.next_uses()?);
    }

    let sink = SimulatedServers {
        servers: Servers::new(point.setup.clone(), strategies)?,
        is_open_ended: false,
        observers: &Observers::default(),
    };
    let mut playback = Playback::new(&point, &point.setup, sink);
    playback.consume(&excerpt.stored)?;
    playback.consume(&excerpt.traffic)?;
    Ok(playback.finish()?.servers.finish())
}

/// The point at the excerpt's scale, and over its span.
fn shrunk(point: &Point, excerpt: &Excerpt) -> Point {
    let mut point = point.clone();
    let (setup, last_arrival) = (&mut point.setup, excerpt.traffic.requests.last().map(|it| it.at));
    point.workload.keep_one_in(excerpt.scale / setup.scale);
    (setup.scale, setup.started) = (excerpt.scale, excerpt.started);
    setup
        .groups
        .iter_mut()
        .for_each(|group| group.naming = KeyNaming::Sampled { with_causes: false });
    setup.duration = setup.duration.filter(|_| !excerpt.is_start);
    let end = setup.duration.or(last_arrival).unwrap_or(0);
    setup.warmup = excerpt.warmup.min(end);
    setup.sample_every = Some((end / SERIES_ROWS).max(SECOND));
    point
}
