//! What has been learnt of an application.

use super::members::Novelty;
use super::new_keys::Heir;
use super::popularity::Popularity;
use super::population::Pool;
use super::reactions::{Reactions, Tails, When};
use super::repeats::Repeats;
use super::sequences::{NodeId, Sequences};
use crate::command::{Framing, GroupId, Key, KeyHasher, Repetition};
use crate::engine::StoredKey;
use crate::units::{Nanos, UnixMillis};

/// An application, as a dump and a capture show it.
#[derive(Debug)]
pub(crate) struct Application {
    /// Its key patterns, each in one database.
    pub patterns: Vec<Pattern>,
    /// The commands that their habits refer to.
    pub sequences: Sequences,
    /// The length of the capture in seconds; none without one.
    pub seconds: Option<f64>,
    /// The wall clock at time zero.
    pub started: UnixMillis,
    /// What each real primary used beyond its keys and an idle server's own needs, if it said.
    pub other_memory: Vec<u64>,
    /// What it had allocated already for the commands of the capture.
    pub histogram_memory: u64,
    /// The memory that holds every key which the files show.
    pub(super) seen_bytes: u64,
    /// What its keys were hashed with.
    pub(super) hasher: KeyHasher,
    pub(super) reactions: Reactions,
    /// For each node, whether it is a refill and the only command of its pattern that has members.
    pub(super) unread: Vec<bool>,
    /// One for each key of each request.
    pub(super) notes: Vec<Note>,
    /// The keys that notes refer to, as they are in the capture.
    pub(super) slots: Vec<Key>,
    pub(super) heirs: Vec<Heir>,
    /// One for each key of the dump, in its order.
    pub(super) dumped: Vec<DumpedNote>,
    /// The keys of time zero that no dump holds.
    pub(super) inferred: Vec<StoredKey>,
    pub(super) has_dump: bool,
    pub(super) is_dump_sampled: bool,
    /// Whether the dump was written after the capture began.
    pub(super) is_dump_late: bool,
    /// Whether the capture goes on beyond what was learnt from.
    pub(super) is_partial: bool,
}

/// The keys of one pattern in one database, and what is done with them.
#[derive(Debug)]
pub(crate) struct Pattern {
    pub name: String,
    pub group: GroupId,
    pub db: u16,
    /// The length of the time window that its keys are named after.
    pub window: Option<Nanos>,
    /// The mean TTL that its keys are given, in seconds.
    pub ttl: Option<f64>,
    /// Whether a read that misses is usually followed by writes that create the key.
    pub is_refilled: bool,
    pub choice: Choice,
    pub repeats: Repeats,
    /// Its sequences of commands, the commonest first.
    pub habits: Vec<Habit>,
    /// The number of its keys at time zero, and a random sample of them.
    pub keys_at_start: u64,
    pub start_sample: Vec<StoredKey>,
    pub(super) novelty: Option<Novelty>,
    /// The writes that create its keys.
    pub(super) creations: Option<Tails>,
    pub(super) pool: Option<Pool>,
    /// The dump's keys that the capture leaves alone, by their age in seconds.
    pub(super) unvisited: Vec<(f32, Key)>,
}

impl Pattern {
    /// How fast its collections gain members over twenty more laps, as a share of how fast they did.
    pub fn lasting_novelty(&self) -> f64 {
        const LAPS: u64 = 20;
        let mean = |it: &Novelty| (1..=LAPS).map(|lap| it.chance(lap)).sum::<f64>() / LAPS as f64;
        self.novelty.as_ref().map_or(1.0, mean)
    }
}

/// Which key a visit goes to.
#[derive(Debug)]
pub(crate) enum Choice {
    /// The same few keys, or none at all.
    Same { keys: u64 },
    /// One of a population. Its rates are visits in the length of the capture, and visits in one
    /// burst count as one.
    Population {
        popularity: Popularity,
        /// The visits of each key that is too busy for its tiers, the most first.
        hot: Vec<u32>,
    },
    /// New keys for ever, each of which may be visited again for a while.
    New {
        per_second: f64,
        /// The share of the capture's spare keys that each lap doubles, or if negative leaves out,
        /// to come to that rate.
        change: f64,
        /// For a sample of those further visits, the seconds since the key was last renewed.
        gaps: Vec<f32>,
    },
}

