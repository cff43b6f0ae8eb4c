//! From a command's arguments to requests. The differential test holds these against a server.

use sim::command::{Command, Digest, Framing, Presence, Request, Ttl, Value};
use sim::units::SECOND;
use sim::workload::trace::CommandReader;

use crate::support::*;

/// The requests of these commands, sent a second apart.
fn requests_of(lines: &[&str]) -> Vec<Request> {
    let (mut reader, mut requests) = (CommandReader::new(keying()), Vec::new());
    for (second, line) in (0..).zip(lines) {
        let words: Vec<_> = line.split(' ').map(str::as_bytes).collect();
        assert_eq!(reader.read(second * SECOND, 0, b"", &words, &mut requests), Ok(true), "{line}");
    }
    requests
}

fn last_of(lines: &[&str]) -> Command {
    requests_of(lines).last().unwrap().command
}

#[test]
fn options_come_in_any_order_and_case() {
    let (value, only_if, digest) = (Value::integer(12), Presence::Present, Digest::of(b"12").1);
    let expected = Command::Set { value, ttl: Ttl::At(5000), only_if, get: true, digest };
    assert_eq!(last_of(&["set k 12 get ExAt 5 XX"]), expected);
    let kept = last_of(&["SET k 012 KEEPTTL"]);
    assert!(matches!(kept, Command::Set { value, ttl: Ttl::Keep, .. } if value == Value::text(3)));
}

#[test]
fn what_a_server_refuses_only_takes_time() {
    for line in [
        "SET k v EX 0",
        "SET k v EX 1 KEEPTTL",
        "SET k v NX XX",
        "SETEX k -1 v",
        "EXPIRE k 1 NX GT",
        "EXPIRE k soon",
        "EXPIRE k 9223372036854775807",
        "MSET a 1 b",
        "MOVE k 16",
        "INCRBY k 1.5",
        "GET",
    ] {
        assert_eq!(last_of(&[line]), Command::Other, "{line}");
    }
}

#[test]
fn a_command_on_several_keys_is_one_request_for_each() {
    let parts: Vec<_> = requests_of(&["MGET a b"]).iter().map(|it| (it.key, it.framing)).collect();
    assert_eq!(parts, [(key("a"), Framing::Pipelined), (key("b"), Framing::SameCommand)]);
}

#[test]
fn a_restored_value_is_measured() {
    let payload = "\0\x05hello\x0b\0--------";
    let expected = Command::Restore { value: Value::text(5), ttl: Ttl::In(9), replace: true };
    assert_eq!(last_of(&[&format!("RESTORE k 9 {payload} REPLACE")]), expected);
}
