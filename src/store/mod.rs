//! The state of one node, and the operations that change several parts of it at once (db.c).
//!
//! The clock, the keyspace, the memory and the counts know nothing of each other. Adding a key
//! takes time, memory and a count, so that is done here. Commands and strategies are built on top.

mod access;
mod bulk;
mod changes;
mod contents;
mod dict_scale;
mod fields;
mod journal;
mod propagated;
mod record;
mod resident;
mod resizing;
mod search;

pub use access::Tracking;
pub(crate) use bulk::Snapshot;
pub(crate) use fields::Address;
pub(crate) use journal::{Change, Edit};
pub(crate) use record::Record;

use std::sync::Arc;

use self::access::LruClock;
use self::contents::ContentsByKey;
use self::fields::VolatileHashes;
use self::resident::LatestAllocations;
use self::resizing::Resizing;
use crate::clock::Clock;
use crate::command::{GroupId, KeyHasher, NextUses};
use crate::keyspace::{Draws, KeySet, Keyspace};
use crate::measure::Levels;
use crate::memory::{ExactGroups, Heap, Memory, Sizer, StrategyBytes};
use crate::random::Random;
use crate::server::{Profile, Settings};
use crate::stats::{GroupMemory, KeyNaming, Stats};
use crate::units::{Nanos, UnixMillis};

/// What a node is told of the run that it is part of.
pub(crate) struct NodeConfig {
    pub started: UnixMillis,
    pub namings: Vec<KeyNaming>,
    pub exact_groups: ExactGroups,
    pub hasher: KeyHasher,
    pub clustered: bool,
    pub dicts_per_slot: bool,
    /// How many nodes the run has, replicas included.
    pub nodes: usize,
    /// Whether it has replicas or is one.
    pub replicated: bool,
    pub has_replicas: bool,
    pub log_notifications: bool,
    /// What the eviction policy of start-up keeps in each key's LRU field.
    pub tracking: Option<Tracking>,
    pub next_uses: Arc<NextUses>,
}

#[derive(Debug)]
pub(crate) struct Store {
    pub clock: Clock,
    pub keyspace: Keyspace,
    contents: ContentsByKey,
    pub volatile_hashes: VolatileHashes,
    pub memory: Memory,
    pub heap: Heap,
    latest_allocations: LatestAllocations,
    /// The number of commands that the heap has been told of.
    commands_in_heap: u64,
    pub stats: Stats,
    pub settings: Settings,
    pub profile: &'static Profile,
    pub random: Random,
    pub lru: LruClock,
    draws: Draws,
    resizing: Resizing,
    /// Changes that replicas have yet to be sent, if there are replicas.
    pub journal: Option<Vec<Change>>,
    /// All changes so far, for the `save` rules (`server.dirty`).
    pub dirty: u64,
    /// The keys, and the parts of big values: what saving and loading take time for.
    pub items: u64,
    /// The keys that levels and `maxkeys` count, by [`KeySet`].
    keys: [u64; 2],
    /// `maxkeys`, or `u64::MAX` for no limit.
    key_limit: u64,
    /// Whether a forked child is alive.
    pub has_child: bool,
    /// When the latest request reached the server.
    pub arrival: Nanos,
    /// Empty unless a policy has asked for them.
    pub next_uses: Arc<NextUses>,
    pub clustered: bool,
}

