//! Fills real servers with the keys that exist at time zero, and picks when that is.

use std::time::{Duration, Instant};

use super::clock::{HostClock, unix_millis};
use super::encoder::CommandEncoder;
use super::loader::Loader;
use super::servers::RealServers;
use crate::Result;
use crate::engine::{Setup, StoredKey};
use crate::server::Settings;
use crate::units::{MILLISECOND, Nanos, UnixMillis};

/// About how long it takes to load one key.
pub(super) const TIME_PER_KEY: Nanos = 4000;
const LEAST_WAIT_MS: i64 = 50;
const MINUTE_MS: UnixMillis = 60_000;

/// A guess at how long loading takes.
fn loading_time(keys: &[StoredKey]) -> Nanos {
    const TIME_PER_ELEMENT: Nanos = 1000;
    const TIME_PER_BYTE: Nanos = 3;
    let time = |StoredKey { value, .. }: &StoredKey| {
        let elements = u64::from(value.elements);
        let bytes = elements.max(1) * u64::from(value.size);
        TIME_PER_KEY + elements * TIME_PER_ELEMENT + bytes * TIME_PER_BYTE
    };
    keys.iter().map(time).sum()
}

/// The settings under which keys load whole, and nothing is saved or moved.
pub(super) fn while_loading(settings: &Settings) -> Settings {
    Settings {
        maxmemory: 0,
        save: Vec::new(),
        appendonly: false,
        active_defrag: false,
        ..settings.clone()
    }
}

/// Loads the keys, and gives a clock whose time zero is soon after.
///
/// Deadlines count from time zero, so that must be chosen first. If loading runs past it, it is
/// done again with more time.
pub(super) fn load(
    servers: &mut RealServers,
    encoder: &mut CommandEncoder,
    setup: &Setup,
    keys: &[StoredKey],
) -> Result<HostClock> {
    let has_deadlines = keys.iter().any(|key| key.deadline.is_some());
    let mut allowed = if has_deadlines { time_to_allow(servers, encoder, setup, keys)? } else { 0 };
    loop {
        let (begin, mut zero) = schedule(setup, unix_millis(), allowed);
        std::thread::sleep(Duration::from_millis((begin - unix_millis()).max(0).cast_unsigned()));
        encoder.clock_lead = zero - setup.started;
        store(servers, encoder, setup, keys)?;
        prepare_persistence(servers, setup)?;
        // Loading leaves dirty pages, of buffers and outgrown tables, that the run did not cause.
        servers.nodes.iter_mut().try_for_each(|node| node.connection().run("MEMORY PURGE"))?;
        if !has_deadlines {
            zero = schedule(setup, unix_millis(), LEAST_WAIT_MS).1;
            encoder.clock_lead = zero - setup.started;
        }
        if unix_millis() < zero {
            return Ok(HostClock::new(zero, setup.started));
        }
        allowed = (unix_millis() - begin) * 3 / 2;
        empty(servers, setup)?;
    }
}

/// The milliseconds to leave for loading, found by timing a sample. Loading twice is avoided
/// because it fragments the heap, which slows the server.
fn time_to_allow(
    servers: &mut RealServers,
    encoder: &mut CommandEncoder,
    setup: &Setup,
    keys: &[StoredKey],
) -> Result<i64> {
    const SAMPLED_ONE_IN: usize = 50;
    const MARGIN: f64 = 1.6;
    const AOF_WAIT_MS: i64 = 400;
    let sample: Vec<_> = keys.iter().copied().step_by(SAMPLED_ONE_IN).collect();
    encoder.clock_lead = unix_millis() + 60 * MINUTE_MS - setup.started;
    let began = Instant::now();
    store(servers, encoder, setup, &sample)?;
    let scale = loading_time(keys) as f64 / loading_time(&sample) as f64;
    let storing = (began.elapsed().as_secs_f64() * 1e3 * scale * MARGIN) as i64;
    empty(servers, setup)?;
    let saving = if setup.settings.appendonly { AOF_WAIT_MS + storing / 2 } else { 0 };
    Ok(LEAST_WAIT_MS + storing + saving)
}

