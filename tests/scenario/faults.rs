//! Combinations of features in which a run could hang, outgrow its keys or contradict itself.

use std::process::Stdio;

use sim::measure::Measurements;
use sim::units::parse_bytes;

use crate::common::User;
use crate::{assert_near, scenario, summary, with};

fn measured(fields: &str, overrides: &[(&str, &str)]) -> Measurements {
    sim::study::run(&with(scenario(fields), overrides)).unwrap().runs.remove(0).measured
}

#[test]
fn a_full_server_refuses_writes_after_a_background_flush_of_nothing() {
    let run = summary(&scenario(
        r#""server": { "version": "valkey-9.1", "maxmemory": "2mb" },
        "keys": { "a": { "count": 50000 } }, "traffic": { "w": { "op": "set", "rate": 2000 } },
        "events": [{ "at": "0s", "apply": { "op": "flushall" } }]"#,
    ));
    assert!(run.get("rejected_writes") > Some(5000.0));
}

#[test]
fn a_stale_key_that_is_evicted_did_not_expire_on_time() {
    let run = summary(&scenario(
        r#""server": { "maxmemory": "1500kb", "maxmemory-policy": "volatile-ttl", "hz": 1 },
        "keys": { "a": { "ttl": "100ms" } },
        "traffic": { "w": { "op": "set", "pick": "new", "rate": 10000 } }"#,
    ));
    let [expired, evicted] = ["expired_keys", "evicted_stale"].map(|name| run.get(name).unwrap());
    assert!(evicted > 3.0 * expired);
    assert_near(run.get("expired_on_time_rate").unwrap(), expired / (expired + evicted), 0.05);
}

#[test]
fn the_nodes_of_an_overloaded_cluster_share_its_requests() {
    let run = measured(
        r#""nodes": 3, "costs": { "command_ns": 1000000 }, "keys": { "a": { "count": 100000 } },
        "traffic": { "r": { "rate": 8000000 } }"#,
        &[],
    );
    for (_, node) in &run.nodes {
        assert_near(node.get("requests").unwrap(), 8e7 / 3.0, 0.03);
    }
}

#[test]
fn a_failover_makes_no_mean_negative() {
    let run = summary(&scenario(
        r#""replicas": 1, "replica_lag": "3s", "server": { "expiration": "timer" },
        "keys": { "a": { "count": 20000, "ttl": "5s", "preload": "steady" } },
        "traffic": { "r": { "rate": 2000, "on_miss": "set" } },
        "events": [{ "at": "8s", "do": "failover" }]"#,
    ));
    assert!(run.get("stale_bytes_mean") > Some(0.0));
}

#[test]
fn the_peak_of_memory_includes_an_index_of_deadlines() {
    let run = measured(
        r#""server": { "expiration": "indexed" },
        "keys": { "a": { "count": 20000, "ttl": "1s", "preload": "steady" } }"#,
        &[],
    );
    assert_eq!(run.series[0].get("used_memory"), run.summary.get("used_memory_peak"));
}

/// The most memory that running `mine.json` takes.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
fn peak_memory(user: &User) -> f64 {
    let mut command = user.command("--scenario mine.json --no-charts --jobs 1");
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    // SAFETY: `rusage` is plain numbers, and both pointers are to live values of the right types.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as i32, &raw mut status, 0, &raw mut usage);
        (status, usage)
    };
    assert_eq!(status, 0);
    usage.ru_maxrss as f64 * 1024.0
}

#[test]
fn memory_follows_the_keys_and_not_the_nodes_times_the_groups() {
    let group = |id| format!(r#""g{id}": {{ "count": 5000, "ttl": "1s..17m", "preload": true }}"#);
    let groups: Vec<_> = (0..16).map(group).collect();
    for servers in [r#""nodes": 16, "replicas": 2"#, r#""nodes": 400"#] {
        let keys = groups.join(",");
        let user =
            User::with(&format!(r#"{{ "duration": "1m", {servers}, "keys": {{ {keys} }} }}"#));
        assert!(peak_memory(&user) < 100e6, "{servers}");
    }
}

#[test]
fn the_memory_that_snapshots_take_is_foreseen() {
    let user = User::with(
        r#"{ "duration": "12s", "keys": { "a": { "count": 1000000, "preload": true } },
        "events": [{ "at": "1s", "do": "bgsave" }, { "at": "4s", "do": "bgsave" },
                   { "at": "8s", "do": "restart" }] }"#,
    );
    let script =
        format!("ulimit -v 100000; exec {} --scenario mine.json", env!("CARGO_BIN_EXE_sim"));
    let mut shell = std::process::Command::new("sh");
    let refusal = shell.args(["-c", &script]).current_dir(user.path("")).output().unwrap().stderr;
    let refusal = String::from_utf8(refusal).unwrap();
    let estimate = refusal.split_once("and need ").and_then(|(_, rest)| rest.split_once(" MiB"));
    let estimate = parse_bytes(&format!("{}mb", estimate.expect(&refusal).0)).unwrap();
    assert_near(estimate as f64, peak_memory(&user), 0.3);
}
