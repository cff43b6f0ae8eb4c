//! Traffic at INFO's rates for a dump without a trace: new keys like the dump's own, by pattern.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::sizes::{LARGEST, memory_of};
use super::skew::solve;
use super::totals::Totals;
use super::{Estimate, joined, span, wording};
use crate::engine::StoredKey;
use crate::memory::key_bytes;
use crate::server::Settings;
use crate::units::UnixMillis;
use crate::workload::forecast::Application;
use crate::workload::info::ServerInfo;

/// Keys whose mean time left is above this part of the longest are too young to be expiring.
const YOUNG: f64 = 0.75;
/// The ranges that a pattern's sizes are given in.
const SIZES: usize = 8;

/// The keys of one pattern that have a TTL, or those that have none.
struct Family<'a> {
    name: String,
    pattern: &'a str,
    db: u16,
    sample: Vec<&'a StoredKey>,
    /// Without the stale ones.
    count: f64,
    ttl: Option<f64>,
    /// The keys a second that the dump's deadlines take away at first.
    due: f64,
    /// The least time left, if its keys were all written lately.
    young: Option<f64>,
}

impl Estimate {
    /// What keeps up the keys of a dump. None if the server has no traffic.
    pub fn beside_dump(info: &ServerInfo, dump: &Application, settings: &Settings) -> Option<Self> {
        let (totals, families) = (Totals::of(info), families(dump));
        let sum = |of: &dyn Fn(&Family) -> f64| families.iter().map(of).sum::<f64>();
        let (due, expired) = (sum(&|it| it.due), totals.expired.unwrap_or(0.0));
        // Keys that are due but do not expire are renewed, as far as there are writes to do it.
        let replaced =
            if expired > 0.0 { expired.max(due.min(totals.writes().unwrap_or(0.0))) } else { 0.0 };
        let is_volatile = settings.maxmemory_policy.starts_with("volatile");
        let evictable = |it: &Family| if it.ttl.is_some() || !is_volatile { it.count } else { 0.0 };
        let share = |of: &dyn Fn(&Family) -> f64, one: &Family| of(one) / sum(of).max(1e-9);
        let writes = |one: &Family| {
            let growth = totals.databases.get(&one.db).map_or(0.0, |db| {
                if one.ttl.is_some() { db.expiring_growth } else { db.lasting_growth }
            });
            // Keys pile up where the fewest are due.
            let piling = |it: &Family| {
                let is_alike = (it.db, it.ttl.is_some()) == (one.db, one.ttl.is_some());
                if is_alike { it.count * it.ttl.unwrap_or(1.0) } else { 0.0 }
            };
            let renewed = replaced * share(&|it| it.due, one);
            (
                renewed,
                renewed + totals.evicted * share(&evictable, one) + growth * share(&piling, one),
            )
        };
        let rates = Vec::from_iter(families.iter().map(writes));
        let written: f64 =
            families.iter().zip(&rates).filter(|(_, it)| it.1 > 0.0).map(|(it, _)| it.count).sum();
        if written == 0.0 {
            return None;
        }
        let patterns = families.iter().map(|it| (it.name.clone(), it.pattern.to_owned())).collect();
        let mut estimate = Self { patterns, ..Self::default() };
        for (family, &(renewed, rate)) in families.iter().zip(&rates).filter(|(_, it)| it.1 > 0.0) {
            // More expiries than the deadlines explain are of keys that live for less.
            let ttl = family
                .ttl
                .map(|ttl| if renewed > 0.0 { ttl.min(family.count / renewed) } else { ttl });
            let fields = family.fields(ttl, settings);
            let name = &family.name;
            estimate.add_keys(name, fields, "");
            estimate.add_traffic(name, "writes", rate, json!({ "op": "set", "pick": "new" }));
            let pick = json!({ "recent": (family.count / 2.0).ceil() as u64 });
            let hits = totals.hits * family.count / written;
            estimate.add_traffic(name, "hits", hits, json!({ "op": "get", "pick": pick }));
        }
        // Keys that are all young, though none is being added, are renewed. Their like take their
        // place as they fall due.
        for (family, _) in families.iter().zip(&rates).filter(|(_, it)| it.1 == 0.0) {
            let Some((least, ttl)) = family.young.zip(family.ttl) else { continue };
            let count = json!({ "count": family.count.ceil() as u64 });
            estimate.add_keys(&family.name, joined(count, &family.fields(Some(ttl), settings)), "");
            let fields = json!({ "op": "set", "pick": "sequential", "from": span(least) });
            let rate = family.count / (ttl - least).max(ttl / 10.0);
            estimate.add_traffic(&family.name, "writes", rate, fields);
        }
        estimate.add_value_growth(totals.value_growth());
        estimate.add_misses(totals.misses);
        let guessed = "No traffic was recorded, so it is a guess: new keys (`new_...`) are written at \
                       INFO's rates and are like those there, even a batch that will not come again. \
                       The hit rate says little of another size or TTL. `sim capture --monitor 30s`, \
                       or --trace, gives the real traffic.";
        estimate.doubts = [guessed.to_owned()].into_iter().chain(wording::rates(&totals)).collect();
        Some(estimate)
    }
}

