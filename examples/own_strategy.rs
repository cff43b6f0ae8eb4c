//! Compares an expiration strategy of one's own with that of real servers.
//!
//! Run it with `cargo run --release --example own_strategy`.

use sim::engine::Strategies;
use sim::expiration::Expiration;
use sim::keyspace::{Among, Cursor, Keyspace, Stretch};
use sim::scenario::Scenario;
use sim::server::{Registered, Settings};
use sim::study::Runner;
use sim::units::Unit;

/// Sweeps a hundredth of the first database on each tick, however few keys are stale.
#[derive(Default)]
struct SteadySweep {
    cursor: Cursor,
}

impl Expiration for SteadySweep {
    fn describe(&self, _: &Settings) -> String {
        "a sweep of 1% of the keys on each tick".to_owned()
    }

    fn tick(&mut self, keyspace: &mut Keyspace) {
        let wanted = keyspace.len_of(0, Among::KeysWithTtl).div_ceil(100);
        let mut stretch = Stretch::new(wanted as usize, 20 * wanted);
        keyspace.scan(0, Among::KeysWithTtl, &mut self.cursor, &mut stretch);
        for key in &stretch.keys {
            keyspace.expire_if_stale(key);
        }
    }
}

fn main() -> sim::Result<()> {
    let steady = Registered::<dyn Expiration>::new("steady", "Sweeps 1% on each tick", || {
        Box::new(SteadySweep::default())
    });
    let strategies = Strategies::default().with_expiration(steady);
    let scenario = Scenario::parse(
        "own_strategy",
        r#"{
            "duration": "1m",
            "keys": {
                "long": { "count": 200000, "ttl": "1h", "preload": true },
                "cold": { "count": 20000, "ttl": "2s", "preload": true }
            },
            "sweep": { "expiration": ["combined", "steady"] }
        }"#,
    )?;
    for run in Runner::new(&scenario, &strategies)?.run()?.runs {
        let value = |name| run.measured.summary.get(name).unwrap_or_default();
        let (stale, cpu) = (value("stale_bytes_mean"), value("expire_cpu_pct"));
        println!(
            "{:8} holds {} stale for {} of the CPU",
            run.point[0],
            Unit::Bytes.show(stale),
            Unit::Percent.show(cpu)
        );
    }
    Ok(())
}
