//! A server's settings, with each version's defaults.

use super::{Allocator, Costs, Directive, KeyChoice, Profile, Releases, Version};
use crate::Result;
use crate::units::{Nanos, SECOND};

/// A `save` rule: take a snapshot when both have been reached since the last one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SaveRule {
    /// Seconds passed.
    pub seconds: u64,
    /// Changes made.
    pub changes: u64,
}

/// Everything that one server is set to. [`DIRECTIVES`](super::DIRECTIVES) describes the fields.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each field is described once, by its directive")]
pub struct Settings {
    pub version: Version,
    pub costs: Costs,
    pub allocator: Allocator,
    pub databases: u64,
    pub clients: u64,
    pub other_memory: u64,
    /// What the latency histograms of commands take already at time zero.
    #[doc(hidden)]
    pub histogram_memory: u64,
    /// How many keys each simulated one stands for. The engine sets it.
    pub scale: u64,

    pub expiration: String,
    pub hz: u64,
    pub dynamic_hz: bool,
    pub active_expire_effort: u64,
    pub active_rehashing: bool,
    pub cycle_key_choice: KeyChoice,
    pub cycle_keys: Option<u64>,
    pub cycle_repeat_percent: Option<u64>,
    pub cycle_cpu_percent: Option<u64>,
    pub cycle_fast: bool,
    pub cycle_fast_when_stale: bool,

    pub maxmemory: u64,
    pub maxkeys: u64,
    pub maxmemory_policy: String,
    pub maxmemory_samples: u64,
    pub eviction_tenacity: u64,
    pub lfu_log_factor: u64,
    pub lfu_decay_time: u64,

    pub clock_counter_bits: u64,
    pub s3_fifo_small_percent: u64,
    pub s3_fifo_ghost_percent: u64,
    pub s3_fifo_promote_hits: u64,
    pub two_q_in_percent: u64,
    pub two_q_out_percent: u64,
    pub lirs_hir_percent: u64,
    pub w_tinylfu_window_percent: u64,
    pub w_tinylfu_protected_percent: u64,

    pub lazyfree_expire: bool,
    pub lazyfree_eviction: bool,
    pub lazyfree_server_del: bool,
    pub lazyfree_user_del: bool,
    pub lazyfree_user_flush: bool,

    pub hash_packed_entries: u64,
    pub hash_packed_value: u64,
    pub set_packed_entries: u64,
    pub set_packed_value: u64,
    pub set_integer_entries: u64,
    pub zset_packed_entries: u64,
    pub zset_packed_value: u64,

    pub active_defrag: bool,
    pub defrag_ignore_bytes: u64,
    pub defrag_threshold_lower: u64,
    pub defrag_threshold_upper: u64,
    pub defrag_cycle_min: u64,
    pub defrag_cycle_max: u64,
    pub defrag_cycle_us: u64,
    pub defrag_max_scan_fields: u64,

    pub save: Vec<SaveRule>,
    pub appendonly: bool,
    pub replica_ignore_maxmemory: bool,
    pub repl_backlog_size: u64,
    /// Whether it keeps a replication backlog even without replicas, as after `redis-cli --rdb`.
    pub keeps_backlog: bool,
    pub notify_keyspace_events: String,
    pub notify_within: Nanos,
}

