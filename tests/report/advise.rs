//! `sim advise`: what it recommends, and the false gains that it must not.

use serde_json::{Value, json};

use crate::common::User;
use crate::findings::WAVE;
use crate::remedies::options;

fn advise(user: &User, arguments: &str) -> Value {
    serde_json::from_str(&user.sim(&format!("advise --scenario mine.json --json {arguments}")))
        .unwrap()
}

fn tried<'a>(advice: &'a Value, words: &str) -> &'a Value {
    let mut all = advice["tried"].as_array().unwrap().iter();
    all.find(|it| it["words"].as_str().unwrap().contains(words))
        .unwrap_or_else(|| panic!("{advice:#}"))
}

fn metrics(effects: &Value) -> Vec<&str> {
    effects.as_array().unwrap().iter().map(|it| it["metric"].as_str().unwrap()).collect()
}

#[test]
fn the_advice_fits_a_screen_and_its_figures_are_those_of_a_run() {
    let user = User::with(WAVE);
    let printed = user.sim("advise --scenario mine.json --sweep expiration=timer,combined");
    assert!(
        printed.lines().count() <= 35 && printed.lines().all(|it| it.chars().count() <= 100),
        "{printed}"
    );
    assert!(
        printed.contains("expiration=combined") && printed.contains("\n    hz 100\n"),
        "{printed}"
    );
    assert!(user.read("results/mine-advice/advice.md").contains("    hz 100"));

    let plan = &user.json("results/mine-advice/advice.json")["recommended"];
    user.run(&format!("{} --no-charts --out after", options(plan)));
    for effect in plan["improves"].as_array().unwrap() {
        let run: f64 = user.column("after/summary.csv", effect["metric"].as_str().unwrap())[0]
            .parse()
            .unwrap();
        assert!((run - effect["to"].as_f64().unwrap()).abs() <= 1e-3 * run, "{effect}: {run}");
    }
}

#[test]
fn jitter_is_judged_over_a_run_in_which_the_keys_expire() {
    let advice = advise(&User::with(WAVE), "--set duration=2s");
    // 200,000 keys at 4,000 a tick take 5 s, from 1 s on.
    let jitter = tried(&advice, "a random 0 to 5 s");
    assert_eq!(jitter["duration_s"], 10);
}

#[test]
fn a_healthy_server_needs_no_change() {
    let user = User::with(
        r#"{ "duration": "20s", "keys": { "codes": { "ttl": "5s" } },
        "traffic": { "writes": { "op": "set", "rate": 500, "pick": "new" } } }"#,
    );
    user.is_told("advise --scenario mine.json", 0, "Nothing needs to change.");
    assert_eq!(user.json("results/mine-advice/advice.json")["recommended"], Value::Null);
}

const FULL: &str = r#"{ "duration": "20s", "server": { "version": "5.0", "maxmemory": "4mb" },
  "keys": { "cache": { "count": 100000, "value_size": 1000 } },
  "traffic": { "reads": { "op": "get", "rate": 2000, "pick": { "zipf": 1 }, "on_miss": "set" } } }"#;

#[test]
fn a_server_that_refuses_writes_gets_a_policy_and_is_told_its_risk() {
    let user = User::with(FULL);
    user.is_told("advise --scenario mine.json", 0, "any key can then be evicted, sessions too");
    let advice = user.json("results/mine-advice/advice.json");
    let plan = &advice["recommended"];
    assert!(
        plan["redis_conf"][0].as_str().unwrap().starts_with("maxmemory-policy allkeys-l"),
        "{plan}"
    );
    assert_eq!(
        (&plan["improves"][0]["metric"], &plan["improves"][0]["to"]),
        (&json!("rejected_writes"), &json!(0.0))
    );
    assert_eq!(metrics(&tried(&advice, "raise maxmemory")["worsens"]), ["used_memory_peak"]);
}

#[test]
fn keys_that_pile_up_get_a_ttl_that_acts_before_memory_fills() {
    // 50 records of 1 kB a second, which nobody reads, fill the 19 MiB that are free in 6 minutes.
    let user = User::with(
        r#"{ "duration": "10m", "trace_file": "monitor.log", "group_by": ["audit:", "page:"],
             "server": { "maxmemory": "20mb" } }"#,
    );
    let value = "v".repeat(1000);
    let lines = (0..2000).map(|step| {
        let sent =
            format!("{}.{:06} [0 127.0.0.1:1]", 1_700_000_000 + step / 50, step % 50 * 20_000);
        format!("{sent} \"SET\" \"audit:{step}\" \"{value}\"\n{sent} \"SET\" \"page:1\" \"x\"\n")
    });
    user.write("monitor.log", &lines.collect::<String>());
    let advice = advise(&user, "");
    let plan = &advice["recommended"];
    assert_eq!(plan["set"]["trace.ttl"], "audit:=2m", "{advice:#}");
    assert_eq!(plan["improves"][0]["to"], 0.0);
    // Eviction loses the records, and more memory is soon full as well.
    assert!(metrics(&tried(&advice, "allkeys-lru")["worsens"]).contains(&"evicted_live"));
    for stopgap in ["allkeys-lru", "raise maxmemory"] {
        assert_eq!(tried(&advice, stopgap)["verdict"], "trade_off", "{stopgap}");
    }
}

#[test]
fn a_limit_that_an_event_sets_is_changed_there() {
    let event = r#"--set 'events=[{ "at": "1s", "set": { "maxmemory": "2mb" } }]'"#;
    let advice = advise(&User::with(FULL), event);
    assert_eq!(
        tried(&advice, "raise maxmemory")["set"],
        json!({ "events.0.set.maxmemory": "3mb" })
    );
}

#[test]
fn a_ttl_that_costs_hits_is_not_recommended() {
    let scenario = r#"{ "duration": "20s", "keys": { "log": { "value_size": 2000 } },
      "traffic": { "writes": { "op": "set", "rate": 100, "pick": "new" } } }"#;
    let advice = advise(&User::with(scenario), "");
    assert!(advice["recommended"]["set"]["keys.log.ttl"].is_string(), "{advice:#}");
    let reads =
        r#"--set 'traffic.reads={ "op": "get", "rate": 100, "pick": { "recent": 100000 } }'"#;
    let advice = advise(&User::with(scenario), reads);
    assert_eq!(metrics(&tried(&advice, "a TTL")["worsens"]), ["fresh_hit_rate"]);
    assert!(advice["recommended"]["set"]["keys.log.ttl"].is_null(), "{advice:#}");
}

#[test]
fn a_design_that_no_server_has_is_refused() {
    User::with(WAVE).is_refused(
        "advise --scenario mine.json --set expiration=lazy",
        2,
        "--set expiration=combined",
    );
}
