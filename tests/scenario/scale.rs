use sim::command::Command;
use sim::scenario::Scenario;
use sim::study::run;

use crate::{assert_near, indexes, point, requests, simple, summary, with};

fn sampled(traffic: &str) -> Scenario {
    with(
        simple(r#""count": 50000, "ttl": "2s", "preload": "steady""#, traffic),
        &[("scale", "0.1")],
    )
}

#[test]
fn keys_and_rates_shrink_but_flushes_do_not() {
    let scenario = sampled(r#""rate": 1000, "arrivals": "even""#);
    let flushes = r#"{ "op": "flushdb", "rate": 1, "arrivals": "even" }"#;
    let events = r#"[{ "at": "5s", "set": { "traffic.t.rate": 2000 } }]"#;
    let scenario = with(scenario, &[("traffic.f", flushes), ("events", events)]);
    let again = Scenario::parse("run", &scenario.to_json()).unwrap();
    let point = point(&again);
    assert_eq!(point.workload.preloaded(&point.setup).count(), 5000);
    let (reads, others): (Vec<_>, Vec<_>) =
        requests(&again).into_iter().partition(|request| request.command == Command::GET);
    assert_eq!((reads.len(), others.len()), (500 + 1000, 10));
}

#[test]
fn a_sampled_key_has_the_popularity_of_the_ranks_that_it_stands_for() {
    let indexes = indexes(&sampled(r#""rate": 100000, "pick": { "zipf": 1 }"#));
    let harmonic = |ranks: u32| (1..=ranks).map(|rank| 1.0 / f64::from(rank)).sum::<f64>();
    let hottest = indexes.iter().filter(|&&index| index == 0).count();
    assert_near(hottest as f64, 100_000.0 * harmonic(10) / harmonic(50_000), 0.02);
    assert!(indexes.iter().all(|&index| index < 5000));
}

#[test]
fn figures_are_those_of_the_full_size() {
    let scenario = sampled(r#""rate": 20000, "pick": { "zipf": 0.7 }, "on_miss": "set""#);
    let (sample, full) = (summary(&scenario), summary(&with(scenario, &[("scale", "1")])));
    for (name, share) in [("requests", 0.03), ("hit_rate", 0.04), ("stale_bytes_mean", 0.15)] {
        assert_near(sample.get(name).unwrap(), full.get(name).unwrap(), share);
    }
    assert_eq!(sample.get("latency_max_ms"), None);
}

#[test]
fn a_sample_with_too_few_reads_for_its_hit_rate_is_refused() {
    let half_absent = |rate: u32| {
        let scenario = simple(r#""count": 50000"#, &format!(r#""rate": {rate}, "op": "get""#));
        let absent = format!(
            r#"{{ "keys": "b", "rate": {rate}, "op": {{ "get": 2, "set": 1, "del": 1 }} }}"#
        );
        let overrides = [
            ("keys.b", r#"{ "count": 2000 }"#),
            ("traffic.u", &absent),
            ("traffic.t.keys", "a"),
            ("scale", "0.1"),
        ];
        run(&with(scenario, &overrides))
    };
    assert!(half_absent(500).unwrap_err().to_string().contains("the hit rate could be off by"));
    assert!(half_absent(20_000).is_ok());
}

#[test]
fn the_peak_of_stale_memory_is_not_raised_by_the_noise_of_a_sample() {
    let writes = simple(r#""ttl": "10s""#, r#""op": "set", "pick": "new", "rate": 30000"#);
    let writes = with(writes, &[("duration", "45s"), ("warmup", "20s")]);
    let full = summary(&writes);
    for seed in ["1", "2", "3"] {
        let sample = summary(&with(writes.clone(), &[("scale", "1/20"), ("seed", seed)]));
        for name in ["stale_bytes_peak", "stale_bytes_mean"] {
            assert_near(sample.get(name).unwrap(), full.get(name).unwrap(), 0.05);
        }
    }
}

#[test]
fn a_trace_with_too_few_keys_is_refused_after_its_run() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&trace, (0..3000).map(|key| format!("k{key}\n")).collect::<String>()).unwrap();
    let overrides = [("trace_file", trace.path().to_str().unwrap()), ("scale", "1/10")];
    let error = run(&with(Scenario::parse("test", "{}").unwrap(), &overrides)).unwrap_err();
    assert!(error.to_string().contains("too few to trust"), "{error}");
}

#[test]
fn keys_named_after_time_windows_are_sampled_once() {
    let user = crate::common::User::with(
        r#"{ "duration": "20s",
             "keys": { "limits": { "count": 50000, "window": "5s", "ttl": "10s" } },
             "traffic": { "visits": { "op": "set", "rate": 10000 } } }"#,
    );
    user.run("--scale 1/10 --out out --no-charts");
    let requests: f64 = user.column("out/summary.csv", "requests")[0].parse().unwrap();
    assert!((requests / 200_000.0 - 1.0).abs() < 0.05, "{requests}");
}
