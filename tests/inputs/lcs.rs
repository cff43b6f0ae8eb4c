//! libCacheSim's `lcs` traces.

use serde_json::json;
use sim::command::{Command, Presence, Read, Request, Ttl, Value};

use crate::support::*;
use crate::traces::records;

const MAGIC: [u8; 8] = [0xf0, 0xde, 0xbc, 0x9a, 0x78, 0x56, 0x34, 0x12];
const WIDTHS: [usize; 8] = [24, 28, 36, 40, 44, 52, 68, 100];

/// A time, an object, its size, an operation's code and a TTL.
type Record = (u32, u64, i64, u8, i32);

pub fn lcs(version: usize, count: u64, rows: &[Record]) -> Vec<u8> {
    let mut file = [MAGIC, (version as u64).to_le_bytes(), [0; 8], count.to_le_bytes()].concat();
    file.resize(8192 - 8, 0);
    file.extend(MAGIC);
    for &(time, id, size, op, ttl) in rows {
        let end = file.len() + WIDTHS[version - 1];
        file.extend([&time.to_le_bytes()[..], &id.to_le_bytes()].concat());
        file.extend(&size.to_le_bytes()[..if version < 3 { 4 } else { 8 }]);
        file.extend(if version > 1 { vec![op, 7, 7, 7] } else { vec![] });
        file.extend(if version > 2 { ttl.to_le_bytes().to_vec() } else { vec![] });
        file.resize(end, 0x7f);
    }
    file
}

fn commands(requests: &[Request]) -> Vec<Command> {
    requests.iter().map(|request| request.command).collect()
}

#[test]
fn without_operations_every_version_reads_as_oracle_general_does() {
    let rows = Vec::from_iter((0..9000).map(|n| (n / 700, u64::from(n % 97) << 33, n % 50)));
    let expected = requests(records(&rows));
    let no_op = |id| if id > 0 { 0 } else { 255 };
    let rows =
        Vec::from_iter(rows.iter().map(|&(at, id, size)| (at, id, size.into(), no_op(id), -1)));
    for version in 1..=8 {
        let file = lcs(version, 9000, &rows);
        let (read, description) = read(&file).unwrap();
        assert!(read == expected, "version {version}");
        assert_says(&description, &["lcs trace, 9000 rows", "180 records of size 0", "always"]);
        assert!(!description.contains("header"), "{description}");
        assert!(requests(zstd::encode_all(&file[..], 1).unwrap()) == expected);
        assert!(read_with(&file, json!({ "format": "lcs" })).unwrap().0 == expected);
    }
}

#[test]
fn operations_and_ttls_are_played_where_the_version_has_them() {
    let rows = [(0, 1, 0, 1, 0), (1, 1, 80, 3, 60), (2, 1, 80, 12, 0), (3, 1, 0, 9, 0)];
    for (version, ttl) in [(2, Ttl::Clear), (3, Ttl::In(60_000)), (8, Ttl::In(60_000))] {
        let (read, description) = read(lcs(version, 4, &rows)).unwrap();
        let value = Value::text(80);
        let refilled = Command::Get(Read::refilling(value, ttl));
        assert_eq!(
            commands(&read),
            [Command::GET, Command::set(value, ttl), refilled, Command::Del]
        );
        assert_says(description, &["SET 25.0%", "recorded-hits"]);
    }
    let read = requests(lcs(3, 2, &[(0, 1, 5, 4, 0), (0, 2, 1 << 40, 0, 9)]));
    assert!(matches!(read[0].command, Command::Set { only_if: Presence::Absent, .. }));
    let largest = Read::refilling(Value::text(512 << 20), Ttl::In(9000));
    assert_eq!(read[1].command, Command::Get(largest));
}

#[test]
fn a_file_that_is_cut_runs_up_to_the_cut() {
    let file = lcs(3, 1000, &[(0, 1, 5, 1, 0); 3]);
    let (whole, description) = read(&file).unwrap();
    assert_eq!(whole.len(), 3);
    assert_says(description, &["counts 1000 records, but it holds 3"]);
    let (cut, description) = read(&file[..file.len() - 1]).unwrap();
    assert_eq!(cut.len(), 2);
    assert_says(description, &["cut off in record 3"]);
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let file = lcs(3, 2, &[(0, 1, 5, 1, 0); 2]);
    for (offset, byte, cause) in [
        (8, 9, "version 9"),
        (8191, 0, "does not end at byte 8192"),
        (8192 + 36 + 19, 0x80, "record 2: its size is negative"),
        (8192 + 20, 15, "record 1: its operation"),
    ] {
        let mut damaged = file.clone();
        damaged[offset] = byte;
        assert_says(read(damaged).unwrap_err(), &[cause]);
    }
    assert_says(read(&file[..5000]).unwrap_err(), &["cut short"]);
    assert_says(read(&file[..8192]).unwrap_err(), &["no requests"]);
    assert_says(read_with(&file, json!({ "format": "oracle" })).unwrap_err(), &["is an lcs trace"]);
    assert_says(read_with("a\n", json!({ "format": "lcs" })).unwrap_err(), &["does not begin as"]);
}
