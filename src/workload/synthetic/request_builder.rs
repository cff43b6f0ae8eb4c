//! Turns a command's name and a key's index into a request.

use super::Synthetic;
use super::keys::{KeyGenerator, millis};
use crate::command::{
    Command, Digest, Framing, Key, OnHit, Presence, Read, Request, Ttl, TtlCondition, Value,
};
use crate::engine::Setup;
use crate::random::Random;
use crate::units::{MICROSECOND, Nanos};
use crate::workload::spec::{
    Condition, Destination, Elements, KeyType, Lifetime, Spread, Step, Traffic, Verb,
};

/// Builds a stream's requests. It is valid until an event changes the stream or its key group.
pub(super) struct RequestBuilder<'a> {
    pub traffic: &'a Traffic,
    pub keys: KeyGenerator<'a>,
    /// When the key group changes.
    pub until: Nanos,
    /// Whether a request can be followed by others to its key.
    pub has_sequences: bool,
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
        let refill = traffic.on_miss.is_plain_set() && !traffic.is_guarded();
        let read = Read { refresh_within_ms, refill, on_hit, ..Read::PLAIN };
        let template = |command| Request {
            db: keys.group.db.0 as u16,
            to_replica: traffic.to == Destination::Replica,
            ..Request::new(0, Key::default(), command)
        };
        let only_if = presence(traffic.only_if);
        Self {
            traffic,
            keys,
            until,
            has_sequences: traffic.is_guarded() || !traffic.op.steps().is_empty(),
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
            other => *other = self.plain_command(verb, index, at, random),
        }
        request
    }

    /// Appends the stream's sequence. What follows a hit or a miss comes after its first read.
    pub fn append_sequence(
        &self,
        (index, at): (u64, Nanos),
        random: &mut Random,
        batch: &mut Vec<Request>,
    ) {
        let steps = self.traffic.op.steps();
        let first_read = steps.iter().position(|step| step.op.verb.is_read());
        for (position, step) in steps.iter().enumerate() {
            let verb = step.op.verb;
            if first_read == Some(position) {
                let request = self.append((verb, index, at), random, batch);
                if let (Command::Get(read), Some(ttl)) = (&mut request.command, &step.ttl) {
                    read.ttl = self.keys.ttl(Some(ttl), index, at, random);
                }
                self.append_follow_ups((index, at), random, batch);
            } else {
                let usual = Options::of(self.traffic, verb);
                let command = self.step_command(step, usual, (index, at), random);
                batch.push(Request { at, key: self.keys.key(index), command, ..self.get });
            }
        }
    }

    /// Appends what follows a read. The commands for a hit go first, since those for a miss would
    /// create the key.
    pub fn append_follow_ups(
        &self,
        (index, at): (u64, Nanos),
        random: &mut Random,
        batch: &mut Vec<Request>,
    ) {
        if !self.traffic.is_guarded() {
            return;
        }
        let Traffic { on_hit, on_miss, ttl, .. } = self.traffic;
        let key = self.keys.key(index);
        for (sequence, guard) in [(on_hit, Framing::IfPresent), (on_miss, Framing::IfAbsent)] {
            let mut is_absent = guard == Framing::IfAbsent;
            for (position, step) in sequence.0.iter().enumerate() {
                let creates = step.op.verb.creates();
                let elements = if is_absent && creates { None } else { Some(1) };
                let usual = Options { ttl: ttl.as_ref(), only_if: None, elements };
                let command = self.step_command(step, usual, (index, at), random);
                let framing = if position == 0 { guard } else { Framing::Then };
                batch.push(Request { at, key, command, framing, ..self.get });
                is_absent &= !creates;
            }
        }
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

    fn plain_command(&self, verb: Verb, index: u64, at: Nanos, random: &mut Random) -> Command {
        let ttl = self.ttl(index, at, random);
        let value = self.keys.value(index, random);
        self.command(verb, (value, ttl), Options::of(self.traffic, verb), (index, at))
    }

    fn step_command(
        &self,
        step: &Step,
        mut options: Options,
        (index, at): (u64, Nanos),
        random: &mut Random,
    ) -> Command {
        let ttl = self.keys.ttl(step.ttl.as_ref().or(options.ttl), index, at, random);
        let mut value = self.keys.value(index, random);
        let size = step.value_size.as_ref().map(|size| size.draw(|| random.bits()) as u32);
        if let Some(Elements::Count(count)) = &step.elements {
            value.elements = count.draw(|| random.bits()) as u32;
        }
        if size.is_some() || step.elements.is_some() {
            value = self.keys.group.value(size.unwrap_or(value.size), value.elements);
        }
        options.elements = options.elements.filter(|_| step.elements.is_none());
        options.only_if = step.only_if.or(options.only_if);
        // Only a list grows when all its elements are written again.
        let rewrites =
            step.elements == Some(Elements::All) && self.keys.group.kind != KeyType::List;
        let verb = match step.new {
            Some(share) if random.fraction() < share => Verb::Add,
            Some(_) => Verb::Update,
            None if rewrites && step.op.verb == Verb::Add => Verb::Update,
            None => step.op.verb,
        };
        self.command(verb, (value, ttl), options, (index, at))
    }

    #[inline(always)]
    fn command(
        &self,
        verb: Verb,
        (value, ttl): (Value, Ttl),
        options: Options,
        (index, at): (u64, Nanos),
    ) -> Command {
        let only_if = presence(options.only_if);
        let replace = only_if != Presence::Absent;
        let set =
            |ttl, only_if, get| Command::Set { value, ttl, only_if, get, digest: Digest::UNKNOWN };
        let expire = |ttl| Command::Expire { ttl, only_if: ttl_condition(options.only_if) };
        let batch = options.elements.unwrap_or(value.elements);
        match verb {
            Verb::Get | Verb::GetMany => Command::GET,
            Verb::GetEx => {
                Command::Get(Read { ttl, value, on_hit: OnHit::ApplyTtl, ..Read::PLAIN })
            }
            Verb::GetDel => Command::GetDel,
            Verb::Exists => Command::Exists,
            Verb::Inspect => Command::Inspect,
            Verb::Set => set(ttl, only_if, false),
            Verb::SetEx => Command::set(value, ttl),
            Verb::SetMany => Command::set(value, Ttl::Clear),
            Verb::SetNx => set(Ttl::Clear, Presence::Absent, false),
            Verb::GetSet => set(Ttl::Clear, Presence::Any, true),
            Verb::Lock => set(ttl, Presence::Absent, false),
            Verb::Restore => Command::Restore { value, ttl, replace },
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
                replace,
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
}

/// What a command takes from its stream.
#[derive(Clone, Copy)]
struct Options<'a> {
    ttl: Option<&'a Spread<Lifetime>>,
    only_if: Option<Condition>,
    /// SCAN's COUNT, or the elements added or removed; none for all that the value has.
    elements: Option<u32>,
}

impl<'a> Options<'a> {
    #[inline]
    fn of(traffic: &'a Traffic, verb: Verb) -> Self {
        let elements = Some(traffic.batch_of(verb) as u32);
        Self { ttl: traffic.ttl.as_ref(), only_if: traffic.only_if, elements }
    }
}

fn ttl_condition(only_if: Option<Condition>) -> TtlCondition {
    let is = |condition| only_if == Some(condition);
    TtlCondition {
        without_ttl: is(Condition::Nx),
        with_ttl: is(Condition::Xx),
        later: is(Condition::Gt),
        earlier: is(Condition::Lt),
    }
}

fn presence(only_if: Option<Condition>) -> Presence {
    match only_if {
        Some(Condition::Nx) => Presence::Absent,
        Some(Condition::Xx) => Presence::Present,
        _ => Presence::Any,
    }
}
