//! The baseline file.

use std::fs;

use serde_json::{Value, json};

use crate::common::User;

const CHECK: &str = "check --scenario mine.json --baseline base.json";

/// Unread keys die all the time, so a slower cycle leaves more of them stale.
const CHURN: &str = r#"{
  "duration": "10s",
  "keys": { "k": { "ttl": "1s" } },
  "traffic": { "writes": { "op": "set", "rate": 2000, "pick": "new", "arrivals": "even" } }
}"#;

fn recorded() -> User {
    let user = User::with(CHURN);
    user.sees(&format!("{CHECK} --update"), 0);
    user
}

fn edit(user: &User, change: impl FnOnce(&mut Value)) {
    let mut baseline = user.json("base.json");
    change(&mut baseline);
    user.write("base.json", &baseline.to_string());
}

#[test]
fn a_fresh_baseline_passes_and_a_slower_cycle_does_not() {
    let user = recorded();
    let before = user.read("base.json");
    user.is_told(CHECK, 0, "passed 20 checks");
    user.is_told(&format!("{CHECK} --set hz=1"), 1, "run stale_bytes_mean");
    user.sees(&format!("{CHECK} --update"), 0);
    assert_eq!(user.read("base.json"), before);
}

#[test]
fn a_regression_is_listed_with_baseline_value_and_tolerance() {
    let user = recorded();
    edit(&user, |it| it["scenarios"]["mine"]["runs"]["run"]["ops_per_s"] = json!(3000));
    user.is_told(CHECK, 1, "run ops_per_s 3.00k/s 2.00k/s 5%");
    edit(&user, |it| it["scenarios"]["mine"]["runs"]["run"]["ops_per_s"] = json!(1000));
    user.sees(CHECK, 0);
}

#[test]
fn an_update_keeps_edited_tolerances_and_other_scenarios() {
    let user = recorded();
    user.write("other.json", CHURN);
    edit(&user, |it| {
        it["tolerances"]["stale_bytes_mean"] = json!("off");
        it["scenarios"]["mine"]["tolerances"] = json!({ "ops_per_s": "50%", "keys_end": 0 });
    });
    user.is_told(CHECK, 2, "the metric `keys_end` is missing from the baseline");
    user.sees("check --scenario other.json --baseline base.json --update", 0);
    user.sees(&format!("{CHECK} --update"), 0);
    let both = "check --scenario mine.json other.json --baseline base.json";
    user.is_told(both, 0, "mine: passed 20 checks other: passed 19 checks");
    edit(&user, |it| it["scenarios"]["mine"]["runs"]["run"]["ops_per_s"] = json!(3000));
    user.sees(both, 0);
}

#[test]
fn what_is_missing_on_either_side_is_refused() {
    let user = User::with(CHURN);
    user.is_told(CHECK, 2, "make it with --update");
    user.sees(&format!("{CHECK} --update --repeats 2"), 0);
    user.is_told(CHECK, 2, "run `run, repeat 2` is missing from this check");
    user.is_told(&format!("{CHECK} --repeats 3"), 2, "`run, repeat 3` is missing from the base");
    user.is_told(&format!("{CHECK} --set name=another"), 2, "no such scenario");
    user.is_told(&format!("{CHECK} --repeats 2 --scenario mine.json"), 2, "two scenarios");

    let user = recorded();
    edit(&user, |it| it["scenarios"]["mine"]["runs"]["run"]["keys_end"] = json!(1));
    user.is_told(CHECK, 2, "metric `keys_end` is missing from this check");
}

#[test]
fn a_file_that_is_not_understood_is_never_replaced() {
    let user = User::with(CHURN);
    for (text, why) in [
        (CHURN, "no baseline"),
        ("notes", "no baseline"),
        (r#"{ "format": 2, "new": 1 }"#, "needs a later sim"),
        (r#"{ "format": 1, "tolerances": { "hit_rate": "1s" }, "scenarios": {} }"#, "of hit_rate"),
    ] {
        user.write("base.json", text);
        user.is_told(&format!("{CHECK} --update"), 2, why);
        assert_eq!(user.read("base.json"), text);
    }
}

#[test]
fn a_baseline_saved_on_windows_reads_the_same() {
    let user = recorded();
    let text = format!("\u{feff}{}", user.read("base.json").replace('\n', "\r\n"));
    for bytes in [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()] {
        fs::write(user.path("base.json"), bytes).unwrap();
        user.sees(CHECK, 0);
    }
}
