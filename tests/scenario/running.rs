use std::num::NonZeroUsize;
use std::sync::Mutex;

use sim::engine::Strategies;
use sim::scenario::Scenario;
use sim::study::{Results, Runner, run};

use crate::{assert_near, scenario, simple, summary, with};

fn busy() -> Scenario {
    scenario(
        r#""repeats": 2, "seed": 5, "server": { "maxkeys": 900, "maxmemory-policy": "allkeys-lru" },
        "keys": { "a": { "count": 3000, "ttl": "1s..3s", "preload": "steady" } },
        "traffic": {
          "open": { "rate": 2000, "pick": { "zipf": 0.8 }, "on_miss": "set" },
          "closed": { "op": "set", "pick": "new", "clients": 2, "round_trip": "20ms" }
        },
        "sweep": { "hz": [10, 50] }"#,
    )
}

fn run_with(scenario: &Scenario, adjust: impl Fn(Runner) -> Runner) -> Results {
    adjust(Runner::new(scenario, &Strategies::default()).unwrap()).run().unwrap()
}

#[test]
fn the_seed_changes_fastest() {
    let results = run(&busy()).unwrap();
    let seen: Vec<_> =
        results.runs.iter().map(|it| (it.number, it.point[0].as_str(), it.seed)).collect();
    assert_eq!(seen, [(1, "10", 5), (2, "10", 6), (3, "50", 5), (4, "50", 6)]);
    assert_ne!(results.runs[0].measured, results.runs[1].measured);
}

#[test]
fn threads_shards_and_the_written_scenario_change_no_result() {
    let jobs = NonZeroUsize::new;
    let whole = run_with(&busy(), |runner| runner.jobs(jobs(1)));
    assert_eq!(run_with(&busy(), |runner| runner.jobs(jobs(3))), whole);
    assert_eq!(run(&Scenario::parse("run", &busy().to_json()).unwrap()).unwrap(), whole);
    // A lone run makes its requests on a second thread.
    assert_eq!(run_with(&busy(), |runner| runner.jobs(jobs(2)).only([3])).runs, whole.runs[2..3]);
    let shard = run_with(&busy(), |runner| runner.shard(2, 2));
    assert_eq!(shard.runs, [whole.runs[1].clone(), whole.runs[3].clone()]);
}

#[test]
fn progress_rises_to_the_whole() {
    let (scenario, strategies, seen) = (busy(), Strategies::default(), Mutex::new(Vec::new()));
    let report = |done| seen.lock().unwrap().push(done);
    let runner = Runner::new(&scenario, &strategies).unwrap().jobs(NonZeroUsize::new(1));
    runner.on_progress(&report).run().unwrap();
    let seen = seen.into_inner().unwrap();
    assert!(seen.is_sorted() && seen[0] < 0.01 && seen.last() == Some(&1.0));
}

#[test]
fn notifications_of_a_quiet_server_come_a_few_at_a_time() {
    let scenario = scenario(
        r#""server": { "notify-keyspace-events": "Ex" },
        "keys": { "a": { "count": 5000, "ttl": "1s", "jitter": "5s", "preload": true } }"#,
    );
    let (strategies, sizes) = (Strategies::default(), Mutex::new(Vec::new()));
    let runner = Runner::new(&scenario, &strategies).unwrap();
    let listened = runner
        .on_notifications(&|_, events| {
            sizes.lock().unwrap().push(events.len());
            Ok(())
        })
        .run();
    let sizes = sizes.into_inner().unwrap();
    assert_eq!(sizes.iter().sum::<usize>(), 5000);
    assert!(sizes.iter().all(|&size| size < 2500));
    assert_eq!(listened, run(&scenario));
}

#[test]
fn overload_is_counted_without_making_the_requests() {
    let flood = simple(r#""count": 10"#, r#""rate": 1e11, "arrivals": "even""#);
    let summary = summary(&with(flood, &[("costs.command_ns", "100000")]));
    let (requests, unserved) =
        (summary.get("requests").unwrap(), summary.get("unserved_requests").unwrap());
    assert_near(requests, 1e12, 1e-9);
    assert_near(requests - unserved, 1e5, 0.01);
}
