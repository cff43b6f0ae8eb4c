//! Estimates what a run asks of the machine, so that one too large is refused before it starts.

use crate::command::{Use, Value};
use crate::engine::{Action, Setup, footprint, is_simulated};
use crate::eviction::BELADY;
use crate::memory::key_bytes;
use crate::scenario::Point;
use crate::server::Settings;
use crate::units::{Nanos, SECOND, Unit};
use crate::workload::spec::{Elements, KeyGroup, Pick, Traffic, Verb};
use crate::workload::synthetic::TimeVarying;
use crate::{Error, Result};

const MOST_ROWS: f64 = 2e6;
const LONGEST_RUN_SECONDS: f64 = 12.0 * 3600.0;
const USUAL_SAMPLES: f64 = 500.0;
const ROW_BYTES: f64 = 500.0;
/// Compressed or not, a row that names a new key takes about this much at least.
const BYTES_PER_TRACE_ROW: f64 = 10.0;
/// The simulator's memory and time for a field with a TTL. Its hash takes the memory of several.
const BYTES_PER_FIELD: f64 = 130.0;
const FIELDS_PER_HASH: f64 = 8.0;
const STEPS_PER_FIELD: f64 = 10.0;
/// The simulator's memory for a key in the queues or the heap of a policy that no server has.
const BYTES_PER_QUEUED_KEY: f64 = 120.0;
const SECONDS_PER_STEP: f64 = 50e-9;

/// What one run needs, roughly. A trace's keys and requests are not known beforehand.
#[derive(Debug, Clone, Copy)]
pub(super) struct ResourceEstimate {
    /// The most keys held at once, on all nodes.
    keys: f64,
    /// The simulator's memory.
    bytes: f64,
    /// The same, if every row of its trace were another key.
    pub bytes_at_worst: f64,
    /// Requests and cron ticks.
    steps: f64,
    /// Rows of results.
    rows: f64,
}

impl ResourceEstimate {
    pub fn of(point: &Point) -> Self {
        let (setup, run) = (&point.setup, LoadEstimator::new(point));
        let copies = 1 + setup.topology.replicas;
        let nodes = (setup.topology.primaries * copies) as f64;

        let keys = run.peak_keys();
        let highest_hz = point.all_settings().map(Settings::effective_hz).max().unwrap_or(1);
        let samples = setup.duration.zip(setup.sample_every).map(|(all, step)| (all / step) as f64);
        let (fields_held, fields_written) = run.fields_with_ttls(keys);
        let has_policy =
            |is: fn(&str) -> bool| point.all_settings().any(|it| is(&it.maxmemory_policy));
        let queued =
            if has_policy(is_simulated) { BYTES_PER_QUEUED_KEY * copies as f64 } else { 0.0 };
        let uses = if has_policy(|name| name == BELADY) { run.requests() } else { 0.0 };
        let needs = |keys| {
            footprint::bytes(setup, keys, run.indexes(), run.snapshots_held())
                + fields_held * BYTES_PER_FIELD
                + keys * queued
                + uses * size_of::<Use>() as f64
        };
        let trace_bytes = point.recorded.trace_input().and_then(|input| input.size()).unwrap_or(0);
        let traced =
            ((trace_bytes / setup.scale) as f64 / BYTES_PER_TRACE_ROW).min(run.key_limit());
        Self {
            keys: keys * copies as f64,
            bytes: needs(keys),
            bytes_at_worst: needs(keys + traced),
            steps: run.requests()
                + fields_written * STEPS_PER_FIELD
                + run.seconds * highest_hz as f64 * nodes,
            rows: samples.unwrap_or(USUAL_SAMPLES) + setup.groups.len() as f64 + nodes,
        }
    }

    /// Refuses a study of these points that is too large. Gives the memory that is left for runs.
    pub fn admit(points: &[Self], repeats: usize, free_bytes: f64) -> Result<f64> {
        let rows = points.iter().map(|point| point.rows).sum::<f64>() * repeats as f64;
        check_rows(rows)?;
        let room = free_bytes - rows * ROW_BYTES;
        points.iter().try_for_each(|point| point.check(room.max(0.0)))?;
        Ok(room)
    }

