//! Plays a dump and a capture to a server without limits, and notes what happens to each key.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::members::MemberCounts;
use super::sequences::{Example, NodeId, Sequences, Signature};
use crate::command::{Call, Command, Framing, GroupId, Key, Request, SLOTS, Value};
use crate::engine::{Servers, StoredKey};
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, Nanos, SECOND, UnixMillis};
use crate::workload::{ByHash, Keying};

/// The commands of one visit follow each other within this.
const COMMAND_GAP: Nanos = 20 * MILLISECOND;
/// A write may follow a read by this much, since a backend is asked between the two.
pub(super) const BACKEND_DELAY: Nanos = SECOND;

const PREFETCH_AHEAD: usize = 8;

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
    last_command: Nanos,
    is_written: bool,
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
    fn add(&mut self, ttl: f64) {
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
    by_hash: ByHash<u32>,
}

impl PatternHistory {
    /// What tells its keys apart. A key's slot may differ from one time window to the next.
    #[inline]
    fn identity(&self, key: Key, clustered: bool) -> u64 {
        let moves = clustered && self.window.is_some();
        if moves { key.in_slot((key.hash >> 20) as u16 % SLOTS as u16).hash } else { key.hash }
    }
}

/// All that the files show.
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
    keying: Keying,
    pub clustered: bool,
    positions: FxHashMap<(GroupId, u16), u32>,
    random: Random,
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

/// The call that a request refers to.
pub(super) fn call_of<'a>(request: &Request, calls: &'a [Call]) -> Option<&'a Call> {
    if let Command::Call(index) = request.command { calls.get(index as usize) } else { None }
}

impl History {
    pub fn new(keying: Keying, clustered: bool, started: UnixMillis) -> Self {
        Self {
            started,
            patterns: Vec::new(),
            keys: Vec::new(),
            visits: Vec::new(),
            steps: Vec::new(),
            dumped: Vec::new(),
            sequences: Sequences::default(),
            span: None,
            knows_start: false,
            flushes: Vec::new(),
            early_by: 0,
            keying,
            clustered,
            positions: FxHashMap::default(),
            random: Random::new(0, Purpose::Traffic, 0),
        }
    }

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

    fn pattern_of(&mut self, group: GroupId, db: u16) -> usize {
        *self.positions.entry((group, db)).or_insert_with(|| {
            let window = self.keying.window(group);
            self.patterns.push(PatternHistory { group, db, window, ..PatternHistory::default() });
            self.patterns.len() as u32 - 1
        }) as usize
    }

    /// Notes a key of a dump that was written at `written`.
    pub fn add_dumped(&mut self, stored: &StoredKey, written: UnixMillis) {
        const SAMPLE: usize = 4096;
        let position = self.pattern_of(stored.key.group, stored.db);
        let pattern = &mut self.patterns[position];
        let window = pattern.window;
        pattern.dumped.push(self.dumped.len() as u32);
        if pattern.dump_sample.len() < SAMPLE {
            pattern.dump_sample.push(*stored);
        } else if let Some(place) =
            pattern.dump_sample.get_mut(self.random.below(pattern.dumped.len() as u64) as usize)
        {
            *place = *stored;
        }
        self.dumped.push(DumpedKey {
            key: window.map_or(stored.key, |it| stored.key.in_window(window_at(written, it))),
            pattern: position as u32,
            left: stored.deadline.map(|deadline| (deadline - written) as f32 / 1e3),
            idle_seconds: stored.idle_seconds,
            frequency: stored.frequency,
            is_visited: false,
        });
    }

    /// Joins the dump's keys to the capture's, once both have been read.
    pub fn match_dump(&mut self) {
        for (dumped, position) in self.dumped.iter_mut().zip(0..) {
            let pattern = &self.patterns[dumped.pattern as usize];
            if let Some(&key) = pattern.by_hash.get(&pattern.identity(dumped.key, self.clustered)) {
                self.keys[key as usize].dumped = Some(position);
                dumped.is_visited = true;
            }
        }
        self.patterns.iter_mut().for_each(|pattern| pattern.by_hash = ByHash::default());
    }

    /// Has `servers` serve the next requests of the capture.
    pub fn play(&mut self, servers: &mut Servers, requests: &[Request], calls: &Arc<[Call]>) {
        servers.set_calls(calls);
        let mut before = Vec::new();
        for (request, later) in requests.iter().zip(requests.iter().cycle().skip(PREFETCH_AHEAD)) {
            servers.prefetch(later.db, later.key);
            self.span = Some((self.span.map_or(request.at, |(first, _)| first), request.at));
            let (call, now) = (call_of(request, calls), self.wall_clock(request.at));
            let live = |servers: &Servers, key| {
                let stored = servers.stored(request.db, key)?;
                stored
                    .deadline
                    .is_none_or(|it| it >= now)
                    .then_some((stored.value, stored.deadline))
            };
            before.clear();
            before.extend(keys_of(request, call).map(|key| live(servers, key)));
            servers.execute(request);
            if let Command::Flush { .. } = request.command {
                self.flushes.push(self.steps.len());
            }
            for (nth, key) in keys_of(request, call).enumerate() {
                self.add_step((request, call), (nth, key), before[nth], live(servers, key));
            }
        }
    }

    pub fn wall_clock(&self, at: Nanos) -> UnixMillis {
        self.started + (at / MILLISECOND) as i64
    }

