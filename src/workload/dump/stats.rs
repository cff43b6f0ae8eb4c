//! Counts what a dump holds, and finds its waves of deadlines.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::{Duration, UNIX_EPOCH};

use rustc_hash::FxHashMap;

use super::file::Origin;
use super::{DumpEntry, members};
use crate::command::{Kind, Value};
use crate::measure::{Deadlines, Measurements};
use crate::units::{SECOND, Unit, UnixMillis};
use crate::workload::counted;

const BIGGEST_SHOWN: usize = 3;
/// A wave takes in the seconds beside its peak that have at least this part of the peak's keys.
const WAVE_EDGE: u64 = 4;

/// What a dump holds.
#[derive(Debug, Clone, Default)]
pub(super) struct DumpStats {
    databases: BTreeMap<u16, u64>,
    types: Vec<(&'static str, u64)>,
    /// By Unix second.
    deadlines: FxHashMap<i64, KeysAndBytes>,
    /// The biggest first, each with its bytes.
    biggest: Vec<(u64, Value)>,
    with_idle_time: bool,
    with_frequency: bool,
    fields_with_ttl: u64,
    /// Whether any key comes from a sample.
    pub is_sample: bool,
    /// What it costs to keep the members of hashes with field TTLs, and of the other collections.
    pub cost_with_ttls: u64,
    cost_of_others: u64,
}

#[derive(Debug, Clone, Copy, Default)]
struct KeysAndBytes {
    keys: u64,
    bytes: u64,
}

impl KeysAndBytes {
    fn plus(self, other: Self) -> Self {
        Self { keys: self.keys + other.keys, bytes: self.bytes.saturating_add(other.bytes) }
    }
}

impl DumpStats {
    #[inline]
    pub fn add(&mut self, entry: &DumpEntry) {
        *self.databases.entry(entry.db).or_default() += 1;
        let name = type_name(entry.value.kind);
        match self.types.iter_mut().find(|(other, _)| *other == name) {
            Some((_, count)) => *count += 1,
            None => self.types.push((name, 1)),
        }
        let bytes = data_bytes(entry.value).saturating_add(entry.name.len() as u64);
        if let Some(deadline) = entry.deadline {
            let second = self.deadlines.entry(deadline / 1000).or_default();
            *second = second.plus(KeysAndBytes { keys: 1, bytes });
        }
        let is_big = self.biggest.get(BIGGEST_SHOWN - 1).is_none_or(|&(least, _)| bytes > least);
        if is_big && entry.own_name().is_some() {
            self.biggest.push((bytes, entry.value));
            self.biggest.sort_by_key(|&(bytes, _)| Reverse(bytes));
            self.biggest.truncate(BIGGEST_SHOWN);
        }
        self.is_sample |= entry.origin != Origin::Dumped;
        if !entry.value.kind.is_string() && entry.origin == Origin::Dumped {
            let has_ttls = entry.fields_with_ttl > 0;
            let cost = if has_ttls { &mut self.cost_with_ttls } else { &mut self.cost_of_others };
            *cost = cost.saturating_add(members::cost(entry.value));
            self.fields_with_ttl += entry.fields_with_ttl;
        }
        self.with_idle_time |= entry.idle_seconds > 0;
        self.with_frequency |= entry.frequency.is_some();
    }

    /// Adds what another dump holds.
    pub fn add_all(&mut self, other: &Self) {
        other
            .databases
            .iter()
            .for_each(|(&db, keys)| *self.databases.entry(db).or_default() += keys);
        for &(name, keys) in &other.types {
            match self.types.iter_mut().find(|(other, _)| *other == name) {
                Some((_, count)) => *count += keys,
                None => self.types.push((name, keys)),
            }
        }
        for (&second, &due) in &other.deadlines {
            let sum = self.deadlines.entry(second).or_default();
            *sum = sum.plus(due);
        }
        self.biggest.extend(&other.biggest);
        self.biggest.sort_by_key(|&(bytes, _)| Reverse(bytes));
        self.biggest.truncate(BIGGEST_SHOWN);
        self.is_sample |= other.is_sample;
        self.with_idle_time |= other.with_idle_time;
        self.with_frequency |= other.with_frequency;
        self.fields_with_ttl += other.fields_with_ttl;
        self.cost_with_ttls = self.cost_with_ttls.saturating_add(other.cost_with_ttls);
        self.cost_of_others = self.cost_of_others.saturating_add(other.cost_of_others);
    }

    pub fn databases(&self) -> Vec<(u16, u64)> {
        self.databases.iter().map(|(&db, &keys)| (db, keys)).collect()
    }

    /// The seconds of the first deadline and the last.
    pub fn deadline_span(&self) -> Option<(UnixMillis, UnixMillis)> {
        let seconds = self.deadlines.keys();
        Some((seconds.clone().min()? * 1000, seconds.max()? * 1000))
    }