    fn check(&self, room: f64) -> Result<()> {
        if self.bytes > room {
            return Err(Error::input(format!(
                "a run would hold about {} keys and need {} of memory, and {} is free; simulate a \
                 sample of the keys with `--scale 1/N`, or lower `count`, the rates or `duration`",
                Unit::Count.show(self.keys),
                Unit::Bytes.show(self.bytes),
                Unit::Bytes.show(room),
            )));
        }
        if self.steps * SECONDS_PER_STEP > LONGEST_RUN_SECONDS {
            return Err(Error::input(format!(
                "a run would take about {} for its {} requests and cron ticks, above the limit of \
                 {}; shorten `duration`, or simulate a sample of the keys with `--scale 1/N`",
                Unit::Seconds.show(self.steps * SECONDS_PER_STEP),
                Unit::Count.show(self.steps),
                Unit::Seconds.show(LONGEST_RUN_SECONDS),
            )));
        }
        Ok(())
    }
}

fn check_rows(rows: f64) -> Result<()> {
    if rows > MOST_ROWS {
        return Err(Error::input(format!(
            "the results would have {} rows, above the limit of {}; raise `sample_every`, \
             shorten `duration` or make fewer runs",
            Unit::Count.show(rows),
            Unit::Count.show(MOST_ROWS),
        )));
    }
    Ok(())
}

/// Stops a run that ends with its trace, if that turns out to reach `time` with too many samples.
pub(super) fn check_samples(setup: &Setup, time: Nanos) -> Result<()> {
    check_rows(setup.sample_every.map_or(0, |step| time / step) as f64)
}

/// Estimates a run's requests and keys from its scenario.
struct LoadEstimator<'a> {
    point: &'a Point,
    seconds: f64,
    /// Each stream, and the commands of it that can be served.
    streams: Vec<(&'a TimeVarying<Traffic>, f64)>,
}

impl<'a> LoadEstimator<'a> {
    fn new(point: &'a Point) -> Self {
        let (setup, workload) = (&point.setup, &point.workload);
        let span = setup.duration.unwrap_or(0) as f64;
        let command_ns = setup.settings.costs.command_ns.max(1) as f64 * setup.scale as f64;
        let capacity = span / command_ns * setup.topology.primaries as f64;
        // Overload cuts a run short only if it reaches every primary.
        let is_uneven = !workload.loads_nodes_evenly();
        let commands =
            |stream: &TimeVarying<Traffic>| match (&stream.initial, stream.initial.clients) {
                (traffic, Some(clients)) => {
                    let rounds = span / traffic.network_time().max(1) as f64;
                    capacity.min(rounds * clients.0 as f64 * traffic.depth() as f64)
                }
                _ if is_uneven => workload.arrivals(stream, 0, setup.started),
                _ => workload.arrivals(stream, 0, setup.started).min(capacity),
            };
        let streams = workload.traffic.iter().map(|stream| (stream, commands(stream))).collect();
        Self { point, seconds: span / SECOND as f64, streams }
    }

    fn group_of(&self, traffic: &Traffic) -> (usize, &'a TimeVarying<KeyGroup>) {
        let id = usize::from(self.point.workload.group_of(traffic));
        (id, &self.point.workload.groups[id])
    }

    fn requests(&self) -> f64 {
        let keys_each = |traffic: &Traffic| {
            let guarded = if traffic.is_guarded() { traffic.follow_ups().count() } else { 0 };
            let after = |verb: Verb| if verb.is_read() { guarded } else { 0 };
            traffic.op.mean(|verb| traffic.keys_of(verb) as f64 * (1 + after(verb)) as f64)
        };
        let traffic = self.streams.iter().map(|(it, commands)| commands * keys_each(&it.initial));
        let jobs = self.point.workload.jobs.iter().filter(|job| job.traffic.op.any(Verb::has_key));
        traffic.chain(jobs.map(|job| self.group_of(&job.traffic).1.initial.size() as f64)).sum()
    }

    /// The most copies of the keys that restarts and failovers need at once.
    fn snapshots_held(&self) -> usize {
        let setup = &self.point.setup;
        let count =
            |is: fn(&Action) -> bool| self.point.actions.iter().filter(|it| is(&it.1)).count();
        let by_rule = 2 * usize::from(self.point.all_settings().any(|it| !it.save.is_empty()));
        let taken = count(|action| matches!(action, Action::Snapshot(_)))
            + usize::from(setup.loaded_from_snapshot)
            + usize::from(self.point.all_settings().any(|it| it.appendonly))
            + by_rule;
        let failovers = count(|action| matches!(action, Action::Failover(_)));
        // The last snapshot is kept while the next is written.
        ((if setup.restarts { taken } else { 0 }) + failovers.min(1)).min(2)
    }

