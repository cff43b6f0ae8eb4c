//! The GEO commands, which keep points in a sorted set (geo.c).

mod geohash;
mod search;

use super::sorted_sets::{add_scored, find_members};
use super::{Handler, Invocation};
use crate::command::is_option;
use crate::engine::node::Node;
use crate::values::{AddOptions, Collection, SortedSet};
use geohash::Point;
use search::{Form, Search};

pub(super) const HANDLERS: &[(&str, Handler)] = &[
    ("GEOADD", add),
    ("GEODIST", distance),
    ("GEOHASH", |node, it| find_members(node, it, it.args.len() - 1)),
    ("GEOPOS", |node, it| find_members(node, it, it.args.len() - 1)),
    ("GEORADIUS", |node, it| search(node, it, Form::Radius)),
    ("GEORADIUSBYMEMBER", |node, it| search(node, it, Form::RadiusByMember)),
    ("GEORADIUS_RO", read),
    ("GEORADIUSBYMEMBER_RO", read),
    ("GEOSEARCH", read),
    ("GEOSEARCHSTORE", |node, it| search(node, it, Form::SearchStore)),
];

fn add(node: &mut Node, it: &Invocation) -> Option<()> {
    let is_flag = |word: &[u8]| ["NX", "XX", "CH"].iter().any(|flag| is_option(word, flag));
    let flags = it.args[1..].iter().take_while(|word| is_flag(word)).count();
    let (options, _) = AddOptions::parse(&it.args[1..=flags])?;
    let (points @ [_, ..], []) = it.args[1 + flags..].as_chunks() else { return None };
    let scored = |&[x, y, member]: &[_; 3]| Some((Point::parse(x, y)?.score(), member));
    let members: Vec<_> = points.iter().map(scored).collect::<Option<_>>()?;
    add_scored(node, it.db, it.keys[0], options, &members)
}

fn distance(node: &mut Node, it: &Invocation) -> Option<()> {
    match it.args[3..] {
        [] => {}
        [unit] => _ = search::metres_in(unit)?,
        _ => return None,
    }
    find_members(node, it, 2)
}

/// A search looks its key up before it reads its options.
fn read(node: &mut Node, it: &Invocation) -> Option<()> {
    node.read(it.db, it.keys[0]).map(drop)
}

fn search(node: &mut Node, it: &Invocation, form: Form) -> Option<()> {
    let (source, target, args) = match (form, it.keys) {
        (Form::SearchStore, &[target, source]) => (source, target, &it.args[2..]),
        (_, &[source, target]) => (source, target, &it.args[1..]),
        _ => return read(node, it),
    };
    let set = match node.read(it.db, source) {
        Some(place) => Some(node.contents::<SortedSet>(place)?),
        None => None,
    };
    let search = Search::parse(form, args)?;
    let sizer = &node.store.memory.shapes.sizer;
    let result = match set {
        Some(set) => SortedSet::of_members(search.run(&set)?.into_iter(), sizer),
        None => SortedSet::new(sizer),
    };
    node.store_result(it.db, target, result);
    Some(())
}
