use sim::engine::{Setup, StoredKey};

use crate::{assert_near, point, scenario};

fn preloaded(group: &str) -> Vec<StoredKey> {
    let point = point(&scenario(&format!(r#""keys": {{ "a": {{ "count": 100000, {group} }} }}"#)));
    point.workload.preloaded(&point.setup).collect()
}

/// The share of keys that are due within this many seconds.
fn due_within(keys: &[StoredKey], seconds: i64) -> f64 {
    let is_due =
        |key: &&StoredKey| key.deadline.is_some_and(|at| at <= Setup::MIDNIGHT + seconds * 1000);
    keys.iter().filter(is_due).count() as f64 / keys.len() as f64
}

#[test]
fn fresh_keys_count_their_ttl_from_time_zero() {
    let keys = preloaded(r#""ttl": "10s", "jitter": "4s", "preload": true"#);
    assert_eq!((keys.len(), due_within(&keys, 9), due_within(&keys, 14)), (100_000, 0.0, 1.0));
    assert_near(due_within(&keys, 11), 0.25, 0.03);
    assert!(preloaded(r#""ttl": "10s""#).is_empty());
}

#[test]
fn steady_keys_come_due_at_the_long_run_rate() {
    // They live for 15 s on average, so a fifteenth is due each second.
    let keys = preloaded(r#""ttl": "10s", "jitter": "10s", "preload": "steady""#);
    assert_near(due_within(&keys, 3), 3.0 / 15.0, 0.03);
    assert_near(due_within(&keys, 10), 10.0 / 15.0, 0.02);
    assert_eq!(keys.iter().map(|key| key.idle_seconds).max(), Some(19));
}

#[test]
fn long_lived_keys_pile_up_unless_the_ttl_belongs_to_the_key() {
    let group = r#""ttl": { "10s": 9, "910s": 1 }, "preload": "steady""#;
    assert_near(due_within(&preloaded(group), 10), 10.0 / 100.0, 0.04);
    let per_key = preloaded(&format!(r#"{group}, "per_key": true"#));
    assert_near(due_within(&per_key, 10), 0.9 + 0.1 / 91.0, 0.01);
}

#[test]
fn keys_without_a_ttl_keep_their_share() {
    let keys = preloaded(r#""ttl": { "10s": 3, "none": 1 }, "preload": "steady""#);
    assert_near(due_within(&keys, 10), 0.75, 0.01);
}