fn families(dump: &Application) -> Vec<Family<'_>> {
    let left = |deadline: UnixMillis| deadline.saturating_sub(dump.started) as f64 / 1e3;
    let mut families: Vec<Family> = Vec::new();
    for (pattern, has_ttl) in dump.patterns.iter().flat_map(|it| [(it, true), (it, false)]) {
        let each = pattern.keys_at_start as f64 / pattern.start_sample.len().max(1) as f64;
        let of_kind = pattern.start_sample.iter().filter(|it| it.deadline.is_some() == has_ttl);
        let sample = Vec::from_iter(of_kind);
        let lefts = sample.iter().filter_map(|it| it.deadline.map(left)).filter(|&it| it > 0.0);
        let lefts = Vec::from_iter(lefts);
        let count = each * if has_ttl { lefts.len() } else { sample.len() } as f64;
        if count == 0.0 {
            continue;
        }
        let mean = lefts.iter().sum::<f64>() / lefts.len().max(1) as f64;
        let longest = lefts.iter().copied().reduce(f64::max);
        let ttl = longest.map(|longest| longest.min(2.0 * mean));
        // The deadlines that come first show the rate, whatever the mix of TTLs.
        let soon = ttl.unwrap_or(0.0) / 4.0;
        let due = lefts.iter().filter(|&&it| it < soon).count() as f64 * each / soon.max(1e-3);
        let is_young = longest.is_some_and(|longest| mean > YOUNG * longest);
        let mut name = format!("new_{}", pattern.name).replace(
            |it: char| it.is_whitespace() || it.is_control() || "=,\"'\\".contains(it),
            "_",
        );
        while families.iter().any(|it| it.name == name) {
            name.push('_');
        }
        let young = lefts.iter().copied().reduce(f64::min).filter(|_| is_young);
        let due = if is_young { 0.0 } else { due };
        families.push(Family {
            name,
            pattern: &pattern.name,
            db: pattern.db,
            sample,
            count,
            ttl,
            due,
            young,
        });
    }
    families
}

impl Family<'_> {
    fn fields(&self, ttl: Option<f64>, settings: &Settings) -> Value {
        let key_size = self.sample.iter().map(|it| u64::from(it.key.size)).sum::<u64>();
        json!({
            "db": (self.db > 0).then_some(self.db),
            "key_size": (key_size / self.sample.len() as u64).max(1),
            "value_size": self.sizes(settings),
            "ttl": ttl.map(span),
        })
    }

    /// The lengths of strings that take as much memory as its values do.
    fn sizes(&self, settings: &Settings) -> Value {
        let has_ttl = self.ttl.is_some();
        let empty = crate::command::Value::text(0);
        let beyond_empty = |it: &&StoredKey| {
            let bytes = |value| key_bytes(settings, it.key.size, value, has_ttl);
            bytes(it.value).saturating_sub(bytes(empty))
        };
        let mut bytes = Vec::from_iter(self.sample.iter().map(beyond_empty));
        bytes.sort_unstable();
        let mut weights = BTreeMap::<u32, u64>::new();
        for part in bytes.chunks(bytes.len().div_ceil(SIZES)) {
            let mean = part.iter().sum::<u64>() as f64 / part.len() as f64;
            let wanted = memory_of(settings, 0, has_ttl) + mean;
            let below = solve(1.0, LARGEST, |it| memory_of(settings, it as u32, has_ttl) > wanted);
            // The allocator's classes on either side, mixed to give the mean.
            let sizes = [below as u32, (below * 1.001) as u32 + 1];
            let [low, high] = sizes.map(|size| memory_of(settings, size, has_ttl));
            let upper = ((wanted - low) / (high - low).max(1.0)).clamp(0.0, 1.0);
            for (size, share) in sizes.into_iter().zip([1.0 - upper, upper]) {
                *weights.entry(size).or_default() += (100.0 * share * part.len() as f64) as u64;
            }
        }
        weights
            .into_iter()
            .filter(|it| it.1 > 0)
            .map(|(size, it)| (size.to_string(), Value::from(it)))
            .collect()
    }
}
