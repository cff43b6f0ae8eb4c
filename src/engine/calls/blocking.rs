//! Clients that wait for a key (blocked.c).
//!
//! A capture shows a blocking command once, when it is sent. Its call is kept, and is run again when
//! one of its keys is ready, until it is served, its time is up or its client sends another call.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use super::Invocation;
use crate::command::{Call, Key, Kind, float};
use crate::engine::node::Node;
use crate::keyspace::Place;
use crate::units::{NEVER, Nanos, SECOND};

/// A database and a key's hash.
type Address = (u16, u64);

struct Waiter {
    db: u16,
    call: Call,
    /// The keys that it waits for, and the type that they must have.
    keys: Vec<Key>,
    kind: Kind,
    deadline: Nanos,
    /// Clients are served in the order in which they blocked.
    turn: u64,
}

#[derive(Default)]
pub(in crate::engine) struct BlockedClients {
    by_client: FxHashMap<u64, Waiter>,
    /// Each key's turns and clients.
    by_key: BTreeSet<(Address, u64, u64)>,
    by_deadline: BTreeSet<(Nanos, u64)>,
    turns: u64,
    /// The keys that may now serve a client, and since when.
    ready: VecDeque<(u16, Key, Nanos)>,
    /// The key and deadline of the call that is being run again.
    retry: Option<(Key, Nanos)>,
}

impl BlockedClients {
    fn add(&mut self, waiter: Waiter) {
        let client = waiter.call.client;
        self.by_key
            .extend(waiter.keys.iter().map(|it| ((waiter.db, it.hash), waiter.turn, client)));
        self.by_deadline.insert((waiter.deadline, client));
        self.by_client.insert(client, waiter);
    }

    fn remove(&mut self, client: u64) -> Option<Waiter> {
        let waiter = self.by_client.remove(&client)?;
        for key in &waiter.keys {
            self.by_key.remove(&((waiter.db, key.hash), waiter.turn, client));
        }
        self.by_deadline.remove(&(waiter.deadline, client));
        Some(waiter)
    }

    fn time_out(&mut self, now: Nanos) {
        while let Some(&(_, client)) = self.by_deadline.first().filter(|it| it.0 < now) {
            self.remove(client);
        }
    }

    /// The first turn from `turn` on that waits for a key, and its client.
    fn next_on(&self, address: Address, turn: u64) -> Option<(u64, u64)> {
        let next = self.by_key.range((address, turn, 0)..).next();
        next.filter(|it| it.0 == address).map(|it| (it.1, it.2))
    }
}

/// A time-out in seconds, where 0 is none. None if a server would refuse it.
pub(super) fn timeout_in_seconds(word: &[u8]) -> Option<Nanos> {
    let seconds = float(word).filter(|&seconds| seconds >= 0.0 && seconds.is_finite())?;
    Some((seconds * SECOND as f64).ceil() as Nanos)
}

impl Node {
    /// Looks `keys` up for writing, and gives the first that exists. If none does, the client blocks.
    pub(super) fn find_or_block(
        &mut self,
        it: &Invocation,
        keys: &[Key],
        kind: Kind,
        timeout: Nanos,
    ) -> Option<Place> {
        if let Some(key) = self.ready_key() {
            return self.find_for_write(it.db, key);
        }
        let place = keys.iter().find_map(|&key| self.find_for_write(it.db, key));
        if place.is_none() {
            self.block(it, keys, kind, timeout);
        }
        place
    }

    /// Runs the call again when one of `keys` is ready and of this kind. A `timeout` of 0 is none.
    pub(super) fn block(&mut self, it: &Invocation, keys: &[Key], kind: Kind, timeout: Nanos) {
        if it.call.is_nested {
            return;
        }
        let (blocked, now) = (&mut self.blocked, self.store.clock.now());
        let deadline = match blocked.retry {
            Some((_, deadline)) => deadline,
            None if timeout == 0 => NEVER,
            None => now.saturating_add(timeout),
        };
        let (call, keys, turn) = (it.call.clone(), keys.to_vec(), blocked.turns);
        blocked.turns += 1;
        blocked.add(Waiter { db: it.db, call, keys, kind, deadline, turn });
    }

    /// The key that the current call has waited for, if it is being run again.
    pub(super) fn ready_key(&self) -> Option<Key> {
        self.blocked.retry.map(|(key, _)| key)
    }

    /// Notes that a key has been created, or that a stream has grown.
    #[inline(never)]
    pub(in crate::engine) fn signal_key_as_ready(&mut self, db: u16, key: Key) {
        if self.blocked.next_on((db, key.hash), 0).is_some() {
            self.blocked.ready.push_back((db, key, self.store.clock.now()));
        }
    }

    /// A client that sends a command no longer waits.
    pub(super) fn unblock(&mut self, client: u64) {
        if !self.blocked.by_client.is_empty() {
            self.serve_blocked_clients();
            self.blocked.remove(client);
            self.blocked.time_out(self.store.clock.now());
        }
    }

    /// `handleClientsBlockedOnKeys`. It must not be called inside a script or transaction.
    pub(in crate::engine) fn serve_blocked_clients(&mut self) {
        while let Some((db, key, since)) = self.blocked.ready.pop_front() {
            self.blocked.time_out(since);
            // A client that blocks again takes a later turn, and so is run once.
            let (mut from, end) = (0, self.blocked.turns);
            while let Some((turn, client)) =
                self.blocked.next_on((db, key.hash), from).filter(|it| it.0 < end)
                && let Some(place) = self.store.keyspace.find(db, key)
            {
                from = turn + 1;
                if self.store.value(place).kind.same_type(self.blocked.by_client[&client].kind)
                    && let Some(waiter) = self.blocked.remove(client)
                {
                    self.blocked.retry = Some((key, waiter.deadline));
                    self.run_handler(db, key, &waiter.call);
                    self.blocked.retry = None;
                }
            }
        }
    }
}
