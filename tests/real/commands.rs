//! Seeded random commands on a few keys.
//!
//! A TTL is either so long that it never passes, or so short that the test waits it out at once.
//! So the outcome never depends on when a command runs.

use std::collections::{BTreeSet, VecDeque};

use sim::random::{Purpose, Random};
use sim::server::Version;
use sim::units::UnixMillis;

use crate::forms::{self, FAMILIES};

pub const KEYS: [&str; 4] = ["a", "b", "c", "d"];
pub const DATABASES: u64 = 2;
pub const SHORT_TTL_MS: u64 = 3;

/// The names of the commands that a form can give.
pub fn names_in(form: &str) -> impl Iterator<Item = &str> {
    form.split(" ; ").flat_map(|command| {
        let first = command.split(' ').find(|word| !word.contains('/')).unwrap();
        first.split('|').map(|name| name.split('+').next().unwrap())
    })
}

/// The form without its releases, if this one is late enough.
fn form_for(form: &str, version: Version) -> Option<&str> {
    let (first, rest) = form.split_once(' ').unwrap_or((form, ""));
    let Some((redis, valkey)) = first.split_once('/') else { return Some(form) };
    let numbers = |release: &str| release.split('.').map(|it| it.parse::<u32>().ok()).collect();
    let version = version.to_string();
    let (product, release) = version.split_once('-').unwrap();
    let least: Option<Vec<_>> = numbers(if product == "redis" { redis } else { valkey });
    (least.is_some() && numbers(release) >= least).then_some(rest)
}

pub struct RandomCommand {
    pub db: u64,
    pub words: Vec<Vec<u8>>,
    pub has_short_ttl: bool,
    /// Whether it may wait for two milliseconds.
    pub blocks: bool,
}

impl std::fmt::Display for RandomCommand {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let text = self.words.join(&b' ').escape_ascii().to_string();
        write!(formatter, "[{}] {text:.100} ({} words)", self.db, self.words.len())
    }
}

pub struct Commands<'a> {
    random: Random,
    version: Version,
    /// The commands that the server has.
    known: &'a BTreeSet<String>,
    family: &'static [&'static str],
    started: UnixMillis,
    /// What DUMP gives for values of several types.
    payloads: &'a [Vec<u8>],
    following: VecDeque<RandomCommand>,
    last_key: &'static str,
    last_id: u64,
}

