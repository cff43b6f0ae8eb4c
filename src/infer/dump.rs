//! A scenario with the keys of a dump.

use std::collections::BTreeMap;

use serde_json::json;

use super::builder::{ScenarioBuilder, joined};
use super::values::{Family, Lifetimes, Sizes};
use crate::command::KeyHasher;
use crate::engine::Group;
use crate::units::DAY;
use crate::workload::Keying;
use crate::workload::dump::Dump;
use crate::{Error, Result};

/// Collections longer than this have a group of their own, so that rounding cannot lose the few
/// that hold much of the memory.
const BIG_COLLECTION: u32 = 128;
const MOST_WAVES: usize = 12;

#[derive(Default)]
struct GroupTotals {
    count: u64,
    sizes: Sizes,
    lifetimes: Lifetimes,
}

pub(super) fn infer(dump: &Dump, prefixes: &[String], groups: &[Group]) -> Result<ScenarioBuilder> {
    dump.require_time(|first| {
        format!(
            "run it with `sim --dump FILE --set dump_time={first}` or the true time, or load it \
             into a server and save it again"
        )
    })?;
    let keying = Keying::new(KeyHasher::new(0, false), 0, prefixes, u64::MAX);
    let mut all_totals: BTreeMap<_, GroupTotals> = BTreeMap::new();
    dump.entries(|entry| {
        let key = keying.named(entry.name);
        let family = Family::new(key.group, entry.db, entry.value.kind);
        let is_big = entry.value.elements > BIG_COLLECTION;
        let totals = all_totals.entry((family, is_big)).or_default();
        totals.count += 1;
        totals.sizes.add(key.size, entry.value);
        totals
            .lifetimes
            .add(entry.deadline.zip(dump.written).map(|(due, now)| (due - now).max(0) as u64));
        Ok(())
    })?;
    if all_totals.is_empty() {
        return Err(Error::input("the dump holds no keys to make a scenario of"));
    }

    let mut builder = ScenarioBuilder {
        preface: vec![
            "Made from a dump. Counts, types and sizes are measured; streams count as lists.".to_owned(),
            "GUESSED: each `ttl` is the time that keys had left, not the TTL that they were written \
             with. A dump has no traffic: add some, or the keys only drain away."
                .to_owned(),
        ],
        description: "The keys of a dump".to_owned(),
        duration: DAY,
        ..ScenarioBuilder::default()
    };
    builder.server.extend(dump.version.map(|it| ("version".to_owned(), it.to_string().into())));
    for ((family, is_big), totals) in all_totals {
        let name = format!("{} {}", family.name(groups), if is_big { "big" } else { "" });
        let fields = joined(
            json!({ "count": totals.count, "preload": true }),
            &totals.sizes.written(family),
        );
        let fields = joined(fields, &json!({ "ttl": totals.lifetimes.written(MOST_WAVES) }));
        builder.add_keys(&name, fields, "");
    }
    Ok(builder)
}
