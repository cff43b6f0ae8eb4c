//! A scenario with the totals of a server's INFO.

use std::collections::BTreeMap;

use serde_json::json;

use super::builder::{ScenarioBuilder, joined, rounded};
use super::turnover::{Cohort, DEFAULT_TTL, Observed};
use crate::command::Value;
use crate::engine::{Servers, Setup, Strategies};
use crate::memory::key_bytes;
use crate::scenario::config::read_text;
use crate::server::{Releases, Settings, Version};
use crate::units::{HOUR, MILLISECOND, exact_bytes, exact_span};
use crate::workload::Input;
use crate::{Error, Result};

const KEY_SIZE: u16 = 24;
/// A key's part of a table that is some two thirds full.
const TABLE_BYTES: f64 = 12.0;

/// Whether `head` is the start of INFO's output, or of one of its sections.
pub(super) fn recognises(head: &[u8]) -> bool {
    const FIELDS: [&str; 5] =
        ["redis_version:", "used_memory:", "# Keyspace", "db0:keys=", "total_commands_processed:"];
    let head = String::from_utf8_lossy(head);
    head.split(['\r', '\n'])
        .any(|line| FIELDS.iter().any(|field| line.trim_start().starts_with(field)))
}

/// INFO's fields by name.
struct SavedInfo<'a>(BTreeMap<&'a str, &'a str>);

/// One line of the keyspace section.
struct Database {
    number: u16,
    without_ttl: f64,
    expiring: f64,
    /// Twice the mean of the seconds left.
    ttl: Option<f64>,
}

/// A cohort, and its database.
type DatabaseCohort = (u16, Cohort);

pub(super) fn infer(input: &Input) -> Result<ScenarioBuilder> {
    let text = read_text(input)?;
    let info = SavedInfo(text.lines().filter_map(|line| line.trim().split_once(':')).collect());
    info.builder().map_err(|error| error.at(input))
}

