//! The patterns of names as the groups of a run.

use crate::common::User;

const START: u64 = 1_700_000_000;

fn line(second: u64, command: &str) -> String {
    let words: Vec<_> = command.split(' ').map(|word| format!("\"{word}\"")).collect();
    format!("{}.000000 [0 127.0.0.1:1] {}\n", START + second, words.join(" "))
}

fn rate_key(user: u64, second: u64) -> String {
    format!("rate:{user}:{}", (START + second) / 10)
}

/// Each second for 30 s, a user of its own writes and reads a session, and is counted with user 0.
fn capture() -> String {
    let second = |at| {
        let [own, shared] = [at, 0].map(|user| format!("INCR {}", rate_key(user, at)));
        let session = format!("session:{at}secret");
        [own, shared, format!("SET {session} x"), format!("GET {session}"), "GET config".to_owned()]
            .map(|command| line(at, &command))
    };
    (0..30).flat_map(second).collect()
}

#[test]
fn patterns_are_the_groups_unless_prefixes_or_none_are_given() {
    let user = User::new();
    let groups = |arguments: &str| {
        let printed = user.pipes(capture(), &format!("--trace - --out out {arguments}"));
        assert!(!printed.contains("config"));
        let [names, hits] = ["group", "keyspace_hits"].map(|it| user.column("out/groups.csv", it));
        Vec::from_iter(names.iter().zip(hits).map(|(name, hits)| format!("{name} {hits}")))
    };
    assert_eq!(groups(""), ["rate:*:* 0", "session:* 30", "other 0"]);
    for (name, bytes) in user.files("out") {
        assert!(!String::from_utf8_lossy(&bytes).contains("secret"), "{name}");
    }
    assert_eq!(groups("--group-by sess"), ["sess 30", "other 0"]);
    assert_eq!(groups("--group-by none"), ["all 30"]);
}

#[test]
fn a_pipe_longer_than_the_sample_is_played_whole() {
    let (user, count) = (User::new(), 300_000);
    let keys: String = (0..count).map(|key| format!("item{}\n", key % 1000)).collect();
    user.pipes(keys, "--trace - --out out --no-charts");
    assert_eq!(user.column("out/groups.csv", "group"), ["item*", "other"]);
    assert_eq!(user.column("out/groups.csv", "keyspace_hits")[0], (count - 1000).to_string());
}

#[test]
fn a_scenario_may_name_a_group_other_and_a_bound_all() {
    let user = User::with(r#"{ "trace_file": "t.log", "keys": { "other": { "count": 1 } } }"#);
    user.write("t.log", &capture());
    user.run("--out out --no-charts");
    assert_eq!(
        user.column("out/groups.csv", "group"),
        ["other", "rate:*:*", "session:*", "other_"]
    );

    let bounds = r#"["keyspace_misses of all >= 30", "keyspace_misses of session:* <= 0"]"#;
    user.write("mine.json", &format!(r#"{{ "trace_file": "t.log", "expect": {bounds} }}"#));
    user.sim("check --scenario mine.json");
}

#[test]
fn sort_finds_keys_that_are_named_after_a_window() {
    let user = User::new();
    let sort = format!("SORT users BY nosort GET rate:*:{}", START / 10);
    let capture = capture() + &line(30, "SADD users 1 2 3 99") + &line(30, &sort);
    user.pipes(capture, "--trace - --out out --no-charts");
    // The sessions, the set and three counters; `config` and the fourth counter.
    assert_eq!(user.column("out/summary.csv", "keyspace_hits"), ["34"]);
    assert_eq!(user.column("out/summary.csv", "keyspace_misses"), ["31"]);
}
