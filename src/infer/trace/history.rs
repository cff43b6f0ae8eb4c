//! Follows each key through a trace, as a server without a memory limit would.

use enum_map::Enum;

use crate::command::{Command, GroupId, OnHit, Request, Ttl, Value};
use crate::units::{MILLISECOND, NEVER, Nanos, UnixMillis};
use crate::workload::ByHash;

/// A command this soon after another on the same key counts as the same client's follow-up.
const FOLLOW_UP_WINDOW: Nanos = 200 * MILLISECOND;

/// What a request does, in the terms of synthetic traffic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub(super) enum TraceOp {
    Get,
    Exists,
    Set,
    Expire,
    Del,
}

/// One request to a key.
#[derive(Debug, Clone, Copy)]
pub(super) struct KeyAccess {
    pub key: u32,
    pub op: TraceOp,
    /// A read that has a refill, or a write that follows a miss.
    pub refills: bool,
    /// A read that renews the TTL.
    pub slides: bool,
    /// Whether it gave the key `ttl_ms`.
    pub stores: bool,
    /// 0 for none.
    pub ttl_ms: u64,
}

/// What is known of one key.
#[derive(Debug, Clone, Default)]
pub(super) struct KeyHistory {
    pub prefix: GroupId,
    pub db: u16,
    pub size: u16,
    /// Its last value, if it ever had one.
    pub value: Option<Value>,
    /// Its last TTL; 0 for none.
    pub ttl_ms: u64,
    pub requests: u32,
    pub first_at: Nanos,
    pub last_at: Nanos,
    pub class: u16,
    last_step: u32,
    /// 0 while it is absent.
    lives_until: Nanos,
}

/// A trace's keys, and its requests in order.
#[derive(Default)]
pub(super) struct History {
    places: ByHash<u32>,
    pub keys: Vec<KeyHistory>,
    pub steps: Vec<KeyAccess>,
    pub end: Nanos,
}

fn identity(request: &Request) -> u64 {
    request.key.hash ^ u64::from(request.db)
}

impl History {
    /// The key that `request` names, if it has been seen.
    pub fn key_of(&self, request: &Request) -> Option<&KeyHistory> {
        self.places.get(&identity(request)).map(|&place| &self.keys[place as usize])
    }

    pub fn add(&mut self, request: &Request, started: UnixMillis) {
        self.end = request.at;
        let Some(op) = op_of(request.command) else { return };
        let place = *self.places.entry(identity(request)).or_insert(self.keys.len() as u32);
        if place as usize == self.keys.len() {
            let (prefix, size, db) = (request.key.group, request.key.size, request.db);
            self.keys.push(KeyHistory {
                prefix,
                db,
                size,
                first_at: request.at,
                ..KeyHistory::default()
            });
        }
        let key = &mut self.keys[place as usize];
        let is_follow_up = key.requests > 0 && request.at - key.last_at <= FOLLOW_UP_WINDOW;
        let before = self.steps.get_mut(key.last_step as usize).filter(|_| is_follow_up);
        let was_absent = key.lives_until <= request.at;
        let mut step =
            KeyAccess { key: place, op, refills: false, slides: false, stores: false, ttl_ms: 0 };
        key.apply(request, started + (request.at / MILLISECOND) as i64, &mut step);
        match (op, before) {
            // HSET then EXPIRE is one write with a TTL, and GET then EXPIRE a sliding TTL.
            (TraceOp::Expire, Some(before)) if matches!(before.op, TraceOp::Get | TraceOp::Set) => {
                before.slides = before.op == TraceOp::Get;
                (before.stores, before.ttl_ms) = (step.stores, step.ttl_ms);
                return;
            }
            (TraceOp::Set, Some(before)) => step.refills = was_absent && before.op == TraceOp::Get,
            _ => {}
        }
        (key.requests, key.last_at, key.last_step) =
            (key.requests + 1, request.at, self.steps.len() as u32);
        self.steps.push(step);
    }
}

fn op_of(command: Command) -> Option<TraceOp> {
    use Command::*;
    Some(match command {
        Get(_) => TraceOp::Get,
        Exists | Inspect => TraceOp::Exists,
        Del | Unlink | GetDel | Expire { ttl: Ttl::In(..=0), .. } => TraceOp::Del,
        Expire { .. } => TraceOp::Expire,
        Set { .. } | Restore { .. } | Incr { .. } | Append { .. } | Extend { .. } => TraceOp::Set,
        Add(_) | Update(_) | Remove { .. } | Trim { .. } => TraceOp::Set,
        Rename { .. }
        | Copy { .. }
        | Move { .. }
        | Scan { .. }
        | Keys
        | RandomKey
        | Flush { .. }
        | Call(_)
        | Other => {
            return None;
        }
    })
}

impl KeyHistory {
    fn apply(&mut self, request: &Request, now: UnixMillis, step: &mut KeyAccess) {
        let held = self.value.filter(|_| self.lives_until > request.at);
        let (value, ttl) = match request.command {
            _ if step.op == TraceOp::Del => return self.lives_until = 0,
            Command::Get(read) => {
                (step.refills, step.slides) = (read.refill, read.on_hit == OnHit::ApplyTtl);
                match held {
                    None if read.refill => (Some(read.value), read.ttl),
                    Some(_) if step.slides => (held, read.ttl),
                    _ => return,
                }
            }
            Command::Set { value, ttl, .. } | Command::Restore { value, ttl, .. } => {
                (Some(value), ttl)
            }
            Command::Expire { ttl, .. } => (held, ttl),
            command => (changed(held, command), Ttl::Keep),
        };
        let Some(value) = value else { return };
        self.ttl_ms = match ttl {
            Ttl::Keep if held.is_some() => self.ttl_ms,
            Ttl::Keep | Ttl::Clear => 0,
            Ttl::In(ms) => ms.max(1) as u64,
            Ttl::At(deadline) => (deadline - now).max(1) as u64,
        };
        if ttl != Ttl::Keep || held.is_none() {
            let lifetime =
                if self.ttl_ms == 0 { NEVER } else { self.ttl_ms.saturating_mul(MILLISECOND) };
            self.lives_until = request.at.saturating_add(lifetime);
        }
        self.value = Some(value);
        (step.stores, step.ttl_ms) = (true, self.ttl_ms);
    }
}

/// About what a change in place makes of a value.
fn changed(held: Option<Value>, command: Command) -> Option<Value> {
    let (size, elements) = held.map_or((0, 0), |value| (value.size, value.elements));
    Some(match command {
        Command::Incr { .. } => held.unwrap_or(Value::integer(1)),
        Command::Append { bytes, .. } => Value::text(size.saturating_add(bytes).min(512 << 20)),
        Command::Extend { to_size } => Value::text(size.max(to_size)),
        Command::Add(more) => Value { elements: elements.saturating_add(more.elements), ..more },
        Command::Update(value) => held.unwrap_or(value),
        Command::Remove { elements: fewer, .. } => {
            Value { elements: elements.saturating_sub(fewer), ..held? }
        }
        Command::Trim { elements: most, .. } => Value { elements: elements.min(most), ..held? },
        _ => return None,
    })
}
