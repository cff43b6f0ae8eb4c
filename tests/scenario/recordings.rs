//! Traces, dumps and configuration files, as parts of a scenario.

use std::path::PathBuf;

use sim::scenario::Scenario;
use sim::study::run;
use tempfile::TempDir;

use crate::common::User;
use crate::{point, scenario, summary, with};

fn file(folder: &TempDir, name: &str, content: impl AsRef<[u8]>) -> String {
    let path: PathBuf = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    path.into_os_string().into_string().unwrap()
}

/// Redis 6.2.6 with the key `user:1`, saved without a checksum.
const DUMP: &[u8] = b"REDIS0009\xfa\x09redis-ver\x056.2.6\xfa\x05ctime\x0a1700000000\
    \xfe\x00\x00\x06user:1\x01x\xff\0\0\0\0\0\0\0\0";
const CAPTURE: &str = "1700000001.000000 [0 127.0.0.1:1] \"get\" \"user:1\"\n\
                       1700000003.000000 [0 127.0.0.1:1] \"get\" \"page:1\"\n";

fn alone(overrides: &[(&str, &str)]) -> Scenario {
    with(Scenario::parse("alone", "{}").unwrap(), overrides)
}

#[test]
fn a_dump_alone_runs_for_a_day_as_the_version_that_wrote_it() {
    let folder = TempDir::new().unwrap();
    let scenario = alone(&[("dump_file", &file(&folder, "dump.rdb", DUMP))]);
    let setup = point(&scenario).setup;
    assert_eq!((setup.duration, setup.started), (Some(sim::units::DAY), 1_700_000_000_000));
    assert_eq!(setup.settings.version.to_string(), "redis-6.2");
    assert_eq!(
        point(&with(scenario, &[("version", "8.8")])).setup.settings.version.to_string(),
        "redis-8.8"
    );
}

#[test]
fn a_dump_and_a_trace_meet_key_for_key_and_run_again_from_the_written_scenario() {
    let folder = TempDir::new().unwrap();
    let (dump, trace) = (file(&folder, "dump.rdb", DUMP), file(&folder, "monitor.log", CAPTURE));
    let scenario =
        alone(&[("dump_file", &dump), ("trace_file", &trace), ("group_by", r#"["user:"]"#)]);
    let results = run(&scenario).unwrap();
    let groups = results.runs[0].measured.groups.iter();
    let hit_rates: Vec<_> =
        groups.map(|(name, row)| (name.as_str(), row.get("hit_rate"))).collect();
    assert_eq!(hit_rates, [("user:", Some(1.0)), ("other", Some(0.0))]);
    assert_eq!(run(&Scenario::parse("run", &scenario.to_json()).unwrap()), Ok(results));
}

#[test]
fn a_trace_blends_with_traffic_and_stops_at_the_duration() {
    let folder = TempDir::new().unwrap();
    let own = scenario(
        r#""keys": { "a": { "count": 1 } }, "traffic": { "t": { "rate": 1000, "arrivals": "even" } }"#,
    );
    let both = with(own, &[("trace_file", &file(&folder, "monitor.log", CAPTURE))]);
    assert_eq!(summary(&both).get("requests"), Some(10_002.0));
    assert_eq!(summary(&with(both, &[("duration", "1s")])).get("requests"), Some(1001.0));
}

#[test]
fn a_trace_that_does_not_suit_the_step_or_the_warmup_is_refused() {
    let folder = TempDir::new().unwrap();
    let trace = file(&folder, "monitor.log", CAPTURE);
    for (name, value) in [("sample_every", "100ns"), ("warmup", "1m")] {
        let error = run(&alone(&[("trace_file", &trace), (name, value)])).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn a_trace_on_the_standard_input_serves_a_whole_sweep() {
    let user = User::new();
    let arguments =
        "--trace - --set maxmemory-policy=exact-lru --sweep maxkeys=1,9 --out out --no-charts";
    user.pipes("a\nb\nc\n".repeat(4), arguments);
    assert_eq!(user.column("out/summary.csv", "keyspace_hits"), ["0", "9"]);
}

#[test]
fn later_sources_win_and_a_version_does_without_what_it_lacks() {
    let folder = TempDir::new().unwrap();
    let conf = "hz 30\nmaxmemory 1mb\nactive-expire-effort 4\nrequirepass hunter2\n";
    let mut scenario = scenario(r#""keys": { "a": {} }, "server": { "hz": 20, "maxkeys": 7 }"#);
    scenario.configure(file(&folder, "redis.conf", conf).as_ref()).unwrap();
    let scenario =
        with(scenario, &[("maxmemory", "2mb"), ("sweep", r#"{ "version": ["5.0", "7.2"] }"#)]);
    drop(folder);
    assert!(!scenario.to_json().contains("hunter2"));

    let points = Scenario::parse("run", &scenario.to_json()).unwrap().points().unwrap();
    let settings = points.iter().map(|point| &point.setup.settings);
    let seen: Vec<_> = settings
        .map(|it| (it.hz, it.maxkeys, it.maxmemory >> 20, it.active_expire_effort))
        .collect();
    assert_eq!(seen, [(30, 7, 2, 1), (30, 7, 2, 4)]);
    assert!(scenario.remarks(&points).iter().any(|it| it.starts_with("redis-5.0 has no `active-")));
}
