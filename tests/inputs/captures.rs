//! The command line on real servers' captures, against what those servers reported.

use serde_json::Value;

use crate::support::*;

fn expected(name: &str) -> Value {
    let all: Value =
        serde_json::from_slice(&std::fs::read(data("expected.json")).unwrap()).unwrap();
    all[name].clone()
}

#[test]
fn a_capture_gives_the_server_s_hits_and_misses() {
    let capture = std::fs::read(data("redis-7.2.monitor.zst")).unwrap();
    let run = Run::new(&["--trace", "-", "--sweep", "hz=10,100", "--verbose"], &capture);
    for metric in ["keyspace_hits", "keyspace_misses"] {
        let reported = expected("redis-7.2.monitor.zst")[metric].as_f64().unwrap();
        assert_eq!(run.column("summary.csv", metric), [reported; 2], "{metric}");
    }
    assert_says(&run.printed, &["MONITOR capture"]);
    assert!(run.printed.contains("cart *") && !run.printed.contains("cart 2"));
}

#[test]
fn a_dump_gives_the_server_s_keys_and_memory() {
    for writer in ["redis-5.0", "redis-7.2", "redis-8.8", "valkey-9.1"] {
        let dump = data(&format!("{writer}.rdb.zst"));
        let run = Run::new(&["--dump", dump.to_str().unwrap(), "--set", "sample_every=1h"], b"");
        let reported = |name: &str| expected(&format!("{writer}.rdb"))[name].as_f64().unwrap();
        let level = |name: &str, hour: usize| run.column("timeseries.csv", name)[hour];
        for name in ["keys", "keys_with_ttl"] {
            assert_eq!(level(name, 0), reported(name), "{name} of {writer}");
        }
        let error = level("used_memory", 0) / reported("used_memory") - 1.0;
        assert!(error.abs() < 0.05, "the memory of {writer} is off by {error}");
        for hour in [1, 24] {
            let live = level("keys", hour) - level("stale_keys", hour);
            assert_eq!(live, reported(&format!("live_keys_after_{hour}h")), "{writer}");
        }
        assert_says(&run.printed, &[writer, "worst expiry wave", "biggest keys"]);
    }
}

#[test]
fn a_dump_and_a_trace_meet_key_for_key() {
    let dump = data("every-type-redis-7.4.rdb.zst");
    let arguments = ["--dump", dump.to_str().unwrap(), "--trace", "-", "--group-by", "big"];
    let run = Run::new(&arguments, b"op,key\nget,text\nget,42\nhget,bighash\nget,elsewhere\n");
    assert_eq!(run.column("groups.csv", "keyspace_hits"), [1.0, 2.0]);
    assert_eq!(run.column("groups.csv", "keyspace_misses"), [0.0, 1.0]);
}
