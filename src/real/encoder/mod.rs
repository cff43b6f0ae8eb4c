//! Encodes the simulator's keys, values and requests as commands for a real server.

pub(super) mod calls;
mod contents;
mod saved;

use std::collections::HashMap;
use std::sync::Arc;

use redis::{Cmd, cmd};

use self::calls::LastIds;
use self::contents::{Collection, string, string_like};
use super::configuration::unsupported;
use crate::Result;
use crate::command::{
    Command, Key, KeyHasher, Kind, OnHit, Presence, SLOTS, Ttl, TtlCondition, Value, slot_of_name,
    synthetic_name,
};
use crate::engine::{KeyNaming, SavedKey, Setup, StoredKey};
use crate::server::{Releases, Settings};
use crate::units::UnixMillis;
use crate::values::Saved;

/// Makes up names and contents of the sizes that the simulator knows.
pub(super) struct CommandEncoder {
    hasher: KeyHasher,
    namings: Vec<KeyNaming>,
    /// A hash tag for each slot, in a cluster.
    tags: Vec<String>,
    /// Elements added so far, so that each is new. A whole value counts its own from 0.
    next_element: u64,
    settings: Settings,
    /// The members of a dump's keys, by database and hash.
    saved: HashMap<(u16, u64), Arc<Saved>>,
    pub last_ids: LastIds,
    /// Time zero on the simulated wall clock.
    pub started: UnixMillis,
    /// How far the real wall clock is ahead of the simulated one.
    pub clock_lead: UnixMillis,
}

impl CommandEncoder {
    pub fn new(setup: &Setup) -> Self {
        Self {
            hasher: setup.hasher(),
            namings: setup.groups.iter().map(|group| group.naming).collect(),
            tags: if setup.topology.is_cluster() { slot_tags() } else { Vec::new() },
            next_element: 1 << 32,
            settings: setup.settings.clone(),
            saved: HashMap::new(),
            last_ids: LastIds::new(),
            started: setup.started,
            clock_lead: 0,
        }
    }

    /// Takes the members of keys that are to be stored.
    pub fn add_saved(&mut self, keys: &[SavedKey]) {
        for SavedKey { stored, saved, .. } in keys {
            let id = (stored.db, stored.key.hash);
            if let Saved::Stream(stream) = &**saved {
                self.last_ids.insert(id, stream.last_id);
            }
            self.saved.insert(id, saved.clone());
        }
    }

    /// Whether a key that is to be stored is held in a table even if it could be packed.
    pub fn is_unpacked(&self, key: &StoredKey) -> bool {
        let saved = self.saved.get(&(key.db, key.key.hash));
        saved.map_or(contents::is_unpacked(key.value), |it| saved::is_unpacked(it))
    }

    pub fn name(&self, key: Key) -> Vec<u8> {
        let mut name = match self.namings[usize::from(key.group)] {
            KeyNaming::Indexed => synthetic_name(key, self.hasher.index_of(key)),
            KeyNaming::Arbitrary | KeyNaming::Sampled { .. } | KeyNaming::Exact { .. } => {
                key.hash.to_be_bytes().into()
            }
        };
        if let Some(tag) = self.tags.get(key.slot()) {
            name.resize(name.len().max(key.size.into()), b'_');
            if usize::from(slot_of_name(&name)) != key.slot() {
                name.splice(..0, tag.bytes());
                while name.len() > key.size.into() && name.pop_if(|last| *last == b'_').is_some() {}
            }
        }
        name.resize(name.len().max(key.size.into()), b'_');
        name
    }

