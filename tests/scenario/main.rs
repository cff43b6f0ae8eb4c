//! Scenarios: what is read, what is refused, which requests are made, and how they are run.

mod bad_input;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod events;
mod faults;
mod guided;
mod overrides;
mod preload;
mod reading;
mod recordings;
mod resident;
mod running;
mod sampled_traces;
mod scale;
mod sequences;
mod shared_reading;
mod traffic;
mod what_ifs;

use sim::command::Request;
use sim::measure::Row;
use sim::scenario::{Point, Scenario};
use sim::workload::RequestSource;

/// A scenario of ten seconds with these fields.
fn scenario(fields: &str) -> Scenario {
    Scenario::parse("test", &format!(r#"{{ "duration": "10s", {fields} }}"#)).unwrap()
}

/// One with a group `a` and a stream `t`, which have these fields.
fn simple(group: &str, traffic: &str) -> Scenario {
    scenario(&format!(r#""keys": {{ "a": {{ {group} }} }}, "traffic": {{ "t": {{ {traffic} }} }}"#))
}

fn with(mut scenario: Scenario, overrides: &[(&str, &str)]) -> Scenario {
    overrides.iter().for_each(|(name, value)| scenario.set(name, value).unwrap());
    scenario
}

fn point(scenario: &Scenario) -> Point {
    scenario.points().unwrap().remove(0)
}

fn requests(scenario: &Scenario) -> Vec<Request> {
    let point = point(scenario);
    let (mut source, mut all) = (point.workload.open_loop(&point.setup), Vec::new());
    loop {
        let mut batch = Vec::new();
        source.fill(&mut batch).unwrap();
        if batch.is_empty() {
            return all;
        }
        all.append(&mut batch);
    }
}

/// The index of each request's key.
fn indexes(scenario: &Scenario) -> Vec<u64> {
    let hasher = point(scenario).setup.hasher();
    requests(scenario).iter().map(|request| hasher.index_of(request.key)).collect()
}

fn summary(scenario: &Scenario) -> Row {
    sim::study::run(scenario).unwrap().runs.remove(0).measured.summary
}

#[track_caller]
fn assert_near(value: f64, expected: f64, share: f64) {
    assert!((value - expected).abs() <= expected * share, "{value} is not near {expected}");
}
