//! What all formats share, and the two that are no tables.

use std::io::Write;

use serde_json::json;
use sim::command::{Command, Framing, Read, Request, Ttl, Value};
use sim::units::{MICROSECOND, MILLISECOND, SECOND};
use sim::workload::Input;
use sim::workload::trace::{TraceOptions, TraceReader};

use crate::support::*;

const CAPTURE: &str = r#"OK
1700000000.000120 [0 10.0.0.5:50112] "SET" "user:1" "a \"b\"\n\xc3\xa9" "EX" "60"
1700000000.000480 [3 unix:/run/my [cache].sock] "get" "user:1"
1700000000.001000 [0 [2001:db8::5]:50112] "EVAL" "..." "0"
1700000002.001002 [0 lua] "pexpireat" "lock\x3a9" "1700000005001"
"#;

fn arrivals(requests: &[Request]) -> Vec<u64> {
    requests.iter().map(|request| request.at).collect()
}

pub fn records(rows: &[(u32, u64, u32)]) -> Vec<u8> {
    let record = |&(time, id, size): &(u32, u64, u32)| {
        [&time.to_le_bytes()[..], &id.to_le_bytes(), &size.to_le_bytes(), &[0xff; 8]].concat()
    };
    rows.iter().flat_map(record).collect()
}

fn ttl_of(request: &Request) -> Ttl {
    match request.command {
        Command::Set { ttl, .. } | Command::Expire { ttl, .. } | Command::Get(Read { ttl, .. }) => {
            ttl
        }
        other => panic!("{other:?} has no TTL"),
    }
}

#[test]
fn a_capture_keeps_its_times_databases_and_sizes() {
    let (read, description) = read(CAPTURE).unwrap();
    assert_eq!(arrivals(&read), [120, 480, 1000, 2_001_002].map(|micros| micros * MICROSECOND));
    let Command::Set { value, ttl, .. } = read[0].command else { panic!("{read:?}") };
    assert_eq!((value, ttl), (Value::text(8), Ttl::In(60_000)));
    assert_eq!((read[1].key, read[1].db), (key("user:1"), 3));
    assert_eq!((read[3].key, read[3].framing), (key("lock:9"), Framing::SameCommand));
    assert_eq!(ttl_of(&read[3]), Ttl::At(1_700_000_005_001));
    assert_says(description, &["MONITOR capture, 4 rows over 2.00 s", "GET 25.0%"]);
}

#[test]
fn a_capture_reads_alike_however_it_was_saved() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CAPTURE.as_bytes()).unwrap();
    let frame = |part: &[u8]| zstd::encode_all(part, 1).unwrap();
    let (start, end) = CAPTURE.as_bytes().split_at(100);
    let on_the_wire: String = CAPTURE.lines().map(|line| format!("+{line}\r\n")).collect();
    for copy in [
        gzip.finish().unwrap(),
        [frame(start), frame(end)].concat(),
        utf16(&CAPTURE.replace('\n', "\r\n")),
        on_the_wire.into_bytes(),
        format!("\u{feff}127.0.0.1:6379> monitor\n{CAPTURE}\n^C\n").into_bytes(),
    ] {
        assert_eq!(requests(copy), requests(CAPTURE));
    }
}

#[test]
fn a_capture_that_is_cut_runs_up_to_the_cut() {
    let (read, description) = read(&CAPTURE[..CAPTURE.len() - 5]).unwrap();
    assert_eq!(read, requests(CAPTURE)[..3]);
    assert_says(description, &["cut off in line 5"]);
}

#[test]
fn a_malformed_line_is_named_but_not_shown() {
    let error = read(CAPTURE.replace("\"get\" \"user:1\"", "\"get\" secret")).unwrap_err();
    assert_says(&error, &["line 3", "double quotes"]);
    assert!(!error.to_string().contains("secret"));
    assert_says(read(CAPTURE.replace("[3 ", "[16 ")).unwrap_err(), &["line 3", "`databases`"]);
}

#[test]
fn commands_that_are_not_modelled_are_named() {
    let capture = format!("{CAPTURE}1700000003.000000 [0 lua] \"json.set\" \"a\" \"b\"\n");
    assert_says(read(capture).unwrap().1, &["incomplete replay", "JSON.SET (1)"]);
}