    /// Fails if no real command stands for this one.
    pub fn check(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Get(_)
            | Command::Call(_)
            | Command::Set { only_if: Presence::Any, get: false, .. } => Ok(()),
            rarer => self.commands(rarer, b"", 0).map(drop),
        }
    }

    /// The commands for a request on the key `name`. The reply to the last tells how it ended.
    pub fn commands(&mut self, command: Command, name: &[u8], cursor: u64) -> Result<Vec<Cmd>> {
        let on_key = |verb| cmd(verb).arg(name).take();
        let one = match command {
            Command::Get(read) if read.on_hit == OnHit::ApplyTtl && read.value.kind.is_string() => {
                on_key("GETEX").arg(self.ttl_option(read.ttl, "", "PERSIST")).take()
            }
            Command::Get(read) if read.on_hit == OnHit::ApplyTtl => {
                return Ok(vec![on_key("TOUCH"), self.expire(name, read.ttl)]);
            }
            // On a collection this is an error, but it counts as a hit and an access all the same.
            Command::Get(_) => on_key("GET"),
            Command::Exists => on_key("EXISTS"),
            Command::Inspect => on_key("PTTL"),
            Command::GetDel => on_key("GETDEL"),
            Command::Set { value, ttl, only_if, get, digest } if value.kind.is_string() => {
                let mut set = on_key("SET").arg(string_like(value, digest)).take();
                set.arg(self.ttl_option(ttl, "KEEPTTL", ""));
                set.arg(options([("NX", only_if == Presence::Absent), ("GET", get)]));
                set.arg(options([("XX", only_if == Presence::Present)])).take()
            }
            Command::Set { value, ttl, only_if: Presence::Any, get: false, .. } => {
                let mut commands = vec![on_key("DEL")];
                commands.extend(self.add(name, value, 0)?);
                commands
                    .extend(matches!(ttl, Ttl::In(_) | Ttl::At(_)).then(|| self.expire(name, ttl)));
                return Ok(commands);
            }
            Command::Expire { ttl, only_if } => self.expire(name, ttl).arg(flags(only_if)).take(),
            Command::Rename { to, replace } => {
                on_key(if replace { "RENAME" } else { "RENAMENX" }).arg(self.name(to)).take()
            }
            Command::Copy { to, to_db, replace } => {
                let mut copy = on_key("COPY").arg(self.name(to)).arg("DB").arg(to_db).take();
                copy.arg(options([("REPLACE", replace)])).take()
            }
            Command::Move { to_db } => on_key("MOVE").arg(to_db).take(),
            Command::Del => on_key("DEL"),
            Command::Unlink => on_key("UNLINK"),
            Command::Incr { create: true, step: Some(step @ (..=0 | 2..)) } => {
                on_key("INCRBY").arg(step).take()
            }
            Command::Incr { create: true, .. } => on_key("INCR"),
            Command::Append { bytes, create: true } => {
                on_key("APPEND").arg(string(Value::text(bytes))).take()
            }
            Command::Extend { to_size } => {
                on_key("SETRANGE").arg(to_size.saturating_sub(1)).arg("v").take()
            }
            Command::Add(value) => {
                self.next_element += u64::from(value.elements);
                return self.add(name, value, self.next_element - u64::from(value.elements));
            }
            Command::Update(value) if value.kind != Kind::List => return self.add(name, value, 0),
            Command::Remove { kind, elements } if let Some(verb) = pop(kind) => {
                on_key(verb).arg(elements).take()
            }
            Command::Trim { kind: Kind::List, elements } => {
                on_key("LTRIM").arg(-i64::from(elements)).arg(-i64::from(elements > 0)).take()
            }
            Command::Trim { kind: Kind::SortedSet, elements } => {
                on_key("ZREMRANGEBYRANK").arg(0).arg(-1 - i64::from(elements)).take()
            }
            Command::Scan { count } => cmd("SCAN").arg(cursor).arg("COUNT").arg(count).take(),
            // A pattern that matches nothing walks every key without a reply of megabytes.
            Command::Keys => cmd("KEYS").arg("none:*").take(),
            Command::RandomKey => cmd("RANDOMKEY"),
            Command::Flush { all, lazy } => cmd(if all { "FLUSHALL" } else { "FLUSHDB" })
                .arg(lazy.map(|lazy| if lazy { "ASYNC" } else { "SYNC" }))
                .take(),
            Command::Purge => cmd("MEMORY").arg("PURGE").take(),
            Command::Other => cmd("PING"),
            Command::Call(_) => unreachable!("a call is encoded from its words"),
            Command::Set { .. } => return Err(unsupported("conditional writes of collections")),
            Command::Restore { value, ttl, replace } if value.kind.is_string() => {
                let only_if = if replace { Presence::Any } else { Presence::Absent };
                return self.commands(
                    Command::Set { value, ttl, only_if, get: false, digest: Default::default() },
                    name,
                    cursor,
                );
            }
            Command::Restore { .. } => return Err(unsupported("RESTORE of made-up collections")),
            Command::Incr { .. } | Command::Append { .. } => {
                return Err(unsupported("memcached's INCR and APPEND"));
            }
            Command::Update(_) => return Err(unsupported("LSET")),
            Command::Remove { .. } | Command::Trim { .. } => return Err(unsupported("HDEL")),
        };
        Ok(vec![one])
    }

    fn add(&self, name: &[u8], value: Value, first: u64) -> Result<Vec<Cmd>> {
        Ok(Collection::made_up(value, first)?.add(name, &self.settings))
    }

    /// The commands that store a key that does not exist yet.
    pub fn store(&self, key: &StoredKey, deadline: Option<UnixMillis>) -> Result<Vec<Cmd>> {
        let (name, value) = (&self.name(key.key)[..], key.value);
        let has_pxat = Releases::since_redis(6, 2).contains(self.settings.version);
        let mut commands = match (value.kind.is_string(), deadline) {
            _ if let Some(saved) = self.saved.get(&(key.db, key.key.hash)) => {
                // A field that is stale already must survive loading, as a key does.
                let real_time = |at: UnixMillis| at.max(self.started - 1) + self.clock_lead;
                saved::build(name, saved, &self.settings, real_time)
            }
            (true, Some(deadline)) if has_pxat => {
                let mut set = cmd("SET").arg(name).arg(string(value)).take();
                return Ok(vec![set.arg("PXAT").arg(deadline + self.clock_lead).take()]);
            }
            (true, _) => vec![cmd("SET").arg(name).arg(string(value)).take()],
            (false, _) => Collection::made_up(value, 0)?.fill(name, &self.settings),
        };
        commands.extend(deadline.map(|deadline| self.expire(name, Ttl::At(deadline))));
        Ok(commands)
    }

    pub fn expire(&self, name: &[u8], ttl: Ttl) -> Cmd {
        match ttl {
            Ttl::In(millis) => cmd("PEXPIRE").arg(name).arg(millis).take(),
            Ttl::At(deadline) => cmd("PEXPIREAT").arg(name).arg(deadline + self.clock_lead).take(),
            Ttl::Clear => cmd("PERSIST").arg(name).take(),
            Ttl::Keep => cmd("PING"),
        }
    }

    fn ttl_option(&self, ttl: Ttl, keep: &str, clear: &str) -> Vec<String> {
        let option = match ttl {
            Ttl::In(millis) => format!("PX {millis}"),
            Ttl::At(deadline) => format!("PXAT {}", deadline + self.clock_lead),
            Ttl::Keep => keep.to_owned(),
            Ttl::Clear => clear.to_owned(),
        };
        option.split_whitespace().map(str::to_owned).collect()
    }
}

