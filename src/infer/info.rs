//! A scenario with the totals of a server's INFO.

use serde_json::json;

use super::builder::{ScenarioBuilder, joined, rounded};
use super::turnover::{Cohort, DEFAULT_TTL, Observed};
use crate::command::Value;
use crate::engine::{Servers, Setup, Strategies};
use crate::memory::key_bytes;
use crate::server::Settings;
use crate::units::{HOUR, MILLISECOND, exact_bytes, exact_span};
use crate::workload::Input;
use crate::workload::info::{Counter, ServerInfo};
use crate::{Error, Result};

const KEY_SIZE: u16 = 24;
/// A key's part of a table that is some two thirds full.
const TABLE_BYTES: f64 = 12.0;

/// The server that a scenario is made for.
struct SavedInfo<'a>(&'a ServerInfo);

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
    let info = ServerInfo::read(std::slice::from_ref(input))?;
    SavedInfo(&info).builder().map_err(|error| error.at(input))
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
        if let Some(misses) = self.rate(Counter::Misses, 1.0) {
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

    /// A share of a counter's mean rate, unless that is 0.
    fn rate(&self, counter: Counter, share: f64) -> Option<f64> {
        Some(self.0.rate(counter)? * share).filter(|&rate| rate > 0.0)
    }

    fn settings(&self, builder: &mut ScenarioBuilder) -> Result<Settings> {
        let reply = self.0.latest();
        let version = reply.version()?.unwrap_or_default();
        builder.server.insert("version".to_owned(), version.to_string().into());
        let buffers = ["mem_replication_backlog", "used_memory_scripts"].into_iter();
        let buffers = buffers.filter_map(|field| reply.number(field)).sum::<f64>() as u64;
        let buffers = (buffers > 0).then(|| ("other-memory", exact_bytes(buffers)));
        let mut settings = Settings::new(version);
        for (name, value) in reply.settings().into_iter().chain(buffers) {
            settings.set(name, &value).map_err(|error| error.at(name))?;
            builder
                .server
                .insert(name.to_owned(), value.parse::<u64>().map_or(value.into(), Into::into));
        }
        Ok(settings)
    }

    fn databases(&self) -> Result<Vec<Database>> {
        let databases = self.0.latest().databases().iter().map(|db| Database {
            number: db.number,
            without_ttl: db.keys.saturating_sub(db.expires) as f64,
            expiring: db.expires as f64,
            ttl: db.avg_ttl.map(|ms| ms / 500.0),
        });
        let mut databases: Vec<_> = databases.collect();
        databases.retain(|db| db.without_ttl >= 1.0 || db.expiring >= 1.0);
        if databases.is_empty() {
            return Err(Error::input("this INFO shows no keys; save all of `redis-cli info`"));
        }
        Ok(databases)
    }

    /// Shares the server's expiries and evictions among its databases.
    fn cohorts_by_db(&self) -> Result<Vec<DatabaseCohort>> {
        let mut databases = self.databases()?;
        let reply = self.0.latest();
        let uptime = reply.uptime().map(|seconds| seconds.max(1.0));
        // A replica's keys are deleted by its primary, and not counted.
        let expired = self.0.rate(Counter::Expired).filter(|_| !reply.is_replica());
        // Keys that live briefly may all be gone at the moment of asking.
        if expired.is_some_and(|rate| rate > 0.0) && databases.iter().all(|db| db.expiring < 1.0) {
            (databases[0].expiring, databases[0].ttl) = (1.0, None);
        }
        let evicts_only_volatile =
            reply.text("maxmemory_policy").is_some_and(|policy| policy.starts_with("volatile"));
        let evictable =
            |db: &Database| db.expiring + if evicts_only_volatile { 0.0 } else { db.without_ttl };
        let evictable: f64 = databases.iter().map(evictable).sum();
        let evicted =
            |keys: f64| self.rate(Counter::Evicted, keys / evictable.max(1.0)).unwrap_or(0.0);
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
        let idle = Servers::new(Setup::new(settings.clone()), &Strategies::default())?.finish();
        let used = self.0.latest().used_memory() as f64;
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
        if let Some(hits) = self.rate(Counter::Hits, share) {
            let pick = (writes > 0.0 && !renewed)
                .then(|| json!({ "recent": (count / 2.0).ceil() as u64 }));
            let fields =
                joined(json!({ "op": "get", "rate": rounded(hits, 3) }), &json!({ "pick": pick }));
            builder.add_traffic(&format!("{keys} hits"), &keys, fields, "");
        }
    }
}
