//! Changes a trace's TTLs and key sizes as the user asks.

use super::options::ParsedOptions;
use crate::command::{Command, OnHit, Request, Ttl};
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, UnixMillis};

/// Beyond the streams of a scenario's own traffic.
const STREAM: usize = u32::MAX as usize;

/// The changes to make.
pub(super) struct WhatIf {
    ttl: Option<Ttl>,
    jitter_ms: u64,
    key_size: Option<u16>,
    random: Random,
    started: UnixMillis,
}

impl WhatIf {
    pub fn new(options: &ParsedOptions, seed: u64, started: UnixMillis) -> Self {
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
        if self.ttl.is_some() || self.jitter_ms > 0 {
            requests.iter_mut().for_each(|request| self.change_ttl(request));
        }
    }

    fn change_ttl(&mut self, request: &mut Request) {
        let now = self.started + (request.at / MILLISECOND) as i64;
        let Some((ttl, stores)) = ttl_of(&mut request.command) else { return };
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
pub(super) fn ttl_of(command: &mut Command) -> Option<(&mut Ttl, bool)> {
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
