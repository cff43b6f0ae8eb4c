//! Corrects MEMORY USAGE (`objectComputeSize` in object.c) to what a key adds to `used_memory`.

use super::format::SampledLine;
use crate::command::Value;
use crate::keyspace::dict_bytes;
use crate::memory::Sizer;
use crate::server::Layout;

const OBJECT: u64 = 16;
const ENTRY: u64 = 24;

/// What a key with this `usage` takes, beside its share of the dicts' arrays.
pub(super) fn real_bytes(sizer: &Sizer, key: &SampledLine, usage: u64) -> u64 {
    let own = sizer.key(key.name_length, Value::integer(i64::MAX), key.deadline_ms.is_some()).bytes;
    // The entry in the dict of deadlines is not counted.
    let is_apart = sizer.profile.layout == Layout::Separate && key.deadline_ms.is_some();
    let counted = own - if is_apart { ENTRY } else { 0 };
    match sizer.profile.layout {
        Layout::Bucketed => usage,
        // The value may be inside the object, so that there is nothing to take apart.
        Layout::KeyInObject if key.kind == "string" => usage,
        _ => own + of_value(sizer, key, usage.saturating_sub(counted)),
    }
}

fn of_value(sizer: &Sizer, key: &SampledLine, usage: u64) -> u64 {
    const LIST_HEADERS: u64 = 72;
    const FULL_LIST_NODE: u64 = 8192;
    let is_in_object = sizer.profile.layout == Layout::KeyInObject;
    // These versions give the length of a packed value, and not its allocation.
    let gives_lengths = sizer.has_ziplists() || is_in_object;
    match (key.kind.as_str(), key.encoding.as_str()) {
        (_, "embstr") if gives_lengths => sizer.allocation(OBJECT + usage + 2) - OBJECT,
        (_, "ziplist" | "listpack" | "intset") if gives_lengths => sizer.allocation(usage.max(1)),
        (_, "quicklist") if gives_lengths => {
            let last = (usage.saturating_sub(LIST_HEADERS) % FULL_LIST_NODE).max(1);
            usage + sizer.allocation(last) - last
        }
        ("set", "hashtable") if sizer.profile.compact_sets && !is_in_object => {
            without_entries(sizer, key, usage, 50)
        }
        ("hash" | "set", "hashtable") if is_in_object => {
            let usual = if key.kind == "hash" { 120 } else { 50 };
            let count = key.length.unwrap_or(usage / usual).max(1);
            let bytes = without_entries(sizer, key, usage, usual);
            // The elements are not rounded either.
            let table = dict_bytes(count, &sizer.profile.tables, Layout::KeyInObject);
            let each = (bytes.saturating_sub(table) / count).max(1);
            bytes + key.length.map_or(0, |count| count * (sizer.allocation(each) - each))
        }
        (_, "skiplist") if is_in_object => without_entries(sizer, key, usage, 92),
        ("stream", _) => of_stream(sizer, key, usage, gives_lengths),
        _ => usage,
    }
}

/// It counts an entry for every member, though only those that collide have one. `usual` is its
/// figure for a member, for when their number is not known.
fn without_entries(sizer: &Sizer, key: &SampledLine, usage: u64, usual: u64) -> u64 {
    let members = key.length.unwrap_or(usage / usual);
    let table = |layout| dict_bytes(members, &sizer.profile.tables, layout);
    (usage + table(Layout::KeyInObject) - table(Layout::Separate)).saturating_sub(members * ENTRY)
}

/// It overrates the radix tree, or leaves out the room that the last node has been given.
fn of_stream(sizer: &Sizer, key: &SampledLine, usage: u64, gives_lengths: bool) -> u64 {
    const NODE: u64 = 4096;
    const ENTRIES_PER_NODE: u64 = 100;
    const USUAL_ENTRY: u64 = 40;
    /// Measured on Redis 6.2 to 7.4.
    const OVERRATED_PER_NODE: u64 = 440;
    const HEADERS: u64 = 160;
    let entries = key.length.unwrap_or(usage / USUAL_ENTRY).max(1);
    let nodes = entries.div_ceil(ENTRIES_PER_NODE).max(usage / (NODE + OVERRATED_PER_NODE));
    let overrated = if sizer.profile.layout == Layout::Separate { OVERRATED_PER_NODE } else { 0 };
    let bytes = usage.saturating_sub(nodes * overrated).max(HEADERS);
    if !gives_lengths || key.length == Some(0) || !crate::values::preallocates(sizer) {
        return bytes;
    }
    let each = ((bytes - HEADERS) / entries).max(1);
    let in_last = (entries - 1) % (NODE / each).clamp(1, ENTRIES_PER_NODE) + 1;
    bytes + NODE.saturating_sub(in_last * each)
}
