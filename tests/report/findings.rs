//! Each finding appears where its trouble is, and goes when its advice is followed.

use crate::common::User;
use crate::remedies::options;

/// The titles of the findings, and their texts as one.
pub fn findings(scenario: &str, arguments: &str) -> (Vec<String>, String) {
    let printed = User::with(scenario).run(&format!("{arguments} --json --no-charts"));
    let json: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let all = |field| {
        json["findings"].as_array().unwrap().iter().map(move |it| it[field].as_str().unwrap())
    };
    (all("title").map(String::from).collect(), all("text").collect())
}

/// The options of the first remedy of the finding with this title.
#[track_caller]
pub fn first_remedy(title: &str, scenario: &str, arguments: &str) -> String {
    let printed = User::with(scenario).run(&format!("{arguments} --json --no-charts"));
    let json: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let found = json["findings"].as_array().unwrap().iter().find(|it| it["title"] == title);
    options(&found.unwrap_or_else(|| panic!("{}", json["findings"]))["remedies"][0])
}

/// Expects the finding, and then none such under its first remedy.
#[track_caller]
fn is_found_and_cured(title: &str, scenario: &str) {
    let remedy = first_remedy(title, scenario, "");
    let (titles, text) = findings(scenario, &remedy);
    assert!(!titles.iter().any(|it| it == title), "after {remedy}: {text}");
}

pub const WAVE: &str = r#"{ "duration": "20s",
  "keys": { "cache": { "count": 200000, "ttl": "1s", "preload": true } } }"#;

const HEALTHY: &str = r#"{ "duration": "60s",
  "server": { "maxmemory": "8mb", "maxmemory-policy": "allkeys-lru" },
  "keys": { "cache": { "count": 100000, "value_size": 300, "ttl": "10m", "jitter": "5m" } },
  "traffic": { "reads": { "op": "get", "rate": 5000, "pick": { "zipf": 0.9 }, "on_miss": "set" } } }"#;

#[test]
fn healthy_runs_get_none() {
    let churn = r#"{ "duration": "60s", "keys": { "codes": { "ttl": "5s" } },
      "traffic": { "writes": { "op": "set", "rate": 10000, "pick": "new" } } }"#;
    let sessions = r#"{ "duration": "1h",
      "keys": { "sessions": { "count": 120000, "ttl": "10m", "preload": "steady" } },
      "traffic": { "logins": { "op": "set", "rate": 200, "pick": "new" } } }"#;

    for (scenario, arguments) in
        [(HEALTHY, ""), (sessions, ""), (churn, ""), (WAVE, "--set keys.cache.jitter=15s")]
    {
        assert_eq!(findings(scenario, arguments), (vec![], String::new()));
    }
}

#[test]
fn a_shared_deadline() {
    is_found_and_cured("Shared deadline", WAVE);
    assert!(findings(WAVE, "").1.contains("--set hz=100"));
    assert!(findings(WAVE, "--set hz=100").0.is_empty());
}

#[test]
fn the_first_command_s_finding_for_real_servers_takes_four_lines() {
    let printed = User::new().sim("--scenario mass_expiry --no-charts");
    let findings = printed.split("\n\n").filter(|block| block.starts_with("! "));
    assert!((1..=4).contains(&findings.flat_map(str::lines).count()), "{printed}");
}

#[test]
fn jitter_that_outlasts_the_run_comes_with_a_longer_run() {
    let (_, text) = findings(WAVE, "--set duration=3s");
    // 200,000 keys at 4,000 a tick take 5 s, from 1 s on.
    let advice = "--set keys.cache.jitter=5s --set duration=10s";
    assert!(text.contains(advice) && text.contains("they then live longer"), "{text}");
    assert!(findings(WAVE, advice).0.is_empty());
    assert!(!findings(WAVE, "").1.contains("duration"));
}

#[test]
fn a_sample_finds_waves_and_overload_without_the_figures_that_it_lacks() {
    let (titles, text) = findings(WAVE, "--scale 1/10");
    assert!(titles == ["Shared deadline"] && text.contains("full size"), "{text}");
    let flood = r#"{ "duration": "1s", "keys": { "a": { "count": 100000, "preload": true } },
      "traffic": { "reads": { "op": "get", "rate": 8000000 } } }"#;
    let (titles, text) = findings(flood, "--scale 1/10");
    assert!(titles == ["Overload"] && !text.contains("behind"), "{text}");
    assert!(findings(flood, "--scale 1/10 --set traffic.reads.rate=100000").0.is_empty());
}

#[test]
fn a_finding_is_made_once_and_names_its_runs() {
    let (titles, text) =
        findings(WAVE, "--sweep hz=5,10 --sweep keys.cache.jitter=0s,15s --repeats 2");
    assert_eq!(titles, ["Shared deadline"]);
    assert!(text.contains("(hz=5, jitter=0s)") && !text.contains("jitter=15s"), "{text}");
}

#[test]
fn big_values_that_expire() {
    let scenario = r#"{ "duration": "5s",
      "keys": { "sets": { "count": 2, "type": "set", "elements": 1000000, "ttl": "1s", "preload": true } } }"#;
    is_found_and_cured("Big values expire", scenario);
}

#[test]
fn stale_keys_hidden_among_long_lived_ones() {
    let scenario = r#"{ "duration": "3m", "keys": {
        "long": { "count": 25000, "ttl": "1d", "preload": true },
        "short": { "count": 2000, "value_size": "8kb", "ttl": "1s", "preload": true } } }"#;
    is_found_and_cured("Hidden stale keys", scenario);
}

