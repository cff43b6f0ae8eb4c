//! The data files.

use crate::SMALL;
use crate::common::User;

#[test]
fn rows_start_with_the_run_the_swept_names_and_the_seed() {
    let user = User::with(SMALL);
    user.run("--sweep hz=5,50 --sweep keys.short.jitter=0s,1s --repeats 2 --seed 7 --no-charts");
    let summary = user.read("results/mine/summary.csv");
    let starts: Vec<String> =
        summary.lines().map(|line| line.split(',').take(5).collect::<Vec<_>>().join(",")).collect();
    assert_eq!(
        starts[..4],
        [
            "run,hz,keys.short.jitter,keys.short.jitter_s,seed",
            "1,5,0s,0,7",
            "2,5,0s,0,8",
            "3,5,1s,1,7"
        ]
    );
    assert_eq!(starts[8..], ["8,50,1s,1,8"]);

    let times = user.column("results/mine/timeseries.csv", "time_s");
    assert_eq!((times.len(), &*times[0], &*times[1], &*times[20]), (8 * 21, "0", "0.2", "4"));
    assert_eq!(user.column("results/mine/timeseries.csv", "hit_rate")[0], "");
    assert_eq!(user.column("results/mine/groups.csv", "group")[..3], ["long", "short", "long"]);
    let files: Vec<String> = user.files("results/mine").into_keys().collect();
    assert_eq!(
        files,
        [".sim-files.json", "groups.csv", "run.json", "summary.csv", "timeseries.csv"]
    );
}

#[test]
fn the_saved_scenario_and_the_reported_command_give_the_same_figures() {
    let user = User::with(SMALL);
    user.run("--set hz=3 --seed 9 --out first --jobs=1");
    user.sim("--scenario first/run.json --out second --no-charts");
    assert_eq!(user.read("first/timeseries.csv"), user.read("second/timeseries.csv"));
    assert!(
        user.read("first/report.md").contains("\nsim --scenario mine.json --set hz=3 --seed 9\n")
    );
}

#[test]
fn a_cluster_has_a_row_for_each_node() {
    let user = User::with(SMALL);
    user.run("--set nodes=3 --out out --no-charts");
    let total = |file| {
        user.column(file, "requests").iter().map(|it| it.parse::<u64>().unwrap()).sum::<u64>()
    };
    assert_eq!(user.column("out/nodes.csv", "node").len(), 3);
    assert_eq!(total("out/nodes.csv"), total("out/summary.csv"));
}

#[test]
fn the_notification_log_has_a_row_for_each_expired_key_in_order_of_runs() {
    let user = User::with(SMALL);
    user.run(
        "--set notify-keyspace-events=Ex --sweep hz=5,50 --notifications --out out --no-charts",
    );
    let runs = user.column("out/notifications.csv", "run");
    let count = |number| runs.iter().filter(|run| *run == number).count().to_string();
    assert_eq!(user.column("out/summary.csv", "expired_keys"), [count("1"), count("2")]);
    assert!(runs.len() > 1000 && runs.is_sorted());
    assert!(user.column("out/notifications.csv", "group").iter().all(|group| group == "short"));
}

#[test]
fn json_is_all_that_is_printed_and_agrees_with_the_files() {
    let user = User::with(SMALL);
    let json: serde_json::Value =
        serde_json::from_str(&user.run("--json --repeats 2 --out out --no-charts")).unwrap();
    let requests: Vec<f64> =
        user.column("out/summary.csv", "requests").iter().map(|it| it.parse().unwrap()).collect();
    assert_eq!(json["runs"][1]["summary"]["requests"].as_f64(), Some(requests[1]));
    assert_eq!(json["points"][0]["summary"]["requests"]["mean"], (requests[0] + requests[1]) / 2.0);
}
