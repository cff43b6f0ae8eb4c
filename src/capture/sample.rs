//! Draws a random sample of a server's keys, and counts the stale ones that it meets.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::{Duration, Instant};

use redis::{Cmd, Value, cmd};

use super::by_pattern::ByPattern;
use super::connection::{Connection, Fault, command, items, number, text};
use super::describe::Describer;
use super::pace::Pace;
use crate::units::UnixMillis;
use crate::workload::dump::{Sample, SampledDatabase};
use crate::workload::info::{Counter, Snapshot};

/// The most keys that are sampled on a node.
pub const MOST_KEYS: u64 = MOST_OF_ALL + MOST_OF_ALL / 4;
/// The most of those that are drawn from all keys, rather than by pattern.
const MOST_OF_ALL: u64 = 100_000;
/// A node with no more keys is taken whole.
const FEW_KEYS: u64 = 20_000;
/// The same for a database beside larger ones.
const FEW_IN_DATABASE: u64 = 1000;
/// The longest that a node is sampled for.
pub const LONGEST: Duration = Duration::from_secs(45);
/// The share of a database's time in which keys are drawn from all, before those by pattern.
const FIRST_PART: f64 = 0.5;
/// The most of a database's keys that the scans by pattern expire.
const MOST_EXPIRED: f64 = 0.03;
/// The keys of one batch. Their commands fit in one read of the server's.
const BATCH: u64 = 40;

/// The sampling of one node.
pub struct Sampler<'a, 'b> {
    connection: &'a mut Connection<'b>,
    pace: &'a mut Pace,
    describer: Describer,
    info: Option<Snapshot>,
    /// The server's time at `started`.
    epoch: UnixMillis,
    started: Instant,
    may_draw: bool,
    may_scan: bool,
    /// What has been taken so far.
    databases: Vec<SampledDatabase>,
}

impl<'a, 'b> Sampler<'a, 'b> {
    /// `info` is the server's INFO of this moment, and `now` its time.
    pub fn new(
        connection: &'a mut Connection<'b>,
        pace: &'a mut Pace,
        info: Option<Snapshot>,
        now: UnixMillis,
    ) -> Self {
        let policy = info.as_ref().and_then(|info| info.text("maxmemory_policy"));
        let describer = Describer::new(policy.map(|policy| policy.ends_with("lfu")));
        let (started, databases) = (Instant::now(), Vec::new());
        let (may_draw, may_scan) = (true, true);
        Self {
            connection,
            pace,
            describer,
            info,
            epoch: now,
            started,
            may_draw,
            may_scan,
            databases,
        }
    }

    /// Samples every database. After a fault, [`finish`](Self::finish) still gives what was taken.
    pub fn run(&mut self, progress: impl Fn(f64), remark: impl Fn(&str)) -> Result<(), Fault> {
        self.describer.prepare(self.connection)?;
        let mut left = self.sizes()?;
        left.sort_by_key(|database| database.keys);
        let all_keys = left.iter().map(|it| it.keys as f64).sum::<f64>();
        let wanted = (all_keys / 3.0).clamp(FEW_KEYS as f64, MOST_OF_ALL as f64);
        let quota = |keys: u64| {
            keys.min(FEW_IN_DATABASE.max((keys as f64 * wanted / all_keys).ceil() as u64))
        };
        let total: u64 = left.iter().map(|it| quota(it.keys)).sum();
        let (mut done, mut selected, count) = (0, 0, left.len());
        for (place, database) in left.into_iter().enumerate() {
            let (db, quota) = (database.db, quota(database.keys));
            if db != selected && self.connection.ask(&["SELECT", &db.to_string()])?.is_none() {
                remark(&format!("SELECT was refused, so database {db} is left out"));
                continue;
            }
            selected = db;
            let share = (quota as f64 / (total - done) as f64).max(1.0 / (count - place) as f64);
            let time = LONGEST.saturating_sub(self.started.elapsed()).mul_f64(share);
            let is_large = database.keys > FEW_KEYS;
            let first_part = if is_large { FIRST_PART } else { 1.0 };
            self.databases.push(database);
            let (started, now) = (self.started, Instant::now());
            let show = |met: u64| {
                let by_time = started.elapsed().div_duration_f64(LONGEST);
                let met = done as f64 + first_part * met.min(quota) as f64;
                progress(by_time.max(met / total as f64));
            };
            self.sample_last(quota, now + time.mul_f64(first_part), show)?;
            if is_large && self.may_scan {
                self.sample_by_pattern(quota / 4, now + time, || show(quota))?;
            }
            done += quota;
        }
        if let Some(missing) = self.describer.missing() {
            remark(&missing);
        }
        Ok(())
    }

