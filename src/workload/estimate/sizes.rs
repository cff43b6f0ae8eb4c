//! The sizes of values at which the keys take the memory that the server has in use.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json};

use super::totals::Keyspace;
use crate::command::Value;
use crate::memory::{TABLE_BYTES_PER_KEY, key_bytes};
use crate::server::Settings;

pub(super) const KEY_SIZE: u16 = 24;
pub(super) const LARGEST: f64 = 5e8;

/// Ranges of string lengths. Some are known; the others are multiples of a unit yet to be found.
#[derive(Debug, Clone, Default)]
pub(super) struct Sizes(Vec<Range>);

#[derive(Debug, Clone, Copy)]
struct Range {
    middle: f64,
    is_known: bool,
    weight: f64,
}

impl Sizes {
    pub fn around(middle: f64) -> Self {
        Self(vec![Range { middle, is_known: true, weight: 1.0 }])
    }

    /// By the database's histograms, if it has any. A collection counts as a string whose length
    /// goes with its items.
    pub fn of(db: &Keyspace) -> Self {
        let mut ranges = Vec::new();
        let mut add = |bins: &BTreeMap<u64, f64>, is_known, each: f64| {
            ranges.extend(bins.iter().map(|(&least, &weight)| Range {
                middle: 1.4 * each * least.max(1) as f64,
                is_known,
                weight,
            }));
        };
        // Strings give way too, unless collections take up the difference.
        let (strings, items) =
            (db.strings.values().sum::<f64>(), db.collections.values().sum::<f64>());
        add(&db.strings, items > 0.1 * strings, 1.0);
        add(&db.collections, false, 40.0);
        if ranges.is_empty() {
            ranges.push(Range { middle: 100.0, is_known: false, weight: 1.0 });
        }
        Self(ranges)
    }

    /// A range evens out the allocator's steps, which one size would fall between.
    fn ranges(&self, unit: f64) -> impl Iterator<Item = (u32, u32, f64)> {
        self.0
            .iter()
            .map(move |it| {
                let middle =
                    (it.middle * if it.is_known { 1.0 } else { unit }).clamp(1.0, 0.8 * LARGEST);
                ((0.75 * middle).ceil() as u32, (1.25 * middle) as u32, it.weight)
            })
            .map(|(least, most, weight)| (least, most.max(least), weight))
    }

    /// The mean memory of a key.
    pub fn bytes(&self, settings: &Settings, unit: f64, has_ttl: bool) -> f64 {
        let mean = |least: u32, most: u32| {
            let sizes = (0..=32).map(|step| least + (u64::from(most - least) * step / 32) as u32);
            sizes.map(|size| memory_of(settings, size, has_ttl)).sum::<f64>() / 33.0
        };
        let all: f64 = self.ranges(unit).map(|(least, most, it)| it * mean(least, most)).sum();
        all / self.0.iter().map(|it| it.weight).sum::<f64>()
    }

    pub fn to_json(&self, unit: f64) -> Json {
        let mut weights = Map::new();
        for (least, most, weight) in self.ranges(unit) {
            let known = weights.entry(format!("{least}..{most}")).or_insert(0.into());
            *known = (known.as_u64().unwrap_or(0) + weight as u64).into();
        }
        match weights.keys().next().filter(|_| weights.len() == 1) {
            Some(only) => only.as_str().into(),
            None => weights.into(),
        }
    }
}

/// What a key with a string of this length takes.
pub(super) fn memory_of(settings: &Settings, size: u32, has_ttl: bool) -> f64 {
    let tables = TABLE_BYTES_PER_KEY as f64 * if has_ttl { 2.0 } else { 1.0 };
    key_bytes(settings, KEY_SIZE, Value::text(size), has_ttl) as f64 + tables
}
