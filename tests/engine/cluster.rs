use sim::command::SLOTS;
use sim::engine::{Action, Setup, Topology};

use crate::rig::*;

fn cluster(pairs: &str) -> Rig {
    Rig::with(Setup {
        topology: Topology { primaries: 3, ..Topology::default() },
        ..setup(pairs, 5000)
    })
}

fn keys_by_node(run: &sim::measure::Measurements) -> Vec<f64> {
    run.nodes.iter().map(|(_, row)| row.get("keys_end").unwrap()).collect()
}

#[test]
fn primaries_take_the_slots_that_redis_cli_gives_them() {
    let rig = cluster("").load(0..30_000, None);
    let count = |slots: std::ops::Range<usize>| {
        (0..30_000).filter(|&i| slots.contains(&rig.key(i).slot())).count() as f64
    };
    let expected = [count(0..5461), count(5461..10_923), count(10_923..SLOTS)];
    assert_eq!(keys_by_node(&rig.finish()), expected);
}

#[test]
fn each_primary_has_a_limit_of_its_own() {
    for version in ["7.2", "7.4", "9.1"] {
        let mut rig =
            cluster(&format!("version={version}, maxkeys=500, maxmemory-policy=allkeys-lru"))
                .load(0..3000, None);
        (0..50).for_each(|index| _ = rig.hits(10, index));
        assert_eq!(keys_by_node(&rig.finish()), [500.0; 3]);
    }
}

#[test]
fn tables_per_slot_are_swept_one_after_another() {
    let run = cluster("version=7.4").load(0..30_000, Some(1)).finish();
    assert_eq!(
        values(&run.summary, ["expired_active", "stale_keys_peak", "wave_keys"]),
        [30_000.0; 3]
    );
}

#[test]
fn migration_moves_live_keys_with_their_deadlines_and_expires_stale_ones() {
    let mut rig = cluster("expiration=lazy").load(0..300, Some(60_000)).load(300..600, Some(1));
    let moving =
        |keys: std::ops::Range<u64>| keys.filter(|&i| rig.key(i).slot() < 5461).count() as f64;
    let expected = [moving(0..300), moving(300..600)];
    rig.apply(10, Action::Migrate { slots: 0..5461, to: 2 });
    rig.servers.advance(ms(4000));
    assert!(
        (0..300).all(|index| rig.stored(index).unwrap().deadline == Some(Setup::MIDNIGHT + 60_000))
    );
    let run = rig.finish();
    assert_eq!(values(&run.summary, ["migrated_keys", "expired_lazy"]), expected);
    assert_eq!(keys_by_node(&run)[0], 0.0);
}
