//! Fills real servers with the keys that exist at time zero, and picks when that is.

use std::collections::BTreeMap;
use std::time::Duration;

use redis::cmd;

use super::clock::{Clock, unix_millis};
use super::connection::Connection;
use super::fleet::Fleet;
use super::spelling::Speller;
use crate::Result;
use crate::command::Ttl;
use crate::engine::{Setup, StoredKey};
use crate::server::Settings;
use crate::units::{MILLISECOND, Nanos, UnixMillis};

/// About how long it takes to load one key.
pub(super) const TIME_PER_KEY: Nanos = 2500;
const KEYS_PER_BATCH: usize = 500;
const MINUTE_MS: UnixMillis = 60_000;

/// A first guess at how long loading takes.
fn loading_time(keys: &[StoredKey]) -> Nanos {
    let time = |StoredKey { value, .. }: &StoredKey| {
        TIME_PER_KEY
            + u64::from(value.elements) * 500
            + u64::from(value.elements.max(1)) * u64::from(value.size)
    };
    100 * MILLISECOND + keys.iter().map(time).sum::<Nanos>()
}

/// The settings under which keys load whole and nothing is saved.
pub(super) fn while_loading(settings: &Settings) -> Settings {
    Settings { maxmemory: 0, save: Vec::new(), appendonly: false, ..settings.clone() }
}

/// Loads the keys, and gives a clock whose time zero is soon after.
///
/// Deadlines count from time zero, so that must be chosen first. If loading runs past it, it is
/// done again with more time.
pub(super) fn load(
    fleet: &mut Fleet,
    speller: &mut Speller,
    setup: &Setup,
    keys: &[StoredKey],
) -> Result<Clock> {
    let mut allowed = loading_time(keys) * (1 + setup.topology.replicas as u64);
    loop {
        let (begin, zero) = schedule(setup, unix_millis(), (allowed / MILLISECOND).cast_signed());
        std::thread::sleep(Duration::from_millis((begin - unix_millis()).max(0).cast_unsigned()));
        speller.clock_lead = zero - setup.started;
        for shard in 0..fleet.shards.len() {
            let own: Vec<_> = keys.iter().filter(|it| fleet.shard_of(it.key) == shard).collect();
            let connection = fleet.primary(shard).process.connect()?;
            Loader { connection, speller, setup }.load(&own)?;
            fleet.wait_for_replicas(shard)?;
        }
        prepare_persistence(fleet, setup)?;
        let has_deadlines = keys.iter().any(|key| key.deadline.is_some());
        if !has_deadlines {
            let (_, zero) = schedule(setup, unix_millis(), 20);
            speller.clock_lead = zero - setup.started;
            return Ok(Clock::new(zero, setup.started));
        } else if unix_millis() < zero {
            return Ok(Clock::new(zero, setup.started));
        }
        allowed = (unix_millis() - begin).cast_unsigned() * MILLISECOND * 3 / 2;
        fleet.configure(while_loading(&setup.settings))?;
        for shard in 0..fleet.shards.len() {
            fleet.primary(shard).connection().run("FLUSHALL")?;
        }
    }
}

/// Whether time zero has to wait for the wall clock's minute.
pub(super) fn follows_the_minute(settings: &Settings) -> bool {
    settings.maxmemory_policy.ends_with("lfu") && settings.lfu_decay_time > 0
}

/// When to begin loading, and time zero. LRU stamps tick with the wall clock's seconds and LFU
/// counters decay with its minutes, so these must fall where they do in the simulation.
fn schedule(setup: &Setup, now: UnixMillis, loading: i64) -> (UnixMillis, UnixMillis) {
    let in_step = |time: UnixMillis, period| time + (setup.started - time).rem_euclid(period);
    let policy = &setup.settings.maxmemory_policy;
    if !follows_the_minute(&setup.settings) {
        let period = if policy.contains("-lr") { 1000 } else { 1 };
        return (now, in_step(now + loading, period));
    }
    let length = (setup.duration.unwrap_or(Nanos::MAX) / MILLISECOND).cast_signed();
    let fits_in_minute = |from: UnixMillis, span| from % MINUTE_MS + span < MINUTE_MS;
    if !fits_in_minute(setup.started, length) || !fits_in_minute(0, loading + length) {
        let zero = in_step(now + loading, MINUTE_MS);
        return (zero - loading, zero);
    }
    let next_minute = now + MINUTE_MS - now % MINUTE_MS;
    let begin = if fits_in_minute(now, loading + length) { now } else { next_minute };
    (begin, begin + loading)
}