impl<'a> Commands<'a> {
    pub fn new(
        seed: u64,
        (version, known): (Version, &'a BTreeSet<String>),
        started: UnixMillis,
        payloads: &'a [Vec<u8>],
    ) -> Self {
        Self {
            random: Random::new(seed, Purpose::Traffic, 0),
            version,
            known,
            family: FAMILIES[seed as usize % FAMILIES.len()],
            started,
            payloads,
            following: VecDeque::new(),
            last_key: KEYS[0],
            last_id: 0,
        }
    }

    /// Whether a command must follow the last one.
    pub fn is_amid_form(&self) -> bool {
        !self.following.is_empty()
    }

    pub fn draw(&mut self) -> RandomCommand {
        while self.following.is_empty() {
            // Most go to one database, so that commands meet each other's keys.
            let db = u64::from(self.random.below(10) == 0);
            let family = match self.random.below(20) {
                0 => self.pick(FAMILIES),
                1..4 => forms::KEYS,
                _ => self.family,
            };
            let form = form_for(self.pick(family), self.version);
            for form in form.iter().flat_map(|form| form.split(" ; ")) {
                let mut command =
                    RandomCommand { db, words: Vec::new(), has_short_ttl: false, blocks: false };
                self.expand(form, &mut command);
                if self.known.contains(str::from_utf8(&command.words[0]).unwrap()) {
                    self.following.push_back(command);
                }
            }
        }
        self.following.pop_front().unwrap()
    }

    fn expand(&mut self, form: &str, command: &mut RandomCommand) {
        for choices in form.split(' ') {
            if choices.ends_with('?') && self.random.below(2) == 0 {
                continue;
            }
            let choice = self.pick(&Vec::from_iter(choices.trim_end_matches('?').split('|')));
            choice.split('+').for_each(|word| self.expand_word(word, command));
        }
    }

    fn expand_word(&mut self, word: &str, command: &mut RandomCommand) {
        let mut many = |each| {
            // Either side of the limits of the packed encodings.
            let count = self.pick(&[3, 10, 60, 140, 600]);
            (0..count).for_each(|_| self.expand(each, command));
        };
        match word {
            "members" => many("any_member"),
            "integers" => many("integer"),
            "pairs" => many("any_member 7|text|123456"),
            "scored" => many("score any_member"),
            "fields" => self.expand("FIELDS 2 member member", command),
            "place" => self.expand("13.36|13.9|15.08|2.35 38.11|37.5|48.85", command),
            "expiry" => {
                self.expand("EX+seconds|PX+millis|EXAT+unix_seconds|PXAT+unix_millis", command)
            }
            "valid_expiry" => self.expand("EX+3600|EXAT+unix_seconds|PXAT+unix_millis", command),
            "payload" => {
                let index = self.random.below(self.payloads.len() as u64);
                command.words.push(self.payloads[index as usize].clone());
            }
            word => {
                command.has_short_ttl |= word == "short";
                command.blocks |= word == "timeout" || word == "BLOCK";
                command.words.push(self.fill(word).into_bytes());
            }
        }
    }

    fn fill(&mut self, word: &str) -> String {
        match word {
            "key" => {
                self.last_key = self.pick(&KEYS);
                self.last_key.to_owned()
            }
            "same" => self.last_key.to_owned(),
            "value" | "member" if self.random.below(12) == 0 => {
                "long".repeat(self.pick(&[16, 17, 99]))
            }
            "value" => self.pick(&["7", "123456", "text"]).to_owned(),
            "member" => self.pick(&["m1", "m2", "m3", "m4", "m5", "7", "70000"]).to_owned(),
            "any_member" => format!("m{}", self.random.below(1000)),
            "integer" => (self.random.below(1000) * self.pick(&[1, 1, 1, 100])).to_string(),
            "score" => self.pick(&["0", "1", "2", "-3", "2.5", "0.1", "1700000000123"]).to_owned(),
            "bound" => self.pick(&["-inf", "0", "(1", "2", "(2.5", "+inf"]).to_owned(),
            "rank" => self.pick(&[0, 0, 1, 3, 50, -1, -1, -2, -200]).to_string(),
            "group" => self.pick(&["G1", "G1", "G2"]).to_owned(),
            "consumer" => self.pick(&["C1", "C2"]).to_owned(),
            "new_id" => {
                self.last_id += 1;
                format!("{}-1", self.last_id)
            }
            "id" => format!("{}-1", self.last_id.saturating_sub(self.random.below(8))),
            "timeout" => "0.002".to_owned(),
            "db" => self.random.below(DATABASES).to_string(),
            "short" => SHORT_TTL_MS.to_string(),
            "seconds" => self.span_in_seconds().to_string(),
            "millis" => (self.span_in_seconds() * 1000).to_string(),
            "unix_seconds" => self.instant_in_seconds().to_string(),
            "unix_millis" => (self.instant_in_seconds() * 1000).to_string(),
            literal => literal.to_owned(),
        }
    }

    /// Whole hours, hardly ever the same twice, or a span that has already passed.
    fn span_in_seconds(&mut self) -> i64 {
        let hours = 1 + self.random.below(10_000).cast_signed();
        3600 * self.pick(&[hours, hours, hours, hours, 0, -1])
    }

    /// One of a few instants, so that GT and LT meet equal deadlines. The first has passed.
    fn instant_in_seconds(&mut self) -> i64 {
        self.started / 1000 + 1800 + 3600 * self.pick(&[-1, 2500, 5000, 7500])
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len() as u64) as usize]
    }
}
