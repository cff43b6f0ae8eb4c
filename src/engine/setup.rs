//! What a run starts from, and what can be done to its servers from outside.

use std::ops::{Range, RangeInclusive};

use std::sync::Arc;

use crate::command::{GroupId, Key, KeyHasher, NextUses, Value};
use crate::memory::{ExactGroups, ReportedHeap};
use crate::server::Settings;
use crate::stats::KeyNaming;
use crate::store::{NodeConfig, Tracking};
use crate::units::{MILLISECOND, Nanos, UnixMillis};
use crate::values::Saved;

/// Up to this many primaries, each keeps two bits for every key of a synthetic group, to tell the
/// causes of misses. With more, that would outgrow the keys themselves.
pub(super) const MOST_PRIMARIES_WITH_INDEXES: usize = 32;

/// Everything that the engine needs before the first request.
#[derive(Debug, Clone)]
pub struct Setup {
    /// The settings of every node.
    pub settings: Settings,
    /// The nodes.
    pub topology: Topology,
    /// The primary of each slot, counted from 0; none for equal ranges.
    pub slot_owners: Option<Arc<[u16]>>,
    /// Where the primaries differ from `settings`: an entry for each, or none at all.
    pub own_settings: Vec<OwnSettings>,
    /// The key groups, by [`GroupId`]. There is at least one.
    pub groups: Vec<Group>,
    /// The groups of synthetic hashes whose fields have TTLs.
    pub field_ttls: Vec<FieldTtl>,
    /// The seed of the servers' own choices and of key hashes.
    pub seed: u64,
    /// The wall clock at time zero.
    pub started: UnixMillis,
    /// The length of the run; none to run until the last request is served.
    pub duration: Option<Nanos>,
    /// The step between samples; none for a round one that gives some 500.
    pub sample_every: Option<Nanos>,
    /// Instants to sample apart from the series, in rising order.
    pub checkpoints: Vec<Nanos>,
    /// The span that the summary leaves out.
    pub warmup: Nanos,
    /// Simulates one key in this many, and reports full-size figures. Groups that are
    /// [`KeyNaming::Indexed`] must come sampled; the engine samples the others.
    pub scale: u64,
    /// Whether to keep each `expired` and `evicted` event until it is collected.
    pub log_notifications: bool,
    /// Whether a restart may come. If none does, snapshots need not be kept.
    pub restarts: bool,
    /// Whether the keys of time zero are also the last snapshot, as those of a dump are.
    pub loaded_from_snapshot: bool,
    /// How fragmented each primary is at time zero, if that is known.
    pub reported_heaps: Vec<ReportedHeap>,
    /// The requests to come, for a policy that [needs them](super::Strategies::needs_next_uses).
    pub next_uses: Option<Arc<NextUses>>,
}

impl Setup {
    /// The start of a UTC day, for runs that have no date of their own.
    pub const MIDNIGHT: UnixMillis = 1_767_225_600_000;

    /// One server with one group of keys, run until its last request.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            topology: Topology::default(),
            slot_owners: None,
            own_settings: Vec::new(),
            groups: vec![Group { name: "all".to_owned(), naming: KeyNaming::Arbitrary }],
            field_ttls: Vec::new(),
            seed: 1,
            started: Self::MIDNIGHT,
            duration: None,
            sample_every: None,
            checkpoints: Vec::new(),
            warmup: 0,
            scale: 1,
            log_notifications: false,
            restarts: true,
            loaded_from_snapshot: false,
            reported_heaps: Vec::new(),
            next_uses: None,
        }
    }

    /// The settings of a primary and its replicas once all nodes are given `common` ones at `at`.
    pub(super) fn settings_of(&self, primary: usize, common: &Settings, at: Nanos) -> Settings {
        let own = self.own_settings.get(primary).copied().unwrap_or_default();
        let value = |own: Option<OwnSetting>, common| {
            own.filter(|it| at < it.until).map_or(common, |it| it.value.div_ceil(self.scale))
        };
        let room = Some(own.backlog_room.div_ceil(self.scale)).filter(|&bytes| bytes > 0);
        Settings {
            maxmemory: value(own.maxmemory, common.maxmemory),
            other_memory: value(own.other_memory, common.other_memory),
            keeps_backlog: room.is_some(),
            repl_backlog_size: room.unwrap_or(common.repl_backlog_size),
            ..common.clone()
        }
    }

    pub(super) fn node_config(&self, is_primary: bool, tracking: Option<Tracking>) -> NodeConfig {
        let Topology { primaries, replicas, .. } = self.topology;
        let naming = |group: &Group| match group.naming {
            KeyNaming::Indexed if primaries > MOST_PRIMARIES_WITH_INDEXES => KeyNaming::Arbitrary,
            naming => naming,
        };
        let reported_in = |group: &Group| match group.naming {
            KeyNaming::Exact { of } => Some(of),
            _ => None,
        };
        let reported_in: Vec<_> = self.groups.iter().filter_map(reported_in).collect();
        let first = (self.groups.len() - reported_in.len()) as GroupId;
        NodeConfig {
            started: self.started,
            namings: self.groups.iter().map(naming).collect(),
            exact_groups: ExactGroups { first, reported_in, scale: self.scale },
            hasher: self.hasher(),
            clustered: self.topology.is_cluster(),
            // A sample has too few keys in a slot to stand for that slot's dicts.
            dicts_per_slot: self.topology.is_cluster() && self.scale == 1,
            nodes: primaries * (1 + replicas),
            replicated: replicas > 0,
            has_replicas: is_primary && replicas > 0,
            log_notifications: is_primary && self.log_notifications,
            tracking,
            next_uses: self.next_uses.clone().unwrap_or_default(),
        }
    }

    /// The hasher that this run's keys must come from.
    pub fn hasher(&self) -> KeyHasher {
        KeyHasher::new(self.seed, self.topology.is_cluster())
    }
}