impl Store {
    pub fn new(settings: &Settings, config: NodeConfig, mut random: Random) -> Self {
        let NodeConfig { started, clustered, .. } = config;
        let by_access = matches!(config.tracking, Some(Tracking::Recency | Tracking::Frequency));
        let sizer = Sizer::new(settings, clustered, by_access);
        let mut store = Self {
            clock: Clock::new(started),
            keyspace: Keyspace::new(&settings.profile().tables, config.dicts_per_slot),
            contents: ContentsByKey::default(),
            volatile_hashes: VolatileHashes::new(settings, clustered),
            resizing: Resizing::new(config.exact_groups.scale),
            memory: Memory::new(sizer, config.exact_groups, clustered, config.replicated),
            heap: Heap::new(settings, config.nodes),
            latest_allocations: Default::default(),
            commands_in_heap: 0,
            stats: Stats::new(&config.namings, config.hasher, started, config.log_notifications),
            settings: settings.clone(),
            profile: settings.profile(),
            lru: LruClock::new(started),
            draws: Draws::new(&mut random),
            random,
            journal: config.has_replicas.then(Vec::new),
            dirty: 0,
            items: 0,
            keys: [0; 2],
            key_limit: u64::MAX,
            has_child: false,
            arrival: 0,
            next_uses: config.next_uses,
            clustered,
        };
        store.memory.update_overhead(settings);
        store
    }

    /// Takes new settings. The limits bind only where they are `enforced`.
    pub fn configure(&mut self, settings: &Settings, enforced: bool) {
        self.settings.clone_from(settings);
        self.memory.update_overhead(settings);
        let limit = |value| if enforced && value > 0 { value } else { u64::MAX };
        (self.memory.limit, self.key_limit) = (limit(settings.maxmemory), limit(settings.maxkeys));
        self.stats.configure(settings, self.journal.is_some());
    }

    /// Counts what the strategies keep for each key as part of that key.
    pub fn set_strategy_bytes(&mut self, bytes: StrategyBytes) {
        if self.memory.shapes.strategy_bytes() != bytes {
            let before = self.bytes_of_keys(GroupMemory::remove);
            self.memory.shapes.set_strategy_bytes(bytes);
            let after = self.bytes_of_keys(GroupMemory::add);
            self.memory.resize(before, after);
            self.recount_stale();
        }
    }

    /// Sums the bytes of all keys, and `count`s each in or out of its group.
    fn bytes_of_keys(&mut self, count: fn(&mut GroupMemory, GroupId, u64, u64)) -> u64 {
        let bytes = self.keyspace.entries(KeySet::AllKeys).map(|(_, entry)| {
            let shape = self.memory.shapes.get(entry.shape);
            let bytes = shape.footprint(entry.has_ttl()).bytes;
            count(&mut self.stats.memory, shape.reported_group, shape.keys.into(), bytes);
            bytes
        });
        bytes.sum()
    }

    /// Reads the wall clock, which turns keys stale, and sees what the background thread has freed.
    #[inline(always)]
    pub fn read_clock(&mut self) {
        self.clock.read_wall();
        self.stats.stale.catch_up(&self.clock, &self.keyspace, &self.memory);
        self.catch_up_with_fields();
        self.memory.collect_freed(self.clock.now());
    }

    pub fn jump_clock(&mut self, millis: i64) {
        self.clock.jump(millis);
        self.recount_stale();
    }

    #[inline(always)]
    pub fn has_excess_keys(&self) -> bool {
        self.keys[0] > self.key_limit
    }

    /// How many more keys `maxkeys` allows, or how many it is exceeded by, if it binds.
    #[inline(always)]
    pub fn keys_left(&self) -> Option<i64> {
        (self.key_limit != u64::MAX)
            .then(|| self.key_limit.min(1 << 48) as i64 - self.keys[0] as i64)
    }

    /// Whether it is above `maxmemory` or `maxkeys`.
    #[inline(always)]
    pub fn is_over_limit(&self) -> bool {
        (self.memory.used() > self.memory.limit) | self.has_excess_keys()
    }

    pub fn levels(&self) -> Levels {
        let resident = self.heap.resident();
        Levels {
            keys: self.keys[0],
            keys_with_ttl: self.keys[1],
            stale_keys: self.stats.stale.total.keys.level(),
            stale_bytes: self.stats.stale.total.bytes.level(),
            used_memory: self.memory.used(),
            data_bytes: self.memory.data(),
            lazyfree_bytes: self.memory.freeing.pending_bytes,
            allocator_active: resident.active,
            used_memory_rss: resident.rss,
            cow_bytes: resident.last_copied,
            pinned_bytes: 0,
        }
    }
}
