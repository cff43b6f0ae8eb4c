//! Lists: a chain of packed nodes (quicklist.c), or from 7.2 one listpack while they are small.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{Collection, SavedList};
use crate::command::{Encoding, Kind, Value};
use crate::memory::Sizer;
use crate::server::Releases;

/// The limit of a node under the default `list-max-listpack-size`.
const NODE_BYTES: u64 = 8192;
/// What a server adds to an element's length when it judges whether a node has room.
const ESTIMATED_OVERHEAD: u64 = 8;
const QUICKLIST_BYTES: u64 = 40;
/// The releases that give an element longer than a node an allocation without a header.
const PLAIN_NODES: Releases = Releases::since_redis(7, 4).and_valkey((8, 0)..(u8::MAX, u8::MAX));

/// An end of a list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Left,
    Right,
}

/// What is kept of one element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ListElement {
    hash: u64,
    length: u32,
    /// Its bytes in a node.
    packed: u32,
}

impl ListElement {
    pub fn new(text: &[u8], sizer: &Sizer) -> Self {
        let packed = sizer.packed(text) as u32;
        Self { hash: xxh3_64(text), length: text.len() as u32, packed }
    }

    fn is_plain(self, sizer: &Sizer) -> bool {
        u64::from(self.length) > NODE_BYTES && PLAIN_NODES.contains(sizer.settings.version)
    }
}

#[derive(Debug, Clone, Default)]
struct ListNode {
    elements: VecDeque<ListElement>,
    /// The sum of its elements' packed sizes.
    packed: u64,
}

impl ListNode {
    fn of(elements: VecDeque<ListElement>) -> Self {
        Self { packed: elements.iter().map(|it| u64::from(it.packed)).sum(), elements }
    }

    fn bytes(&self, sizer: &Sizer) -> u64 {
        sizer.packed_header() + self.packed
    }

    fn has_room(&self, element: ListElement, sizer: &Sizer) -> bool {
        self.bytes(sizer) + u64::from(element.length) + ESTIMATED_OVERHEAD <= NODE_BYTES
    }

