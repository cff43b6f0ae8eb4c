use std::collections::HashMap;

use sim::command::{Command, Framing, OnHit, Presence, Request, Ttl};
use sim::engine::Setup;
use sim::units::{MILLISECOND, SECOND};
use sim::workload::spec::{Op, Verb};

use crate::{assert_near, indexes, requests, scenario, simple, summary, with};

fn count_in(requests: &[Request], seconds: std::ops::Range<u64>) -> f64 {
    requests.iter().filter(|request| seconds.contains(&(request.at / SECOND))).count() as f64
}

fn written(request: &Request) -> (u32, Ttl) {
    let Command::Set { value, ttl, .. } = request.command else { panic!("{request:?}") };
    (value.size, ttl)
}

#[test]
fn even_arrivals_fill_their_span_exactly() {
    let traffic = r#""rate": 4, "arrivals": "even", "from": "2s", "until": "3s""#;
    let times: Vec<_> =
        requests(&simple(r#""count": 1"#, traffic)).iter().map(|it| it.at).collect();
    assert_eq!(times, [2000, 2250, 2500, 2750].map(|millis| millis * MILLISECOND));
}

#[test]
fn poisson_gaps_are_exponential() {
    let requests = requests(&simple(r#""count": 1"#, r#""rate": 20000"#));
    assert_near(requests.len() as f64, 200_000.0, 0.01);
    let long = requests.windows(2).filter(|pair| pair[1].at - pair[0].at > 100_000).count();
    assert_near(long as f64, 200_000.0 * (-2.0_f64).exp(), 0.02);
}

#[test]
fn sequential_wraps_and_new_keys_follow_the_count() {
    let picks = |pick: &str| {
        indexes(&simple(
            r#""count": 3"#,
            &format!(r#""rate": 0.5, "arrivals": "even", "pick": {pick}"#),
        ))
    };
    assert_eq!(picks(r#""sequential""#), [0, 1, 2, 0, 1]);
    assert_eq!(picks(r#""new""#), [3, 4, 5, 6, 7]);
    assert_eq!(picks(r#"{ "recent": 1 }"#), [2; 5]);
}

#[test]
fn streams_share_new_keys_and_recent_follows_them() {
    let stream = |pick| format!(r#"{{ "rate": 0.2, "arrivals": "even", "pick": {pick} }}"#);
    let (new, last) = (stream(r#""new""#), stream(r#"{ "recent": 1 }"#));
    let fields =
        format!(r#""keys": {{ "a": {{}} }}, "traffic": {{ "x": {new}, "y": {new}, "z": {last} }}"#);
    assert_eq!(indexes(&scenario(&fields)), [0, 1, 1, 2, 3, 3]);
}

#[test]
fn drift_moves_the_hottest_key() {
    let traffic = r#""rate": 0.4, "arrivals": "even", "pick": { "zipf": 20 }, "drift": 2"#;
    assert_eq!(indexes(&simple(r#""count": 100"#, traffic)), [0, 95, 90, 85]);
}

#[test]
fn many_streams_merge_in_order_and_lose_nothing() {
    let stream = |n| format!(r#""t{n}": {{ "rate": {n}, "arrivals": "even" }}"#);
    let streams: Vec<_> = (1..=100).map(stream).collect();
    let fields =
        format!(r#""keys": {{ "a": {{ "count": 9 }} }}, "traffic": {{ {} }}"#, streams.join(","));
    let requests = requests(&scenario(&fields));
    assert_eq!(requests.len(), 5050 * 10);
    assert!(requests.is_sorted_by_key(|request| request.at));
}

#[test]
fn settings_and_other_streams_leave_a_streams_draws_alone() {
    let group = r#""count": 1000, "ttl": "1s", "jitter": "1s""#;
    let base = simple(group, r#""rate": 300, "pick": { "zipf": 1 }, "on_miss": "set""#);
    let settings = [("hz", "100"), ("version", "valkey-9.1"), ("expiration", "lazy")];
    assert_eq!(requests(&with(base.clone(), &settings)), requests(&base));
    assert_eq!(indexes(&with(base.clone(), &[("keys.a.jitter", "0")])), indexes(&base));
    assert_ne!(indexes(&with(base.clone(), &[("seed", "2")])), indexes(&base));

    let mut beside_another =
        requests(&with(base.clone(), &[("traffic.s", r#"{ "op": "del", "rate": 50 }"#)]));
    beside_another.retain(|request| request.command != Command::Del);
    assert_eq!(beside_another, requests(&base));
}

#[test]
fn mixes_ranges_and_weights_come_in_proportion() {
    let group = r#""count": 10, "value_size": "100..199", "ttl": { "1s": 3, "none": 1 }"#;
    let requests = requests(&simple(group, r#""rate": 10000, "op": { "get": 1, "set": 4 }"#));
    let writes: Vec<_> =
        requests.iter().filter(|it| it.command != Command::GET).map(written).collect();
    assert_near(writes.len() as f64, 80_000.0, 0.02);
    assert_near(
        writes.iter().filter(|(_, ttl)| *ttl == Ttl::In(1000)).count() as f64,
        60_000.0,
        0.02,
    );
    assert_near(writes.iter().filter(|(size, _)| *size < 125).count() as f64, 20_000.0, 0.03);
    let sizes = || writes.iter().map(|(size, _)| *size);
    assert_eq!((sizes().min(), sizes().max()), (Some(100), Some(199)));
}

#[test]
fn per_key_draws_once_for_each_key() {
    let group = r#""count": 50, "value_size": "1..1mb", "ttl": "1s..1h", "per_key": true"#;
    let mut first = HashMap::new();
    for request in requests(&simple(group, r#""rate": 200, "op": "set""#)) {
        assert_eq!(*first.entry(request.key.hash).or_insert(written(&request)), written(&request));
    }
    let mut sizes: Vec<_> = first.values().map(|(size, _)| size).collect();
    sizes.sort_unstable();
    sizes.dedup();
    assert_eq!(sizes.len(), 50);
}

#[test]
fn deadlines_align_to_a_time_of_day_or_a_minute_of_the_hour() {
    let minutes_after_midnight = |overrides| {
        let base = simple(r#""count": 1, "expire_at": "02:00""#, r#""rate": 1, "op": "set""#);
        let Ttl::At(deadline) = written(&requests(&with(base, overrides))[0]).1 else { panic!() };
        (deadline - Setup::MIDNIGHT) / 60_000
    };
    assert_eq!(minutes_after_midnight(&[]), 120);
    assert_eq!(minutes_after_midnight(&[("start_at", "03:00")]), 26 * 60);
    assert_eq!(minutes_after_midnight(&[("keys.a.expire_at", "*:15"), ("keys.a.ttl", "20m")]), 75);
}

#[test]
fn a_cycle_swings_around_the_rate() {
    let traffic = r#""rate": 1, "arrivals": "even", "cycle": { "swing": 0.5, "peak_at": "06:00" }"#;
    let requests = requests(&with(simple(r#""count": 1"#, traffic), &[("duration", "1d")]));
    assert_near(requests.len() as f64, 86_400.0, 0.001);
    assert_near(count_in(&requests, 21_300..21_900), 900.0, 0.01);
    assert_near(count_in(&requests, 64_500..65_100), 300.0, 0.01);
}

#[test]
fn bursts_multiply_the_rate() {
    let traffic =
        r#""rate": 10, "arrivals": "even", "bursts": { "every": "4s", "for": "1s", "factor": 5 }"#;
    let requests = requests(&simple(r#""count": 1"#, traffic));
    let per_second: Vec<_> =
        (0..10).map(|second| count_in(&requests, second..second + 1)).collect();
    assert_eq!(per_second, [10.0, 10.0, 10.0, 10.0, 50.0, 10.0, 10.0, 10.0, 50.0, 10.0]);
}

#[test]
fn mget_is_one_command_on_several_keys() {
    let scenario = simple(
        r#""count": 9, "preload": true"#,
        r#""op": "mget", "batch": 3, "rate": 1, "arrivals": "even""#,
    );
    let framings: Vec<_> = requests(&scenario)[..4].iter().map(|request| request.framing).collect();
    assert_eq!(
        framings,
        [Framing::Pipelined, Framing::SameCommand, Framing::SameCommand, Framing::Pipelined]
    );
    let summary = summary(&scenario);
    assert_eq!((summary.get("requests"), summary.get("keyspace_hits")), (Some(10.0), Some(30.0)));
}

#[test]
fn a_read_carries_what_follows_it() {
    let traffic = r#""rate": 1, "on_miss": "set", "backend_delay": "2ms", "refresh_ahead": "3s""#;
    let Command::Get(read) = requests(&simple(r#""count": 1, "ttl": "9s""#, traffic))[0].command
    else {
        panic!()
    };
    assert_eq!((read.refill, read.ttl, read.on_hit), (true, Ttl::In(9000), OnHit::RefreshAhead));
    assert_eq!((read.backend_delay_us, read.refresh_within_ms), (2000, 3000));
}

#[test]
fn a_sliding_ttl_keeps_a_key_that_is_read() {
    let base = simple(
        r#""count": 1, "ttl": "2500ms", "preload": true"#,
        r#""rate": 1, "arrivals": "even""#,
    );
    assert_eq!(summary(&base).get("keyspace_hits"), Some(3.0));
    assert_eq!(
        summary(&with(base, &[("traffic.t.sliding_ttl", "true")])).get("keyspace_hits"),
        Some(10.0)
    );
}

#[test]
fn a_lock_is_renewed_and_released_only_by_its_holder() {
    let traffic = r#""op": "lock", "rate": 0.5, "arrivals": "even", "until": "5s",
        "lock": { "hold": "3500ms", "renew_every": "1500ms" }"#;
    let steps = |overrides| -> Vec<(u64, &str)> {
        let name = |command| match command {
            Command::Set { only_if: Presence::Absent, .. } => "take",
            Command::Expire { .. } => "renew",
            Command::Del => "release",
            other => panic!("{other:?}"),
        };
        let scenario = with(simple(r#""count": 1, "ttl": "2s""#, traffic), overrides);
        requests(&scenario).iter().map(|it| (it.at / MILLISECOND, name(it.command))).collect()
    };
    let first_holder = [(0, "take"), (1500, "renew"), (2000, "take"), (3000, "renew")];
    let second =
        [(3500, "release"), (4000, "take"), (5500, "renew"), (7000, "renew"), (7500, "release")];
    assert_eq!(steps(&[]), [&first_holder[..], &second].concat());
    // The dead holder's lock lasts until 5 s, so the attempt at 4 s fails.
    assert_eq!(
        steps(&[("traffic.t.lock.abandon", "1")]),
        [&first_holder[..], &[(4000, "take")]].concat()
    );
    assert_eq!(steps(&[("keys.a.ttl", "1s")]), [(0, "take"), (2000, "take"), (4000, "take")]);
}

#[test]
fn closed_loop_clients_wait_for_their_replies() {
    let costs =
        [("duration", "1s"), ("costs.round_trip_ns", "10000"), ("costs.command_ns", "2000")];
    let served =
        |traffic| summary(&with(simple(r#""count": 9"#, traffic), &costs)).get("requests").unwrap();
    assert_near(served(r#""clients": 1, "round_trip": "88us""#), 1e6 / 100.0, 0.01);
    assert_near(served(r#""clients": 1, "round_trip": "80us", "pipeline": 5"#), 5e6 / 100.0, 0.01);
    assert_near(served(r#""clients": 50, "round_trip": "88us""#), 1e6 / 12.0, 0.01);
}

#[test]
fn hash_tags_share_slots() {
    let scenario =
        with(simple(r#""count": 999, "hash_tags": 2"#, r#""rate": 50"#), &[("nodes", "3")]);
    let mut slots: Vec<_> = requests(&scenario).iter().map(|request| request.key.slot()).collect();
    slots.sort_unstable();
    slots.dedup();
    // CLUSTER KEYSLOT of "{1}" and "{0}".
    assert_eq!(slots, [9842, 13907]);
}

#[test]
fn every_command_can_be_sent() {
    for op in Op::all() {
        let kind = op.needs.map_or("string", |kind| kind.word());
        let elements = if op.needs.is_some_and(|kind| kind.is_collection()) { "5" } else { "null" };
        let own = match op.verb {
            Verb::Rename | Verb::RenameNx | Verb::Copy => r#""to_keys": "b""#,
            Verb::Move => r#""to_db": 1"#,
            Verb::Lock => r#""lock": { "hold": "1h" }"#,
            _ => "",
        };
        let fields = format!(
            r#""keys": {{ "a": {{ "count": 9, "ttl": "1h", "preload": true, "type": "{kind}",
                "elements": {elements} }}, "b": {{}} }},
            "traffic": {{ "t": {{ "keys": "a", "op": "{}", "rate": 2, "arrivals": "even", {own} }} }}"#,
            op.name
        );
        assert_eq!(summary(&scenario(&fields)).get("requests"), Some(20.0), "{}", op.name);
    }
}
