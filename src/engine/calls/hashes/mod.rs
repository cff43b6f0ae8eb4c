//! The commands on hashes (t_hash.c).

mod editor;
mod repeated;
mod ttls;

use self::editor::Editor;
pub(in crate::engine) use self::repeated::MadeHashes;
use super::{Handler, Invocation};
use crate::command::{Timing, float, integer, is_option};
use crate::engine::node::Node;
use crate::keyspace::{NO_DEADLINE, Place};
use crate::values::{Element, Hash, Number, Variant, field_id};

pub(super) const HANDLERS: &[(&str, Handler)] = &[
    ("HDEL", delete),
    ("HEXISTS", get),
    ("HEXPIRE", |node, call| ttls::expire(node, call, Timing::SECONDS)),
    ("HEXPIREAT", |node, call| ttls::expire(node, call, Timing::AT_SECOND)),
    ("HEXPIRETIME", ttls::inspect),
    ("HGET", get),
    ("HGETDEL", ttls::get_and_delete),
    ("HGETEX", ttls::get_and_expire),
    ("HINCRBY", increment),
    ("HINCRBYFLOAT", increment_by_float),
    ("HMGET", get),
    ("HMSET", set),
    ("HPERSIST", ttls::persist),
    ("HPEXPIRE", |node, call| ttls::expire(node, call, Timing::MILLIS)),
    ("HPEXPIREAT", |node, call| ttls::expire(node, call, Timing::AT_MILLI)),
    ("HPEXPIRETIME", ttls::inspect),
    ("HPTTL", ttls::inspect),
    ("HRANDFIELD", random_field),
    ("HSCAN", scan),
    ("HSET", set),
    ("HSETEX", ttls::set_and_expire),
    ("HSETNX", set_if_absent),
    ("HSTRLEN", get),
    ("HTTL", ttls::inspect),
];

/// Changes the call's hash, which is created if need be.
fn write(
    node: &mut Node,
    call: &Invocation,
    change: impl FnOnce(&mut Editor) -> Option<()>,
) -> Option<()> {
    let place = node.find_for_write(call.db, call.keys[0]);
    node.edit_hash((call.db, call.keys[0]), place, change)
}

/// Changes the call's hash, if it exists.
fn write_existing(
    node: &mut Node,
    call: &Invocation,
    change: impl FnOnce(&mut Editor) -> Option<()>,
) -> Option<()> {
    let place = node.find_for_write(call.db, call.keys[0])?;
    node.edit_hash((call.db, call.keys[0]), Some(place), change)
}

fn read(node: &mut Node, call: &Invocation) -> Option<()> {
    node.read(call.db, call.keys[0]).map(drop)
}

/// The hash at `place`, if its fields are known.
fn known(node: &Node, place: Place) -> Option<&Hash> {
    Hash::of(node.store.contents(place)?)
}

fn get(node: &mut Node, call: &Invocation) -> Option<()> {
    let place = node.read(call.db, call.keys[0])?;
    let (ids, now) = (call.args[1..].iter().map(|name| field_id(name)), node.store.clock.wall());
    let may_change = |hash: &Hash| {
        let is_stale = |id| hash.get(id).is_some_and(|field| field.deadline < now);
        hash.is_rehashing() || (hash.earliest().is_some() && ids.clone().any(is_stale))
    };
    if !known(node, place).is_some_and(may_change) {
        return Some(());
    }
    node.edit_hash((call.db, call.keys[0]), Some(place), |hash| {
        ids.for_each(|id| _ = hash.get(id));
        Some(())
    })
}

fn random_field(node: &mut Node, call: &Invocation) -> Option<()> {
    match call.args[1..] {
        [] => {}
        [count] => _ = integer(count)?,
        [count, option] if is_option(option, "WITHVALUES") => _ = integer(count)?,
        _ => return None,
    }
    let place = node.read(call.db, call.keys[0])?;
    if known(node, place).and_then(Hash::due).is_none_or(|due| due >= node.store.clock.wall()) {
        return Some(());
    }
    node.edit_hash((call.db, call.keys[0]), Some(place), |hash| {
        hash.expire_all();
        Some(())
    })
}

fn scan(node: &mut Node, call: &Invocation) -> Option<()> {
    str::from_utf8(call.args[1]).ok()?.parse::<i128>().ok()?;
    read(node, call)
}

fn make_room(hash: &mut Editor, pairs: &[[&[u8]; 2]]) {
    let longest = pairs.as_flattened().iter().map(|word| word.len()).max().unwrap_or(0);
    hash.hash.make_room(pairs.len() as u64, longest as u64, hash.sizer);
}

fn set(node: &mut Node, call: &Invocation) -> Option<()> {
    let (pairs, []) = call.args[1..].as_chunks() else { return None };
    write(node, call, |hash| {
        make_room(hash, pairs);
        pairs.iter().for_each(|[name, value]| hash.set(name, Element::of(value), NO_DEADLINE));
        Some(())
    })
}

fn set_if_absent(node: &mut Node, call: &Invocation) -> Option<()> {
    let [_, name, value] = *call.args else { return None };
    write(node, call, |hash| {
        hash.get(field_id(name)).is_none().then(|| hash.set(name, Element::of(value), NO_DEADLINE))
    })
}

fn delete(node: &mut Node, call: &Invocation) -> Option<()> {
    write_existing(node, call, |hash| {
        for id in call.args[1..].iter().map(|name| field_id(name)) {
            if hash.find(id).is_some() {
                hash.delete(id);
            }
        }
        Some(())
    })
}

/// Replaces a field's number, which is 0 if it is absent. The field keeps its TTL.
fn add(
    node: &mut Node,
    call: &Invocation,
    sum: impl FnOnce(Number) -> Option<Element>,
) -> Option<()> {
    write(node, call, |hash| {
        let old = hash.get(field_id(call.args[1]));
        let sum = sum(old.map_or(Number::Integer(0), |old| old.value.number))?;
        hash.set(call.args[1], sum, old.map_or(NO_DEADLINE, |old| old.deadline));
        Some(())
    })
}

fn increment(node: &mut Node, call: &Invocation) -> Option<()> {
    let step = integer(call.args[2])?;
    add(node, call, |old| match old {
        Number::Integer(old) => old.checked_add(step).map(Element::integer),
        _ => None,
    })
}

fn increment_by_float(node: &mut Node, call: &Invocation) -> Option<()> {
    let step = float(call.args[2]).filter(|step| step.is_finite())?;
    add(node, call, |old| {
        let old = match old {
            Number::Integer(old) => old as f64,
            Number::Float(old) => old,
            Number::None => return None,
        };
        Some(old + step).filter(|sum| sum.is_finite()).map(Element::sum)
    })
}
