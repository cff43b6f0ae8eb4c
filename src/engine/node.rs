//! One server: its state, its strategies and its event loop.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::calls::{BlockedClients, MadeHashes};
use rustc_hash::FxHashMap;

use super::field_ttls::FieldLifetimes;
use super::state::{Defrag, EventLoop, NodeStrategies, Notes, OWNERS, Persistence, Recorder, Role};
use super::{Setup, StoredKey, Strategies};
use crate::command::{Call, Key, Known, Read};
use crate::expiration::StaleAccess;
use crate::keyspace::{Cursor, NO_DEADLINE, deadline_at};
use crate::random::{Purpose, Random};
use crate::server::Settings;
use crate::store::{Change, Record, Store, Tracking};
use crate::strategy::Owner;
use crate::units::{NEVER, Nanos};
use crate::values::Contents;
use crate::{Error, Result};

const CHECKED: &str = "settings are checked before they are applied";

/// The write that follows a read, once the backend has answered.
#[derive(Debug, Clone, Copy)]
pub(super) struct Refill {
    pub db: u16,
    pub key: Key,
    pub read: Read,
}

/// The latest command, whose further keys may follow.
#[derive(Debug, Clone, Copy)]
pub(super) struct Running {
    /// [`NEVER`] if it was not served.
    pub began: Nanos,
    /// The time that it has held the thread for.
    pub work: Nanos,
    /// What has been recorded as its latency; [`NEVER`] if another node has recorded that.
    pub latency: Nanos,
}

impl Running {
    pub const NONE: Self = Self { began: NEVER, work: 0, latency: NEVER };
}

pub(super) struct Node {
    pub store: Store,
    pub role: Role,
    pub strategies: NodeStrategies,
    pub stale_access: StaleAccess,
    pub event_loop: EventLoop,
    pub recorder: Recorder,
    pub persistence: Persistence,
    pub defrag: Defrag,
    /// Whether the latest command found memory full and nothing to evict.
    pub out_of_memory: bool,
    /// Whether it has been refused for that reason, which ends a script.
    pub is_refused: bool,
    pub running: Running,
    /// The hashes of keys whose latest guarded request was sent. A client's commands follow each
    /// other closely, so a few cells chosen by hash are enough.
    pub passed_guards: Box<[u64; 1024]>,
    /// By group.
    pub field_lifetimes: Vec<Option<FieldLifetimes>>,
    /// The calls that the current requests refer to.
    pub calls: Option<Arc<[Call]>>,
    pub blocked: BlockedClients,
    pub made_hashes: MadeHashes,
    /// Where each SCAN has got to, by its database and a hash of its filters.
    pub scan_cursors: FxHashMap<(u16, u64), Cursor>,
    /// The names of keys with a TTL, once a SCAN has had a pattern.
    pub key_names: Notes<Box<[u8]>>,
    pub known_strings: Notes<Known>,
    /// Writes that wait for the backend, by arrival and then in the order asked for.
    pub refills: BTreeMap<(Nanos, u64), Refill>,
    pub refills_asked: u64,
    /// A replica's changes from its primary, each stamped with its arrival.
    pub inbox: VecDeque<Change>,
}

impl Node {
    /// The `index`th node of a run.
    pub fn new(setup: &Setup, strategies: &Strategies, role: Role, index: usize) -> Result<Self> {
        let settings = &setup.settings;
        let (expiration, eviction) =
            (strategies.expiration(settings)?, strategies.eviction(settings)?);
        if eviction.needs_next_uses() && setup.next_uses.is_none() {
            let policy = &settings.maxmemory_policy;
            return Err(Error::input(format!(
                "`{policy}` needs the requests to come, in `next_uses`"
            )));
        }
        let config = setup.node_config(role == Role::Primary, eviction.tracking());
        Ok(Self {
            store: Store::new(settings, config, Random::new(setup.seed, Purpose::Server, index)),
            role,
            strategies: NodeStrategies::new(expiration, eviction),
            stale_access: StaleAccess::Expire,
            event_loop: EventLoop::new(&setup.settings),
            recorder: Recorder::new(setup, role),
            persistence: Persistence::new(setup.restarts),
            defrag: Defrag::default(),
            out_of_memory: false,
            is_refused: false,
            running: Running::NONE,
            passed_guards: Box::new([u64::MAX; 1024]),
            field_lifetimes: FieldLifetimes::of(setup),
            calls: None,
            blocked: BlockedClients::default(),
            made_hashes: MadeHashes::default(),
            scan_cursors: FxHashMap::default(),
            key_names: Notes::default(),
            known_strings: Notes::default(),
            refills: BTreeMap::new(),
            refills_asked: 0,
            inbox: VecDeque::new(),
        })
    }

