//! Sequences of commands, time windows, tiers and warm starts.

use std::collections::HashSet;

use sim::command::{Command, Framing, Ttl};
use sim::engine::StoredKey;
use sim::scenario::Scenario;

use crate::{assert_near, indexes, point, requests, simple, summary, with};

const HASHES: &str = r#""count": 50, "type": "hash", "elements": 6, "ttl": "1h""#;

fn figure(scenario: &Scenario, name: &str) -> f64 {
    summary(scenario).get(name).unwrap()
}

fn preloaded(scenario: &Scenario) -> Vec<(u64, StoredKey)> {
    let point = point(scenario);
    let indexed = |it: StoredKey| (point.setup.hasher().index_of(it.key), it);
    point.workload.preloaded(&point.setup).map(indexed).collect()
}

#[test]
fn a_sequence_goes_to_one_key_with_each_steps_options() {
    let traffic = r#""rate": 1, "arrivals": "even", "op": [
        { "op": "rpush", "elements": 2, "value_size": 7 }, "rpush", { "op": "ltrim", "elements": 50 },
        { "op": "expire", "ttl": "9s", "only_if": "nx" }, "expire"]"#;
    let sent =
        requests(&simple(r#""count": 999, "type": "list", "elements": 5, "ttl": "1m""#, traffic));
    assert_eq!(sent.len(), 50);
    for sequence in sent.chunks(5) {
        assert!(sequence.iter().all(|it| (it.key, it.at) == (sequence[0].key, sequence[0].at)));
        let commands: Vec<_> = sequence.iter().map(|it| it.command).collect();
        let [
            Command::Add(two),
            Command::Add(one),
            Command::Trim { elements: 50, .. },
            Command::Expire { ttl: Ttl::In(9000), only_if: nx },
            Command::Expire { ttl: Ttl::In(60_000), only_if: any },
        ] = commands[..]
        else {
            panic!("{commands:?}")
        };
        assert_eq!([(two.elements, two.size), (one.elements, one.size)], [(2, 7), (1, 100)]);
        assert!(nx.without_ttl && !any.without_ttl);
    }
}

#[test]
fn a_whole_collection_takes_what_a_preloaded_one_does() {
    let hashes = &HASHES.replace("50", "2000");
    let memory = |group: &str, traffic: &str| {
        let run = sim::study::run(&simple(group, traffic)).unwrap().runs.remove(0).measured;
        run.series.last().unwrap().get("used_memory").unwrap()
    };
    let whole = memory(&format!(r#"{hashes}, "preload": true"#), r#""rate": 5000"#);
    for traffic in [
        r#""op": [{ "op": "hset", "elements": "all" }, "expire"]"#,
        r#""op": "hgetall", "on_miss": ["hset", "expire"]"#,
        r#""on_miss": ["hset", "expire"], "on_hit": [{ "op": "hset", "new": false }, "expire"]"#,
    ] {
        assert_near(memory(hashes, &format!(r#""rate": 5000, {traffic}"#)), whole, 0.03);
    }
    // 50,000 fields of over 100 bytes.
    assert!(memory(hashes, r#""rate": 5000, "op": ["hset", "expire"]"#) > whole + 4_500_000.0);
}

#[test]
fn only_the_commands_for_the_outcome_of_a_read_are_sent() {
    let traffic = r#""rate": 100, "arrivals": "even", "pick": "sequential", "op": "hgetall",
        "on_miss": ["hset", "expire"], "on_hit": "expire""#;
    let row = summary(&simple(HASHES, traffic));
    assert_eq!(row.get("keyspace_misses"), Some(50.0));
    assert_eq!(row.get("requests"), Some(1000.0 + 2.0 * 50.0 + 950.0));
}

#[test]
fn follow_ups_come_after_all_keys_of_a_command() {
    let traffic =
        r#""rate": 0.1, "arrivals": "even", "op": "mget", "batch": 2, "on_miss": "setex""#;
    let sent = requests(&simple(r#""count": 9, "ttl": "1s""#, traffic));
    let framings: Vec<_> = sent.iter().map(|it| it.framing).collect();
    use Framing::*;
    assert_eq!(framings, [Pipelined, SameCommand, IfAbsent, IfAbsent]);
    assert_eq!([sent[0].key, sent[1].key], [sent[2].key, sent[3].key]);
}

#[test]
fn each_window_has_keys_of_its_own() {
    let group = r#""count": 3, "window": "2s", "preload": { "count": 7 }"#;
    let scenario = simple(group, r#""rate": 100, "op": "set""#);
    let mut all: HashSet<_> = indexes(&scenario).into_iter().collect();
    assert_eq!(all.len(), 5 * 3);
    all.extend(preloaded(&scenario).iter().map(|it| it.0));
    assert_eq!(all.len(), 5 * 3 + 7);
}

#[test]
fn tiers_get_their_shares_at_any_scale() {
    let traffic = r#""rate": 20000, "pick": { "tiers": { "1..1000": 3, "1001..100000": 1 } }"#;
    for scale in [1, 10] {
        let scenario =
            with(simple(r#""count": 1e5"#, traffic), &[("scale", &format!("1/{scale}"))]);
        let picked = indexes(&scenario);
        let hot = picked.iter().filter(|&&index| index < 1000 / scale).count();
        assert_near(hot as f64 / picked.len() as f64, 0.75, 0.02);
        assert!(picked.iter().all(|&index| index < 100_000 / scale));
    }
}

#[test]
fn recent_counts_its_places_from_the_newest_key() {
    let traffic = r#""rate": 1000, "pick": { "recent": { "1": 3, "91..100": 1 } }"#;
    let picked = indexes(&simple(r#""count": 100"#, traffic));
    assert!(picked.iter().all(|&index| index == 99 || index < 10));
    assert_near(picked.iter().filter(|&&index| index == 99).count() as f64, 7500.0, 0.04);
}

#[test]
fn a_warm_start_hits_as_often_as_a_cache_that_has_run_for_long() {
    let traffic = r#""rate": 20000, "pick": { "zipf": 0.9 }, "on_miss": "set""#;
    let limit = [("maxkeys", "50000"), ("maxmemory-policy", "allkeys-lru")];
    let cache = |group| with(simple(group, traffic), &limit);
    let settled = with(cache(r#""count": 1e6"#), &[("duration", "30s"), ("warmup", "20s")]);
    let settled = figure(&settled, "hit_rate");
    let warm = with(cache(r#""count": 1e6, "preload": { "count": 50000 }"#), &[("duration", "3s")]);
    assert_near(figure(&warm, "hit_rate"), settled, 0.02);
    for (scale, keys) in [("1", 50_000), ("1/10", 5000)] {
        let held = preloaded(&with(warm.clone(), &[("scale", scale)]));
        assert_eq!(held.iter().map(|it| it.0).collect::<HashSet<_>>().len(), keys);
        let idle = |keys: &[(u64, StoredKey)]| keys.iter().map(|it| it.1.idle_seconds).sum::<u32>();
        assert!(idle(&held[..10]) == 0 && idle(&held[keys - 10..]) > 0);
    }
}

#[test]
fn the_newest_keys_have_the_most_time_left() {
    let group = r#""count": 100, "ttl": "14d", "preload": { "ttl_left": "1s..101s" }"#;
    let scenario = simple(group, r#""rate": 1, "op": "set", "pick": "new""#);
    let started = point(&scenario).setup.started;
    for (index, key) in preloaded(&scenario) {
        assert_near(
            (key.deadline.unwrap() - started) as f64,
            1500.0 + 1000.0 * index as f64,
            0.001,
        );
        assert_eq!(u64::from(key.idle_seconds), 100 - index);
    }
}

#[test]
fn what_makes_no_sense_is_refused() {
    for (group, traffic, cause) in [
        ("", r#""op": []"#, "the list is empty"),
        ("", r#""op": ["get", "expirr"]"#, "command 2"),
        ("", r#""op": ["get", "ping"]"#, "a stream of its own"),
        ("", r#""op": ["set", "expire"]"#, "needs a `ttl`"),
        ("", r#""on_miss": ["hset"]"#, "of type hash"),
        ("", r#""op": [{ "op": "get", "ttl": "1s" }]"#, "gives no TTL"),
        ("", r#""op": [{ "op": "set", "elements": 3 }]"#, "needs a key group with a `type`"),
        ("", r#""op": "set", "on_hit": "del""#, "it follows a read"),
        ("", r#""on_miss": "set", "on_hit": "del""#, "cannot be told from a miss"),
        ("", r#""on_miss": "setnx", "backend_delay": "1s""#, "at once"),
        ("", r#""pick": { "tiers": { "0..5": 1 } }"#, "from 1 to"),
        ("", r#""pick": { "tiers": "1..11" }"#, "which is 10"),
        (r#", "window": "1s""#, r#""pick": "new""#, "pick among"),
        (r#", "window": 0"#, r#""op": "get""#, "at least 1ms"),
        (r#", "preload": { "count": 11 }"#, r#""op": "get""#, "above the group's"),
    ] {
        let text = format!(
            r#"{{ "duration": "1s", "keys": {{ "a": {{ "count": 10 {group} }} }},
            "traffic": {{ "t": {{ "rate": 1, {traffic} }} }} }}"#
        );
        let error = Scenario::parse("test", &text).and_then(|it| it.points()).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_group_may_be_named_after_its_pattern() {
    let text = r#"{ "duration": "1s", "keys": { "img/*.v2:*": { "count": 5, "preload": true } } }"#;
    let scenario = with(Scenario::parse("test", text).unwrap(), &[("keys.img/*.v2:*.count", "8")]);
    assert_eq!(preloaded(&scenario).len(), 8);
}
