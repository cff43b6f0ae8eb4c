//! Learns an application from its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::choice::{Chooser, Sources};
use super::history::{History, State};
use super::idle;
use super::model::{Application, Choice, Habit, KeySource, Pattern};
use super::notes::{may_be_evicted, notes};
use super::overhead::Overhead;
use super::reactions::{Reactions, Tails};
use super::recorder::Recorder;
use super::repeats::Repeats;
use super::sample::Takeovers;
use super::start::{self, NewValues};
use crate::Result;
use crate::command::{Key, KeyHasher};
use crate::engine::{Group, KeyNaming, Servers, Setup, Strategies, Topology};
use crate::random::{Purpose, Random, Weighted};
use crate::server::Settings;
use crate::units::{SECOND, UnixMillis};
use crate::workload::dump::Dump;
use crate::workload::trace::TraceReader;
use crate::workload::{Keying, RequestSource};

/// No more requests than this are learnt from. Each takes some 100 bytes while that goes on.
pub(super) const MOST_REQUESTS: usize = 20_000_000;

/// What is known of the server that the files come from.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RealServer {
    pub settings: Settings,
    /// The `used_memory` of each primary when its dump was written; empty if that is not known.
    pub used_memory: Vec<u64>,
    pub topology: Topology,
    pub slot_owners: Option<Arc<[u16]>>,
    /// In seconds.
    pub uptime: Option<f64>,
    pub evicts: Option<bool>,
}

/// The files to learn from.
pub(crate) struct Evidence<'a> {
    pub server: RealServer,
    pub dump: Option<&'a Dump>,
    /// Opens a reader whose keys come from `keying`, and that changes nothing about the trace.
    pub open_trace: &'a dyn Fn() -> Result<Option<TraceReader>>,
    /// Has a group for each pattern.
    pub keying: Keying,
    pub hasher: KeyHasher,
    pub names: Vec<String>,
}