impl Settings {
    /// The defaults of `version`, except that `save` is off.
    pub fn new(version: Version) -> Self {
        let profile = version.profile();
        let has = |name| Directive::named(name).is_ok_and(|it| it.releases.contains(version));
        let valkey_defaults = Releases::since_valkey(8, 0).contains(version);
        Self {
            version,
            costs: profile.costs,
            allocator: Allocator::Jemalloc,
            databases: 16,
            clients: 1,
            other_memory: 0,
            histogram_memory: 0,
            scale: 1,
            expiration: "combined".to_owned(),
            hz: 10,
            dynamic_hz: has("dynamic-hz"),
            active_expire_effort: 1,
            active_rehashing: true,
            cycle_key_choice: profile.key_choice,
            cycle_keys: None,
            cycle_repeat_percent: None,
            cycle_cpu_percent: None,
            cycle_fast: true,
            cycle_fast_when_stale: Releases::since_redis(8, 10).contains(version),
            maxmemory: 0,
            maxkeys: 0,
            maxmemory_policy: "noeviction".to_owned(),
            maxmemory_samples: 5,
            eviction_tenacity: if has("maxmemory-eviction-tenacity") { 10 } else { 100 },
            lfu_log_factor: 10,
            lfu_decay_time: 1,
            clock_counter_bits: 1,
            s3_fifo_small_percent: 10,
            s3_fifo_ghost_percent: 90,
            s3_fifo_promote_hits: 2,
            two_q_in_percent: 25,
            two_q_out_percent: 50,
            lirs_hir_percent: 1,
            w_tinylfu_window_percent: 1,
            w_tinylfu_protected_percent: 80,
            lazyfree_expire: valkey_defaults,
            lazyfree_eviction: valkey_defaults,
            lazyfree_server_del: valkey_defaults,
            lazyfree_user_del: valkey_defaults,
            lazyfree_user_flush: valkey_defaults,
            hash_packed_entries: 512,
            hash_packed_value: 64,
            set_packed_entries: if profile.compact_sets { 128 } else { 0 },
            set_packed_value: 64,
            set_integer_entries: 512,
            zset_packed_entries: 128,
            zset_packed_value: 64,
            active_defrag: false,
            defrag_ignore_bytes: 100 << 20,
            defrag_threshold_lower: 10,
            defrag_threshold_upper: 100,
            defrag_cycle_min: if has("active-expire-effort") { 1 } else { 5 },
            defrag_cycle_max: if has("active-expire-effort") { 25 } else { 75 },
            defrag_cycle_us: 500,
            defrag_max_scan_fields: 1000,
            save: Vec::new(),
            appendonly: false,
            replica_ignore_maxmemory: true,
            keeps_backlog: false,
            repl_backlog_size: if valkey_defaults { 10 << 20 } else { 1 << 20 },
            notify_keyspace_events: String::new(),
            notify_within: SECOND,
        }
    }

    /// Changes one setting, given as redis.conf would give it. The version cannot be changed.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        Directive::named(name)?.apply(self, value)
    }

    /// The mechanisms of this server's version.
    #[inline]
    pub fn profile(&self) -> &'static Profile {
        self.version.profile()
    }

    /// Whether `maxkeys` is the only limit, so that the sizes of keys play no part.
    #[inline(always)]
    pub fn limits_keys_only(&self) -> bool {
        self.maxmemory == 0 && self.maxkeys > 0
    }

    /// Whether a cluster has an index of hashes with field TTLs for each slot.
    pub(crate) fn expires_fields_by_slot(&self) -> bool {
        super::Releases::since_redis(8, 4).contains(self.version)
    }

    /// The rate of cron ticks, after `dynamic-hz` has raised it for many clients.
    pub fn effective_hz(&self) -> u64 {
        const CLIENTS_PER_TICK: u64 = 200;
        let mut hz = self.hz;
        while self.dynamic_hz && hz < 500 && self.clients / hz > CLIENTS_PER_TICK {
            hz = (hz * 2).min(500);
        }
        hz
    }

    /// How many notifications one event of this class (`x` expired, `e` evicted) publishes.
    pub fn notifications_per_event(&self, class: char) -> u64 {
        let flags = &self.notify_keyspace_events;
        let channels = u64::from(flags.contains('K')) + u64::from(flags.contains('E'));
        if flags.contains([class, 'A']) { channels } else { 0 }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::new(Version::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dynamic_hz_doubles_with_the_clients() {
        let hz_with = |clients| Settings { clients, ..Settings::default() }.effective_hz();
        assert_eq!([2009, 2010, 4020, 9_999_999].map(hz_with), [10, 20, 40, 500]);
    }

    #[test]
    fn a_setting_that_a_version_lacks_names_those_that_have_it() {
        let mut settings = Settings::new("5.0".parse().unwrap());
        let error = settings.set("active-expire-effort", "5").unwrap_err().to_string();
        assert!(error.contains("redis-5.0 has no") && error.contains("redis-6.2"), "{error}");
    }

    #[test]
    fn every_setting_reads_back_what_it_shows() {
        for version in Version::modelled() {
            let defaults = Settings::new(version);
            let mut settings = defaults.clone();
            for directive in
                crate::server::DIRECTIVES.iter().filter(|d| d.releases.contains(version))
            {
                settings.set(directive.name, &directive.show(&defaults)).unwrap();
            }
            assert_eq!(settings, defaults);
        }
    }
}
