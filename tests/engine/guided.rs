//! `guided`. A table of under 120 keys is one coarse run.

use sim::command::{Command, Request, Ttl};
use sim::engine::{Action, Setup, Topology};

use crate::rig::*;

/// Looking at a key costs a microsecond, so the CPU time counts the looks.
const COUNTING: &str = "expiration=guided, key_check_ns=1000";

fn keys_looked_at(rig: Rig) -> f64 {
    (total(&rig.finish(), "expire_cpu_ms") * 1000.0).round()
}

#[test]
fn a_run_is_read_once_for_each_deadline_that_comes_due() {
    let pairs = format!("{COUNTING}, guided_visit_ns=100000");
    let rig = Rig::new(&pairs, 2000).load(0..1, Some(130)).load(1..3, Some(1000));
    let run = rig.load(3..7, Some(9000)).finish();
    // The deadlines are noted as 191 and 1,023 ms. The ticks after them read seven keys and six.
    let keys = [190, 210, 1090, 1110].map(|millis| at(&run, millis, "keys"));
    assert_eq!(keys, [7.0, 6.0, 6.0, 4.0]);
    assert_eq!(total(&run, "expire_cpu_ms"), 0.213);
}

#[test]
fn a_deadline_that_is_put_off_wastes_one_visit() {
    let mut rig = Rig::new(COUNTING, 5000).load(0..1, Some(1000)).load(1..5, Some(9000));
    (1..9).for_each(|nth| _ = rig.set(nth * 100, 0, Ttl::In(8000)));
    assert_eq!(keys_looked_at(rig), 5.0);
}

#[test]
fn the_runs_count_as_memory_until_another_strategy_takes_over() {
    let used = |strategy: &str| {
        let mut rig = Rig::new(strategy, 100).load(0..10_000, Some(9000));
        rig.apply(50, Action::Configure(Box::new(settings("expiration=lazy"))));
        let run = rig.finish();
        [40, 60].map(|millis| at(&run, millis, "used_memory"))
    };
    let [lazy, _] = used("expiration=lazy");
    // An eighth of a byte a key affords 256 runs of 3.2 bytes, and a pointer.
    assert_eq!(used("expiration=guided"), [lazy + 828.0, lazy]);
}

#[test]
fn runs_are_fine_only_while_many_visits_are_wasted() {
    let extra = |strategy: &str| {
        let rig = Rig::with(Setup { sample_every: Some(ms(10_000)), ..setup(strategy, 140_000) });
        let mut rig = rig.load(0..10_000, Some(999_000));
        (0..1000).for_each(|nth| _ = rig.set(nth * 5, 10_000 + nth, Ttl::In(100)));
        let run = rig.finish();
        [1, 13].map(|row| values(&run.series[row], ["used_memory"])[0])
    };
    let ([early, late], [exact, _]) = (extra("expiration=guided"), extra("expiration=timer"));
    // 2,048 runs, and then 256.
    assert_eq!([early - exact, late - exact], [6562.0, 828.0]);
}

#[test]
fn a_wave_takes_four_fifths_of_an_idle_server_in_short_slices() {
    let run =
        Rig::new("expiration=guided, key_delete_ns=1000", 300).load(0..80_000, Some(1)).finish();
    assert_eq!(total(&run, "longest_stall_ms"), 0.25);
    assert_near(at(&run, 150, "keys"), 40_000.0, 250.0);
    assert_eq!(at(&run, 210, "keys"), 0.0);
}

#[test]
fn no_visit_outlasts_a_slice_when_the_last_keys_of_a_wave_share_a_run() {
    let run = Rig::new(COUNTING, 500).load(0..80_000, Some(1)).finish();
    assert_eq!(values(&run.summary, ["longest_stall_ms", "keys_end"]), [0.25, 0.0]);
}

#[test]
fn a_wave_gives_way_to_clients_down_to_a_quarter_of_the_time() {
    let run_at = |gap_ns: u64| {
        let pairs = "expiration=guided, key_delete_ns=1000, command_ns=6000";
        let mut rig = Rig::new(pairs, 200).load(0..100_000, Some(1));
        for nth in 0..ms(100) / gap_ns {
            rig.servers.execute(&Request::new(
                ms(100) + nth * gap_ns,
                rig.key(999_999),
                Command::GET,
            ));
        }
        rig.finish()
    };
    let (busy, overloaded) = (run_at(10_000), run_at(3000));
    assert_near(total(&busy, "expired_keys"), 40_000.0, 1000.0);
    assert!(total(&busy, "latency_max_ms") < 1.0);
    assert_near(total(&overloaded, "expired_keys"), 25_000.0, 1500.0);
}

#[test]
fn a_replica_that_takes_over_reads_every_run_once() {
    let topology = Topology { replicas: 1, ..Topology::default() };
    let mut rig = Rig::with(Setup { topology, ..setup(COUNTING, 1000) }).load(0..5000, Some(9000));
    rig.apply(250, Action::Failover(None));
    assert_eq!(keys_looked_at(rig), 5000.0);
}

#[test]
fn a_quiet_week_reads_each_key_once() {
    let week = 7 * 86_400_000;
    let rig = Rig::with(Setup { sample_every: None, ..setup(&format!("{COUNTING}, hz=1"), week) });
    assert_eq!(keys_looked_at(rig.load(0..5000, Some(4 * week as i64))), 5000.0);
}
