//! Seeded random commands on a few keys.
//!
//! A TTL is either so long that it never passes, or so short that the test waits it out at once.
//! So the outcome never depends on when a command runs.

use sim::random::{Purpose, Random};
use sim::server::{Releases, Version};
use sim::units::UnixMillis;

pub const KEYS: [&str; 4] = ["a", "b", "c", "d"];
pub const DATABASES: u64 = 2;
pub const SHORT_TTL_MS: u64 = 3;

/// Words in lower case are drawn anew each time; a `|` offers a choice.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "SET key value", "SET key value NX|XX|GET|KEEPTTL", "SET key value XX KEEPTTL",
    "SET key value expiry", "SET key value expiry NX|XX|GET", "SET key value PX short",
    "SETEX key seconds value", "PSETEX key millis|short value", "PSETEX key short value",
    "SETNX|GETSET key value", "MSET key value key value",
    "GET|STRLEN|GETDEL key", "MGET|EXISTS|TOUCH key key", "GETEX key", "GETEX key PERSIST",
    "GETEX key PX short|7201000", "GETEX key EXAT unix_seconds", "GETEX key PXAT unix_millis",
    "EXPIRE key seconds", "PEXPIRE key millis|short", "PEXPIRE key short",
    "EXPIREAT key unix_seconds", "PEXPIREAT key unix_millis", "PERSIST key",
    "TTL|PTTL|TYPE key", "RENAME|RENAMENX key key", "MOVE key db",
    "COPY key key", "COPY key key REPLACE", "COPY key key DB db", "DEL|UNLINK key", "DEL key key",
    "RESTORE key millis|short|0 payload", "RESTORE key millis|0 payload REPLACE",
    "RESTORE key unix_millis payload REPLACE ABSTTL",
    "INCR|DECR key", "INCRBY key 5", "APPEND key value", "SETRANGE key 2 value",
    "LPUSH|RPUSH key value", "LPOP|RPOP|LLEN key", "HSET key F value", "HGET|HDEL key F",
    "SADD|SREM|SISMEMBER key M", "ZADD key 1 M", "ZSCORE|ZREM key M",
    "SCAN 0 COUNT 1000", "KEYS *", "FLUSHDB|FLUSHALL|DBSIZE|DBSIZE",
];

/// Redis 6.2 has `SET XX GET` too, but counts no miss for it, which is not modelled.
#[rustfmt::skip]
const FORMS_SINCE_7: &[&str] = &[
    "EXPIRE key seconds NX|XX|GT|LT", "PEXPIRE key millis|short NX|XX|GT|LT",
    "PEXPIREAT key unix_millis NX|XX|GT|LT", "EXPIREAT key unix_seconds XX GT|LT",
    "EXPIRETIME|PEXPIRETIME key", "SET key value NX|XX GET",
];

pub struct RandomCommand {
    pub db: u64,
    pub words: Vec<Vec<u8>>,
    pub has_short_ttl: bool,
}

impl std::fmt::Display for RandomCommand {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "[{}] {}", self.db, self.words.join(&b' ').escape_ascii())
    }
}

pub struct Commands<'a> {
    random: Random,
    forms: Vec<&'static str>,
    started: UnixMillis,
    /// What DUMP gives for a string.
    payload: &'a [u8],
}

impl<'a> Commands<'a> {
    pub fn new(seed: u64, version: Version, started: UnixMillis, payload: &'a [u8]) -> Self {
        let newer = if Releases::since_redis(7, 0).contains(version) { FORMS_SINCE_7 } else { &[] };
        let random = Random::new(seed, Purpose::Traffic, 0);
        Self { random, forms: [FORMS, newer].concat(), started, payload }
    }

    pub fn draw(&mut self) -> RandomCommand {
        // Most go to one database, so that commands meet each other's keys.
        let db = u64::from(self.random.below(5) == 0);
        let mut command = RandomCommand { db, words: Vec::new(), has_short_ttl: false };
        let form = self.pick(&self.forms.clone());
        self.expand(form, &mut command);
        command
    }

    fn expand(&mut self, form: &str, command: &mut RandomCommand) {
        for choices in form.split(' ') {
            match self.pick(&Vec::from_iter(choices.split('|'))) {
                "expiry" => {
                    let forms =
                        ["EX seconds", "PX millis", "EXAT unix_seconds", "PXAT unix_millis"];
                    let form = self.pick(&forms);
                    self.expand(form, command);
                }
                "payload" => command.words.push(self.payload.to_vec()),
                word => {
                    command.has_short_ttl |= word == "short";
                    command.words.push(self.fill(word).into_bytes());
                }
            }
        }
    }

    fn fill(&mut self, word: &str) -> String {
        match word {
            "key" => self.pick(&KEYS).to_owned(),
            "value" => self.pick(&["7", "123456", "text"]).to_owned(),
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
