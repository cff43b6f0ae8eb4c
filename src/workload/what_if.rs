//! Changes the TTLs and key sizes of a user's keys and traffic, as `--ttl`, `--jitter` and
//! `--key-size` ask.
//!
//! A new TTL is what an operator gets who runs EXPIRE over the keys at time zero, and changes the
//! application so that its writes give that TTL.

use std::sync::Arc;

use crate::command::{
    Call, Command, Comparison, Effect, Framing, GroupId, Key, OnHit, Request, SetOptions, Timing,
    Ttl, TtlCondition, Words,
};
use crate::engine::StoredKey;
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, UnixMillis};

/// Beyond the streams of a scenario's own traffic.
const STREAM: usize = u32::MAX as usize;

/// What to change about the keys of one group.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct GroupChange {
    /// 0 takes TTLs away.
    pub ttl_ms: Option<u64>,
    pub jitter_ms: u64,
    pub key_size: Option<u16>,
}

impl GroupChange {
    pub fn changes_ttls(self) -> bool {
        self.ttl_ms.is_some() || self.jitter_ms > 0
    }

    fn gives_ttl(self) -> bool {
        self.ttl_ms > Some(0)
    }
}

/// Makes the changes in one run.
pub(crate) struct WhatIf {
    /// By group. Empty if nothing changes.
    changes: Vec<GroupChange>,
    /// The groups whose keys the application has been seen to give a TTL.
    sets_own_ttls: Vec<bool>,
    random: Random,
    started: UnixMillis,
}

impl WhatIf {
    pub fn new(changes: &[GroupChange], seed: u64, started: UnixMillis) -> Self {
        Self {
            changes: changes.to_vec(),
            sets_own_ttls: vec![false; changes.len()],
            random: Random::new(seed, Purpose::Traffic, STREAM),
            started,
        }
    }

    /// Changes keys that exist at time zero.
    pub fn apply_to_keys<'a>(&mut self, keys: impl IntoIterator<Item = &'a mut StoredKey>) {
        if self.changes.is_empty() {
            return;
        }
        // EXPIRE does not revive a key. An estimate's expired keys have the shortest TTL, 1 ms.
        let started = self.started;
        for stored in keys.into_iter().filter(|it| it.deadline.is_none_or(|at| at > started + 1)) {
            let ttl = stored.deadline.map_or(Ttl::Clear, Ttl::At);
            stored.deadline = match self.changed(stored.key.group, ttl) {
                Ttl::In(ms) => Some(started + ms),
                Ttl::At(deadline) => Some(deadline),
                Ttl::Clear | Ttl::Keep => None,
            };
        }
    }

    /// Changes requests and the calls that they refer to.
    pub fn apply(&mut self, requests: &mut Vec<Request>, calls: &mut [Call]) {
        if self.changes.is_empty() {
            return;
        }
        let mut changed = Vec::with_capacity(requests.len());
        for mut request in requests.drain(..) {
            let mut call = match request.command {
                Command::Call(index) => Some(&mut calls[index as usize]),
                _ => None,
            };
            self.resize_keys(&mut request, call.as_deref_mut());
            let change = self.change_of(request.key.group);
            if let Command::Get(read) = &mut request.command
                && (read.refill, read.ttl, read.on_hit) == (true, Ttl::Keep, OnHit::Nothing)
                && change.gives_ttl()
            {
                read.ttl = Ttl::Clear;
            }
            let place = (request.key.group, self.started + (request.at / MILLISECOND) as i64);
            if let Some((ttl, stores)) = ttl_of(&mut request.command) {
                self.change_ttl(place, ttl, stores);
            } else if let Some(call) = call.as_deref_mut().filter(|_| change.changes_ttls()) {
                self.change_ttl_option(place, call);
            }
            changed.push(request);
            let (db, keys) = written_without_ttl(&request, call.as_deref());
            changed.extend(keys.iter().filter_map(|&key| {
                let (command, framing) =
                    (self.expire_after_write(key.group)?, Framing::SameCommand);
                Some(Request { key, db, command, framing, ..request })
            }));
        }
        *requests = changed;
    }

    fn change_of(&self, group: GroupId) -> GroupChange {
        self.changes[usize::from(group)]
    }

    fn resize_keys(&self, request: &mut Request, call: Option<&mut Call>) {
        let Some(size) = self.change_of(request.key.group).key_size else { return };
        request.key.size = size;
        if let Command::Rename { to, .. } | Command::Copy { to, .. } = &mut request.command {
            to.size = size;
        }
        call.into_iter().flat_map(|call| &mut call.keys).for_each(|key| key.size = size);
    }

    /// An application that sets TTLs itself keeps its own moments for renewing them, so that a
    /// fixed window does not begin to slide. It then gets EXPIRE NX.
    fn expire_after_write(&mut self, group: GroupId) -> Option<Command> {
        let without_ttl = self.sets_own_ttls[usize::from(group)];
        self.change_of(group).gives_ttl().then(|| Command::Expire {
            ttl: self.changed(group, Ttl::Clear),
            only_if: TtlCondition { without_ttl, ..TtlCondition::default() },
        })
    }

    /// Rewrites the TTL among the options of SET, MSETEX or RESTORE.
    fn change_ttl_option(&mut self, place: (GroupId, UnixMillis), call: &mut Call) -> Option<()> {
        if let Some(payload) = &mut call.payload {
            self.change_ttl(place, &mut Arc::make_mut(payload).ttl, true);
        }
        let first_option = match call.spec.name {
            "SET" => 3,
            "MSETEX" => 2 + 2 * call.keys.len(),
            _ => return None,
        };
        let words = Vec::from_iter(call.words.iter());
        let (operands, options) = words.split_at_checked(first_option)?;
        let mut ttl = SetOptions::parse(options)?.ttl;
        self.change_ttl(place, &mut ttl, true);
        let (mut changed, mut options) = (Words::new(operands), options.iter());
        while let Some(option) = options.next() {
            if Timing::named(option).is_some() {
                options.next();
            } else {
                changed.push(option);
                if Comparison::parse(option, b"").is_some() {
                    changed.push(options.next()?);
                }
            }
        }
        if let Ttl::In(ms) | Ttl::At(ms) = ttl {
            changed.push(if matches!(ttl, Ttl::In(_)) { b"PX" } else { b"PXAT" });
            changed.push(ms.to_string().as_bytes());
        }
        call.words = changed.into();
        Some(())
    }

    fn change_ttl(&mut self, (group, now): (GroupId, UnixMillis), ttl: &mut Ttl, stores: bool) {
        // PERSIST, KEEPTTL and an EXPIRE that deletes say nothing of how long a key should live.
        let is_lifetime = match *ttl {
            Ttl::Keep => false,
            Ttl::Clear => stores,
            Ttl::In(ms) => ms > 0,
            Ttl::At(deadline) => deadline > now,
        };
        if is_lifetime {
            self.sets_own_ttls[usize::from(group)] |= *ttl != Ttl::Clear;
            *ttl = self.changed(group, *ttl);
        }
    }

    fn changed(&mut self, group: GroupId, ttl: Ttl) -> Ttl {
        let GroupChange { ttl_ms, jitter_ms, .. } = self.change_of(group);
        let mut ttl =
            ttl_ms.map_or(ttl, |ms| if ms == 0 { Ttl::Clear } else { Ttl::In(ms as i64) });
        if let Ttl::In(ms) | Ttl::At(ms) = &mut ttl
            && jitter_ms > 0
        {
            *ms = ms.saturating_add(self.random.below(jitter_ms + 1) as i64);
        }
        ttl
    }
}

