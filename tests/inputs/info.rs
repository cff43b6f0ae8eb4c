//! What `sim init --from` infers from saved INFO.

use serde_json::Value;

use crate::common::User;
use crate::support::*;

const MONTH_OLD: &str = "redis_version:7.2.4\nuptime_in_seconds:2000000\nused_memory:9000000\n";

fn text_from(info: &str) -> String {
    let file = saved(info);
    User::new().sim(&format!("init --from '{}'", file.path().display()))
}

fn scenario_from(info: &str) -> Value {
    let text = text_from(info);
    let json: String = text.lines().filter(|line| !line.trim().starts_with("//")).collect();
    serde_json::from_str(&json).unwrap()
}

#[test]
fn keys_expire_as_fast_as_they_did_on_the_server() {
    // Long and short TTLs together; one TTL; keys that are renewed; no `avg_ttl`; brief keys.
    for (rate, avg_ttl) in
        [(4, 21_000_000_000u64), (20, 500_000), (2, 300_000), (8, 0), (40, 9_000_000)]
    {
        let expired = rate * 2_000_000;
        let info = format!(
            "{MONTH_OLD}expired_keys:{expired}\ndb0:keys=25000,expires=20000,avg_ttl={avg_ttl}\n"
        );
        let run = Run::new(&["--scenario", saved(text_from(&info)).path().to_str().unwrap()], b"");
        let simulated = run.column("summary.csv", "expired_keys")[0] / 3600.0;
        assert!((simulated / f64::from(rate) - 1.0).abs() < 0.15, "{simulated} for {rate}");
        let keys = run.column("timeseries.csv", "keys");
        assert!(keys.iter().all(|keys| (keys / 25_000.0 - 1.0).abs() < 0.1), "{rate}: {keys:?}");
    }
}

#[test]
fn a_volatile_policy_has_evicted_only_keys_with_a_ttl() {
    let scenario = scenario_from(&format!(
        "{MONTH_OLD}maxmemory_policy:volatile-lru\nexpired_keys:2000000\nevicted_keys:18000000\n\
         db0:keys=20000,expires=10000,avg_ttl=500000\n"
    ));
    let traffic = scenario["traffic"].as_object().unwrap();
    assert_eq!((traffic.len(), &traffic["db0_expiring_writes"]["rate"]), (1, &10.into()));
}

#[test]
fn the_allocator_is_taken_from_info() {
    for (version, named, allocator) in [
        ("7.0.15", "jemalloc-5.2.1", None),
        ("7.0.15", "jemalloc-5.3.0", Some("system-jemalloc")),
        ("6.0.16", "jemalloc-5.2.1", Some("system-jemalloc")),
        ("6.2.6", "jemalloc-5.1.0", None),
        ("7.2.11", "jemalloc-5.3.0", None),
        ("7.2.11", "libc", Some("libc")),
    ] {
        let scenario = scenario_from(&format!(
            "redis_version:{version}\nmem_allocator:{named}\nused_memory:2000000\ndb0:keys=9,expires=0\n"
        ));
        assert_eq!(scenario["server"]["allocator"].as_str(), allocator, "{version} {named}");
    }
}
