use sim::command::{Command, Reply, Ttl};
use sim::engine::Action;

use crate::rig::*;

/// Four keys, used a second apart, of which the server may keep three. The sample sees them all.
fn victim(policy: &str, prepare: impl Fn(&mut Rig)) -> u64 {
    let mut rig = Rig::new(&format!("version=8.8, maxmemory-policy={policy}"), 20_000);
    for (index, ttl) in
        [Ttl::Clear, Ttl::In(90_000), Ttl::In(50_000), Ttl::In(70_000)].into_iter().enumerate()
    {
        rig.set(1000 * index as u64, index as u64, ttl);
    }
    prepare(&mut rig);
    let limited = settings(&format!("version=8.8, maxmemory-policy={policy}, maxkeys=3"));
    rig.apply(10_000, Action::Configure(Box::new(limited)));
    rig.servers.advance(ms(10_001));
    let gone: Vec<u64> = (0..4).filter(|&index| rig.stored(index).is_none()).collect();
    assert_eq!(gone.len(), 1, "{policy}");
    gone[0]
}

#[test]
fn each_policy_picks_its_own_victim() {
    let read_first_two = |rig: &mut Rig| (0..2).for_each(|index| _ = rig.hits(5000, index));
    assert_eq!(victim("allkeys-lru", |_| ()), 0);
    assert_eq!(victim("volatile-lru", |_| ()), 1);
    assert_eq!(victim("volatile-ttl", |_| ()), 2);
    assert_eq!(victim("allkeys-lru", read_first_two), 2);
    assert_eq!(victim("exact-lru", read_first_two), 2);
    assert_eq!(victim("allkeys-lrm", read_first_two), 0);
    assert_eq!(victim("volatile-lrm", |rig| _ = rig.set(5000, 1, Ttl::Keep)), 2);
    assert_eq!(victim("allkeys-lfu", |rig| (0..3).for_each(|index| _ = rig.hits(5000, index))), 3);
    assert_eq!(victim("volatile-lfu", |rig| (1..3).for_each(|index| _ = rig.hits(5000, index))), 3);
    assert_ne!(victim("volatile-random", |_| ()), 0);
}

#[test]
fn a_write_may_overshoot_and_the_next_is_refused() {
    for policy in ["noeviction", "volatile-lru"] {
        let mut rig = Rig::new(&format!("maxkeys=1, maxmemory-policy={policy}"), 100);
        let replies = [0, 1, 2].map(|index| rig.set(index * 10, index, Ttl::Clear));
        assert_eq!(replies, [Reply::Done, Reply::Done, Reply::OutOfMemory]);
        assert!(rig.hits(30, 0));
        assert_eq!(rig.send(40, 0, Command::Del), Reply::Done);
        assert_eq!(rig.set(50, 2, Ttl::Clear), Reply::Done);
        assert_eq!(
            values(&rig.finish().summary, ["rejected_writes", "first_rejected_write_s"]),
            [1.0, 0.02]
        );
    }
}

#[test]
fn a_stale_victim_counts_as_evicted() {
    let mut rig = Rig::new("expiration=lazy, maxkeys=6, maxmemory-policy=allkeys-lru", 100)
        .load(0..10, Some(1));
    rig.send(50, 0, Command::Other);
    assert_eq!(values(&rig.finish().summary, ["evicted_stale", "expired_keys"]), [4.0, 0.0]);
}

#[test]
fn tenacity_lets_a_command_through_before_eviction_is_done() {
    for (tenacity, wait_ms) in [(10, 0.512), (100, 9.0)] {
        let pairs = format!(
            "maxkeys=1000, maxmemory-policy=allkeys-random, key_delete_ns=1000, maxmemory-eviction-tenacity={tenacity}"
        );
        let mut rig = Rig::new(&pairs, 100).load(0..10_000, None);
        rig.send(0, 0, Command::Other);
        // 500 µs have passed at the 32nd check, after 512 victims.
        assert_eq!(
            values(&rig.finish().summary, ["latency_max_ms", "keys_end"]),
            [wait_ms, 1000.0]
        );
    }
}

#[test]
fn the_lfu_counter_rises_logarithmically_and_decays_by_the_minute() {
    let mut rig = Rig::new("maxmemory-policy=allkeys-lfu", 200_000).load(0..300, None);
    let mean = |rig: &Rig| {
        (0..300).map(|i| f64::from(rig.stored(i).unwrap().frequency.unwrap())).sum::<f64>() / 300.0
    };
    // Getting from 5 to 10 takes 105 accesses on average.
    (0..105 * 300).for_each(|step| _ = rig.hits(0, step % 300));
    let before = mean(&rig);
    assert_near(before, 9.9, 0.3);
    rig.servers.advance(ms(180_000));
    assert_near(mean(&rig), before - 3.0, 1e-9);
}
