use sim::command::{Command, Ttl};
use sim::engine::Action;
use sim::scenario::Scenario;
use sim::units::SECOND;

use crate::{indexes, point, requests, scenario, simple, summary, with};

fn with_events(traffic: &str, events: &str) -> Scenario {
    with(simple(r#""count": 4, "ttl": "1h", "preload": true"#, traffic), &[("events", events)])
}

#[test]
fn an_event_changes_the_rate_and_the_ttl_of_later_writes() {
    let events = r#"[{ "at": "2s", "set": { "traffic.t.rate": 0.25, "keys.a.ttl": "5s" } }]"#;
    let requests = requests(&with_events(r#""op": "set", "rate": 1, "arrivals": "even""#, events));
    let seen = requests.iter().map(|request| match request.command {
        Command::Set { ttl: Ttl::In(ttl), .. } => (request.at / SECOND, ttl / 1000),
        other => panic!("{other:?}"),
    });
    assert_eq!(seen.collect::<Vec<_>>(), [(0, 3600), (1, 3600), (2, 5), (6, 5)]);
}

#[test]
fn recurring_events_build_on_each_other_in_order_of_time() {
    let events = r#"[{ "every": "4s", "set": { "hz": 100 } },
        { "at": "1s", "every": "4s", "until": "6s", "set": { "hz": 20, "maxkeys": 7 } }]"#;
    let actions = point(&with_events(r#""rate": 1"#, events)).actions;
    let seen = actions.iter().map(|(at, action)| match action {
        Action::Configure(settings) => (at / SECOND, settings.hz, settings.maxkeys),
        other => panic!("{other:?}"),
    });
    assert_eq!(seen.collect::<Vec<_>>(), [(1, 20, 7), (4, 100, 7), (5, 20, 7), (8, 100, 7)]);
}

#[test]
fn operations_count_nodes_from_one() {
    let fields = r#""nodes": 3, "replicas": 1, "keys": { "a": {} }, "events": [
        { "at": "1s", "clock": "-30s" }, { "at": "2s", "do": "BGSAVE" },
        { "at": "3s", "do": "failover", "node": 3 }, { "at": "4s", "do": "restart", "node": 1 },
        { "at": "5s", "migrate": { "slots": "10-11", "to": 2, "over": "2s" } }]"#;
    let expected = [
        Action::JumpClock(-30_000),
        Action::Snapshot(None),
        Action::Failover(Some(2)),
        Action::Restart(Some(0)),
        Action::Migrate { slots: 10..11, to: 1 },
        Action::Migrate { slots: 11..12, to: 1 },
    ];
    assert_eq!(
        point(&scenario(fields)).actions,
        (1..).map(|n| n * SECOND).zip(expected).collect::<Vec<_>>()
    );
}

#[test]
fn apply_visits_every_key_of_the_group_even_new_ones() {
    let traffic = r#""op": "set", "pick": "new", "rate": 1, "arrivals": "even", "until": "2s""#;
    let scenario = with_events(traffic, r#"[{ "at": "5s", "apply": { "op": "del", "rate": 2 } }]"#);
    assert_eq!(indexes(&scenario), [4, 5, 0, 1, 2, 3, 4, 5]);
    assert_eq!(requests(&scenario)[7].at, 7 * SECOND + SECOND / 2);
    assert_eq!(summary(&scenario).get("keys_end"), Some(0.0));
}

#[test]
fn a_periodic_scan_walks_the_database_and_keys_goes_once() {
    let events = r#"[{ "every": "4s", "apply": { "op": "scan", "batch": 3 } },
        { "at": "9s", "apply": { "op": "keys" } }]"#;
    let commands: Vec<_> =
        requests(&with_events(r#""rate": 0"#, events)).iter().map(|it| it.command).collect();
    assert_eq!(commands, [&[Command::Scan { count: 3 }; 4][..], &[Command::Keys]].concat());
}

#[test]
fn an_event_comes_before_a_request_of_the_same_instant() {
    let traffic = r#""rate": 1, "arrivals": "even""#;
    for event in [r#""clock": "+2h""#, r#""apply": { "op": "flushall" }"#] {
        let scenario = with_events(traffic, &format!(r#"[{{ "at": "3s", {event} }}]"#));
        assert_eq!(summary(&scenario).get("keyspace_hits"), Some(3.0), "{event}");
    }
}
