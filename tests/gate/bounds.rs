//! `expect` lines.

use crate::common::User;

const CHECK: &str = "check --scenario mine.json";

/// Each group is read 100 times a second. All of `brief` dies at 2 s, and nothing reads `cold`.
fn expecting(lines: &[&str]) -> User {
    User::with(&format!(
        r#"{{
  "duration": "4s",
  "keys": {{
    "brief": {{ "count": 100, "ttl": "2s", "preload": true }},
    "<a & b>": {{ "count": 100, "preload": true }},
    "cold": {{ "count": 100, "ttl": "1s", "preload": true }}
  }},
  "traffic": {{
    "one": {{ "keys": "brief", "rate": 100, "arrivals": "even" }},
    "two": {{ "keys": "<a & b>", "rate": 100, "arrivals": "even" }}
  }},
  "sweep": {{ "expiration": ["lazy", "combined"] }},
  "expect": {lines:?}
}}"#
    ))
}

#[test]
fn a_bound_covers_the_run_a_group_or_a_span() {
    let user = expecting(&[
        "hit_rate >= 74%",
        "hit_rate <= 76%",
        "hit_rate of brief <= 0.51",
        "hit_rate of brief until 2s >= 100%",
        "hit_rate of brief from 2100ms <= 0",
        "requests from 1s until 3s >= 400",
        "requests from 1s until 3s <= 402",
    ]);
    user.is_told(CHECK, 0, "passed 14 checks");
}

#[test]
fn a_broken_bound_is_listed_with_its_run() {
    let told = expecting(&["stale_keys_end of cold <= 0"]).sees(CHECK, 1);
    assert!(told.contains("expiration=lazy stale_keys_end of cold <= 0 100"), "{told}");
    assert!(!told.contains("combined"), "{told}");
}

#[test]
fn json_has_each_check_and_every_remark() {
    let user = expecting(&["stale_keys_end of cold <= 100"]);
    let printed = user.sim(&format!("{CHECK} --json --sweep expiration=lazy"));
    let record: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let check = &record["scenarios"][0]["checks"][0];
    assert!(record["passed"] == true && check["value"] == 100.0, "{record}");
    assert!(record["remarks"][0].as_str().unwrap().contains("--sweep replaces"), "{record}");
}

#[test]
fn when_picks_runs_by_any_spelling_of_swept_and_fixed_values() {
    let user = expecting(&[
        "stale_keys_end <= 0 when server.expiration=COMBINED and duration=4000ms",
        "stale_keys_end >= 100 when expiration=lazy,timer",
    ]);
    user.is_told(&format!("{CHECK} --repeats 2"), 0, "passed 4 checks");
    user.is_told(&format!("{CHECK} --set expiration=lazy"), 0, "is left out");
    user.is_told(&format!("{CHECK} --set expiration=indexed"), 2, "nothing to check");
}

#[test]
fn when_picks_a_variant_by_its_title() {
    let user = User::with(
        r#"{ "duration": "1s", "keys": { "k": { "count": 5, "preload": true } },
             "sweep": { "size": { "few": {}, "many more": { "keys.k.count": 50 } } },
             "expect": ["keys_end >= 50 when size=many more and hz=10"] }"#,
    );
    user.is_told(CHECK, 0, "passed 1 check");
}

#[test]
fn an_empty_value_or_a_lower_bound_fails() {
    expecting(&["hit_rate of cold <= 1"]).is_told(CHECK, 1, "empty");
    let user = expecting(&["expiry_lag_max_ms <= 1h"]);
    user.is_told(CHECK, 1, "FAILED 1 of 2");
    user.is_told(CHECK, 1, "at least 3.00 s");
}

#[test]
fn a_bound_that_cannot_apply_is_refused_with_its_place() {
    for (line, why) in [
        ("hit_rate >= 90", "90% or 0.9"),
        ("hit_rate of breif >= 0", "did you mean `brief`"),
        ("hit_rate until 5s >= 0", "lasts 4s"),
        ("hit_rate from 3s until 2s >= 0", "span is empty"),
        ("hit_rate >= 0 when expiration=combind", "no run has"),
        ("hit_rate >= 0 when hx=1", "did you mean `hz`"),
    ] {
        let told = expecting(&["requests >= 0", line]).sees(CHECK, 2);
        assert!(told.contains("mine.json:13:31") && told.contains(why), "{told}");
    }
    expecting(&[]).is_told(CHECK, 2, "nothing to check");
}

#[test]
fn a_malformed_bound_is_refused_by_every_job() {
    let user = expecting(&["requests >= 0", "hit_rate >= 90"]);
    for job in ["", "verify", "tune --vary hz=1..10 --goal 'requests>=0'"] {
        user.is_told(&format!("{job} --scenario mine.json"), 2, "mine.json:13:31");
    }
}

#[test]
fn reports_count_the_failures_and_keep_names_as_text() {
    let user = expecting(&["hit_rate of '<a & b>' <= 0.5", "requests >= 1"]);
    user.sees(&format!("{CHECK} --junit out/junit.xml --markdown out/check.md"), 1);
    let (junit, markdown) = (user.read("out/junit.xml"), user.read("out/check.md"));
    assert!(junit.contains(r#"<testsuite name="mine" tests="4" failures="2""#), "{junit}");
    assert_eq!((junit.matches("<testcase ").count(), junit.matches("<failure ").count()), (4, 2));
    assert!(markdown.contains("| mine | FAILED 2 of 4 checks |"), "{markdown}");
    assert!(!junit.contains("<a") && !junit.contains("& b") && !markdown.contains("<a"));
    user.is_told(&format!("{CHECK} --junit ./mine.json"), 2, "another use");
}
