//! From a command's arguments to requests and their effects. The differential test holds these
//! against a server.

use sim::command::{Command, Digest, Encoding, Framing, KeyHasher, Presence, Request, Ttl, Value};
use sim::engine::{Servers, Setup, Strategies};
use sim::server::Settings;
use sim::units::{MILLISECOND, Nanos, SECOND};
use sim::workload::Keying;
use sim::workload::trace::{CommandReader, Support};

use crate::support::*;

/// Sends commands to a simulated server, a millisecond apart.
pub struct Client {
    servers: Servers,
    reader: CommandReader,
    hasher: KeyHasher,
    now: Nanos,
}

impl Client {
    pub fn new(version: &str) -> Self {
        let setup = Setup::new(Settings::new(version.parse().unwrap()));
        let hasher = setup.hasher();
        let reader = CommandReader::new(Keying::new(hasher, 0, &[], 16));
        Self {
            servers: Servers::new(setup, &Strategies::default()).unwrap(),
            reader,
            hasher,
            now: 0,
        }
    }

    pub fn run(&mut self, lines: &[&str]) -> &mut Self {
        self.run_as("client", lines)
    }

    pub fn run_as(&mut self, client: &str, lines: &[&str]) -> &mut Self {
        for line in lines {
            self.now += MILLISECOND;
            let (words, mut requests) =
                (Vec::from_iter(line.split(' ').map(str::as_bytes)), Vec::new());
            let read = self.reader.read(self.now, 0, client.as_bytes(), &words, &mut requests);
            assert_eq!(read, Ok(Support::Modelled), "{line}");
            self.servers.set_calls(&self.reader.take_calls(&mut requests).into());
            self.servers.serve(&requests);
        }
        self
    }

    fn value(&self, name: &str) -> Option<Value> {
        Some(self.servers.stored(0, self.hasher.named(name.as_bytes(), 0))?.value)
    }

    /// A collection's elements, or 0 if it is absent.
    pub fn count(&self, name: &str) -> u32 {
        self.value(name).map_or(0, |value| value.elements)
    }

    /// Its encoding and bytes.
    pub fn measured(&self, name: &str) -> Option<(Encoding, u64)> {
        self.value(name)?.measurement()
    }

    /// Its encoding and elements.
    pub fn shape(&self, name: &str) -> Option<(Encoding, u32)> {
        Some((self.measured(name)?.0, self.count(name)))
    }
}

/// The requests of these commands, sent a second apart.
fn requests_of(lines: &[&str]) -> Vec<Request> {
    let (mut reader, mut requests) = (CommandReader::new(keying()), Vec::new());
    for (second, line) in (0..).zip(lines) {
        let words: Vec<_> = line.split(' ').map(str::as_bytes).collect();
        assert_eq!(
            reader.read(second * SECOND, 0, b"", &words, &mut requests),
            Ok(Support::Modelled),
            "{line}"
        );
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

#[test]
fn only_new_members_make_a_collection_grow() {
    for (lines, elements) in [
        (&["HSET k name ann", "HSET k name bob"][..], 1),
        (&["HSET k name ann", "HSET k name bob id 12345"], 2),
        (&["HSET k name ann age 3", "HDEL k name id"], 1),
        (&["SADD k 1 70000 1"], 2),
        (&["ZADD k 1 abc", "ZADD k NX CH 2 abc 3 d"], 2),
    ] {
        assert_eq!(Client::new("7.2").run(lines).count("k"), elements, "{lines:?}");
    }
}

#[test]
fn members_go_with_their_key() {
    for removal in ["DEL h", "PEXPIRE h 1", "FLUSHALL", "SINTERSTORE h none"] {
        let lines = ["HSET h a 1 b 2", removal, "GET other", "HSET h a 1"];
        assert_eq!(Client::new("7.2").run(&lines).count("h"), 1, "{removal}");
    }
}

#[test]
fn members_follow_their_key() {
    for (moved, left) in [("RENAME a b", 0), ("RENAMENX a b", 0), ("COPY a b", 2)] {
        let mut client = Client::new("7.2");
        client.run(&["SADD a m n", moved, "SREM b m other"]);
        assert_eq!((client.count("a"), client.count("b")), (left, 1), "{moved}");
    }
}

#[test]
fn a_trim_keeps_what_its_range_spans() {
    for (range, elements) in [("0 99", 5), ("-2 -1", 2), ("1 0", 0), ("1 -1", 4)] {
        let lines = ["RPUSH l a b c d e", &format!("LTRIM l {range}")];
        assert_eq!(Client::new("7.2").run(&lines).count("l"), elements, "{range}");
    }
}
