//! A strategy's view of its server.

use std::ops::{Deref, DerefMut, Range};

use super::Hooks;
use crate::keyspace::{Cursor, DrawnKeys, KeyId, KeySet, NO_DEADLINE, Place, ScanBatch, ShapeId};
use crate::measure::Count;
use crate::random::Random;
use crate::server::Settings;
use crate::stats::RemovalCause;
use crate::store::{Address, Store};
use crate::units::{Nanos, UnixMillis};

/// A key as it was when a strategy was shown it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Candidate {
    /// The handle to keep.
    pub id: KeyId,
    /// What the strategy last gave to [`Context::set_word`] for this key; at first 0.
    pub word: u64,
    deadline: UnixMillis,
    stamp: u32,
    shape: ShapeId,
}

impl Candidate {
    /// Its deadline, if it had one.
    #[inline(always)]
    pub fn deadline(&self) -> Option<UnixMillis> {
        (self.deadline != NO_DEADLINE).then_some(self.deadline)
    }
}

/// Whose context it is. Each of a server's two strategies has a word of its own in every key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Expiration,
    Eviction,
}

impl Owner {
    /// The count that its time goes to.
    pub fn cpu_time(self) -> Count {
        if self == Self::Expiration { Count::ExpireNanos } else { Count::EvictNanos }
    }
}

/// Lets a strategy read the time and the settings, look at keys, and spend simulated time.
pub struct Context<'a> {
    pub(crate) store: &'a mut Store,
    owner: Owner,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub(crate) fn new(store: &'a mut Store, owner: Owner) -> Self {
        Self { store, owner }
    }

    /// The server's settings.
    #[inline(always)]
    pub fn settings(&self) -> &Settings {
        &self.store.settings
    }

    /// The server's own random numbers.
    pub fn random(&mut self) -> &mut Random {
        &mut self.store.random
    }

    /// The monotonic clock.
    #[inline(always)]
    pub fn now(&self) -> Nanos {
        self.store.clock.now()
    }

    /// The wall clock as it was last read, which deadlines are compared with.
    #[inline(always)]
    pub fn wall_clock(&self) -> UnixMillis {
        self.store.clock.wall()
    }

    /// Reads the wall clock again. It has just been read when a strategy is called.
    #[inline]
    pub fn read_clock(&mut self) {
        self.store.read_clock();
    }

    /// The time on the monotonic clock at which a key with this deadline turns stale.
    #[inline]
    pub fn when_stale(&self, deadline: UnixMillis) -> Nanos {
        self.store.clock.when_past(deadline)
    }

    /// Tells the event loop that the strategy's `next_wake` has come forward to `instant`.
    #[inline]
    pub fn wake_by(&mut self, instant: Nanos) {
        self.store.clock.wake_by(instant);
    }

    /// Keeps the thread busy for `span`.
    #[inline]
    pub fn spend(&mut self, span: Nanos) {
        self.store.clock.spend(span);
    }

    /// The same for work on one key, which a run on a sample of the keys must know.
    #[inline]
    pub fn spend_on(&mut self, key: &Candidate, span: Nanos) {
        let shapes = &self.store.memory.shapes;
        self.store.clock.spend(shapes.share_of(shapes.get(key.shape), span));
    }

    /// The databases up to the highest that has held a key.
    #[inline(always)]
    pub fn databases(&self) -> Range<usize> {
        self.store.keyspace.databases()
    }

    /// The number of keys in a database, stale ones included.
    #[inline(always)]
    pub fn len_of(&self, db: usize, set: KeySet) -> u64 {
        self.store.keyspace.len_of(db, set)
    }

    /// The number of keys in all databases.
    #[inline(always)]
    pub fn len(&self, set: KeySet) -> u64 {
        self.store.keyspace.len(set)
    }

    #[inline(always)]
    pub(crate) fn candidate(&self, place: Place) -> Candidate {
        let entry = self.store.keyspace.entry(place);
        Candidate {
            id: KeyId::new(entry.hash, place),
            word: self.store.keyspace.word(place, self.owner as usize),
            deadline: entry.deadline,
            stamp: entry.stamp,
            shape: entry.shape,
        }
    }

    /// The key as it is now, unless it has gone. This takes no simulated time.
    #[inline(always)]
    pub fn get(&self, id: KeyId) -> Option<Candidate> {
        Some(self.candidate(self.store.keyspace.find_id(id)?))
    }

    /// Whether the key is still there, and in `set`.
    #[inline(always)]
    pub fn contains(&self, id: KeyId, set: KeySet) -> bool {
        let keyspace = &self.store.keyspace;
        let Some(place) = keyspace.find_id(id) else { return false };
        set == KeySet::AllKeys || keyspace.deadline(place) != NO_DEADLINE
    }

    /// Makes a later [`get`](Self::get) quicker for the simulator. It changes no result.
    #[inline(always)]
    pub fn prefetch(&self, id: KeyId) {
        self.store.keyspace.prefetch_id(id);
    }

    /// Keeps 64 bits with the key, for this strategy alone. False if the key has gone.
    #[inline(always)]
    pub fn set_word(&mut self, id: KeyId, word: u64) -> bool {
        let (keyspace, column) = (&mut self.store.keyspace, self.owner as usize);
        keyspace.find_id(id).map(|place| keyspace.set_word(place, column, word)).is_some()
    }

    /// Counts `bytes` in `used_memory` for what the strategy keeps apart from the keys, in place of
    /// what it gave before.
    #[inline(always)]
    pub fn set_state_bytes(&mut self, bytes: u64) {
        self.store.memory.set_state_bytes(self.owner as usize, bytes);
    }

    /// The memory of a key that has just been shown, with its value.
    #[inline]
    pub fn bytes(&self, key: &Candidate) -> u64 {
        self.store.memory.shapes.get(key.shape).footprint(key.deadline().is_some()).bytes
    }

    /// Whole seconds since the key was last used, by the server's LRU clock.
    #[inline(always)]
    pub fn idle_seconds(&self, key: &Candidate) -> u32 {
        self.store.lru.idle_seconds(key.stamp)
    }

    /// The key's LFU counter, after decay.
    #[inline(always)]
    pub fn frequency(&self, key: &Candidate) -> u8 {
        self.store.frequency(key.stamp)
    }

    /// Draws up to `size` neighbouring keys as eviction does (`dictGetSomeKeys`), and spends the
    /// time for it. None if the database has no keys in `set`.
    #[inline(always)]
    pub fn sample(&mut self, db: usize, set: KeySet, size: usize) -> Option<DrawnKeys> {
        self.store.sample(db, set, size)
    }

    /// The next key of a sample.
    #[inline(always)]
    pub fn next_of(&self, sample: &mut DrawnKeys) -> Option<Candidate> {
        Some(self.candidate(sample.next(&self.store.keyspace)?))
    }

    /// Draws one key as the random policies do (`dictGetRandomKey`), and spends the time for it.
    #[inline]
    pub fn draw(&mut self, db: usize, set: KeySet) -> Option<Candidate> {
        self.store.draw(db, set).map(|place| self.candidate(place))
    }

    /// Goes on with `batch` in SCAN order, and spends the time for it. True if it stopped at the
    /// end of the database, which puts the cursor back at the beginning.
    pub fn scan(
        &mut self,
        db: usize,
        set: KeySet,
        cursor: &mut Cursor,
        batch: &mut ScanBatch,
    ) -> bool {
        self.store.scan(db, set, cursor, batch)
    }
}

