//! Decides whether a read that misses is followed by a write, and of what.

use super::options::Refill;
use crate::command::{Command, OnHit, Read, Request, Ttl, Value};
use crate::units::UnixMillis;
use crate::workload::ByHash;

/// Gives reads their refills: the row's size or else the key's last, and the key's last TTL.
pub(super) struct Refiller {
    rule: Refill,
    default_size: u32,
    written: ByHash<Written>,
}

#[derive(Clone, Copy)]
struct Written {
    size: u32,
    /// 0 for none.
    ttl_ms: i64,
}

impl Refiller {
    pub fn new(rule: Refill, default_size: u32) -> Self {
        Self { rule, default_size, written: ByHash::default() }
    }

    /// Learns from a write, or adds the refill to a read. `size` is the row's, if it has one.
    #[inline(always)]
    pub fn follow(&mut self, request: &mut Request, size: Option<u32>, now: UnixMillis) {
        if self.rule == Refill::Never {
            return;
        }
        let hash = request.key.hash;
        match &mut request.command {
            Command::Get(_) if self.rule == Refill::ProductionHits && size == Some(0) => {}
            Command::Get(read) if read.value.kind.is_string() => self.refill(read, hash, size),
            Command::Set { value, ttl, .. } => self.remember(hash, Some(value.size), *ttl, now),
            Command::Expire { ttl, .. } => self.remember(hash, None, *ttl, now),
            _ => {}
        }
    }

    #[inline(always)]
    fn refill(&self, read: &mut Read, hash: u64, size: Option<u32>) {
        let last = if self.written.is_empty() { None } else { self.written.get(&hash) };
        let size = size.filter(|&size| size > 0).or(last.map(|last| last.size));
        read.refill = true;
        read.value = Value::text(size.unwrap_or(self.default_size));
        if read.ttl == Ttl::Keep && read.on_hit == OnHit::Nothing {
            let ttl_ms = last.map_or(0, |last| last.ttl_ms);
            read.ttl = if ttl_ms > 0 { Ttl::In(ttl_ms) } else { Ttl::Clear };
        }
    }

    fn remember(&mut self, hash: u64, size: Option<u32>, ttl: Ttl, now: UnixMillis) {
        let last =
            self.written.entry(hash).or_insert(Written { size: self.default_size, ttl_ms: 0 });
        last.size = size.unwrap_or(last.size);
        last.ttl_ms = match ttl {
            Ttl::Clear => 0,
            Ttl::In(ms) if ms > 0 => ms,
            Ttl::At(deadline) if deadline > now => deadline - now,
            _ => last.ttl_ms,
        };
    }
}
