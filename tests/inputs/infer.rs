//! Scenarios from `sim init --from`, run beside what they were made from.

use std::fmt::Write;
use std::path::Path;

use sim::random::{Purpose, Random};
use tempfile::NamedTempFile;

use crate::common::User;
use crate::support::*;

const REQUESTS: u64 = 200_000;

fn scenario_from(source: &Path) -> NamedTempFile {
    let scenario = User::new().sim(&format!("init --from '{}'", source.display()));
    assert_says(&scenario, &["GUESSED"]);
    assert!(scenario.len() < 5000 && !scenario.contains("secret"));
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
    let hit_rates = |option, path: &Path| {
        let limits =
            ["--set", "maxmemory-policy=allkeys-lru", "--sweep", "maxmemory=1500kb,2500kb,5mb"];
        Run::new(&[&[option, path.to_str().unwrap()], &limits[..]].concat(), b"")
            .column("summary.csv", "hit_rate")
    };
    let replayed = hit_rates("--trace", trace.path());
    let derived = hit_rates("--scenario", scenario_from(trace.path()).path());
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
