use std::collections::BTreeMap;

use super::*;
use crate::random::{Purpose, Random};
use crate::server::Settings;

const NOW: UnixMillis = 1_800_000_000_000;

fn sizer(version: &str) -> Sizer {
    Sizer::new(&Settings::new(version.parse().unwrap()), false, false)
}

fn field(length: u32, deadline: UnixMillis, sizer: &Sizer) -> Field {
    Field::new(Element::text(10), Element::text(length), deadline, sizer)
}

/// Written a field at a time, each HSET followed by its HPEXPIRE.
fn written(fields: u64, length: u32, has_ttls: bool, sizer: &Sizer) -> Hash {
    let mut hash = Hash::default();
    for id in 0..fields {
        hash.set(id, field(length, NO_DEADLINE, sizer), sizer);
        if has_ttls {
            hash.set(id, field(length, NOW + 37 * id as i64, sizer), sizer);
        }
    }
    hash
}

fn bytes(hash: &Hash, sizer: &Sizer) -> u64 {
    hash.value(sizer).measurement().unwrap().1
}

#[test]
fn hashes_take_what_they_do_on_real_servers() {
    // What FLUSHALL freed for each of many such hashes, less its key.
    let without_ttls = [
        ("6.2", [248, 384, 2880, 5760, 50_784]),
        ("7.2", [208, 384, 2840, 5720, 46_648]),
        ("8.8", [198, 384, 2480, 5520, 34_786]),
        ("9.1", [256, 384, 2336, 5376, 33_184]),
    ];
    let with_ttls = [
        ("7.4", [270, 486, 3374, 6254, 60_626]),
        ("8.8", [246, 478, 2982, 6022, 48_761]),
        ("9.1", [270, 814, 2542, 5742, 43_276]),
    ];
    let mut misses = Vec::new();
    for (has_ttls, measured) in [(false, &without_ttls[..]), (true, &with_ttls)] {
        for (version, real) in measured {
            let (sizer, shapes) =
                (sizer(version), [(1, 70), (10, 20), (20, 70), (20, 200), (600, 20)]);
            for ((fields, length), &real) in shapes.into_iter().zip(real) {
                let own = bytes(&written(fields, length, has_ttls, &sizer), &sizer);
                if own.abs_diff(real) > (real * 3 / 100).max(8) {
                    misses.push((version, has_ttls, fields, length, own, real));
                }
            }
        }
    }
    assert_eq!(misses, []);
}

#[test]
fn one_long_value_unpacks_a_hash_for_good() {
    let sizer = sizer("7.2");
    let mut hash = written(3, 64, false, &sizer);
    assert_eq!(hash.encoding(), Encoding::Listpack);
    hash.set(9, field(65, NO_DEADLINE, &sizer), &sizer);
    hash.remove(9, &sizer);
    assert_eq!(hash.encoding(), Encoding::Hashtable);
}

#[test]
fn sums_are_as_long_as_a_server_prints_them() {
    let sums = [(0.1 + 0.2, "0.3"), (10.5 + 0.1, "10.6"), (1.5 + 1.5, "3"), (5e3 + 200.0, "5200")];
    for (sum, printed) in sums {
        assert_eq!(Element::sum(sum), Element::of(printed.as_bytes()));
    }
}

#[test]
fn valkey_waits_for_the_end_of_a_window_once_it_has_a_tree() {
    let sizer = sizer("9.1");
    let start = NOW / 8192 * 8192;
    for (fields, expired) in [(100, 50), (200, 0)] {
        let mut hash = Hash::default();
        (0..fields).for_each(|id| hash.set(id, field(5, start + 100 * id as i64, &sizer), &sizer));
        assert_eq!(hash.expire(start + 5000, u64::MAX, &sizer), expired);
        assert_eq!(hash.expire(start + 8192, u64::MAX, &sizer), 82 - expired);
    }
}

#[test]
fn made_up_contents_have_the_size_of_their_value() {
    for version in ["6.2", "7.4", "9.1"] {
        let sizer = sizer(version);
        for (fields, length) in [(5, 3), (100, 64), (30, 300), (2000, 20)] {
            let real = written(fields, length, false, &sizer);
            let hash = Hash::made_up(real.value(&sizer), &sizer).unwrap();
            assert_eq!((hash.len(), hash.encoding()), (fields, real.encoding()));
            let (own, real) = (bytes(&hash, &sizer), bytes(&real, &sizer));
            assert!(own.abs_diff(real) <= real / 100, "{version} {fields}: {own} for {real}");
        }
    }
}

#[test]
fn running_totals_equal_a_recount() {
    for (seed, version) in (0..12).zip(["7.4", "8.8", "9.1"].into_iter().cycle()) {
        let (sizer, mut random) = (sizer(version), Random::new(seed, Purpose::Server, 0));
        let (mut hash, mut model, mut now) = (Hash::default(), BTreeMap::new(), NOW);
        let (names, spread) = (20 << (seed % 4 * 2), [10, 20_000][seed as usize % 2]);
        for _ in 0..2000 {
            let id = random.below(names);
            match random.below(40) {
                0..6 => assert_eq!(hash.remove(id, &sizer), model.remove(&id)),
                6 => now += random.below(300) as i64 - 100,
                7 => {
                    let expired = hash.expire(now, 3, &sizer);
                    let gone: Vec<_> =
                        model.extract_if(.., |&id, _| hash.get(id).is_none()).collect();
                    assert_eq!(gone.len() as u64, expired);
                    assert!(gone.iter().all(|(_, field): &(_, Field)| field.deadline < now));
                }
                choice => {
                    let deadline = now + random.below(spread) as i64;
                    let deadline = if choice < 12 { NO_DEADLINE } else { deadline };
                    let field = field(random.below(60 + seed) as u32, deadline, &sizer);
                    hash.set(id, field, &sizer);
                    model.insert(id, field);
                }
            }
            let all = model.values().map(|field| field.bytes(hash.encoding(), &sizer));
            assert_eq!(hash.field_bytes, all.sum::<u64>());
            let stale = model.values().filter(|field| field.deadline < now);
            let stale: u64 = stale.map(|field| field.freed(hash.encoding(), &sizer)).sum();
            assert_eq!(hash.count_stale(now, &sizer), stale);
        }
        hash.expire(NO_DEADLINE, u64::MAX, &sizer);
        assert_eq!(hash.len(), model.values().filter(|field| !field.has_ttl()).count() as u64);
        assert_eq!(hash.due(), None);
    }
}
