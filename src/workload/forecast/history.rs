//! What happened to each key of a dump and a capture, on a server without limits.

use std::collections::BTreeMap;

use super::members::MemberCounts;
use super::popularity::HOT;
use super::sequences::{NodeId, Sequences};
use crate::command::{Call, Command, GroupId, Key, Request};
use crate::engine::StoredKey;
use crate::host_memory::prefetch;
use crate::units::{MILLISECOND, Nanos, SECOND, UnixMillis};

/// A write may follow a read by this much, since a backend is asked between the two.
pub(super) const BACKEND_DELAY: Nanos = SECOND;

/// How many visits ahead a walk along them starts to load their keys.
const PREFETCH_AHEAD: usize = 16;

/// Whether a key was there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Present,
    Absent,
    /// Neither a dump nor an earlier write tells.
    Unknown,
}

/// The commands that a client sends to one key in one go.
#[derive(Debug, Clone, Copy)]
pub(super) struct Visit {
    pub at: Nanos,
    /// Its position in [`History::keys`].
    pub key: u32,
    /// Its last command.
    pub sequence: NodeId,
    /// The milliseconds since the key's visit before; `u32::MAX` for its first.
    pub gap_ms: u32,
    pub before: State,
    pub leaves_key: bool,
    /// Whether it moves the key's deadline.
    pub renews: bool,
    /// Whether a command after its first is part of a script, or of a command on several keys.
    pub has_joined_tail: bool,
    /// For a key named after a time window, how many windows before the present one that is.
    pub windows_ago: i8,
}

impl Visit {
    pub fn creates(&self) -> bool {
        self.before != State::Present && self.leaves_key
    }

    pub fn deletes(&self) -> bool {
        self.before == State::Present && !self.leaves_key
    }

    pub fn is_first(&self) -> bool {
        self.gap_ms == u32::MAX
    }
}

/// One key of one request.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    /// [`Step::NO_VISIT`] for a request without a key.
    pub visit: u32,
    pub node: NodeId,
    /// Whether it added members to a collection that was there already.
    pub adds_members: bool,
    /// Whether the key was there before it, and after it.
    pub presence: [bool; 2],
}

impl Step {
    pub const NO_VISIT: u32 = u32::MAX;
}

/// A key that the capture names. Keys that differ only in their time window count as one.
#[derive(Debug, Clone, Copy)]
pub(super) struct KeyHistory {
    pub key: Key,
    pub pattern: u32,
    /// Its position among the keys of its pattern.
    pub nth: u32,
    pub first_visit: u32,
    pub last_visit: u32,
    pub visits: u32,
    /// Its position in [`History::dumped`].
    pub dumped: Option<u32>,
    /// That of its first name, which `key` has lost if the name has a time window.
    pub slot: u16,
    pub last_command: Nanos,
    pub is_written: bool,
}

/// A key of the dump.
#[derive(Debug, Clone, Copy)]
pub(super) struct DumpedKey {
    pub key: Key,
    pub pattern: u32,
    /// The seconds that it had left when the dump was written, if it has a TTL.
    pub left: Option<f32>,
    pub idle_seconds: u32,
    pub frequency: Option<u8>,
    pub is_visited: bool,
}

/// The TTLs that commands gave, in seconds.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct GivenTtls {
    count: f64,
    sum: f64,
    pub shortest: f64,
    pub longest: f64,
}

impl GivenTtls {
    pub fn add(&mut self, ttl: f64) {
        self.shortest = if self.count == 0.0 { ttl } else { self.shortest.min(ttl) };
        (self.count, self.sum, self.longest) =
            (self.count + 1.0, self.sum + ttl, self.longest.max(ttl));
    }

