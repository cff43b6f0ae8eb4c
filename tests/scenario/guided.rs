//! `guided` against `combined` on shipped scenarios that were not written for it.

use sim::measure::Measurements;
use sim::scenario::{Scenario, shipped};

use crate::with;

/// The runs of a shipped scenario under `guided`, and under `combined` at this `hz`.
fn both(name: &str, hz: &str, overrides: &[(&str, &str)]) -> [Vec<Measurements>; 2] {
    [("guided", "10"), ("combined", hz)].map(|(strategy, hz)| {
        let scenario = with(Scenario::parse(name, shipped(name).unwrap().1).unwrap(), overrides);
        let scenario = with(scenario, &[("expiration", strategy), ("hz", hz)]);
        sim::study::run(&scenario).unwrap().runs.into_iter().map(|run| run.measured).collect()
    })
}

#[track_caller]
fn assert_at_most(share: f64, metric: &str, [guided, combined]: &[Vec<Measurements>; 2]) {
    for (guided, combined) in guided.iter().zip(combined) {
        let [ours, theirs] = [guided, combined].map(|run| run.summary.get(metric).unwrap());
        assert!(ours <= share * theirs, "{metric}: {ours} against {theirs}");
    }
}

#[test]
fn it_holds_a_tenth_of_the_stale_memory_of_hz_100_for_no_more_cpu() {
    for name in ["hz_sweep", "cold_keys"] {
        let runs = both(name, "100", &[]);
        assert_at_most(0.1, "stale_bytes_mean", &runs);
        assert_at_most(1.0, "expire_cpu_pct", &runs);
    }
}

#[test]
fn it_drains_a_wave_as_fast_without_a_stall() {
    let runs = both("mass_expiry", "10", &[]);
    assert!(runs[0][0].summary.get("latency_max_ms").unwrap() <= 2.5);
    assert_at_most(1.25, "stale_bytes_mean", &runs);
    assert_at_most(1.0, "expire_cpu_pct", &runs);
}

#[test]
fn it_frees_more_memory_than_it_takes() {
    let mean = |run: &Measurements| {
        let levels = run.series.iter().map(|row| row.get("used_memory").unwrap());
        levels.sum::<f64>() / run.series.len() as f64
    };
    let written_once = both("twitter_write_once", "10", &[("version", "redis-7.2")]);
    assert_at_most(1.0, "used_memory_peak", &written_once);
    // This one peaks before any key is stale, so its peak has the coarse runs on top.
    let spread = both("twitter_spread_ttl", "10", &[]);
    assert_at_most(1.001, "used_memory_peak", &spread);
    for runs in [written_once, spread] {
        assert_at_most(1.0, "used_memory_end", &runs);
        assert!(runs[0].iter().zip(&runs[1]).all(|(ours, theirs)| mean(ours) <= mean(theirs)));
    }
}

#[test]
fn a_run_on_a_sample_of_the_keys_agrees_with_the_whole() {
    let [whole, sample] = ["1/1", "1/10"].map(|scale| {
        let [mut guided, _] = both("hz_sweep", "10", &[("scale", scale)]);
        guided.remove(0).summary
    });
    for metric in ["stale_bytes_mean", "expire_cpu_pct"] {
        crate::assert_near(sample.get(metric).unwrap(), whole.get(metric).unwrap(), 0.25);
    }
}
