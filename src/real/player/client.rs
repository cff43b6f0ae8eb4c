//! Sends requests to the nodes that own their keys, and acts on the replies as an application would.

use std::collections::{BTreeMap, HashMap};

use redis::{Cmd, Value};

use super::blocked::{Blocked, Waiter};
use super::key_tracker::{DbAndHash, FOREVER, KeyTracker, key_id};
use crate::command::{Call, Command, Effect, OnHit, Read, Reply, Request, Ttl};
use crate::real::clock::HostClock;
use crate::real::connection::refusal;
use crate::real::encoder::CommandEncoder;
use crate::real::encoder::calls::{self, Encoded};
use crate::real::servers::RealServers;
use crate::units::{MICROSECOND, MILLISECOND, Nanos, UnixMillis};
use crate::{Error, Result};

/// A request that awaits its replies.
struct PendingRequest {
    request: Request,
    key: DbAndHash,
    node: usize,
    replies: usize,
    /// Its command's name, if it is a call.
    called: Option<&'static str>,
}

pub(super) struct Client {
    pub encoder: CommandEncoder,
    pub tracker: KeyTracker,
    /// Whether the key tracker still knows exactly which keys are alive.
    pub knows_keys: bool,
    pub rejected_writes: u64,
    pending: Vec<PendingRequest>,
    blocked: Blocked,
    /// The SCAN cursor of each node and database.
    cursors: HashMap<(usize, u16), u64>,
    /// The shard that took the last command without a key.
    last_keyless: usize,
    /// Refills, by when they are due.
    refills: BTreeMap<Nanos, Vec<Request>>,
}

impl Client {
    pub fn new(encoder: CommandEncoder) -> Self {
        Self {
            encoder,
            tracker: KeyTracker::default(),
            knows_keys: true,
            rejected_writes: 0,
            pending: Vec::new(),
            blocked: Blocked::default(),
            cursors: HashMap::new(),
            last_keyless: 0,
            refills: BTreeMap::new(),
        }
    }

    /// When the oldest queued request was due.
    pub fn oldest_due(&self) -> Option<Nanos> {
        self.pending.iter().map(|pending| pending.request.at).min()
    }

    /// Whether nothing more should be queued before an exchange. A SCAN needs the last one's cursor,
    /// and a blocked client is served before the next command.
    pub fn is_full(&self) -> bool {
        const LONGEST_PIPELINE: usize = 512;
        let scans = |last: &PendingRequest| matches!(last.request.command, Command::Scan { .. });
        self.pending.len() >= LONGEST_PIPELINE
            || self.pending.last().is_some_and(scans)
            || self.blocked.has_ready()
    }

    pub fn next_refill_at(&self) -> Option<Nanos> {
        self.refills.keys().next().copied()
    }

    pub fn take_refills_due(&mut self, now: Nanos) -> Option<Vec<Request>> {
        Some(self.refills.first_entry().filter(|entry| *entry.key() <= now)?.remove())
    }

    pub fn queue(
        &mut self,
        servers: &mut RealServers,
        request: Request,
        calls: &[Call],
    ) -> Result<()> {
        let name = self.encoder.name(request.key);
        let call = request.call(calls);
        self.blocked.release(request.at, call.filter(|it| !it.is_nested).map(|it| it.client));
        let shards = match request.command {
            Command::Keys | Command::Flush { .. } | Command::Purge => servers.chosen(None),
            Command::Scan { .. } | Command::RandomKey | Command::Other => {
                self.last_keyless = (self.last_keyless + 1) % servers.shards.len();
                servers.chosen(Some(self.last_keyless))
            }
            _ if call.is_some_and(|call| call.keys.is_empty()) => {
                self.last_keyless = (self.last_keyless + 1) % servers.shards.len();
                servers.chosen(Some(self.last_keyless))
            }
            _ => servers.chosen(Some(servers.shard_of(request.key))),
        };
        for shard in shards {
            let (&primary, replicas) =
                servers.shards[shard].split_first().expect("it has a primary");
            let node = match request.to_replica && !replicas.is_empty() {
                true => replicas[(request.key.hash >> 32) as usize % replicas.len()],
                false => primary,
            };
            let cursor = self.cursors.get(&(node, request.db)).copied().unwrap_or(0);
            let commands = match call {
                Some(call) => self.encode_call(request, call, node),
                None => self.encoder.commands(request.command, &name, cursor)?,
            };
            let connection = servers.nodes[node].connection();
            let replies = usize::from(connection.select(request.db)) + commands.len();
            commands.iter().for_each(|command| connection.queue(command));
            self.pending.push(PendingRequest {
                request,
                key: key_id(request.db, &name),
                node,
                replies,
                called: call.map(|call| call.spec.name),
            });
        }
        Ok(())
    }

    /// The commands to send for a call. A blocking one is left to be tried after the next exchange.
    fn encode_call(
        &mut self,
        Request { at, db, .. }: Request,
        call: &Call,
        node: usize,
    ) -> Vec<Cmd> {
        // No reply says whether a collection's last element went.
        self.knows_keys &= !calls::writes(call);
        match self.encoder.call(call, db, self.encoder.started + (at / MILLISECOND).cast_signed()) {
            Encoded::Now(command) => {
                if call.spec.effect == Effect::Grows {
                    self.blocked.signal(db, &call.keys);
                }
                vec![command]
            }
            Encoded::Blocking { attempts, timeout } => {
                let (client, keys) = (call.client, call.keys.clone());
                let until = if call.is_nested { 0 } else { at.saturating_add(timeout) };
                self.blocked.add(Waiter {
                    client,
                    node,
                    db,
                    keys: keys.to_vec(),
                    attempts,
                    until,
                    is_ready: true,
                });
                Vec::new()
            }
        }
    }

