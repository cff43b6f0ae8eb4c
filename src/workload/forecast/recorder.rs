//! Plays a dump and a capture to a server without limits, and writes their [`History`].

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::history::{
    BACKEND_DELAY, DumpedKey, History, KeyHistory, PatternHistory, State, Step, Visit, keys_of,
    window_at,
};
use super::sequences::{Example, Signature};
use crate::command::{Call, Command, Framing, GroupId, Key, Request, SLOTS, Value};
use crate::engine::{Servers, StoredKey};
use crate::host_memory::prefetch;
use crate::random::{Purpose, Random};
use crate::units::{MILLISECOND, Nanos, UnixMillis};
use crate::workload::{ByHash, Keying};

/// The commands of one visit follow each other within this.
const COMMAND_GAP: Nanos = 20 * MILLISECOND;
/// How many requests have their keys loaded together.
const PREFETCHED: usize = 64;

/// Writes a history.
pub(super) struct Recorder {
    pub history: History,
    keying: Keying,
    /// The position of each group's pattern in each database.
    positions: FxHashMap<(GroupId, u16), u32>,
    /// For each pattern, the positions of its keys by their identities.
    known: Vec<ByHash<u32>>,
    random: Random,
}

impl Recorder {
    /// `history` has no keys yet.
    pub fn new(history: History, keying: Keying) -> Self {
        let random = Random::new(0, Purpose::Traffic, 0);
        Self { history, keying, positions: FxHashMap::default(), known: Vec::new(), random }
    }

    /// Notes a key of a dump that was written at `written`.
    pub fn add_dumped(&mut self, stored: &StoredKey, written: UnixMillis) {
        const SAMPLE: usize = 4096;
        let position = self.pattern_of(stored.key.group, stored.db);
        let pattern = &mut self.history.patterns[position];
        let window = pattern.window;
        pattern.dumped.push(self.history.dumped.len() as u32);
        if pattern.dump_sample.len() < SAMPLE {
            pattern.dump_sample.push(*stored);
        } else if let Some(place) =
            pattern.dump_sample.get_mut(self.random.below(pattern.dumped.len() as u64) as usize)
        {
            *place = *stored;
        }
        self.history.dumped.push(DumpedKey {
            key: window.map_or(stored.key, |it| stored.key.in_window(window_at(written, it))),
            pattern: position as u32,
            left: stored.deadline.map(|deadline| (deadline - written) as f32 / 1e3),
            idle_seconds: stored.idle_seconds,
            frequency: stored.frequency,
            is_visited: false,
        });
    }

