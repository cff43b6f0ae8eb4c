//! The commands that change lists (t_list.c).

use std::iter::once;

use super::blocking::timeout_in_seconds;
use super::{Handler, Invocation};
use crate::command::{Kind, integer, is_option};

use crate::engine::node::Node;
use crate::keyspace::Place;
use crate::memory::Sizer;
use crate::values::End::{self, Left, Right};
use crate::values::{List, ListElement};

pub(super) const HANDLERS: &[(&str, Handler)] = &[
    ("LPUSH", |node, it| node.edit_or_create(it.db, it.keys[0], push(it, Left))),
    ("RPUSH", |node, it| node.edit_or_create(it.db, it.keys[0], push(it, Right))),
    ("LPUSHX", |node, it| node.edit_existing(it.db, it.keys[0], push(it, Left))),
    ("RPUSHX", |node, it| node.edit_existing(it.db, it.keys[0], push(it, Right))),
    ("LPOP", |node, it| pop(node, it, Left)),
    ("RPOP", |node, it| pop(node, it, Right)),
    ("BLPOP", |node, it| pop_first(node, it, (Left, 1), it.args.last().copied())),
    ("BRPOP", |node, it| pop_first(node, it, (Right, 1), it.args.last().copied())),
    ("LMPOP", |node, it| pop_first(node, it, end_and_count(it, 0)?, None)),
    ("BLMPOP", |node, it| pop_first(node, it, end_and_count(it, 1)?, Some(it.args[0]))),
    ("RPOPLPUSH", |node, it| move_one(node, it, (Right, Left), None)),
    ("BRPOPLPUSH", |node, it| move_one(node, it, (Right, Left), Some(it.args[2]))),
    ("LMOVE", |node, it| move_one(node, it, ends(it)?, None)),
    ("BLMOVE", |node, it| move_one(node, it, ends(it)?, Some(it.args[4]))),
    ("LREM", remove),
    ("LTRIM", trim),
    ("LINSERT", insert),
    ("LSET", set),
];

fn end_named(word: &[u8], [left, right]: [&str; 2]) -> Option<End> {
    if is_option(word, left) { Some(Left) } else { is_option(word, right).then_some(Right) }
}

fn end(word: &[u8]) -> Option<End> {
    end_named(word, ["LEFT", "RIGHT"])
}

fn ends(it: &Invocation) -> Option<(End, End)> {
    Some((end(it.args[2])?, end(it.args[3])?))
}

fn count(word: &[u8]) -> Option<usize> {
    integer(word)?.try_into().ok()
}

/// The options of LMPOP, whose number of keys is the argument at `at`.
fn end_and_count(it: &Invocation, at: usize) -> Option<(End, usize)> {
    match it.args.get(at + 1..)?.get(count(it.args[at])?..)? {
        [side] => Some((end(side)?, 1)),
        [side, option, most] if is_option(option, "COUNT") => {
            Some((end(side)?, count(most).filter(|&most| most > 0)?))
        }
        _ => None,
    }
}

fn push<'a>(it: &Invocation<'a>, end: End) -> impl FnOnce(&mut List, &Sizer) + use<'a> {
    let texts = &it.args[1..];
    move |list, sizer| list.push(end, texts.iter().map(|it| ListElement::new(it, sizer)), sizer)
}

fn pop(node: &mut Node, it: &Invocation, end: End) -> Option<()> {
    let most = match it.args {
        [_] => 1,
        [_, most] => count(most)?,
        _ => return None,
    };
    let place = node.find_for_write(it.db, it.keys[0]).filter(|_| most > 0)?;
    node.edit_at(place, |list: &mut List, sizer| list.pop(end, most, sizer))
}

/// The first of the call's first `keys` that exists. If none does, a client with a `timeout` blocks.
fn source(node: &mut Node, it: &Invocation, keys: usize, timeout: Option<&[u8]>) -> Option<Place> {
    let keys = &it.keys[..keys];
    match timeout {
        Some(timeout) => node.find_or_block(it, keys, Kind::List, timeout_in_seconds(timeout)?),
        None => keys.iter().find_map(|&key| node.find_for_write(it.db, key)),
    }
}

fn pop_first(
    node: &mut Node,
    it: &Invocation,
    (end, most): (End, usize),
    timeout: Option<&[u8]>,
) -> Option<()> {
    let place = source(node, it, it.keys.len(), timeout)?;
    node.edit_at(place, |list: &mut List, sizer| list.pop(end, most, sizer))
}

fn move_one(
    node: &mut Node,
    it: &Invocation,
    (from, to): (End, End),
    timeout: Option<&[u8]>,
) -> Option<()> {
    let place = source(node, it, 1, timeout)?;
    let element = node.contents::<List>(place)?.peek(from)?;
    // The push comes first, so that a target of another type leaves the source as it was, and a
    // list that is rotated is never empty.
    node.edit_or_create(it.db, it.keys[1], |list: &mut List, sizer| {
        list.push(to, once(element), sizer);
    })?;
    let place = node.store.keyspace.find(it.db, it.keys[0])?;
    node.edit_at(place, |list: &mut List, sizer| list.pop(from, 1, sizer))
}

fn remove(node: &mut Node, it: &Invocation) -> Option<()> {
    let (end, most) = match integer(it.args[1])? {
        0 => (Left, usize::MAX),
        most => (if most > 0 { Left } else { Right }, most.unsigned_abs() as usize),
    };
    node.edit_existing(it.db, it.keys[0], |list: &mut List, sizer| {
        list.remove(ListElement::new(it.args[2], sizer), end, most, sizer);
    })
}

fn trim(node: &mut Node, it: &Invocation) -> Option<()> {
    let (first, last) = (integer(it.args[1])?, integer(it.args[2])?);
    node.edit_existing(it.db, it.keys[0], |list: &mut List, sizer| {
        let len = list.len() as i64;
        let from_left = |index: i64| if index < 0 { index + len } else { index };
        let (start, end) = (from_left(first).max(0), from_left(last).saturating_add(1).max(0));
        list.trim(start as usize..end as usize, sizer);
    })
}

fn insert(node: &mut Node, it: &Invocation) -> Option<()> {
    let side = end_named(it.args[1], ["BEFORE", "AFTER"])?;
    node.edit_existing(it.db, it.keys[0], |list: &mut List, sizer| {
        let [pivot, element] = [2, 3].map(|at| ListElement::new(it.args[at], sizer));
        list.insert(pivot, side, element, sizer)
    })?
}

fn set(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_existing(it.db, it.keys[0], |list: &mut List, sizer| {
        list.set(integer(it.args[1])?, ListElement::new(it.args[2], sizer), sizer)
    })?
}
