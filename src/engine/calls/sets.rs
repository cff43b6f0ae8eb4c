//! The commands on sets (t_set.c).

use super::contents::Shared;
use super::{Handler, Invocation};
use crate::command::{Key, integer, is_option};
use crate::engine::node::Node;
use crate::keyspace::Place;
use crate::server::Releases;
use crate::values::{Collection, Set, Variant};

/// The releases that count a hit or a miss for each source of a `*STORE` command.
const SOURCES_ARE_READS: Releases = Releases::since_redis(7, 0);

pub(super) const HANDLERS: &[(&str, Handler)] = &[
    ("SADD", add),
    ("SREM", remove),
    ("SMOVE", move_member),
    ("SPOP", pop),
    ("SISMEMBER", find_members),
    ("SMISMEMBER", find_members),
    ("SINTER", read_each),
    ("SUNION", read_each),
    ("SDIFF", read_each),
    ("SINTERCARD", count_intersection),
    ("SINTERSTORE", store_intersection),
    ("SUNIONSTORE", store_union),
    ("SDIFFSTORE", store_difference),
];

impl Node {
    /// Looks up a key that a `*STORE` command takes members from.
    pub(super) fn find_source(&mut self, db: u16, key: Key) -> Option<Place> {
        if SOURCES_ARE_READS.contains(self.store.settings.version) {
            self.read(db, key)
        } else {
            self.find_for_write(db, key)
        }
    }

    /// Whether a key holds this type. Unlike [`contents`](Self::contents), it makes up no members.
    pub(super) fn holds<T: Collection>(&self, place: Place) -> bool {
        self.store.value(place).kind.same_type(T::KIND)
    }
}

fn add(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_or_create(it.db, it.keys[0], |set: &mut Set, sizer| set.add_all(&it.args[1..], sizer))
}

fn remove(node: &mut Node, it: &Invocation) -> Option<()> {
    node.edit_existing(it.db, it.keys[0], |set: &mut Set, sizer| {
        it.args[1..].iter().for_each(|member| _ = set.remove(member, sizer));
    })
}

fn move_member(node: &mut Node, it: &Invocation) -> Option<()> {
    let (from, to, member) = (it.keys[0], it.keys[1], &it.args[2..]);
    let source = node.find_for_write(it.db, from);
    let target = node.find_for_write(it.db, to);
    if from == to || target.is_some_and(|place| !node.holds::<Set>(place)) {
        return None;
    }
    node.edit_at(source?, |set: &mut Set, sizer| set.remove(member[0], sizer).then_some(()))??;
    let add = |set: &mut Set, sizer: &_| set.add_all(member, sizer);
    match target {
        Some(place) => node.edit_at(place, add),
        None => node.edit_or_create(it.db, to, add),
    }
}

fn pop(node: &mut Node, it: &Invocation) -> Option<()> {
    let count = match it.args {
        [_] => 1,
        [_, count] => usize::try_from(integer(count)?).ok()?,
        _ => return None,
    };
    let place = node.find_for_write(it.db, it.keys[0]).filter(|_| count > 0)?;
    // Given a count that takes all, the server reads the set as SUNION would.
    let takes_all = it.args.len() > 1 && count >= node.store.value(place).elements as usize;
    let place =
        if takes_all && node.holds::<Set>(place) { node.read(it.db, it.keys[0])? } else { place };
    let mut random = node.store.random.clone();
    node.edit_at(place, |set: &mut Set, sizer| set.pop(count, || random.bits(), sizer))?;
    node.store.random = random;
    Some(())
}

/// Each search for a member moves a rehash on.
fn find_members(node: &mut Node, it: &Invocation) -> Option<()> {
    let place = node.read(it.db, it.keys[0])?;
    if node.store.contents(place).and_then(|it| Set::of(it)).is_some_and(Set::is_rehashing) {
        node.edit_at(place, |set: &mut Set, sizer| set.search(it.args.len() - 1, sizer))?;
    }
    Some(())
}

fn read_each(node: &mut Node, it: &Invocation) -> Option<()> {
    it.keys.iter().try_for_each(|&key| {
        node.read(it.db, key).is_none_or(|place| node.holds::<Set>(place)).then_some(())
    })
}

fn count_intersection(node: &mut Node, it: &Invocation) -> Option<()> {
    let is_limit = |option: &[&[u8]]| match option {
        [name, limit] => is_option(name, "LIMIT") && integer(limit) >= Some(0),
        _ => false,
    };
    let has_keys = integer(it.args[0])? == it.keys.len() as i64;
    (has_keys && it.args[1 + it.keys.len()..].chunks(2).all(is_limit)).then_some(())?;
    read_each(node, it)
}

/// The sets after the destination, with None for each that is absent.
fn sources(node: &mut Node, it: &Invocation) -> Option<Vec<Option<Shared<Set>>>> {
    let source = |&key| match node.find_source(it.db, key) {
        Some(place) => node.contents(place).map(Some),
        None => Some(None),
    };
    it.keys[1..].iter().map(source).collect()
}

fn store_intersection(node: &mut Node, it: &Invocation) -> Option<()> {
    let sets: Vec<_> = sources(node, it)?.into_iter().collect::<Option<_>>().unwrap_or_default();
    let sizer = &node.store.memory.shapes.sizer;
    let mut result = Set::new(sizer);
    for member in sets.iter().min_by_key(|set| set.len()).into_iter().flat_map(|set| set.iter()) {
        if sets.iter().all(|set| set.contains(member)) {
            result.add(member.clone(), sizer);
        }
    }
    node.store_result(it.db, it.keys[0], result);
    Some(())
}

fn store_union(node: &mut Node, it: &Invocation) -> Option<()> {
    let sets = sources(node, it)?;
    let sizer = &node.store.memory.shapes.sizer;
    let mut result = Set::new(sizer);
    for member in sets.iter().flatten().flat_map(|set| set.iter()) {
        result.add(member.clone(), sizer);
    }
    node.store_result(it.db, it.keys[0], result);
    Some(())
}

fn store_difference(node: &mut Node, it: &Invocation) -> Option<()> {
    let sets = sources(node, it)?;
    let sizer = &node.store.memory.shapes.sizer;
    let mut result = Set::new(sizer);
    if let Some(first) = &sets[0] {
        let others: Vec<_> = sets[1..].iter().flatten().collect();
        // The server picks the cheaper of two ways. A copy keeps the encoding that the whole needed.
        let members = first.len() + others.iter().map(|set| set.len()).sum::<usize>();
        let copies_first = first.len() * (1 + others.len()) / 2 > members;
        for member in first.iter() {
            if copies_first || !others.iter().any(|set| set.contains(member)) {
                result.add(member.clone(), sizer);
            }
        }
        for member in others.iter().filter(|_| copies_first).flat_map(|set| set.iter()) {
            result.remove_member(member.as_bytes(), sizer);
        }
    }
    node.store_result(it.db, it.keys[0], result);
    Some(())
}