    /// Has `servers` serve the next requests of the capture.
    pub fn play(&mut self, servers: &mut Servers, requests: &[Request], calls: &Arc<[Call]>) {
        servers.set_calls(calls);
        let mut before = Vec::new();
        for (position, request) in requests.iter().enumerate() {
            if position % PREFETCHED == 0 {
                self.prefetch(servers, &requests[position..]);
            }
            let span = &mut self.history.span;
            *span = Some((span.map_or(request.at, |(first, _)| first), request.at));
            let (call, now) = (request.call(calls), self.history.wall_clock(request.at));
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
                self.history.flushes.push(self.history.steps.len());
            }
            for (nth, key) in keys_of(request, call).enumerate() {
                self.add_step((request, call), (nth, key), before[nth], live(servers, key));
            }
        }
    }

    /// Joins the dump's keys to the capture's, once both have been read.
    pub fn finish(mut self) -> History {
        for position in 0..self.history.dumped.len() {
            let DumpedKey { key, pattern, .. } = self.history.dumped[position];
            if let Some(key) = self.find(pattern as usize, key) {
                self.history.keys[key as usize].dumped = Some(position as u32);
                self.history.dumped[position].is_visited = true;
            }
        }
        self.history
    }

    /// Loads what the first requests will need. A step goes from the map to the key and on to its
    /// last visit; taking each of those for many keys at once lets their cache misses overlap.
    fn prefetch(&self, servers: &Servers, requests: &[Request]) {
        let mut keys = [None; PREFETCHED];
        for (key, request) in keys.iter_mut().zip(requests) {
            servers.prefetch(request.db, request.key);
            let position = self.positions.get(&(request.key.group, request.db));
            *key = position.and_then(|&position| self.find(position as usize, request.key));
        }
        let history = &self.history;
        keys.iter().flatten().for_each(|&key| history.prefetch_key(key));
        for &key in keys.iter().flatten() {
            prefetch(history.last_visit(&history.keys[key as usize]));
        }
    }

    fn pattern_of(&mut self, group: GroupId, db: u16) -> usize {
        *self.positions.entry((group, db)).or_insert_with(|| {
            let (patterns, window) = (&mut self.history.patterns, self.keying.window(group));
            patterns.push(PatternHistory { group, db, window, ..PatternHistory::default() });
            self.known.push(ByHash::default());
            patterns.len() as u32 - 1
        }) as usize
    }

    /// What tells a pattern's keys apart. A key's slot may differ from one time window to the next.
    #[inline]
    fn identity(&self, position: usize, key: Key) -> u64 {
        let moves = self.history.clustered && self.history.patterns[position].window.is_some();
        if moves { key.in_slot((key.hash >> 20) as u16 % SLOTS as u16).hash } else { key.hash }
    }

    /// The position of a key that the capture has named.
    #[inline]
    fn find(&self, position: usize, key: Key) -> Option<u32> {
        self.known[position].get(&self.identity(position, key)).copied()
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
            return self.history.steps.push(step);
        }
        let (now, position) =
            (self.history.wall_clock(request.at), self.pattern_of(key.group, request.db));
        let signature = Signature::of(request, call, nth);
        let visit = self.visit_for((position, key), request.at, signature, before.is_some());
        let Visit { key: index, sequence, renews, leaves_key, has_joined_tail, .. } =
            &mut self.history.visits[visit];
        let is_joined = request.framing == Framing::SameCommand || nth > 0;
        *has_joined_tail |= is_joined && self.history.sequences[*sequence].parent.is_some();
        *leaves_key = after.is_some();
        self.history.keys[*index as usize].is_written |= after.is_some() || before.is_some();

        let pattern = &mut self.history.patterns[position];
        let deadline = after.and_then(|(_, deadline)| deadline);
        if let Some(deadline) = deadline.filter(|&it| before.is_none_or(|old| old.1 != Some(it))) {
            pattern.ttls.add((deadline - now) as f64 / 1e3);
            *renews = true;
        }
        let sizes = before.zip(after).map(|((old, _), (new, _))| (old, new));
        let adds_members =
            nth == 0 && call.is_some_and(|call| pattern.members.add(key, call, sizes));
        self.history.steps.push(Step {
            visit: visit as u32,
            node: *sequence,
            adds_members,
            presence,
        });
        self.history.sequences.node_mut(*sequence).observe(&mut self.random, || Example {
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
        let identity = self.identity(position, key);
        let (pattern, next) =
            (&mut self.history.patterns[position], self.history.visits.len() as u32);
        let index = match self.known[position].entry(identity) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                pattern.keys.push(self.history.keys.len() as u32);
                self.history.keys.push(KeyHistory {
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
                *place.insert(self.history.keys.len() as u32 - 1)
            }
        };
        let known = &mut self.history.keys[index as usize];
        let gap = at - std::mem::replace(&mut known.last_command, at);
        // After a longer gap the last visit cannot go on, and is slow to load.
        if gap <= BACKEND_DELAY
            && let Some(latest) = self.history.visits.get_mut(known.last_visit as usize)
        {
            let node = &self.history.sequences[latest.sequence];
            let awaits_backend = node.is_read() && node.branch.is_none() && !signature.is_read;
            if (awaits_backend || gap <= COMMAND_GAP)
                && latest.windows_ago == windows_ago
                && self.history.sequences.can_extend(latest.sequence, signature)
            {
                latest.sequence =
                    self.history.sequences.after(position, Some(latest.sequence), signature);
                return known.last_visit as usize;
            }
        }
        let is_known =
            self.history.knows_start || !self.history.flushes.is_empty() || known.is_written;
        let gap_ms = (gap / MILLISECOND).min(u64::from(u32::MAX - 1)) as u32;
        self.history.visits.push(Visit {
            at,
            key: index,
            sequence: self.history.sequences.after(position, None, signature),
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
        let Some(window) = self.history.patterns[position].window else { return (key, 0) };
        let now = window_at(
            self.history.wall_clock(at) - (self.history.early_by / MILLISECOND) as i64,
            window,
        );
        let stems = [0, 1, -1].map(|ago| (key.in_window(now.wrapping_sub_signed(ago.into())), ago));
        *stems.iter().find(|(it, _)| self.find(position, *it).is_some()).unwrap_or(&stems[0])
    }
}