/// Writes the files that a restart may load, and makes the keys so far count for no `save` rule.
fn prepare_persistence(fleet: &mut Fleet, setup: &Setup) -> Result<()> {
    let (settings, keeps_snapshot) =
        (&setup.settings, setup.loaded_from_snapshot && setup.restarts);
    fleet.configure(Settings { appendonly: settings.appendonly, ..while_loading(settings) })?;
    for node in &mut fleet.nodes {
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

/// Has a connection of its own, whose buffers leave the server's memory with it.
struct Loader<'a> {
    connection: Connection,
    speller: &'a Speller,
    setup: &'a Setup,
}

impl Loader<'_> {
    fn load(&mut self, keys: &[&StoredKey]) -> Result<()> {
        let mut databases: BTreeMap<u16, Vec<&StoredKey>> = BTreeMap::new();
        keys.iter().for_each(|key| databases.entry(key.db).or_default().push(key));
        for (db, keys) in databases {
            self.connection.select(db);
            for batch in keys.chunks(KEYS_PER_BATCH) {
                batch.iter().try_for_each(|key| self.store(key))?;
                self.backdate(batch)?;
            }
            self.settle(&keys)?;
        }
        self.connection.run("QUIT")
    }

    /// A key that is stale from the start must last until then.
    fn deadline(&self, key: &StoredKey) -> Option<UnixMillis> {
        key.deadline.map(|deadline| deadline.max(self.setup.started - 1))
    }

    fn store(&mut self, key: &StoredKey) -> Result<()> {
        let commands =
            self.speller.store(&self.speller.name(key.key), key.value, self.deadline(key));
        commands?.iter().try_for_each(|command| self.connection.stream(command))
    }

    /// Gives keys their idle time or LFU counter, which only RESTORE can set.
    fn backdate(&mut self, batch: &[&StoredKey]) -> Result<()> {
        let policy = &self.setup.settings.maxmemory_policy;
        let history = |key: &StoredKey| match key.frequency {
            Some(frequency) if policy.ends_with("lfu") => Some(("FREQ", u32::from(frequency))),
            _ => (policy.contains("-lr") && key.idle_seconds > 0)
                .then_some(("IDLETIME", key.idle_seconds)),
        };
        let aged: Vec<_> = batch.iter().filter_map(|key| Some((key, history(key)?))).collect();
        if aged.is_empty() {
            return Ok(());
        }
        self.connection.replies::<()>()?;
        let names: Vec<_> = aged.iter().map(|(key, _)| self.speller.name(key.key)).collect();
        names.iter().for_each(|name| self.connection.queue(cmd("DUMP").arg(name)));
        let payloads = self.connection.replies::<Vec<u8>>()?;
        for (((key, history), name), payload) in aged.into_iter().zip(names).zip(payloads) {
            let deadline = self.deadline(key).map_or(0, |it| it + self.speller.clock_lead);
            let mut restore = cmd("RESTORE");
            restore.arg(name).arg(deadline).arg(payload).arg(("REPLACE", "ABSTTL")).arg(history);
            self.connection.stream(&restore)?;
        }
        Ok(())
    }

    /// Finishes any rehash: each command on a table moves one more of its buckets.
    fn settle(&mut self, keys: &[&StoredKey]) -> Result<()> {
        let Some(key) = keys.iter().max_by_key(|key| key.deadline) else { return Ok(()) };
        let name = self.speller.name(key.key);
        let ttls = [Ttl::Clear, self.deadline(key).map_or(Ttl::Clear, Ttl::At)];
        let commands = ttls.map(|ttl| self.speller.expire(&name, ttl));
        let mut steps = std::iter::repeat_n(&commands, keys.len().div_ceil(3)).flatten();
        steps.try_for_each(|command| self.connection.stream(command))
    }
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
