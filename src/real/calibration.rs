//! Measures costs on this machine: plays small scenarios on a real server, then finds the costs
//! with which the engine reproduces what they measured.

use std::collections::{BTreeMap, BTreeSet};

use super::connection::words;
use super::playable::PlayablePoint;
use super::player::RealResults;
use super::{ServerBinary, ServerProcess};
use crate::measure::Measurements;
use crate::scenario::Scenario;
use crate::server::{COSTS, CostDefinition, Costs, Releases};
use crate::units::Nanos;
use crate::{Error, Result};

/// Scenarios by name, each dominated by one kind of work.
const PROBES: &str = include_str!("probes.json");
const SEED: u64 = 1;

/// Reads one number off a run, real or simulated.
type ProbeMetric = fn(&Measurements) -> Option<f64>;

/// A cost, and the weighted sum over probes that it must reproduce.
struct CostFit(&'static str, ProbeMetric, &'static [(&'static str, f64)]);

const BOTH_WAVES: &[(&str, f64)] = &[("wave", 1.0), ("wave of short values", 1.0)];

/// In an order where each depends only on those before it.
const FITS: &[CostFit] = &[
    CostFit("empty_server_bytes", memory, &[("empty", 1.0)]),
    CostFit("client_bytes", memory, &[("clients", 1.0)]),
    CostFit("cluster_bytes", memory, &[("cluster", 1.0)]),
    CostFit("key_check_ns", |run| run.summary.get("expire_cycle_cpu_ms"), &[("live keys", 1.0)]),
    CostFit("command_ns", busy_per_hit, &[("pipelined reads", 1.0)]),
    CostFit("write_ns", busy_per_key, &[("pipelined writes", 1.0)]),
    CostFit("element_write_ns", busy_per_key, &[("hash writes", 1.0)]),
    // A short value has one allocation less.
    CostFit("free_ns", cycle_per_key, &[("wave", 1.0), ("wave of short values", -1.0)]),
    CostFit("key_delete_ns", cycle_per_key, BOTH_WAVES),
    // This changes nothing, unless the frees alone already cost more than the whole.
    CostFit("free_ns", cycle_per_key, BOTH_WAVES),
    CostFit("notify_ns", cycle_per_key, &[("small wave with events", 1.0), ("small wave", -1.0)]),
    CostFit("element_free_ns", cycle_per_key, &[("big hashes", 1.0)]),
    CostFit("restart_ns", |run| run.summary.get("downtime_ms"), &[("empty restarts", 1.0)]),
    CostFit("load_item_ns", |run| run.summary.get("downtime_ms"), &[(SNAPSHOT, 1.0)]),
    CostFit("fork_mib_ns", |run| run.summary.get("stall_fork_ms"), &[(SNAPSHOT, 1.0)]),
];
const SNAPSHOT: &str = "snapshot and restart";

fn at_end(run: &Measurements, name: &str) -> Option<f64> {
    run.series.last()?.get(name).filter(|&value| value > 0.0)
}

fn memory(run: &Measurements) -> Option<f64> {
    at_end(run, "used_memory")
}

// Times are taken per unit of work, so that a probe that a slow machine leaves unfinished is good.
fn busy_per_hit(run: &Measurements) -> Option<f64> {
    Some(run.summary.get("busy_pct")? / at_end(run, "keyspace_hits")?)
}

fn busy_per_key(run: &Measurements) -> Option<f64> {
    Some(run.summary.get("busy_pct")? / at_end(run, "keys")?)
}

fn cycle_per_key(run: &Measurements) -> Option<f64> {
    Some(run.summary.get("expire_cycle_cpu_ms")? / at_end(run, "expired_keys")?)
}

/// The costs of one server on this machine.
#[derive(Debug, Clone)]
pub struct Calibration {
    /// Every cost. Those measured hold only together with the defaults that they were fitted beside.
    pub costs: Costs,
    /// Each cost that was measured, in the order of [`COSTS`].
    pub measured: Vec<&'static CostDefinition>,
    /// The costs that a probe should have given, but that this server or run did not show.
    pub missed: Vec<&'static str>,
    /// The most that the client fell behind in a light probe: a sign of a busy machine.
    pub client_delay: Nanos,
}

struct Probe<'a> {
    playable: PlayablePoint<'a>,
    played: RealResults,
}

struct Solver<'a> {
    probes: BTreeMap<String, Probe<'a>>,
    costs: Costs,
    found: BTreeSet<&'static str>,
}

/// Measures the costs, in some 40 s. `progress` gets the share done.
pub fn calibrate(binary: &ServerBinary, progress: &dyn Fn(f64)) -> Result<Calibration> {
    Releases::since_redis(6, 0).require(binary.version(), "expire_cycle_cpu_milliseconds")?;
    let playable_probes = playable_probes(binary)?;
    let total: Nanos = playable_probes.iter().map(|(_, playable)| playable.time_needed().0).sum();
    let (mut probes, mut spent) = (BTreeMap::new(), 0);
    for (name, playable) in playable_probes {
        let needed = playable.time_needed().0;
        let progress = |done| progress((spent as f64 + done * needed as f64) / total as f64);
        let played = playable.play(SEED, &[], &progress)?;
        probes.insert(name, Probe { playable, played });
        spent += needed;
    }
    let costs = binary.version().profile().costs;
    let mut solver = Solver { probes, costs, found: BTreeSet::new() };
    solver.keep("round_trip_ns", time_round_trips(binary)?)?;
    solver.time_the_snapshot()?;
    FITS.iter().try_for_each(|fit| solver.fit(fit))?;
    let wanted = |name| name == "save_item_ns" || FITS.iter().any(|fit| fit.0 == name);
    let missed = COSTS.iter().map(|cost| cost.name).filter(|&name| wanted(name));
    let delays = BOTH_WAVES.iter().map(|(name, _)| solver.probes[*name].played.client_delay);
    Ok(Calibration {
        costs: solver.costs,
        measured: COSTS.iter().filter(|cost| solver.found.contains(cost.name)).collect(),
        missed: missed.filter(|name| !solver.found.contains(name)).collect(),
        client_delay: delays.max().unwrap_or(0),
    })
}

fn playable_probes(binary: &ServerBinary) -> Result<Vec<(String, PlayablePoint<'_>)>> {
    let probes: serde_json::Map<_, _> = serde_json::from_str(PROBES).map_err(Error::input)?;
    let playable = |(name, probe): (String, serde_json::Value)| {
        let mut scenario = Scenario::parse(&name, &probe.to_string())?;
        binary.apply_to(&mut scenario)?;
        Ok((name, PlayablePoint::new(binary, &scenario.points()?[0])?))
    };
    probes.into_iter().map(playable).collect()
}

/// What a busy server spends on a command that comes alone, beyond one that comes in a pipeline.
/// A paced scenario would instead measure how long an idle processor takes to wake.
fn time_round_trips(binary: &ServerBinary) -> Result<u64> {
    const CLIENTS: usize = 50;
    const COMMANDS_EACH: usize = 1000;
    let server = ServerProcess::start(binary, "")?;
    let mut clients = (0..CLIENTS).map(|_| server.connect()).collect::<Result<Vec<_>>>()?;
    let mut time_each = |depth| -> Result<f64> {
        let before = clients[0].info()?.cpu_seconds();
        for _ in 0..COMMANDS_EACH / depth {
            for client in &mut clients {
                (0..depth).for_each(|_| client.queue(&words("GET key")));
                client.flush()?;
            }
            clients.iter_mut().try_for_each(|client| client.replies::<()>().map(drop))?;
        }
        Ok((clients[0].info()?.cpu_seconds() - before) * 1e9 / (CLIENTS * COMMANDS_EACH) as f64)
    };
    Ok((time_each(1)? - time_each(COMMANDS_EACH)?) as u64)
}

impl Solver<'_> {
    fn keep(&mut self, name: &'static str, value: u64) -> Result<()> {
        self.found.insert(name);
        self.costs.set(name, value)
    }

    /// A child's work shows in no metric, so this cost is a plain quotient.
    fn time_the_snapshot(&mut self) -> Result<()> {
        let played = &self.probes[SNAPSHOT].played;
        match at_end(&played.measured, "keys").filter(|_| played.child_time > 0) {
            Some(keys) => self.keep("save_item_ns", played.child_time / keys as u64),
            None => Ok(()),
        }
    }

    fn fit(&mut self, &CostFit(name, figure, terms): &CostFit) -> Result<()> {
        let real = terms.iter().map(|&(probe, weight)| {
            figure(&self.probes[probe].played.measured).map(|value| value * weight)
        });
        let Some(real) = real.sum::<Option<f64>>() else { return Ok(()) };
        let start = COSTS.iter().find(|cost| cost.name == name).map_or(0, |it| it.get(self.costs));
        let simulate = |value| {
            let (mut costs, mut sum) = (self.costs, 0.0);
            costs.set(name, value)?;
            for &(probe, weight) in terms {
                let playable =
                    &mut self.probes.get_mut(probe).expect("it has been played").playable;
                playable.set_costs(costs);
                sum += weight * figure(&playable.predict(SEED)?).unwrap_or(0.0);
            }
            Ok(sum)
        };
        solve(simulate, real, start)?.map_or(Ok(()), |value| self.keep(name, value))
    }
}

