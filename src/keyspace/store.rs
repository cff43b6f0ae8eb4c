//! The keyspace itself: its parts, its clocks and its look-ups.

use std::collections::BTreeSet;

use super::clock::Clock;
use super::deadlines::DeadlineIndex;
use super::draw::{Reservoir, Upcoming};
use super::fates::Fates;
use super::lazyfree::FreeingThread;
use super::memory::Weigher;
use super::resizing::Crowding;
use super::shards::Shards;
use super::staleness::Staleness;
use super::usage::Usage;
use super::{Among, Books, Candidate, Change, Entry, KeyId, KeyNaming, Place};
use crate::command::{Key, KeyHasher};
use crate::measure::Levels;
use crate::random::Random;
use crate::server::{Layout, Profile, Settings};
use crate::units::{Nanos, UnixMillis};

/// What a keyspace is told of the run that it is part of.
pub(crate) struct Surroundings {
    pub started: UnixMillis,
    pub namings: Vec<KeyNaming>,
    pub hasher: KeyHasher,
    pub clustered: bool,
    /// Whether it has replicas or is one.
    pub replicated: bool,
    pub has_replicas: bool,
    pub log_notifications: bool,
}

/// One server's keys, with the clocks, settings and randomness that working on them needs.
#[derive(Debug)]
pub struct Keyspace {
    pub(crate) clock: Clock,
    pub(crate) books: Books,
    pub(crate) staleness: Staleness,
    /// Changes that replicas have yet to be sent, if there are replicas.
    pub(crate) journal: Option<Vec<Change>>,
    /// All changes so far, for the `save` rules.
    pub(crate) changes: u64,
    /// Whether a forked child is alive.
    pub(crate) has_child: bool,
    pub(crate) clustered: bool,
    replicated: bool,

    pub(super) settings: Settings,
    pub(super) profile: &'static Profile,
    pub(super) shards: Shards,
    /// The shard and table of each rehash under way.
    pub(super) rehashing: BTreeSet<(usize, usize)>,
    pub(super) next_size_check: usize,
    pub(super) crowding: Crowding,
    /// No live key has an earlier deadline.
    pub(super) next_deadline: UnixMillis,
    pub(super) deadlines: Option<DeadlineIndex>,
    pub(super) usage: Usage,

    pub(super) weigher: Weigher,
    pub(super) used_memory: u64,
    pub(super) memory_limit: u64,
    pub(super) items: u64,
    key_limit: u64,
    memory_peak: u64,
    freeing: FreeingThread,

    pub(super) random: Random,
    pub(super) upcoming: Upcoming,
    pub(super) reservoir: Reservoir,
}

impl Keyspace {
    pub(crate) fn new(settings: &Settings, around: &Surroundings, mut random: Random) -> Self {
        let groups = around.namings.len();
        let staleness = Staleness::new(groups, around.started);
        let fates = Fates::new(&around.namings, around.hasher);
        let mut keyspace = Self {
            clock: Clock::new(around.started),
            books: Books::new(groups, fates, around.log_notifications),
            next_deadline: staleness.earliest(),
            staleness,
            journal: around.has_replicas.then(Vec::new),
            changes: 0,
            has_child: false,
            clustered: around.clustered,
            replicated: around.replicated,
            settings: settings.clone(),
            profile: settings.profile(),
            shards: Shards::new(
                &settings.profile().tables,
                around.clustered && settings.scale == 1,
            ),
            rehashing: BTreeSet::new(),
            next_size_check: 0,
            crowding: Crowding::at_scale(settings.scale),
            deadlines: None,
            usage: Usage::new((around.started / 1000) as u32),
            weigher: Weigher::new(settings, around.clustered),
            used_memory: 0,
            memory_limit: u64::MAX,
            items: 0,
            key_limit: u64::MAX,
            memory_peak: 0,
            freeing: FreeingThread::default(),
            upcoming: Upcoming::new(&mut random),
            random,
            reservoir: Reservoir::new(),
        };
        keyspace.used_memory = keyspace.fixed_memory();
        keyspace
    }

