//! Turns a command's name and a key's index into a request.

use super::Synthetic;
use super::keys::{KeyGenerator, millis};
use crate::command::{
    Command, Digest, Key, OnHit, Presence, Read, Request, Ttl, TtlCondition, Value,
};
use crate::engine::Setup;
use crate::random::Random;
use crate::units::{MICROSECOND, Nanos};
use crate::workload::spec::{Condition, Destination, OnMiss, Traffic, Verb};

/// Builds a stream's requests. It is valid until an event changes the stream or its key group.
pub(super) struct RequestBuilder<'a> {
    pub traffic: &'a Traffic,
    pub keys: KeyGenerator<'a>,
    /// When the key group changes.
    pub until: Nanos,
    /// The group that RENAME and COPY write to.
    target: KeyGenerator<'a>,

    /// Templates for GET and SET; the key, value and TTL are filled in for each request.
    get: Request,
    set: Request,
}

impl<'a> RequestBuilder<'a> {
    pub fn new(workload: &'a Synthetic, traffic: &'a Traffic, time: Nanos, setup: &Setup) -> Self {
        let (keys, until) = workload.keys_at(workload.group_of(traffic), time, setup);
        let target = traffic.to_keys.as_ref().and_then(|name| workload.id_of(name));
        let refresh_within_ms = traffic.refresh_ahead.map_or(0, |span| millis(span.0) as u32);
        let on_hit = match refresh_within_ms {
            _ if traffic.slides() => OnHit::ApplyTtl,
            0 => OnHit::Nothing,
            _ => OnHit::RefreshAhead,
        };
        let refill = traffic.on_miss == OnMiss::Set;
        let read = Read { refresh_within_ms, refill, on_hit, ..Read::PLAIN };
        let template = |command| Request {
            db: keys.group.db.0 as u16,
            to_replica: traffic.to == Destination::Replica,
            ..Request::new(0, Key::default(), command)
        };
        let only_if = presence(traffic);
        Self {
            traffic,
            keys,
            until,
            target: target.map_or(keys, |id| workload.keys_at(id, time, setup).0),
            get: template(Command::Get(read)),
            set: template(Command::Set {
                digest: Digest::UNKNOWN,
                value: Value::text(0),
                ttl: Ttl::Clear,
                only_if,
                get: false,
            }),
        }
    }

    /// Appends a request. It is built in place, because copying a freshly written one stalls the CPU.
    #[inline(always)]
    pub fn append<'b>(
        &self,
        (verb, index, at): (Verb, u64, Nanos),
        random: &mut Random,
        batch: &'b mut Vec<Request>,
    ) -> &'b mut Request {
        let request = batch.push_mut(*if verb == Verb::Set { &self.set } else { &self.get });
        request.at = at;
        request.key = self.keys.key(index);
        match &mut request.command {
            Command::Set { value, ttl, .. } => {
                *ttl = self.ttl(index, at, random);
                *value = self.keys.value(index, random);
            }
            Command::Get(read) if verb.is_read() => {
                if verb == Verb::GetEx {
                    read.on_hit = OnHit::ApplyTtl;
                }
                self.draw_follow_up(read, index, at, random);
            }
            other => *other = self.command(verb, index, at, random),
        }
        request
    }

    #[inline(always)]
    fn draw_follow_up(&self, read: &mut Read, index: u64, at: Nanos, random: &mut Random) {
        if read.refill || read.on_hit != OnHit::Nothing {
            read.ttl = self.ttl(index, at, random);
            read.value = self.keys.value(index, random);
            if let Some(delay) = &self.traffic.backend_delay {
                read.backend_delay_us = (delay.draw(|| random.bits()) / MICROSECOND) as u32;
            }
        }
    }

    #[inline(always)]
    fn ttl(&self, index: u64, at: Nanos, random: &mut Random) -> Ttl {
        self.keys.ttl(self.traffic.ttl.as_ref(), index, at, random)
    }

    fn command(&self, verb: Verb, index: u64, at: Nanos, random: &mut Random) -> Command {
        let ttl = self.ttl(index, at, random);
        let value = self.keys.value(index, random);
        let set =
            |ttl, only_if, get| Command::Set { value, ttl, only_if, get, digest: Digest::UNKNOWN };
        let expire = |ttl| Command::Expire { ttl, only_if: self.ttl_condition() };
        let batch = self.traffic.batch_of(verb) as u32;
        match verb {
            Verb::Get | Verb::GetMany | Verb::GetEx => self.get.command,
            Verb::GetDel => Command::GetDel,
            Verb::Exists => Command::Exists,
            Verb::Inspect => Command::Inspect,
            Verb::Set => set(ttl, presence(self.traffic), false),
            Verb::SetEx => Command::set(value, ttl),
            Verb::SetMany => Command::set(value, Ttl::Clear),
            Verb::SetNx => set(Ttl::Clear, Presence::Absent, false),
            Verb::GetSet => set(Ttl::Clear, Presence::Any, true),
            Verb::Lock => set(ttl, Presence::Absent, false),
            Verb::Restore => Command::Restore { value, ttl, replace: self.replaces() },
            Verb::Expire => expire(ttl),
            Verb::ExpireAt => expire(match ttl {
                Ttl::In(span) => Ttl::At(self.keys.wall_clock(at) + span),
                other => other,
            }),
            Verb::Persist => Command::Expire { ttl: Ttl::Clear, only_if: TtlCondition::default() },
            Verb::Rename | Verb::RenameNx => {
                Command::Rename { to: self.target.key(index), replace: verb == Verb::Rename }
            }
            Verb::Copy => Command::Copy {
                to: self.target.key(index),
                to_db: self.target.group.db.0 as u16,
                replace: self.replaces(),
            },
            Verb::Move => Command::Move { to_db: self.traffic.to_db.map_or(0, |db| db.0 as u16) },
            Verb::Del => Command::Del,
            Verb::Unlink => Command::Unlink,
            Verb::Incr => Command::Incr { create: true, step: None },
            Verb::Append => Command::Append { bytes: value.size, create: true },
            Verb::Extend => Command::Extend { to_size: value.size },
            Verb::Add => Command::Add(Value { elements: batch, ..value }),
            Verb::Update => Command::Update(Value { elements: batch, ..value }),
            Verb::Remove => Command::Remove { kind: value.kind, elements: batch },
            Verb::Trim => Command::Trim { kind: value.kind, elements: value.elements },
            Verb::Scan => Command::Scan { count: batch },
            Verb::Keys => Command::Keys,
            Verb::RandomKey => Command::RandomKey,
            Verb::FlushDb => Command::Flush { all: false, lazy: None },
            Verb::FlushAll => Command::Flush { all: true, lazy: None },
            Verb::Ping => Command::Other,
        }
    }

    fn replaces(&self) -> bool {
        presence(self.traffic) != Presence::Absent
    }

    fn ttl_condition(&self) -> TtlCondition {
        let is = |condition| self.traffic.only_if == Some(condition);
        TtlCondition {
            without_ttl: is(Condition::Nx),
            with_ttl: is(Condition::Xx),
            later: is(Condition::Gt),
            earlier: is(Condition::Lt),
        }
    }
}

fn presence(traffic: &Traffic) -> Presence {
    match traffic.only_if {
        Some(Condition::Nx) => Presence::Absent,
        Some(Condition::Xx) => Presence::Present,
        _ => Presence::Any,
    }
}
