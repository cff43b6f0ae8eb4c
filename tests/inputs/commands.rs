//! From a command's arguments to requests. The differential test holds these against a server.

use sim::command::{Command, Framing, Kind, Presence, Request, Ttl, Value};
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
    let (value, only_if) = (Value::integer(12), Presence::Present);
    let expected = Command::Set { value, ttl: Ttl::At(5000), only_if, get: true };
    assert_eq!(last_of(&["set k 12 get ExAt 5 XX"]), expected);
    assert_eq!(last_of(&["SET k 012 KEEPTTL"]), Command::set(Value::text(3), Ttl::Keep));
    assert_eq!(last_of(&["SCAN 0 MATCH a* count 500"]), Command::Scan { count: 500 });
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
fn only_new_members_make_a_collection_grow() {
    let first = "HSET h name ann";
    assert_eq!(last_of(&[first, "HSET h name bob"]), Command::Update(Value::hash(1, 4, 3)));
    assert_eq!(last_of(&[first, "HSET h name bob id 12345"]), Command::Add(Value::hash(1, 2, 5)));
    for removal in ["DEL h", "HDEL h name", "PEXPIRE h 500"] {
        assert_eq!(last_of(&[first, removal, first]), Command::Add(Value::hash(1, 4, 3)));
    }
    assert_eq!(
        last_of(&[first, "HDEL h name id"]),
        Command::Remove { kind: Kind::Hash, elements: 1 }
    );
    assert_eq!(
        last_of(&["SADD s 1 70000"]),
        Command::Add(Value::collection(Kind::IntegerSet, 2, 4))
    );
    assert_eq!(
        last_of(&["ZADD z NX CH 1 abc"]),
        Command::Add(Value::collection(Kind::SortedSet, 1, 3))
    );
}

#[test]
fn members_follow_their_key() {
    for moved in ["RENAME a b", "RENAMENX a b", "COPY a b"] {
        let removal = last_of(&["SADD a m", moved, "SREM b m"]);
        assert_eq!(removal, Command::Remove { kind: Kind::Set, elements: 1 }, "{moved}");
    }
}

#[test]
fn a_trim_keeps_what_its_range_spans() {
    for (range, elements) in [("0 99", 100), ("-10 -1", 10), ("1 0", 0), ("1 -1", u32::MAX)] {
        assert_eq!(
            last_of(&[&format!("LTRIM l {range}")]),
            Command::Trim { kind: Kind::List, elements }
        );
    }
}

#[test]
fn a_restored_value_is_measured() {
    let payload = "\0\x05hello\x0b\0--------";
    let expected = Command::Restore { value: Value::text(5), ttl: Ttl::In(9), replace: true };
    assert_eq!(last_of(&[&format!("RESTORE k 9 {payload} REPLACE")]), expected);
}
