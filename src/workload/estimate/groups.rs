//! Sorts the keys that INFO counts into groups, and shares its memory among them.

use super::sizes::{KEY_SIZE, LARGEST, Sizes};
use super::skew::{Population, solve};
use super::stale::stale_share;
use super::totals::{Keyspace, Totals};
use super::turnover::{Cohort, DEFAULT_TTL, Kind, Observed};
use crate::command::Value;
use crate::engine::{Servers, Setup, Strategies};
use crate::memory::Sizer;
use crate::server::Settings;
use crate::{Error, Result};

/// Sizes or rates that differ by this factor are of different kinds of key.
const DISTINCT: f64 = 3.0;

#[derive(Debug, Clone)]
pub(super) struct Group {
    pub db: u16,
    pub cohort: Cohort,
    pub sizes: Sizes,
    /// What its keys are drawn from if misses refill them: the usual skew, the least and the most.
    pub population: Option<[Population; 3]>,
}

pub(super) struct Groups {
    pub list: Vec<Group>,
    /// What the sizes that are not known are multiples of.
    pub unit: f64,
    /// The memory of all keys.
    pub bytes: f64,
}

impl Groups {
    pub fn new(totals: &Totals, settings: &Settings) -> Result<Self> {
        if totals.databases.is_empty() {
            return Err(Error::input(
                "this INFO shows no keys; save all of `redis-cli info`, with its keyspace section",
            ));
        }
        let bytes = (totals.used_memory - overhead(totals, settings)?).max(0.0);
        let mut groups = Self { list: cohorts(totals, settings), unit: 1.0, bytes };
        groups.size_short_lived(totals, settings);
        let all = |unit| groups.list.iter().map(|it| it.bytes(settings, unit)).sum::<f64>();
        groups.unit = solve(1e-4, LARGEST, |unit| all(unit) > bytes);
        Ok(groups)
    }

    /// Where nearly all new keys are short-lived, what clients send tells their size. Stale keys
    /// are of that kind, however unlike the mean key it is.
    fn size_short_lived(&mut self, totals: &Totals, settings: &Settings) -> Option<()> {
        let is_short = |it: &Group| it.cohort.kind == Kind::ShortLived;
        let sum = |of: &dyn Fn(&Group) -> f64| self.list.iter().map(of).sum::<f64>();
        let (keys, created) = (sum(&|it| it.cohort.count), sum(&|it| it.cohort.writes));
        let short_created = sum(&|it| if is_short(it) { it.cohort.writes } else { 0.0 });
        if short_created <= (DISTINCT - 1.0) * (created - short_created) {
            return None;
        }
        // Means since the start include the writes that first stored the other keys.
        let filling = if totals.interval.is_none() { keys / totals.uptime.max(1.0) } else { 0.0 };
        let size = totals.written_bytes()? / (totals.writes()? - filling).max(created);
        let each = Sizes::around(size).bytes(settings, 1.0, true);
        if (1.0 / DISTINCT..DISTINCT).contains(&(each * keys / self.bytes)) {
            return None;
        }
        let stale = sum(&|it| if it.cohort.kind == Kind::Stale { it.cohort.count } else { 0.0 });
        let short = sum(&|it| if is_short(it) { it.cohort.count } else { 0.0 });
        let least = Sizes::around(1.0).bytes(settings, 1.0, true);
        let room = (self.bytes - (keys - stale) * least).max(0.0);
        let size = size * (room / (stale * each)).min(1.0);
        let is_near = |bin: u64| (size / DISTINCT..size * 2.0).contains(&(bin as f64));
        let counted = totals.databases.values().flat_map(|db| &db.strings);
        let counted: f64 = counted.filter(|(bin, _)| is_near(**bin)).map(|(_, keys)| keys).sum();
        // Without a histogram, the live ones get at most half of the memory that is left.
        let live = if counted > 0.0 { counted - stale } else { (room / each - stale) / 2.0 };
        let kept = (live / short).clamp(0.0, 1.0);
        let mut moved = 0.0;
        for group in &mut self.list {
            let cohort = &mut group.cohort;
            match cohort.kind {
                Kind::ShortLived => {
                    let count = (cohort.count * kept).max(1.0);
                    cohort.ttl = Some(count / cohort.writes);
                    (moved, cohort.count) = (cohort.count - count, count);
                    group.sizes = Sizes::around(size);
                }
                Kind::Stale => group.sizes = Sizes::around(size),
                _ => {
                    cohort.count += std::mem::take(&mut moved);
                    let mut db = totals.databases[&group.db].clone();
                    db.strings.retain(|&bin, _| !is_near(bin));
                    group.sizes = Sizes::of(&db);
                }
            }
        }
        Some(())
    }
}

