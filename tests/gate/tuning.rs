//! `sim tune`.

use serde_json::{Value, json};
use sim::units::{parse_bytes, parse_span};

use crate::common::User;

const TUNE: &str = "tune --scenario mine.json --out out --no-charts";

/// Every key is read in turn, ten times a second.
const LOOP: &str = r#"{
  "duration": "2s", "warmup": "1s",
  "server": { "maxmemory-policy": "exact-lru" },
  "keys": { "k": { "count": 37 } },
  "traffic": { "reads": { "rate": 370, "pick": "sequential", "arrivals": "even", "on_miss": "set" } }
}"#;

/// Every key dies at 1 s and is never read.
const WAVE: &str = r#"{
  "duration": "5s",
  "keys": { "k": { "count": 10000, "ttl": "1s", "preload": true } },
  "sweep": { "expiration": ["lazy", "combined"] }
}"#;

/// So many reads a second, of 200 keys at random.
fn uniform_reads(rate: u32) -> String {
    LOOP.replace("37 ", "200 ").replace("370", &rate.to_string()).replace("sequential", "uniform")
}

fn best(user: &User, arguments: &str) -> Value {
    user.sees(&format!("{TUNE} {arguments}"), 0);
    user.json("out/tune.json")["best"].clone()
}

/// The mean of a metric on five seeds that no search has used.
fn fresh_mean(user: &User, setting: &str, metric: &str) -> f64 {
    user.run(&format!("--set {setting} --seed 9000 --repeats 5 --no-charts --out fresh"));
    let values = user.column("fresh/summary.csv", metric);
    values.iter().map(|value| value.parse::<f64>().unwrap()).sum::<f64>() / 5.0
}

#[test]
fn lru_needs_room_for_a_whole_loop_and_no_limit_is_not_the_smallest() {
    let user = User::with(LOOP);
    let found = best(&user, "--vary maxkeys=0..1000 --goal 'hit_rate>=90%'");
    assert_eq!(found, json!({ "maxkeys": 37 }));
    let record = user.json("out/tune.json");
    assert!(record["notes"].to_string().contains("of RAM. No bgsave ran"));
    assert!(record["runs"].as_u64().unwrap() <= 26, "{record:#}");
}

#[test]
fn the_largest_value_is_found_on_request() {
    let user = User::with(LOOP);
    let found = best(&user, "--vary keys.k.count=1..300 --goal 'keys_end<=42' --largest");
    assert_eq!(found, json!({ "keys.k.count": 42 }));
    user.is_told(
        &format!("{TUNE} --vary keys.k.count=1..30 --goal keys_end<=42 --largest"),
        0,
        "high end",
    );
    user.is_told(
        &format!("{TUNE} --vary keys.k.count=50..90 --goal keys_end<=42 --largest"),
        1,
        "closest is keys.k.count=50",
    );
}

/// A cache that is full after 4 s at most, and is saved under writes.
const SAVED: &str = r#"{
  "duration": "8s", "costs": { "save_item_ns": 200000 },
  "server": { "maxmemory": "16mb", "maxmemory-policy": "allkeys-random" },
  "keys": { "k": { "value_size": 3000 } },
  "traffic": { "writes": { "op": "set", "rate": 4000, "pick": "new" } },
  "events": [{ "at": "4s", "do": "bgsave" }],
  "expect": ["memory_needed_bytes <= 32mb"]
}"#;

#[test]
fn the_limit_that_fits_a_container_is_the_largest_and_is_lower_with_snapshots() {
    let user = User::with(SAVED);
    let question = "--vary maxmemory=4mb..48mb --goal 'memory_needed_bytes<=48mb'";
    let limit = |more: &str| {
        let found = best(&user, &format!("{question} {more}"));
        let limit = parse_bytes(found["maxmemory"].as_str().unwrap()).unwrap();
        let needed =
            |limit| fresh_mean(&user, &format!("maxmemory={limit} {more}"), "memory_needed_bytes");
        let container = f64::from(48 << 20);
        assert!(needed(limit) <= 1.01 * container && needed(limit * 5 / 4) > container, "{found}");
        (limit, user.read("out/tune.json").contains("No bgsave ran"))
    };
    let (saved, unsaved) = (limit(""), limit("--set events=[]"));
    assert!(saved.0 < unsaved.0 && !saved.1 && unsaved.1, "{saved:?} {unsaved:?}");
    user.is_told(&format!("{TUNE} {question} --set allocator=libc"), 2, "not modelled");
}

#[test]
fn a_check_of_the_memory_needed_says_when_no_snapshot_ran() {
    let user = User::with(SAVED);
    assert!(!user.sees("check --scenario mine.json", 1).contains("No bgsave"));
    user.is_told("check --scenario mine.json --set events=[]", 0, "No bgsave ran");
}

#[test]
fn a_trace_from_a_pipe_serves_every_run() {
    let user = User::with("{}");
    let keys: String = (0..740).map(|n| format!("key{}\n", n % 37)).collect();
    let tune = "tune --trace - --refill always --set maxmemory-policy=exact-lru --out out \
                --vary maxkeys=1..100 --goal hit_rate>=0.9";
    user.pipes(keys, tune);
    assert_eq!(user.json("out/tune.json")["best"], json!({ "maxkeys": 37 }));
    assert!(user.read("out/charts/tune_1_hit_rate.svg").contains("answer: 37"));
}