    /// Sends what is queued, and says when the last reply came.
    pub fn exchange(&mut self, servers: &mut RealServers, clock: &HostClock) -> Result<Nanos> {
        servers.nodes.iter_mut().try_for_each(|node| node.connection().flush())?;
        let pending = std::mem::take(&mut self.pending);
        let outcomes: Vec<_> =
            pending.iter().map(|it| self.receive(servers, it)).collect::<Result<_>>()?;
        self.blocked.serve(servers)?;
        let now = clock.now();
        self.tracker.set_time(clock.wall());
        for (pending, outcome) in pending.iter().zip(outcomes) {
            match (outcome, pending.request.command) {
                (Reply::OutOfMemory, _) => self.rejected_writes += 1,
                (_, Command::Get(read)) => self.follow(pending, read, outcome, now),
                (Reply::Done, _) => self.record(pending),
                _ => {}
            }
        }
        servers.nodes.iter_mut().for_each(|node| node.rotate());
        Ok(now)
    }

    fn receive(&mut self, servers: &mut RealServers, pending: &PendingRequest) -> Result<Reply> {
        let Request { command, db, .. } = pending.request;
        let mut outcome = Reply::Nothing;
        for _ in 0..pending.replies {
            let reply = servers.nodes[pending.node].connection().receive()?;
            if let Command::Scan { .. } = command
                && let Ok((cursor, ())) = redis::from_redis_value_ref(&reply)
            {
                self.cursors.insert((pending.node, db), cursor);
            }
            // The server's own words would repeat the command's arguments.
            if let (Some(name), Value::ServerError(error)) = (pending.called, &reply)
                && error.details().is_some_and(|it| it.starts_with("unknown command"))
            {
                return Err(Error::input(format!(
                    "the trace has {name}, which this server lacks; give --server-binary a newer one"
                )));
            }
            if outcome != Reply::OutOfMemory {
                outcome = outcome_of(command, reply)?;
            }
        }
        Ok(outcome)
    }

    fn follow(&mut self, pending: &PendingRequest, read: Read, outcome: Reply, now: Nanos) {
        let soon = self.tracker.now() + i64::from(read.refresh_within_ms);
        let refills = match (outcome, read.on_hit) {
            (Reply::Done, OnHit::Nothing) => false,
            (Reply::Done, OnHit::ApplyTtl) => return self.write(pending.key, read.ttl),
            (Reply::Done, OnHit::RefreshAhead) => {
                self.tracker.deadline(pending.key).is_some_and(|deadline| deadline < soon)
            }
            _ => read.refill,
        };
        if refills {
            let at = now + Nanos::from(read.backend_delay_us) * MICROSECOND;
            let command = Command::set(read.value, read.ttl);
            let refill = Request { at, command, to_replica: false, ..pending.request };
            self.refills.entry(at).or_default().push(refill);
        }
    }

    /// Updates the key tracker with a command that took effect.
    fn record(&mut self, &PendingRequest { request, key, .. }: &PendingRequest) {
        let other = |db, to| key_id(db, &self.encoder.name(to));
        match request.command {
            Command::Set { ttl, .. }
            | Command::Restore { ttl, .. }
            | Command::Expire { ttl, .. } => self.write(key, ttl),
            Command::Del | Command::Unlink | Command::GetDel => self.tracker.delete(key),
            Command::Rename { to, .. } => {
                self.tracker.copy_deadline(key, other(request.db, to), false)
            }
            Command::Copy { to, to_db, .. } => {
                self.tracker.copy_deadline(key, other(to_db, to), true)
            }
            Command::Move { to_db } => self.tracker.copy_deadline(key, (to_db, key.1), false),
            Command::Incr { .. }
            | Command::Append { .. }
            | Command::Extend { .. }
            | Command::Add(_)
            | Command::Update(_) => self.write(key, Ttl::Keep),
            // The reply does not say whether the last element went.
            Command::Remove { .. } | Command::Trim { .. } => self.knows_keys = false,
            Command::Flush { all, .. } => self.tracker.flush((!all).then_some(request.db)),
            _ => {}
        }
    }

    fn write(&mut self, key: DbAndHash, ttl: Ttl) {
        let deadline: UnixMillis = match ttl {
            Ttl::Keep => self.tracker.deadline(key).unwrap_or(FOREVER),
            Ttl::Clear => FOREVER,
            Ttl::In(millis) => self.tracker.now() + millis,
            Ttl::At(deadline) => deadline,
        };
        self.tracker.write(key, deadline);
    }
}

fn outcome_of(command: Command, reply: Value) -> Result<Reply> {
    Ok(match (command, reply) {
        (_, Value::ServerError(error)) => match (error.code(), command) {
            ("OOM", _) => Reply::OutOfMemory,
            ("WRONGTYPE", Command::Get(_)) => Reply::Done,
            // A capture has the commands that failed, too.
            ("WRONGTYPE", _) | (_, Command::Call(_) | Command::Incr { .. }) => Reply::Nothing,
            _ if error.details() == Some("no such key") => Reply::Nothing,
            _ => return Err(refusal(error)),
        },
        // These answer with the old value or a count, whether or not the key was there.
        (Command::Set { get: true, .. } | Command::Add(_) | Command::Update(_), _) => Reply::Done,
        (_, Value::Nil | Value::Int(0)) => Reply::Nothing,
        _ => Reply::Done,
    })
}
