//! Scenarios from `sim init --from`, run beside what they were made from.

use std::fmt::Write;
use std::path::Path;

use sim::random::{Purpose, Random};
use tempfile::NamedTempFile;

use crate::common::User;
use crate::support::*;

const REQUESTS: u64 = 200_000;

fn scenario_from(source: &Path) -> NamedTempFile {
    scenario_with(source, "")
}

fn scenario_with(source: &Path, options: &str) -> NamedTempFile {
    let scenario = User::new().sim(&format!("init {options} --from '{}'", source.display()));
    assert_says(&scenario, &["GUESSED"]);
    let names_a_key = scenario.replace("secret:*", "").contains("secret");
    assert!(scenario.lines().count() < 100 && !names_a_key, "{scenario}");
    saved(scenario)
}

/// `row` gives the op, key, size and TTL of the request with this index, at 500 a second.
fn assert_alike(
    mut row: impl FnMut(u64, &mut Random) -> (&'static str, u64, u64, u64),
    refill: &str,
) {
    let (mut text, mut random) =
        ("time,op,key,size,ttl\n".to_owned(), Random::new(9, Purpose::Traffic, 0));
    for index in 0..REQUESTS {
        let (op, key, size, ttl) = row(index, &mut random);
        writeln!(text, "{},{op},secret:{key},{size},{ttl}", index / 500).unwrap();
    }
    // Reads are refilled in a table without operations.
    let trace = saved(if refill == "always" {
        text.replace(",op,", ",").replace(",get,", ",")
    } else {
        text
    });
    let hit_rates = |options: &[&str], path: &Path| {
        let limits =
            ["--set", "maxmemory-policy=allkeys-lru", "--sweep", "maxmemory=1500kb,2500kb,5mb"];
        Run::new(&[options, &[path.to_str().unwrap()], &limits[..]].concat(), b"")
            .column("summary.csv", "hit_rate")
    };
    let replayed = hit_rates(&["--refill", refill, "--trace"], trace.path());
    let derived = hit_rates(
        &["--scenario"],
        scenario_with(trace.path(), &format!("--refill {refill}")).path(),
    );
    assert!(replayed[0] + 0.05 < replayed[2], "memory makes no difference: {replayed:?}");
    for (wanted, got) in replayed.iter().zip(&derived) {
        assert!((wanted - got).abs() < 0.02, "{replayed:?} against {derived:?}");
    }
}

/// Popularity falls as 1/rank.
fn skewed(keys: f64, random: &mut Random) -> u64 {
    keys.powf(random.fraction()) as u64
}

#[test]
fn a_skewed_cache_with_ttls() {
    assert_alike(|_, random| ("get", skewed(1e5, random), 50 + random.below(300), 120), "always");
}

#[test]
fn hot_keys_beside_a_loop() {
    let row = |index: u64, random: &mut Random| {
        (
            "get",
            if index.is_multiple_of(3) { 1_000_000 + index % 30_000 } else { random.below(500) },
            100,
            0,
        )
    };
    assert_alike(row, "always");
}

#[test]
fn reads_and_writes_without_refills() {
    let row = |_, random: &mut Random| {
        (if random.below(4) == 0 { "set" } else { "get" }, skewed(5e4, random), 300, 0)
    };
    assert_alike(row, "never");
}

#[test]
fn sessions_that_are_written_once_and_read_for_a_while() {
    let row = |index: u64, random: &mut Random| match index % 5 {
        0 => ("set", index / 5, 200, 100),
        _ => ("get", (index / 5).saturating_sub(skewed(2e4, random)), 0, 0),
    };
    assert_alike(row, "never");
}

#[test]
fn keys_that_are_loaded_and_then_read() {
    let row = |index, random: &mut Random| match index {
        ..20_000 => ("set", index, 100, 0),
        _ => ("get", random.below(20_000), 0, 0),
    };
    assert_alike(row, "never");
}

#[test]
fn a_dump_s_scenario_has_its_memory_and_its_waves() {
    let dump = data("redis-7.2.rdb.zst");
    let run = |option, path: &Path| {
        Run::new(&[option, path.to_str().unwrap(), "--set", "sample_every=1h"], b"")
    };
    let (real, derived) = (run("--dump", &dump), run("--scenario", scenario_from(&dump).path()));
    for (metric, allowance) in [("keys", 0.03), ("used_memory", 0.1)] {
        let (real, derived) =
            (real.column("timeseries.csv", metric), derived.column("timeseries.csv", metric));
        for hour in [0, 1, 24] {
            assert!(
                (derived[hour] / real[hour] - 1.0).abs() < allowance,
                "{metric}: {derived:?} for {real:?}"
            );
        }
    }
}

#[test]
fn info_s_scenario_keeps_up_its_keys_memory_and_hit_rate() {
    let info = saved(
        "# Server\r\nredis_version:7.2.4\r\nuptime_in_seconds:1000\r\nused_memory:30000000\r\n\
         keyspace_hits:90000\r\nkeyspace_misses:10000\r\ndb0:keys=50000,expires=30000,avg_ttl=600000\r\n",
    );
    let run = Run::new(&["--scenario", scenario_from(info.path()).path().to_str().unwrap()], b"");
    for (metric, wanted) in [("keys", 50_000.0), ("used_memory", 30e6)] {
        let levels = run.column("timeseries.csv", metric);
        assert!((levels[0] / wanted - 1.0).abs() < 0.03, "{metric} starts at {}", levels[0]);
        assert!(levels.iter().all(|level| (level / wanted - 1.0).abs() < 0.1), "{levels:?}");
    }
    let hit_rate = run.column("summary.csv", "hit_rate")[0];
    assert!((hit_rate - 0.9).abs() < 0.02, "{hit_rate}");
}

/// A user with `capture.log`: 40 s of the commands that `send` gives for each 2 ms.
fn with_capture(mut send: impl FnMut(u64, &mut Random) -> Vec<String>) -> User {
    let (mut text, mut random) = (String::new(), Random::new(3, Purpose::Traffic, 0));
    for turn in 0..20_000 {
        let (seconds, micros) = (1_700_000_000 + turn / 500, turn % 500 * 2000);
        for command in send(turn, &mut random) {
            let words = command.replace(' ', "\" \"");
            writeln!(text, "{seconds}.{micros:06} [0 client] \"{words}\"").unwrap();
        }
    }
    let user = User::new();
    user.write("capture.log", &text);
    user
}

/// The scenario from the user's capture, and these columns at the end of a run of ten minutes.
fn after_ten_minutes<const N: usize>(user: &User, columns: [&str; N]) -> (String, [f64; N]) {
    user.sim("init --from capture.log mine.json");
    user.sim("--scenario mine.json --set duration=10m --no-charts --out out");
    let last = |name| user.column("out/timeseries.csv", name).pop().unwrap().parse().unwrap();
    (user.read("mine.json"), columns.map(last))
}

#[track_caller]
fn assert_within(share: f64, value: f64, expected: f64, scenario: &str) {
    assert!((value / expected - 1.0).abs() < share, "{value} for {expected}\n{scenario}");
}

#[test]
fn a_write_and_its_expire_go_to_one_key() {
    let user = with_capture(|turn, _| {
        vec![format!("HSET cart:{turn} item 7 note secret"), format!("EXPIRE cart:{turn} 10")]
    });
    let (text, [keys, with_ttl, stale]) =
        after_ten_minutes(&user, ["keys", "keys_with_ttl", "stale_keys"]);
    assert_says(&text, &[r#""cart:*""#, r#""expire"]"#]);
    assert!(!text.contains("secret") && keys == with_ttl, "{text}");
    assert_within(0.06, keys - stale, 500.0 * 10.0, &text);
}

#[test]
fn lists_with_a_sliding_ttl_grow_unless_they_are_trimmed() {
    let memory = |trim: bool| {
        let user = with_capture(|_, random| {
            let key = format!("feed:{}", random.below(200));
            let mut commands = vec![format!("RPUSH {key} {}", "e".repeat(200))];
            commands.extend(trim.then(|| format!("LTRIM {key} -300 -1")));
            commands.push(format!("EXPIRE {key} 60"));
            commands
        });
        after_ten_minutes(&user, ["used_memory"])
    };
    // An element takes 204 bytes of a listpack, and an empty server 1 MB.
    let (text, [bytes]) = memory(false);
    assert_within(0.06, bytes, 500.0 * 600.0 * 204.0 + 1e6, &text);
    let (text, [bytes]) = memory(true);
    assert_within(0.1, bytes, 200.0 * 300.0 * 204.0 + 1e6, &text);
}

#[test]
fn keys_that_are_deleted_when_done_do_not_pile_up() {
    let user = with_capture(|turn, _| {
        let done = turn.checked_sub(1000).map(|turn| format!("DEL job:{turn}"));
        [Some(format!("SET job:{turn} payload")), done].into_iter().flatten().collect()
    });
    let (text, [keys]) = after_ten_minutes(&user, ["keys"]);
    assert!(keys <= 1500.0, "{keys}\n{text}");
}

#[test]
fn a_collection_is_refilled_with_the_commands_that_were_seen() {
    let mut cached = std::collections::HashSet::new();
    let user = with_capture(|_, random| {
        let key = format!("user:{}", random.below(8000));
        let mut commands = vec![format!("HGETALL {key}")];
        if cached.insert(key.clone()) {
            commands.extend([format!("HSET {key} a 1 b 2 c 3"), format!("EXPIRE {key} 3600")]);
        }
        commands
    });
    let (text, [keys]) = after_ten_minutes(&user, ["keys_with_ttl"]);
    assert_says(&text, &[r#""on_miss": ["hset", "expire"]"#, r#""elements": 3"#]);
    assert_within(0.05, keys, 8000.0, &text);
}

#[test]
fn files_are_told_apart_in_any_order() {
    let user = with_capture(|turn, _| vec![format!("SET job:{turn} payload EX 5")]);
    user.write("a", "# My server\nport 7000\nhz 25\nrequirepass secret\n");
    user.write("b", "# Server\nredis_version:6.2.6\nused_memory:2000000\ndb0:keys=9,expires=0\n");
    let text = user.sim("init --from a --from capture.log --from b");
    assert_says(&text, &[r#""hz": 25"#, "6.2", "job:*"]);
    assert!(!text.contains("secret"));
    assert_eq!(text, user.sim("init --info b --trace capture.log --config a"));
    assert_eq!(text, user.pipes(user.read("capture.log"), "init --from b --from - --from a"));
    assert_says(user.sim("init --from b --from a"), &[r#""hz": 25"#, "Made from INFO"]);
    user.is_refused("init --from a", 2, "settings alone");
    user.is_refused("init --from capture.log --from capture.log", 2, "both taken for traces");
    let rows = "1,item:1,10\n".repeat(9000);
    user.write("bad.csv", &format!("time,key,size\n{rows}1,item:1,large\n{rows}"));
    user.is_refused("init --from bad.csv", 2, "line 9002");
}
