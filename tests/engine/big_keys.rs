use sim::command::{Command, Framing, Kind, Request, Value};

use crate::rig::*;

/// Three allocations for each field make 30 ms of freeing.
const BIG: Value = Value::collection(Kind::Hash, 100_000, 16);

#[test]
fn del_stalls_and_unlink_leaves_the_memory_to_the_background_thread() {
    for (command, stall_ms, waits) in [(Command::Del, 30.0, false), (Command::Unlink, 0.0, true)] {
        let mut rig = Rig::new("element_free_ns=100", 100).load_values(0..1, None, BIG);
        rig.send(5, 0, command);
        let run = rig.finish();
        assert_eq!(total(&run, "longest_stall_ms"), stall_ms);
        assert_eq!(at(&run, 30, "used_memory") > 1e6, waits);
        assert!(at(&run, 40, "used_memory") < 1e3);
    }
}

#[test]
fn a_command_stalls_for_all_of_its_keys_and_no_tick_comes_between_them() {
    let mut rig = Rig::new("element_free_ns=100, hz=100", 100).load(0..1, None);
    rig = rig.load_values(1..3, None, BIG).load(3..4, Some(6));
    rig.send(5, 0, Command::Del);
    for index in 1..3 {
        let request = Request::new(ms(5), rig.key(index), Command::Del);
        rig.servers.execute(&Request { framing: Framing::SameCommand, ..request });
    }
    let names = ["requests", "stall_command_ms", "latency_max_ms", "latency_p50_ms"];
    let summary = rig.finish().summary;
    assert_eq!(values(&summary, names), [1.0, 60.0, 60.0, 60.0]);
    // The tick of 10 ms waits until 65 ms.
    assert_eq!(summary.get("expiry_lag_max_ms"), Some(59.0));
}

#[test]
fn valkey_expires_big_keys_lazily_by_default() {
    let stall =
        |version| {
            let rig = Rig::new(&format!("version={version}, element_free_ns=100"), 200)
                .load_values(0..1, Some(1), BIG);
            total(&rig.finish(), "stall_expiry_ms")
        };
    assert_eq!([stall("redis-7.4"), stall("valkey-8.0")], [30.0, 0.0]);
}

#[test]
fn strings_and_packed_values_are_never_freed_lazily() {
    let packed = Value::collection(Kind::Hash, 500, 16);
    let mut rig = Rig::new("", 100).load_values(0..1, None, Value::text(9_000_000)).load_values(
        1..2,
        None,
        packed,
    );
    (0..2).for_each(|index| _ = rig.send(5, index, Command::Unlink));
    assert_eq!(values(&rig.finish().summary, ["deleted_keys", "lazyfreed_objects"]), [2.0, 0.0]);
}