/// The settings in which one primary and its replicas differ from the others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct OwnSettings {
    /// Their `maxmemory`.
    pub maxmemory: Option<OwnSetting>,
    /// Their `other-memory`.
    pub other_memory: Option<OwnSetting>,
    /// The bytes that its replication backlog has yet to grow by, in a run without replicas.
    pub backlog_room: u64,
}

/// One of those.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OwnSetting {
    /// In bytes.
    pub value: u64,
    /// The time of the first [`Action::Configure`] that replaces it.
    pub until: Nanos,
}

/// How many servers there are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Topology {
    /// Primaries. More than one make a cluster.
    pub primaries: usize,
    /// Whether even a single primary runs in cluster mode.
    pub cluster_enabled: bool,
    /// Replicas of each primary.
    pub replicas: usize,
    /// How long a primary's change takes to reach its replicas.
    pub replica_lag: Nanos,
}

impl Topology {
    /// Whether keys are spread by slot.
    pub fn is_cluster(self) -> bool {
        self.primaries > 1 || self.cluster_enabled
    }
}

impl Default for Topology {
    fn default() -> Self {
        Self { primaries: 1, cluster_enabled: false, replicas: 0, replica_lag: MILLISECOND }
    }
}

/// Keys that are reported together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Group {
    /// Its name in the results.
    pub name: String,
    /// Where its keys come from.
    pub naming: KeyNaming,
}

/// The TTL that each field of a group's hashes gets when it is written.
#[derive(Debug, Clone, PartialEq)]
pub struct FieldTtl {
    /// The group.
    pub group: GroupId,
    /// Ranges to draw from, with weights of which at least one is positive. One that ends with
    /// [`NEVER`](crate::units::NEVER) gives no TTL.
    pub ranges: Vec<(RangeInclusive<Nanos>, f64)>,
    /// Whether the fields of time zero have the ages of a server that has run for long.
    pub is_steady: bool,
}

/// A key that exists at time zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredKey {
    /// The key.
    pub key: Key,
    /// Its database.
    pub db: u16,
    /// Its value.
    pub value: Value,
    /// Its deadline, which may have passed.
    pub deadline: Option<UnixMillis>,
    /// Seconds since its last access.
    pub idle_seconds: u32,
    /// Its LFU counter, if not that of a new key.
    pub frequency: Option<u8>,
}

/// A key of a dump, with its members.
#[derive(Debug, Clone)]
pub struct SavedKey {
    /// The key, with its value by its mean element.
    pub stored: StoredKey,
    /// Its members and encoding, which give its exact size.
    pub saved: Arc<Saved>,
    /// Whether the members are kept for later commands.
    pub is_kept: bool,
}

/// Something that an operator, or fate, does to the servers.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Gives every node these settings.
    Configure(Box<Settings>),
    /// Moves the wall clock by this many milliseconds.
    JumpClock(i64),
    /// Starts a snapshot on one primary (counted from 0), or on all.
    Snapshot(Option<usize>),
    /// Sends MEMORY PURGE to one primary, or to all.
    Purge(Option<usize>),
    /// Restarts one primary, or all: from the AOF if on, else the last snapshot, else empty.
    Restart(Option<usize>),
    /// One primary, or each, takes the keys of its first replica. Unreplicated changes are lost.
    Failover(Option<usize>),
    /// Moves slots and their keys to a primary.
    Migrate {
        /// The slots; those that it already has stay.
        slots: Range<usize>,
        /// The primary.
        to: usize,
    },
}