    /// Takes new settings. The limits bind only where they are `enforced`.
    pub(crate) fn configure(&mut self, settings: &Settings, enforced: bool) {
        self.used_memory -= self.fixed_memory();
        self.settings.clone_from(settings);
        self.used_memory += self.fixed_memory();
        let limit = |value| if enforced && value > 0 { value } else { u64::MAX };
        (self.memory_limit, self.key_limit) = (limit(settings.maxmemory), limit(settings.maxkeys));
        self.books.configure(settings, self.journal.is_some());
        self.note_memory();
    }

    /// The memory that is not keys or tables.
    fn fixed_memory(&self) -> u64 {
        let Settings { costs, clients, other_memory, .. } = &self.settings;
        let cluster = if self.clustered { costs.cluster_bytes } else { 0 };
        let backlog = if self.replicated { self.settings.repl_backlog_size } else { 0 };
        costs.empty_server_bytes
            + cluster
            + backlog
            + (clients - 1) * costs.client_bytes
            + other_memory
    }

    /// The server's settings.
    #[inline]
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The server's own random numbers.
    pub fn random(&mut self) -> &mut Random {
        &mut self.random
    }

    /// The monotonic clock.
    #[inline]
    pub fn now(&self) -> Nanos {
        self.clock.now()
    }

    /// Keeps the thread busy for `span`.
    #[inline]
    pub fn spend(&mut self, span: Nanos) {
        self.clock.spend(span);
    }

    /// The wall clock as it was last read, which deadlines are compared with.
    #[inline]
    pub fn wall_clock(&self) -> UnixMillis {
        self.clock.wall()
    }

    /// Reads the wall clock again. It has just been read when a strategy is called.
    #[inline(always)]
    pub fn read_clock(&mut self) {
        self.clock.read_wall();
        if self.next_deadline < self.clock.wall() {
            self.pass_deadlines();
        }
        self.collect_freed();
    }

    /// Takes what the background thread has freed by now out of `used_memory`.
    #[inline]
    pub(crate) fn collect_freed(&mut self) {
        if self.freeing.pending_bytes > 0 {
            self.used_memory -= self.freeing.collect(self.clock.now());
        }
    }

    pub(crate) fn jump_clock(&mut self, millis: i64) {
        self.clock.jump(millis);
        self.recount_staleness();
    }

    /// The databases up to the highest that has held a key.
    #[inline]
    pub fn databases(&self) -> std::ops::Range<usize> {
        self.shards.databases()
    }

    /// The number of keys in a database, stale ones included.
    #[inline]
    pub fn len_of(&self, db: usize, among: Among) -> u64 {
        self.shards.len_of(db, among)
    }

    /// The number of keys in all databases.
    #[inline]
    pub fn len(&self, among: Among) -> u64 {
        self.shards.len(among)
    }

    /// Whether a key that was seen earlier is still `among` those of its database.
    #[inline(always)]
    pub fn contains(&self, key: KeyId, among: Among) -> bool {
        self.find_again(key).is_some_and(|at| among == Among::AllKeys || self.entry(at).has_ttl())
    }

    /// Starts to load what a look-up of `key` will need.
    #[inline(always)]
    pub(crate) fn prefetch(&self, db: u16, key: Key) {
        if let Some(shard) = self.shards.find(db, key) {
            self.shards[shard].keys.prefetch(key.hash);
        }
    }

    /// Finds a key as a command does, which moves on any rehash.
    #[inline(always)]
    pub(crate) fn look_up(&mut self, db: u16, key: Key) -> Option<Place> {
        let shard = self.shards.find(db, key)?;
        let place = self.find_in(shard, key.hash);
        self.operate_on(shard, Among::AllKeys, 1);
        if place.is_some() && self.profile.layout == Layout::Separate {
            self.operate_on(shard, Among::KeysWithTtl, 1);
        }
        place
    }

