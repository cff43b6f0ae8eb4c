use sim::command::Ttl;
use sim::engine::Action;

use crate::rig::*;

#[test]
fn a_jump_forward_kills_keys_early() {
    let mut rig = Rig::new("", 200).load(0..5, Some(60_000));
    rig.apply(50, Action::JumpClock(3_600_000));
    let run = rig.finish();
    assert_eq!([40, 50, 100].map(|ms| at(&run, ms, "stale_keys")), [0.0, 5.0, 0.0]);
}

#[test]
fn a_jump_back_revives_keys_that_were_not_yet_removed() {
    for strategy in ["lazy", "indexed"] {
        let mut rig = Rig::new(&format!("expiration={strategy}"), 2000).load(0..5, Some(20));
        rig.apply(50, Action::JumpClock(-1000));
        assert!(rig.hits(1020, 0));
        assert!(!rig.hits(1021, 0));
        let run = rig.finish();
        assert_eq!([40, 50, 1030].map(|ms| at(&run, ms, "stale_keys")), [5.0, 0.0, 4.0]);
    }
}

#[test]
fn after_a_jump_back_the_hottest_key_looks_the_oldest() {
    let mut rig = Rig::new("maxkeys=2, maxmemory-policy=allkeys-lru", 99_000).load(0..2, None);
    rig.hits(60_000, 0);
    rig.apply(61_000, Action::JumpClock(-30_000));
    rig.set(62_000, 2, Ttl::Clear);
    assert!(!rig.hits(62_001, 0));
}
