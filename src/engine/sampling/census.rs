//! The first pass over a trace and a dump. It finds the keys with the most requests and bytes in
//! bounded memory, by forgetting the lighter half whenever its table is full.

use rustc_hash::FxHashMap;

use super::joins::{Joins, other_key};
use crate::Result;
use crate::command::{Call, Command, Effect, GroupId, Key, Request, Ttl, Value};
use crate::engine::StoredKey;

const MOST_KEYS: usize = 110_000;
/// Roughly what a server adds to each key, and to each element.
const KEY_OVERHEAD: u64 = 56;
const ELEMENT_OVERHEAD: u64 = 16;

/// What was seen of a key, or of a set of joined keys.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Usage {
    pub group: GroupId,
    pub has_ttl: bool,
    /// Whether it was read before anything had stored it.
    pub read_first: bool,
    /// Its place in the order of first appearance.
    pub order: u64,
    pub requests: u64,
    /// The most that it held, roughly; 0 if nothing stored it.
    pub bytes: u64,
    value_bytes: u64,
}

impl Usage {
    fn store(&mut self, key: Key, value_bytes: u64) {
        self.value_bytes = value_bytes;
        self.bytes = self.bytes.max(value_bytes.saturating_add(KEY_OVERHEAD + u64::from(key.size)));
    }

    fn follow(&mut self, key: Key, command: &Command) {
        self.requests += 1;
        self.read_first |= self.bytes == 0 && super::is_read(command);
        let held = self.value_bytes;
        match *command {
            Command::Get(read) if read.refill => self.write(key, read.value, read.ttl),
            Command::Set { value, ttl, .. } | Command::Restore { value, ttl, .. } => {
                self.write(key, value, ttl)
            }
            Command::Expire { .. } => self.has_ttl = true,
            Command::Add(value) => self.store(key, held.saturating_add(bytes_of(value))),
            Command::Append { bytes, .. } => self.store(key, held.saturating_add(bytes.into())),
            Command::Update(value) => self.store(key, held.max(bytes_of(value))),
            Command::Extend { to_size } => self.store(key, held.max(to_size.into())),
            Command::Incr { .. } => self.store(key, held),
            Command::Del | Command::Unlink | Command::GetDel => self.value_bytes = 0,
            _ => {}
        }
    }

    fn write(&mut self, key: Key, value: Value, ttl: Ttl) {
        self.has_ttl |= matches!(ttl, Ttl::In(_) | Ttl::At(_));
        self.store(key, bytes_of(value));
    }

    fn add(&mut self, other: &Self) {
        let first = if other.order < self.order { *other } else { *self };
        *self = Self {
            has_ttl: self.has_ttl | other.has_ttl,
            requests: self.requests + other.requests,
            bytes: self.bytes.saturating_add(other.bytes),
            ..first
        };
    }
}

fn bytes_of(value: Value) -> u64 {
    if let Some((_, bytes)) = value.measurement() {
        return bytes;
    }
    let size = u64::from(value.size);
    let element = size + u64::from(value.field_size) + ELEMENT_OVERHEAD;
    if value.kind.is_string() { size } else { element.saturating_mul(value.elements.into()) }
}

/// The sum of some amounts, and of their squares.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Moments {
    pub sum: f64,
    pub squares: f64,
}

impl Moments {
    pub fn add(&mut self, amount: f64) {
        self.sum += amount;
        self.squares += amount * amount;
    }
}

/// The keys that have dropped out of the table.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Forgotten {
    pub keys: u64,
    pub requests: Moments,
    pub bytes: Moments,
}

/// What a sample must know of the keys beforehand.
#[derive(Default)]
pub(crate) struct Census {
    keys: FxHashMap<u64, Usage>,
    joins: Joins,
    pub(super) forgotten: Forgotten,
}

/// Each joined key with the root of its set.
type Roots = Vec<(u64, u64)>;