/// One sequence of commands on a key.
#[derive(Debug)]
pub(crate) struct Habit {
    /// Its last command. [`Sequences::path`] gives all.
    pub last: NodeId,
    /// When the commands from its [`branch`](super::sequences::Node::branch) on are sent.
    pub when: When,
    pub per_second: f64,
    /// The share of its visits that found their key, and the share that created it.
    pub found: f64,
    pub created: f64,
}

/// Where a request's key comes from after the first lap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum KeySource {
    /// It is the capture's.
    Same,
    /// It is like the capture's, and new in each lap.
    Fresh,
    /// The same, and no later lap needs it.
    Spare,
    /// It is drawn from the pattern's pool, and kept in this slot.
    Drawn(u32),
    /// It is the one in this slot.
    Slot(u32),
    /// The request is not sent again.
    Once,
}

/// How to play one key of one request.
#[derive(Debug, Clone, Copy)]
pub(super) struct Note {
    pub key: KeySource,
    pub node: NodeId,
    /// What it depends on in the first lap, and in the others.
    pub guards: [Option<Framing>; 2],
    /// Whether its node's usual reaction to a miss is added to it, in the first lap and the others.
    pub adds_on_miss: [bool; 2],
    pub adds_on_hit: [bool; 2],
    /// Whether it is a write after which the client does more if it has created the key.
    pub tests_creation: bool,
    pub adds_members: bool,
    pub windows_ago: i8,
}

impl Note {
    pub const PLAIN: Self = Self {
        key: KeySource::Same,
        node: NodeId::MAX,
        guards: [None; 2],
        adds_on_miss: [false; 2],
        adds_on_hit: [false; 2],
        tests_creation: false,
        adds_members: false,
        windows_ago: 0,
    };
}

/// What a run changes about a key of the dump.
#[derive(Debug, Clone, Copy)]
pub(super) struct DumpedNote {
    pub idle_seconds: u32,
    pub frequency: Option<u8>,
    /// Whether the capture creates it, though a later dump holds it. It then stands for one of the
    /// keys that went between the two, under another name.
    pub is_stand_in: bool,
    /// Whether it is a key of a sample in whose place one of the capture's is loaded.
    pub is_taken_over: bool,
}

/// A key like this one that no request names.
pub(super) fn stand_in(key: Key) -> Key {
    key.in_window(u64::MAX)
}

impl Application {
    /// The memory that holds every key which the files show, if they show traffic. A hit rate at
    /// more than that rests on keys that were never seen.
    pub fn evidence_bytes(&self) -> Option<u64> {
        let has_unseen =
            self.patterns.iter().any(|it| matches!(it.choice, Choice::Population { .. }));
        has_unseen.then_some(self.seen_bytes)
    }

    /// Whether the capture shows enough for its traffic to go on. Without patterns, it must be to a
    /// few keys.
    pub fn can_go_on(&self, has_patterns: bool) -> bool {
        const FEWEST_REQUESTS: usize = 100;
        let has_few_keys = |it: &Pattern| matches!(it.choice, Choice::Same { .. });
        self.notes.len() >= FEWEST_REQUESTS
            && (has_patterns || self.patterns.iter().all(has_few_keys))
    }

    /// How a call of this node is repeated.
    #[inline]
    pub(super) fn repetition(&self, node: NodeId) -> Repetition {
        let is_unread = self.unread.get(node as usize).is_some_and(|&it| it);
        if is_unread { Repetition::Unread } else { Repetition::Often }
    }

    /// Gives the dump's `nth` key what the dump does not say, and tells whether it is to be loaded.
    pub fn complete(&self, nth: usize, stored: &mut StoredKey) -> bool {
        let Some(note) = self.dumped.get(nth) else { return true };
        (stored.idle_seconds, stored.frequency) = (note.idle_seconds, note.frequency);
        if note.is_stand_in {
            stored.key = stand_in(stored.key);
        }
        !note.is_taken_over
    }

    /// The keys of time zero that no dump holds, for a run with this hasher. `groups` has the run's
    /// group for each of the patterns' own.
    pub fn inferred_keys(
        &self,
        hasher: KeyHasher,
        groups: &[GroupId],
    ) -> impl Iterator<Item = StoredKey> {
        self.inferred.iter().map(move |stored| {
            let key = hasher.rehashed(stored.key, &self.hasher);
            StoredKey { key: Key { group: groups[usize::from(key.group)], ..key }, ..*stored }
        })
    }
}
