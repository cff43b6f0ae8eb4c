//! One reply to INFO, and the figures in it.

use std::collections::BTreeMap;

use super::prometheus;
use crate::server::{Releases, Version};
use crate::units::{UnixMillis, exact_bytes};
use crate::{Error, Result};

/// Fields that a reply has once, among them the first of each section that is read. Others, such
/// as `module` or a prompt's host name, may repeat within one reply.
const ONCE: [&str; 10] = [
    "redis_version",
    "uptime_in_seconds",
    "connected_clients",
    "used_memory",
    "loading",
    "total_connections_received",
    "total_commands_processed",
    "expired_keys",
    "keyspace_hits",
    "role",
];
const KEYSPACE: &str = "# Keyspace";

/// A running total of INFO.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    /// `keyspace_hits`.
    Hits,
    /// `keyspace_misses`.
    Misses,
    /// `expired_keys`.
    Expired,
    /// `evicted_keys`.
    Evicted,
    /// `total_commands_processed`.
    Commands,
}

impl Counter {
    pub(super) const ALL: [Self; 5] =
        [Self::Hits, Self::Misses, Self::Expired, Self::Evicted, Self::Commands];

    /// Its name in INFO.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hits => "keyspace_hits",
            Self::Misses => "keyspace_misses",
            Self::Expired => "expired_keys",
            Self::Evicted => "evicted_keys",
            Self::Commands => "total_commands_processed",
        }
    }
}

/// One line of the keyspace section.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Database {
    /// Its number.
    pub number: u16,
    /// Its keys, stale ones included.
    pub keys: u64,
    /// Those with a TTL.
    pub expires: u64,
    /// The server's estimate of the mean time left to those, in milliseconds.
    pub avg_ttl: Option<f64>,
}

/// What a server reported at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snapshot {
    pub(super) fields: BTreeMap<String, String>,
    /// None if the keyspace section is missing.
    pub(super) databases: Option<Vec<Database>>,
}

