//! Decides whether a read that misses is followed by a write, and of what.

use super::block::RequestBlock;
use super::options::{ParsedOptions, RefillRule, TraceOptions};
use crate::Result;
use crate::command::{Command, OnHit, Read, Request, Ttl, Value};
use crate::units::{MILLISECOND, UnixMillis};
use crate::workload::ByHash;

/// How many expired or deleted keys are remembered at least; those that went last.
const GONE_KEPT: usize = 250_000;

/// What follows a miss of one pattern's keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refill {
    /// What the trace's reader has decided.
    AsRead,
    /// What the application was seen to do.
    Learnt,
    /// The writes that create its keys, or if it has none a SET of this value.
    Always(Value),
    Never,
}

impl TraceOptions {
    /// Whether any pattern has a rule of its own.
    pub(crate) fn refills_by_pattern(&self) -> Result<bool> {
        Ok(!ParsedOptions::new(self)?.refill.patterns.is_empty())
    }

    /// The rule of each of these patterns. Those without one have the `usual`.
    pub(crate) fn refills(&self, patterns: &[&str], usual: Refill) -> Result<Vec<Refill>> {
        let options = ParsedOptions::new(self)?;
        options.refill.check(patterns)?;
        let refill = |name: &&str| match options.refill.of_pattern(name) {
            None => usual,
            Some(RefillRule::Always) => Refill::Always(Value::text(options.value_size)),
            Some(RefillRule::Learned) => Refill::Learnt,
            Some(RefillRule::Never | RefillRule::RecordedHits) => Refill::Never,
        };
        Ok(patterns.iter().map(refill).collect())
    }
}

/// Gives reads their refills: the row's size or else the key's last, and the key's last TTL.
pub(super) struct Refiller {
    rule: RefillRule,
    default_size: u32,
    written: ByHash<Written>,
    /// How many keys it may hold before it next forgets some.
    room: usize,
}

#[derive(Clone, Copy)]
struct Written {
    size: u32,
    /// 0 for none.
    ttl_ms: i64,
    /// When it is gone at the latest.
    until: UnixMillis,
}

impl Written {
    fn renew(&mut self, now: UnixMillis) {
        self.until = if self.ttl_ms > 0 { now + self.ttl_ms } else { UnixMillis::MAX };
    }
}

impl Refiller {
    pub fn new(rule: RefillRule, default_size: u32) -> Self {
        Self { rule, default_size, written: ByHash::default(), room: GONE_KEPT }
    }

    /// Learns from the block's writes, and adds refills to its reads.
    pub fn apply(&mut self, block: &mut RequestBlock, started: UnixMillis) {
        if matches!(self.rule, RefillRule::Always | RefillRule::RecordedHits) {
            for (request, details) in block.requests.iter_mut().zip(&block.details) {
                self.follow(request, details.size, started);
            }
        }
    }

    /// `size` is the row's, if it has one.
    #[inline(always)]
    fn follow(&mut self, request: &mut Request, size: Option<u32>, started: UnixMillis) {
        let (hash, now) = (request.key.hash, started + (request.at / MILLISECOND) as i64);
        match &mut request.command {
            Command::Get(_) if self.rule == RefillRule::RecordedHits && size == Some(0) => {}
            Command::Get(read) if read.value.kind.is_string() => self.refill(read, hash, size, now),
            Command::Set { value, ttl, .. } => self.remember(hash, Some(value.size), *ttl, now),
            Command::Expire { ttl, .. } => self.remember(hash, None, *ttl, now),
            Command::Del | Command::Unlink | Command::GetDel | Command::Rename { .. } => {
                if let Some(last) = self.written.get_mut(&hash) {
                    last.until = now;
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn refill(&mut self, read: &mut Read, hash: u64, size: Option<u32>, now: UnixMillis) {
        let last = if self.written.is_empty() { None } else { self.written.get_mut(&hash) };
        let last = last.map(|last| {
            last.renew(now);
            *last
        });
        let size = size.filter(|&size| size > 0).or(last.map(|last| last.size));
        read.refill = true;
        read.value = Value::text(size.unwrap_or(self.default_size));
        if read.ttl == Ttl::Keep && read.on_hit == OnHit::Nothing {
            let ttl_ms = last.map_or(0, |last| last.ttl_ms);
            read.ttl = if ttl_ms > 0 { Ttl::In(ttl_ms) } else { Ttl::Clear };
        }
    }

    fn remember(&mut self, hash: u64, size: Option<u32>, ttl: Ttl, now: UnixMillis) {
        if self.written.len() >= self.room {
            self.forget(now);
        }
        let last = self.written.entry(hash).or_insert(Written {
            size: self.default_size,
            ttl_ms: 0,
            until: now,
        });
        last.size = size.unwrap_or(last.size);
        last.ttl_ms = match ttl {
            Ttl::Clear => 0,
            Ttl::In(ms) if ms > 0 => ms,
            Ttl::At(deadline) if deadline > now => deadline - now,
            _ => last.ttl_ms,
        };
        last.renew(now);
    }

    /// Drops the keys that have been gone for longest.
    #[cold]
    fn forget(&mut self, now: UnixMillis) {
        let mut gone: Vec<_> =
            self.written.values().map(|it| it.until).filter(|&it| it <= now).collect();
        if let Some(surplus) = gone.len().checked_sub(GONE_KEPT + 1) {
            let last = *gone.select_nth_unstable(surplus).1;
            self.written.retain(|_, it| it.until > last);
        }
        self.room = self.written.len() * 3 / 2 + 1;
    }
}