#[test]
fn expired_events_that_come_late() {
    let scenario = r#"{ "duration": "2m", "server": { "notify-keyspace-events": "Ex" }, "keys": {
        "long": { "count": 10000, "ttl": "1d", "preload": true },
        "timers": { "count": 200, "ttl": "1s", "preload": true } } }"#;
    is_found_and_cured("Late events", scenario);
}

#[test]
fn live_keys_evicted_while_stale_ones_stay() {
    let scenario = r#"{ "duration": "60s", "warmup": "20s",
      "server": { "maxmemory": "16mb", "maxmemory-policy": "allkeys-random" },
      "keys": { "long": { "ttl": "1h" }, "short": { "value_size": "2kb", "ttl": "1s" } },
      "traffic": { "a": { "keys": "long", "op": "set", "rate": 4000, "pick": "new" },
                   "b": { "keys": "short", "op": "set", "rate": 100, "pick": "new" } } }"#;
    assert!(findings(scenario, "").0.contains(&"Live keys evicted".to_owned()));
    assert!(
        !findings(scenario, "--set expiration=timer").0.contains(&"Live keys evicted".to_owned())
    );
}

#[test]
fn a_policy_with_nothing_to_evict() {
    let scenario = |policy: &str| {
        HEALTHY.replace("allkeys-lru", policy).replace(r#", "ttl": "10m", "jitter": "5m""#, "")
    };
    is_found_and_cured("Volatile policy ran dry", &scenario("volatile-lfu"));
    is_found_and_cured("Writes refused", &scenario("noeviction"));
}

#[test]
fn strategies_that_keep_or_serve_stale_keys() {
    let scenario = |expiration: &str| {
        format!(
            r#"{{ "duration": "5s", "server": {{ "expiration": "{expiration}" }},
      "keys": {{ "cache": {{ "count": 50000, "ttl": "1s", "preload": true }} }},
      "traffic": {{ "reads": {{ "op": "get", "rate": 2000 }} }} }}"#
        )
    };
    is_found_and_cured("Stale keys stay", &scenario("lazy"));
    is_found_and_cured("Expired data served", &scenario("periodic"));
}

#[test]
fn a_run_too_short_to_settle() {
    let scenario = r#"{ "duration": "20s", "keys": { "sessions": { "value_size": "1kb", "ttl": "1m" } },
      "traffic": { "logins": { "op": "set", "rate": 1000, "pick": "new" } } }"#;
    is_found_and_cured("Not settled", scenario);
}

#[test]
fn overload_for_the_whole_run_or_a_part() {
    let flood = r#"{ "duration": "1s", "keys": { "a": { "count": 100, "preload": true } },
      "traffic": { "reads": { "op": "get", "rate": 8000000 } } }"#;
    assert_eq!(findings(flood, "").0, ["Overload"]);
    assert_eq!(
        findings(flood, "--set traffic.reads.until=500ms --set duration=60s").0,
        ["Passing overload"]
    );
}

#[test]
fn a_slow_command() {
    let scenario = r#"{ "duration": "3s", "keys": { "a": { "count": 500000, "preload": true } },
      "traffic": { "admin": { "op": "keys", "rate": 1, "arrivals": "even" } } }"#;
    let (titles, text) = findings(scenario, "");
    assert!(titles == ["Long stall"] && text.contains("SCAN"), "{text}");
}

#[test]
fn a_table_that_doubles_at_the_limit() {
    let scenario = r#"{ "duration": "6s",
      "server": { "version": "5.0", "maxmemory": "110mb", "maxmemory-policy": "allkeys-lru" },
      "keys": { "k": { "count": 1000000, "key_size": 20, "value_size": 20, "preload": true } },
      "traffic": { "w": { "op": "set", "pick": "new", "rate": 10000 } } }"#;
    for version in ["5.0", "6.0"] {
        let (_, text) = findings(scenario, &format!("--set version={version}"));
        // 2^20 keys fill the table, and the next has 2^21 buckets of 8 bytes.
        assert!(text.contains("table doubled at 1.05M keys, and its new 16.0 MiB"), "{text}");
        assert!(!text.contains("tenacity"), "{text}");
    }
    is_found_and_cured("Long stall", scenario);

    let (titles, text) = findings(scenario, "--set maxmemory=50mb");
    assert!(titles.contains(&"Long stall".to_owned()), "{text}");
    assert!(!text.contains("table") && !text.contains("tenacity"), "{text}");
    let patient = "--set maxmemory=50mb --set version=7.2 --set maxmemory-eviction-tenacity=100";
    assert!(findings(scenario, patient).1.contains("--set maxmemory-eviction-tenacity=10"));
}

#[test]
fn advice_suits_every_run_that_a_finding_is_about() {
    let scenario = r#"{ "duration": "3m", "keys": {
        "long": { "count": 200000, "ttl": "1d", "preload": true },
        "short": { "count": 2000, "value_size": "8kb", "ttl": "1s", "preload": true } } }"#;
    let (_, text) = findings(scenario, "--sweep hz=10,20");
    assert!(text.contains("holds for the other runs") && text.contains("--set hz=200"), "{text}");
    let (_, text) = findings(scenario, "--set duration=40s --sweep hz=10,100");
    assert!(text.contains("holds for the other runs") && text.contains("--set hz=500"), "{text}");
    let (_, text) = findings(scenario, "--sweep version=5.0,7.2");
    assert!(text.contains("holds for the other runs") && !text.contains("effort"), "{text}");
}
