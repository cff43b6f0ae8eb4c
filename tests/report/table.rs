//! The tables in a terminal.

use unicode_width::UnicodeWidthStr;

use crate::SMALL;
use crate::common::User;

#[test]
fn the_output_fits_a_hundred_columns_however_much_is_swept() {
    let sweeps = [
        "",
        "--sweep expiration=timer,lazy,periodic,combined,indexed --repeats 3",
        "--set maxmemory=2mb --sweep maxmemory-policy=volatile-random,allkeys-lfu --sweep \
         maxmemory-eviction-tenacity=1,10 --sweep active-expire-effort=1,9 --sweep \
         lazyfree-lazy-eviction=yes,no --sweep version=redis-7.2,valkey-9.1 --repeats 2",
    ];
    for sweep in sweeps.into_iter().flat_map(|it| [it.to_owned(), format!("{it} --verbose")]) {
        let printed = User::with(SMALL).run(&format!("{sweep} --no-charts"));
        assert!(printed.lines().all(|line| line.width() <= 100), "{printed}");
        assert!(!printed.contains('\x1b'), "a pipe gets no colour");
    }
}

#[test]
fn stale_reads_are_shown_and_columns_that_say_nothing_are_not() {
    let printed =
        User::with(SMALL).run("--sweep expiration=periodic,combined --no-charts --verbose");
    assert!(printed.contains("reads") && printed.contains("Fresh"), "{printed}");
    assert!(!printed.contains("Evicted") && !printed.contains("Refused"), "{printed}");
}

#[test]
fn each_algorithm_is_named_once() {
    let printed =
        User::with(SMALL).run("--sweep version=5.0,7.2,8.8 --sweep hz=1,10 --no-charts -v");
    let named = |words| printed.lines().filter(|line| line.contains(words)).collect::<Vec<_>>();
    assert!(
        matches!(named("random")[..], [line] if line.starts_with("version=5.0: ")),
        "{printed}"
    );
    assert!(
        matches!(named("sweep")[..], [line] if line.starts_with("version=7.2 and version=8.8: "))
    );
}

#[test]
fn a_winner_is_marked_only_beyond_the_noise() {
    let user = User::with(SMALL);
    let marks =
        |arguments: &str| user.run(&format!("{arguments} --no-charts")).matches(" *").count();
    assert!(marks("--sweep hz=1,500 --repeats 4") > 0);
    assert_eq!(marks("--sweep hz=1,500"), 0, "one seed says nothing of the noise");
    assert_eq!(marks("--sweep traffic.reads.rate=2000,2001 --repeats 4"), 0);
}

#[test]
fn a_lag_is_a_lower_bound_while_keys_still_wait() {
    let user = User::with(SMALL);
    assert!(user.run("--set expiration=lazy --no-charts -v").contains('≥'));
    assert!(!user.run("--set expiration=timer --no-charts -v").contains('≥'));
}

#[test]
fn a_sample_is_named_in_the_heading_and_the_report() {
    let user = User::with(SMALL);
    let printed = user.run(
        "--set keys.long.count=50000 --set traffic.reads.rate=40000 --scale 1/10 --out out -v",
    );
    assert!(printed.contains("scale=1/10") && !printed.contains("Latency"), "{printed}");
    let report = user.read("out/report.md");
    assert!(report.contains("| scale | 1/10 |") && report.contains("a sample of the keys"));
}

#[test]
fn tables_that_are_cut_or_left_out_say_so() {
    let user = User::with(SMALL);
    assert!(user.run("--set nodes=101 --out out -v").contains("nodes.csv has them"));
    assert!(user.read("out/report.md").contains("the first 100 of 101 rows; nodes.csv has all"));
}

#[test]
fn a_dump_without_traffic_gets_a_forecast_for_each_point_and_shard() {
    // An RDB with no checksum: its time of writing, then three keys that are due 90 s later.
    let mut dump = b"REDIS0009\xfa\x05ctime\x0a1700000000\xfe\x00".to_vec();
    for name in *b"abc" {
        dump.push(0xfc);
        dump.extend(1_700_000_090_000u64.to_le_bytes());
        dump.extend([0, 1, name, 1, b'v']);
    }
    dump.extend(b"\xff\0\0\0\0\0\0\0\0");
    let user = User::new();
    std::fs::write(user.path("dump.rdb"), dump).unwrap();
    let run = "--dump dump.rdb --set duration=5m --sweep hz=1,10";
    let printed = user.sim(&format!("{run} --out whole")).replace('\n', " ");
    assert_eq!(printed.matches("worst expiry wave: 3 keys").count(), 2, "{printed}");
    assert!(printed.contains("1.50 min") && printed.contains("stalls"), "{printed}");

    (1..=2).for_each(|shard| drop(user.sim(&format!("{run} --shard {shard}/2 --out {shard}"))));
    user.sim("merge 1 2 --out merged");
    assert_eq!(user.read("merged/report.md"), user.read("whole/report.md"));
}
