//! The commands that build a dump's values again. RESTORE would pack whatever fits.

use redis::{Cmd, cmd};

use super::contents::Collection;
use crate::command::{Encoding, Kind, Words};
use crate::server::Settings;
use crate::units::UnixMillis;
use crate::values::{Saved, SavedId, SavedStream, SavedStreamNode};

/// Whether the server that saved it held it in a table.
pub(super) fn is_unpacked(saved: &Saved) -> bool {
    let encoding = match saved {
        Saved::Hash(hash) => hash.encoding,
        Saved::Set(set) => set.encoding,
        Saved::SortedSet(set) => set.encoding,
        _ => return false,
    };
    matches!(encoding, Encoding::Hashtable | Encoding::Skiplist)
}

/// Makes the key `name`. `real_time` turns a field's deadline into the server's time.
pub(super) fn build(
    name: &[u8],
    saved: &Saved,
    limits: &Settings,
    real_time: impl Fn(UnixMillis) -> UnixMillis,
) -> Vec<Cmd> {
    let owned = |words: &Words| Vec::from_iter(words.iter().map(<[u8]>::to_vec));
    let (kind, arguments) = match saved {
        Saved::Hash(hash) => (Kind::Hash, owned(&hash.pairs)),
        Saved::Set(set) => (Kind::Set, owned(&set.members)),
        Saved::SortedSet(set) => {
            let pairs = set.scores.iter().zip(set.members.iter());
            let words =
                pairs.flat_map(|(score, member)| [format!("{score:e}").into(), member.into()]);
            (Kind::SortedSet, words.collect())
        }
        Saved::List(list) => (Kind::List, list.nodes.iter().flat_map(owned).collect()),
        Saved::Stream(saved) => return stream(name, saved),
        Saved::HyperLogLog(text) => return vec![cmd("SET").arg(name).arg(text).take()],
    };
    let collection = Collection { kind, arguments, is_unpacked: is_unpacked(saved) };
    let mut commands = collection.fill(name, limits);
    if let Saved::Hash(hash) = saved {
        commands.extend(hash.pairs.iter().step_by(2).zip(&hash.deadlines).filter_map(
            |(field, at)| {
                Some(cmd("HPEXPIREAT").arg((name, real_time((*at)?), "FIELDS", 1, field)).take())
            },
        ));
    }
    commands
}

pub(super) fn spelled((millis, sequence): SavedId) -> String {
    format!("{millis}-{sequence}")
}

fn stream(name: &[u8], stream: &SavedStream) -> Vec<Cmd> {
    let group = |verb, group: &[u8]| cmd("XGROUP").arg((verb, name, group)).take();
    // Only a group makes a stream that has never had an entry.
    let mut commands =
        vec![group("CREATE", b"").arg((0, "MKSTREAM")).take(), group("DESTROY", b"")];
    stream.nodes.iter().for_each(|node| commands.extend(entries(name, node)));
    if stream.last_id > (0, 0) {
        commands.push(cmd("XSETID").arg((name, spelled(stream.last_id))).take());
    }
    for saved in &stream.groups {
        commands.push(group("CREATE", &saved.name).arg(spelled(saved.last_id)).take());
        for consumer in &saved.consumers {
            commands.push(group("CREATECONSUMER", &saved.name).arg(&consumer.name).take());
            commands.extend(consumer.pending.iter().map(|&id| {
                let mut claim = cmd("XCLAIM").arg((name, &saved.name, &consumer.name)).take();
                claim.arg((0, spelled(id), "FORCE", "JUSTID")).take()
            }));
        }
    }
    commands
}

/// A node's entries, with its master fields and made-up values that bring it to about its size.
fn entries<'a>(name: &'a [u8], node: &'a SavedStreamNode) -> impl Iterator<Item = Cmd> + 'a {
    /// A listpack's header and end, and a master entry's counts and end.
    const NODE_OVERHEAD: u64 = 15;
    /// An entry's flags, sequence number and count of items.
    const ENTRY_OVERHEAD: u64 = 6;
    let integer_bytes = |number: u64| match number {
        ..128 => 2,
        128..4096 => 3,
        4096..32_768 => 4,
        32_768..8_388_608 => 5,
        _ => 6,
    };
    let fields = node.master_fields.iter();
    let names: u64 = fields.clone().map(|field| field.len() as u64 + 2).sum();
    let first = node.ids.first().map_or(0, |id| id.0);
    let ids = node.ids.iter().map(|id| ENTRY_OVERHEAD + integer_bytes(id.0.wrapping_sub(first)));
    let mut room = node.bytes.saturating_sub(NODE_OVERHEAD + names + ids.sum::<u64>());
    let mut values = (node.ids.len() * fields.len()) as u64;
    node.ids.iter().map(move |&id| {
        let mut add = cmd("XADD").arg((name, spelled(id))).take();
        for field in fields.clone() {
            let share = room / values;
            (room, values) = (room - share, values - 1);
            let header = 2 + u64::from(share >= 66) + u64::from(share >= 129);
            add.arg(field).arg(vec![b'v'; share.saturating_sub(header) as usize]);
        }
        add
    })
}
