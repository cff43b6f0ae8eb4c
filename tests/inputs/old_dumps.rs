//! Dumps of old servers and of forks, written here byte by byte, and append-only files.

use sim::command::{Kind, Value};
use sim::scenario::Scenario;

use crate::dumps::load;
use crate::support::*;

const KEY: &[u8] = b"\x00\x06secret\x05hello";
/// 2020-09-13T12:26:40Z.
const DEADLINE: u32 = 1_600_000_000;

fn dump(header: &str, records: &[&[u8]], checksum: Option<bool>) -> Vec<u8> {
    let mut bytes = [header.as_bytes(), b"\xfe\x00", &records.concat(), b"\xff"].concat();
    let sum = crc::Crc::<u64>::new(&crc::CRC_64_REDIS).checksum(&bytes);
    bytes.extend(checksum.into_iter().flat_map(|on| if on { sum } else { 0 }.to_le_bytes()));
    bytes
}

fn refusal(bytes: &[u8]) -> String {
    let error = load(bytes, &keying()).unwrap_err().to_string();
    assert!(!error.contains("secret"), "{error}");
    error
}

#[test]
fn every_format_from_the_first_loads_and_gets_no_date() {
    for format in 1..=14 {
        let bytes = dump(&format!("REDIS{format:04}"), &[KEY], (format >= 5).then_some(true));
        let (dump, keys) = load(&bytes, &keying()).unwrap();
        assert_eq!((dump.written, keys.len(), keys[0].value), (None, 1, Value::text(5)));
        assert_says(&dump.describe()[0], &["at an unknown time"]);
        assert!(load(&bytes[..bytes.len() - 1], &keying()).is_err());
    }
}

#[test]
fn zipmaps_and_ziplists_are_measured() {
    // The second value has two unused bytes after it.
    let zipmap = b"\x09\x01h\x16\x02\x02aa\x04\x00xxxx\x02bb\x04\x02yyyy..\xff";
    let long =
        [&b"\x09\x01g\x41\x36\x01\x01a\xfe\x2c\x01\0\0\0"[..], &[b'x'; 300], b"\xff"].concat();
    let ziplist = b"\x0a\x01l\x15\x15\0\0\0\x0f\0\0\0\x02\0\x00\x03abc\x05\x03def\xff";
    let (_, keys) = load(&dump("REDIS0003", &[zipmap, &long, ziplist], None), &keying()).unwrap();
    let values: Vec<_> = keys.iter().map(|key| key.value).collect();
    let list = Value::collection(Kind::List, 2, 3);
    assert_eq!(values, [Value::hash(2, 2, 4), Value::hash(1, 1, 300).unpacked(), list]);
}

#[test]
fn deadlines_in_a_dump_without_a_time_need_dump_time() {
    let file = saved(dump("REDIS0002", &[b"\xfd", &DEADLINE.to_le_bytes(), KEY], None));
    let path = file.path().to_str().unwrap();
    let empty = saved("{}");
    let mut scenario = Scenario::load(empty.path()).unwrap();
    scenario.set("dump_file", path).unwrap();
    let error = sim::study::run(&scenario).err().unwrap();
    assert_says(error, &["does not say when", "--set dump_time=2020-09-13T12:26:40Z"]);
    // Written 100 s before the deadline.
    for time in ["dump_time=2020-09-13T12:25:00Z", "dump_time=1599999900"] {
        for (duration, left) in [("duration=99s", 1.0), ("duration=101s", 0.0)] {
            let run = Run::new(&["--dump", path, "--set", time, "--set", duration], b"");
            assert_eq!(run.column("timeseries.csv", "keys").last(), Some(&left));
        }
    }
}

#[test]
fn a_dump_without_a_time_starts_with_its_capture() {
    let file = saved(dump("REDIS0004", &[KEY], None));
    let capture = b"1900000000.000000 [0 127.0.0.1:1] \"get\" \"secret\"\n\
                    1900000002.000000 [0 127.0.0.1:1] \"get\" \"other\"\n";
    let run = Run::new(&["--dump", file.path().to_str().unwrap(), "--trace", "-"], capture);
    assert_eq!(run.column("summary.csv", "hit_rate"), [0.5]);
    assert!(run.column("timeseries.csv", "time_s").iter().all(|&time| time < 3.0));
}

#[test]
fn a_foreign_dump_is_not_called_corrupt() {
    for (header, record, checksum, cause) in [
        ("REDIS0009", b"\xc9\x01", false, "Dragonfly"),
        ("REDIS0009", b"\x40\x01", true, "KeyDB"),
        ("REDIS0010", b"\xf6\x01", true, "release candidates"),
        ("REDIS0009", b"\x63\x01", true, "comes from a fork"),
        ("REDIS0009", b"\x04\xbf", true, "comes from a fork"),
        ("REDIS0009", b"\x63\x01", false, "type 99"),
        ("REDIS0099", b"\x63\x01", true, "RDB format 99"),
        ("VALKEY080", b"\xf3\x01", true, "slot migration"),
        ("OTHERDB01", b"\x63\x01", true, "not an RDB dump"),
    ] {
        let error = refusal(&dump(header, &[KEY, record], Some(checksum)));
        assert!(error.contains(cause) && !error.contains("corrupt"), "{error}");
    }
    let mut damaged = dump("REDIS0009", &[KEY], Some(true));
    damaged[11] = 0xc9;
    assert_says(refusal(&damaged), &["corrupt at byte 12"]);
}

#[test]
fn the_base_of_an_append_only_file_says_what_it_lacks() {
    for (is_base, property) in
        [(true, b"\xfa\x08aof-base\xc0\x01"), (false, b"\xfa\x08aof-base\xc0\x00")]
    {
        let user = crate::common::User::new();
        std::fs::write(user.path("base.rdb"), dump("REDIS0010", &[property, KEY], Some(true)))
            .unwrap();
        let output = user.sees("--dump base.rdb --set duration=1s --out out --no-charts", 0);
        let output = output.split_whitespace().collect::<Vec<_>>().join(" ");
        for words in ["lacks every write since", ".incr.aof", "redis-cli --rdb"] {
            assert_eq!(output.contains(words), is_base, "{output}");
        }
    }
}

#[test]
fn an_append_only_file_is_refused_as_one() {
    let commands = b"*2\r\n$3\r\nDEL\r\n$6\r\nsecret\r\n";
    for (bytes, cause) in [
        (commands.to_vec(), "(AOF), not"),
        ([&b"#TS:1600000000\r\n"[..], commands].concat(), "(AOF), not"),
        ([&dump("REDIS0009", &[KEY], Some(true))[..], commands].concat(), "RDB preamble"),
        (b"file appendonly.aof.1.base.rdb seq 1 type b\n".to_vec(), "manifest"),
    ] {
        assert_says(refusal(&bytes), &[cause, "--rdb"]);
    }
}