impl SavedInfo<'_> {
    fn builder(&self) -> Result<ScenarioBuilder> {
        let mut builder = ScenarioBuilder {
            preface: vec![
                "Made from INFO, which has only totals. The settings, key counts and mean rates are \
                 measured; a dump or a MONITOR capture tells much more."
                    .to_owned(),
                "GUESSED: all values are strings of one size, chosen to give the server's memory; \
                 names have 24 bytes; TTLs are chosen to give both the mean time left and the \
                 rate of expiries; reads are uniform."
                    .to_owned(),
            ],
            description: "The totals of a server's INFO".to_owned(),
            duration: HOUR,
            ..ScenarioBuilder::default()
        };
        let settings = self.settings(&mut builder)?;
        let cohorts_by_db = self.cohorts_by_db()?;
        let value_size = self.value_size(&settings, &cohorts_by_db)?;
        let keys: f64 = cohorts_by_db.iter().map(|(_, it)| it.count).sum();
        for cohort in &cohorts_by_db {
            self.add(&mut builder, cohort, value_size, cohort.1.count / keys);
        }
        if let Some(misses) = self.rate("keyspace_misses", 1.0) {
            let fields = json!({ "count": 1_000_000, "key_size": KEY_SIZE });
            let absent =
                builder.add_keys("absent", fields, "Never written: stands for what reads miss.");
            builder.add_traffic(
                "misses",
                &absent,
                json!({ "op": "get", "rate": rounded(misses, 3) }),
                "",
            );
        }
        Ok(builder)
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.0.get(name)?.trim().parse().ok().filter(|number| (0.0..1e18).contains(number))
    }

    /// A share of a running total's mean rate, unless that is 0.
    fn rate(&self, total: &str, share: f64) -> Option<f64> {
        let seconds = self.number("uptime_in_seconds")?.max(1.0);
        Some(self.number(total)? / seconds * share).filter(|&rate| rate > 0.0)
    }

    fn settings(&self, builder: &mut ScenarioBuilder) -> Result<Settings> {
        let release =
            |product| Some(format!("{product}-{}", self.0.get(&*format!("{product}_version"))?));
        let version = release("valkey").or_else(|| release("redis"));
        let version: Version = version.map(|text| text.parse()).transpose()?.unwrap_or_default();
        builder.server.insert("version".to_owned(), version.to_string().into());
        let whole = |field| self.number(field).filter(|&number| number > 0.0).map(|it| it as u64);
        let buffers =
            ["mem_replication_backlog", "used_memory_scripts"].into_iter().filter_map(whole);
        let mut settings = Settings::new(version);
        for (name, value) in [
            ("hz", whole("configured_hz").or(whole("hz")).map(|hz| hz.to_string())),
            ("clients", whole("connected_clients").map(|clients| clients.to_string())),
            ("maxmemory", whole("maxmemory").map(exact_bytes)),
            ("maxmemory-policy", self.0.get("maxmemory_policy").map(|&policy| policy.to_owned())),
            ("allocator", self.allocator(version).map(str::to_owned)),
            ("appendonly", whole("aof_enabled").map(|_| "yes".to_owned())),
            ("other-memory", buffers.reduce(|sum, more| sum + more).map(exact_bytes)),
        ] {
            let Some(value) = value else { continue };
            settings.set(name, &value).map_err(|error| error.at(name))?;
            builder
                .server
                .insert(name.to_owned(), value.parse::<u64>().map_or(value.into(), Into::into));
        }
        Ok(settings)
    }

    /// The allocator, unless it is the bundled jemalloc. A distribution's jemalloc shows only by a
    /// release other than the one that the server bundles.
    fn allocator(&self, version: Version) -> Option<&'static str> {
        let name = self.0.get("mem_allocator")?.trim();
        let Some(release) = name.strip_prefix("jemalloc-") else {
            return (name == "libc").then_some("libc");
        };
        let since = |major, minor| Releases::since_redis(major, minor).contains(version);
        let is_bundled = match release {
            _ if since(7, 2) => release >= "5.3.0",
            _ if since(7, 0) => release == "5.2.1",
            _ if since(5, 0) => release == "5.1.0",
            _ => release == "4.0.3",
        };
        (!is_bundled).then_some("system-jemalloc")
    }

    /// From lines such as `db0:keys=10,expires=4,avg_ttl=5000`.
    fn databases(&self) -> Result<Vec<Database>> {
        let mut databases = Vec::new();
        for (name, line) in &self.0 {
            let Some(db) = name.strip_prefix("db").and_then(|db| db.parse().ok()) else { continue };
            let fields =
                SavedInfo(line.split(',').filter_map(|field| field.split_once('=')).collect());
            let (keys, expires) =
                fields.number("keys").zip(fields.number("expires")).ok_or_else(|| {
                    Error::input(format!(
                        "the line for db{db} lacks a number of `keys` or `expires`"
                    ))
                })?;
            let ttl = fields.number("avg_ttl").filter(|&ms| ms > 0.0).map(|ms| ms / 500.0);
            let without_ttl = (keys - expires).max(0.0);
            databases.push(Database { number: db, without_ttl, expiring: expires, ttl });
        }
        databases.retain(|db| db.without_ttl >= 1.0 || db.expiring >= 1.0);
        if databases.is_empty() {
            return Err(Error::input("this INFO shows no keys; save all of `redis-cli info`"));
        }
        Ok(databases)
    }

    /// Shares the server's expiries and evictions among its databases.
    fn cohorts_by_db(&self) -> Result<Vec<DatabaseCohort>> {
        let mut databases = self.databases()?;
        let uptime = self.number("uptime_in_seconds").map(|seconds| seconds.max(1.0));
        // A replica's keys are deleted by its primary, and not counted.
        let is_replica = self.0.get("role").is_some_and(|role| *role != "master");
        let expired = self.number("expired_keys").zip(uptime).filter(|_| !is_replica);
        let expired = expired.map(|(keys, seconds)| keys / seconds);
        // Keys that live briefly may all be gone at the moment of asking.
        if expired.is_some_and(|rate| rate > 0.0) && databases.iter().all(|db| db.expiring < 1.0) {
            (databases[0].expiring, databases[0].ttl) = (1.0, None);
        }
        let evicts_only_volatile =
            self.0.get("maxmemory_policy").is_some_and(|policy| policy.starts_with("volatile"));
        let evictable =
            |db: &Database| db.expiring + if evicts_only_volatile { 0.0 } else { db.without_ttl };
        let evictable: f64 = databases.iter().map(evictable).sum();
        let evicted =
            |keys: f64| self.rate("evicted_keys", keys / evictable.max(1.0)).unwrap_or(0.0);
        let turnover = |db: &Database| db.expiring / db.ttl.unwrap_or(DEFAULT_TTL);
        let all_turnover: f64 = databases.iter().map(turnover).sum();
        let mut cohorts_by_db = Vec::new();
        for db in &databases {
            let observed = Observed {
                count: db.expiring,
                ttl: db.ttl,
                expired: expired.map(|rate| rate * turnover(db) / all_turnover),
                evicted: evicted(db.expiring),
                uptime: uptime.unwrap_or(0.0),
            };
            let mut cohorts = if db.expiring >= 1.0 { observed.cohorts() } else { Vec::new() };
            let writes = if evicts_only_volatile { 0.0 } else { evicted(db.without_ttl) };
            let count = db.without_ttl;
            cohorts.push(Cohort { name: "lasting", count, ttl: None, writes, renewed: false });
            cohorts.retain(|cohort| cohort.count >= 1.0);
            cohorts_by_db.extend(cohorts.into_iter().map(|cohort| (db.number, cohort)));
        }
        Ok(cohorts_by_db)
    }

    /// The range of sizes at which the keys take the memory that the server has in use.
    fn value_size(
        &self,
        settings: &Settings,
        cohorts_by_db: &[DatabaseCohort],
    ) -> Result<(u32, u32)> {
        let used = self.number("used_memory").ok_or_else(|| {
            Error::input("this INFO has no `used_memory`; save all of `redis-cli info`")
        })?;
        let idle = Servers::new(Setup::new(settings.clone()), &Strategies::default())?.finish();
        // Buffers for replicas and the AOF, which the limit leaves out, are not keys either.
        let used = used - self.number("mem_not_counted_for_evict").unwrap_or(0.0);
        let for_keys = used - idle.summary.get("used_memory_peak").unwrap_or(0.0);
        // A range evens out the allocator's steps, which one size would fall between.
        let range = |mean: u32| (mean - mean / 4, mean + mean / 4);
        let bytes_at = |mean| -> f64 {
            let (least, most) = range(mean);
            let sizes = (0..=32).map(|step| least + (u64::from(most - least) * step / 32) as u32);
            let bytes = |size, (_, cohort): &DatabaseCohort| {
                let has_ttl = cohort.ttl.is_some();
                let key = key_bytes(settings, KEY_SIZE, Value::text(size), has_ttl) as f64;
                cohort.count * (key + TABLE_BYTES * if has_ttl { 2.0 } else { 1.0 })
            };
            sizes.flat_map(|size| cohorts_by_db.iter().map(move |it| bytes(size, it) / 33.0)).sum()
        };
        let means = std::iter::successors(Some(1u32), |mean| Some(mean + 1 + mean / 100));
        let fitting = means.take_while(|&mean| mean < 400 << 20 && bytes_at(mean) <= for_keys);
        Ok(range(fitting.last().unwrap_or(1)))
    }

    /// Adds a population that has this share of all keys, with the traffic that keeps it as it is.
    fn add(
        &self,
        builder: &mut ScenarioBuilder,
        cohort: &DatabaseCohort,
        sizes: (u32, u32),
        share: f64,
    ) {
        let &(db, Cohort { name, count, ttl, writes, renewed }) = cohort;
        let ms = |seconds: f64| if seconds < 30.0 { seconds * 1e3 } else { seconds.round() * 1e3 };
        let ttl = ttl.map(|seconds| ms(seconds).clamp(1.0, 3e12) as u64 * MILLISECOND);
        let fields = json!({
            "count": count as u64,
            "preload": if ttl.is_some() && !renewed { json!("steady") } else { json!(true) },
            "db": (db > 0).then_some(db),
            "key_size": KEY_SIZE,
            "value_size": format!("{}..{}", sizes.0, sizes.1),
            "ttl": ttl.map(exact_span),
        });
        let keys = builder.add_keys(&format!("db{db} {name}"), fields, "");
        if writes > 0.0 {
            let (pick, comment) = if renewed {
                ("sequential", "GUESSED: few keys expire, so these are written again in time.")
            } else {
                ("new", "New keys, as fast as old ones expire or are evicted.")
            };
            let fields = json!({ "op": "set", "rate": rounded(writes, 3), "pick": pick });
            builder.add_traffic(&format!("{keys} writes"), &keys, fields, comment);
        }
        if let Some(hits) = self.rate("keyspace_hits", share) {
            let pick = (writes > 0.0 && !renewed)
                .then(|| json!({ "recent": (count / 2.0).ceil() as u64 }));
            let fields =
                joined(json!({ "op": "get", "rate": rounded(hits, 3) }), &json!({ "pick": pick }));
            builder.add_traffic(&format!("{keys} hits"), &keys, fields, "");
        }
    }
}
