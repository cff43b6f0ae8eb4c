use sim::command::{Command, Ttl};
use sim::engine::Action;

use crate::rig::*;

const TABLE_HEADER: f64 = 80.0;

/// The bytes of bucket arrays, on a server whose keys have no TTL.
fn array_bytes(run: &sim::measure::Measurements, at_ms: u64) -> f64 {
    at(run, at_ms, "used_memory") - at(run, at_ms, "keys") * KEY_BYTES - TABLE_HEADER
}

#[test]
fn a_growing_table_holds_both_arrays_until_cron_has_rehashed_it() {
    let mut rig = Rig::new("", 100).load(0..1024, None);
    rig.set(10, 1024, Ttl::Clear);
    let run = rig.finish();
    assert_eq!(
        [0, 10, 100].map(|at| array_bytes(&run, at)),
        [1024.0, 3072.0, 2048.0].map(|n| n * 8.0)
    );
}

#[test]
fn growth_past_maxmemory_is_refused_until_the_load_is_golden() {
    let mut rig = Rig::new("maxmemory=310000", 100).load(0..1024, None);
    // With 1,024 keys there would be room to grow, so let buffers take it for the moment.
    let with_buffers = |keys: u64| {
        let buffers = 310_000 - 8_500 - (keys + 1) * KEY_BYTES as u64;
        Action::Configure(Box::new(settings(&format!("maxmemory=310000, other-memory={buffers}"))))
    };
    for keys in 1024..1658 {
        let at = if keys < 1657 { 10 } else { 20 };
        rig.apply(at, with_buffers(keys));
        rig.set(at, keys, Ttl::Clear);
    }
    let run = rig.finish();
    // 1,657 keys in 1,024 buckets are a load of 1.618.
    assert_eq!(at(&run, 20, "used_memory") - at(&run, 10, "used_memory"), 2048.0 * 8.0);
}

#[test]
fn a_child_process_puts_off_growth() {
    let mut rig = Rig::new("save_item_ns=1000000", 100).load(0..1024, None);
    rig.apply(0, Action::Snapshot(None));
    (1024..4096).for_each(|index| _ = rig.set(10, index, Ttl::Clear));
    assert_eq!(array_bytes(&rig.finish(), 100), 1024.0 * 8.0);
}

#[test]
fn older_versions_shrink_in_cron_and_newer_ones_on_deletion() {
    for (version, buckets_before_tick) in [("7.2", 1024.0), ("7.4", 1024.0 + 128.0)] {
        let mut rig = Rig::new(&format!("version={version}"), 100).load(0..1000, None);
        (100..1000).for_each(|index| _ = rig.send(10, index, Command::Del));
        let run = rig.finish();
        assert_eq!(
            [array_bytes(&run, 10), array_bytes(&run, 100)],
            [buckets_before_tick * 8.0, 128.0 * 8.0]
        );
    }
}

#[test]
fn the_cycle_passes_over_a_table_that_is_under_one_percent_full() {
    let run = Rig::new("activerehashing=no", 150).load(0..100_000, Some(1)).finish();
    // 1% of 131,072 buckets, less what the last round took.
    assert_near(total(&run, "keys_end"), 1300.0, 11.0);
}