    /// The sample as of now; none if the server has keys and not one was seen.
    pub fn finish(mut self, is_complete: bool) -> Option<Sample> {
        let taken = self.now();
        self.databases.retain(|it| it.stale_met > 0 || !it.sampled.is_empty());
        let span = taken - self.epoch;
        for key in self.databases.iter_mut().flat_map(|it| &mut it.sampled) {
            // A key that has run out since it was drawn stands for one that has taken its place.
            key.deadline = key.deadline.map(|it| if it <= taken { it + span + 1 } else { it });
        }
        self.databases.sort_by_key(|it| it.db);
        let info = self.info.as_ref();
        (is_complete || !self.databases.is_empty()).then(|| Sample {
            version: info.and_then(|info| info.version().ok().flatten()),
            taken,
            used_memory: info.map_or(0, Snapshot::used_memory),
            databases: self.databases,
        })
    }

    fn now(&self) -> UnixMillis {
        self.epoch + self.started.elapsed().as_millis() as UnixMillis
    }

    /// The databases that have keys, with nothing sampled yet.
    fn sizes(&mut self) -> Result<Vec<SampledDatabase>, Fault> {
        const USUAL_DATABASES: u16 = 16;
        let database = |db, keys, keys_with_ttl| SampledDatabase {
            db,
            keys,
            keys_with_ttl,
            stale_met: 0,
            sampled: Vec::new(),
            patterns: Vec::new(),
        };
        let mut found = Vec::new();
        if let Some(info) = self.info.as_ref().filter(|info| info.keys().is_some()) {
            found
                .extend(info.databases().iter().map(|it| database(it.number, it.keys, it.expires)));
        } else {
            for db in (0..USUAL_DATABASES).rev() {
                if self.connection.ask(&["SELECT", &db.to_string()])?.is_some() || db == 0 {
                    let keys = self.connection.ask(&["DBSIZE"])?.as_ref().and_then(number);
                    found.push(database(db, keys.ok_or(Fault::Refused)? as u64, 0));
                }
            }
        }
        found.retain(|database| database.keys > 0);
        Ok(found)
    }

    /// Samples the last of `databases`, which is selected, until it has met `quota` distinct keys.
    fn sample_last(&mut self, quota: u64, end: Instant, met: impl Fn(u64)) -> Result<(), Fault> {
        let place = self.databases.len() - 1;
        let is_whole = quota == self.databases[place].keys;
        let is_scattered = !is_whole && self.may_scatter();
        let (mut seen, random) = (HashSet::new(), RandomState::new());
        let (mut cursor, mut repeats) = ("0".to_owned(), 0);
        for batch in 0u64.. {
            let started = Instant::now();
            let draws = if is_whole && self.may_scan { 0 } else { self.safe_draws(place) };
            if is_scattered {
                cursor = (random.hash_one(batch) as u32).to_string();
            }
            let commands = match draws {
                0 if !self.may_scan => return Err(Fault::Refused),
                0 => vec![command(&["SCAN", &cursor, "COUNT", &BATCH.to_string()])],
                _ => vec![cmd("RANDOMKEY"); draws],
            };
            let (replies, stale) = self.counting_expiries(commands)?;
            let (names, is_last) = match (&replies[0], items(&replies[0])) {
                (Value::ServerError(_), _) => {
                    *(if draws == 0 { &mut self.may_scan } else { &mut self.may_draw }) = false;
                    continue;
                }
                (_, [next, names]) if draws == 0 => {
                    cursor = text(next).unwrap_or_default();
                    (items(names), cursor == "0" && !is_scattered)
                }
                (first, _) => (&replies[..], *first == Value::Nil),
            };
            let new = names.iter().filter_map(|name| match name {
                Value::BulkString(name) if seen.insert(name.clone()) => Some(name.clone()),
                _ => None,
            });
            let (new, now): (Vec<_>, _) = (new.collect(), self.now());
            repeats += (names.len() - new.len()).max(usize::from(names.is_empty())) as u64;
            let keys = self.describer.describe(self.connection, self.pace, new, now)?;
            let database = &mut self.databases[place];
            database.sampled.extend(keys);
            database.stale_met += stale;
            let so_far = database.sampled.len() as u64 + database.stale_met;
            met(so_far);
            let with_ttl = || database.sampled.iter().filter(|it| it.deadline.is_some()).count();
            let is_exact = is_last && is_whole;
            let is_done = is_last
                || (so_far >= quota && (draws > 0 || !is_whole))
                || repeats > 8 * quota
                || Instant::now() >= end;
            if is_exact || (is_done && self.info.is_none()) {
                let share = (with_ttl() as u64 + database.stale_met) as f64 / so_far.max(1) as f64;
                database.keys = if is_exact { so_far } else { database.keys };
                database.keys_with_ttl = (share * database.keys as f64).round() as u64;
            }
            let period = self.pace.period(names.len() as u64 + stale);
            thread::sleep(period.saturating_sub(started.elapsed()));
            if self.connection.is_interrupted() {
                return Err(Fault::Interrupted);
            } else if is_done {
                break;
            }
        }
        Ok(())
    }

    /// The active cycle leaves stale keys unevenly along the table, so a sample by SCAN starts
    /// anywhere. A cluster's cursors hold a slot, and cannot be made up.
    fn may_scatter(&self) -> bool {
        self.info.as_ref().is_some_and(|it| it.number("cluster_enabled") == Some(0.0))
    }

