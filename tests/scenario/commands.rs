//! `sim list`, `init`, `schema` and `completions`.

use sim::scenario::{SHIPPED, STARTER, Scenario};

use crate::common::User;

fn output(arguments: &str) -> String {
    User::new().sim(arguments)
}

#[test]
fn list_names_everything_within_100_columns() {
    let all = output("list");
    let others = ["indexed", "volatile-ttl", "valkey-9.1", "lfu-decay-time", "zadd", "stale_reads"];
    for name in SHIPPED.iter().map(|(name, _)| *name).chain(others) {
        assert!(all.contains(name), "{name}");
    }
    assert!(all.lines().all(|line| line.chars().count() <= 100 && !line.contains('\x1b')));
    assert!(!output("list versions").contains("mass_expiry"));
}

#[test]
fn init_writes_a_scenario_but_never_over_a_file() {
    let user = User::new();
    user.sim("init --like locks mine.json");
    user.is_refused("init mine.json", 2, "mine.json");
    let written = Scenario::load(user.path("mine.json")).unwrap();
    assert_eq!(written.description(), Scenario::load("locks").unwrap().description());
    assert_eq!(output("init"), STARTER);
}

#[test]
fn schema_and_completions_go_to_the_standard_output() {
    let schema: serde_json::Value = serde_json::from_str(&output("schema")).unwrap();
    assert!(schema["properties"]["server"]["properties"]["hz"]["description"].is_string());
    assert!(output("completions bash").contains("--sweep"));
}
