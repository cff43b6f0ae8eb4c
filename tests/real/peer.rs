//! The real server of the differential test, and what can be seen of it.

use std::collections::BTreeSet;
use std::path::Path;

use redis::{Cmd, Connection, InfoDict, Value, cmd};
use sim::real::{ServerBinary, ServerProcess};
use sim::server::{Releases, Settings};
use sim::units::UnixMillis;

use crate::commands::RandomCommand;

pub const COUNTERS: [&str; 3] = ["keyspace_hits", "keyspace_misses", "expired_keys"];

/// A value's type, encoding and number of elements.
pub type Outline = (String, String, u64);

pub struct Real {
    connection: Connection,
    pub settings: Settings,
    /// The names of all its commands, and of those that can name a key.
    pub commands: BTreeSet<String>,
    pub keyed: BTreeSet<String>,
    _process: ServerProcess,
}

fn millis((seconds, micros): (i64, i64)) -> UnixMillis {
    seconds * 1000 + micros / 1000
}

/// Whether a row of COMMAND, or one of its subcommands, has keys.
fn has_keys(row: &Value) -> bool {
    let row = row.as_sequence().unwrap();
    let flags: Vec<String> = redis::from_redis_value_ref(&row[2]).unwrap();
    let subcommands = row.get(9).and_then(Value::as_sequence).unwrap_or_default();
    row[3] != Value::Int(0)
        || flags.contains(&"movablekeys".into())
        || subcommands.iter().any(has_keys)
}

impl Real {
    pub fn start(server: &Path) -> Self {
        let binary = ServerBinary::detect(server).unwrap();
        // A blocked client's timeout is noticed only at a tick. The logs would hold memory.
        let mut configuration = "hz 500\nslowlog-log-slower-than -1\n".to_owned();
        if Releases::since_redis(7, 0).contains(binary.version()) {
            configuration += "enable-debug-command yes\nlatency-tracking no\n";
        }
        let process = ServerProcess::start(&binary, &configuration).unwrap();
        let client = redis::Client::open(format!("unix://{}", process.socket().display())).unwrap();
        let mut connection = client.get_connection().unwrap();
        let rows: Vec<Value> = cmd("COMMAND").query(&mut connection).unwrap();
        let name = |row: &Value| {
            let name = redis::from_redis_value_ref::<String>(&row.as_sequence().unwrap()[0]);
            name.unwrap().to_uppercase()
        };
        let mut settings =
            Settings { expiration: "lazy".to_owned(), ..Settings::new(binary.version()) };
        settings.allocator = binary.allocator();
        let mut real = Self {
            connection,
            settings,
            commands: rows.iter().map(name).collect(),
            keyed: rows.iter().filter(|row| has_keys(row)).map(name).collect(),
            _process: process,
        };
        real.run::<()>("DEBUG SET-ACTIVE-EXPIRE 0");
        real
    }

    pub fn run<T: redis::FromRedisValue>(&mut self, words: &str) -> T {
        Cmd::new().arg(Vec::from_iter(words.split(' '))).query(&mut self.connection).unwrap()
    }

    pub fn now(&mut self) -> UnixMillis {
        millis(self.run("TIME"))
    }

    /// What DUMP gives for a small value of each type.
    pub fn payloads(&mut self) -> Vec<Vec<u8>> {
        let writes = [
            "SET a text",
            "SET a text",
            "HSET a m1 7",
            "SADD a 7 8",
            "ZADD a 2.5 m1",
            "RPUSH a m1 7",
            "XADD a 0-1 F 7",
        ];
        let dump = |write| {
            self.run::<()>("DEL a");
            self.run::<()>(write);
            self.run("DUMP a")
        };
        writes.map(dump).into()
    }

    /// Runs a command, which may be refused. Gives the server's clock just before and after it,
    /// and what it added to the counters.
    pub fn execute(&mut self, command: &RandomCommand) -> ([UnixMillis; 2], [u64; 3]) {
        let mut timed = redis::pipe();
        timed.cmd("SELECT").arg(command.db).cmd("CONFIG").arg("RESETSTAT").cmd("TIME");
        timed
            .add_command(Cmd::new().arg(&command.words).take())
            .cmd("TIME")
            .cmd("INFO")
            .arg("stats");
        self.connection.send_packed_command(&timed.get_packed_pipeline()).unwrap();
        let [_, _, before, _, after, info] =
            [(); 6].map(|()| self.connection.recv_response().unwrap());
        let times = [before, after].map(|time| millis(redis::from_redis_value(time).unwrap()));
        let info: InfoDict = redis::from_redis_value(info).unwrap();
        (times, COUNTERS.map(|name| info.get(name).unwrap()))
    }

    /// The least and greatest deadline that a key may have: -2 if it is absent, -1 if it has none.
    pub fn deadline(&mut self, name: &str) -> (UnixMillis, UnixMillis) {
        let mut timed = redis::pipe();
        timed.cmd("TIME").cmd("PTTL").arg(name).cmd("TIME");
        let (before, ttl, after): (_, i64, _) = timed.query(&mut self.connection).unwrap();
        if ttl < 0 { (ttl, ttl) } else { (millis(before) + ttl, millis(after) + ttl) }
    }

    /// The outline of a key that exists. Encodings have their newest names, and a string has none.
    pub fn outline(&mut self, name: &str) -> Outline {
        let kind: String = self.run(&format!("TYPE {name}"));
        let count = match &kind[..] {
            "string" => return (kind, String::new(), 0),
            "hash" => "HLEN",
            "set" => "SCARD",
            "zset" => "ZCARD",
            "list" => "LLEN",
            _ => "XLEN",
        };
        let encoding = self.run::<String>(&format!("OBJECT ENCODING {name}"));
        (kind, encoding.replace("ziplist", "listpack"), self.run(&format!("{count} {name}")))
    }

    /// Deletes all keys, and gives the bytes that this freed. A script has no buffers that grow
    /// between its readings, and a flush of nothing shows what the readings themselves take.
    pub fn flush(&mut self) -> f64 {
        const SCRIPT: &str = "
            local function used()
                collectgarbage()
                return redis.call('INFO', 'memory'):match('used_memory:(%d+)')
            end
            used()
            local before = used()
            redis.call('FLUSHALL', 'SYNC')
            return before - used()";
        let mut freed =
            || cmd("EVAL").arg(SCRIPT).arg(0).query::<i64>(&mut self.connection).unwrap();
        (freed() - freed()) as f64
    }
}
