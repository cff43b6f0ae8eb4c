//! Random scenarios that mix every feature. Each must end, and its figures must agree.
//!
//! `SIM_TEST_SCENARIOS=0..5000` chooses other seeds than the usual few.

mod generator;
mod rules;

use std::num::NonZeroUsize;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;
use sim::engine::Strategies;
use sim::measure::Measurements;
use sim::scenario::Scenario;
use sim::study::Runner;

/// A scenario takes well under a second, so this catches only a run that would never end.
const TIME_LIMIT: Duration = Duration::from_secs(120);

fn run(scenario: &Value, sample_every: &str, jobs: usize) -> sim::Result<Measurements> {
    let mut scenario = Scenario::parse("random", &scenario.to_string())?;
    scenario.set("sample_every", sample_every)?;
    let strategies = Strategies::default();
    let runner = Runner::new(&scenario, &strategies)?.jobs(NonZeroUsize::new(jobs));
    Ok(runner.run()?.runs.remove(0).measured)
}

fn faults_of(scenario: &Value) -> sim::Result<Vec<String>> {
    let measured = run(scenario, "70ms", 1)?;
    let mut faults = rules::broken_by(scenario, &measured);
    let other = run(scenario, "490ms", 2)?;
    faults.extend(rules::differences(&measured, &other, 7));
    Ok(faults)
}

#[test]
fn random_scenarios_end_and_their_figures_agree() {
    let seeds = std::env::var("SIM_TEST_SCENARIOS").unwrap_or("0..150".to_owned());
    let (first, end) = seeds.split_once("..").expect("give FIRST..END");
    let mut failures = Vec::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (scenario, (send, receive)) = (generator::scenario(seed), mpsc::channel());
        let copy = scenario.clone();
        std::thread::spawn(move || send.send(faults_of(&copy)));
        let faults = match receive.recv_timeout(TIME_LIMIT) {
            // Whether a sample gets enough reads shows only in its run.
            Ok(Err(refusal)) if refusal.to_string().contains("could be off by") => Vec::new(),
            Ok(Err(refusal)) if refusal.to_string().contains("depend on the server's replies") => {
                Vec::new()
            }
            Ok(faults) => faults.unwrap_or_else(|refusal| vec![refusal.to_string()]),
            Err(mpsc::RecvTimeoutError::Disconnected) => vec!["it panicked".to_owned()],
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("seed {seed} does not end: {scenario}"),
        };
        failures.extend(faults.first().map(|fault| format!("seed {seed}: {fault}\n  {scenario}")));
    }
    assert!(failures.is_empty(), "{} failed:\n{}", failures.len(), failures.join("\n"));
}
