use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use sim::engine::Strategies;
use sim::scenario::{SHIPPED, STARTER, Scenario, schema};
use sim::study::Runner;

use crate::{point, requests, simple, with};

const CLEAN: &str = r#"{"duration": "90s", "keys": {"会话": {"count": 1000000}},
"server": {"maxmemory": "512mb", "maxmemory-policy": "allkeys-lru"}}"#;

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let typed = "// mine\r\n{\"duration\": \"1M30S\", /* many */ keys: {'会话': {\"count\": 1e6,},},\r\n\
                 \"server\": {\"MaxMemory\": \"512MB\", \"maxmemory-policy\": \"ALLKEYS-LRU\"},}";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect()
    };
    let with_bom = format!("\u{feff}{CLEAN}").into_bytes();
    let expected = point(&Scenario::parse("clean", CLEAN).unwrap());
    for bytes in [typed.into(), with_bom, utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let read = point(&Scenario::load(&file).unwrap());
        assert_eq!(read.workload, expected.workload);
        assert_eq!(read.setup.settings, expected.setup.settings);
    }
}

fn built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
    SHIPPED.iter().copied().chain([("starter", STARTER)])
}

#[test]
fn built_in_scenarios_are_valid_and_survive_being_written_out() {
    for (name, text) in built_in() {
        let scenario = Scenario::parse(name, text).unwrap();
        let strategies = Strategies::default();
        let runner = Runner::new(&scenario, &strategies).unwrap();
        let mut remarks = scenario.remarks(runner.points());
        remarks.retain(|remark| !remark.starts_with("one key in"));
        assert_eq!(remarks, [""; 0], "{name}");

        let again = Scenario::parse("run", &scenario.to_json()).unwrap();
        assert_eq!((again.name(), again.to_json()), (name, scenario.to_json()));
        for (first, second) in runner.points().iter().zip(again.points().unwrap()) {
            assert_eq!((&first.labels, &first.actions), (&second.labels, &second.actions));
            assert_eq!(first.workload, second.workload);
        }
    }
}

#[test]
fn every_file_in_the_folder_is_shipped() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    for name in names.filter(|name| name.ends_with(".json")) {
        assert_eq!(format!("{}.json", Scenario::load(&name).unwrap().name()), name);
    }
}

#[test]
fn a_null_in_an_event_is_written_out() {
    let scenario = simple(r#""count": 1, "ttl": "1s""#, r#""op": "set", "rate": 9"#);
    let scenario =
        with(scenario, &[("events", r#"[{ "at": "5s", "set": { "keys.a.ttl": null } }]"#)]);
    assert_eq!(
        requests(&Scenario::parse("run", &scenario.to_json()).unwrap()),
        requests(&scenario)
    );
}

#[test]
fn the_schema_and_the_manual_describe_every_field() {
    let schema = schema();
    let manual = include_str!("../../docs/scenarios.md");
    let types = schema["definitions"].as_object().unwrap().iter();
    let types =
        types.filter(|(name, _)| *name != "TraceOptions").map(|(_, it)| it).chain([&schema]);
    let fields: Vec<_> = types.filter_map(|it| it["properties"].as_object()).flatten().collect();
    assert!(fields.len() > 80);
    for (name, field) in fields {
        assert!(field["description"].is_string(), "{name}");
        assert!(
            [format!("`{name}`"), format!("\"{name}\"")].iter().any(|it| manual.contains(it)),
            "{name}"
        );
    }
}

/// The JSON pointer of every value in `json`.
fn pointers(json: &Value, own: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match json {
        Value::Object(members) => members.iter().map(|(name, it)| (name.clone(), it)).collect(),
        Value::Array(items) => (0..).zip(items).map(|(n, it)| (format!("{n}"), it)).collect(),
        _ => Vec::new(),
    };
    let below = children.iter().flat_map(|(name, child)| pointers(child, format!("{own}/{name}")));
    below.chain([own.clone()]).collect()
}

const ODD_VALUES: &[&str] = &[
    "0",
    "1",
    "-1",
    "0.5",
    "1e18",
    "1e308",
    "18446744073709551615",
    "null",
    "true",
    "[]",
    "{}",
    "[[]]",
    r#""""#,
    r#""1ns""#,
    r#""100y""#,
    r#""none""#,
    r#""keep""#,
    r#""0..1e18""#,
    r#""é""#,
    r#"{"1": 0}"#,
    r#"{"zipf": 0}"#,
    r#""new""#,
];

proptest! {
    #![proptest_config(Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn an_odd_value_anywhere_is_refused_or_makes_requests(
        (name, text) in prop::sample::select(built_in().collect::<Vec<_>>()),
        place: prop::sample::Index,
        odd in prop::sample::select(ODD_VALUES),
    ) {
        use sim::workload::RequestSource;
        let mut json: Value = serde_json::from_str(&Scenario::parse(name, text)?.to_json())?;
        let pointer = place.get(&pointers(&json, String::new())).clone();
        *json.pointer_mut(&pointer).unwrap() = serde_json::from_str(odd)?;
        match Scenario::parse(name, &json.to_string()).and_then(|it| it.points()) {
            Err(error) => prop_assert!(error.to_string().contains(name) || pointer.contains("co")),
            Ok(points) => {
                let (point, mut batch) = (&points[0], Vec::new());
                point.workload.preloaded(&point.setup).take(10).for_each(drop);
                point.workload.open_loop(&point.setup).fill(&mut batch)?;
                prop_assert!(batch.is_sorted_by_key(|request| request.at));
            }
        }
    }

    #[test]
    fn damaged_text_gives_an_error_that_names_the_file(
        cut in 0..STARTER.len(),
        length in 0..40_usize,
        junk in r#"[{}\[\]",:/*\\0-9a-zé\n ]{0,4}"#,
    ) {
        let text = format!("{}{junk}{}", &STARTER[..cut], STARTER.get(cut + length..).unwrap_or(""));
        if let Err(error) = Scenario::parse("mine.json", &text).and_then(|it| it.points()) {
            prop_assert!(error.to_string().starts_with("mine.json"), "{}", error);
        }
    }
}