fn store(
    servers: &mut RealServers,
    encoder: &CommandEncoder,
    setup: &Setup,
    keys: &[StoredKey],
) -> Result<()> {
    for shard in servers.chosen(None) {
        let own: Vec<_> = keys.iter().filter(|it| servers.shard_of(it.key) == shard).collect();
        let connection = servers.primary(shard).process.connect()?;
        Loader { connection, encoder, setup }.load(&own)?;
        servers.wait_for_replicas(shard)?;
    }
    Ok(())
}

fn empty(servers: &mut RealServers, setup: &Setup) -> Result<()> {
    servers.configure(while_loading(&setup.settings))?;
    servers.chosen(None).try_for_each(|shard| servers.primary(shard).connection().run("FLUSHALL"))
}

/// Whether time zero has to wait for the wall clock's minute.
pub(super) fn needs_minute_alignment(settings: &Settings) -> bool {
    settings.maxmemory_policy.ends_with("lfu") && settings.lfu_decay_time > 0
}

/// When to begin loading, and time zero. LRU stamps tick with the wall clock's seconds and LFU
/// counters decay with its minutes, so these must fall where they do in the simulation.
fn schedule(setup: &Setup, now: UnixMillis, loading: i64) -> (UnixMillis, UnixMillis) {
    let aligned = |time: UnixMillis, period| time + (setup.started - time).rem_euclid(period);
    let policy = &setup.settings.maxmemory_policy;
    if !needs_minute_alignment(&setup.settings) {
        let period = if policy.contains("-lr") { 1000 } else { 1 };
        return (now, aligned(now + loading, period));
    }
    let length = (setup.duration.unwrap_or(Nanos::MAX) / MILLISECOND).cast_signed();
    let fits_in_minute = |from: UnixMillis, span| from % MINUTE_MS + span < MINUTE_MS;
    if !fits_in_minute(setup.started, length) || !fits_in_minute(0, loading + length) {
        let zero = aligned(now + loading, MINUTE_MS);
        return (zero - loading, zero);
    }
    let next_minute = now + MINUTE_MS - now % MINUTE_MS;
    let begin = if fits_in_minute(now, loading + length) { now } else { next_minute };
    (begin, begin + loading)
}

/// Writes the files that a restart may load, and makes the keys so far count for no `save` rule.
fn prepare_persistence(servers: &mut RealServers, setup: &Setup) -> Result<()> {
    let (settings, keeps_snapshot) =
        (&setup.settings, setup.loaded_from_snapshot && setup.restarts);
    servers.configure(Settings { appendonly: settings.appendonly, ..while_loading(settings) })?;
    for node in &mut servers.nodes {
        node.wait_for_field("the AOF to be written", "aof_rewrite_scheduled", "0")?;
        node.wait_for_field("the AOF to be written", "aof_rewrite_in_progress", "0")?;
        if keeps_snapshot || !settings.save.is_empty() {
            node.connection().run("SAVE")?;
            if !keeps_snapshot {
                node.process.remove_snapshot()?;
            }
        }
        node.connection().run("CONFIG RESETSTAT")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::SECOND;

    fn schedule_of(policy: &str, seconds: u64, now: UnixMillis) -> (UnixMillis, UnixMillis) {
        let settings = Settings { maxmemory_policy: policy.to_owned(), ..Settings::default() };
        schedule(&Setup { duration: Some(seconds * SECOND), ..Setup::new(settings) }, now, 2000)
    }

    #[test]
    fn time_zero_keeps_step_with_the_clock_that_the_policy_reads() {
        assert_eq!(schedule_of("noeviction", 30, 45_300), (45_300, 47_300));
        assert_eq!(schedule_of("allkeys-lru", 30, 45_300), (45_300, 48_000));
        assert_eq!(schedule_of("allkeys-lfu", 10, 45_300), (45_300, 47_300));
        assert_eq!(schedule_of("allkeys-lfu", 30, 45_300), (60_000, 62_000));
        assert_eq!(schedule_of("allkeys-lfu", 90, 45_300), (58_000, 60_000));
    }
}