#[test]
fn a_noisy_answer_holds_on_other_seeds_and_on_any_number_of_threads() {
    // A thousand uniform reads of 200 keys hit about maxkeys / 200 of the time, give or take 0.016.
    let user = User::with(&uniform_reads(1000));
    for seed in [1, 100, 200] {
        let question = format!("--vary maxkeys=1..200 --goal 'hit_rate>=0.5' --seed {seed}");
        let keys = best(&user, &format!("{question} --jobs 1"))["maxkeys"].as_u64().unwrap();
        assert!((100..=115).contains(&keys), "{keys}");
        assert!(fresh_mean(&user, &format!("maxkeys={keys}"), "hit_rate") >= 0.5);
        assert!(fresh_mean(&user, &format!("maxkeys={}", keys * 4 / 5), "hit_rate") < 0.5);
        let alone = user.read("out/tune.json");
        best(&user, &format!("{question} --jobs 2"));
        assert_eq!(user.read("out/tune.json"), alone);
    }
}

#[test]
fn where_noise_hides_the_slope_more_seeds_are_taken() {
    // A hundred reads give the hit rate to within 0.04; a tenth fewer keys lower it by 0.015.
    let user = User::with(&uniform_reads(100));
    let found =
        best(&user, "--vary maxkeys=1..200 --goal 'hit_rate>=0.15' --set keys.k.preload=true");
    assert!((30..=45).contains(&found["maxkeys"].as_u64().unwrap()), "{found}");
    let record = user.json("out/tune.json");
    let seeds = |trial: &Value| trial["seeds"].as_array().unwrap().len();
    assert_eq!(record["tried"].as_array().unwrap().iter().map(seeds).max(), Some(20), "{record}");
}

#[test]
fn two_goals_leave_a_window_or_none() {
    let user = User::with(LOOP);
    let window = "--vary keys.k.count=1..300 --goal 'keys_end of k>=41' --goal 'keys_end<=42'";
    assert_eq!(best(&user, window), json!({ "keys.k.count": 41 }));

    let none = "--vary maxkeys=1..30 --goal 'keys_end>=35'";
    user.is_told(&format!("{TUNE} {none}"), 1, "The closest is maxkeys=30");
    let record = user.json("out/tune.json");
    assert_eq!((&record["best"], &record["closest"]), (&Value::Null, &json!({ "maxkeys": 30 })));
}

#[test]
fn jitter_that_only_postpones_the_deadlines_is_no_answer() {
    // Without a cycle every key ends up stale. Above 8 s of jitter, under half are by the end.
    let user = User::with(WAVE);
    let tune = format!("{TUNE} --set expiration=lazy --goal 'stale_keys_peak<=5000'");
    user.is_told(&format!("{tune} --vary keys.k.jitter=0..1h"), 1, "past the end of the run");
    user.is_told(&format!("{tune} --vary keys.k.ttl=1s..1m"), 1, "past the end of the run");
    user.is_told(&format!("{tune} --vary keys.k.jitter=0..1m --set keys.k.ttl=1h"), 2, "longer");
}

#[test]
fn jitter_that_outlasts_the_run_counts_if_it_holds_in_a_longer_one() {
    // 10,000 deadlines over 10 s are 1000 a second, give or take 32.
    let user = User::with(WAVE);
    let found = best(&user, "--vary keys.k.jitter=0..1m --goal 'wave_keys<=1000'");
    let seconds = parse_span(found["keys.k.jitter"].as_str().unwrap()).unwrap() as f64 / 1e9;
    assert!((10.0..12.0).contains(&seconds), "{seconds}");
    assert!(user.read("out/tune.json").contains("also tried in a run of"));
    assert!(user.json("out/tune.json")["remarks"].to_string().contains("also tried in a run of"));
}

#[test]
fn a_goal_on_a_span_sees_only_that_span() {
    // Each key is written within 0.1 s and read every 0.1 s, so it misses again just after its TTL.
    let user = User::with(LOOP);
    let found = best(&user, "--vary keys.k.ttl=1s..2s --goal 'keyspace_misses until 1500ms <= 0'");
    let millis = parse_span(found["keys.k.ttl"].as_str().unwrap()).unwrap() / 1_000_000;
    assert!((1400..=1530).contains(&millis), "{millis}");
}

#[test]
fn a_question_that_makes_no_sense_is_refused() {
    let user = User::with(WAVE);
    for (arguments, why) in [
        ("--vary hz --goal hit_rate>=1", "NAME=LOW..HIGH"),
        ("--vary hz=9..1 --goal hit_rate>=1", "less than HIGH"),
        ("--vary hz=1..2s --goal hit_rate>=1", "whole number"),
        ("--vary expiration=1..2 --goal hit_rate>=1", "does not take a number"),
        ("--vary active-expire-effort=1..11 --goal hit_rate>=1", "active-expire-effort=11"),
        ("--vary hz=1..9 --goal hit_rate=1", "neither"),
        (
            "--vary hz=1..9 --goal 'latency_max_ms<=9' --set keys.k.count=20000 --scale 1/2",
            "without --scale",
        ),
        ("--vary hz=1..9 --goal 'hit_rate of j>=1'", "unknown key group"),
        ("--vary hz=1..9 --goal 'hit_rate>=1 when hz=1'", "use --set"),
        ("--vary hz=1..9 --goal hit_rate>=1 --set hz=2", "set it or vary it"),
        ("--vary hz=1..9 --goal hit_rate>=1 --sweep version=7.2,7.4", "no --sweep"),
    ] {
        user.is_told(&format!("{TUNE} {arguments}"), 2, why);
    }
    assert!(!user.path("out").exists());
}
