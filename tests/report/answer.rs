//! The answer that a run opens with.

use sim::units::Unit;
use unicode_width::UnicodeWidthStr;

use crate::SMALL;
use crate::common::User;

fn figure(user: &User, column: &str, row: usize, unit: Unit) -> String {
    unit.show(user.column("out/summary.csv", column)[row].parse().unwrap())
}

#[test]
fn the_first_command_fits_a_screen_and_says_what_servers_do() {
    let user = User::new();
    let printed = user.sim("--scenario mass_expiry.json --out out --no-charts");
    assert!(
        printed.lines().count() < 30 && printed.lines().all(|it| it.width() <= 100),
        "{printed}"
    );
    assert_eq!(printed.lines().filter(|line| line.starts_with('─')).count(), 1);

    let text = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    let answer = &text[..text.find("Mean stale").unwrap()];
    let stale = figure(&user, "stale_bytes_mean", 3, Unit::Bytes);
    let stall = figure(&user, "longest_stall_ms", 0, Unit::Millis);
    assert!(
        answer.contains("Over 10 s with combined, which is what Redis and Valkey do"),
        "{answer}"
    );
    assert!(answer.contains(&format!("not yet deleted (\"stale\" keys) hold {stale}")), "{answer}");
    assert!(answer.contains(&format!("With timer, the longest stall is {stall}")), "{answer}");
    assert!(text.contains("timer †") && !text.contains("combined †"));
    // A timer takes 48 bytes.
    assert!(text.contains("It has the highest peak") && text.contains("48 more bytes"), "{text}");
}

#[test]
fn a_scenario_names_the_metrics_of_its_answer() {
    let user = User::with(SMALL);
    let printed =
        user.run(r#"--set 'metrics=["keys_end"]' --sweep hz=1,500 --out out --no-charts"#);
    let keys = figure(&user, "keys_end", 0, Unit::Count);
    assert!(
        printed.contains(&format!("Over 4 s with hz=1, {keys} keys are left at the end.")),
        "{printed}"
    );
    assert!(!printed.contains("CPU"), "{printed}");
    user.sim("--scenario out/run.json --out again --no-charts");
    assert_eq!(user.json("again/run.json")["metrics"], serde_json::json!(["keys_end"]));
    user.is_refused(r#"--scenario mine.json --set 'metrics=["hit_rte"]'"#, 2, "hit_rate");
}

#[test]
fn a_run_that_ends_before_any_ttl_says_how_long_to_make_it() {
    let user = User::with(SMALL);
    let run = "--scenario mine.json --set keys.short.ttl=9500ms --sweep hz=1,10 --no-charts";
    user.is_told(run, 0, "Over 4 s with hz=10,");
    user.is_told(
        run,
        0,
        "No key expires in this run: the TTL of `short` is 9.50 s. Add --set duration=15s.",
    );
    assert!(!user.sees(&format!("{run} --set duration=15s"), 0).contains("No key expires"));
}

#[test]
fn a_closed_loop_shows_its_throughput() {
    let user = User::with(
        r#"{ "duration": "1s", "keys": { "a": { "count": 10, "preload": true } },
             "traffic": { "reads": { "op": "get", "clients": 2, "round_trip": "1ms" } } }"#,
    );
    let printed = user.run("--out out --no-charts");
    let throughput = figure(&user, "ops_per_s", 0, Unit::PerSecond);
    assert!(printed.contains("Throughput") && printed.contains(&throughput), "{printed}");
}

#[test]
fn json_carries_the_answer_and_every_remark() {
    let printed = User::with(SMALL)
        .run("--set traffic.reads.from=1h --sweep expiration=lazy,combined --json --no-charts");
    let json: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert!(json["answer"][0].as_str().unwrap().starts_with("Over 4 s with combined"));
    let remarks = json["remarks"].to_string();
    assert!(
        remarks.contains("after the end of the run") && remarks.contains("--repeats"),
        "{remarks}"
    );
    let real = [0, 1].map(|point| json["points"][point]["real_servers_have_it"].as_bool());
    assert_eq!(real, [Some(false), Some(true)]);
}
