//! Parts of a sweep, and their merge.

use std::fs;

use crate::SMALL;
use crate::common::User;

const SWEEP: &str =
    "--sweep hz=1,10,100 --repeats 2 --set notify-keyspace-events=Ex --notifications";

fn user_with_shards(count: usize) -> User {
    let user = User::with(SMALL);
    (1..=count).for_each(|shard| {
        drop(user.run(&format!("{SWEEP} --shard {shard}/{count} --out {shard}")))
    });
    user
}

#[test]
fn merged_shards_are_the_same_bytes_as_one_run() {
    let user = user_with_shards(4);
    let printed = user.run(&format!("{SWEEP} --out whole"));
    fs::remove_file(user.path("mine.json")).unwrap();
    assert_eq!(user.sim("merge 3 1 4 2 --out merged"), printed.replace("whole/", "merged/"));
    assert!(user.files("whole").contains_key("charts/stale_bytes_over_time.png"));
    assert!(user.files("merged") == user.files("whole"));
}

#[test]
fn shards_may_outnumber_the_runs() {
    let user = User::with(SMALL);
    user.run("--shard 1/2 --out 1");
    user.run("--shard 2/2 --out 2");
    user.run("--out whole --no-charts");
    user.sim("merge 1 2 --out merged --no-charts");
    assert!(user.files("merged") == user.files("whole"));
}

#[test]
fn shards_that_do_not_fit_are_refused_with_the_cause() {
    let user = user_with_shards(2);
    let refused =
        |shards: &str, why| user.is_refused(&format!("merge {shards} --out merged"), 2, why);
    refused("1", "shard 2/2 is missing");
    refused("1 2 1", "both shard 1/2");
    refused("1 absent", "absent is not a folder");
    user.is_refused("merge 1 2 --out 2", 2, "another use as an input");
    user.run(&format!("{SWEEP} --shard 2/2 --seed 5 --out seeded"));
    refused("1 seeded", "different scenarios");
    user.run(&format!("{SWEEP} --shard 2/3 --out third"));
    refused("1 third", "into 2 and 3 shards");
    user.run(&format!("{} --shard 2/2 --out quiet", SWEEP.replace("--notifications", "")));
    refused("1 quiet", "run all with --notifications");

    let (record, series) = (user.read("2/shard.json"), user.read("2/timeseries.csv"));
    user.write("2/timeseries.csv", &series[..series.len() / 2]);
    refused("1 2", "timeseries.csv is missing or has changed");
    user.write("2/timeseries.csv", &series);
    user.write("2/shard.json", &record.replacen("\"sim ", "\"sim 9", 1));
    refused("1 2", "with one version");
    fs::remove_file(user.path("2/shard.json")).unwrap();
    refused("1 2", "not a finished shard");
    assert!(!user.path("merged").exists());
}

#[test]
fn shards_of_different_traces_under_one_name_are_refused() {
    let user = User::new();
    for source in ["keys.txt", "-"] {
        for (keys, shard, out) in
            [("a\nb\n", 1, "1"), ("a\nb\n", 2, "same"), ("a\na\n", 2, "other")]
        {
            user.write("keys.txt", keys);
            let part = format!("--sweep hz=1,10 --shard {shard}/2 --out {out}");
            user.pipes(if source == "-" { keys } else { "" }, &format!("--trace {source} {part}"));
        }
        user.sim("merge 1 same --no-charts");
        user.is_refused("merge 1 other", 2, "different contents");
    }
}

#[test]
fn a_shard_outside_its_count_is_refused() {
    for shard in ["0/2", "3/2", "1", "a/b"] {
        User::with(SMALL).is_refused(&format!("--scenario mine.json --shard {shard}"), 2, "I/N");
    }
}
