//! RSS in the table and the chart, and the findings on it.

use crate::common::User;
use crate::findings::{findings, first_remedy};

const PINNED: &str = "Fragmentation";
const ABOVE: &str = "RSS far above maxmemory";
const SNAPSHOT: &str = "A bgsave needs much more memory";

/// One key in eleven outlives the others, among which it was written.
const SURVIVORS: &str = r#"{ "duration": "60s",
  "keys": { "short": { "value_size": 400, "ttl": "12s" }, "long": { "value_size": 400, "ttl": "1h" } },
  "traffic": { "a": { "keys": "short", "op": "set", "rate": 10000, "pick": "new", "until": "10s" },
               "b": { "keys": "long", "op": "set", "rate": 1000, "pick": "new", "until": "10s" } } }"#;

/// A full cache whose values grow, so that the room of evicted ones is of no use to them.
const GROWING: &str = r#"{ "duration": "50s",
  "server": { "maxmemory": "50mb", "maxmemory-policy": "allkeys-random" },
  "keys": { "small": { "value_size": "150..300" }, "large": { "value_size": "1000..1500" } },
  "traffic": { "a": { "keys": "small", "op": "set", "rate": 9000, "pick": "new", "until": "20s" },
               "b": { "keys": "large", "op": "set", "rate": 2500, "pick": "new", "from": "20s" } } }"#;

/// The child takes 10 s, in which 50,000 writes fall on some 14,000 pages.
const SAVING: &str = r#"{ "duration": "15s", "costs": { "save_item_ns": 100000 },
  "keys": { "data": { "count": 100000, "value_size": 500, "preload": true } },
  "traffic": { "writes": { "op": "set", "rate": 5000 } },
  "events": [{ "at": "2s", "do": "bgsave" }] }"#;

fn has(title: &str, scenario: &str, arguments: &str) -> bool {
    findings(scenario, arguments).0.iter().any(|it| it == title)
}

#[test]
fn survivors_are_named_and_the_whole_remedy_frees_their_pages() {
    for setup in ["", "--set allocator=system-jemalloc", "--set activedefrag=yes"] {
        let (titles, text) = findings(SURVIVORS, setup);
        assert!(titles.contains(&PINNED.to_owned()), "{setup}: {text}");
        assert!(text.contains("the keys of `long`,"), "{text}");
        assert_eq!(text.contains("bundled jemalloc"), setup.contains("system"), "{text}");
        // The waste is under the 100mb that defragmentation ignores by default.
        let remedy = first_remedy(PINNED, SURVIVORS, setup);
        assert!(remedy.contains("ignore-bytes"), "{text}");
        let kept = if setup.contains("system") { "" } else { setup };
        assert!(!has(PINNED, SURVIVORS, &format!("{kept} {remedy}")), "{text}");
    }
}

#[test]
fn keys_that_leave_together_pin_nothing() {
    assert!(!has(PINNED, SURVIVORS, "--set keys.long.ttl=12s"));
}

#[test]
fn rss_far_above_the_limit() {
    let (titles, text) = findings(GROWING, "");
    assert!(titles.contains(&ABOVE.to_owned()) && text.contains("maxmemory of 50.0 MiB"), "{text}");
    // At its least effort defragmentation lags behind the evictions, and more effort is advised.
    let first = first_remedy(ABOVE, GROWING, "");
    let (titles, text) = findings(GROWING, &first);
    if titles.contains(&ABOVE.to_owned()) {
        let second = first_remedy(ABOVE, GROWING, &first);
        assert!(!has(ABOVE, GROWING, &format!("{first} {second}")), "{text}");
    }
    assert!(!has(ABOVE, GROWING, "--set keys.large.value_size=150..300"));
    assert!(!has(ABOVE, GROWING, "--set maxmemory=0"));
}

#[test]
fn defragmentation_that_stalls_the_server() {
    let eager = "--set activedefrag=yes --set active-defrag-ignore-bytes=1mb \
                 --set active-defrag-cycle-min=50 --set active-defrag-cycle-max=75";
    let (_, text) = findings(GROWING, eager);
    assert!(text.starts_with("Active defragmentation stalled"), "{text}");
    let remedy = first_remedy("Long stall", GROWING, eager);
    let calm = format!("--set activedefrag=yes --set active-defrag-ignore-bytes=1mb {remedy}");
    assert!(!has("Long stall", GROWING, &calm), "{text}");
}

#[test]
fn a_snapshot_under_many_writes() {
    assert!(has(SNAPSHOT, SAVING, ""));
    assert!(!has(SNAPSHOT, SAVING, "--set traffic.writes.rate=20"));
    assert!(!has(SNAPSHOT, SAVING, "--set events=[]"));
}

#[test]
fn small_servers_and_libc_get_none() {
    let small = [
        (SURVIVORS, "--set traffic.a.rate=1000 --set traffic.b.rate=100"),
        (GROWING, "--set maxmemory=4mb"),
        (GROWING, "--set maxmemory=4mb --set nodes=8"),
        (SAVING, "--set keys.data.count=10000 --set costs.save_item_ns=1000000"),
    ];
    let libc = [SURVIVORS, GROWING, SAVING].map(|scenario| (scenario, "--set allocator=libc"));
    for (scenario, arguments) in small.into_iter().chain(libc) {
        let (titles, text) = findings(scenario, arguments);
        assert!(
            !titles.iter().any(|it| [PINNED, ABOVE, SNAPSHOT].contains(&it.as_str())),
            "{text}"
        );
    }
}

#[test]
fn rss_is_in_the_table_and_the_chart_unless_the_allocator_is_libc() {
    let user = User::with(SURVIVORS);
    for (allocator, is_modelled) in [("jemalloc", true), ("libc", false)] {
        let printed = user.run(&format!("--set allocator={allocator} --out out --verbose"));
        let (heading, _) = printed.split_once('─').unwrap();
        assert_eq!(heading.contains("RSS"), is_modelled, "{printed}");
        assert!(!heading.contains("needed"), "without a snapshot it is the peak RSS");
        let chart = user.read("out/charts/used_memory_over_time.svg");
        assert_eq!(chart.contains("RSS"), is_modelled);
    }
    assert!(User::with(SAVING).run("--no-charts").split_once('─').unwrap().0.contains("needed"));
}