    pub fn describe(&self, written: UnixMillis) -> Vec<String> {
        let keys = counted(self.databases.values().sum(), "key");
        if self.databases.is_empty() {
            return vec![keys];
        }
        let databases = counted(self.databases.len() as u64, "database");
        let with_ttl = self.due(0..=i64::MAX).keys;
        let stale = match self.due(0..=written / 1000 - 1).keys {
            0 => String::new(),
            stale => format!(" ({stale} stale: expired, but still in memory)"),
        };
        let mut types = self.types.clone();
        types.sort_by_key(|&(name, count)| (Reverse(count), name));
        let types: Vec<_> = types.iter().map(|(name, count)| format!("{count} {name}")).collect();
        let biggest: Vec<_> =
            self.biggest.iter().map(|&(bytes, value)| describe_value(bytes, value)).collect();
        let history = match (self.with_idle_time, self.with_frequency) {
            (true, _) => "keys keep the idle times saved with them",
            (_, true) => "keys keep the LFU counters saved with them",
            _ => {
                "it has no idle times for LRU, so they are estimated from the TTLs and any capture"
            }
        };
        let mut lines = vec![
            format!("{keys} in {databases}, {with_ttl} with a TTL{stale}"),
            format!("types: {}", types.join(", ")),
        ];
        if !biggest.is_empty() {
            let keys = if self.is_sample { "sampled keys" } else { "keys" };
            lines.push(format!("biggest {keys}, by their data: {}", biggest.join(", ")));
        }
        lines.push(history.to_owned());
        if self.fields_with_ttl > 0 {
            lines.push(format!("{} with a TTL", counted(self.fields_with_ttl, "hash field")));
        }
        let budget = Unit::Bytes.show(members::BUDGET as f64);
        if self.cost_with_ttls > members::BUDGET {
            lines.push(format!(
                "not modelled: the TTLs of fields past the first {budget} of such hashes, which stay"
            ));
        }
        if self.cost_with_ttls.saturating_add(self.cost_of_others) > members::BUDGET {
            lines.push(format!(
                "members are kept for the first {budget} of collections; the others keep their size \
                 and encoding, and a trace that rewrites their members makes them grow"
            ));
        }
        lines
    }

    pub fn describe_wave(&self, written: UnixMillis, run: &Measurements) -> Option<String> {
        let zero = written / 1000;
        let covered = zero..=zero + run.series.last()?.get("time_s")? as i64;
        let within = self.deadlines.iter().filter(|(second, _)| covered.contains(second));
        let Some(busiest) = within.map(|(_, due)| due.keys).max() else {
            return Some("no key reaches its expire time in this run".to_owned());
        };
        let Some(most) = self.deadlines_from(zero).worst_wave(0..=(covered.end() - zero) as u64)
        else {
            let most = counted(busiest, "key");
            return Some(format!("expire times are spread out, with at most {most} in one second"));
        };
        let peak = zero + (most.at / SECOND) as i64;
        let owner = run.owner_of_wave((peak - zero) as f64, most.value as f64);
        let owner = owner.map(|(name, _)| format!(", mostly `{name}`")).unwrap_or_default();
        let is_high = |second: &i64| {
            self.deadlines.get(second).is_some_and(|due| due.keys * WAVE_EDGE >= most.value)
        };
        let first = (zero..=peak).rev().take_while(is_high).last()?;
        let last = (peak..=*covered.end()).take_while(is_high).last()?;
        let wave = self.due(first..=last);
        let stall = run.summary.get("stall_expiry_ms").map_or_else(String::new, |stall| {
            format!("; expiry stalls the server for up to {}", Unit::Millis.show(stall))
        });
        Some(format!(
            "worst expiry wave: {} with {} of data{owner}, due within {}, {} after the dump ({}){stall}",
            counted(wave.keys, "key"),
            Unit::Bytes.show(wave.bytes as f64),
            Unit::Seconds.show((last - first + 1) as f64),
            Unit::Seconds.show((first - zero) as f64),
            date(first * 1000),
        ))
    }

    /// The deadlines from the Unix second `zero` on, in seconds since then.
    fn deadlines_from(&self, zero: i64) -> Deadlines {
        let later: BTreeMap<_, _> = self.deadlines.iter().filter(|it| *it.0 >= zero).collect();
        let mut deadlines = Deadlines::default();
        later.into_iter().for_each(|(second, due)| deadlines.add((second - zero) as u64, due.keys));
        deadlines
    }

    fn due(&self, seconds: RangeInclusive<i64>) -> KeysAndBytes {
        let due = self.deadlines.iter().filter(|(second, _)| seconds.contains(second));
        due.fold(KeysAndBytes::default(), |sum, (_, &amount)| sum.plus(amount))
    }
}

/// `2024-05-01T12:00:00Z`.
pub(super) fn date(instant: UnixMillis) -> String {
    let instant = UNIX_EPOCH + Duration::from_millis(instant.unsigned_abs());
    humantime::format_rfc3339_seconds(instant).to_string()
}

fn data_bytes(value: Value) -> u64 {
    if let Some((_, bytes)) = value.measurement() {
        return bytes;
    }
    let each = u64::from(value.size) + u64::from(value.field_size);
    each.saturating_mul(if value.kind.is_string() { 1 } else { value.elements.into() })
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Hash | Kind::UnpackedHash | Kind::MeasuredHash => "hash",
        Kind::Set | Kind::IntegerSet | Kind::UnpackedSet | Kind::MeasuredSet => "set",
        Kind::SortedSet | Kind::UnpackedSortedSet | Kind::MeasuredSortedSet => "zset",
        Kind::List | Kind::MeasuredList => "list",
        Kind::Opaque | Kind::MeasuredStream => "stream or other",
        _ => "string",
    }
}

fn describe_value(bytes: u64, value: Value) -> String {
    let (bytes, name) = (Unit::Bytes.show(bytes as f64), type_name(value.kind));
    if value.kind.is_string() || value.kind == Kind::Opaque {
        format!("{bytes} ({name})")
    } else {
        format!("{bytes} ({name} of {})", { value.elements })
    }
}
