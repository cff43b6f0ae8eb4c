//! A primary and its replicas. Replicas expire nothing themselves: they hide stale keys from
//! reads, and wait for the primary's DEL.

use super::node::Node;
use super::state::Role;
use super::{Setup, Strategies};
use crate::Result;
use crate::command::{Framing, Reply, Request};
use crate::stats::RemovalCause;
use crate::store::{Change, Edit};
use crate::units::{MILLISECOND, Nanos, UnixMillis};

/// How one request went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Served {
    /// The answer.
    pub reply: Reply,
    /// When its server was free again.
    pub done_at: Nanos,
}

/// Nodes are roles, not processes: after a failover the primary is still the one named so.
pub(super) struct ReplicaSet {
    pub primary: Node,
    pub replicas: Vec<Node>,
    lag: Nanos,
    last_reader: usize,
    /// The number of the last command that reached it.
    last_command: u64,
}

impl ReplicaSet {
    pub fn new(setup: &Setup, strategies: &Strategies, index: usize) -> Result<Self> {
        let replica = |nth| {
            Node::new(setup, strategies, Role::Replica, nth * setup.topology.primaries + index)
        };
        Ok(Self {
            primary: Node::new(setup, strategies, Role::Primary, index)?,
            replicas: (1..=setup.topology.replicas).map(replica).collect::<Result<_>>()?,
            lag: setup.topology.replica_lag,
            last_reader: 0,
            last_command: 0,
        })
    }

    pub fn nodes(&mut self) -> impl Iterator<Item = &mut Node> {
        std::iter::once(&mut self.primary).chain(&mut self.replicas)
    }

    /// Serves a request of the `command`th command. A cluster's client splits a command whose keys
    /// are on several nodes, so its first request here need not be the command's first.
    #[inline]
    pub fn execute(&mut self, request: &Request, command: u64) -> Served {
        let is_first_here = std::mem::replace(&mut self.last_command, command) != command;
        let at_replica = request.to_replica && !self.replicas.is_empty();
        if is_first_here && !self.replicas.is_empty() {
            self.advance_replicas(request.at, request.to_replica);
            self.last_reader = (self.last_reader + usize::from(at_replica)) % self.replicas.len();
        }
        let node =
            if at_replica { &mut self.replicas[self.last_reader] } else { &mut self.primary };
        let is_split = is_first_here && request.framing == Framing::SameCommand;
        let reply = if is_split { node.execute_part(request) } else { node.execute(request) };
        let served = Served { reply, done_at: node.store.clock.now().max(request.at) };
        while at_replica
            && let Some(((arrival, _), refill)) =
                self.replicas[self.last_reader].refills.pop_first()
        {
            self.primary.defer(arrival, refill);
        }
        served
    }

    /// Lets the replicas follow: up to the request itself if one of them is to serve it, and
    /// otherwise only often enough to keep the journal short.
    fn advance_replicas(&mut self, at: Nanos, exactly: bool) {
        const LONGEST_JOURNAL: usize = 1024;
        if exactly
            || self.primary.store.journal.as_ref().is_some_and(|it| it.len() > LONGEST_JOURNAL)
        {
            self.advance(at);
        }
    }

    pub fn advance(&mut self, at: Nanos) {
        self.primary.advance(at);
        let Some(journal) = &mut self.primary.store.journal else { return };
        for replica in &mut self.replicas {
            let restarts_ttls = replica.store.profile.replicates_ttls;
            let shift = if restarts_ttls { (self.lag / MILLISECOND) as UnixMillis } else { 0 };
            replica.inbox.extend(journal.iter().map(|change| Change {
                at: change.at + self.lag,
                record: change.record.postponed(shift),
                ..*change
            }));
            if !replica.advance(at) {
                replica.inbox.clear();
            }
        }
        journal.clear();
    }

    /// The first replica takes over with the keys, stale ones and access times that it has.
    /// Changes that had not reached it are lost.
    pub fn fail_over(&mut self) {
        let Some(successor) = self.replicas.first() else { return };
        let mut snapshot = successor.store.snapshot();
        snapshot.add_contents_from(&self.primary.store);
        self.primary.load_snapshot(&snapshot, Some);
        self.primary.strategies.expiration.take_over();
        self.primary.store.journal = Some(Vec::new());
        self.replicas.iter_mut().for_each(|replica| replica.inbox.clear());
    }
}

impl Node {
    /// Applies the next change from the primary, to which stale keys are as good as live ones.
    pub(super) fn follow_primary(&mut self) {
        const PREFETCH_AHEAD: usize = 8;
        if let Some(later) = self.inbox.get(PREFETCH_AHEAD) {
            self.store.keyspace.prefetch(later.db, later.record.key);
        }
        let Some(Change { db, record, edit, offset, .. }) = self.inbox.pop_front() else { return };
        if self.store.is_over_limit() {
            self.perform_evictions();
        }
        let began = self.store.clock.now();
        self.store.clock.spend(self.store.settings.costs.command_ns);
        self.store.memory.write_backlog_up_to(offset, &self.store.settings);
        match (edit, self.store.look_up(db, record.key)) {
            (Edit::Store, Some(place)) => {
                self.touch(place);
                self.update(place, record.value, record.deadline);
            }
            (Edit::Store, None) => _ = self.insert(db, record.key, record.value, record.deadline),
            (Edit::Remove { lazily }, Some(place)) => {
                self.remove(place, RemovalCause::Deleted, lazily)
            }
            (Edit::Remove { .. }, None) => {}
        }
        self.store.charge_share(record.key.group, began);
    }
}
