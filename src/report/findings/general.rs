//! The remedies that are worth a try wherever they apply, whatever the findings are.

use super::Case;
use super::expiry::{LEAST_STALE_BYTES, STALL_MS};
use super::remedy::Remedy;

/// Less fragmentation than this on a primary is not worth a run.
const LEAST_PINNED_BYTES: f64 = 4.0 * 1024.0 * 1024.0;
const POLICIES: [&str; 5] =
    ["allkeys-lru", "allkeys-lfu", "volatile-lru", "volatile-lfu", "volatile-ttl"];

pub fn remedies(case: &Case) -> Vec<Remedy> {
    let mut remedies = vec![case.default_hz()];
    // Runs at a high `hz` are slow, so they are made only where expiry has anything to gain.
    let is_felt = case.mean("stale_bytes_peak") >= LEAST_STALE_BYTES
        || case.mean("stall_expiry_ms") >= STALL_MS
        || (case.mean("expired_events") > 0.0 && case.mean("expiry_lag_p50_ms") >= 1000.0);
    if is_felt {
        let has_wave = case.mean("shared_deadline_keys") > 0.0
            && !case.config.jumps_forward
            && !case.config.is_estimated;
        remedies.extend([
            case.higher_hz(500),
            case.more_effort(),
            case.jitter().filter(|_| has_wave),
            case.own_database("stale_bytes_mean"),
            case.lazy_freeing("lazyfree-lazy-expire", "big expired values"),
        ]);
    }
    let is_full = case.mean("evicted_keys") + case.mean("rejected_writes") > 0.0;
    // INFO does not show which keys are read, which is what a policy or a lower limit is judged by.
    if is_full && !case.config.is_estimated {
        let has_ttls = case.mean("keys_with_ttl_end") > 0.0;
        let policies = POLICIES.iter().filter(|it| has_ttls || it.starts_with("allkeys-"));
        remedies.extend(policies.map(|policy| case.policy(policy)));
        let is_ranked = ["lru", "lfu", "ttl"].iter().any(|it| case.config.policy.ends_with(it));
        remedies.extend([
            case.more_samples().filter(|_| is_ranked),
            case.lazy_freeing("lazyfree-lazy-eviction", "big evicted values"),
            case.less_memory().filter(|_| was_full_for_long(case)),
        ]);
    }
    remedies.push(case.more_memory().filter(|_| is_full));
    if case.per_primary(case.mean("pinned_bytes_end")) >= LEAST_PINNED_BYTES {
        remedies.push(case.defragmentation(|it| it.mean("pinned_bytes_end")));
    }
    remedies.push(case.newest_release());
    remedies.into_iter().flatten().collect()
}

/// A cache that has only just filled has not shown what its last part is worth.
fn was_full_for_long(case: &Case) -> bool {
    let used = case.curve("used_memory");
    used.get(used.len() / 2).is_some_and(|&it| case.is_near_limit(it))
}
