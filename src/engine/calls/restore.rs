//! RESTORE of a value that has contents (cluster.c).

use std::sync::Arc;

use super::{Handler, Invocation};
use crate::command::{Encoding, Words, integer};
use crate::engine::node::Node;
use crate::server::{Product, Settings};
use crate::values::{Contents, Saved};

pub(super) const HANDLERS: &[(&str, Handler)] = &[("RESTORE", restore)];

fn restore(node: &mut Node, call: &Invocation) -> Option<()> {
    let (db, key, payload) = (call.db, call.keys[0], call.call.payload.as_ref()?);
    let sizer = &node.store.memory.shapes.sizer;
    let contents = Contents::load(&repacked(&payload.saved, &sizer.settings), sizer);
    let value = contents.value(sizer);
    node.restore(db, key, (value, payload.ttl), payload.replace)?;
    let place = node.store.keyspace.find(db, key)?;
    node.store.set_contents(place, Some(Arc::new(contents)));
    Some(())
}

/// A server that reads a value gives it the encoding that its own limits allow (rdb.c).
fn repacked(saved: &Saved, limits: &Settings) -> Saved {
    let fits = |words: &Words, most: u64, longest: u64| {
        words.iter().len() as u64 <= most && words.iter().all(|it| it.len() as u64 <= longest)
    };
    let mut saved = saved.clone();
    match &mut saved {
        Saved::Hash(hash) => {
            let most = limits.hash_packed_entries.saturating_mul(2);
            hash.encoding = match fits(&hash.pairs, most, limits.hash_packed_value) {
                true if hash.deadlines.is_empty() => Encoding::Listpack,
                true if limits.version.product() == Product::Redis => Encoding::ListpackEx,
                _ => Encoding::Hashtable,
            };
        }
        Saved::Set(set) => {
            let are_integers = set.members.iter().all(|member| integer(member).is_some());
            if are_integers && fits(&set.members, limits.set_integer_entries, u64::MAX) {
                // A listpack of integers stays one.
                if set.encoding != Encoding::Listpack {
                    set.encoding = Encoding::Intset;
                }
            } else if fits(&set.members, limits.set_packed_entries, limits.set_packed_value) {
                set.encoding = Encoding::Listpack;
            } else {
                set.encoding = Encoding::Hashtable;
            }
        }
        Saved::SortedSet(set) => {
            let packs = fits(&set.members, limits.zset_packed_entries, limits.zset_packed_value);
            set.encoding = if packs { Encoding::Listpack } else { Encoding::Skiplist };
        }
        Saved::Stream(stream) => stream.is_restored = true,
        _ => {}
    }
    saved
}
