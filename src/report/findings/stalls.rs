//! The finding on a long stall, with its cause.

use std::cmp::Ordering;

use super::Case;
use super::advice::try_one_of;
use crate::measure::{Row, Stall};
use crate::units::Unit;

/// Expiry has findings of its own, and forks and restarts are what the scenario asked for.
pub fn long_stall(case: &Case) -> Option<(f64, String)> {
    let stall = case.mean("longest_stall_ms");
    if stall < 25.0 {
        return None;
    }
    let (length, at) = (case.show("longest_stall_ms"), case.show("longest_stall_at_s"));
    let held = format!("held the server for {length} at {at}");
    let words = |text: &str| Some(text.to_owned());
    let text = match (Stall::longest_in(case.summaries()[0])?, doubling(case)) {
        (Stall::Eviction, Some(Doubling { keys, bytes })) => {
            let (keys, bytes) = (Unit::Count.show(keys), Unit::Bytes.show(bytes));
            let grows_regardless = case.affected().all(|it| !it.config.postpones_table_growth);
            let upgrade = "--set version=redis-6.2, which puts off growth that does not fit";
            let remedies = try_one_of([
                case.lower_tenacity(),
                Some(format!("{bytes} more maxmemory")),
                words(upgrade).filter(|_| grows_regardless),
            ]);
            format!(
                "The hash table doubled at {keys} keys, and its new {bytes} went over maxmemory. \
                 Evicting keys to make room {held}.{remedies}"
            )
        }
        (Stall::Eviction, None) => {
            let remedies = try_one_of([
                case.lower_tenacity(),
                words("lowering maxmemory in small steps").filter(|_| follows_event(case)),
                case.advise("lazyfree-lazy-eviction", "yes").filter(|_| case.may_have_big_values()),
                words("a higher maxmemory").filter(|_| !follows_event(case)),
            ]);
            format!("Eviction {held}.{remedies}")
        }
        (Stall::Command, _) => {
            let lazily = |name| case.advise(name, "yes").filter(|_| case.may_have_big_values());
            let remedies = try_one_of([
                words("SCAN for KEYS"),
                words("ASYNC on a flush"),
                lazily("lazyfree-lazy-user-del").or_else(|| {
                    let lacks_it = !case.config.settings.contains_key("lazyfree-lazy-user-del");
                    words("UNLINK for DEL").filter(|_| lacks_it)
                }),
                lazily("lazyfree-lazy-server-del"),
            ]);
            format!("One command {held}.{remedies}")
        }
        (Stall::Defrag, _) => {
            let efforts = ["active-defrag-cycle-min", "active-defrag-cycle-max"];
            let lower = efforts.iter().filter_map(|it| case.defrag_effort(it, Ordering::Greater));
            let remedies = try_one_of([
                lower.reduce(|min, max| format!("{min} {max}")),
                case.higher_hz(|hz| (hz * 10).clamp(100, 500)),
            ]);
            format!("Active defragmentation {held}.{remedies}")
        }
        _ => return None,
    };
    Some((stall, text))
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
