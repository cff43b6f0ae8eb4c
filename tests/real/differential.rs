//! Plays random commands to the engine and to a real server, and compares them after each.
//!
//! Active expiry is off on both, so that a stale key stays until a command meets it.

use std::path::Path;
use std::time::Duration;

use redis::{Cmd, Connection, InfoDict, cmd};
use sim::command::Request;
use sim::engine::{Servers, Setup, Strategies};
use sim::real::{ServerBinary, ServerProcess};
use sim::server::{Releases, Settings, Version};
use sim::units::{MILLISECOND, UnixMillis};
use sim::workload::Keying;
use sim::workload::trace::CommandReader;

use crate::commands::{Commands, DATABASES, KEYS, RandomCommand, SHORT_TTL_MS};
use crate::servers;

const SEQUENCES: u64 = 60;
const COMMANDS: usize = 100;
const COUNTERS: [&str; 3] = ["keyspace_hits", "keyspace_misses", "expired_keys"];

#[test]
fn random_commands_leave_the_same_keys_deadlines_and_counts() {
    let servers = servers::installed("the differential test");
    let differences: Vec<_> = servers.iter().flat_map(|path| differences_on(path)).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

/// The first difference in each sequence.
fn differences_on(server: &Path) -> Vec<String> {
    let binary = ServerBinary::detect(server).unwrap();
    let debug_is_off = Releases::since_redis(7, 0).contains(binary.version());
    let configuration = if debug_is_off { "enable-debug-command yes\n" } else { "" };
    let process = ServerProcess::start(&binary, configuration).unwrap();
    let client = redis::Client::open(format!("unix://{}", process.socket().display())).unwrap();
    let mut real = Real(client.get_connection().unwrap());
    real.run::<()>("DEBUG SET-ACTIVE-EXPIRE 0");
    let (mut differences, mut totals) = (Vec::new(), [0.0; 3]);
    for seed in 0..SEQUENCES {
        let sequence = (0..20).find_map(|_| play(&mut real, binary.version(), seed));
        let sequence = sequence.expect("the machine is too busy for a short TTL");
        add(&mut totals, sequence.totals);
        differences.extend(sequence.first_difference());
    }
    let is_thorough = totals.iter().all(|&total| total > SEQUENCES as f64);
    assert!(is_thorough || !differences.is_empty(), "too little happened: {totals:?}");
    differences
}

fn add(totals: &mut [f64; 3], counts: [f64; 3]) {
    totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
}

fn millis((seconds, micros): (i64, i64)) -> UnixMillis {
    seconds * 1000 + micros / 1000
}

struct Real(Connection);

impl Real {
    fn run<T: redis::FromRedisValue>(&mut self, words: &str) -> T {
        Cmd::new().arg(Vec::from_iter(words.split(' '))).query(&mut self.0).unwrap()
    }

    fn now(&mut self) -> UnixMillis {
        millis(self.run("TIME"))
    }

    /// Runs a command, which may be refused. Gives the server's clock just before and after it,
    /// and what it added to the counters.
    fn execute(&mut self, command: &RandomCommand) -> ([UnixMillis; 2], [f64; 3]) {
        self.run::<()>(&format!("SELECT {}", command.db));
        self.run::<()>("CONFIG RESETSTAT");
        let mut timed = redis::pipe();
        timed.cmd("TIME").add_command(Cmd::new().arg(&command.words).take()).cmd("TIME");
        self.0.send_packed_command(&timed.get_packed_pipeline()).unwrap();
        let [before, _, after] = [(); 3].map(|()| self.0.recv_response().unwrap());
        let times = [before, after].map(|time| millis(redis::from_redis_value(time).unwrap()));
        let info: InfoDict = self.run("INFO stats");
        (times, COUNTERS.map(|name| info.get(name).unwrap()))
    }

    /// The least and greatest deadline that a key may have: -2 if it is absent, -1 if it has none.
    fn deadline(&mut self, name: &str) -> (UnixMillis, UnixMillis) {
        let (before, ttl) = (self.now(), self.run::<i64>(&format!("PTTL {name}")));
        if ttl < 0 { (ttl, ttl) } else { (before + ttl, self.now() + ttl) }
    }
}

/// One sequence, as far as it has come.
struct Sequence {
    setup: Setup,
    /// Each command, its requests, and the real counters after it.
    steps: Vec<(RandomCommand, Vec<Request>, [f64; 3])>,
    /// The most milliseconds by which the server may have run a command later than the engine.
    slack: i64,
    totals: [f64; 3],
    /// How the keys differ after the last step.
    difference: Option<String>,
}

/// Stops when the keys differ. None if the server was held up past a short TTL.
fn play(real: &mut Real, version: Version, seed: u64) -> Option<Sequence> {
    real.run::<()>("SET a text");
    let payload: Vec<u8> = cmd("DUMP").arg("a").query(&mut real.0).unwrap();
    real.run::<()>("FLUSHALL");
    let settings = Settings { expiration: "lazy".to_owned(), ..Settings::new(version) };
    let setup = Setup { started: real.now(), seed, ..Setup::new(settings) };
    let mut commands = Commands::new(seed, version, setup.started, &payload);
    let mut reader = CommandReader::new(Keying::new(setup.hasher(), 0, &[], 16));
    let mut sequence =
        Sequence { setup, steps: Vec::new(), slack: 0, totals: [0.0; 3], difference: None };
    let mut engine = sequence.engine();
    while sequence.steps.len() < COMMANDS && sequence.difference.is_none() {
        let command = commands.draw();
        let ([sent, done], counted) = real.execute(&command);
        add(&mut sequence.totals, counted);
        let took = done - sent;
        if command.has_short_ttl && took >= SHORT_TTL_MS.cast_signed() {
            return None;
        } else if command.has_short_ttl {
            std::thread::sleep(Duration::from_millis(SHORT_TTL_MS + 2));
        }
        let at = (sent - sequence.setup.started).cast_unsigned() * MILLISECOND;
        let (words, mut requests) = (Vec::from_iter(command.words.iter().map(|w| &w[..])), vec![]);
        assert!(reader.read(at, command.db, b"", &words, &mut requests).unwrap(), "{command}");
        requests.iter().for_each(|request| _ = engine.execute(request));
        sequence.slack = sequence.slack.max(took);
        sequence.steps.push((command, requests, sequence.totals));
        sequence.difference =
            (0..DATABASES as u16).find_map(|db| sequence.compare_keys(real, &engine, db));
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
        KEYS.iter().zip(stored).find_map(|(name, stored)| {
            let deadline = stored.map_or(-2, |key| key.deadline.unwrap_or(-1));
            // Asking for a stale key would remove it. The count above has covered it.
            let (least, most) =
                (deadline < 0 || deadline > real.now()).then(|| real.deadline(name))?;
            let slack = if deadline < 0 { 0 } else { self.slack + 1 };
            (!(least - slack..=most + slack).contains(&deadline))
                .then(|| format!("[{db}] {name} has the deadline {least}, the engine's {deadline}"))
        })
    }

    /// The engine's counters after so many steps.
    fn counters(&self, steps: usize) -> [f64; 3] {
        let mut engine = self.engine();
        self.steps[..steps].iter().for_each(|(_, requests, _)| engine.serve(requests));
        let summary = engine.finish().summary;
        COUNTERS.map(|name| summary.get(name).unwrap())
    }

    fn first_difference(&self) -> Option<String> {
        const COMMANDS_SHOWN: usize = 12;
        let in_counters = (1..).zip(&self.steps).find_map(|(steps, (_, _, real))| {
            let modelled = self.counters(steps);
            let words = || format!("{COUNTERS:?} are {real:?}, the engine's {modelled:?}");
            (modelled != *real).then(|| (steps, words()))
        });
        let (steps, words) = in_counters.or(Some(self.steps.len()).zip(self.difference.clone()))?;
        let shown = &self.steps[steps.saturating_sub(COMMANDS_SHOWN)..steps];
        let shown: Vec<_> = shown.iter().map(|step| step.0.to_string()).collect();
        let (version, seed) = (self.setup.settings.version, self.setup.seed);
        Some(format!("{version}, seed {seed}: {words}, after\n{}", shown.join("\n")))
    }
}
