//! What a real server says of sampled keys, against the memory that they take on it.

use redis::{Connection, InfoDict, cmd};
use serde_json::json;
use sim::real::{ServerBinary, ServerProcess};
use sim::server::Settings;

use crate::common::User;
use crate::servers;

/// A command, the one that counts its elements, the words of an element, and the most elements.
const KINDS: [(&str, &str, &str, usize); 10] = [
    ("APPEND", "STRLEN", "", 900),
    ("HSET", "HLEN", "f# some-value-of-the-field", 20),
    ("HSET", "HLEN", "field-# value", 900),
    ("SADD", "SCARD", "100#", 200),
    ("SADD", "SCARD", "member-#", 400),
    ("ZADD", "ZCARD", "# member-#", 40),
    ("ZADD", "ZCARD", "# member-#", 400),
    ("RPUSH", "LLEN", "an-element-of-a-list-#", 40),
    ("RPUSH", "LLEN", "an-element-of-a-list-#", 900),
    ("XADD", "XLEN", "field-# value", 5),
];
const KEYS: usize = 300;

fn used_memory(connection: &mut Connection) -> f64 {
    let info: InfoDict = cmd("INFO").arg("memory").query(connection).unwrap();
    info.get("used_memory").unwrap()
}

fn flush(connection: &mut Connection) {
    // Before 6.2 there is no SYNC, and no need for it.
    let flushed = cmd("FLUSHALL").arg("SYNC").exec(connection);
    flushed.or_else(|_| cmd("FLUSHALL").exec(connection)).unwrap();
}

fn simulated(binary: &ServerBinary, keys: &[serde_json::Value]) -> f64 {
    let counts = json!([{"db": 0, "keys": keys.len(), "keys_with_ttl": 0, "stale_met": 0}]);
    let version = binary.version().to_string();
    let header = json!({"sim_key_list": 1, "version": version, "time_ms": 1, "sample_of": counts});
    let end = json!({"end_after_keys": keys.len()});
    let lines = [&header].into_iter().chain(keys).chain([&end]);
    let user = User::new();
    user.write("keys.list", &String::from_iter(lines.map(|line| format!("{line}\n"))));
    let is_stock = binary.allocator() == Settings::default().allocator;
    let allocator = if is_stock { "" } else { " --set allocator=system-jemalloc" };
    user.sim(&format!("--dump keys.list --set duration=1s --out out --no-charts{allocator}"));
    user.column("out/summary.csv", "used_memory_end")[0].parse().unwrap()
}

#[test]
fn sampled_keys_take_what_they_do_on_the_server() {
    for server in servers::installed("the sizes of sampled keys") {
        let binary = ServerBinary::detect(&server).unwrap();
        let process = ServerProcess::start(&binary, "slowlog-log-slower-than -1\n").unwrap();
        let client = redis::Client::open(format!("unix://{}", process.socket().display())).unwrap();
        let (connection, empty) = (&mut client.get_connection().unwrap(), simulated(&binary, &[]));
        // A command allocates for its statistics when it is first called.
        flush(connection);
        used_memory(connection);
        for (write, count, element, most) in KINDS {
            let add = |number: usize| {
                let (name, size) = (format!("key:{number}"), 1 + number * most / KEYS);
                let mut command = cmd(write);
                command.arg(&name).arg((write == "XADD").then_some("*"));
                if element.is_empty() {
                    command.arg("x".repeat(size));
                }
                for nth in (0..size).filter(|_| !element.is_empty()) {
                    let words = element.replace('#', &format!("{nth:03}"));
                    command.arg(Vec::from_iter(words.split(' ')));
                }
                command.exec(connection).unwrap();
                let mut ask = redis::pipe();
                ask.cmd("TYPE").arg(&name).cmd("OBJECT").arg(&["ENCODING", &name]);
                ask.cmd("MEMORY").arg(&["USAGE", &name]).cmd(count).arg(&name);
                let (kind, encoding, usage, length): (String, String, u64, u64) =
                    ask.query(connection).unwrap();
                json!({"name": name, "name_length": name.len(), "type": kind, "encoding": encoding,
                    "memory_usage": usage, "length": length})
            };
            let keys = Vec::from_iter((0..KEYS).map(add));
            let full = used_memory(connection);
            flush(connection);
            let real = full - used_memory(connection);
            let error = (simulated(&binary, &keys) - empty) / real - 1.0;
            // A list does not name the allocator, so sizes are fitted to the bundled one's classes.
            let allowed =
                if binary.allocator() == Settings::default().allocator { 0.06 } else { 0.12 };
            assert!(
                error.abs() < allowed,
                "{}: {write} of up to {most}: {error}",
                binary.version()
            );
        }
    }
}
