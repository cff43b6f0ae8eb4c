//! The keyspace against a sorted map.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::command::Key;
use crate::random::{Purpose, Random};
use crate::server::Version;

type Model = BTreeMap<(u16, u64), Entry>;

/// Sweeps the keys with a TTL in batches of `wanted`, as if their dict were right for them.
fn swept(keyspace: &mut Keyspace, db: usize, wanted: usize) -> Vec<u64> {
    for shard in 0..keyspace.shard_count() {
        let dict = Dict::settled(keyspace[shard].len(KeySet::Volatile), keyspace.rules);
        *keyspace[shard].dict_mut(KeySet::Volatile) = dict;
    }
    let (mut cursor, mut hashes, mut ended) = (Cursor::default(), Vec::new(), false);
    while !ended {
        let mut batch = ScanBatch::new(wanted, 50);
        ended = keyspace.scan(db, KeySet::Volatile, &mut cursor, &mut batch);
        hashes.extend(batch.keys.iter().map(|id| id.hash));
    }
    hashes.sort_unstable();
    hashes
}

fn check_reads(keyspace: &mut Keyspace, model: &Model, db: u16, size: usize) {
    let of_db = model.range((db, 0)..(db + 1, 0)).map(|(_, entry)| entry);
    let volatile: Vec<_> = of_db.filter(|it| it.has_ttl()).map(|it| it.hash).collect();
    assert_eq!(swept(keyspace, db.into(), size), volatile);
    if volatile.is_empty() {
        return;
    }
    let mut random = Random::new(size as u64, Purpose::Server, 0);
    let (mut draws, size) = (Draws::new(&mut random), size.min(volatile.len()));
    let mut sample = draws.sample(keyspace, &mut random, db.into(), KeySet::Volatile, size);
    let places = std::iter::from_fn(|| sample.next(keyspace));
    let mut hashes: Vec<_> = places.map(|place| keyspace.entry(place).hash).collect();
    hashes.sort_unstable();
    hashes.dedup();
    assert_eq!(hashes.len(), size);
    assert!(hashes.iter().all(|hash| volatile.contains(hash)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// A step stores or removes a key. `crowding` pushes all hashes to the end of the table.
    #[test]
    fn it_agrees_with_a_sorted_map(
        steps in prop::collection::vec((0..400u64, 0..3u16, any::<bool>(), 0..4u8), 0..900),
        crowding in 0..5u32,
        per_slot: bool,
        size in 1..100usize,
    ) {
        let rules = &"7.4".parse::<Version>().unwrap().profile().tables;
        let (mut keyspace, mut model) = (Keyspace::new(rules, per_slot), Model::new());
        let mut handles = BTreeMap::new();
        for (id, db, has_ttl, action) in steps {
            let hash = !((id + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> crowding);
            let key = Key { hash, ..Key::default() }.in_slot((id % 9 * 1000) as u16);
            let (db, hash) = (if per_slot { 0 } else { db }, key.hash);
            let deadline = if has_ttl { 5 } else { NO_DEADLINE };
            let entry = Entry { hash, deadline, shape: action.into(), stamp: id as u32 };
            let place = keyspace.find(db, key);
            prop_assert_eq!(place.map(|at| keyspace.entry(at)), model.get(&(db, hash)).copied());
            match (place, action) {
                (Some(place), 0) => _ = keyspace.remove(place),
                (Some(place), _) => keyspace.update(place, entry.shape, deadline),
                (None, 0) => {}
                (None, _) => {
                    let shard = keyspace.shard_or_new(db, key);
                    while keyspace.insert(shard, &entry).is_none() {
                        keyspace.grow(shard, f64::INFINITY);
                    }
                    let place = keyspace.find(db, key).unwrap();
                    prop_assert_eq!(keyspace.word(place, 1), 0);
                    keyspace.set_word(place, 1, u64::from(entry.stamp) + 1);
                    handles.entry((db, hash)).or_insert(KeyId::new(hash, place));
                }
            }
            if action == 0 { model.remove(&(db, hash)) } else { model.insert((db, hash), entry) };
        }
        for (name, handle) in handles {
            let found = keyspace.find_id(handle).map(|at| (keyspace.entry(at), keyspace.word(at, 1)));
            prop_assert_eq!(found, model.get(&name).map(|entry| (*entry, u64::from(entry.stamp) + 1)));
        }
        prop_assert_eq!(keyspace.entries(KeySet::AllKeys).count(), model.len());
        (0..3).for_each(|db| check_reads(&mut keyspace, &model, db, size));
    }
}