/// The whole number, 0 at the least, at which a rising and nearly straight `curve` reaches `goal`.
/// None if the curve does not rise.
fn solve(mut curve: impl FnMut(u64) -> Result<f64>, goal: f64, start: u64) -> Result<Option<u64>> {
    const TOLERANCE: f64 = 0.002;
    const MOST_STEPS: usize = 4;
    let (mut at, mut reached) = (start, curve(start)?);
    let is_close = |reached: f64| (reached - goal).abs() <= TOLERANCE * goal.abs();
    if is_close(reached) {
        return Ok(Some(at));
    }
    // One wide step gives the slope; near the goal, rounding in the engine would swamp it.
    let step = (start / 2).max(100);
    let slope = (curve(start + step)? - reached) / step as f64;
    if slope <= 0.0 {
        return Ok(None);
    }
    for _ in 0..MOST_STEPS {
        let next = (at as f64 + (goal - reached) / slope).round().max(0.0) as u64;
        if next == at || is_close(reached) {
            break;
        }
        (at, reached) = (next, curve(next)?);
    }
    Ok(Some(at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solver_follows_a_bent_curve_stops_at_zero_and_gives_up_on_a_flat_one() {
        let bent = |cost| Ok(500.0 + 3.0 * cost as f64 + (cost as f64).sqrt());
        assert!(solve(bent, 500.0 + 2700.0 + 30.0, 100).unwrap().unwrap().abs_diff(900) <= 2);
        assert_eq!(solve(bent, 400.0, 100), Ok(Some(0)));
        assert_eq!(solve(|_| Ok(1.0), 2.0, 100), Ok(None));
    }
}
