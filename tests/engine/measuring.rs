use sim::command::{Command, Read, Ttl};
use sim::engine::Setup;
use sim::units::HOUR;

use crate::rig::*;

#[test]
fn latency_is_waiting_plus_service_and_overload_is_counted() {
    let mut rig = Rig::new("command_ns=2000000", 100);
    (0..100).for_each(|at| _ = rig.hits(at, 0));
    // Request n arrives at n ms and starts at 2n ms, so the last to start is the one of 50 ms.
    let names = ["requests", "unserved_requests", "latency_max_ms", "backlog_end_ms", "busy_pct"];
    assert_eq!(values(&rig.finish().summary, names), [100.0, 49.0, 52.0, 49.0, 100.0]);
}

#[test]
fn the_warm_up_is_left_out_of_the_summary_only() {
    let mut rig = Rig::with(Setup { warmup: ms(155), ..setup("", 300) }).load(0..10, Some(1));
    [0, 154, 155, 200].into_iter().for_each(|at| _ = rig.hits(at, 99));
    let run = rig.finish();
    assert_eq!(
        values(&run.summary, ["requests", "expired_keys", "stale_bytes_peak"]),
        [2.0, 0.0, 0.0]
    );
    assert_eq!([at(&run, 300, "keyspace_misses"), at(&run, 300, "expired_keys")], [4.0, 10.0]);
}

#[test]
fn the_step_between_samples_changes_no_summary() {
    let summary = |step| {
        let setup =
            Setup { sample_every: Some(step), ..setup("key_delete_ns=1000, command_ns=999", 3000) };
        let mut rig = Rig::with(setup).load(0..100_000, Some(500));
        (0..3000).for_each(|at| _ = rig.hits(at, at));
        rig.finish().summary
    };
    assert_eq!(summary(ms(1)), summary(ms(700)));
}

#[test]
fn misses_are_told_apart_by_cause_and_group() {
    let mut rig = Rig::new("maxkeys=3, maxmemory-policy=exact-lru", 100);
    rig.set(0, 0, Ttl::Clear);
    rig.set(0, 1, Ttl::In(5));
    rig.set(0, 2, Ttl::Clear);
    rig.set(0, 3, Ttl::Clear);
    rig.send(1, 2, Command::Del);
    [0, 1, 2, 1_000_000].into_iter().for_each(|index| _ = rig.hits(10, index));
    let causes = ["misses_evicted", "misses_expired", "misses_deleted", "misses_never_written"];
    let groups: Vec<_> = rig.finish().groups.iter().map(|(_, row)| values(row, causes)).collect();
    assert_eq!(groups, [[1.0, 1.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]]);
}

#[test]
fn every_read_misses_until_the_backend_answers() {
    let mut rig = Rig::new("", 100);
    let read = Read { backend_delay_us: 20_000, ..Read::refilling(VALUE, Ttl::Clear) };
    (0..50).for_each(|at| _ = rig.send(at, 0, Command::Get(read)));
    assert_eq!(
        values(&rig.finish().summary, ["misses_per_s_peak", "refills", "keyspace_hits"]),
        [20.0, 20.0, 30.0]
    );
}

#[test]
fn deadlines_hours_apart_are_each_counted_on_time() {
    let setup = Setup { sample_every: Some(HOUR), ..setup("expiration=lazy, hz=1", 4 * 3_600_000) };
    let run = Rig::with(setup).load(0..3, Some(3_599_999)).load(3..7, Some(3 * 3_600_000)).finish();
    let stale: Vec<_> = run.series.iter().map(|row| row.get("stale_keys").unwrap()).collect();
    assert_eq!(stale, [0.0, 3.0, 3.0, 3.0, 7.0]);
}

#[test]
fn a_run_without_an_end_widens_its_step_and_keeps_every_request() {
    let mut rig =
        Rig::with(Setup { duration: None, sample_every: None, ..setup("command_ns=1000", 0) });
    (0..7000).for_each(|second| _ = rig.hits(second * 1000, 0));
    let series = rig.finish().series;
    let column = |name| series.iter().map(move |row| row.get(name).unwrap_or(0.0));
    assert!(column("time_s").eq((0..700).map(|n| f64::from(n) * 10.0).chain([6999.000001])));
    assert!(column("ops_per_s").take(700).skip(1).all(|rate| rate == 1.0));
}
