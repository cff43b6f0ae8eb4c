//! The keyspace itself: its parts, its settings and its clocks.

use std::collections::BTreeSet;

use super::clock::Clock;
use super::deadlines::DeadlineIndex;
use super::draw::{Reservoir, Upcoming};
use super::exact_keys::ExactKeys;
use super::fates::Fates;
use super::lazyfree::FreeingThread;
use super::memory::{Backlog, CommandSet, Weigher};
use super::resizing::Crowding;
use super::shards::Shards;
use super::staleness::Staleness;
use super::usage::Usage;
use super::{Among, Books, Change, KeyNaming};
use crate::command::KeyHasher;
use crate::measure::{Counts, Levels};
use crate::random::Random;
use crate::server::{Profile, Settings};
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
    pub(super) replicated: bool,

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

    pub(super) exact: ExactKeys,
    /// The exact keys that do not count, by [`Among`].
    pub(super) uncounted: [u64; 2],
    /// For each group of exact keys, the counts that are too small to report yet.
    pub(super) unreported: Vec<Counts>,

    pub(super) weigher: Weigher,
    pub(super) used_memory: u64,
    pub(super) backlog: Backlog,
    pub(super) commands_run: CommandSet,
    pub(super) memory_limit: u64,
    pub(super) items: u64,
    pub(super) key_limit: u64,
    pub(super) memory_peak: u64,
    pub(super) freeing: FreeingThread,

    pub(super) random: Random,
    pub(super) upcoming: Upcoming,
    pub(super) reservoir: Reservoir,
}

impl Keyspace {
    pub(crate) fn new(settings: &Settings, around: &Surroundings, mut random: Random) -> Self {
        let groups = around.namings.len();
        let exact = ExactKeys::new(&around.namings, settings.scale);
        let staleness = Staleness::new(groups, exact.clone(), around.started);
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
            exact,
            uncounted: [0; 2],
            unreported: Vec::new(),
            weigher: Weigher::new(settings, around.clustered),
            used_memory: 0,
            backlog: Backlog::default(),
            commands_run: CommandSet::default(),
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

    pub(crate) fn jump_clock(&mut self, millis: i64) {
        self.clock.jump(millis);
        self.recount_staleness();
    }

    /// The keys, and the parts of big values: what saving and loading take time for.
    pub(crate) fn items(&self) -> u64 {
        self.items
    }

    pub(crate) fn levels(&self) -> Levels {
        Levels {
            keys: self.counted_len(Among::AllKeys),
            keys_with_ttl: self.counted_len(Among::KeysWithTtl),
            stale_keys: self.staleness.total.keys.level(),
            stale_bytes: self.staleness.total.bytes.level(),
            used_memory: self.used_memory,
            lazyfree_bytes: self.freeing.pending_bytes,
        }
    }
}
