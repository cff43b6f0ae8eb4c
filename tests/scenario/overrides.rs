use sim::scenario::{CostFile, Quantity, Scenario};
use sim::server::Version;

use crate::{point, scenario, with};

fn swept() -> Scenario {
    scenario(
        r#""server": { "HZ": 20 }, "keys": { "a.b": { "count": 5, "ttl": "1s" } },
        "traffic": { "t": { "rate": 1 } },
        "sweep": { "server.hz": [1, 2], "version": [7.2, 8.10] }"#,
    )
}

fn labels(scenario: &Scenario) -> Vec<String> {
    scenario.points().unwrap().iter().map(|point| point.labels.join(" ")).collect()
}

fn axis(name: &str, values: &[&str]) -> [(String, Vec<String>); 1] {
    [(name.to_owned(), values.iter().map(|&value| value.to_owned()).collect())]
}

#[test]
fn the_first_swept_name_changes_slowest_and_values_stay_as_written() {
    assert_eq!(labels(&swept()), ["1 7.2", "1 8.10", "2 7.2", "2 8.10"]);
    let last = swept().points().unwrap().remove(3).setup.settings;
    assert_eq!((last.hz, last.version.to_string().as_str()), (2, "redis-8.10"));
}

#[test]
fn set_takes_a_name_out_of_the_sweep_however_it_is_spelled() {
    let scenario = with(swept(), &[("Hz", "50"), ("keys.a.b.jitter", "2s")]);
    assert_eq!(scenario.swept(), ["version"]);
    let point = point(&scenario);
    assert_eq!(point.setup.settings.hz, 50);
    assert_eq!(point.workload.groups[0].initial.jitter.0, 2_000_000_000);
}

#[test]
fn a_sweep_replaces_the_files_own_and_says_so() {
    let mut scenario = swept();
    scenario.sweep(&axis("traffic.t.pick.zipf", &["0.5", "1e0"])).unwrap();
    assert_eq!(labels(&scenario), ["0.5", "1e0"]);
    assert!(scenario.remarks([])[0].contains("own sweep of server.hz, version"));
}

#[test]
fn a_name_cannot_be_both_set_and_swept() {
    let error = with(swept(), &[("hz", "5")]).sweep(&axis("server.hz", &["1"])).unwrap_err();
    assert!(error.to_string().contains("set it or sweep it"), "{error}");
}

#[test]
fn a_variant_sets_several_names() {
    let variants =
        r#"{ "effort": { "stock": {}, "eager": { "hz": 100, "active-expire-effort": 9 } } }"#;
    let scenario = with(swept(), &[("sweep", variants)]);
    let settings = |scenario: &Scenario| -> Vec<_> {
        let points = scenario.points().unwrap();
        points
            .iter()
            .map(|it| (it.setup.settings.hz, it.setup.settings.active_expire_effort))
            .collect()
    };
    assert_eq!(labels(&scenario), ["stock", "eager"]);
    assert_eq!(settings(&scenario), [(20, 1), (100, 9)]);
    assert_eq!(settings(&with(scenario.clone(), &[("effort", "eager")])), [(100, 9)]);
    assert_eq!(settings(&with(scenario, &[("hz", "7")])), [(7, 1), (7, 9)]);
}

#[test]
fn every_name_tells_its_value_and_kind() {
    let scenario = swept();
    for (name, value, kind) in [
        ("hz", "20", Quantity::Count),
        ("maxmemory", "0", Quantity::Size),
        ("duration", "10s", Quantity::Span),
        ("keys.a.b.ttl", "1s", Quantity::Span),
        ("keys.a.b.value_size", "100", Quantity::Size),
        ("traffic.t.rate", "1", Quantity::Number),
    ] {
        assert_eq!(scenario.get(name).unwrap().as_deref(), Some(value));
        assert_eq!(scenario.quantity(name), Ok(kind), "{name}");
    }
    for name in ["expiration", "appendonly", "keys.a.b.jiter", "traffic.t.op"] {
        assert!(scenario.quantity(name).is_err(), "{name}");
    }
}

#[test]
fn a_cost_file_is_found_beside_the_scenario_and_copied_into_it() {
    let folder = tempfile::tempdir().unwrap();
    let costs = CostFile::new(Version::default(), None, [("command_ns", 11), ("free_ns", 22)]);
    std::fs::write(folder.path().join("costs.json"), costs.to_json()).unwrap();
    let text = r#"{ "duration": "1s", "keys": { "a": {} }, "costs": "costs.json" }"#;
    std::fs::write(folder.path().join("s.json"), text).unwrap();

    let loaded =
        with(Scenario::load(folder.path().join("s.json")).unwrap(), &[("costs.free_ns", "33")]);
    drop(folder);
    let again = Scenario::parse("again", &loaded.to_json()).unwrap();
    let costs = point(&again).setup.settings.costs;
    assert_eq!((costs.command_ns, costs.free_ns), (11, 33));
    assert_eq!(again.calibrated_for(), Some(Version::default()));
    assert_eq!(swept().calibrated_for(), None);
}
