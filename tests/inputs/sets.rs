//! Sets, sorted sets, GEO and SORT. Encodings and counts are those that real servers gave.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sim::command::Encoding::{Hashtable, Intset, Listpack, Skiplist};

use crate::commands::Client;

fn numbered(command: &str, count: u32, member: impl Fn(u32) -> String) -> String {
    (0..count).fold(command.to_owned(), |line, index| line + " " + &member(index))
}

#[test]
fn a_set_takes_the_encodings_of_its_version_and_never_goes_back() {
    for (version, mixed) in [("6.2", Hashtable), ("7.2", Listpack)] {
        let mut client = Client::new(version);
        // A header of 8 bytes and 4 for each member, even once the wide one has gone.
        client.run(&["SADD s 1 2 3 4 70000", "SREM s 70000"]);
        assert_eq!(client.measured("s"), Some((Intset, 24)));
        client.run(&["SADD s a", "SREM s a"]);
        assert_eq!(client.shape("s"), Some((mixed, 4)));
        client.run(&["SINTERSTORE t s s", &numbered("SADD many", 513, |it| it.to_string())]);
        assert_eq!(client.shape("t"), Some((Intset, 4)));
        assert_eq!(client.shape("many"), Some((Hashtable, 513)));
    }
}

#[test]
fn a_score_takes_what_its_version_writes() {
    // The lengths of the text in DUMP's payload.
    let lengths = [("0.1", 19, 3), ("1e-5", 22, 7), ("1.5e30", 22, 7), ("1700000000.123", 18, 14)];
    for (score, old, new) in lengths {
        for (version, length) in [("7.0", old), ("7.2", new)] {
            let mut client = Client::new(version);
            let text = "x".repeat(length);
            client.run(&[&numbered("ZADD z", 8, |it| format!("{score} {it}"))]);
            client.run(&[&numbered("ZADD same", 8, |it| format!("{it} {}{it}", &text[1..]))]);
            assert_eq!(client.measured("z"), client.measured("same"), "{score} on {version}");
        }
    }
}

#[test]
fn a_long_member_unpacks_a_sorted_set_but_not_what_is_stored_from_it() {
    let (mut client, long) = (Client::new("7.2"), "x".repeat(200));
    client.run(&[&format!("ZADD z 1 {long}a 2 {long}b 3 c"), "ZRANGESTORE top z 0 0 REV"]);
    client.run(&[&format!("ZREM z {long}a")]);
    assert_eq!(
        (client.shape("z"), client.shape("top")),
        (Some((Skiplist, 2)), Some((Listpack, 1)))
    );
}

#[test]
fn commands_leave_so_many_members() {
    for (line, members) in [
        ("ZREMRANGEBYSCORE z (1 3", 2),
        ("ZREMRANGEBYRANK z 0 -4", 3),
        ("ZREMRANGEBYLEX z [b +", 1),
        ("ZADD z XX 1 new", 4),
        ("ZADD z NX GT 1 new", 4),
        ("ZADD z 1 new nan other", 4),
        ("ZMPOP 2 none z MAX COUNT 3", 1),
        ("ZPOPMIN z 9", 0),
        ("ZINTERSTORE z 2 z s", 2),
        ("ZUNIONSTORE z 2 z s WEIGHTS 1 2", 5),
        ("ZDIFFSTORE z 2 s z", 1),
        ("ZRANGESTORE z z 4 (1 BYSCORE REV LIMIT 1 5", 2),
        ("SDIFFSTORE z s s", 0),
        ("SUNIONSTORE z s z", 4),
        ("SORT s ALPHA LIMIT 1 5 GET # GET name:* STORE z", 4),
        ("SORT s STORE z", 4),
        ("SORT none STORE z", 0),
        ("GEOSEARCHSTORE z g FROMLONLAT 15 37 BYRADIUS 100 km", 1),
        ("GEORADIUSBYMEMBER g Palermo 167 km STORE z", 2),
        ("GEOSEARCHSTORE z g FROMLONLAT 15 37 BYBOX 400 400 km COUNT 1", 1),
    ] {
        let mut client = Client::new("7.2");
        client.run(&["ZADD z 1 a 2 b 3 c 4 d", "SADD s a b x"]);
        client.run(&["GEOADD g 13.361389 38.115556 Palermo 15.087269 37.502669 Catania", line]);
        assert_eq!(client.count("z"), members, "{line}");
    }
}

#[test]
fn a_blocked_pop_takes_from_a_later_add() {
    let mut client = Client::new("7.2");
    client.run_as("worker", &["BZPOPMIN other z 0"]);
    client.run(&["ZADD z 1 a 2 b", "ZREM z a"]);
    assert_eq!(client.count("z"), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Copies are counted afresh, so they check the running totals.
    #[test]
    fn members_and_totals_match_a_plain_model(
        names in prop::sample::select(vec![60_u32, 4000]),
        steps in prop::collection::vec((0..40_u8, 0..4000_u32, 0..4000_u32), 2500),
    ) {
        let (mut client, mut model) = (Client::new("7.2"), BTreeMap::new());
        for (choice, name, quarters) in steps {
            let (name, score) = (format!("m{}", name % names), f64::from(quarters) / 4.0);
            let line = match choice {
                0 => {
                    model.retain(|_, it| !(*it > score && *it <= score + 3.0));
                    format!("ZREMRANGEBYSCORE z ({score} {}", score + 3.0)
                }
                1 => {
                    let mut order: Vec<_> = model.iter().map(|(name, it)| (*it, String::clone(name))).collect();
                    order.sort_by(|a, b| a.partial_cmp(b).unwrap());
                    order.iter().skip(quarters as usize).take(3).for_each(|it| _ = model.remove(&it.1));
                    format!("ZREMRANGEBYRANK z {quarters} {}", quarters + 2)
                }
                2..8 => {
                    model.remove(&name);
                    format!("ZREM z {name}")
                }
                _ => {
                    *model.entry(name.clone()).or_insert(0.0) += score;
                    format!("ZINCRBY z {score} {name}")
                }
            };
            client.run(&[&line, &format!("{} s {name}", if choice < 8 { "SREM" } else { "SADD" })]);
            prop_assert_eq!(client.count("z") as usize, model.len(), "{}", line);
        }
        client.run(&["ZUNIONSTORE z2 1 z", "SUNIONSTORE s2 s"]);
        for (kept, fresh) in [("z", "z2"), ("s", "s2")] {
            let [kept, fresh] = [kept, fresh].map(|name| client.measured(name).unwrap());
            // A table's arrays depend on its past, by at most 16 bytes a member.
            let slack = if kept.0 == Listpack { 0 } else { 16 * u64::from(client.count("s")) };
            prop_assert!(kept.0 == fresh.0 && kept.1.abs_diff(fresh.1) <= slack, "{kept:?} {fresh:?}");
        }
    }
}