impl Application {
    pub fn learn(evidence: Evidence) -> Result<Self> {
        let Evidence { mut server, dump, open_trace, keying, hasher, names } = evidence;
        let mut trace = open_trace()?;
        let written = dump.and_then(|dump| dump.written);
        let started =
            trace.as_ref().map(TraceReader::started).or(written).unwrap_or(Setup::MIDNIGHT);
        let early_by = trace.as_ref().map_or(0, TraceReader::begins_early_by);
        // A sample describes the server at time zero, whenever the capture was taken.
        let sample = dump.filter(|dump| dump.is_sample());
        let late_dump = Some(early_by).filter(|&it| it > 0 && sample.is_none());
        let new_recorder = || {
            let clustered = hasher.is_for_cluster();
            Recorder::new(
                History { started, early_by, clustered, ..History::default() },
                keying.clone(),
            )
        };
        let mut takeovers = Takeovers::default();
        if let Some((sample, trace)) = sample.zip(trace.as_mut()) {
            let mut recorder = new_recorder();
            sample.load(&keying, false, |keys, saved| {
                let all = keys.iter().chain(saved.iter().map(|key| &key.stored));
                all.for_each(|stored| recorder.add_dumped(stored, started));
            })?;
            play(trace, &mut unlimited(&server, &names, started)?, &mut recorder);
            takeovers = Takeovers::find(&recorder.finish(), &sample.stands_for()?, server.evicts);
            *trace = open_trace()?.expect("it has been opened before");
        }
        let mut recorder = new_recorder();
        let mut servers = unlimited(&server, &names, started)?;
        let mut loaded = Vec::new();
        if let Some(dump) = dump {
            dump.databases.iter().for_each(|&(db, keys)| servers.reserve(db, keys));
            let (keying, keeps_members) = (&keying, trace.is_some());
            let read = |send: &dyn Fn(_)| {
                dump.load(keying, keeps_members, |keys, saved| send((keys.to_vec(), saved)))
            };
            overlapped(read, |(mut keys, mut saved)| {
                for stored in keys.iter_mut().chain(saved.iter_mut().map(|key| &mut key.stored)) {
                    takeovers.apply(recorder.history.dumped.len(), stored);
                    recorder.add_dumped(stored, started);
                }
                servers.load(&keys);
                servers.load_saved(&saved);
            })?;
            (loaded, recorder.history.knows_start) = (servers.memory(), late_dump.is_none());
            if late_dump.is_some() {
                servers = unlimited(&server, &names, started)?;
            }
        }
        let is_partial =
            trace.as_mut().is_some_and(|trace| play(trace, &mut servers, &mut recorder));
        let played = servers.memory();
        rayon::spawn(move || drop(servers));
        let mut history = recorder.finish();
        let Overhead { other_memory, histogram_memory } =
            Overhead::infer(&server.used_memory, &loaded, &played);
        let late_bytes = loaded.iter().filter(|_| late_dump.is_some()).map(|(_, data)| data);
        let seen_bytes =
            played.iter().map(|(used, _)| used).chain(&other_memory).chain(late_bytes).sum();

        let mut random = Random::new(0, Purpose::Preload, 0);
        let mut inferred = Vec::new();
        if trace.as_ref().is_some_and(TraceReader::shows_refills) && !history.knows_start {
            let first_guess = Reactions::learn(&history);
            inferred = start::infer(&mut history, &first_guess, late_dump, &mut random);
        }
        for visit in history.visits.iter_mut().filter(|visit| visit.before == State::Unknown) {
            visit.before = State::Absent;
        }
        let reactions = Reactions::learn(&history);
        server.evicts = server.evicts.or(reactions.show_eviction(&history).then_some(true));
        let mut sources = Sources {
            of_visits: vec![KeySource::Same; history.visits.len()],
            dumped_rates: vec![0.0; history.dumped.len()],
            ..Sources::default()
        };
        let mut patterns = Vec::new();
        for (position, own) in history.patterns.iter().enumerate() {
            let chooser = Chooser::new(&history, &reactions, &server, position);
            let chosen = chooser.choose(&mut sources, &mut random);
            if !chosen.unseen_at_start.is_empty() {
                let values = NewValues::of(&history, position);
                let unseen = chosen.unseen_at_start.iter();
                inferred.extend(unseen.map(|&key| values.aged(&history, key, &mut random)));
            }
            let is_new = matches!(chosen.choice, Choice::New { .. });
            let added = inferred.iter().filter(|it| (it.key.group, it.db) == (own.group, own.db));
            let keys_at_start = (own.dumped.len() + added.clone().count()) as u64;
            let every = keys_at_start as usize / 4096 + 1;
            patterns.push(Pattern {
                name: names[usize::from(own.group)].clone(),
                group: own.group,
                db: own.db,
                window: own.window,
                ttl: own.ttls.mean(),
                is_refilled: reactions.refills(&history, position),
                choice: chosen.choice,
                repeats: Repeats::of(&history, position, chooser.burst_gap_ms),
                habits: habits(&history, &reactions, position),
                keys_at_start,
                start_sample: own.dump_sample.iter().chain(added.step_by(every)).copied().collect(),
                novelty: own.members.novelty().filter(|_| !is_new),
                creations: creations(&history, position),
                pool: chosen.pool,
                unvisited: if is_new { unvisited(&history, position) } else { Vec::new() },
            });
        }
        let mut dumped = idle::notes(&history, &sources.dumped_rates, &mut random);
        for key in history.keys.iter().filter(|_| late_dump.is_some()) {
            let first = history.first_visit(key);
            let is_read = history.sequences[history.sequences[first.sequence].opening].is_read();
            let is_new = matches!(patterns[key.pattern as usize].choice, Choice::New { .. });
            if let Some(at) = key.dumped.filter(|_| first.at < early_by + SECOND) {
                dumped[at as usize].is_stand_in =
                    first.before == State::Absent && (is_read || is_new);
            }
        }
        inferred.extend(takeovers.finish(&mut dumped));
        Ok(Self {
            notes: notes(&history, &reactions, &sources, server.evicts),
            unread: reactions
                .unread(&history, |it| may_be_evicted(it) && server.evicts == Some(true)),
            seconds: history.span.map(|_| history.seconds()),
            seen_bytes,
            patterns,
            sequences: history.sequences,
            started,
            other_memory,
            histogram_memory,
            hasher,
            reactions,
            slots: sources.slots,
            heirs: sources.heirs,
            dumped,
            inferred,
            has_dump: dump.is_some(),
            is_dump_sampled: sample.is_some(),
            is_dump_late: late_dump.is_some(),
            is_partial,
        })
    }
}

