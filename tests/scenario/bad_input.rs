use sim::engine::Strategies;
use sim::scenario::Scenario;
use sim::study::Runner;
use sim::{Error, Result};

const BASE: &str = r#"{
  "duration": "10s",
  "keys": { "cache": { "count": 100, "ttl": "1m" } },
  "traffic": { "reads": { "keys": "cache", "rate": 10 } }
}"#;

fn refusal(scenario: Result<Scenario>) -> String {
    match scenario.and_then(|it| Runner::new(&it, &Strategies::default()).map(drop)) {
        Err(Error::Input(message)) => message,
        other => panic!("not refused: {other:?}"),
    }
}

/// Each case is some `--set` arguments, apart by ` & `, and a part of the message.
#[track_caller]
fn assert_refused(cases: &[(&str, &str)]) {
    for (overrides, expected) in cases {
        let mut assignments = overrides.split(" & ").map(|it| it.split_once('=').unwrap());
        let scenario = assignments
            .try_fold(Scenario::parse("s.json", BASE).unwrap(), |mut it, (name, value)| {
                it.set(name, value).map(|()| it)
            });
        let message = refusal(scenario);
        assert!(message.contains(expected), "{overrides}: {message}");
    }
}

#[test]
#[rustfmt::skip]
fn a_fault_in_the_file_has_its_line_column_path_and_cause() {
    for (old, new, expected) in [
        ("\"count\"", "\"cuont\"", "s.json:3:24: keys.cache.cuont: unknown field `cuont`; did you mean `count`?"),
        ("\"1m\"", "60", "s.json:3:38: keys.cache.ttl: `60` is not a span of time"),
        ("10 }", "-5 }", "s.json:4:44: traffic.reads.rate: `-5` is negative"),
        ("\"cache\", ", "\"cahce\", ", "s.json:4:27: traffic.reads.keys: unknown key group `cahce`; did you mean `cache`?"),
        ("100,", "100", "s.json:3:36: not valid JSON: expected comma"),
        ("\"ttl\": \"1m\"", "\"count\": 5", "s.json:3:38: `count` is given twice"),
        ("\"duration\": \"10s\",", "", "s.json: `duration` is missing"),
        ("{\n", "{ \"format\": 2, \"novelty\": 1,\n", "s.json:1:3: format: format 2 needs a later sim"),
        ("{\n", "{ \"server\": { \"max-memory\": 1 },\n", "s.json:1:15: server.max-memory: unknown setting `max-memory`; did you mean `maxmemory`?"),
        ("{\n", "{ \"sweep\": { \"expiration\": [\"lazy\", \"timr\"] },\n", "s.json:1:37: sweep.expiration.1: unknown"),
        ("{\n", "{ \"events\": [{ \"at\": \"1h\", \"set\": { \"hz\": \"x\" } }],\n", "s.json:1:37: events.0.set.hz: `x` is not a whole number"),
        (BASE, " // nothing\n", "s.json: the file is empty"),
        (BASE, "[]", "s.json: expected a JSON object"),
        (BASE, &"[".repeat(100_000), "nesting"),
    ] {
        let message = refusal(Scenario::parse("s.json", &BASE.replacen(old, new, 1)));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_missing_file_suggests_the_nearest_shipped_scenario() {
    assert!(refusal(Scenario::load("mass_expirey.json")).contains("did you mean `mass_expiry`?"));
    assert!(refusal(Scenario::load("nowhere/mass_expiry.json")).starts_with("cannot read"));
}

#[test]
fn a_fault_in_a_flag_names_the_flag() {
    assert_refused(&[
        ("hzz=1", "--set hzz=1: unknown name `hzz`; did you mean `hz`?"),
        ("jitter=1s", "such as `keys.cache.jitter`"),
        ("keys.cash.ttl=1s", "did you mean `cache`?"),
        ("keys.cache.ttl=0", "--set keys.cache.ttl=0: a server refuses a TTL of 0"),
        ("maxmemory-policy=allkeys-lur", "--set maxmemory-policy=allkeys-lur: unknown"),
        ("version=5.0 & active-expire-effort=2", "redis-5.0 has no `active-expire-effort`"),
        ("keys.cache.value_size=9..1", "not a range from low to high"),
        ("traffic.raeds=null", "did you mean `reads`?"),
        ("name=../up", "it names a folder"),
        ("sweep={\"seed\":[1,2]}", "--repeats"),
        ("sweep={\"hz\":[1,1]}", "listed twice"),
        ("sweep={\"hz\":[1],\"server.hz\":[2]}", "swept already"),
    ]);
}

#[test]
fn senseless_combinations_are_refused() {
    assert_refused(&[
        (r#"events=[{"at":"1s","do":"failover"}]"#, "a failover needs a replica"),
        (r#"events=[{"at":"1s","migrate":{"slots":1,"to":1}}]"#, "only a cluster has slots"),
        (r#"nodes=2 & events=[{"at":"1s","do":"restart","node":3}]"#, "numbered 1 to 2"),
        (r#"events=[{"at":"1s","set":{"version":"8.8"}}]"#, "cannot change during a run"),
        (r#"events=[{"at":"1s","set":{"keys.cache.count":5}}]"#, "cannot change during a run"),
        (r#"events=[{"at":"1s","set":{"maxmemory-policy":"best"}}]"#, "unknown"),
        (r#"events=[{"at":"1s","clock":"1h"}]"#, "say which way"),
        (r#"events=[{"at":"1s"}]"#, "nothing happens"),
        ("nodes=3 & keys.cache.db=3", "a cluster has only database 0"),
        ("keys.cache.db=16", "raise `databases`"),
        ("traffic.reads.to=replica", "there is no replica"),
        ("replicas=1 & traffic.reads.to=replica & traffic.reads.op=set", "a replica refuses `set`"),
        ("traffic.reads.op=hset", "needs keys of type hash"),
        ("traffic.reads.op=set & traffic.reads.on_miss=set", "it follows a read"),
        ("traffic.reads.clients=5", "give one or the other"),
        ("traffic.reads.from=5s & traffic.reads.until=2s", "must come after `from`"),
        ("keys.cache.count=null", "no `count` to pick from"),
        ("keys.cache.elements=5", "it needs a `type`"),
        ("keys.b={} & nodes=2 & traffic.reads.op=copy & traffic.reads.to_keys=b", "across slots"),
        ("scale=100", "is not 1/N"),
        ("scale=1/2", "keys.cache has about 100 keys, and 1/2 of them is too few"),
        ("scale=1/100 & keys.cache.count=2e5", "use 1/40"),
        ("scale=1/2 & traffic.reads.rate=null & traffic.reads.clients=1", "needs all keys"),
        ("warmup=10s", "leaves nothing"),
        ("trace.speed=2", "there is no trace"),
    ]);
}

#[test]
fn a_run_too_large_is_refused_with_the_estimate_and_the_way_round() {
    assert_refused(&[
        ("keys.cache.count=1e11 & keys.cache.preload=true", "would hold about 100G keys"),
        ("sample_every=1us", "10.0M rows, above the limit of 2.00M; raise `sample_every`"),
        ("repeats=1e6", "make 1000000 runs"),
        ("duration=3650d & traffic.reads.rate=1e5", "a run would take about"),
        (r#"events=[{"every":"1us","do":"bgsave"}]"#, "above the limit of 100000"),
    ]);
}
