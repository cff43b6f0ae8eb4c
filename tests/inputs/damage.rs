//! Each reader is given damaged input. It may refuse it, but not panic or make impossible requests.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use sim::infer::{ServerFiles, infer};
use sim::scenario::config::Config;

use crate::dumps::{every_type, load};
use crate::support::*;

/// Text that is likelier than random bytes to get deep into a reader.
const SPLINTERS: [&[u8]; 12] =
    [b"", b"\n", b"\r", b"\"", b"\\", b",", b" ", b"-", b".", b"\xff\xff", b"e99", b"999999999999"];

/// `whole` with a few stretches replaced, and perhaps cut short.
fn damaged(whole: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let splinter = prop::sample::select(&SPLINTERS[..]).prop_map(<[u8]>::to_vec);
    let patch = prop_oneof![splinter, prop::collection::vec(any::<u8>(), 1..4)];
    let edits = prop::collection::vec((any::<Index>(), 0..4usize, patch), 1..4);
    (edits, prop::option::weighted(0.2, any::<Index>())).prop_map(move |(edits, cut)| {
        let mut bytes = whole.clone();
        for (place, length, patch) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), patch);
        }
        bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        bytes
    })
}

fn traces() -> impl Strategy<Value = Vec<u8>> {
    let texts = [
        "time,op,key,size,ttl,db\n1.5,set,\"a,b\",20,60,1\n2,get,a,,,0\n2,expire,a,,5,0\n",
        "time;key\n2024-05-01 12:00:00;a\n2024-05-01T12:00:01+01:00;b\n",
        "0,u:1,9,0,4,get,0\n0,u,1,9,180,4,add,3600\n",
        "op_time,key,key_size,op,op_count,size\n6,0a,40,GET,3,0\n7,0a,40,SET,1,9\n",
        crate::numeric::LIS,
        crate::numeric::TIME_ID_SIZE,
    ];
    let others = [
        unpacked("redis-7.2.monitor.zst")[..1500].to_vec(),
        crate::traces::records(&[(1, 2, 3); 4]),
        crate::lcs::lcs(3, 200, &[(1, 2, 3, 3, 60); 200]),
    ];
    prop::strategy::Union::new(texts.map(Vec::from).into_iter().chain(others).map(damaged))
}

pub fn settings(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(settings(1500))]

    #[test]
    fn a_damaged_trace_is_refused_or_in_order(trace in traces()) {
        if let Ok((requests, _)) = read(trace) {
            prop_assert!(!requests.is_empty() && requests.is_sorted_by_key(|request| request.at));
            prop_assert!(requests.iter().all(|request| request.db < 16));
        }
    }

    #[test]
    fn a_damaged_dump_is_refused(dump in damaged(every_type("redis-8.8"))) {
        let whole = every_type("redis-8.8");
        prop_assert!(dump.starts_with(&whole) || load(&dump, &keying()).is_err());
    }

    #[test]
    fn a_damaged_config_keeps_its_secret(text in damaged(crate::config::CONF.into())) {
        let outcome = format!("{:?}", Config::read(saved(text).path()));
        prop_assert!(!outcome.contains("hunter2"), "{outcome}");
    }
}

proptest! {
    #![proptest_config(settings(100))]

    #[test]
    fn whatever_a_scenario_is_made_from_it_is_valid(
        source in prop_oneof![traces(), damaged(std::fs::read(data("valkey-9.1.info")).unwrap())],
    ) {
        let file = saved(source);
        let replay = |files: &ServerFiles| {
            let fields = serde_json::json!({ "trace_file": files.trace, "dump_file": files.dump });
            sim::scenario::Scenario::parse("damaged", &fields.to_string())
        };
        let mut files = ServerFiles::default();
        if let Ok(text) = files.add(file.path()).and_then(|()| infer(&files, replay)) {
            let points = sim::scenario::Scenario::load(saved(&text).path()).and_then(|it| it.points());
            prop_assert!(points.is_ok(), "{:?} in {text}", points.err());
        }
    }
}
