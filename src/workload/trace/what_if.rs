//! Changes a trace's TTLs and key sizes as the user asks.

use std::sync::Arc;

use super::options::{ParsedOptions, TraceOptions};
use crate::command::{Call, Command, Comparison, OnHit, Request, SetOptions, Timing, Ttl, Words};
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, Nanos, UnixMillis};

/// Beyond the streams of a scenario's own traffic.
const STREAM: usize = u32::MAX as usize;

/// The changes to make.
pub(crate) struct WhatIf {
    ttl: Option<Ttl>,
    jitter_ms: u64,
    key_size: Option<u16>,
    random: Random,
    started: UnixMillis,
}

impl WhatIf {
    /// For requests that do not all come from a [`TraceReader`](super::TraceReader).
    pub fn of(options: &TraceOptions, seed: u64, started: UnixMillis) -> crate::Result<Self> {
        Ok(Self::new(&ParsedOptions::new(options)?, seed, started))
    }

    pub(super) fn new(options: &ParsedOptions, seed: u64, started: UnixMillis) -> Self {
        Self {
            ttl: options.ttl.map(|ms| if ms == 0 { Ttl::Clear } else { Ttl::In(ms as i64) }),
            jitter_ms: options.jitter_ms,
            key_size: options.key_size,
            random: Random::new(seed, Purpose::Traffic, STREAM),
            started,
        }
    }

    pub fn apply(&mut self, requests: &mut [Request]) {
        if let Some(size) = self.key_size {
            requests.iter_mut().for_each(|request| resize_keys(request, size));
        }
        if self.changes_ttls() {
            for request in requests {
                if let Some((ttl, stores)) = ttl_of(&mut request.command) {
                    self.change_ttl(request.at, ttl, stores);
                }
            }
        }
    }

    /// The same for the calls that `requests` refer to.
    pub fn apply_to_calls(&mut self, requests: &[Request], calls: &mut [Call]) {
        if let Some(size) = self.key_size {
            calls.iter_mut().flat_map(|call| &mut call.keys).for_each(|key| key.size = size);
        }
        if self.changes_ttls() && !calls.is_empty() {
            for request in requests {
                if let Command::Call(index) = request.command {
                    self.change_ttl_option(request.at, &mut calls[index as usize]);
                }
            }
        }
    }

    fn changes_ttls(&self) -> bool {
        self.ttl.is_some() || self.jitter_ms > 0
    }

    /// Rewrites the TTL among the options of SET, MSETEX or RESTORE.
    fn change_ttl_option(&mut self, at: Nanos, call: &mut Call) -> Option<()> {
        if let Some(payload) = &mut call.payload {
            self.change_ttl(at, &mut Arc::make_mut(payload).ttl, true);
        }
        let first_option = match call.spec.name {
            "SET" => 3,
            "MSETEX" => 2 + 2 * call.keys.len(),
            _ => return None,
        };
        let words = Vec::from_iter(call.words.iter());
        let (operands, options) = words.split_at_checked(first_option)?;
        let mut ttl = SetOptions::parse(options)?.ttl;
        self.change_ttl(at, &mut ttl, true);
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

    fn change_ttl(&mut self, at: Nanos, ttl: &mut Ttl, stores: bool) {
        let now = self.started + (at / MILLISECOND) as i64;
        // PERSIST, KEEPTTL and an EXPIRE that deletes say nothing of how long a key should live.
        let is_lifetime = match *ttl {
            Ttl::Keep => false,
            Ttl::Clear => stores,
            Ttl::In(ms) => ms > 0,
            Ttl::At(deadline) => deadline > now,
        };
        if is_lifetime {
            *ttl = self.ttl.unwrap_or(*ttl);
            if let Ttl::In(ms) | Ttl::At(ms) = ttl {
                *ms += self.random.below(self.jitter_ms + 1) as i64;
            }
        }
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

fn resize_keys(request: &mut Request, size: u16) {
    request.key.size = size;
    if let Command::Rename { to, .. } | Command::Copy { to, .. } = &mut request.command {
        to.size = size;
    }
}