/// The TTL that a command gives, and whether it stores a value with it.
pub(crate) fn ttl_of(command: &mut Command) -> Option<(&mut Ttl, bool)> {
    match command {
        Command::Set { ttl, .. } | Command::Restore { ttl, .. } => Some((ttl, true)),
        Command::Expire { ttl, .. } => Some((ttl, false)),
        Command::Get(read) => Some((&mut read.ttl, read.on_hit != OnHit::ApplyTtl)),
        _ => None,
    }
}

/// The keys that a command may create or add to with no way to give them a TTL, and their database.
fn written_without_ttl<'a>(request: &'a Request, call: Option<&'a Call>) -> (u16, &'a [Key]) {
    use Command::*;
    let keys = match (&request.command, call) {
        (Copy { to, to_db, .. }, _) => return (*to_db, std::slice::from_ref(to)),
        (Rename { to, .. }, _) => std::slice::from_ref(to),
        (Incr { .. } | Append { .. } | Extend { .. } | Add(_) | Update(_), _)
        | (Set { ttl: Ttl::Keep, .. }, _) => std::slice::from_ref(&request.key),
        (_, Some(self::Call { spec, keys, .. })) if !keys.is_empty() => match spec.name {
            "SET" | "MSETEX" | "RESTORE" => &[],
            "MSETNX" => &keys[..],
            "LMOVE" | "BLMOVE" | "RPOPLPUSH" | "BRPOPLPUSH" | "SMOVE" | "SORT" | "GEORADIUS"
            | "GEORADIUSBYMEMBER" => &keys[1..],
            _ if spec.effect == Effect::Grows => &keys[..1],
            _ => &[],
        },
        _ => &[],
    };
    (request.db, keys)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::Value;

    /// The TTLs of 500 writes with a TTL of 5 s, and of a PERSIST after them.
    fn ttls(ttl_ms: Option<u64>, jitter_ms: u64) -> Vec<Ttl> {
        let mut commands = vec![Command::set(Value::text(1), Ttl::In(5000)); 500];
        commands.push(Command::Expire { ttl: Ttl::Clear, only_if: TtlCondition::default() });
        let request = |command| Request::new(0, Key::default(), command);
        let mut requests = Vec::from_iter(commands.into_iter().map(request));
        let change = GroupChange { ttl_ms, jitter_ms, key_size: None };
        WhatIf::new(&[change], 1, 0).apply(&mut requests, &mut []);
        requests.iter_mut().map(|it| *ttl_of(&mut it.command).unwrap().0).collect()
    }

    #[test]
    fn ttls_can_be_replaced_and_jittered() {
        assert_eq!(ttls(Some(60_000), 0)[499..], [Ttl::In(60_000), Ttl::Clear]);
        assert_eq!(ttls(Some(0), 0)[0], Ttl::Clear);
        let jittered = ttls(None, 3);
        let count = |ms| jittered.iter().filter(|&&it| it == Ttl::In(ms)).count();
        let shares = [5000, 5001, 5002, 5003].map(count);
        assert_eq!(shares.iter().sum::<usize>(), 500);
        assert!(shares.iter().all(|&count| count > 90), "{shares:?}");
    }
}
