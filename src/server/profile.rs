//! The modelled versions. Each is data that picks among a few mechanisms.

use super::{Costs, StringRules, default_costs};

/// How the active cycle chooses the keys that it looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyChoice {
    /// Random draws, with replacement.
    Random,
    /// A sweep in bucket order, which loses its place when the table is resized.
    IndexSweep,
    /// A sweep in SCAN order.
    ScanSweep,
}

/// How keys and values are laid out in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// A table entry, a key string, a value object and a TTL entry.
    Separate,
    /// One object for key, deadline and short value; table entries only for collisions.
    KeyInObject,
    /// One object, held directly by cache-line buckets of seven.
    Bucketed,
}

/// The size classes that allocations are rounded up to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allocator {
    /// The bundled jemalloc, with steps of 8 bytes up to 64.
    Jemalloc,
    /// A distribution's jemalloc, with steps of 16 bytes.
    SystemJemalloc,
    /// glibc's malloc.
    Libc,
}

/// How much rehashing one cron tick does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CronRehash {
    /// The first table that needs it, until the millisecond clock has advanced by two.
    OneTable,
    /// A millisecond, shared by all tables.
    Millisecond,
    /// A hundredth of the tick, shared by all tables.
    ShareOfTick,
}

/// When hash tables grow and shrink. Loads are keys per 1000 places.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TableRules {
    /// The places in one bucket.
    pub bucket_capacity: u64,
    /// The load at which a table shrinks.
    pub shrink_load: u64,
    /// The load at which it shrinks while a child process lives; 0 for never.
    pub shrink_load_with_child: u64,
    /// The load at which it grows while a child process lives.
    pub grow_load_with_child: u64,
    /// The load up to which growth is refused if it would pass `maxmemory`.
    pub refuse_growth_below: u64,
    /// Whether a new size is chosen for twice the keys, rather than for one more.
    pub grows_for_double: bool,
    /// Whether each delete may start a shrink, rather than cron alone.
    pub shrinks_on_delete: bool,
    /// Whether cluster mode keeps a pair of tables for each slot.
    pub per_slot: bool,
    /// The rehashing done by cron.
    pub cron_rehash: CronRehash,
}

/// What a command does with a deadline that has already passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PastDeadline {
    /// SET stores the key, stale from the start.
    pub set_stores: bool,
    /// A SET that removes a live key counts as an expiry.
    pub set_counts_old_key: bool,
    /// A SET or RESTORE that stores nothing counts as an expiry, as does a stale key that RESTORE
    /// replaces.
    pub counts_new_key: bool,
    /// EXPIRE and GETEX count as an expiry.
    pub expire_counts: bool,
}

/// How the bundled jemalloc and active defragmentation behave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeapRules {
    /// The thread's cache of a class holds this many times the regions of a slab.
    pub cache_per_region: u64,
    /// The most that it holds.
    pub largest_cache: u64,
    /// The bytes of activity that each call counts as, where calls and not bytes tidy the cache.
    pub call_counts_as: Option<u64>,
    /// One in so many pages of large values that are written during a snapshot is copied. A child
    /// that drops what it has saved has dropped half of them on average.
    pub large_copies_one_in: u64,
    /// A slab is emptied if it is at most this many thousandths as full as the mean.
    pub defrag_margin: u64,
    /// Whether defragmentation works in short slices on a timer, rather than in cron.
    pub defrag_in_slices: bool,
}

/// The mechanisms of one version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Profile {
    /// The release that it describes.
    pub name: &'static str,
    /// The active cycle's choice of keys.
    pub key_choice: KeyChoice,
    /// The buckets that a round may pass for each key of its quota.
    pub steps_per_key: u64,
    /// Whether a database's turn ends when its cursor comes round, and databases without TTLs
    /// leave their turn to others.
    pub cycle_stops_at_wrap: bool,
    /// The rules of the hash tables.
    pub tables: TableRules,
    /// The memory layout.
    pub layout: Layout,
    /// Whether small lists and sets of strings are packed, and large sets hold members without entries.
    pub compact_sets: bool,
    /// What a cluster's index of keys by slot adds to each key.
    pub slot_index_bytes: u64,
    /// Whether replicas are sent TTLs, which start again on arrival, rather than deadlines.
    pub replicates_ttls: bool,
    /// Whether the replication backlog grows as it is written, rather than being allocated whole.
    pub backlog_grows: bool,
    /// Whether EXISTS counts as an access for LRU and LFU.
    pub exists_touches: bool,
    /// Whether COPY counts a hit or a miss.
    pub copy_counts_as_read: bool,
    /// Whether RENAME keeps the LFU counter.
    pub rename_keeps_frequency: bool,
    /// Commands on strings, and SCAN.
    pub strings: StringRules,
    /// Whether TTLs on hash fields work as in Valkey: only in a table, and found by a sweep alone.
    pub sweeps_fields: bool,
    /// Deadlines in the past.
    pub past_deadline: PastDeadline,
    /// The allocator, and defragmentation.
    pub heap: HeapRules,
    /// The default costs.
    pub costs: Costs,
}

