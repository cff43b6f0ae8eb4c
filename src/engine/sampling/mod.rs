//! Chooses the keys to simulate under `--scale` from unsampled input: traces and dumps.
//!
//! A first pass takes a [`Census`]. The keys with the most requests or bytes are then all simulated,
//! each standing for itself. Of the other keys that the census kept, one is drawn from every N that
//! are alike, and the rest go by hash. Keys that a command joins are taken or left together.
//!
//! A hit-rate curve (`study::sample`) reads its input only once, so it chooses keys with `nested`.

mod census;
mod joins;
mod margins;
mod nested;
mod selection;

pub(crate) use census::Census;
pub(crate) use margins::Margins;
pub(crate) use nested::{NestedSamples, Popularity, Position};

use std::sync::Arc;

use self::margins::Reads;
use self::selection::{KeptBy, Selection};
use super::{Group, KeyNaming, Setup};
use crate::command::{Call, Command, Effect, GroupId, Key, Reply, Request};
use crate::units::Nanos;

pub(super) struct Sampler {
    scale: u64,
    /// For each group that comes whole, the group that holds its exact keys.
    exact_groups: Vec<Option<GroupId>>,
    selection: Selection,
    reads: Reads,
    warmup: Nanos,
    keyless: u64,
    calls: Arc<[Call]>,
}

impl Sampler {
    /// Adds the groups for exact keys to `setup`. None if every key that is given belongs to the run.
    pub fn new(setup: &mut Setup, census: Census) -> Option<Self> {
        let mut exact_groups = vec![None; setup.groups.len()];
        for (exact_group, of) in exact_groups.iter_mut().zip(0..) {
            if setup.scale > 1 && setup.groups[usize::from(of)].naming == KeyNaming::Arbitrary {
                *exact_group = Some(setup.groups.len() as GroupId);
                setup.groups.push(Group { name: String::new(), naming: KeyNaming::Exact { of } });
            }
        }
        exact_groups.iter().any(Option::is_some).then(|| {
            let selection = Selection::new(census, setup.scale, setup.seed);
            Self {
                scale: setup.scale,
                exact_groups,
                reads: Reads::new(selection.drawn()),
                selection,
                warmup: setup.warmup,
                keyless: 0,
                calls: Arc::default(),
            }
        })
    }

    /// The number of groups that the results have.
    pub fn reported_groups(&self) -> usize {
        self.exact_groups.len()
    }

    /// The key as the run knows it, if it is simulated.
    pub fn pick(&self, key: Key) -> Option<Key> {
        if self.exact_groups[usize::from(key.group)].is_none() {
            return Some(key);
        }
        self.selection.of(key).map(|choice| self.relabel(key, choice))
    }

    fn relabel(&self, key: Key, choice: KeptBy) -> Key {
        let exact = self.exact_groups[usize::from(key.group)].filter(|_| choice == KeptBy::Exact);
        Key { group: exact.unwrap_or(key.group), ..key }
    }

    /// Has `execute` serve the request, if it is simulated.
    #[inline]
    pub fn serve(&mut self, request: &Request, execute: impl FnOnce(&Request) -> Reply) {
        if self.exact_groups[usize::from(request.key.group)].is_none() {
            execute(request);
            return;
        }
        let only_reads = only_reads(request, &self.calls);
        let choice = match Reach::of(request, &self.calls) {
            Reach::AllKeys => Some(KeptBy::Exact),
            Reach::NoKey => self.one_in_scale(),
            Reach::ItsKey => self.selection.of(request.key),
        };
        let Some(choice) = choice else { return };
        let mut taken = Request { key: self.relabel(request.key, choice), ..*request };
        if let Some(other) = joins::other_key(&mut taken.command) {
            *other = self.relabel(*other, choice);
        }
        let reply = execute(&taken);
        if only_reads && request.at >= self.warmup && reply != Reply::Unserved {
            self.reads.count(choice, request.key, reply == Reply::Done);
        }
    }

    /// Takes one in N of the requests that name no key.
    fn one_in_scale(&mut self) -> Option<KeptBy> {
        self.keyless += 1;
        self.keyless.is_multiple_of(self.scale).then_some(KeptBy::ByHash)
    }

    /// Takes the calls of the next requests, and gives them with their keys as the run knows them.
    pub fn set_calls(&mut self, calls: &[Call]) -> Arc<[Call]> {
        let relabelled = |call: &Call| {
            let keys = call.keys.iter().map(|&key| self.pick(key).unwrap_or(key)).collect();
            Call { keys, ..call.clone() }
        };
        self.calls = calls.iter().map(relabelled).collect();
        self.calls.clone()
    }

    /// How far the run so far may be from one on all keys.
    pub fn margins(&self) -> Margins {
        Margins::new(&self.selection, &self.reads, self.scale)
    }
}

/// What decides whether a sample gets a request.
enum Reach {
    /// It may change any key, so every sample does.
    AllKeys,
    /// It changes none and names none, so a sample gets its share of such requests.
    NoKey,
    ItsKey,
}

impl Reach {
    #[inline]
    fn of(request: &Request, calls: &[Call]) -> Self {
        match (request.command, request.call(calls)) {
            (Command::Keys | Command::Flush { .. } | Command::Purge, _) => Self::AllKeys,
            (Command::Scan { .. } | Command::RandomKey | Command::Other, _) => Self::NoKey,
            (_, Some(call)) if call.keys.is_empty() => {
                if call.spec.effect == Effect::Reads {
                    Self::NoKey
                } else {
                    Self::AllKeys
                }
            }
            _ => Self::ItsKey,
        }
    }
}

/// Whether a request of the batch that has these `calls` is a read.
#[inline]
pub(crate) fn only_reads(request: &Request, calls: &[Call]) -> bool {
    request.call(calls).map_or(is_read(&request.command), |it| it.spec.effect == Effect::Reads)
}

#[inline]
fn is_read(command: &Command) -> bool {
    matches!(command, Command::Get(_) | Command::GetDel | Command::Exists | Command::Inspect)
}