/// A [`Context`] that can also expire keys.
pub struct ExpiryContext<'a> {
    context: Context<'a>,
    /// The eviction policy, if it needs to hear of removals.
    policy: Option<&'a mut dyn Hooks>,
}

impl<'a> ExpiryContext<'a> {
    #[inline]
    pub(crate) fn new(store: &'a mut Store, policy: Option<&'a mut dyn Hooks>) -> Self {
        Self { context: Context::new(store, Owner::Expiration), policy }
    }

    /// Removes the key if it is still there and is stale, as an active expiry.
    #[inline]
    pub fn expire_if_stale(&mut self, id: KeyId) -> bool {
        let store = &mut *self.context.store;
        let Some(place) = store.keyspace.find_id(id).filter(|&place| store.is_stale(place)) else {
            return false;
        };
        self.remove(place, RemovalCause::ExpiredActively);
        true
    }

    /// Removes up to `limit` of a hash's fields that are due, and gives their number.
    pub(crate) fn expire_fields(&mut self, hash: Address, limit: u64) -> u64 {
        let place = self.store.place_of(hash);
        let (expired, is_gone) = self.store.expire_fields(place, limit);
        if is_gone {
            self.remove(place, RemovalCause::Deleted);
        }
        expired
    }

    #[inline(always)]
    fn remove(&mut self, place: Place, cause: RemovalCause) {
        let mut of_policy = Context::new(self.context.store, Owner::Eviction);
        let (key, lazily) = (of_policy.candidate(place), of_policy.settings().lazyfree_expire);
        of_policy.store.remove(place, cause, lazily);
        if let Some(policy) = &mut self.policy {
            policy.on_remove(&mut of_policy, &key);
        }
    }
}

impl<'a> Deref for ExpiryContext<'a> {
    type Target = Context<'a>;

    #[inline(always)]
    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

impl DerefMut for ExpiryContext<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.context
    }
}
