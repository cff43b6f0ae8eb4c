use sim::command::{Command, Reply, Ttl};
use sim::engine::Action;

use crate::rig::*;

#[test]
fn a_fork_stalls_by_the_memory_in_use() {
    let mut rig = Rig::new("other-memory=500mb, fork_mib_ns=10000", 100);
    rig.apply(10, Action::Snapshot(None));
    rig.hits(11, 0);
    assert_eq!(values(&rig.finish().summary, ["stall_fork_ms", "latency_max_ms"]), [5.0, 4.0]);
}

#[test]
fn accesses_go_unnoted_while_the_child_lives() {
    let mut rig = Rig::new("save_item_ns=3000000000", 9000).load(0..1, None);
    rig.apply(0, Action::Snapshot(None));
    rig.hits(2000, 0);
    assert_eq!(rig.stored(0).unwrap().idle_seconds, 2);
    rig.hits(4000, 0);
    assert_eq!(rig.stored(0).unwrap().idle_seconds, 0);
}

#[test]
fn a_save_rule_needs_both_its_time_and_its_changes() {
    let snapshots = |writes| {
        let mut rig = Rig::new("save=2 5", 10_000);
        (0..writes).for_each(|index| _ = rig.set(0, index, Ttl::Clear));
        total(&rig.finish(), "snapshots")
    };
    assert_eq!([snapshots(4), snapshots(5)], [0.0, 1.0]);
}

/// Ten keys without a TTL and five stale ones at the snapshot; one is written after it.
fn restarted(pairs: &str, snapshot: bool) -> sim::measure::Measurements {
    let pairs = format!("expiration=lazy, load_item_ns=1000000, {pairs}");
    let mut rig = Rig::new(&pairs, 1000).load(0..10, None).load(10..15, Some(5));
    if snapshot {
        rig.apply(50, Action::Snapshot(None));
    }
    rig.set(200, 15, Ttl::Clear);
    rig.apply(500, Action::Restart(None));
    assert_eq!(rig.send(501, 0, Command::GET) == Reply::Unserved, snapshot);
    rig.finish()
}

#[test]
fn a_snapshot_loses_stale_keys_and_later_writes_and_the_aof_loses_neither() {
    let after = |run: sim::measure::Measurements| {
        values(&run.summary, ["keys_end", "stale_keys_end", "expired_keys", "downtime_ms"])
    };
    assert_eq!(after(restarted("", true)), [10.0, 0.0, 0.0, 15.0]);
    assert_eq!(after(restarted("appendonly=yes", true)), [16.0, 5.0, 0.0, 16.0]);
    assert_eq!(after(restarted("", false)), [0.0; 4]);
}

#[test]
fn each_expiry_adds_a_del_to_the_aof() {
    let run = Rig::new("appendonly=yes", 100).load(0..3, Some(1)).finish();
    let del = format!("*2\r\n$3\r\nDEL\r\n$20\r\n{}\r\n", "k".repeat(20));
    assert_eq!(total(&run, "aof_del_bytes"), 3.0 * del.len() as f64);
}
