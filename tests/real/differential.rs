//! Plays random commands to the engine and to a real server, and compares them after each.
//!
//! Active expiry is off on both, so that a stale key stays until a command meets it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sim::command::{Call, Kind, Request, Value};
use sim::engine::{Servers, Setup, Strategies};
use sim::measure::Measurements;
use sim::units::MILLISECOND;
use sim::workload::Keying;
use sim::workload::trace::CommandReader;

use crate::commands::{Commands, DATABASES, KEYS, RandomCommand, SHORT_TTL_MS, names_in};
use crate::forms::{FAMILIES, NOT_DRAWN, UNMODELLED};
use crate::peer::{COUNTERS, Outline, Real};
use crate::servers;

const SEQUENCES: u64 = 80;
const COMMANDS: usize = 80;
const MEMORY_SHARE: f64 = 0.03;
/// The levels of a skip list's nodes are chance, which a few hundred bytes do not average out.
const MEMORY_BYTES: f64 = 128.0;

#[test]
fn random_commands_leave_the_same_keys_counts_and_memory() {
    let servers = servers::installed("the differential test");
    let differences: Vec<_> = servers.iter().flat_map(|path| differences_on(path)).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

/// The server's commands on keys that no form and no list here has.
fn unheard_of(real: &Real) -> Vec<&String> {
    let drawn = FAMILIES.iter().copied().flatten().flat_map(|form| names_in(form));
    let listed: BTreeSet<_> = drawn.chain(NOT_DRAWN.iter().copied()).collect();
    let is_unmodelled =
        |name: &str| name.contains('.') || UNMODELLED.iter().any(|it| name.starts_with(it));
    real.keyed.iter().filter(|name| !listed.contains(&name[..]) && !is_unmodelled(name)).collect()
}

/// The first difference in each sequence.
fn differences_on(server: &Path) -> Vec<String> {
    let mut real = Real::start(server);
    let (version, unheard_of) = (real.settings.version, unheard_of(&real));
    assert!(unheard_of.is_empty(), "{version} has commands with no form: {unheard_of:?}");
    let (payloads, mut differences, mut totals) = (real.payloads(), Vec::new(), [0.0; 3]);
    for seed in 0..SEQUENCES {
        let sequence = (0..20).find_map(|_| play(&mut real, &payloads, seed));
        let sequence = sequence.expect("the machine is too busy for a short TTL");
        add(&mut totals, sequence.totals);
        differences.extend(sequence.first_difference());
    }
    let is_thorough = totals.iter().all(|&total| total > SEQUENCES as f64 / 2.0);
    assert!(is_thorough || !differences.is_empty(), "too little happened: {totals:?}");
    differences
}

fn add(totals: &mut [f64; 3], counts: [f64; 3]) {
    totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
}

fn outline(value: Value) -> Outline {
    let types = [
        (Kind::Hash, "hash"),
        (Kind::Set, "set"),
        (Kind::SortedSet, "zset"),
        (Kind::List, "list"),
        (Kind::Opaque, "stream"),
    ];
    let Some((_, kind)) = types.into_iter().find(|it| it.0.same_type(value.kind)) else {
        return ("string".to_owned(), String::new(), value.size.into());
    };
    let encoding = value.measurement().map_or(String::new(), |it| format!("{:?}", it.0));
    (kind.to_owned(), encoding.to_lowercase(), value.elements.into())
}

/// One command, as the engine gets it.
struct Step {
    command: RandomCommand,
    requests: Vec<Request>,
    calls: Arc<[Call]>,
    /// The real counters after it.
    totals: [f64; 3],
}

impl Step {
    fn run(&self, engine: &mut Servers) {
        engine.set_calls(&self.calls);
        engine.serve(&self.requests);
    }
}

/// One sequence, as far as it has come.
struct Sequence {
    setup: Setup,
    steps: Vec<Step>,
    /// The most milliseconds by which the server may have run a command later than the engine.
    slack: i64,
    totals: [f64; 3],
    /// How the keys or their memory differ after the last step.
    difference: Option<String>,
}

/// Stops when the keys differ. None if the server was held up past a short TTL.
fn play(real: &mut Real, payloads: &[Vec<u8>], seed: u64) -> Option<Sequence> {
    real.flush();
    let setup = Setup { started: real.now(), seed, ..Setup::new(real.settings.clone()) };
    let known = real.commands.clone();
    let mut commands =
        Commands::new(seed, (setup.settings.version, &known), setup.started, payloads);
    let mut reader = CommandReader::new(Keying::new(setup.hasher(), 0, &[], 16));
    let mut sequence =
        Sequence { setup, steps: Vec::new(), slack: 0, totals: [0.0; 3], difference: None };
    let mut engine = sequence.engine();
    while (sequence.steps.len() < COMMANDS || commands.is_amid_form())
        && sequence.difference.is_none()
    {
        let command = commands.draw();
        let ([sent, done], counted) = real.execute(&command);
        add(&mut sequence.totals, counted);
        let took = done - sent;
        if command.has_short_ttl && took >= SHORT_TTL_MS.cast_signed() {
            return None;
        } else if command.has_short_ttl || command.blocks {
            std::thread::sleep(Duration::from_millis(SHORT_TTL_MS + 2));
        }
        let at = (sent - sequence.setup.started).cast_unsigned() * MILLISECOND;
        let (words, mut requests) = (Vec::from_iter(command.words.iter().map(|w| &w[..])), vec![]);
        let is_modelled = reader.read(at, command.db, b"", &words, &mut requests).unwrap();
        let calls = reader.take_calls(&mut requests).into();
        let step = Step { command, requests, calls, totals: sequence.totals };
        step.run(&mut engine);
        sequence.slack = sequence.slack.max(took);
        sequence.steps.push(step);
        sequence.difference =
            (!is_modelled).then(|| "the last command is not modelled".to_owned()).or_else(|| {
                (0..DATABASES as u16).find_map(|db| sequence.compare_keys(real, &engine, db))
            });
    }
    let (freed, modelled) =
        (real.flush(), engine.finish().series.last()?.get("data_bytes").unwrap());
    if (modelled - freed).abs() > (freed * MEMORY_SHARE).max(MEMORY_BYTES) {
        sequence
            .difference
            .get_or_insert(format!("the data is {freed} bytes, the engine's {modelled}"));
    }
    Some(sequence)
}

impl Sequence {
    fn engine(&self) -> Servers {
        Servers::new(self.setup.clone(), &Strategies::default()).unwrap()
    }

    fn compare_keys(&self, real: &mut Real, engine: &Servers, db: u16) -> Option<String> {
        let stored = KEYS.map(|it| engine.stored(db, self.setup.hasher().named(it.as_bytes(), 0)));
        real.run::<()>(&format!("SELECT {db}"));
        let (modelled, resident) = (stored.iter().flatten().count(), real.run::<usize>("DBSIZE"));
        if modelled != resident {
            return Some(format!("database {db} has {resident} keys, the engine's {modelled}"));
        }
        let now = real.now();
        // Asking for a stale key would remove it. The count above has covered it.
        let alive = KEYS.iter().zip(stored).filter_map(|(name, key)| Some((name, key?)));
        alive.filter(|(_, key)| key.deadline.is_none_or(|at| at > now)).find_map(|(name, key)| {
            let ((least, most), deadline) = (real.deadline(name), key.deadline.unwrap_or(-1));
            let slack = if deadline < 0 { 0 } else { self.slack + 1 };
            if !(least - slack..=most + slack).contains(&deadline) {
                return Some(format!(
                    "[{db}] {name} has the deadline {least}, the engine's {deadline}"
                ));
            }
            let (real, modelled) = (real.outline(name), outline(key.value));
            (real != modelled)
                .then(|| format!("[{db}] {name} is {real:?}, the engine's {modelled:?}"))
        })
    }

    /// The engine's results after so many steps.
    fn results(&self, steps: usize) -> Measurements {
        let mut engine = self.engine();
        self.steps[..steps].iter().for_each(|step| step.run(&mut engine));
        engine.finish()
    }

    fn first_difference(&self) -> Option<String> {
        const COMMANDS_SHOWN: usize = 12;
        let in_counters = (1..).zip(&self.steps).find_map(|(steps, Step { totals, .. })| {
            let summary = self.results(steps).summary;
            let modelled = COUNTERS.map(|name| summary.get(name).unwrap());
            let words = || format!("{COUNTERS:?} are {totals:?}, the engine's {modelled:?}");
            (modelled != *totals).then(|| (steps, words()))
        });
        let (steps, words) = in_counters.or(Some(self.steps.len()).zip(self.difference.clone()))?;
        let shown = &self.steps[steps.saturating_sub(COMMANDS_SHOWN)..steps];
        let shown: Vec<_> = shown.iter().map(|step| step.command.to_string()).collect();
        let (version, seed) = (self.setup.settings.version, self.setup.seed);
        Some(format!("{version}, seed {seed}: {words}, after\n{}", shown.join("\n")))
    }
}