fn options<const N: usize>(options: [(&'static str, bool); N]) -> Vec<&'static str> {
    options.into_iter().filter_map(|(name, wanted)| wanted.then_some(name)).collect()
}

fn flags(only_if: TtlCondition) -> Vec<&'static str> {
    let TtlCondition { without_ttl, with_ttl, later, earlier } = only_if;
    options([("NX", without_ttl), ("XX", with_ttl), ("GT", later), ("LT", earlier)])
}

fn pop(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Set | Kind::IntegerSet => Some("SPOP"),
        Kind::SortedSet => Some("ZPOPMIN"),
        Kind::List => Some("LPOP"),
        _ => None,
    }
}

fn slot_tags() -> Vec<String> {
    let mut tags = vec![String::new(); SLOTS];
    // Counting down leaves the shortest tag. These numbers reach every slot.
    for tag in (0..110_000).rev().map(|number| format!("{{{number}}}")) {
        let slot = usize::from(slot_of_name(tag.as_bytes()));
        tags[slot] = tag;
    }
    tags
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::Settings;

    #[test]
    fn a_name_has_the_size_and_slot_of_its_key() {
        let mut setup = Setup::new(Settings::default());
        setup.topology.primaries = 3;
        for naming in [KeyNaming::Indexed, KeyNaming::Arbitrary] {
            setup.groups[0].naming = naming;
            let encoder = CommandEncoder::new(&setup);
            for slot in 0..SLOTS as u16 {
                let name = encoder.name(setup.hasher().synthetic(0, 7, 20).in_slot(slot));
                assert_eq!((name.len(), slot_of_name(&name)), (20, slot));
            }
        }
    }

    #[test]
    fn an_absolute_deadline_moves_with_the_clock() {
        let encoder = &mut CommandEncoder::new(&Setup::new(Settings::default()));
        encoder.clock_lead = 500;
        let commands = encoder.commands(Command::set(Value::text(2), Ttl::At(1000)), b"k", 0);
        let expected = cmd("SET").arg(&["k", "vv", "PXAT", "1500"]).get_packed_command();
        assert_eq!(commands.unwrap()[0].get_packed_command(), expected);
    }
}