    fn memory(&self, sizer: &Sizer) -> u64 {
        match self.elements.front() {
            None => 0,
            Some(only) if self.elements.len() == 1 && only.is_plain(sizer) => {
                sizer.allocation(only.length.into())
            }
            Some(_) => sizer.allocation(self.bytes(sizer)),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct List {
    /// None is empty, and a listpack has at most one.
    nodes: VecDeque<ListNode>,
    is_quicklist: bool,
    len: usize,
    /// The sum of the nodes' memory.
    memory: u64,
}

impl List {
    pub fn load(saved: &SavedList, sizer: &Sizer) -> Self {
        let mut list = Self::new(sizer);
        for node in &saved.nodes {
            let elements = node.iter().map(|text| ListElement::new(text, sizer)).collect();
            list.insert_node(list.nodes.len(), ListNode::of(elements), sizer);
        }
        list.choose_encoding(NODE_BYTES, sizer);
        list
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds the elements one by one.
    pub fn push(
        &mut self,
        end: End,
        elements: impl Iterator<Item = ListElement> + Clone,
        sizer: &Sizer,
    ) {
        self.prepare_for(elements.clone().map(|it| u64::from(it.length)).sum(), sizer);
        for element in elements {
            let (node, offset) = match (end, self.nodes.back()) {
                (End::Right, Some(last)) => (self.nodes.len() - 1, last.elements.len()),
                _ => (0, 0),
            };
            if !self.insert_if_room(node, offset, element, sizer) {
                let at = if end == End::Left { 0 } else { self.nodes.len() };
                self.insert_node(at, ListNode::of([element].into()), sizer);
            }
        }
    }

    pub fn peek(&self, end: End) -> Option<ListElement> {
        match end {
            End::Left => self.nodes.front()?.elements.front().copied(),
            End::Right => self.nodes.back()?.elements.back().copied(),
        }
    }

    /// Removes up to `count` elements.
    pub fn pop(&mut self, end: End, count: usize, sizer: &Sizer) {
        self.remove_from_end(end, count, sizer);
        self.convert_if_small(sizer);
    }

    /// Keeps the elements at these indices.
    pub fn trim(&mut self, kept: Range<usize>, sizer: &Sizer) {
        self.remove_from_end(End::Right, self.len.saturating_sub(kept.end), sizer);
        self.pop(End::Left, kept.start, sizer);
    }

    /// Removes the first `most` elements that equal `unwanted`, counted from `end`.
    pub fn remove(&mut self, unwanted: ListElement, end: End, mut most: usize, sizer: &Sizer) {
        let (before, mut passed) = (self.len, 0);
        while most > 0 && passed < self.nodes.len() {
            let at = if end == End::Left { passed } else { self.nodes.len() - 1 - passed };
            let mut elements = self.nodes[at].elements.iter();
            let found = match end {
                End::Left => elements.position(|it| *it == unwanted),
                End::Right => elements.rposition(|it| *it == unwanted),
            };
            match found {
                Some(offset) => {
                    self.remove_range(at, offset..offset + 1, sizer);
                    most -= 1;
                }
                None => passed += 1,
            }
        }
        if self.len < before {
            self.convert_if_small(sizer);
        }
    }

    /// LINSERT: adds `element` on this `side` of the first `pivot`. None if there is none.
    pub fn insert(
        &mut self,
        pivot: ListElement,
        side: End,
        element: ListElement,
        sizer: &Sizer,
    ) -> Option<()> {
        self.prepare_for(element.length.into(), sizer);
        let (node, offset) =
            self.nodes.iter().enumerate().find_map(|(at, node)| {
                Some((at, node.elements.iter().position(|it| *it == pivot)?))
            })?;
        self.insert_at(node, offset + usize::from(side == End::Right), side, element, sizer);
        Some(())
    }

    /// LSET, where a negative index counts from the right. None if it is out of range.
    pub fn set(&mut self, index: i64, element: ListElement, sizer: &Sizer) -> Option<()> {
        self.prepare_for(element.length.into(), sizer);
        let (at, offset) = self.locate(index)?;
        if element.is_plain(sizer) && self.nodes[at].elements.len() > 1 {
            self.remove_range(at, offset..offset + 1, sizer);
            self.insert_at(at, offset, End::Right, element, sizer);
        } else {
            self.change_node(at, sizer, |node| {
                let old = std::mem::replace(&mut node.elements[offset], element);
                node.packed = node.packed + u64::from(element.packed) - u64::from(old.packed);
            });
        }
        self.convert_if_small(sizer);
        Some(())
    }

    /// The node of an index, and its offset there.
    fn locate(&self, index: i64) -> Option<(usize, usize)> {
        let mut left = usize::try_from(if index < 0 { !index } else { index }).ok()?;
        for passed in 0..self.nodes.len() {
            let at = if index < 0 { self.nodes.len() - 1 - passed } else { passed };
            let count = self.nodes[at].elements.len();
            if left < count {
                return Some((at, if index < 0 { count - 1 - left } else { left }));
            }
            left -= count;
        }
        None
    }

    /// `_quicklistInsert`. When a node is split, the element joins the part on this `side`.
    fn insert_at(
        &mut self,
        at: usize,
        offset: usize,
        side: End,
        element: ListElement,
        sizer: &Sizer,
    ) {
        let alone = || ListNode::of([element].into());
        if self.insert_if_room(at, offset, element, sizer) {
            return;
        }
        if offset == self.nodes[at].elements.len() {
            if !self.insert_if_room(at + 1, 0, element, sizer) {
                self.insert_node(at + 1, alone(), sizer);
            }
        } else if offset == 0 {
            let end = at.checked_sub(1).map(|it| (it, self.nodes[it].elements.len()));
            if !end.is_some_and(|(node, end)| self.insert_if_room(node, end, element, sizer)) {
                self.insert_node(at, alone(), sizer);
            }
        } else {
            let right = ListNode::of(self.nodes[at].elements.range(offset..).copied().collect());
            self.remove_range(at, offset..offset + right.elements.len(), sizer);
            self.insert_node(at + 1, right, sizer);
            if element.is_plain(sizer) {
                self.insert_node(at + 1, alone(), sizer);
            } else if side == End::Right {
                self.insert_in_node(at + 1, 0, element, sizer);
                self.merge_around(at, sizer);
            } else {
                self.insert_in_node(at, offset, element, sizer);
                self.merge_around(at + 1, sizer);
            }
        }
    }

    /// `_quicklistMergeNodes`.
    fn merge_around(&mut self, mut center: usize, sizer: &Sizer) {
        center -= usize::from(center >= 2 && self.merge_with_next(center - 2, sizer));
        self.merge_with_next(center + 1, sizer);
        center -= usize::from(center >= 1 && self.merge_with_next(center - 1, sizer));
        self.merge_with_next(center, sizer);
    }

    fn merge_with_next(&mut self, at: usize, sizer: &Sizer) -> bool {
        let fits = |next: &&ListNode| self.nodes[at].bytes(sizer) + next.packed <= NODE_BYTES;
        let Some(mut next) = self.nodes.get(at + 1).filter(fits).cloned() else { return false };
        self.remove_range(at + 1, 0..next.elements.len(), sizer);
        self.change_node(at, sizer, |node| {
            node.elements.append(&mut next.elements);
            node.packed += next.packed;
        });
        true
    }

    fn insert_if_room(
        &mut self,
        at: usize,
        offset: usize,
        element: ListElement,
        sizer: &Sizer,
    ) -> bool {
        let has_room = |node: &ListNode| !self.is_quicklist || node.has_room(element, sizer);
        let fits = self.nodes.get(at).is_some_and(has_room);
        if fits {
            self.insert_in_node(at, offset, element, sizer);
        }
        fits
    }

    fn insert_in_node(&mut self, at: usize, offset: usize, element: ListElement, sizer: &Sizer) {
        self.change_node(at, sizer, |node| {
            node.elements.insert(offset, element);
            node.packed += u64::from(element.packed);
        });
    }

    fn insert_node(&mut self, at: usize, new: ListNode, sizer: &Sizer) {
        self.nodes.insert(at, ListNode::default());
        self.change_node(at, sizer, |node| *node = new);
    }

    fn remove_from_end(&mut self, end: End, count: usize, sizer: &Sizer) {
        let wanted = self.len.saturating_sub(count);
        while self.len > wanted {
            let at = if end == End::Left { 0 } else { self.nodes.len() - 1 };
            let all = self.nodes[at].elements.len();
            let count = all.min(self.len - wanted);
            let range = if end == End::Left { 0..count } else { all - count..all };
            self.remove_range(at, range, sizer);
        }
    }

    fn remove_range(&mut self, at: usize, range: Range<usize>, sizer: &Sizer) {
        self.change_node(at, sizer, |node| {
            node.packed -= node.elements.drain(range).map(|it| u64::from(it.packed)).sum::<u64>();
        });
    }

    /// Every change to a node is made here, which keeps the totals and drops an empty node.
    fn change_node(&mut self, at: usize, sizer: &Sizer, change: impl FnOnce(&mut ListNode)) {
        let node = &mut self.nodes[at];
        let (count, memory) = (node.elements.len(), node.memory(sizer));
        change(node);
        self.len = self.len + node.elements.len() - count;
        self.memory = self.memory + node.memory(sizer) - memory;
        if node.elements.is_empty() {
            self.nodes.remove(at);
        }
    }

    /// Leaves the listpack encoding if text of this length would not fit.
    fn prepare_for(&mut self, length: u64, sizer: &Sizer) {
        let bytes = self.nodes.front().map_or(sizer.packed_header(), |node| node.bytes(sizer));
        self.is_quicklist |= bytes + length > NODE_BYTES;
    }

    /// A list goes back to a listpack only at half of the limit, so as not to go to and fro.
    fn convert_if_small(&mut self, sizer: &Sizer) {
        if self.is_quicklist {
            self.choose_encoding(NODE_BYTES / 2, sizer);
        }
    }

    fn choose_encoding(&mut self, most_bytes: u64, sizer: &Sizer) {
        let is_small = self.nodes.len() == 1 && self.nodes[0].bytes(sizer) <= most_bytes;
        self.is_quicklist = !(sizer.profile.compact_sets && is_small);
    }
}

impl Collection for List {
    const KIND: Kind = Kind::MeasuredList;

    fn new(sizer: &Sizer) -> Self {
        let is_quicklist = !sizer.profile.compact_sets;
        Self { nodes: VecDeque::new(), is_quicklist, len: 0, memory: 0 }
    }

    fn made_up(value: Value, sizer: &Sizer) -> Option<Self> {
        let count = u64::from(value.elements).max(1);
        let packed = match value.measurement() {
            Some((_, bytes)) => (bytes.saturating_sub(sizer.packed_header()) / count).max(2),
            None => sizer.packed_text(value.size.into()),
        };
        let packed = u32::try_from(packed).unwrap_or(u32::MAX);
        let element = ListElement { hash: 0, length: packed - 2, packed };
        let mut list = Self::new(sizer);
        list.push(End::Right, std::iter::repeat_n(element, count as usize), sizer);
        list.is_quicklist |= matches!(value.measurement(), Some((Encoding::Quicklist, _)));
        Some(list)
    }

    fn value(&self, sizer: &Sizer) -> Value {
        if !self.is_quicklist {
            return Value::measured(Self::KIND, Encoding::Listpack, self.len as u64, self.memory);
        }
        let node = if sizer.has_ziplists() { 32 } else { 40 };
        let headers =
            sizer.allocation(QUICKLIST_BYTES) + self.nodes.len() as u64 * sizer.allocation(node);
        Value::measured(Self::KIND, Encoding::Quicklist, self.len as u64, headers + self.memory)
    }

    fn is_gone(&self) -> bool {
        self.len == 0
    }
}
