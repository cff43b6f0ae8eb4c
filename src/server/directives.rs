//! The settings by name: how each is read and shown, and which releases have it.

use super::forms::{
    Auto, Choice, Count, EVENT_FLAGS, Form, HZ, NAME, SAVE_RULES, SIZE, SPAN, SWITCH,
};
use super::{Allocator, KeyChoice, Releases, Settings, Unmodelled};
use crate::{Error, Result};

/// One setting, as redis.conf or a scenario names it.
#[derive(Debug)]
pub struct Directive {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub about: &'static str,
    /// The releases that have it.
    pub releases: Releases,
    /// Whether real servers have it, or only the simulator.
    pub real: bool,
    /// Whether it can change while the server runs.
    pub changeable: bool,
    read: fn(&mut Settings, &str) -> Result<()>,
    show: fn(&Settings) -> String,
}

impl Directive {
    /// The directive with this name or one of its older spellings, in any letter case.
    pub fn named(name: &str) -> Result<&'static Self> {
        let current =
            name.to_lowercase().replace("slave", "replica").replace("ziplist", "listpack");
        let found = DIRECTIVES.iter().find(|directive| directive.name == current);
        let names = DIRECTIVES.iter().map(|directive| directive.name).chain(["version"]);
        found.ok_or_else(|| match Unmodelled::named(name) {
            Some(Unmodelled { name, changes, .. }) => Error::input(format!(
                "`{name}` is not modelled (on a real server it changes {changes}); leave it out"
            )),
            None => Error::unknown("setting", name, names),
        })
    }

    /// Its value in `settings`, in a form that it reads.
    pub fn show(&self, settings: &Settings) -> String {
        (self.show)(settings)
    }

    pub(super) fn apply(&self, settings: &mut Settings, value: &str) -> Result<()> {
        self.releases.require(settings.version, self.name)?;
        (self.read)(settings, value.trim())
    }

    const fn only(self, releases: Releases) -> Self {
        Self { releases, ..self }
    }

    const fn read_by(self, read: fn(&mut Settings, &str) -> Result<()>) -> Self {
        Self { read, ..self }
    }

    const fn simulated(self) -> Self {
        Self { real: false, ..self }
    }

    const fn at_startup(self) -> Self {
        Self { changeable: false, ..self }
    }
}

/// The directive that keeps a value of some [`Form`] in a field.
macro_rules! directive {
    ($name:literal, $field:ident, $form:expr, $about:literal) => {
        Directive {
            name: $name,
            about: $about,
            releases: Releases::ALL,
            real: true,
            changeable: true,
            read: |settings, text| $form.read(text).map(|value| settings.$field = value),
            show: |settings| $form.show(&settings.$field),
        }
    };
}

const ANY: Count = Count(0..=i32::MAX as u64);
const ENTRIES: Count = Count(0..=i64::MAX as u64);
const PART: Count = Count(1..=99);
const GHOSTS: Count = Count(0..=400);
const SAMPLES: Count = Count(1..=i32::MAX as u64);
const KEY_CHOICES: Choice<KeyChoice> = Choice(&[
    ("random", KeyChoice::Random),
    ("index-sweep", KeyChoice::IndexSweep),
    ("scan-sweep", KeyChoice::ScanSweep),
]);
const ALLOCATORS: Choice<Allocator> = Choice(&[
    ("jemalloc", Allocator::Jemalloc),
    ("system-jemalloc", Allocator::SystemJemalloc),
    ("libc", Allocator::Libc),
]);

fn read_samples(settings: &mut Settings, text: &str) -> Result<()> {
    const CAPPED: Releases = Releases::since_redis(7, 4).and_valkey((8, 0)..(u8::MAX, 0));
    let samples = SAMPLES.read(text)?;
    if samples > 64 && CAPPED.contains(settings.version) {
        return Err(Error::input(format!(
            "{text} is outside the range 1..64 of {}; releases up to 7.2 take more",
            settings.version
        )));
    }
    settings.maxmemory_samples = samples;
    Ok(())
}

