//! Dumps that real servers saved.

use sim::Result;
use sim::command::Encoding::{Hashtable, Intset, Listpack, Quicklist, Skiplist};
use sim::command::{KeyHasher, Kind, Value};
use sim::engine::StoredKey;
use sim::values::Saved;
use sim::workload::dump::Dump;
use sim::workload::{Input, Keying};

use crate::support::*;

const WRITERS: [&str; 4] = ["redis-6.2", "redis-7.4", "redis-8.8", "valkey-9.1"];

pub fn load(bytes: &[u8], keying: &Keying) -> Result<(Dump, Vec<StoredKey>)> {
    let (file, mut keys) = (saved(bytes), Vec::new());
    let dump = Dump::survey(&Input::new(file.path())?)?;
    dump.load(keying, true, |plain, saved| {
        keys.extend(plain.iter().copied().chain(saved.iter().map(|key| key.stored)));
    })?;
    Ok((dump, keys))
}

pub fn every_type(writer: &str) -> Vec<u8> {
    unpacked(&format!("every-type-{writer}.rdb.zst"))
}

fn find(keys: &[StoredKey], name: &str) -> StoredKey {
    *keys.iter().find(|stored| stored.key == key(name)).unwrap_or_else(|| panic!("no {name}"))
}

#[test]
fn every_type_is_measured() {
    for writer in WRITERS {
        let (dump, keys) = load(&every_type(writer), &keying()).unwrap();
        assert_eq!(dump.version.unwrap().to_string(), writer);
        assert_eq!(dump.databases, [(0, if writer == "redis-8.8" { 16 } else { 15 }), (3, 1)]);
        for (name, value) in [
            ("text", Value::text(5)),
            ("small", Value::integer(7)),
            ("number", Value::integer(-123_456_789_012)),
            ("42", Value::text(1)),
            ("long", Value::text(1000)),
            ("bighash", Value::hash(600, 9, 10)),
            ("ints", Value::collection(Kind::IntegerSet, 3, 4)),
            ("set", Value::collection(Kind::Set, 3, 2)),
            ("bigset", Value::collection(Kind::Set, 600, 5)),
            ("zset", Value::collection(Kind::SortedSet, 2, 2)),
            ("bigzset", Value::collection(Kind::SortedSet, 200, 5)),
            ("list", Value::collection(Kind::List, 2000, 8)),
        ] {
            assert_eq!(find(&keys, name).value, value, "{name} by {writer}");
        }
        let outline = |name| (find(&keys, name).value.kind, find(&keys, name).value.elements);
        assert_eq!(["hash", "fields"].map(outline), [(Kind::Hash, 2), (Kind::Hash, 3)]);
        assert_eq!(outline("stream").0, Kind::Opaque);
    }
}

#[test]
fn deadlines_and_eviction_state_are_kept() {
    for writer in WRITERS {
        let (dump, keys) = load(&every_type(writer), &keying()).unwrap();
        let left = find(&keys, "42").deadline.unwrap() - dump.written.unwrap();
        assert!((3_596_000..3_600_000).contains(&left), "{left}");
        let text = find(&keys, "text");
        assert_eq!((text.deadline, find(&keys, "elsewhere").db), (None, 3));
        match writer {
            "redis-6.2" | "redis-8.8" => assert!((1..=3).contains(&text.idle_seconds)),
            _ => assert!(matches!(text.frequency, Some(4 | 5))),
        }
    }
}

#[test]
fn field_ttls_are_counted_and_no_key_is_named() {
    for writer in &WRITERS[1..] {
        let description = load(&every_type(writer), &keying()).unwrap().0.describe().join("\n");
        assert_says(&description, &["3 hash fields with a TTL", "(list of 2000)"]);
        assert!(!description.contains("bighash"));
    }
}

#[test]
fn keys_go_to_the_group_of_their_longest_prefix() {
    let prefixes = ["b", "bigs"].map(String::from);
    let keying = Keying::new(KeyHasher::new(1, false), 5, &prefixes, 16);
    let (_, keys) = load(&every_type("redis-6.2"), &keying).unwrap();
    let count = |group| keys.iter().filter(|stored| stored.key.group == group).count();
    assert_eq!([5, 6, 7].map(count), [2, 1, 13]);
    assert_eq!(Keying::groups(&prefixes).unwrap()[2].name, "other");
}

#[test]
fn a_cut_or_changed_dump_is_an_error() {
    let whole = every_type("valkey-9.1");
    for length in [0, 5, 9, 100, whole.len() / 2, whole.len() - 9, whole.len() - 1] {
        assert!(load(&whole[..length], &keying()).is_err(), "{length}");
    }
    let mut changed = whole.clone();
    changed[whole.windows(5).position(|five| five == b"hello").unwrap()] = b'j';
    assert_says(load(&changed, &keying()).unwrap_err(), &["checksum"]);
}

/// The members that come with each key, and whether they are kept.
fn members(writer: &str, commands_follow: bool) -> impl Fn(&str) -> (Saved, bool) {
    let (file, mut keys) = (saved(every_type(writer)), Vec::new());
    let dump = Dump::survey(&Input::new(file.path()).unwrap()).unwrap();
    dump.load(&keying(), commands_follow, |_, saved| keys.extend(saved)).unwrap();
    move |name| {
        let found = keys.iter().find(|it| it.stored.key == key(name)).unwrap();
        ((*found.saved).clone(), found.is_kept)
    }
}

#[test]
fn collections_come_with_their_encodings_and_members() {
    for writer in WRITERS {
        let members = members(writer, true);
        let outline = |name| match members(name) {
            (Saved::Hash(hash), true) => (hash.encoding, hash.pairs.iter().len() / 2),
            (Saved::Set(set), true) => (set.encoding, set.members.iter().len()),
            (Saved::SortedSet(set), true) => (set.encoding, set.scores.len()),
            (Saved::List(list), true) => {
                (Quicklist, list.nodes.iter().flat_map(|it| it.iter()).count())
            }
            other => panic!("{other:?}"),
        };
        let small_set = if writer == "redis-6.2" { Hashtable } else { Listpack };
        assert_eq!(
            ["hash", "bighash", "ints", "set", "zset", "bigzset", "list"].map(outline),
            [
                (Listpack, 2),
                (Hashtable, 600),
                (Intset, 3),
                (small_set, 3),
                (Listpack, 2),
                (Skiplist, 200),
                (Quicklist, 2000)
            ]
        );
        let (Saved::Stream(stream), _) = members("stream") else { panic!() };
        assert_eq!(stream.nodes.last().unwrap().ids.last(), Some(&stream.last_id));
    }
}

#[test]
fn without_a_trace_only_hashes_with_field_ttls_keep_their_members() {
    for writer in &WRITERS[1..] {
        let members = members(writer, false);
        assert_eq!(["hash", "set", "fields"].map(|name| members(name).1), [false, false, true]);
        let (Saved::Hash(hash), _) = members("fields") else { panic!() };
        assert!(hash.deadlines.iter().flatten().all(|&at| at > 1_700_000_000_000));
    }
}
