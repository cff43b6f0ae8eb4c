//! Keys and traffic with the totals of a server's INFO, in the words of a scenario.

mod dumped;
mod groups;
mod reads;
mod sizes;
mod skew;
mod stale;
mod totals;
mod turnover;
mod wording;

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use self::groups::{Group, Groups};
use self::reads::Reads;
use self::sizes::KEY_SIZE;
use self::totals::Totals;
use self::turnover::Kind;
use super::info::ServerInfo;
use crate::Result;
use crate::server::Settings;
use crate::units::{HOUR, MILLISECOND, MINUTE, Nanos, exact_span};

/// Above this many requests a second, an hour takes long to simulate.
const BUSY: f64 = 10_000.0;
/// A server with more keys than this is run on a sample of a tenth of that, or more.
const MOST_KEYS: f64 = 5e6;
/// The keys that such a sample keeps of each group.
const FEWEST_SAMPLED: f64 = 200.0;
/// The length of the items that stand for the growth of values.
const ITEM_SIZE: f64 = 1000.0;

/// A workload that would give this INFO.
#[derive(Debug, Clone, Default)]
pub(crate) struct Estimate {
    pub keys: Vec<NamedFields>,
    pub traffic: Vec<NamedFields>,
    /// For each group whose keys are like those of a dump's pattern, that pattern.
    pub patterns: HashMap<String, String>,
    /// A length of run that suits it.
    pub duration: Nanos,
    /// One key in this many is enough to simulate.
    pub scale: u64,
    /// Each node's memory beside its keys and an idle server's needs.
    pub other_memory: u64,
    /// What is guessed and how far that may be off, a sentence or two each.
    pub doubts: Vec<String>,
}

/// A key group or a stream of traffic.
#[derive(Debug, Clone)]
pub(crate) struct NamedFields {
    pub name: String,
    pub fields: Value,
    pub comment: String,
}

impl Estimate {
    /// From INFO alone.
    pub fn from_info(info: &ServerInfo) -> Result<Self> {
        let settings = settings_of(info)?;
        let totals = Totals::of(info);
        let mut groups = Groups::new(&totals, &settings)?;
        let reads = Reads::new(&totals, &settings, &mut groups.list);
        let mut estimate = Self {
            scale: if totals.value_growth() > 0.0 { 1 } else { scale_for(&groups.list) },
            duration: duration_for(info).unwrap_or(HOUR),
            other_memory: (totals.buffers / totals.nodes) as u64,
            doubts: wording::doubts(&totals, &settings, &groups, &reads),
            ..Self::default()
        };
        groups.list.iter().for_each(|group| estimate.add(group, groups.unit, &reads));
        estimate.add_value_growth(totals.value_growth());
        estimate.add_misses(reads.unfilled);
        Ok(estimate)
    }

    fn add(&mut self, group: &Group, unit: f64, reads: &Reads) {
        let Group { db, cohort, sizes, population } = group;
        let count = cohort.count.round() as u64;
        let left = cohort.left.map(|(least, most)| format!("{}..{}", span(least), span(most)));
        let preload = match (population, left, cohort.kind) {
            (Some(_), None, _) => json!({ "count": count }),
            (_, Some(left), _) => json!({ "count": count, "ttl_left": left }),
            (_, _, Kind::Renewed | Kind::Lasting | Kind::Stale) => json!(true),
            _ => json!("steady"),
        };
        let fields = json!({
            "count": population.map_or(count, |it| count.max(it[0].keys as u64)),
            "preload": preload,
            "db": (*db > 0).then_some(db),
            "key_size": KEY_SIZE,
            "value_size": sizes.to_json(unit),
            "ttl": cohort.ttl.map(span),
        });
        let (ending, comment) = match (population, cohort.kind) {
            (Some(_), _) => ("_cache", "GUESSED: reads that miss write these keys."),
            (_, Kind::Renewed) => ("", "GUESSED: few keys expire, so these are written in time."),
            (_, Kind::Stale) => ("", "The keys that are past their expire time at the start."),
            _ => ("", ""),
        };
        let name = format!("db{db}_{}{ending}", cohort.kind.name());
        self.add_keys(&name, fields, comment);
        let hits = reads.hits_of(group);
        if let Some([usual, ..]) = population {
            let fields =
                json!({ "op": "get", "pick": { "zipf": usual.exponent }, "on_miss": "set" });
            return self.add_traffic(&name, "reads", hits + cohort.writes, fields);
        }
        let is_renewed = cohort.kind == Kind::Renewed;
        let pick = if is_renewed { "sequential" } else { "new" };
        self.add_traffic(&name, "writes", cohort.writes, json!({ "op": "set", "pick": pick }));
        let pick =
            (cohort.writes > 0.0 && !is_renewed).then(|| json!({ "recent": count.div_ceil(2) }));
        self.add_traffic(&name, "hits", hits, json!({ "op": "get", "pick": pick }));
    }