#[test]
fn a_replay_is_incomplete_above_a_thousandth_of_its_writes_or_bytes() {
    let described = |writes: usize, last: &str| {
        let line = |command: &str| format!("1700000003.000000 [0 client] {command}\n");
        let capture = line(r#""SET" "key" "a value of some length""#).repeat(writes) + &line(last);
        read(capture).unwrap().1.to_string()
    };
    let module = r#""BF.ADD" "a" "b""#;
    assert_says(described(998, module), &["incomplete replay", "BF.ADD (1)"]);
    assert_says(described(999, module), &["not modelled, so they only take time: BF.ADD (1)"]);
    let long = format!(r#""BF.ADD" "a" "{}""#, "b".repeat(200));
    assert_says(described(5000, &long), &["incomplete replay"]);
    assert_says(described(1, r#""SET" "a" "b" "NEW-OPTION""#), &["incomplete replay", "SET (1)"]);
    assert!(!described(1, r#""PUBLISH" "a" "b""#).contains("modelled"));
}

#[test]
fn a_capture_is_aligned_with_a_dump() {
    let file = saved(CAPTURE);
    let after_dump_at = |written| {
        let (input, options) = (Input::new(file.path()).unwrap(), TraceOptions::default());
        let reader = TraceReader::open(&input, &options, keying(), 1, Some(written)).unwrap();
        assert_eq!(reader.started(), written);
        drain(reader).unwrap().0
    };
    assert_eq!(after_dump_at(1_699_999_990_000)[0].at, 10 * SECOND + 120 * MICROSECOND);
    let earlier = after_dump_at(1_700_000_100_000);
    assert_eq!((earlier[0].at, ttl_of(&earlier[3])), (120 * MICROSECOND, Ttl::In(3000)));
}

#[test]
fn speed_moves_arrivals_and_leaves_lifetimes() {
    let (read, _) = read_with(CAPTURE, json!({ "speed": 2 })).unwrap();
    assert_eq!(read[3].at, 1_000_501 * MICROSECOND);
    assert_eq!([&read[0], &read[3]].map(ttl_of), [Ttl::In(60_000), Ttl::In(3000)]);
}

#[test]
fn records_that_share_a_second_are_spread_over_it() {
    let trace = records(&[(7, 1, 50), (7, 2, 0), (7, 3, 50), (9, 1, 60)]);
    let (read, description) = read(trace).unwrap();
    assert_eq!(arrivals(&read), [0, 500 * MILLISECOND, 2 * SECOND]);
    assert_eq!(read[2].command, Command::Get(Read::refilling(Value::text(60), Ttl::Clear)));
    assert!(read[0].key == read[2].key && read[0].key != read[1].key);
    assert_says(description, &["1 record of size 0 left out"]);
}

#[test]
fn a_second_may_hold_more_rows_than_are_read_ahead() {
    let mut rows = vec![(0, 1, 1); 1_200_000];
    rows.push((1, 1, 1));
    let arrivals = arrivals(&requests(records(&rows)));
    assert_eq!((arrivals.len(), arrivals.last()), (rows.len(), Some(&SECOND)));
    assert!(arrivals.is_sorted_by(|earlier, later| earlier < later));
}

#[test]
fn a_cut_file_of_records_or_a_cut_archive_is_an_error() {
    let trace = records(&[(0, 1, 1); 5000]);
    assert_says(read(&trace[..trace.len() - 1]).unwrap_err(), &["record 5000", "cut short"]);
    let archive = std::fs::read(data("redis-7.2.monitor.zst")).unwrap();
    assert_says(read(&archive[..archive.len() - 9]).unwrap_err(), &["cut short"]);
}

#[test]
fn what_is_no_trace_gets_the_list_of_formats() {
    for text in
        ["", "OK\n", "time,key\n", "Dear reader, this is a letter.\n", "{\"a\": 1}\n", "1,2\n3,4\n"]
    {
        assert_says(read(text).unwrap_err(), &["monitor", "csv", "twitter", "oracle-general"]);
    }
    assert_says(read(unpacked("redis-7.2.rdb.zst")).unwrap_err(), &["--dump"]);
}

#[test]
fn a_line_has_a_limit() {
    let trace = format!("key\na\n{}", "b".repeat(2 << 20));
    assert_says(read(trace).unwrap_err(), &["line 3", "limit of 1"]);
}
