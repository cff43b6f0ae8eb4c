//! What the results say of a short capture's limits.

use std::collections::HashSet;

use serde_json::Value;

use crate::common::User;

const RUN: &str = "--trace monitor.log --set duration=3m --set maxmemory-policy=allkeys-lru";
const END: &str = "The evidence on hit rate ends at";

/// A user with 20 s of a cache that starts empty, and the number of keys in that. Each has 1,000
/// bytes, and they are drawn from a million by Zipf's law.
fn operator() -> (User, usize) {
    let (user, value) = (User::new(), "x".repeat(1000));
    let (mut capture, mut seen, mut state) = (String::new(), HashSet::new(), 1u64);
    for step in 0..4000 {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let key = 1e6f64.powf((state >> 11) as f64 / (1u64 << 53) as f64) as u64;
        let time = format!("{}.{:03}", 1_800_000_000 + step / 200, step % 200 * 5);
        capture += &format!("{time}000 [0 127.0.0.1:5000] \"GET\" \"item:{key}\"\n");
        if seen.insert(key) {
            capture +=
                &format!("{time}200 [0 127.0.0.1:5000] \"SET\" \"item:{key}\" \"{value}\"\n");
        }
    }
    user.write("monitor.log", &capture);
    (user, seen.len())
}

#[test]
fn a_sweep_of_memory_says_which_hit_rates_are_extrapolated() {
    let (user, keys) = operator();
    let sweep = format!("{RUN} --sweep maxmemory=2mb,3mb,16mb");
    let told = user.sees(&format!("{sweep} --out out"), 0);
    assert!(told.contains("The hit rate with maxmemory=16mb is extrapolated"), "{told}");
    assert!(told.contains("? item:*:") && told.contains("would narrow this"), "{told}");
    // An empty server has about 1 MiB, and each key a little over 1 KiB.
    let mib: f64 = told.split(END).nth(1).unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    assert!((0.8..1.6).contains(&(mib - keys as f64 / 1024.0)), "{mib} for {keys} keys");
    for page in ["out/report.md", "out/report.html"].map(|name| user.read(name)) {
        assert!(page.find(END).unwrap() < page.find("Findings").unwrap());
    }
    assert!(user.read("out/charts/fresh_hit_rate.svg").contains("extrapolated above"));
    for shard in 1..=2 {
        user.sim(&format!("{sweep} --shard {shard}/2 --out part{shard}"));
    }
    let merged: Value =
        serde_json::from_str(&user.sim("merge part1 part2 --out merged --json")).unwrap();
    assert!(merged["doubts"].to_string().contains(END));
    assert_eq!(user.read("merged/report.md"), user.read("out/report.md"));
}

#[test]
fn the_end_of_the_evidence_is_told_only_where_memory_is_asked_about() {
    let (user, _) = operator();
    let told = |more: &str| user.sees(&format!("{RUN} {more} --no-charts --out out"), 0);
    assert!(!told("--set maxmemory=16mb").contains(END));
    assert!(told("--sweep maxmemory=2mb,3mb").contains("no less than the memory in question"));
    let raised = r#"--set maxmemory=2mb --set 'events=[{"at":"1m","set":{"maxmemory":"16mb"}}]'"#;
    assert!(told(raised).contains("with more memory than that is extrapolated"));
}

#[test]
fn tuning_says_when_its_answer_lies_beyond_the_evidence() {
    let (user, _) = operator();
    let tune = format!("tune {RUN} --vary maxmemory=12mb..32mb --goal 'hit_rate>=10%' --out out");
    user.is_told(&tune, 0, "The hit rate at maxmemory=12mb is extrapolated");
    assert!(user.json("out/tune.json")["notes"].to_string().contains(END));
}
