//! The finding on a long stall, with its cause.

use std::cmp::Ordering;

use super::remedy::{Place, Remedy};
use super::server_remedies::upgrade;
use super::{Case, Trouble};
use crate::measure::{Row, Stall};
use crate::units::Unit;

/// No small key takes this long to evict.
const BIG_VALUE_MS: f64 = 0.02;

/// Expiry has findings of its own, and forks and restarts are what the scenario asked for.
pub fn long_stall(case: &Case) -> Option<Trouble> {
    let stall = case.mean("longest_stall_ms");
    if stall < 25.0 {
        return None;
    }
    let (length, at) = (case.show("longest_stall_ms"), case.show("longest_stall_at_s"));
    let held = format!("stalled the server for {length}, {at} into the run");
    let (text, metric, remedies) = match (Stall::longest_in(case.summaries()[0])?, doubling(case)) {
        (Stall::Eviction, Some(Doubling { keys, bytes })) => {
            let grows_regardless = case.affected().all(|it| !it.config.postpones_table_growth);
            let remedies = vec![
                case.lower_tenacity(),
                case.maxmemory("raise", case.config.maxmemory as f64 + bytes),
                grows_regardless.then(|| upgrade("redis-6.2")),
            ];
            let text = format!(
                "The hash table doubled at {} keys, and its new {} went over maxmemory. Evicting \
                 keys to make room {held}.{}",
                Unit::Count.show(keys),
                Unit::Bytes.show(bytes),
                if grows_regardless {
                    " From Redis 6.2 on, a table that would not fit waits."
                } else {
                    ""
                },
            );
            (text, "stall_eviction_ms", remedies)
        }
        (Stall::Eviction, None) => {
            (format!("Eviction {held}."), "stall_eviction_ms", of_eviction(case))
        }
        (Stall::Command, _) => {
            (format!("One command {held}."), "stall_command_ms", of_command(case))
        }
        (Stall::Defrag, _) => {
            let efforts = ["active-defrag-cycle-min", "active-defrag-cycle-max"];
            let lower = case.defrag_effort(&efforts, Ordering::Greater, "give it less CPU time");
            // Where a slice has a length of its own, `hz` does not shorten it.
            let has_slices = case.config.settings.contains_key("active-defrag-cycle-us");
            let remedies = vec![lower, case.higher_hz(500).filter(|_| !has_slices)];
            (format!("Active defragmentation {held}."), "stall_defrag_ms", remedies)
        }
        _ => return None,
    };
    let judged = |it: Remedy| if it.set.is_empty() { it } else { it.improving(metric) };
    Some(Trouble::new(stall, text, remedies.into_iter().map(|it| it.map(judged))))
}

fn of_eviction(case: &Case) -> Vec<Option<Remedy>> {
    let evicted =
        around_stall(case, "evicted_keys").map_or(f64::MAX, |(before, after)| after - before);
    if case.mean("longest_stall_ms") > BIG_VALUE_MS * evicted && case.may_have_big_values() {
        return vec![case.lazy_freeing("lazyfree-lazy-eviction", "big evicted values")];
    }
    let steps = Remedy::in_words(Place::Deployment, "lower maxmemory in small steps");
    vec![case.lower_tenacity(), if follows_event(case) { Some(steps) } else { case.more_memory() }]
}

/// A run does not record which command it was, so the remedy follows from what left the memory.
fn of_command(case: &Case) -> Vec<Option<Remedy>> {
    let in_application = |words| Some(Remedy::in_words(Place::Application, words));
    let is_flush = around_stall(case, "keys")
        .is_some_and(|(before, after)| before > 1000.0 && after < before / 2.0);
    let is_deletion = case.mean("deleted_keys") > 0.0
        && around_stall(case, "data_bytes").is_some_and(|(before, after)| after < before - 1e6);
    if is_flush {
        let lazily = case.setting("lazyfree-lazy-user-flush", "yes", "flush in the background");
        vec![lazily.or_else(|| in_application("add ASYNC to FLUSHALL and FLUSHDB"))]
    } else if is_deletion && case.may_have_big_values() {
        let lazily = case.lazy_freeing("lazyfree-lazy-user-del", "big deleted values");
        vec![lazily.or_else(|| in_application("use UNLINK in place of DEL"))]
    } else {
        let in_parts = in_application("read and write big collections in parts");
        vec![
            in_application("use SCAN in place of KEYS"),
            in_parts.filter(|_| case.may_have_big_values()),
        ]
    }
}

/// A column of the first run's series just before its longest stall, and just after.
fn around_stall(case: &Case, name: &str) -> Option<(f64, f64)> {
    let (series, at) = (&case.runs[0].measured.series, began(case)?);
    let end = at + case.summaries()[0].get("longest_stall_ms")? / 1000.0;
    let before = series.iter().rfind(|row| row.get("time_s") < Some(at))?;
    let after = series.iter().find(|row| row.get("time_s") >= Some(end)).or(series.last())?;
    before.get(name).zip(after.get(name))
}

/// The growth of a hash table: the keys that set it off, and the size of the new table.
struct Doubling {
    keys: f64,
    bytes: f64,
}

/// When the longest stall of the first run began, in seconds.
fn began(case: &Case) -> Option<f64> {
    case.summaries()[0].get("longest_stall_at_s")
}

/// Whether an event came just before the stall, such as one that lowers the limit.
fn follows_event(case: &Case) -> bool {
    let is_near = |at: f64| case.config.events_s.iter().any(|it| (0.0..0.2).contains(&(at - it)));
    began(case).is_some_and(is_near)
}

/// The table, of all keys or of those with a TTL, that was about to fill when the stall began.
fn doubling(case: &Case) -> Option<Doubling> {
    let (series, at) = (&case.runs[0].measured.series, began(case)?);
    let earlier = &series[..series.partition_point(|row| row.get("time_s") <= Some(at))];
    let (config, last) = (case.config, earlier.last()?);
    let per_node = |row: &Row, name| Some(row.get(name)? / config.primaries.max(1) as f64);
    if follows_event(case) || per_node(last, "used_memory")? > 1.01 * config.maxmemory as f64 {
        return None;
    }
    ["keys", "keys_with_ttl"].into_iter().find_map(|name| {
        let keys = per_node(last, name)?;
        let before = per_node(&earlier[earlier.len().saturating_sub(2)], name)?;
        // Nodes differ a little from their mean, and keys go on arriving after the sample.
        let (least, most) = (0.99 * keys, 1.02 * keys + 2.0 * (keys - before).max(0.0));
        let buckets =
            ((least / config.full_bucket_keys) as u64).checked_next_power_of_two()? as f64;
        let full = buckets * config.full_bucket_keys;
        let bytes = 2.0 * buckets * config.bucket_bytes as f64;
        // Evicting for a smaller table is over in a millisecond or two.
        (full <= most && bytes >= 1e5).then_some(Doubling { keys: full, bytes })
    })
}