    fn add_value_growth(&mut self, bytes_per_second: f64) {
        if bytes_per_second > 0.0 {
            let fields = json!({ "count": 10, "preload": true, "type": "list", "elements": 1, "value_size": ITEM_SIZE as u64 });
            let comment = "GUESSED: memory grows faster than the keys do.";
            self.add_keys("growing_values", fields, comment);
            let rate = bytes_per_second / ITEM_SIZE;
            self.add_traffic("growing_values", "writes", rate, json!({ "op": "rpush" }));
        }
    }

    fn add_misses(&mut self, rate: f64) {
        if rate > 0.0 {
            let fields = json!({ "count": 1_000_000, "key_size": KEY_SIZE });
            self.add_keys("absent", fields, "Never written: stands for what reads miss.");
            self.add_traffic("absent", "misses", rate, json!({ "op": "get" }));
        }
    }

    fn add_keys(&mut self, name: &str, fields: Value, comment: &str) {
        let fields = joined(Value::Null, &fields);
        self.keys.push(NamedFields { name: name.to_owned(), fields, comment: comment.to_owned() });
    }

    fn add_traffic(&mut self, keys: &str, what: &str, rate: f64, fields: Value) {
        if rate > 0.0 {
            let fields = joined(json!({ "keys": keys, "rate": rounded(rate, 3) }), &fields);
            let name = format!("{keys}_{what}");
            self.traffic.push(NamedFields { name, fields, comment: String::new() });
        }
    }

    /// The `databases` that its keys need, if that is more than the default.
    pub fn databases(&self) -> Option<u64> {
        let numbers = self.keys.iter().filter_map(|it| it.fields["db"].as_u64());
        numbers.max().map(|last| last + 1).filter(|&count| count > Settings::default().databases)
    }

    /// The `keys` and `traffic` of a scenario.
    pub fn sections(&self) -> [(&'static str, Map<String, Value>); 2] {
        [("keys", &self.keys), ("traffic", &self.traffic)].map(|(title, members)| {
            (title, members.iter().map(|it| (it.name.clone(), it.fields.clone())).collect())
        })
    }
}

/// The power of ten that brings the keys down to a quick run, as far as the smallest group allows.
fn scale_for(groups: &[Group]) -> u64 {
    let counts = groups.iter().map(|it| it.cohort.count);
    let wanted = (counts.clone().sum::<f64>() / MOST_KEYS).log10().ceil();
    let allowed = (counts.fold(f64::MAX, f64::min) / FEWEST_SAMPLED).log10().floor();
    10u64.pow(wanted.min(allowed).clamp(0.0, 3.0) as u32)
}

/// A length of run that suits the server's rates, if it writes any keys.
pub(crate) fn duration_for(info: &ServerInfo) -> Option<Nanos> {
    let totals = Totals::of(info);
    let created = totals.expired.unwrap_or(0.0) + totals.evicted + totals.key_growth();
    let is_busy = totals.hits + totals.misses + created > BUSY;
    (is_busy || created > 0.0).then_some(if is_busy { 10 * MINUTE } else { HOUR })
}

/// The server's settings, as far as its INFO shows them.
pub(crate) fn settings_of(info: &ServerInfo) -> Result<Settings> {
    let mut settings = Settings::new(info.latest().version()?.unwrap_or_default());
    for (name, value) in info.latest().settings() {
        settings.set(name, &value).map_err(|error| error.at(name))?;
    }
    Ok(settings)
}

/// Seconds as a TTL.
fn span(seconds: f64) -> String {
    let ms = if seconds < 30.0 { seconds * 1e3 } else { seconds.round() * 1e3 };
    exact_span(ms.clamp(1.0, 3e12) as u64 * MILLISECOND)
}

/// The fields of both objects, without those that are null.
pub(crate) fn joined(first: Value, second: &Value) -> Value {
    let fields = [&first, second].into_iter().filter_map(Value::as_object).flatten();
    fields
        .filter(|(_, value)| !value.is_null())
        .map(|(name, it)| (name.clone(), it.clone()))
        .collect()
}

/// A number to this many digits, without a fraction if it has none.
pub(crate) fn rounded(number: f64, digits: usize) -> Value {
    let number: f64 = format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    if number.fract() == 0.0 { (number as u64).into() } else { number.into() }
}