impl Census {
    pub fn add_stored(&mut self, keys: &[StoredKey]) {
        for stored in keys {
            let ttl = stored.deadline.map_or(Ttl::Clear, Ttl::At);
            self.usage_of(stored.key).write(stored.key, stored.value, ttl);
        }
    }

    /// Adds a request of the batch that has these `calls`.
    pub fn add_request(&mut self, request: &Request, calls: &[Call]) -> Result<()> {
        let Request { key, mut command, .. } = *request;
        if let Command::Call(index) = command {
            return self.add_call(&calls[index as usize]);
        }
        if let Command::Keys
        | Command::Flush { .. }
        | Command::Scan { .. }
        | Command::Purge
        | Command::RandomKey
        | Command::Other = command
        {
            return Ok(());
        }
        let usage = self.usage_of(key);
        usage.follow(key, &command);
        let Some(&mut other) = other_key(&mut command) else { return Ok(()) };
        let value_bytes = usage.value_bytes;
        self.usage_of(other).store(other, value_bytes);
        self.joins.join(key.hash, other.hash)
    }

    /// What a call sends is taken to stay in its key, which bounds the key's size.
    fn add_call(&mut self, call: &Call) -> Result<()> {
        let Some((&key, others)) = call.keys.split_first() else { return Ok(()) };
        let usage = self.usage_of(key);
        usage.requests += 1;
        usage.read_first |= usage.bytes == 0 && call.spec.effect == Effect::Reads;
        if call.spec.effect == Effect::Grows {
            let sent = call.words.iter().skip(2).map(|word| word.len() as u64 + ELEMENT_OVERHEAD);
            usage.store(key, usage.value_bytes.saturating_add(sent.sum()));
        }
        others.iter().try_for_each(|&other| {
            self.usage_of(other);
            self.joins.join(key.hash, other.hash)
        })
    }

    #[inline]
    fn usage_of(&mut self, key: Key) -> &mut Usage {
        if self.keys.len() >= MOST_KEYS {
            self.forget_light_keys();
        }
        let order = self.forgotten.keys + self.keys.len() as u64;
        self.keys.entry(key.hash).or_insert(Usage { group: key.group, order, ..Usage::default() })
    }

    /// Keeps at most a quarter of the keys for their requests, and a quarter for their bytes.
    #[cold]
    fn forget_light_keys(&mut self) {
        let third_quartile = |of: fn(&Usage) -> u64| {
            let mut amounts: Vec<_> = self.keys.values().map(of).collect();
            *amounts.select_nth_unstable(MOST_KEYS / 4 * 3).1
        };
        let (requests, bytes) = (third_quartile(|it| it.requests), third_quartile(|it| it.bytes));
        let mut kept = Vec::new();
        for (hash, usage) in self.keys.drain() {
            if usage.requests > requests || usage.bytes > bytes {
                kept.push((hash, usage));
            } else {
                self.forgotten.keys += 1;
                self.forgotten.requests.add(usage.requests as f64);
                self.forgotten.bytes.add(usage.bytes as f64);
            }
        }
        self.keys.extend(kept);
    }

    /// The usage of each set of joined keys and of each lone key in the table, by its root; and
    /// every joined key with its root.
    pub(super) fn into_sets(mut self) -> (Vec<(u64, Usage)>, Roots) {
        let joined: Vec<_> =
            self.joins.keys().into_iter().map(|hash| (hash, self.joins.root(hash))).collect();
        // A set weighs something for each key, even one that was forgotten.
        let unknown =
            Usage { order: u64::MAX, requests: 1, bytes: KEY_OVERHEAD, ..Usage::default() };
        for &(hash, root) in &joined {
            if hash != root {
                let usage = self.keys.remove(&hash).unwrap_or(unknown);
                self.keys.entry(root).or_insert(unknown).add(&usage);
            }
        }
        (self.keys.into_iter().collect(), joined)
    }
}
