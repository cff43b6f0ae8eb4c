//! Turns commands on a collection's contents into the reads and writes of whole keys that a scenario has.

use std::sync::Arc;

use crate::Result;
use crate::command::{
    Call, Command, Digest, Effect, Framing, Key, Kind, Presence, Read, Request, Ttl, Value,
};
use crate::engine::{Group, KeyNaming, Servers, Setup, Strategies};
use crate::memory::Sizer;
use crate::server::Settings;
use crate::units::UnixMillis;

/// A hash's fields are taken to be this long. Its values make up the rest of its memory.
const FIELD_SIZE: u32 = 8;
/// Calls in later databases are left out of the inference.
const DATABASES: u64 = 1024;

/// Plays a trace on a server without a limit, to see what each call leaves in its keys.
pub(super) struct CallResolver {
    servers: Servers,
    sizer: Sizer,
}

impl CallResolver {
    pub fn new(seed: u64, groups: usize, started: UnixMillis) -> Result<Self> {
        let settings = Settings { databases: DATABASES, ..Settings::default() };
        let sizer = Sizer::new(&settings, false, false);
        let groups = vec![Group { name: String::new(), naming: KeyNaming::Arbitrary }; groups];
        let setup = Setup { groups, seed, started, ..Setup::new(settings) };
        Ok(Self { servers: Servers::new(setup, &Strategies::default())?, sizer })
    }

    /// Replaces each call among `requests` with a request for each of its keys.
    pub fn resolve(&mut self, requests: &mut Vec<Request>, calls: Arc<[Call]>) {
        self.servers.set_calls(&calls);
        for request in std::mem::take(requests) {
            let is_played = highest_database(&request) < DATABASES;
            if is_played {
                self.servers.execute(&request);
            }
            let Command::Call(index) = request.command else {
                requests.push(request);
                continue;
            };
            let call = &calls[index as usize];
            for (nth, &key) in call.keys.iter().enumerate().filter(|_| is_played) {
                let framing = if nth == 0 { request.framing } else { Framing::SameCommand };
                let command = self.outcome(call, request.db, key);
                requests.push(Request { key, command, framing, ..request });
            }
        }
    }

    fn outcome(&self, call: &Call, db: u16, key: Key) -> Command {
        if call.spec.effect == Effect::Reads {
            return Command::Get(Read::PLAIN);
        }
        self.servers.stored(db, key).map_or(Command::Del, |stored| Command::Set {
            digest: Digest::UNKNOWN,
            value: self.with_mean_elements(stored.value),
            ttl: Ttl::Keep,
            only_if: Presence::Any,
            get: false,
        })
    }

    /// The collection of equal elements that takes the same memory.
    fn with_mean_elements(&self, value: Value) -> Value {
        let Some((_, bytes)) = value.measurement() else { return value };
        let elements = value.elements.max(1);
        let of_size = |size| match value.kind {
            Kind::MeasuredHash => Value::hash(elements, FIELD_SIZE, size),
            Kind::MeasuredSet => Value::collection(Kind::Set, elements, size),
            Kind::MeasuredSortedSet => Value::collection(Kind::SortedSet, elements, size),
            _ => Value::collection(Kind::List, elements, size),
        };
        let (mut low, mut high) = (1, (bytes / u64::from(elements)).clamp(1, 1 << 29) as u32);
        while low < high {
            let middle = low.midpoint(high);
            if self.sizer.contents(of_size(middle)).bytes < bytes {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        of_size(low)
    }
}

fn highest_database(request: &Request) -> u64 {
    u64::from(match request.command {
        Command::Move { to_db } | Command::Copy { to_db, .. } => to_db.max(request.db),
        _ => request.db,
    })
}