    /// The same for a key that is known to be absent.
    #[inline(always)]
    pub(crate) fn look_up_in_vain(&mut self, db: u16, key: Key) -> Option<Place> {
        if !self.rehashing.is_empty() {
            self.operate_on(self.shards.find(db, key)?, Among::AllKeys, 1);
        }
        None
    }

    /// Finds a key without any effect.
    pub(crate) fn find(&self, db: u16, key: Key) -> Option<Place> {
        self.find_in(self.shards.find(db, key)?, key.hash)
    }

    #[inline(always)]
    pub(crate) fn find_again(&self, key: KeyId) -> Option<Place> {
        let Place { shard, slot } = key.last_place();
        if self.shards[shard].keys.holds(slot, key.hash) {
            Some(Place { shard, slot })
        } else {
            self.find_in(shard, key.hash)
        }
    }

    #[inline(always)]
    pub(super) fn find_in(&self, shard: usize, hash: u64) -> Option<Place> {
        self.shards[shard].keys.find(hash).map(|slot| Place { shard, slot })
    }

    #[inline]
    pub(crate) fn entry(&self, place: Place) -> &Entry {
        self.shards[place.shard].keys.entry(place.slot)
    }

    #[inline]
    pub(crate) fn candidate(&self, place: Place) -> Candidate {
        Candidate::of(self.entry(place), place)
    }

    /// The keys, and the parts of big values: what saving and loading take time for.
    pub(crate) fn items(&self) -> u64 {
        self.items
    }

    #[inline]
    pub(crate) fn used_memory(&self) -> u64 {
        self.used_memory
    }

    /// The bytes above `maxmemory`.
    #[inline]
    pub(crate) fn excess_memory(&self) -> u64 {
        self.used_memory.saturating_sub(self.memory_limit)
    }

    #[inline]
    pub(crate) fn has_excess_keys(&self) -> bool {
        self.len(Among::AllKeys) > self.key_limit
    }

    #[inline]
    pub(crate) fn is_over_limit(&self) -> bool {
        (self.used_memory > self.memory_limit) | self.has_excess_keys()
    }

    /// Makes room on the host for twice a shard's keys, or for as many as the limits will let in.
    #[cold]
    pub(super) fn grow_host_table(&mut self, shard: usize) {
        let keys = self.len(Among::AllKeys) as f64;
        let by_memory = self.memory_limit.saturating_sub(self.fixed_memory()) as f64
            / (self.used_memory - self.fixed_memory()).max(1) as f64;
        let headroom = by_memory.min(self.key_limit as f64 / keys);
        // A table that eviction will keep full is worth a longer leap.
        let factor = if headroom < 12.0 && self.shards.count() == 1 {
            (1.01 * headroom).max(1.25)
        } else {
            2.0
        };
        self.shards[shard].keys.grow(factor);
    }

    #[inline]
    pub(super) fn note_memory(&mut self) {
        self.memory_peak = self.memory_peak.max(self.used_memory);
    }

    /// The highest `used_memory`, and memory awaiting the background thread, since the last call.
    pub(crate) fn take_memory_peaks(&mut self) -> (u64, u64) {
        let pending_peak =
            std::mem::replace(&mut self.freeing.pending_peak, self.freeing.pending_bytes);
        (std::mem::replace(&mut self.memory_peak, self.used_memory), pending_peak)
    }

    /// Keeps `bytes` in `used_memory` until the background thread has done `work`.
    pub(crate) fn free_in_background(&mut self, bytes: u64, work: Nanos) {
        self.used_memory += bytes;
        self.freeing.hand_over(self.clock.now(), bytes, work);
    }

    /// When the background thread will next free something.
    pub(crate) fn next_background_free(&self) -> Nanos {
        self.freeing.next_done()
    }

    pub(crate) fn levels(&self) -> Levels {
        Levels {
            keys: self.len(Among::AllKeys),
            keys_with_ttl: self.len(Among::KeysWithTtl),
            stale_keys: self.staleness.total.keys.level(),
            stale_bytes: self.staleness.total.bytes.level(),
            used_memory: self.used_memory,
            lazyfree_bytes: self.freeing.pending_bytes,
        }
    }
}
