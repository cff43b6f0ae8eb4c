//! The commands on sorted sets (t_zset.c).

mod combine;
mod ranges;

use super::blocking::timeout_in_seconds;
use super::{Handler, Invocation};
use crate::command::{Key, Kind, float, integer, is_option};
use crate::engine::node::Node;
use crate::keyspace::Place;
use crate::values::{AddOptions, SortedSet, Variant};
use combine::Operation::{Difference, Intersection, Union};
use ranges::By::{Lex, Rank, Score};

pub(super) const HANDLERS: &[(&str, Handler)] = &[
    ("ZADD", add),
    ("ZINCRBY", increment),
    ("ZREM", remove),
    ("ZPOPMIN", |node, it| pop(node, it, End::Min)),
    ("ZPOPMAX", |node, it| pop(node, it, End::Max)),
    ("ZMPOP", |node, it| pop_first(node, it, pop_options(it.args)?, None)),
    ("BZMPOP", |node, it| pop_first(node, it, pop_options(&it.args[1..])?, Some(it.args[0]))),
    ("BZPOPMIN", |node, it| pop_first(node, it, (End::Min, 1), it.args.last().copied())),
    ("BZPOPMAX", |node, it| pop_first(node, it, (End::Max, 1), it.args.last().copied())),
    ("ZSCORE", |node, it| find_members(node, it, 1)),
    ("ZMSCORE", |node, it| find_members(node, it, it.args.len() - 1)),
    ("ZRANK", rank),
    ("ZREVRANK", rank),
    ("ZREMRANGEBYRANK", |node, it| ranges::remove(node, it, Rank)),
    ("ZREMRANGEBYSCORE", |node, it| ranges::remove(node, it, Score)),
    ("ZREMRANGEBYLEX", |node, it| ranges::remove(node, it, Lex)),
    ("ZRANGE", |node, it| ranges::read(node, it, None)),
    ("ZREVRANGE", |node, it| ranges::read(node, it, Some(Rank))),
    ("ZRANGEBYSCORE", |node, it| ranges::read(node, it, Some(Score))),
    ("ZREVRANGEBYSCORE", |node, it| ranges::read(node, it, Some(Score))),
    ("ZCOUNT", |node, it| ranges::read(node, it, Some(Score))),
    ("ZRANGEBYLEX", |node, it| ranges::read(node, it, Some(Lex))),
    ("ZREVRANGEBYLEX", |node, it| ranges::read(node, it, Some(Lex))),
    ("ZLEXCOUNT", |node, it| ranges::read(node, it, Some(Lex))),
    ("ZRANGESTORE", ranges::store),
    ("ZUNION", combine::read),
    ("ZINTER", combine::read),
    ("ZINTERCARD", combine::read),
    ("ZDIFF", combine::read),
    ("ZUNIONSTORE", |node, it| combine::store(node, it, Union)),
    ("ZINTERSTORE", |node, it| combine::store(node, it, Intersection)),
    ("ZDIFFSTORE", |node, it| combine::store(node, it, Difference)),
];

/// Which members a pop takes.
#[derive(Debug, Clone, Copy)]
enum End {
    Min,
    Max,
}

fn add(node: &mut Node, it: &Invocation) -> Option<()> {
    let (options, rest) = AddOptions::parse(&it.args[1..])?;
    let (pairs @ [_, ..], []) = rest.as_chunks() else { return None };
    if options.increments && pairs.len() > 1 {
        return None;
    }
    let scored = |&[score, member]: &[_; 2]| Some((float(score)?, member));
    if let [pair] = pairs {
        return add_scored(node, it.db, it.keys[0], options, &[scored(pair)?]);
    }
    let members: Vec<_> = pairs.iter().map(scored).collect::<Option<_>>()?;
    add_scored(node, it.db, it.keys[0], options, &members)
}

fn increment(node: &mut Node, it: &Invocation) -> Option<()> {
    let options = AddOptions { increments: true, ..AddOptions::default() };
    add_scored(node, it.db, it.keys[0], options, &[(float(it.args[1])?, it.args[2])])
}

pub(super) fn add_scored(
    node: &mut Node,
    db: u16,
    key: Key,
    options: AddOptions,
    members: &[(f64, &[u8])],
) -> Option<()> {
    node.edit_or_create(db, key, |set: &mut SortedSet, sizer| set.add_all(members, options, sizer))
}

fn remove(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_existing(it.db, it.keys[0], |set: &mut SortedSet, sizer| {
        it.args[1..].iter().for_each(|member| set.remove(member, sizer));
    })
}

fn pop(node: &mut Node, it: &Invocation, end: End) -> Option<()> {
    let count = match it.args {
        [_] => 1,
        [_, count] => usize::try_from(integer(count)?).ok()?,
        _ => return None,
    };
    let place = node.find_for_write(it.db, it.keys[0])?;
    pop_at(node, place, end, count)
}

fn pop_at(node: &mut Node, place: Place, end: End, count: usize) -> Option<()> {
    node.edit_at(place, |set: &mut SortedSet, sizer| {
        let (all, count) = (set.len(), count.min(set.len()));
        let ranks = match end {
            End::Min => 0..count,
            End::Max => all - count..all,
        };
        set.remove_ranks(ranks, sizer);
    })
}

/// The end and count in the words of ZMPOP from its number of keys on.
fn pop_options(args: &[&[u8]]) -> Option<(End, usize)> {
    let keys = usize::try_from(integer(args[0])?).ok()?;
    let (end, count) = match args.get(keys.checked_add(1)?..)? {
        [end] => (end, 1),
        [end, option, count] if is_option(option, "COUNT") => (end, integer(count)?),
        _ => return None,
    };
    let is_min = is_option(end, "MIN");
    let end = (is_min || is_option(end, "MAX")).then_some(if is_min { End::Min } else { End::Max });
    Some((end?, usize::try_from(count).ok().filter(|&count| count > 0)?))
}

/// Pops from the first key that exists. If none does, a client with a `timeout` blocks.
fn pop_first(
    node: &mut Node,
    it: &Invocation,
    (end, count): (End, usize),
    timeout: Option<&[u8]>,
) -> Option<()> {
    let place = match timeout {
        Some(word) => node.find_or_block(it, it.keys, Kind::SortedSet, timeout_in_seconds(word)?),
        None => it.keys.iter().find_map(|&key| node.find_for_write(it.db, key)),
    };
    pop_at(node, place?, end, count)
}

fn rank(node: &mut Node, it: &Invocation) -> Option<()> {
    match it.args {
        [_, _] => find_members(node, it, 1),
        [_, _, option] if is_option(option, "WITHSCORE") => find_members(node, it, 1),
        _ => None,
    }
}

/// Each search for a member moves a rehash on.
pub(super) fn find_members(node: &mut Node, it: &Invocation, searches: usize) -> Option<()> {
    let place = node.read(it.db, it.keys[0])?;
    let set = node.store.contents(place).and_then(|it| SortedSet::of(it));
    if set.is_some_and(SortedSet::is_rehashing) {
        node.edit_at(place, |set: &mut SortedSet, sizer| set.search(searches, sizer))?;
    }
    Some(())
}