/// Every profile, oldest first.
pub static PROFILES: [&Profile; 8] = [
    &REDIS_5_0,
    &REDIS_6_0,
    &REDIS_6_2,
    &REDIS_7_0,
    &REDIS_7_2,
    &REDIS_7_4,
    &REDIS_8_8,
    &VALKEY_9_1,
];

pub(super) const REDIS_5_0: Profile = Profile {
    name: "redis-5.0",
    strings: StringRules::REDIS_5_0,
    key_choice: KeyChoice::Random,
    steps_per_key: 20,
    cycle_stops_at_wrap: false,
    tables: TableRules {
        bucket_capacity: 1,
        shrink_load: 100,
        shrink_load_with_child: 0,
        grow_load_with_child: 6000,
        refuse_growth_below: 0,
        grows_for_double: true,
        shrinks_on_delete: false,
        per_slot: false,
        cron_rehash: CronRehash::OneTable,
    },
    layout: Layout::Separate,
    compact_sets: false,
    slot_index_bytes: 40,
    replicates_ttls: true,
    backlog_grows: false,
    exists_touches: true,
    copy_counts_as_read: false,
    rename_keeps_frequency: true,
    sweeps_fields: false,
    past_deadline: PastDeadline {
        set_stores: true,
        set_counts_old_key: false,
        counts_new_key: false,
        expire_counts: false,
    },
    heap: HeapRules {
        cache_per_region: 2,
        largest_cache: 200,
        // One class is tidied after 228 calls.
        call_counts_as: Some((64 << 10) / 228),
        large_copies_one_in: 1,
        defrag_margin: 1000,
        defrag_in_slices: false,
    },
    costs: default_costs::REDIS_5_0,
};

pub(super) const REDIS_6_0: Profile = Profile {
    name: "redis-6.0",
    key_choice: KeyChoice::IndexSweep,
    exists_touches: false,
    costs: default_costs::REDIS_6_2,
    ..REDIS_5_0
};

pub(super) const REDIS_6_2: Profile = Profile {
    name: "redis-6.2",
    strings: StringRules::REDIS_6_2,
    tables: TableRules { refuse_growth_below: 1618, grows_for_double: false, ..REDIS_6_0.tables },
    ..REDIS_6_0
};

pub(super) const REDIS_7_0: Profile = Profile {
    name: "redis-7.0",
    strings: StringRules::REDIS_7_0,
    slot_index_bytes: 16,
    replicates_ttls: false,
    backlog_grows: true,
    copy_counts_as_read: true,
    heap: HeapRules { large_copies_one_in: 2, defrag_margin: 1125, ..REDIS_6_2.heap },
    costs: default_costs::REDIS_7_0,
    ..REDIS_6_2
};

pub(super) const REDIS_7_2: Profile = Profile {
    name: "redis-7.2",
    strings: StringRules::REDIS_7_2,
    key_choice: KeyChoice::ScanSweep,
    compact_sets: true,
    rename_keeps_frequency: false,
    heap: HeapRules { call_counts_as: None, ..REDIS_7_0.heap },
    costs: default_costs::REDIS_7_2,
    ..REDIS_7_0
};

pub(super) const REDIS_7_4: Profile = Profile {
    name: "redis-7.4",
    cycle_stops_at_wrap: true,
    slot_index_bytes: 0,
    tables: TableRules {
        shrink_load: 125,
        shrink_load_with_child: 31,
        grow_load_with_child: 4000,
        shrinks_on_delete: true,
        per_slot: true,
        cron_rehash: CronRehash::Millisecond,
        ..REDIS_7_2.tables
    },
    costs: default_costs::REDIS_7_4,
    ..REDIS_7_2
};

pub(super) const REDIS_8_8: Profile = Profile {
    name: "redis-8.8",
    strings: StringRules::REDIS_8_8,
    layout: Layout::KeyInObject,
    past_deadline: PastDeadline {
        set_stores: false,
        set_counts_old_key: true,
        counts_new_key: true,
        expire_counts: false,
    },
    heap: HeapRules {
        cache_per_region: 8,
        largest_cache: 1000,
        defrag_in_slices: true,
        ..REDIS_7_4.heap
    },
    costs: default_costs::REDIS_8_8,
    ..REDIS_7_4
};

pub(super) const VALKEY_9_1: Profile = Profile {
    name: "valkey-9.1",
    strings: StringRules::VALKEY_9_1,
    steps_per_key: 10,
    tables: TableRules {
        bucket_capacity: 7,
        shrink_load: 130,
        shrink_load_with_child: 30,
        grow_load_with_child: 5000,
        refuse_growth_below: 5000,
        cron_rehash: CronRehash::ShareOfTick,
        ..REDIS_7_4.tables
    },
    layout: Layout::Bucketed,
    sweeps_fields: true,
    past_deadline: PastDeadline {
        counts_new_key: false,
        expire_counts: true,
        ..REDIS_8_8.past_deadline
    },
    heap: HeapRules { defrag_in_slices: true, ..REDIS_7_4.heap },
    costs: default_costs::VALKEY_9_1,
    ..REDIS_7_4
};
