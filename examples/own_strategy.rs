//! Compares an expiration strategy of one's own with that of real servers.
//!
//! Run it with `cargo run --release --example own_strategy`.

use sim::engine::Strategies;
use sim::expiration::Expiration;
use sim::scenario::Scenario;
use sim::server::{Registered, Settings};
use sim::strategy::{Cursor, ExpiryContext, KeySet, ScanBatch};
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

    fn tick(&mut self, cx: &mut ExpiryContext) {
        let wanted = cx.len_of(0, KeySet::Volatile).div_ceil(100);
        let mut batch = ScanBatch::new(wanted as usize, 20 * wanted);
        cx.scan(0, KeySet::Volatile, &mut self.cursor, &mut batch);
        for key in batch.keys {
            cx.expire_if_stale(key);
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