impl Snapshot {
    /// Each reply in `text`, or each scrape of redis_exporter. Lines that are not fields, such as prompts, are passed over.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        if prometheus::recognises(text) {
            let replies = prometheus::as_replies(text)?.into_iter().map(|it| Self::parse_all(&it));
            return Ok(replies.collect::<Result<Vec<_>>>()?.concat());
        }
        let (mut replies, mut reply) = (Vec::new(), Self::default());
        for (line, number) in text.lines().zip(1..) {
            // Clients that quote a reply write its line ends as escapes.
            for line in line.split("\\r\\n").map(|line| line.trim().trim_start_matches('"')) {
                let name = line.split_once(':').map_or(line, |(name, _)| name);
                if ONCE.contains(&name) && reply.fields.contains_key(name) {
                    replies.push(std::mem::take(&mut reply));
                }
                reply.take(line).map_err(|error| error.at(format!("line {number}")))?;
            }
        }
        let has_field = ONCE.iter().any(|&name| reply.fields.contains_key(name));
        replies.extend((has_field || reply.databases.is_some()).then_some(reply));
        Ok(replies)
    }

    fn take(&mut self, line: &str) -> Result<()> {
        if line == KEYSPACE {
            self.databases.get_or_insert_default();
        }
        let Some((name, value)) = line.split_once(':') else { return Ok(()) };
        let Some(db) = name.strip_prefix("db").and_then(|db| db.parse().ok()) else {
            self.fields.insert(name.to_owned(), value.trim().to_owned());
            return Ok(());
        };
        let part = |name| {
            let mut parts = value.split(',').filter_map(|part| part.split_once('='));
            number(parts.find(|(other, _)| other.trim() == name)?.1)
        };
        let (keys, expires) = part("keys").zip(part("expires")).ok_or_else(|| {
            Error::input(format!(
                "the line for db{db} lacks a number of `keys` or `expires`; save INFO again"
            ))
        })?;
        let avg_ttl = part("avg_ttl").filter(|&ms| ms > 0.0);
        let databases = self.databases.get_or_insert_default();
        let line = Database { number: db, keys: keys as u64, expires: expires as u64, avg_ttl };
        match databases.binary_search_by_key(&db, |it| it.number) {
            Ok(place) => databases[place] = line,
            Err(place) => databases.insert(place, line),
        }
        Ok(())
    }

    /// The text of a field.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }

    /// A field that is a count or an amount.
    pub fn number(&self, name: &str) -> Option<f64> {
        number(self.text(name)?)
    }

    /// The memory that counts towards `maxmemory`: `used_memory`, less the buffers of replicas and
    /// the AOF.
    pub fn used_memory(&self) -> u64 {
        let bytes = |name| self.number(name).unwrap_or(0.0) as u64;
        bytes("used_memory").saturating_sub(bytes("mem_not_counted_for_evict"))
    }

    /// The databases that have keys, by rising number.
    pub fn databases(&self) -> &[Database] {
        self.databases.as_deref().unwrap_or_default()
    }

    /// The keys of all databases, if it has the keyspace section.
    pub fn keys(&self) -> Option<u64> {
        Some(self.databases.as_ref()?.iter().fold(0, |sum, db| db.keys.saturating_add(sum)))
    }

    /// The seconds since the server started.
    pub fn uptime(&self) -> Option<f64> {
        self.number("uptime_in_seconds")
    }

    /// The time of the server's clock. Releases before Redis 6.2 do not say.
    pub fn time(&self) -> Option<UnixMillis> {
        self.number("server_time_usec").map(|micros| (micros / 1e3) as UnixMillis)
    }

    /// The seconds by which it follows `time`; negative if it came before. Older releases tell this
    /// by `lru_clock`, which is their Unix time in 24 bits, so only to a second and within 97 days.
    pub fn seconds_after(&self, time: UnixMillis) -> Option<f64> {
        const LAP: f64 = (1 << 24) as f64;
        let by_lru_clock = || {
            let ahead = self.number("lru_clock")? + 0.5 - time as f64 / 1e3;
            Some((ahead + LAP / 2.0).rem_euclid(LAP) - LAP / 2.0)
        };
        self.time().map(|own| own.saturating_sub(time) as f64 / 1e3).or_else(by_lru_clock)
    }

    /// A running total.
    pub fn total(&self, counter: Counter) -> Option<u64> {
        self.number(counter.name()).map(|total| total as u64)
    }

    /// Whether the server is a replica, whose primary expires and evicts for it.
    pub fn is_replica(&self) -> bool {
        self.text("role").is_some_and(|role| role != "master")
    }

    /// The release, if it names one.
    pub fn version(&self) -> Result<Option<Version>> {
        let release =
            |product| Some(format!("{product}-{}", self.text(&format!("{product}_version"))?));
        let named = release("valkey").or_else(|| release("redis"));
        Ok(named.as_deref().and_then(Version::nearest))
    }

    /// The settings that it shows, besides the version, by the names that `--set` takes. Limits and
    /// switches that are off are left out.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let whole = |field| self.number(field).filter(|&number| number >= 1.0).map(|it| it as u64);
        let settings = [
            ("hz", whole("configured_hz").or(whole("hz")).map(|hz| hz.to_string())),
            ("clients", whole("connected_clients").map(|clients| clients.to_string())),
            ("maxmemory", whole("maxmemory").map(exact_bytes)),
            (
                "maxmemory-policy",
                self.text("maxmemory_policy")
                    .filter(|it| !it.is_empty())
                    .map(|it| it.replace('_', "-")),
            ),
            ("allocator", self.allocator().map(str::to_owned)),
            ("appendonly", whole("aof_enabled").map(|_| "yes".to_owned())),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// The allocator, unless it is the bundled jemalloc. A distribution's jemalloc shows only by a
    /// release other than the one that the server bundles.
    fn allocator(&self) -> Option<&'static str> {
        let name = self.text("mem_allocator")?;
        let Some(release) = name.strip_prefix("jemalloc-") else {
            return (name == "libc").then_some("libc");
        };
        let version = self.version().ok()?.unwrap_or_default();
        let since = |major, minor| Releases::since_redis(major, minor).contains(version);
        let is_bundled = match release {
            _ if since(7, 2) => release >= "5.3.0",
            _ if since(7, 0) => release == "5.2.1",
            _ if since(5, 0) => release == "5.1.0",
            _ => release == "4.0.3",
        };
        (!is_bundled).then_some("system-jemalloc")
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number| (0.0..1e18).contains(number))
}
