//! Stores keys on one server, in the state that the simulator starts from.

use std::collections::BTreeMap;

use redis::cmd;

use super::connection::Connection;
use super::encoder::CommandEncoder;
use crate::Result;
use crate::command::Ttl;
use crate::engine::{Setup, StoredKey};
use crate::units::UnixMillis;

const KEYS_PER_BATCH: usize = 500;

/// Has a connection of its own, whose buffers leave the server's memory with it.
pub(super) struct Loader<'a> {
    pub connection: Connection,
    pub encoder: &'a CommandEncoder,
    pub setup: &'a Setup,
}

impl Loader<'_> {
    pub fn load(&mut self, keys: &[&StoredKey]) -> Result<()> {
        let mut databases: BTreeMap<u16, Vec<&StoredKey>> = BTreeMap::new();
        keys.iter().for_each(|key| databases.entry(key.db).or_default().push(key));
        for (db, keys) in databases {
            self.connection.select(db);
            for batch in keys.chunks(KEYS_PER_BATCH) {
                batch.iter().try_for_each(|key| self.store(key))?;
                self.restore_access_history(batch)?;
            }
            self.finish_rehash(&keys)?;
        }
        self.connection.run("QUIT")
    }

    /// A key that is already stale gets a deadline just before time zero, so that it survives
    /// loading.
    fn deadline(&self, key: &StoredKey) -> Option<UnixMillis> {
        key.deadline.map(|deadline| deadline.max(self.setup.started - 1))
    }

    fn store(&mut self, key: &StoredKey) -> Result<()> {
        let commands = self.encoder.store(key, self.deadline(key));
        commands?.iter().try_for_each(|command| self.connection.stream(command))
    }

    /// Gives keys their idle time or LFU counter, which only RESTORE can set.
    fn restore_access_history(&mut self, batch: &[&StoredKey]) -> Result<()> {
        let policy = &self.setup.settings.maxmemory_policy;
        let history = |key: &StoredKey| match key.frequency {
            Some(frequency) if policy.ends_with("lfu") => Some(("FREQ", u32::from(frequency))),
            _ => (policy.contains("-lr") && key.idle_seconds > 0)
                .then_some(("IDLETIME", key.idle_seconds)),
        };
        let aged = batch.iter().filter_map(|&key| Some((key, history(key)?)));
        let (unpacked, others): (Vec<_>, _) = aged.partition(|it| self.encoder.is_unpacked(it.0));
        self.restore(others)?;
        if !unpacked.is_empty() {
            self.allow_packing(false);
            self.restore(unpacked)?;
            self.allow_packing(true);
        }
        Ok(())
    }

    /// Says whether RESTORE packs the collections that fit.
    fn allow_packing(&mut self, packs: bool) {
        let settings = &self.setup.settings;
        let limits = [
            ("hash-max-ziplist-entries", settings.hash_packed_entries),
            ("zset-max-ziplist-entries", settings.zset_packed_entries),
            ("set-max-intset-entries", settings.set_integer_entries),
            ("set-max-listpack-entries", settings.set_packed_entries),
        ];
        for (name, limit) in limits.into_iter().filter(|&(_, limit)| limit > 0) {
            self.connection.queue(cmd("CONFIG").arg(("SET", name, if packs { limit } else { 0 })));
        }
    }

    fn restore(&mut self, aged: Vec<(&StoredKey, (&str, u32))>) -> Result<()> {
        if aged.is_empty() {
            return Ok(());
        }
        self.connection.replies::<()>()?;
        let names: Vec<_> = aged.iter().map(|(key, _)| self.encoder.name(key.key)).collect();
        names.iter().for_each(|name| self.connection.queue(cmd("DUMP").arg(name)));
        let payloads = self.connection.replies::<Vec<u8>>()?;
        for (((key, history), name), payload) in aged.into_iter().zip(names).zip(payloads) {
            let deadline = self.deadline(key).map_or(0, |it| it + self.encoder.clock_lead);
            let mut restore = cmd("RESTORE");
            restore.arg(name).arg(deadline).arg(payload).arg(("REPLACE", "ABSTTL")).arg(history);
            self.connection.stream(&restore)?;
        }
        Ok(())
    }

    /// Finishes any rehash: each command on a table moves one more of its buckets.
    fn finish_rehash(&mut self, keys: &[&StoredKey]) -> Result<()> {
        let Some(key) = keys.iter().max_by_key(|key| key.deadline) else { return Ok(()) };
        let name = self.encoder.name(key.key);
        let ttls = [Ttl::Clear, self.deadline(key).map_or(Ttl::Clear, Ttl::At)];
        let commands = ttls.map(|ttl| self.encoder.expire(&name, ttl));
        let mut steps = std::iter::repeat_n(&commands, keys.len().div_ceil(3)).flatten();
        steps.try_for_each(|command| self.connection.stream(command))
    }
}
