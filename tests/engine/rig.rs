//! Servers with round costs, so that results can be worked out by hand.

use std::ops::Range;

use sim::command::{Command, Key, KeyHasher, Reply, Request, Ttl, Value};
use sim::engine::{Action, Group, KeyNaming, Servers, Setup, StoredKey, Strategies};
use sim::measure::{Measurements, Row};
use sim::server::{COSTS, Settings};
use sim::units::{MILLISECOND, Nanos};

pub const VALUE: Value = Value::text(100);
/// On Redis 7.2: entry 24, name 24, object 16 and string 112. A TTL adds an entry of 24.
pub const KEY_BYTES: f64 = 176.0;
pub const TTL_KEY_BYTES: f64 = 200.0;

pub fn ms(millis: u64) -> Nanos {
    millis * MILLISECOND
}

/// Settings from `name=value` pairs, in which all is free except the costs named.
pub fn settings(pairs: &str) -> Settings {
    let pairs: Vec<_> = pairs.split(", ").filter_map(|pair| pair.split_once('=')).collect();
    let version = pairs.iter().find(|(name, _)| *name == "version").map_or("7.2", |pair| pair.1);
    let mut settings = Settings::new(version.parse().unwrap());
    COSTS.iter().for_each(|cost| settings.costs.set(cost.name, 0).unwrap());
    for (name, value) in pairs.into_iter().filter(|(name, _)| *name != "version") {
        match name.contains('_') {
            true => settings.costs.set(name, value.parse().unwrap()).unwrap(),
            false => settings.set(name, value).unwrap(),
        }
    }
    settings
}

pub fn setup(pairs: &str, duration_ms: u64) -> Setup {
    let groups =
        ["first", "second"].map(|name| Group { name: name.into(), naming: KeyNaming::Indexed });
    Setup {
        duration: Some(ms(duration_ms)),
        sample_every: Some(ms(10)),
        groups: groups.into(),
        ..Setup::new(settings(pairs))
    }
}

pub struct Rig {
    pub servers: Servers,
    hasher: KeyHasher,
}

impl Rig {
    pub fn new(pairs: &str, duration_ms: u64) -> Self {
        Self::with(setup(pairs, duration_ms))
    }

    pub fn with(setup: Setup) -> Self {
        Self {
            hasher: setup.hasher(),
            servers: Servers::new(setup, &Strategies::default()).unwrap(),
        }
    }

    /// Keys below a million are in the first group.
    pub fn key(&self, index: u64) -> Key {
        self.hasher.synthetic((index >= 1_000_000).into(), index, 20)
    }

    pub fn load(self, indexes: Range<u64>, ttl_ms: Option<i64>) -> Self {
        self.load_values(indexes, ttl_ms, VALUE)
    }

    pub fn load_values(mut self, indexes: Range<u64>, ttl_ms: Option<i64>, value: Value) -> Self {
        let deadline = ttl_ms.map(|ttl| Setup::MIDNIGHT + ttl);
        let stored = |index| StoredKey {
            key: self.key(index),
            db: 0,
            value,
            deadline,
            idle_seconds: 0,
            frequency: None,
        };
        let keys: Vec<_> = indexes.map(stored).collect();
        self.servers.load(&keys);
        self
    }

    pub fn send(&mut self, at_ms: u64, index: u64, command: Command) -> Reply {
        self.servers.execute(&Request::new(ms(at_ms), self.key(index), command)).reply
    }

    pub fn hits(&mut self, at_ms: u64, index: u64) -> bool {
        self.send(at_ms, index, Command::GET) == Reply::Done
    }

    pub fn set(&mut self, at_ms: u64, index: u64, ttl: Ttl) -> Reply {
        self.send(at_ms, index, Command::set(VALUE, ttl))
    }

    pub fn apply(&mut self, at_ms: u64, action: Action) {
        self.servers.apply(ms(at_ms), action);
    }

    pub fn stored(&self, index: u64) -> Option<StoredKey> {
        self.servers.stored(0, self.key(index))
    }

    pub fn finish(self) -> Measurements {
        self.servers.finish()
    }
}

pub fn values<const N: usize>(row: &Row, names: [&str; N]) -> [f64; N] {
    names.map(|name| row.get(name).unwrap_or_else(|| panic!("{name} is empty")))
}

pub fn total(run: &Measurements, name: &str) -> f64 {
    values(&run.summary, [name])[0]
}

/// A metric in the sample of `at_ms`.
pub fn at(run: &Measurements, at_ms: u64, name: &str) -> f64 {
    values(&run.series[at_ms as usize / 10], [name])[0]
}

#[track_caller]
pub fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance, "{value} is not {expected} ± {tolerance}");
}