    fn add_step(
        &mut self,
        (request, call): (&Request, Option<&Call>),
        (nth, key): (usize, Key),
        before: Option<(Value, Option<UnixMillis>)>,
        after: Option<(Value, Option<UnixMillis>)>,
    ) {
        let presence = [before.is_some(), after.is_some()];
        if key.hash == 0 {
            let step = Step { visit: Step::NO_VISIT, node: 0, adds_members: false, presence };
            return self.steps.push(step);
        }
        let (now, position) = (self.wall_clock(request.at), self.pattern_of(key.group, request.db));
        let signature = Signature::of(request, call, nth);
        let visit = self.visit_for((position, key), request.at, signature, before.is_some());
        let Visit { key: index, sequence, renews, leaves_key, has_joined_tail, .. } =
            &mut self.visits[visit];
        let is_joined = request.framing == Framing::SameCommand || nth > 0;
        *has_joined_tail |= is_joined && self.sequences[*sequence].parent.is_some();
        *leaves_key = after.is_some();
        self.keys[*index as usize].is_written |= after.is_some() || before.is_some();

        let pattern = &mut self.patterns[position];
        let deadline = after.and_then(|(_, deadline)| deadline);
        if let Some(deadline) = deadline.filter(|&it| before.is_none_or(|old| old.1 != Some(it))) {
            pattern.ttls.add((deadline - now) as f64 / 1e3);
            *renews = true;
        }
        let sizes = before.zip(after).map(|((old, _), (new, _))| (old, new));
        let adds_members =
            nth == 0 && call.is_some_and(|call| pattern.members.add(key, call, sizes));
        self.steps.push(Step { visit: visit as u32, node: *sequence, adds_members, presence });
        self.sequences.node_mut(*sequence).observe(&mut self.random, || Example {
            request: *request,
            call: call.cloned(),
            sent: now,
            before: before.map(|(value, _)| value),
            after: after.map(|(value, deadline)| (value, deadline.map(|it| it - now))),
        });
    }

    /// The visit that a command belongs to, which now ends with that command.
    fn visit_for(
        &mut self,
        (position, key): (usize, Key),
        at: Nanos,
        signature: Signature,
        is_present: bool,
    ) -> usize {
        let slot = key.slot() as u16;
        let (key, windows_ago) = self.without_window(position, key, at);
        let (pattern, next) = (&mut self.patterns[position], self.visits.len() as u32);
        let index = match pattern.by_hash.entry(pattern.identity(key, self.clustered)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                pattern.keys.push(self.keys.len() as u32);
                self.keys.push(KeyHistory {
                    key,
                    pattern: position as u32,
                    nth: pattern.keys.len() as u32 - 1,
                    first_visit: next,
                    last_visit: next,
                    visits: 0,
                    dumped: None,
                    slot,
                    last_command: at,
                    is_written: false,
                });
                *place.insert(self.keys.len() as u32 - 1)
            }
        };
        let known = &mut self.keys[index as usize];
        let gap = at - std::mem::replace(&mut known.last_command, at);
        if let Some(latest) = self.visits.get_mut(known.last_visit as usize) {
            let node = &self.sequences[latest.sequence];
            let awaits_backend = node.is_read() && node.branch.is_none() && !signature.is_read;
            if gap <= if awaits_backend { BACKEND_DELAY } else { COMMAND_GAP }
                && latest.windows_ago == windows_ago
                && self.sequences.can_extend(latest.sequence, signature)
            {
                latest.sequence = self.sequences.after(position, Some(latest.sequence), signature);
                return known.last_visit as usize;
            }
        }
        let is_known = self.knows_start || !self.flushes.is_empty() || known.is_written;
        let gap_ms = (gap / MILLISECOND).min(u64::from(u32::MAX - 1)) as u32;
        self.visits.push(Visit {
            at,
            key: index,
            sequence: self.sequences.after(position, None, signature),
            gap_ms: if known.visits == 0 { u32::MAX } else { gap_ms },
            before: match (is_present, is_known) {
                (true, _) => State::Present,
                (false, true) => State::Absent,
                (false, false) => State::Unknown,
            },
            leaves_key: is_present,
            renews: false,
            has_joined_tail: false,
            windows_ago,
        });
        pattern.visits.push(next);
        (known.last_visit, known.visits) = (next, known.visits + 1);
        next as usize
    }

    /// A key without the time window in its name, and how many windows ago that was. A limiter also
    /// reads the window before, and a client's clock may be a little ahead.
    fn without_window(&self, position: usize, key: Key, at: Nanos) -> (Key, i8) {
        let pattern = &self.patterns[position];
        let Some(window) = pattern.window else { return (key, 0) };
        let now = window_at(self.wall_clock(at) - (self.early_by / MILLISECOND) as i64, window);
        let stems = [0, 1, -1].map(|ago| (key.in_window(now.wrapping_sub_signed(ago.into())), ago));
        *stems
            .iter()
            .find(|(it, _)| pattern.by_hash.contains_key(&pattern.identity(*it, self.clustered)))
            .unwrap_or(&stems[0])
    }
}

/// The number of the time window that an instant is in.
pub(super) fn window_at(instant: UnixMillis, window: Nanos) -> u64 {
    instant as u64 / (window / MILLISECOND).max(1)
}
