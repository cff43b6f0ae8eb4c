//! What each command does to keys, for synthetic traffic and traces alike.

mod in_place;
mod known_strings;
mod lookup;
mod moves;
mod strings;
mod whole_database;

use super::node::Node;
use super::state::Role;
use crate::command::{Command, Digest, Effect, OnHit, Read, Reply, Request, TtlCondition};
use crate::memory::CommandSet;

impl Command {
    /// Whether it may add memory, so that a full server refuses it.
    #[inline]
    fn is_denyoom(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Set { .. }
                | Restore { .. }
                | Copy { .. }
                | Incr { .. }
                | Append { .. }
                | Extend { .. }
                | Add(_)
                | Update(_)
        )
    }

    #[inline]
    fn only_reads(&self) -> bool {
        use Command::*;
        matches!(self, Get(_) | Exists | Inspect | Scan { .. } | Keys | RandomKey | Purge | Other)
    }
}

impl Node {
    /// Runs a command. If its client goes on to write the key, also gives the read that says how.
    #[inline(always)]
    pub(super) fn dispatch<'a>(&mut self, request: &'a Request) -> (Reply, Option<&'a Read>) {
        match &request.command {
            Command::Get(read) => self.get(request, read),
            _ if self.out_of_memory && self.refuses(request) => (Reply::OutOfMemory, None),
            &Command::Call(index) => (self.dispatch_call(request, index), None),
            command if self.role == Role::Replica && !command.only_reads() => {
                (Reply::Nothing, None)
            }
            command => {
                self.store.memory.note_command(
                    request.db,
                    CommandSet::of(command),
                    &self.store.settings,
                );
                let Some(()) = self.run(request) else { return (Reply::Nothing, None) };
                self.store.propagate(request.db, request.key, command);
                (Reply::Done, None)
            }
        }
    }

    /// None where the server would answer nil, 0 or an error.
    #[inline(never)]
    fn run(&mut self, request: &Request) -> Option<()> {
        let Request { db, key, .. } = *request;
        let settings = &self.store.settings;
        match request.command {
            Command::Get(_) => self.read(db, key).map(drop),
            Command::Set { value, ttl, only_if, get, digest } => {
                self.set(db, key, (value, ttl), only_if, get)?;
                if digest != Digest::UNKNOWN && self.follows_strings() {
                    self.note_string(db, key, digest.known(value));
                }
                Some(())
            }
            Command::Exists if settings.profile().exists_touches => self.read(db, key).map(drop),
            Command::Exists | Command::Inspect => self.read_no_touch(db, key).map(drop),
            Command::GetDel => self.get_and_delete(db, key),
            Command::Restore { value, ttl, replace } => {
                self.restore(db, key, (value, ttl), replace)
            }
            Command::Expire { ttl, only_if } => self.expire(db, key, ttl, only_if),
            Command::Rename { to, replace } => self.rename((db, key), (db, to), replace),
            Command::Move { to_db } if to_db == db => None,
            Command::Move { to_db } => self.rename((db, key), (to_db, key), false),
            Command::Copy { to, to_db, replace } => self.copy((db, key), (to_db, to), replace),
            Command::Del => self.delete(db, key, settings.lazyfree_user_del),
            Command::Unlink => self.delete(db, key, true),
            Command::Incr { create, step } => self.increment(db, key, create, step),
            Command::Append { bytes, create } => self.append(db, key, bytes, create),
            Command::Extend { to_size } => self.extend(db, key, to_size),
            Command::Add(elements) => self.add_elements(db, key, elements, true),
            Command::Update(elements) => self.add_elements(db, key, elements, false),
            Command::Remove { kind, elements } => {
                self.drop_elements(db, key, kind, |n| n.saturating_sub(elements))
            }
            Command::Trim { kind, elements } => {
                self.drop_elements(db, key, kind, |n| n.min(elements))
            }
            Command::Scan { count } => self.scan(db, count),
            Command::Keys => self.list_keys(db),
            Command::RandomKey => self.random_key(db),
            Command::Flush { all, lazy } => {
                self.flush((!all).then_some(db), lazy.unwrap_or(settings.lazyfree_user_flush))
            }
            Command::Purge => {
                self.store.purge();
                Some(())
            }
            Command::Call(_) | Command::Other => {
                // Scripts and transactions begin or end with such a command.
                self.serve_blocked_clients();
                Some(())
            }
        }
    }

    #[inline(always)]
    fn get<'a>(&mut self, request: &Request, read: &'a Read) -> (Reply, Option<&'a Read>) {
        self.store.memory.note_command(request.db, CommandSet::GET, &self.store.settings);
        let Some(place) = self.read_no_touch(request.db, request.key) else {
            return (Reply::Nothing, read.refill.then_some(read));
        };
        self.touch(place);
        let refreshes = match read.on_hit {
            OnHit::Nothing => false,
            OnHit::ApplyTtl => {
                self.store.memory.note_command(request.db, CommandSet::GETEX, &self.store.settings);
                self.renew(place, read);
                let expire = Command::Expire { ttl: read.ttl, only_if: TtlCondition::default() };
                self.store.propagate(request.db, request.key, &expire);
                false
            }
            OnHit::RefreshAhead => {
                let left = self.store.keyspace.deadline(place) - self.store.clock.wall();
                left < read.refresh_within_ms.into()
            }
        };
        (Reply::Done, refreshes.then_some(read))
    }

    /// Whether a full server refuses the command, which then looks up no key. A script that has
    /// made any write is let through, since it cannot be undone.
    #[inline(never)]
    fn refuses(&mut self, request: &Request) -> bool {
        let effect = match &request.command {
            &Command::Call(index) => {
                self.calls.as_ref().map_or(Effect::Reads, |it| it[index as usize].spec.effect)
            }
            command if command.is_denyoom() => Effect::Grows,
            command if command.only_reads() => Effect::Reads,
            _ => Effect::Writes,
        };
        (self.is_refused, self.out_of_memory) = (effect == Effect::Grows, effect != Effect::Writes);
        if self.is_refused {
            self.store.stats.count_rejection(request.key.group, self.store.clock.now());
        }
        self.is_refused
    }
}
