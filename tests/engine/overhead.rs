//! Memory beside the keys. The expected figures are those of real servers that were sent the same
//! commands: Redis 6.2.6, 7.2.11, 7.4.7 and 8.8.0, and Valkey 9.1.0.

use sim::command::{Command, Reply, Request, Ttl};
use sim::engine::{Action, Setup, Topology};
use sim::measure::Measurements;

use crate::rig::*;

const HOUR: i64 = 3_600_000;

/// A server with its version's default costs.
fn stock(pairs: &str, duration_ms: u64) -> Setup {
    let mut setup = setup(pairs, duration_ms);
    setup.settings.costs = setup.settings.profile().costs;
    setup
}

fn replicated(setup: Setup) -> Rig {
    Rig::with(Setup { topology: Topology { replicas: 1, ..Topology::default() }, ..setup })
}

fn write(rig: &mut Rig, index: u64) {
    rig.set(index / 20, index, Ttl::In(HOUR));
}

fn memory(run: &Measurements, at_ms: u64) -> f64 {
    at(run, at_ms, "used_memory")
}

#[test]
fn each_command_takes_a_histogram_when_it_first_runs() {
    for (version, empty, used) in [
        ("7.2", 938_816.0, 1_012_912.0),
        ("7.4", 1_021_216.0, 1_095_376.0),
        ("8.8", 783_624.0, 857_824.0),
        ("9.1", 954_624.0, 1_028_848.0),
    ] {
        let mut rig = Rig::with(stock(&format!("version={version}"), 100));
        for command in [Command::set(VALUE, Ttl::Clear), Command::GET, Command::Del].repeat(2) {
            rig.send(15, 0, command);
        }
        let run = rig.finish();
        assert_near(memory(&run, 10), empty, 1000.0);
        assert_near(memory(&run, 100), used, 1000.0);
    }
}

#[test]
fn a_refused_command_takes_no_histogram_and_a_restart_frees_them() {
    let mut rig = Rig::new("command_histogram_bytes=1000, maxmemory=1500", 100);
    rig.send(5, 0, Command::GET);
    // SELECT is the second.
    rig.servers.execute(&Request { db: 1, ..Request::new(ms(15), rig.key(0), Command::GET) });
    assert_eq!(rig.set(25, 0, Ttl::Clear), Reply::OutOfMemory);
    rig.apply(35, Action::Restart(None));
    let run = rig.finish();
    assert_eq!([10, 20, 30, 40].map(|at| memory(&run, at)), [1000.0, 2000.0, 2000.0, 0.0]);
}

#[test]
fn the_tables_of_redis_8_grow_by_the_keys_that_turn_over() {
    for (version, lasting, filled, turned_over) in [
        ("8.8", 0, 12_149_880.0, 12_637_112.0),
        ("8.8", 55_000, 12_144_856.0, 12_148_248.0),
        ("7.2", 0, 14_037_792.0, 14_037_792.0),
    ] {
        let mut rig = Rig::with(stock(&format!("version={version}"), 6100));
        (0..60_000).for_each(|index| write(&mut rig, index));
        rig.send(2999, 999_999, Command::Del);
        for index in 60_000..120_000 {
            rig.send(index / 20, index - 60_000 + lasting, Command::Del);
            write(&mut rig, index);
        }
        let run = rig.finish();
        assert_near(memory(&run, 3000), filled, 25_000.0);
        assert_near(memory(&run, 6100), turned_over, 50_000.0);
    }
}

#[test]
fn a_small_cache_evicts_as_many_keys_as_a_real_one() {
    for (version, policy, evicted, percent) in [
        ("7.2", "allkeys-random", 37_151.0, 1.0),
        ("8.8", "volatile-ttl", 29_332.0, 1.0),
        // Random eviction favours keys that are alone in a bucket, so more of the rest collide.
        ("8.8", "allkeys-random", 28_881.0, 3.0),
        ("9.1", "volatile-ttl", 27_562.0, 1.0),
    ] {
        let pairs = format!("version={version}, maxmemory=12mb, maxmemory-policy={policy}");
        let mut rig = Rig::with(stock(&pairs, 4600));
        (0..90_000).for_each(|index| write(&mut rig, index));
        assert_near(total(&rig.finish(), "evicted_keys"), evicted, evicted * percent / 100.0);
    }
}

#[test]
fn a_write_moves_a_rehash_on_by_as_many_steps_as_it_has_searches() {
    for (version, writes) in [("7.2", 1710.0), ("8.8", 5150.0)] {
        let pairs = format!("version={version}, activerehashing=no");
        let mut rig = Rig::new(&pairs, 6000).load(0..8192, Some(HOUR));
        (0..6000).for_each(|nth| _ = rig.set(nth, 8192 + nth, Ttl::In(HOUR)));
        let run = rig.finish();
        // Memory first falls when the main table's old array is freed.
        let falls = |&at: &u64| memory(&run, at + 10) < memory(&run, at) - 30_000.0;
        assert_near((0..6000).step_by(10).find(falls).unwrap() as f64, writes, 100.0);
    }
}

#[test]
fn from_7_0_the_backlog_grows_as_it_is_written() {
    // `mem_total_replication_buffers` less `mem_not_counted_for_evict`, after so many writes.
    let writes = [1, 1001, 4001, 12_001];
    let growing = [20_504.0, 164_032.0, 594_616.0, 1_052_736.0];
    for (version, real) in [("6.2", [1_048_576.0; 4]), ("7.2", growing), ("9.1", growing)] {
        let setup = setup(&format!("version={version}, repl-backlog-size=1mb"), 100);
        let [with_replica, alone] = [replicated(setup.clone()), Rig::with(setup)].map(|mut rig| {
            for nth in 0..12_001 {
                let stage = writes.iter().filter(|&&count| nth >= count).count() as u64;
                rig.set(5 + 10 * stage, 0, Ttl::Clear);
            }
            rig.finish()
        });
        for (at, real) in [10, 20, 30, 40].into_iter().zip(real) {
            assert_near(memory(&with_replica, at) - memory(&alone, at), real, 64.0);
        }
        let peaks = with_replica.nodes.iter().map(|(_, node)| node.get("used_memory_peak"));
        assert_eq!(peaks.collect::<Vec<_>>(), [Some(memory(&with_replica, 100)); 2]);
    }
}

#[test]
fn a_backlog_as_large_as_maxmemory_refuses_no_write_while_it_is_mostly_empty() {
    let pairs = "version=9.1, maxmemory=10mb, maxmemory-policy=allkeys-lru";
    let mut rig = replicated(stock(pairs, 20_000));
    assert!((0..20_000).all(|nth| rig.set(nth, nth % 5000, Ttl::Clear) == Reply::Done));
    assert_eq!(total(&rig.finish(), "evicted_keys"), 0.0);
}

#[test]
fn a_sample_has_its_share_of_the_backlog() {
    let mut rig = replicated(Setup { scale: 10, ..setup("", 100) });
    (0..400).for_each(|_| _ = rig.set(5, 0, Ttl::Clear));
    // 4,000 writes on the whole server, beside ten keys.
    assert_near(memory(&rig.finish(), 100), 594_616.0 + 10.0 * KEY_BYTES, 2000.0);
}