/// A server like the real one that evicts nothing.
fn unlimited(like: &RealServer, groups: &[String], started: UnixMillis) -> Result<Servers> {
    let mut settings = like.settings.clone();
    for (name, value) in [("maxmemory", "0"), ("maxmemory-policy", "noeviction"), ("save", "")] {
        settings.set(name, value)?;
    }
    let group = |name: &String| Group { name: name.clone(), naming: KeyNaming::Arbitrary };
    let groups = groups.iter().map(group).collect();
    let (topology, slot_owners) = (like.topology, like.slot_owners.clone());
    let setup =
        Setup { topology, slot_owners, groups, started, restarts: false, ..Setup::new(settings) };
    Servers::new(setup, &Strategies::default())
}

/// Says whether the trace goes on. A fault in it is left for the run to report, if that gets so far.
fn play(trace: &mut TraceReader, servers: &mut Servers, recorder: &mut Recorder) -> bool {
    let read = |send: &dyn Fn(_)| {
        let mut count = 0;
        while count < MOST_REQUESTS {
            let mut requests = Vec::new();
            if trace.fill(&mut requests).is_err() || requests.is_empty() {
                return false;
            }
            count += requests.len();
            send((trace.take_calls(&mut requests).into(), requests));
        }
        true
    };
    overlapped(read, |(calls, requests)| recorder.play(servers, &requests, &calls))
}

/// Runs `read` on a thread of its own, and hands what it sends to `take` on this one.
fn overlapped<T: Send, R: Send>(
    read: impl FnOnce(&dyn Fn(T)) -> R + Send,
    take: impl FnMut(T),
) -> R {
    let (sender, receiver) = std::sync::mpsc::sync_channel(16);
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || read(&|batch| drop(sender.send(batch))));
        receiver.into_iter().for_each(take);
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn habits(history: &History, reactions: &Reactions, pattern: usize) -> Vec<Habit> {
    let mut habits = BTreeMap::new();
    for visit in history.visits_of(pattern) {
        let (last, when) = (visit.sequence, reactions.when(history, visit));
        let empty = Habit { last, when, per_second: 0.0, found: 0.0, created: 0.0 };
        let habit = habits.entry(last).or_insert(empty);
        habit.per_second += 1.0;
        habit.found += f64::from(visit.before == State::Present);
        habit.created += f64::from(visit.creates());
    }
    let finished = |habit: Habit| Habit {
        per_second: habit.per_second / history.seconds(),
        found: habit.found / habit.per_second,
        created: habit.created / habit.per_second,
        ..habit
    };
    let mut habits = Vec::from_iter(habits.into_values().map(finished));
    habits.sort_by(|one, other| other.per_second.total_cmp(&one.per_second));
    habits
}

/// The writes with which visits create a key.
fn creations(history: &History, pattern: usize) -> Option<Tails> {
    let sequences = &history.sequences;
    let tails = history.creations(pattern).into_iter().filter_map(|(last, count)| {
        let first = sequences.path(last).into_iter().find(|&node| !sequences[node].is_read())?;
        Some((sequences.tail(first, last)?, count))
    });
    Some(Vec::from_iter(tails)).filter(|tails| !tails.is_empty()).map(Weighted::new)
}

fn unvisited(history: &History, pattern: usize) -> Vec<(f32, Key)> {
    let left_alone = history.dumped_of(pattern).filter(|key| !key.is_visited);
    let aged = left_alone.filter_map(|key| Some((idle::age(history, key)? as f32, key.key)));
    let mut keys = Vec::from_iter(aged);
    keys.sort_by(|one, other| one.0.total_cmp(&other.0));
    keys
}
