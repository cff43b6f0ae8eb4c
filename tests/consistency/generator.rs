//! Makes a valid scenario from a seed.

use serde_json::{Map, Value, json};
use sim::engine::Strategies;
use sim::random::{Purpose, Random};
use sim::server::{Settings, Version};

struct Generator {
    random: Random,
    version: Version,
    seconds: u64,
    nodes: u64,
    replicas: u64,
    scale: u64,
    /// The type of each key group, and whether it has a TTL.
    groups: Vec<(&'static str, bool)>,
}

pub fn scenario(seed: u64) -> Value {
    let mut it = Generator {
        random: Random::new(seed, Purpose::Event, 0),
        version: Version::default(),
        seconds: 0,
        nodes: 1,
        replicas: 0,
        scale: 1,
        groups: Vec::new(),
    };
    it.version = it.pick(&Version::modelled().collect::<Vec<_>>());
    (it.seconds, it.scale) = (it.pick(&[2, 5, 12]), it.pick(&[1, 1, 1, 1, 4, 10]));
    (it.nodes, it.replicas) = (it.pick(&[1, 1, 1, 2, 3, 5]), it.pick(&[0, 0, 1, 2]));
    let mut server = it.settings();
    server["version"] = it.version.to_string().into();
    json!({
        "duration": format!("{}s", it.seconds),
        "warmup": it.pick(&["0s", "0s", "0s", "1s", "1250ms"]),
        "seed": seed,
        "scale": format!("1/{}", it.scale),
        "nodes": it.nodes,
        "replicas": it.replicas,
        "replica_lag": it.pick(&["1ms", "200ms", "3s"]),
        "costs": { "command_ns": it.pick(&[800, 800, 800, 800, 20_000, 400_000]) },
        "server": server,
        "keys": it.named("g", 1..=3, Generator::group),
        "traffic": it.named("t", 0..=3, Generator::stream),
        "events": (0..it.pick(&[0, 1, 2, 4])).map(|_| it.event()).collect::<Vec<_>>(),
    })
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len() as u64) as usize].clone()
    }

    fn one_in(&mut self, odds: u64) -> bool {
        self.random.below(odds) == 0
    }

    fn named(
        &mut self,
        prefix: &str,
        count: std::ops::RangeInclusive<usize>,
        make: fn(&mut Self) -> Value,
    ) -> Map<String, Value> {
        let count = self.pick(&count.collect::<Vec<_>>());
        (0..count).map(|index| (format!("{prefix}{index}"), make(self))).collect()
    }

    /// Some of the settings that can change while a server runs, of those that the version has.
    fn settings(&mut self) -> Value {
        let strategies = Strategies::default();
        let expirations: Vec<_> = strategies.expirations().map(|(name, _)| name).collect();
        let policies: Vec<_> = strategies.evictions().map(|(name, _)| name).collect();
        let limits = ["1mb", "2mb", "3mb", "5mb", "12mb"];
        let choices: [(&str, &[&str], u64); 14] = [
            ("expiration", &expirations, 2),
            ("maxmemory-policy", &policies, 1),
            ("maxmemory", &limits, 2),
            ("maxkeys", &["1", "700", "20000"], 6),
            ("maxmemory-samples", &["1", "10"], 4),
            ("maxmemory-eviction-tenacity", &["0", "100"], 4),
            ("hz", &["1", "100", "500"], 3),
            ("active-expire-effort", &["5", "10"], 4),
            ("activerehashing", &["no"], 6),
            ("lazyfree-lazy-expire", &["yes", "no"], 3),
            ("lazyfree-lazy-eviction", &["yes", "no"], 3),
            ("appendonly", &["yes"], 4),
            ("save", &["1 1"], 5),
            ("notify-keyspace-events", &["Exe"], 4),
        ];
        let mut chosen = Map::new();
        for (name, values, odds) in choices {
            let (value, mut settings) = (self.pick(values), Settings::new(self.version));
            let is_valid = settings.set(name, value).and_then(|()| strategies.check(&settings));
            if self.one_in(odds) && is_valid.is_ok() {
                chosen.insert(name.to_owned(), value.into());
            }
        }
        chosen.entry("hz").or_insert("10".into());
        chosen.into()
    }

    fn group(&mut self) -> Value {
        let kind = self.pick(&["string", "string", "integer", "hash", "set", "zset", "list"]);
        let ttls =
            [json!("100ms"), json!("1s"), json!("1ms..6s"), json!({ "1s": 1, "1h": 1, "none": 1 })];
        let has_ttl = !self.one_in(4);
        self.groups.push((kind, has_ttl));
        let count =
            if self.scale > 1 { 6000 * self.scale } else { self.pick(&[1, 40, 3000, 12_000]) };
        let mut group = json!({ "type": kind, "count": count, "preload": !self.one_in(3) });
        if has_ttl {
            (group["ttl"], group["jitter"]) = (self.pick(&ttls), self.pick(&["0s", "2s"]).into());
            if self.one_in(3) {
                group["preload"] = "steady".into();
            }
        }
        if kind != "integer" {
            group["value_size"] = self.pick(&["10", "100", "1..2000"]).into();
        }
        if !["string", "integer"].contains(&kind) {
            group["elements"] = self.pick(&["3", "1..700"]).into();
        }
        if self.nodes == 1 {
            group["db"] = self.pick(&[0, 0, 3]).into();
        } else if self.scale == 1 && self.one_in(4) {
            group["hash_tags"] = self.pick(&[1, 50]).into();
        }
        group
    }

    /// A group, and a command that it takes.
    fn command(&mut self) -> Value {
        let group = self.random.below(self.groups.len() as u64) as usize;
        let (kind, has_ttl) = self.groups[group];
        let mut names = vec!["get", "get", "get", "set", "set", "del", "unlink", "persist", "scan"];
        names.extend(["exists", "randomkey"]);
        names.extend(has_ttl.then_some("expire"));
        names.extend(match kind {
            "string" => &["mget", "mset", "append", "getdel"][..],
            "integer" => &["incr"],
            "hash" => &["hset", "hdel"],
            "set" => &["sadd", "srem"],
            "zset" => &["zadd", "zrem"],
            _ => &["lpush", "lpop", "ltrim"],
        });
        json!({ "keys": format!("g{group}"), "op": self.pick(&names) })
    }

    fn stream(&mut self) -> Value {
        let mut stream = self.command();
        let picks = [json!("uniform"), json!("sequential"), json!("new"), json!({ "zipf": 0.9 })];
        stream["pick"] = self.pick(&picks);
        if self.scale == 1 && self.one_in(8) {
            (stream["clients"], stream["round_trip"]) = (3.into(), "2ms".into());
        } else {
            stream["rate"] = (self.pick(&[5, 300, 3000]) * self.scale).into();
        }
        if stream["op"] == "get" {
            if !self.one_in(3) {
                stream["on_miss"] = "set".into();
                stream["backend_delay"] = self.pick(&["0s", "0s", "5ms", "1s"]).into();
            }
            if self.replicas > 0 && self.one_in(3) {
                stream["to"] = "replica".into();
            }
        }
        stream
    }

    fn event(&mut self) -> Value {
        let mut event = match self.random.below(8) {
            0 => json!({ "set": self.settings() }),
            1 => json!({ "clock": self.pick(&["+1h", "+2s", "-3s"]) }),
            2 => json!({ "do": "bgsave" }),
            3 => json!({ "do": "restart" }),
            4 if self.replicas > 0 => json!({ "do": "failover", "node": 1 }),
            5 if self.nodes > 1 => json!({ "migrate": { "slots": "0-3000", "to": self.nodes } }),
            6 => {
                json!({ "apply": { "op": self.pick(&["flushall", "flushdb", "keys"]), "keys": "g0" } })
            }
            _ => json!({ "apply": self.command() }),
        };
        event["at"] = format!("{}ms", self.random.below(self.seconds * 4) * 250).into();
        event
    }
}
