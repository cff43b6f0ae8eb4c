//! SORT and SORT_RO (sort.c).
//!
//! A list keeps no text, so its elements stay in their order, name no other keys, and stand in for
//! whatever GET would fetch.

use std::ops::Range;

use super::{Handler, Invocation};
use crate::command::{Key, Kind, Known, float, integer, is_option};
use crate::engine::node::Node;
use crate::keyspace::Place;
use crate::values::{
    Collection, End, Hash, List, ListElement, Member, Number, Set, SortedSet, field_id,
};

pub(super) const HANDLERS: &[(&str, Handler)] = &[("SORT", sort), ("SORT_RO", sort)];

#[derive(Default)]
struct Options<'a> {
    by: Option<&'a [u8]>,
    gets: Vec<&'a [u8]>,
    limit: Option<(i64, i64)>,
    is_descending: bool,
    is_alphabetic: bool,
    stores: bool,
}

impl<'a> Options<'a> {
    fn parse(words: &[&'a [u8]]) -> Option<Self> {
        let (mut options, mut words) = (Self::default(), words.iter().copied());
        while let Some(word) = words.next() {
            match &word.to_ascii_uppercase()[..] {
                b"ASC" | b"DESC" => options.is_descending = is_option(word, "DESC"),
                b"ALPHA" => options.is_alphabetic = true,
                b"LIMIT" => {
                    options.limit = Some((integer(words.next()?)?, integer(words.next()?)?))
                }
                b"BY" => options.by = Some(words.next()?),
                b"GET" => options.gets.push(words.next()?),
                b"STORE" => options.stores = words.next().map(|_| true)?,
                _ => return None,
            }
        }
        Some(options)
    }

    /// The part of so many sorted elements that LIMIT leaves.
    fn kept(&self, all: usize) -> Range<usize> {
        let (offset, count) = self.limit.unwrap_or((0, -1));
        let start = usize::try_from(offset).unwrap_or(0).min(all);
        start..start + usize::try_from(count).unwrap_or(all).min(all - start)
    }
}

/// What is known of a string or field that a pattern has named.
#[derive(Default)]
struct Fetched {
    length: u32,
    number: Option<f64>,
    integer: Option<i64>,
}

impl Fetched {
    /// Text that takes as much in a list.
    fn stand_in(&self) -> Vec<u8> {
        self.integer.map_or_else(|| vec![b'-'; self.length as usize], |it| it.to_string().into())
    }
}

fn sort(node: &mut Node, it: &Invocation) -> Option<()> {
    let options = Options::parse(&it.args[1..])?;
    // SORT_RO has one key, and refuses STORE.
    let target = if options.stores { Some(*it.keys.get(1)?) } else { None };
    let place = match target {
        Some(_) => node.find_source(it.db, it.keys[0]),
        None => node.read(it.db, it.keys[0]),
    };
    let elements = match place {
        None => Vec::new(),
        Some(place) if node.holds::<List>(place) && target.is_none() => Vec::new(),
        Some(place) if node.holds::<List>(place) => sort_list(node, place, &options)?,
        Some(place) => sort_members(node, it, place, &options)?,
    };
    if let Some(target) = target {
        let sizer = &node.store.memory.shapes.sizer;
        let mut list = List::new(sizer);
        list.push(End::Right, elements.into_iter(), sizer);
        node.store_result(it.db, target, list);
    }
    Some(())
}

fn sort_list(node: &mut Node, place: Place, options: &Options) -> Option<Vec<ListElement>> {
    let mut rest = List::clone(&*node.contents::<List>(place)?);
    let (kept, sizer) = (options.kept(rest.len()), &node.store.memory.shapes.sizer);
    let end = if options.is_descending { End::Right } else { End::Left };
    rest.pop(end, kept.start, sizer);
    let mut elements = Vec::new();
    for _ in kept {
        elements.extend(std::iter::repeat_n(rest.peek(end)?, options.gets.len().max(1)));
        rest.pop(end, 1, sizer);
    }
    Some(elements)
}

fn sort_members(
    node: &mut Node,
    it: &Invocation,
    place: Place,
    options: &Options,
) -> Option<Vec<ListElement>> {
    let is_set = node.holds::<Set>(place);
    let mut members: Vec<Member> = if is_set {
        node.contents::<Set>(place)?.iter().cloned().collect()
    } else {
        // The server unpacks a sorted set to sort it, and leaves it so.
        node.edit_at(place, |set: &mut SortedSet, sizer| {
            set.convert_to_skiplist(sizer);
            set.iter().map(|it| it.member.clone()).collect()
        })?
    };
    match options.by {
        Some(pattern) if !pattern.contains(&b'*') && !is_set => {}
        Some(pattern) if pattern.contains(&b'*') => order_by(&mut members, |member| {
            Some(fetch(node, it, pattern, member).and_then(|it| it.number).unwrap_or(0.0))
        })?,
        None if !options.is_alphabetic => {
            order_by(&mut members, |member| match member.text()? {
                [] => Some(0.0),
                text => float(text),
            })?
        }
        _ => members.sort(),
    }
    if options.is_descending {
        members.reverse();
    }
    let gets = if options.gets.is_empty() { &[&b"#"[..]][..] } else { &options.gets };
    let mut elements = Vec::new();
    for member in &members[options.kept(members.len())] {
        for &pattern in gets {
            let text = match pattern {
                b"#" => member.stand_in(),
                _ => fetch(node, it, pattern, member).unwrap_or_default().stand_in(),
            };
            elements.push(ListElement::new(&text, &node.store.memory.shapes.sizer));
        }
    }
    Some(elements)
}

/// None if some member has no weight.
fn order_by(
    members: &mut Vec<Member>,
    mut weight: impl FnMut(&Member) -> Option<f64>,
) -> Option<()> {
    let weighted = members.drain(..).map(|member| Some((weight(&member)?, member)));
    let mut weighted: Vec<_> = weighted.collect::<Option<_>>()?;
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
    members.extend(weighted.into_iter().map(|it| it.1));
    Some(())
}

/// `lookupKeyByPattern`. Its hit or miss counts in the group of the key that is sorted.
fn fetch(node: &mut Node, it: &Invocation, pattern: &[u8], member: &Member) -> Option<Fetched> {
    let star = memchr::memchr(b'*', pattern)?;
    let (prefix, rest) = (&pattern[..star], &pattern[star + 1..]);
    let arrow = memchr::memmem::find(rest, b"->").filter(|at| at + 2 < rest.len());
    let name = [prefix, member.as_bytes(), &rest[..arrow.unwrap_or(rest.len())]].concat();
    let key = Key { group: it.keys[0].group, ..it.call.key_namer.as_ref()?.0(&name) };
    let place =
        if it.keys.len() > 1 { node.find_source(it.db, key) } else { node.read(it.db, key) }?;
    let (length, integer, fraction) = if let Some(arrow) = arrow {
        let value = node.contents::<Hash>(place)?.get(field_id(&rest[arrow + 2..]))?.value;
        match value.number {
            Number::Integer(number) => (value.length, Some(number), None),
            Number::Float(number) => (value.length, None, Some(number)),
            Number::None => (value.length, None, None),
        }
    } else {
        let value = Some(node.store.value(place)).filter(|it| it.kind.is_string())?;
        match node.known_string(it.db, place) {
            Some(Known::Integer(number)) => (value.size, Some(number), None),
            Some(Known::Float(number)) => (value.size, None, Some(number)),
            _ if matches!(value.kind, Kind::Integer | Kind::SmallInteger) => {
                (value.size, 10_i64.checked_pow(value.size.saturating_sub(1)), None)
            }
            _ => (value.size, None, None),
        }
    };
    Some(Fetched { length, integer, number: integer.map(|it| it as f64).or(fraction) })
}