    /// The keys for which the cause of a miss is tracked individually.
    fn indexes(&self) -> f64 {
        let groups = self.point.workload.groups.iter().map(|group| &group.initial);
        let new = self.streams.iter().filter(|(stream, _)| stream.initial.pick == Pick::New);
        let counted =
            groups.filter(|it| it.size() <= Point::MOST_INDEXED).map(|it| self.size_of(it));
        counted.chain(new.map(|(_, commands)| *commands)).sum()
    }

    /// The keys that a group can have in the run, besides new ones.
    fn size_of(&self, group: &KeyGroup) -> f64 {
        group.size_over(self.point.setup.duration.unwrap_or(0)) as f64
    }

    fn peak_keys(&self) -> f64 {
        let workload = &self.point.workload;
        let (mut known, mut new) = (vec![0.0; workload.groups.len()], 0.0);
        for &(stream, commands) in &self.streams {
            let (id, group) = self.group_of(&stream.initial);
            let keys = stream.versions().map(|it| self.keys_held(it, group, commands));
            let is_new = stream.versions().any(|traffic| traffic.pick == Pick::New);
            *if is_new { &mut new } else { &mut known[id] } += keys.fold(0.0, f64::max);
        }
        for job in workload.jobs.iter().filter(|job| job.traffic.op.any(Verb::creates)) {
            known[self.group_of(&job.traffic).0] = f64::INFINITY;
        }
        let absent = workload
            .groups
            .iter()
            .map(|it| self.size_of(&it.initial) - it.initial.preloaded() as f64);
        let added: f64 = absent.zip(known).map(|(absent, known)| known.min(absent)).sum();
        let at_start = self.point.keys_at_start().values().sum::<u64>() as f64;
        (at_start + added + new).min(self.key_limit()).max(at_start)
    }

    /// The most fields that groups with `field_ttl` hold at once, in a run that holds so many
    /// `keys`, and the number that they are written.
    fn fields_with_ttls(&self, keys: f64) -> (f64, f64) {
        let (mut held, mut written) = (0.0, 0.0);
        for (id, group) in self.point.workload.groups.iter().enumerate() {
            let Some(ttl) = &group.initial.field_ttl else { continue };
            let means = group.versions().filter_map(|it| Some(it.elements.as_ref()?.mean()));
            let elements = means.fold(0.0, f64::max);
            let alive = (ttl.most() as f64 / SECOND as f64 / self.seconds).min(1.0);
            let (mut whole, mut added, mut new) = (0.0, 0.0, 0.0);
            for (stream, commands) in self.streams.iter().map(|it| (&it.0.initial, it.1)) {
                if self.group_of(stream).0 == id {
                    let adds = |verb| f64::from(verb == Verb::Add) * stream.batch_of(verb) as f64;
                    let stores = |verb: Verb| {
                        let refills = verb.is_read() && stream.on_miss.any(Verb::creates);
                        f64::from(refills || (verb.creates() && verb != Verb::Add))
                    };
                    added += commands * stream.op.mean(adds);
                    for step in stream.op.steps().iter().chain(&stream.on_hit.0) {
                        match &step.elements {
                            Some(Elements::All) => whole += commands,
                            Some(Elements::Count(count)) => added += commands * count.mean(),
                            None => {}
                        }
                    }
                    whole += commands * stream.op.mean(stores);
                    new += if stream.pick == Pick::New { commands * alive } else { 0.0 };
                }
            }
            let hashes = (group.initial.size() as f64 + new).min(keys);
            held += hashes * (elements + FIELDS_PER_HASH) + added * alive;
            written += whole * elements + added;
        }
        (held, written)
    }

    /// The keys that so many commands of this traffic keep in memory at once.
    fn keys_held(&self, traffic: &Traffic, group: &TimeVarying<KeyGroup>, commands: f64) -> f64 {
        let writes =
            |verb: Verb| verb.creates() || (verb.is_read() && traffic.on_miss.any(Verb::creates));
        let each = traffic.op.mean(|verb| f64::from(writes(verb)) * traffic.keys_of(verb) as f64);
        let each = if traffic.op.steps().is_empty() { each } else { each.min(1.0) };
        let sweeps = self.point.all_settings().all(|settings| settings.expiration != "lazy");
        let shares = group.versions().map(|group| self.share_alive(traffic, group));
        let draws = commands * each * if sweeps { shares.fold(0.0, f64::max) } else { 1.0 };
        match traffic.pick {
            Pick::Zipf(alpha) if traffic.drift.is_none() && group.initial.window.is_none() => {
                distinct(draws, group.initial.size() as f64, alpha)
            }
            _ => draws,
        }
    }