    pub fn mean(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// The keys of one pattern in one database.
#[derive(Debug, Default)]
pub(super) struct PatternHistory {
    pub group: GroupId,
    pub db: u16,
    pub window: Option<Nanos>,
    pub ttls: GivenTtls,
    pub members: MemberCounts,
    /// Positions in the lists of the same names in [`History`].
    pub keys: Vec<u32>,
    pub visits: Vec<u32>,
    pub dumped: Vec<u32>,
    /// A random sample of the dump's keys.
    pub dump_sample: Vec<StoredKey>,
}

/// All that the files show.
#[derive(Default)]
pub(super) struct History {
    /// The wall clock at time zero.
    pub started: UnixMillis,
    pub patterns: Vec<PatternHistory>,
    pub keys: Vec<KeyHistory>,
    pub visits: Vec<Visit>,
    pub steps: Vec<Step>,
    pub dumped: Vec<DumpedKey>,
    pub sequences: Sequences,
    /// The arrivals of the first request and the last.
    pub span: Option<(Nanos, Nanos)>,
    /// Whether the server was given every key that it had at time zero.
    pub knows_start: bool,
    /// The steps that are FLUSHDB or FLUSHALL.
    pub flushes: Vec<usize>,
    /// By how much the capture's own clock is behind the run's.
    pub early_by: Nanos,
    pub clustered: bool,
}

/// The keys that a request names: its own, then any others.
pub(super) fn keys_of(request: &Request, call: Option<&Call>) -> impl Iterator<Item = Key> {
    let target = match request.command {
        Command::Rename { to, .. } | Command::Copy { to, .. } => Some(to),
        _ => None,
    };
    let further = call.into_iter().flat_map(|call| call.keys.iter().skip(1).copied());
    std::iter::once(request.key).chain(target).chain(further)
}

impl History {
    /// The length of the capture in seconds.
    pub fn seconds(&self) -> f64 {
        self.span.map_or(0, |(first, last)| last - first).max(MILLISECOND) as f64 / SECOND as f64
    }

    /// The seconds from the first request to `at`.
    pub fn seconds_to(&self, at: Nanos) -> f64 {
        (at - self.span.map_or(0, |(first, _)| first)) as f64 / SECOND as f64
    }

    pub fn visits_of(&self, pattern: usize) -> impl Iterator<Item = &Visit> + Clone {
        self.patterns[pattern].visits.iter().map(|&visit| &self.visits[visit as usize])
    }

    /// A pattern's visits, each with its position and its key. The keys come in no order, so they
    /// are loaded ahead.
    pub fn visits_with_keys(
        &self,
        pattern: usize,
    ) -> impl Iterator<Item = (usize, &Visit, &KeyHistory)> {
        let own = &self.patterns[pattern].visits;
        own.iter().enumerate().map(move |(nth, &index)| {
            if let Some(&later) = own.get(nth + PREFETCH_AHEAD) {
                self.prefetch_key(self.visits[later as usize].key);
            }
            let visit = &self.visits[index as usize];
            (index as usize, visit, &self.keys[visit.key as usize])
        })
    }

    /// Starts to load a key, which may lie across two cache lines.
    #[inline]
    pub fn prefetch_key(&self, key: u32) {
        let start = self.keys.as_ptr().wrapping_add(key as usize);
        prefetch(start);
        prefetch(start.wrapping_add(1).wrapping_byte_sub(1));
    }

    pub fn keys_of(&self, pattern: usize) -> impl Iterator<Item = &KeyHistory> + Clone {
        self.patterns[pattern].keys.iter().map(|&key| &self.keys[key as usize])
    }

    pub fn dumped_of(&self, pattern: usize) -> impl Iterator<Item = &DumpedKey> + Clone {
        self.patterns[pattern].dumped.iter().map(|&key| &self.dumped[key as usize])
    }

    /// The sequences that create a pattern's keys, each with how often it does.
    pub fn creations(&self, pattern: usize) -> BTreeMap<NodeId, f64> {
        let mut counts = BTreeMap::new();
        for visit in self.visits_of(pattern).filter(|visit| visit.creates()) {
            *counts.entry(visit.sequence).or_default() += 1.0;
        }
        counts
    }

    pub fn first_visit(&self, key: &KeyHistory) -> &Visit {
        &self.visits[key.first_visit as usize]
    }

    pub fn last_visit(&self, key: &KeyHistory) -> &Visit {
        &self.visits[key.last_visit as usize]
    }

    /// Whether a key is busy, over most of the capture.
    pub fn is_hot(&self, key: &KeyHistory) -> bool {
        let span = || self.last_visit(key).at - self.first_visit(key).at;
        key.visits as usize >= HOT && span() as f64 / SECOND as f64 > self.seconds() / 2.0
    }

    pub fn wall_clock(&self, at: Nanos) -> UnixMillis {
        self.started + (at / MILLISECOND) as i64
    }
}

/// The number of the time window that an instant is in.
pub(super) fn window_at(instant: UnixMillis, window: Nanos) -> u64 {
    instant as u64 / (window / MILLISECOND).max(1)
}