impl Group {
    pub fn bytes(&self, settings: &Settings, unit: f64) -> f64 {
        self.cohort.count * self.sizes.bytes(settings, unit, self.cohort.ttl.is_some())
    }
}

/// The memory that is not that of keys on a standalone server.
fn overhead(totals: &Totals, settings: &Settings) -> Result<f64> {
    let mut setup = Setup::new(settings.clone());
    (setup.topology.primaries, setup.topology.cluster_enabled) =
        (totals.nodes as usize, totals.is_cluster);
    let idle = Servers::new(setup, &Strategies::default())?.finish();
    let key = |clustered| {
        Sizer::new(settings, clustered, true).key(KEY_SIZE, Value::text(100), false).bytes
    };
    let for_slots = key(totals.is_cluster).saturating_sub(key(false)) as f64;
    let keys: f64 = totals.databases.values().map(|it| it.lasting + it.expiring).sum();
    Ok(idle.summary.get("used_memory_peak").unwrap_or(0.0) + totals.buffers + keys * for_slots)
}

/// Shares the server's expiries and evictions among its databases.
fn cohorts(totals: &Totals, settings: &Settings) -> Vec<Group> {
    let mut databases = Vec::from_iter(totals.databases.clone());
    // Keys that live briefly may all be gone at the moment of asking.
    if totals.expired > Some(0.0) && databases.iter().all(|(_, db)| db.expiring < 1.0) {
        (databases[0].1.expiring, databases[0].1.left) = (1.0, None);
    }
    let is_volatile = settings.maxmemory_policy.starts_with("volatile");
    let evictable_lasting = |db: &Keyspace| if is_volatile { 0.0 } else { db.lasting };
    let evictable: f64 = databases.iter().map(|(_, db)| db.expiring + evictable_lasting(db)).sum();
    let evicted = |keys: f64| totals.evicted * keys / evictable.max(1.0);
    let turnover = |db: &Keyspace| db.expiring / db.left.unwrap_or(DEFAULT_TTL / 2.0);
    let all_turnover: f64 = databases.iter().map(|(_, db)| turnover(db)).sum();
    let stale_share = stale_share(totals, settings);
    let mut groups = Vec::new();
    for (number, db) in &databases {
        let stale = (db.expiring * stale_share).floor();
        let observed = Observed {
            count: db.expiring - stale,
            left: db.left,
            expired: totals.expired.map(|rate| rate * turnover(db) / all_turnover),
            evicted: evicted(db.expiring),
            growth: totals.interval.map(|_| db.expiring_growth),
            uptime: totals.uptime,
        };
        let mut cohorts = if observed.count >= 1.0 { observed.cohorts() } else { Vec::new() };
        let writes = evicted(evictable_lasting(db)) + db.lasting_growth;
        cohorts.push(Cohort::new(Kind::Lasting, db.lasting, None, writes));
        cohorts.push(Cohort::new(Kind::Stale, stale, Some(0.0), 0.0));
        cohorts.retain(|cohort| cohort.count >= 1.0);
        let group = |cohort| Group { db: *number, cohort, sizes: Sizes::of(db), population: None };
        groups.extend(cohorts.into_iter().map(group));
    }
    groups
}