    /// Stores a key that exists at time zero.
    #[inline]
    pub fn load(&mut self, stored: &StoredKey) {
        if self.has_field_ttls(stored.key) && !stored.value.kind.is_measured() {
            return self.load_with_field_ttls(stored);
        }
        let stamp = self.store.lru.stamp_for(stored.idle_seconds, stored.frequency);
        let deadline = stored.deadline.map_or(NO_DEADLINE, deadline_at);
        self.store
            .preload(stored.db, Record { key: stored.key, value: stored.value, deadline, stamp });
    }

    /// The same, with its contents if they are kept. Of two keys with one name the first stays.
    pub fn load_with(&mut self, stored: &StoredKey, contents: Option<Arc<Contents>>) {
        let find = |node: &Self| node.store.keyspace.find(stored.db, stored.key);
        let contents = contents.filter(|_| find(self).is_none());
        self.load(stored);
        if contents.is_some()
            && let Some(place) = find(self)
        {
            self.store.set_contents(place, contents);
        }
    }

    pub fn stored(&self, db: u16, key: Key) -> Option<StoredKey> {
        let record = self.store.record(self.store.keyspace.find(db, key)?);
        Some(StoredKey {
            key: record.key,
            db,
            value: record.value,
            deadline: Some(record.deadline).filter(|&deadline| deadline != NO_DEADLINE),
            idle_seconds: self.store.lru.idle_seconds(record.stamp),
            frequency: Some(self.store.frequency(record.stamp)),
        })
    }

    /// Starts to serve, once the keys of time zero have been loaded.
    pub fn start(&mut self, settings: &Settings) {
        self.store.settle_dicts(None);
        self.configure(settings, &OWNERS);
    }

    /// CONFIG SET, which evicts at once if the limit has come down.
    pub fn reconfigure(&mut self, settings: &Settings, strategies: &Strategies) {
        let mut replaced = Vec::new();
        if settings.expiration != self.store.settings.expiration {
            self.strategies.expiration = strategies.expiration(settings).expect(CHECKED);
            self.store.memory.set_state_bytes(Owner::Expiration as usize, 0);
            replaced.push(Owner::Expiration);
        }
        // A policy's state is in keys or in bytes, so it starts afresh if that changes.
        let old = &self.store.settings;
        if settings.maxmemory_policy != old.maxmemory_policy
            || (self.strategies.eviction.hooks().is_some()
                && settings.limits_keys_only() != old.limits_keys_only())
        {
            self.replace_policy(settings, strategies);
            replaced.push(Owner::Eviction);
        }
        let limits = |settings: &Settings| (settings.maxmemory, settings.maxkeys);
        let limits_changed = limits(settings) != limits(&self.store.settings);
        self.configure(settings, &replaced);
        if limits_changed && self.store.is_over_limit() {
            self.keep_evicting();
        }
    }

    /// Resets the eviction policy and the SCAN cursors. The expire cursor is kept: a new process
    /// hashes keys anew, so it does not start among those just swept either.
    pub fn reset_after_restart(&mut self, strategies: &Strategies) {
        self.replace_policy(&self.store.settings.clone(), strategies);
        self.show_keys_to(Owner::Eviction);
        self.blocked = BlockedClients::default();
        self.scan_cursors.clear();
    }

    fn replace_policy(&mut self, settings: &Settings, strategies: &Strategies) {
        self.strategies.eviction = strategies.eviction(settings).expect(CHECKED);
        self.store.memory.set_state_bytes(Owner::Eviction as usize, 0);
    }

    /// Applies settings, and shows the keys to the strategies that are `new`.
    fn configure(&mut self, settings: &Settings, new: &[Owner]) {
        let is_primary = self.role == Role::Primary;
        self.store.configure(settings, is_primary || !settings.replica_ignore_maxmemory);
        self.store.lru.tracking = self.strategies.eviction.tracking().unwrap_or(Tracking::Recency);
        self.store.set_strategy_bytes(self.strategies.update_needs(&settings.costs));
        new.iter().for_each(|&owner| self.show_keys_to(owner));
        self.stale_access =
            if is_primary { self.strategies.expiration.stale_access() } else { StaleAccess::Hide };
        self.made_hashes = MadeHashes::default();
        self.store.clock.set_alarm(0);
    }
}