/// `default` is what a redis.conf without `save` lines gives. Before 6.2, reading any file cleared
/// the built-in rules.
fn read_save(settings: &mut Settings, text: &str) -> Result<()> {
    let rules = match text {
        "default" if Releases::since_redis(6, 2).contains(settings.version) => {
            "3600 1 300 100 60 10000"
        }
        "default" => "",
        rules => rules,
    };
    SAVE_RULES.read(rules).map(|rules| settings.save = rules)
}

/// Every setting but `version`, which picks the defaults of these.
#[rustfmt::skip]
pub static DIRECTIVES: &[Directive] = &[
    directive!("expiration", expiration, NAME, "The expiration strategy").simulated(),
    directive!("hz", hz, HZ, "Cron ticks per second, clamped to 1..500"),
    directive!("dynamic-hz", dynamic_hz, SWITCH, "Double hz while a tick has over 200 clients")
        .only(Releases::since_redis(5, 0).and_valkey((0, 0)..(8, 1))),
    directive!("clients", clients, Count(1..=1_000_000), "Connected clients, for memory and dynamic-hz")
        .simulated(),
    directive!("active-expire-effort", active_expire_effort, Count(1..=10), "Effort of active expiry")
        .only(Releases::since_redis(6, 0)),
    directive!("activerehashing", active_rehashing, SWITCH, "Let cron help to rehash tables"),
    directive!("databases", databases, Count(1..=65_535), "The number of databases").at_startup(),

    directive!("maxmemory", maxmemory, SIZE, "The memory limit; 0 for none"),
    directive!("maxkeys", maxkeys, Count(0..=u64::MAX), "A limit in keys, enforced like maxmemory; 0 for none")
        .simulated(),
    directive!("maxmemory-policy", maxmemory_policy, NAME, "The eviction policy"),
    directive!("maxmemory-samples", maxmemory_samples, SAMPLES, "Keys drawn for each eviction; at most 64 from 7.4 on")
        .read_by(read_samples),
    directive!("maxmemory-eviction-tenacity", eviction_tenacity, Count(0..=100), "How long eviction may hold up a command")
        .only(Releases::since_redis(6, 2)),
    directive!("lfu-log-factor", lfu_log_factor, ANY, "How slowly the LFU counter rises"),
    directive!("lfu-decay-time", lfu_decay_time, ANY, "Idle minutes that take 1 off the LFU counter"),
    directive!("other-memory", other_memory, SIZE, "Buffers and other memory that counts towards the limit")
        .simulated(),
    directive!("allocator", allocator, ALLOCATORS, "Size classes: jemalloc, system-jemalloc or libc")
        .simulated().at_startup(),

    directive!("lazyfree-lazy-expire", lazyfree_expire, SWITCH, "Free big expired values in the background"),
    directive!("lazyfree-lazy-eviction", lazyfree_eviction, SWITCH, "Free big evicted values in the background"),
    directive!("lazyfree-lazy-server-del", lazyfree_server_del, SWITCH, "Free big overwritten values in the background"),
    directive!("lazyfree-lazy-user-del", lazyfree_user_del, SWITCH, "Make DEL act like UNLINK")
        .only(Releases::since_redis(6, 0)),
    directive!("lazyfree-lazy-user-flush", lazyfree_user_flush, SWITCH, "Make flushes asynchronous")
        .only(Releases::since_redis(6, 2)),

    directive!("hash-max-listpack-entries", hash_packed_entries, ENTRIES, "Most fields in a listpack hash").at_startup(),
    directive!("hash-max-listpack-value", hash_packed_value, SIZE, "Longest item in a listpack hash").at_startup(),
    directive!("set-max-listpack-entries", set_packed_entries, ENTRIES, "Most members in a listpack set")
        .only(Releases::since_redis(7, 2)).at_startup(),
    directive!("set-max-listpack-value", set_packed_value, SIZE, "Longest member in a listpack set")
        .only(Releases::since_redis(7, 2)).at_startup(),
    directive!("set-max-intset-entries", set_integer_entries, ENTRIES, "Most members in an intset").at_startup(),
    directive!("zset-max-listpack-entries", zset_packed_entries, ENTRIES, "Most members in a listpack sorted set").at_startup(),
    directive!("zset-max-listpack-value", zset_packed_value, SIZE, "Longest member in a listpack sorted set").at_startup(),

    directive!("activedefrag", active_defrag, SWITCH, "Move allocations out of sparse slabs; only with the bundled jemalloc"),
    directive!("active-defrag-ignore-bytes", defrag_ignore_bytes, SIZE, "The least waste that starts defragmentation"),
    directive!("active-defrag-threshold-lower", defrag_threshold_lower, Count(0..=1000), "The waste, in percent of used memory, that starts defragmentation"),
    directive!("active-defrag-threshold-upper", defrag_threshold_upper, Count(0..=1000), "The waste that gets the full effort"),
    directive!("active-defrag-cycle-min", defrag_cycle_min, Count(1..=99), "The least percentage of CPU time for defragmentation"),
    directive!("active-defrag-cycle-max", defrag_cycle_max, Count(1..=99), "The most percentage of CPU time for defragmentation"),
    directive!("active-defrag-cycle-us", defrag_cycle_us, Count(0..=100_000), "The microseconds of one slice of defragmentation")
        .only(Releases::since_valkey(8, 1)),
    directive!("active-defrag-max-scan-fields", defrag_max_scan_fields, Count(1..=i64::MAX as u64), "Larger collections are defragmented in steps; sim treats all keys so")
        .only(Releases::since_redis(5, 0)),
    directive!("save", save, SAVE_RULES, "When to bgsave: pairs of seconds and changes, or default")
        .read_by(read_save),
    directive!("appendonly", appendonly, SWITCH, "Keep an append-only file"),
    directive!("replica-ignore-maxmemory", replica_ignore_maxmemory, SWITCH, "Replicas evict nothing themselves")
        .only(Releases::since_redis(5, 0)),
    directive!("repl-backlog-size", repl_backlog_size, SIZE, "The most that the replication backlog holds, wherever there are replicas"),
    directive!("notify-keyspace-events", notify_keyspace_events, EVENT_FLAGS, "Events to publish, such as Ex"),
    directive!("notify-within", notify_within, SPAN, "How late after its expire time a key may go and still count as on time")
        .simulated(),

    directive!("clock-counter-bits", clock_counter_bits, Count(1..=3), "The bits of each key's counter under clock").simulated(),
    directive!("s3-fifo-small-percent", s3_fifo_small_percent, PART, "The small queue's share of the cache").simulated(),
    directive!("s3-fifo-ghost-percent", s3_fifo_ghost_percent, GHOSTS, "The evicted keys that s3-fifo remembers, as a share of the cache").simulated(),
    directive!("s3-fifo-promote-hits", s3_fifo_promote_hits, Count(1..=3), "The hits that move a key to the main queue").simulated(),
    directive!("2q-in-percent", two_q_in_percent, PART, "The share of the cache for new keys").simulated(),
    directive!("2q-out-percent", two_q_out_percent, GHOSTS, "The evicted keys that 2q remembers, as a share of the cache").simulated(),
    directive!("lirs-hir-percent", lirs_hir_percent, PART, "The share of the cache for keys that are seldom used again").simulated(),
    directive!("w-tinylfu-window-percent", w_tinylfu_window_percent, PART, "The share of the cache for new keys").simulated(),
    directive!("w-tinylfu-protected-percent", w_tinylfu_protected_percent, PART, "The share of the rest for keys with a hit").simulated(),

    directive!("cycle-key-choice", cycle_key_choice, KEY_CHOICES, "How a round of active expiry finds keys: random, index-sweep or scan-sweep")
        .simulated(),
    directive!("cycle-keys", cycle_keys, Auto(Count(1..=100_000)), "Keys that a round of active expiry looks at").simulated(),
    directive!("cycle-repeat-percent", cycle_repeat_percent, Auto(Count(0..=100)), "The share of expired keys in a round above which another follows")
        .simulated(),
    directive!("cycle-cpu-percent", cycle_cpu_percent, Auto(Count(1..=100)), "The share of a cron tick that active expiry may take")
        .simulated(),
    directive!("cycle-fast", cycle_fast, SWITCH, "Also run short expiry cycles between ticks, after one ran out of time").simulated(),
    directive!("cycle-fast-when-stale", cycle_fast_when_stale, SWITCH, "Redis 8.10's second fast-cycle trigger; not compared with a real server")
        .simulated(),
];
