//! The commands on keys of any type that need their words (db.c, cluster.c).

use xxhash_rust::xxh3::xxh3_64;

use super::{Handler, Invocation};
use crate::command::{KeyNames, Kind, integer, is_option as is, matches_pattern};
use crate::engine::node::Node;
use crate::keyspace::{Cursor, Place};
use crate::measure::Count;
use crate::server::ScanType;
use crate::stats::RemovalCause;

pub(super) const HANDLERS: &[(&str, Handler)] =
    &[("MIGRATE", migrate), ("SCAN", scan), ("SWAPDB", swap_databases)];

const DEFAULT_SCAN_COUNT: u32 = 10;
/// The most iterations whose places are kept.
const MOST_CURSORS: usize = 4096;

const TYPES: [(&str, Kind); 6] = [
    ("string", Kind::Text),
    ("hash", Kind::Hash),
    ("set", Kind::Set),
    ("zset", Kind::SortedSet),
    ("list", Kind::List),
    ("stream", Kind::Opaque),
];

/// The other server is taken to accept the keys.
fn migrate(node: &mut Node, call: &Invocation) -> Option<()> {
    let mut options = call.args[5..].iter().take_while(|option| !is(option, "KEYS"));
    let copies = options.any(|option| is(option, "COPY"));
    let found: Vec<_> =
        call.keys.iter().filter(|&&key| node.read(call.db, key).is_some()).collect();
    for &&key in found.iter().filter(|_| !copies) {
        node.delete(call.db, key, node.store.settings.lazyfree_server_del);
    }
    found.first().map(drop)
}

/// It takes a server no time. Here each key is moved, and counts as deleted and created.
fn swap_databases(node: &mut Node, call: &Invocation) -> Option<()> {
    let database = |word| {
        let number = u16::try_from(integer(word)?).ok();
        number.filter(|&number| u64::from(number) < node.store.settings.databases)
    };
    let (one, other) = (database(call.args[0])?, database(call.args[1])?);
    if one == other || node.store.clustered {
        return None;
    }
    let swapped = |db| if db == one || db == other { one ^ other ^ db } else { db };
    node.off_the_clock(|node| {
        let records = node.store.records().filter(|&(db, _)| swapped(db) != db);
        let records: Vec<_> = records.collect();
        let take = |(db, record): (u16, crate::store::Record)| {
            let place = node.store.keyspace.find(db, record.key)?;
            let contents = node.store.contents(place).cloned();
            node.remove(place, RemovalCause::Deleted, false);
            Some((swapped(db), record, contents))
        };
        for (db, record, contents) in Vec::from_iter(records.into_iter().filter_map(take)) {
            node.adopt(db, record, contents);
            node.store.stats.count(record.key.group, Count::Created);
        }
        node.store.settle_dicts(Some(one));
        node.store.settle_dicts(Some(other));
    });
    node.known_strings.move_databases(swapped);
    node.key_names.move_databases(swapped);
    Some(())
}

/// The capture's cursors are places in another table, so only 0 is heeded. An iteration is known
/// by its filters, since a client may go on with it over another connection.
fn scan(node: &mut Node, call: &Invocation) -> Option<()> {
    for (address, name) in call.call.names.iter().flat_map(KeyNames::iter) {
        if node.store.keyspace.find(address.0, address.1).is_some() {
            let address = (address.0, address.1.hash);
            node.key_names.set(address, Some(name.into()), &node.store.keyspace);
        }
    }
    let (mut count, mut pattern, mut type_name) = (DEFAULT_SCAN_COUNT, None, None);
    let (options, []) = call.args[1..].as_chunks() else { return None };
    for &[option, word] in options {
        match &option.to_ascii_uppercase()[..] {
            b"COUNT" => count = integer(word).filter(|&it| it > 0)?.min(u32::MAX.into()) as u32,
            b"MATCH" => pattern = Some(word).filter(|&pattern| pattern != b"*"),
            b"TYPE" => type_name = Some(word),
            _ => return None,
        }
    }
    let filters = [pattern, type_name].map(|word| word.map_or(0, xxh3_64));
    let iteration = (call.db, filters[0] ^ filters[1].rotate_left(1));
    if node.scan_cursors.len() > MOST_CURSORS {
        node.scan_cursors.clear();
    }
    if call.args[0] == b"0" {
        node.scan_cursors.insert(iteration, Cursor::default());
    }
    let found = node.scan_on(iteration, count);
    let rule = type_name.map(|_| node.store.profile.strings.scan_type);
    let kind = TYPES.iter().find(|(name, _)| type_name.is_some_and(|word| is(word, name)));
    let mut matching_share = None;
    for &id in &found {
        let Some(place) = node.store.keyspace.find_id(id) else { continue };
        if rule != Some(ScanType::Reads) && !node.store.is_stale(place) {
            continue;
        }
        let record = node.store.record(place);
        // A key whose name is not known matches as often as the others of the batch do.
        let matches = name_matches(node, call.db, place, pattern).unwrap_or_else(|| {
            let share = *matching_share.get_or_insert_with(|| {
                let places = found.iter().filter_map(|&id| node.store.keyspace.find_id(id));
                let known = places.filter_map(|place| name_matches(node, call.db, place, pattern));
                known.fold((0, 0), |(yes, all), matches| (yes + u64::from(matches), all + 1))
            });
            share.1 == 0 || xxh3_64(&{ record.key.hash }.to_le_bytes()) % share.1 < share.0
        });
        match rule {
            _ if !matches => {}
            Some(ScanType::Reads) => _ = node.read_no_touch(call.db, record.key),
            Some(ScanType::FiltersFirst)
                if !kind.is_some_and(|it| it.1.same_type(record.value.kind)) => {}
            _ => _ = node.expire_if_needed(place),
        }
    }
    Some(())
}

/// None if that depends on a name that is not known.
fn name_matches(node: &Node, db: u16, place: Place, pattern: Option<&[u8]>) -> Option<bool> {
    let Some(pattern) = pattern else { return Some(true) };
    let name = node.key_names.get(db, node.store.record(place).key.hash)?;
    Some(matches_pattern(pattern, name))
}
