use sim::command::{Command, Request, Ttl};

use crate::rig::*;

#[test]
fn a_key_lives_through_the_millisecond_of_its_deadline() {
    let mut rig = Rig::new("expiration=lazy", 100).load(0..2, Some(50));
    assert!(rig.hits(50, 0));
    assert!(!rig.hits(51, 0));
    let run = rig.finish();
    assert_eq!(
        values(&run.summary, ["expired_lazy", "misses_expired", "stale_keys_end"]),
        [1.0; 3]
    );
    // One key is stale for the last 49 of 100 ms, and its lag so far is 50 ms.
    assert_eq!(total(&run, "stale_bytes_mean"), TTL_KEY_BYTES * 0.49);
    assert_eq!(total(&run, "expiry_lag_max_ms"), 50.0);
}

#[test]
fn periodic_serves_a_stale_key_until_the_next_tick() {
    let mut rig = Rig::new("expiration=periodic", 200).load(0..1, Some(50));
    assert!(rig.hits(99, 0));
    assert!(!rig.hits(100, 0));
    let names = ["stale_reads", "hit_rate", "fresh_hit_rate", "expired_active"];
    assert_eq!(values(&rig.finish().summary, names), [1.0, 0.5, 0.0, 1.0]);
}

#[test]
fn timers_hold_up_the_next_command_until_all_have_fired() {
    let costs = "expiration=timer, key_delete_ns=900, timer_clear_ns=100, timer_bytes=40";
    let mut rig = Rig::new(costs, 200).load(0..50_000, Some(9));
    assert!(!rig.hits(20, 7));
    let run = rig.finish();
    // 50,000 µs of work from 10 ms on.
    let names = ["longest_stall_ms", "expire_cpu_ms", "latency_max_ms", "expired_lazy"];
    assert_eq!(values(&run.summary, names), [50.0, 50.0, 40.0, 0.0]);
    assert_eq!(total(&run, "stale_bytes_peak"), 50_000.0 * (TTL_KEY_BYTES + 40.0));
}

#[test]
fn the_index_finds_cold_keys_that_the_sweep_passes_over() {
    let expired = |strategy| {
        let rig =
            Rig::new(strategy, 1000).load(0..99_000, Some(9_000)).load(99_000..100_000, Some(1));
        total(&rig.finish(), "expired_keys")
    };
    assert_eq!(expired("expiration=indexed"), 1000.0);
    // Ten ticks see some 200 keys, of which 1% are stale.
    assert!(expired("expiration=combined") < 10.0);
}

#[test]
fn a_quiet_tick_looks_at_about_twenty_keys_or_more_with_effort() {
    for (effort, keys) in [(1, 20.0), (10, 65.0)] {
        let pairs = format!("key_check_ns=100, active-expire-effort={effort}");
        let run = Rig::new(&pairs, 10_050).load(0..10_000, Some(99_000)).finish();
        // Buckets are taken whole, which adds a fraction of a key.
        assert_near(total(&run, "expire_cpu_ms") * 1e6 / 100.0 / 100.0, keys + 0.3, 0.3);
    }
}

#[test]
fn a_saturated_cycle_takes_a_fifth_of_an_idle_thread_and_most_of_a_busy_one() {
    let cpu_percent = |busy: bool| {
        let mut rig = Rig::new("key_delete_ns=1000", 1100).load(0..700_000, Some(1));
        for at in (0..22_000).filter(|_| busy) {
            rig.servers.execute(&Request::new(at * 50_000, rig.key(0), Command::Other));
        }
        total(&rig.finish(), "expire_cpu_ms") / 10.0
    };
    // The budget is looked at every 16 rounds, or 0.33 ms, so a fast cycle takes 1 or 1.3 ms. Each
    // period of 25 + 100 ms has one of them, or one every 2 ms.
    assert_near(cpu_percent(false), (25.2 + 1.15) / 1.252, 0.5);
    assert_near(cpu_percent(true), (25.2 + 50.0 * 1.15) / 1.252, 6.0);
}

#[test]
fn the_repaired_trigger_runs_fast_cycles_without_a_time_out() {
    let stale = |pairs| {
        let mut rig = Rig::new(pairs, 20_000);
        (0..20_000).for_each(|at| _ = rig.set(at, at, Ttl::In(2000)));
        total(&rig.finish(), "stale_keys_mean")
    };
    assert!(stale("version=8.10") < 0.8 * stale("version=8.8"));
}

#[test]
fn scan_expires_the_stale_keys_that_it_meets_and_keys_does_not() {
    let mut rig = Rig::new("expiration=lazy", 100).load(0..100, Some(1));
    rig.send(10, 0, Command::Keys);
    rig.send(20, 0, Command::Scan { count: 1000 });
    let run = rig.finish();
    assert_eq!([at(&run, 10, "keys"), at(&run, 20, "keys")], [100.0, 0.0]);
}

#[test]
fn an_expired_event_is_as_late_as_the_removal() {
    let setup = setup("notify-keyspace-events=Ex, notify-within=60ms", 200);
    let mut rig = Rig::with(sim::engine::Setup { log_notifications: true, ..setup });
    rig.set(0, 0, Ttl::In(30));
    rig.set(0, 1, Ttl::In(50));
    rig.servers.advance(ms(200));
    let mut lags: Vec<_> =
        rig.servers.take_notifications().iter().map(|it| (it.at, it.lag_ms)).collect();
    lags.sort_unstable();
    assert_eq!(lags, [(ms(100), Some(50)), (ms(100), Some(70))]);
    assert_eq!(
        values(&rig.finish().summary, ["expired_events", "expired_on_time_rate"]),
        [2.0, 0.5]
    );
}