    /// Counts the keys of the last database by pattern, and draws about `quota` more at most.
    fn sample_by_pattern(
        &mut self,
        quota: u64,
        end: Instant,
        show: impl Fn(),
    ) -> Result<(), Fault> {
        let place = self.databases.len() - 1;
        let Some(mut counts) = ByPattern::new(&self.databases[place], self.now()) else {
            return Ok(());
        };
        let outcome = self.scan_patterns(&mut counts, quota, end, show);
        counts.finish(&mut self.databases[place]);
        outcome
    }

    fn scan_patterns(
        &mut self,
        counts: &mut ByPattern,
        quota: u64,
        end: Instant,
        show: impl Fn(),
    ) -> Result<(), Fault> {
        let place = self.databases.len() - 1;
        let SampledDatabase { sampled, keys, .. } = &self.databases[place];
        let mut seen: HashSet<_> = sampled.iter().map(|key| key.name.clone()).collect();
        let (most_seen, most_expired) = (seen.len() + quota as usize, MOST_EXPIRED * *keys as f64);
        let halfway = Instant::now() + end.saturating_duration_since(Instant::now()) / 2;
        let (mut cursor, mut expired, random) = ("0".to_owned(), 0.0, RandomState::new());
        for batch in 0u64.. {
            let started = Instant::now();
            let may_count = started < halfway && expired < most_expired * 2.0 / 3.0;
            let is_done = started >= end || expired >= most_expired || seen.len() >= most_seen;
            let Some(stretch) = counts.next(may_count).filter(|_| !is_done) else { break };
            if self.may_scatter() {
                cursor = (random.hash_one(batch) as u32).to_string();
            }
            let mut scan =
                command(&["SCAN", &cursor, "COUNT", &stretch.count.to_string(), "MATCH"]);
            scan.arg(counts.glob(stretch.pattern));
            let (replies, stale) = self.counting_expiries(vec![scan])?;
            let [next, names] = items(&replies[0]) else { break };
            cursor = text(next).unwrap_or_default();
            let mut names = Vec::from_iter(items(names).iter().filter_map(|name| match name {
                Value::BulkString(name) => Some(name.clone()),
                _ => None,
            }));
            counts.add(stretch, &names, stale);
            expired += stale as f64;
            let is_wanted =
                |name: &[u8]| stretch.draws && counts.pattern_of(name) == stretch.pattern;
            names.retain(|name| is_wanted(name) && seen.insert(name.clone()));
            let (met, now) = (names.len() as u64 + stale, self.now());
            for mut key in self.describer.describe(self.connection, self.pace, names, now)? {
                counts.add_size(stretch.pattern, &key);
                key.is_extra = true;
                self.databases[place].sampled.push(key);
            }
            show();
            thread::sleep(self.pace.period(met).saturating_sub(started.elapsed()));
            if self.connection.is_interrupted() {
                return Err(Fault::Interrupted);
            }
        }
        Ok(())
    }

    /// How many RANDOMKEYs meet about a batch of keys. That command deletes stale keys until it
    /// finds a live one, however long that takes, whereas SCAN's work is bounded. So this is 0 until
    /// SCAN has shown that enough keys are live, and again when those are about to expire.
    fn safe_draws(&self, place: usize) -> usize {
        const LEAST_LIVE: f64 = 0.1;
        const RECENT: usize = 200;
        let SampledDatabase { sampled, stale_met, .. } = &self.databases[place];
        let recent = &sampled[sampled.len().saturating_sub(RECENT)..];
        let soon = self.now() + 2000;
        let lasting = recent.iter().filter(|key| key.deadline.is_none_or(|it| it > soon)).count();
        let live = sampled.len() as f64 / (sampled.len() as u64 + stale_met + BATCH) as f64
            * (lasting as f64 / recent.len().max(1) as f64);
        match self.may_draw {
            true if live >= LEAST_LIVE => (live * BATCH as f64).ceil() as usize,
            true => usize::from(!self.may_scan),
            false => 0,
        }
    }

    /// The replies to `commands`, and how many keys they expired. The server runs what comes in one
    /// packet without a break, so neither the active cycle nor another client adds to the count.
    fn counting_expiries(&mut self, commands: Vec<Cmd>) -> Result<(Vec<Value>, u64), Fault> {
        let has_total = self.info.as_ref().is_some_and(|it| it.total(Counter::Expired).is_some());
        let gauge = [command(if has_total { &["INFO", "stats"] } else { &["DBSIZE"] })];
        let mut replies = self.connection.ask_all(&[&gauge, &commands[..], &gauge].concat())?;
        self.pace.observe(self.connection.latency)?;
        let read = |reply: Value| match reply {
            Value::Int(keys) => keys.checked_neg(),
            _ => {
                text(&reply)?.lines().find_map(|it| it.strip_prefix("expired_keys:")?.parse().ok())
            }
        };
        let (after, before) = (replies.pop().and_then(read), read(replies.remove(0)));
        let expired = after.zip(before).map_or(0, |(after, before)| after.saturating_sub(before));
        Ok((replies, expired.max(0) as u64))
    }
}