    /// The share of the run that a key stays for, with a margin for the time that it is stale.
    fn share_alive(&self, traffic: &Traffic, group: &KeyGroup) -> f64 {
        const MARGIN: f64 = 1.3;
        let wait = group.jitter.0 + group.expire_at.map_or(0, |alignment| alignment.period);
        let share =
            |ttl: f64| (MARGIN * (ttl + wait as f64) / SECOND as f64 / self.seconds).min(1.0);
        let steps = traffic.op.steps().iter().chain(traffic.follow_ups());
        let own = steps.filter_map(|step| step.ttl.as_ref()).max_by_key(|ttl| ttl.most());
        let Some(ttl) = own.or(traffic.ttl.as_ref()).or(group.ttl.as_ref()) else { return 1.0 };
        let weights = ttl.ranges().iter().map(|(_, weight)| weight);
        let shares = ttl.ranges().iter().map(|(range, weight)| share(*range.end() as f64) * weight);
        shares.sum::<f64>() / weights.sum::<f64>()
    }

    /// The most keys that `maxmemory` and `maxkeys` ever allow.
    fn key_limit(&self) -> f64 {
        let groups = self.point.workload.groups.iter().map(|group| &group.initial);
        let bytes = groups.map(|group| {
            let elements = group.elements.as_ref().map_or(0.0, |elements| elements.mean());
            let value = group.value(group.value_size.mean() as u32, elements as u32);
            key_bytes(&self.point.setup.settings, group.key_size.mean() as u16, value, false)
        });
        let tiny = key_bytes(&self.point.setup.settings, 1, Value::text(0), false);
        let smallest =
            bytes.chain(self.point.recorded.has_trace().then_some(tiny)).min().unwrap_or(1).max(1)
                as f64;
        let limit = |amount: u64| if amount == 0 { f64::INFINITY } else { amount as f64 };
        let limits = self
            .point
            .all_settings()
            .map(|it| limit(it.maxkeys).min(limit(it.maxmemory) / smallest));
        let setup = &self.point.setup;
        limits.fold(0.0, f64::max) * setup.topology.primaries as f64 / setup.scale as f64
    }
}

/// About how many of `count` keys so many `draws` by Zipf's law meet.
fn distinct(draws: f64, count: f64, alpha: f64) -> f64 {
    let firsts = std::iter::successors(Some(1.0_f64), |first| Some((first * 1.1).ceil()));
    let bands = firsts
        .take_while(|&first| first <= count)
        .map(|first| ((first * 1.1).ceil().min(count + 1.0) - first, first.powf(-alpha)));
    let total: f64 = bands.clone().map(|(width, weight)| width * weight).sum();
    bands.map(|(width, weight)| width * -(-draws * weight / total).exp_m1()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Scenario;

    fn keys_with(overrides: &[(&str, &str)]) -> f64 {
        let text = r#"{ "duration": "1000s", "keys": { "a": { "ttl": "10s" } },
            "traffic": { "t": { "op": "set", "rate": 1000, "pick": "new" } } }"#;
        let mut scenario = Scenario::parse("test", text).unwrap();
        overrides.iter().for_each(|(name, value)| scenario.set(name, value).unwrap());
        ResourceEstimate::of(&scenario.points().unwrap()[0]).keys.round()
    }

    #[test]
    fn keys_are_bounded_by_their_ttl_their_count_and_the_limit() {
        assert_eq!(keys_with(&[]), 13_000.0);
        assert_eq!(keys_with(&[("replicas", "1")]), 26_000.0);
        assert_eq!(keys_with(&[("expiration", "lazy")]), 1e6);
        assert_eq!(keys_with(&[("expiration", "lazy"), ("maxkeys", "500")]), 500.0);
        assert_eq!(keys_with(&[("keys.a.count", "70"), ("traffic.t.pick", "uniform")]), 70.0);
    }

    #[test]
    fn uniform_draws_meet_all_but_one_in_e_of_as_many_keys() {
        assert!((distinct(1e6, 1e6, 0.0) - 632_120.0).abs() < 1.0);
    }
}
