//! Compares an eviction policy of one's own with that of real servers.
//!
//! Run it with `cargo run --release --example own_policy`.

use sim::engine::Strategies;
use sim::eviction::Eviction;
use sim::scenario::Scenario;
use sim::server::{Costs, Registered};
use sim::strategy::{Candidate, Context, Hooks, KeyId, KeySet, Needs};
use sim::study::Runner;
use sim::units::Unit;

/// Of a sample of keys, evicts the one with the fewest hits for its size. It counts each key's hits
/// in the word that the server keeps for the policy.
struct HitsPerByte;

impl Eviction for HitsPerByte {
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn choose(&mut self, cx: &mut Context) -> Option<KeyId> {
        let mut sample = cx.sample(0, KeySet::AllKeys, 10)?;
        let keys = std::iter::from_fn(|| cx.next_of(&mut sample));
        keys.max_by_key(|key| cx.bytes(key) / (key.word + 1)).map(|key| key.id)
    }
}

impl Hooks for HitsPerByte {
    fn needs(&self, _: &Costs) -> Needs {
        Needs { hits: true, bytes_per_key: 4, ..Needs::default() }
    }

    fn on_hit(&mut self, cx: &mut Context, key: &Candidate) {
        cx.set_word(key.id, key.word + 1);
    }
}

fn main() -> sim::Result<()> {
    let policy =
        Registered::<dyn Eviction>::new("hits-per-byte", "Keeps small, popular keys", || {
            Box::new(HitsPerByte)
        });
    let strategies = Strategies::default().with_eviction(policy);
    let scenario = Scenario::parse(
        "own_policy",
        r#"{
            "duration": "1m",
            "server": { "maxmemory": "20mb" },
            "keys": { "cache": { "count": 100000, "value_size": "10..4kb", "per_key": true } },
            "traffic": { "reads": { "rate": 5000, "pick": { "zipf": 0.9 }, "on_miss": "set" } },
            "sweep": { "maxmemory-policy": ["allkeys-lru", "hits-per-byte"] }
        }"#,
    )?;
    for run in Runner::new(&scenario, &strategies)?.run()?.runs {
        let hit_rate = run.measured.summary.get("hit_rate").unwrap_or_default();
        println!("{:13} hits {}", run.point[0], Unit::Share.show(hit_rate));
    }
    Ok(())
}
