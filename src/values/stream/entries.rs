//! A stream's entries, in listpacks that are freed only when all of their entries have gone.

use std::collections::VecDeque;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::StreamId;
use super::rax::Rax;
use crate::memory::{LISTPACK_HEADER, Sizer, listpack_integer, listpack_item};
use crate::server::Releases;
use crate::values::SavedStreamNode;

/// The defaults of `stream-node-max-bytes` and `stream-node-max-entries`.
const NODE_BYTES: u64 = 4096;
const NODE_ENTRIES: u64 = 100;
/// An item that holds a count of entries, flags or the mark that ends the master entry.
const SMALL_ITEM: u64 = 2;

#[derive(Debug, Clone)]
struct StreamNode {
    master_id: StreamId,
    /// A hash of the first entry's field names, which entries with the same names leave out.
    master_fields: u64,
    /// The entries that are not deleted. There is at least one.
    ids: VecDeque<StreamId>,
    /// The number and the last ID of all of its entries.
    added: u64,
    last_id: StreamId,
    bytes: u64,
    /// Whether it still has the room for a whole node that it began with.
    is_preallocated: bool,
}

impl StreamNode {
    fn memory(&self, sizer: &Sizer) -> u64 {
        sizer.allocation(self.bytes.max(if self.is_preallocated { NODE_BYTES } else { 0 }))
    }
}

pub(crate) fn preallocates(sizer: &Sizer) -> bool {
    Releases::since_redis(6, 2).contains(sizer.settings.version)
}

fn hash_of<'a>(fields: impl Iterator<Item = &'a [u8]>) -> u64 {
    fields.fold(0, |hash, field| xxh3_64_with_seed(field, hash))
}

/// What a stream is trimmed to.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Threshold {
    MaxLen(u64),
    MinId(StreamId),
}

#[derive(Debug, Clone)]
pub(super) struct Entries {
    nodes: VecDeque<StreamNode>,
    /// The nodes' master IDs, for the memory that they take.
    index: Rax<()>,
    len: u64,
    /// That of the nodes.
    memory: u64,
}

impl Entries {
    pub fn new(sizer: &Sizer) -> Self {
        Self { nodes: VecDeque::new(), index: Rax::new(sizer), len: 0, memory: 0 }
    }

    pub fn load(saved: &[SavedStreamNode], is_restored: bool, sizer: &Sizer) -> Self {
        let mut entries = Self::new(sizer);
        for node in saved {
            let (ids, fields) = (node.ids.iter().map(|&id| id.into()), node.master_fields.iter());
            let added = node.deleted.saturating_add(node.ids.len() as u64);
            let master = (node.master_id.into(), hash_of(fields));
            entries.add_full_node(master, ids.collect(), (added, node.bytes), sizer);
        }
        // A dump stands for the server that wrote it, where the last node was still being filled.
        if let Some(last) = entries.nodes.len().checked_sub(1).filter(|_| !is_restored) {
            entries.change_node(last, sizer, |node| node.is_preallocated = preallocates(sizer));
        }
        entries
    }

    /// `count` entries that take about `bytes`, with the IDs from 0-1 on.
    pub fn made_up(count: u64, bytes: u64, sizer: &Sizer) -> Self {
        let (mut entries, each) = (Self::new(sizer), (bytes / count.max(1)).max(1));
        let per_node = (NODE_BYTES / each).clamp(1, NODE_ENTRIES);
        for first in (1..=count).step_by(per_node as usize) {
            let added = per_node.min(count + 1 - first);
            let ids = (first..first + added).map(|sequence| StreamId::new(0, sequence)).collect();
            // The bytes given include what the allocator rounds up by.
            let bytes = (added * each - added * each / 12).max(1);
            entries.add_full_node((StreamId::new(0, first), 0), ids, (added, bytes), sizer);
        }
        entries
    }

    fn add_full_node(
        &mut self,
        (master_id, master_fields): (StreamId, u64),
        ids: VecDeque<StreamId>,
        (added, bytes): (u64, u64),
        sizer: &Sizer,
    ) {
        let Some(&last_id) = ids.back() else { return };
        let is_preallocated = false;
        let node =
            StreamNode { master_id, master_fields, ids, added, last_id, bytes, is_preallocated };
        self.add_node(node, sizer);
    }

    fn add_node(&mut self, node: StreamNode, sizer: &Sizer) {
        self.len += node.ids.len() as u64;
        self.memory += node.memory(sizer);
        self.index.insert(node.master_id, (), sizer);
        self.nodes.push_back(node);
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn memory(&self, sizer: &Sizer) -> u64 {
        self.memory + self.index.memory(sizer)
    }

    pub fn last(&self) -> Option<StreamId> {
        self.nodes.back()?.ids.back().copied()
    }

    /// The first entry from `id` on.
    pub fn first_from(&self, id: StreamId) -> Option<StreamId> {
        let mut nodes = self.nodes.range(self.node_of(id)..);
        nodes.find_map(|node| node.ids.get(node.ids.partition_point(|&it| it < id)).copied())
    }

    pub fn contains(&self, id: StreamId) -> bool {
        self.first_from(id) == Some(id)
    }

    fn node_of(&self, id: StreamId) -> usize {
        self.nodes.partition_point(|node| node.last_id < id)
    }

    /// `streamAppendItem`, for fields and values by turns.
    pub fn append(&mut self, id: StreamId, pairs: &[&[u8]], sizer: &Sizer) {
        let items = |from: usize| pairs[from..].iter().step_by(2).copied();
        let (count, hash) = (pairs.len() as i64 / 2, hash_of(items(0)));
        let names = listpack_integer(count) + items(0).map(listpack_item).sum::<u64>();
        let text: u64 = pairs.iter().map(|word| word.len() as u64).sum();
        let has_room = |it: &StreamNode| it.bytes + text < NODE_BYTES && it.added < NODE_ENTRIES;
        if !self.nodes.back().is_some_and(has_room) {
            if let Some(full) = self.nodes.len().checked_sub(1) {
                self.change_node(full, sizer, |node| node.is_preallocated = false);
            }
            let node = StreamNode {
                master_id: id,
                master_fields: hash,
                ids: VecDeque::new(),
                added: 0,
                last_id: id,
                bytes: LISTPACK_HEADER + names + 3 * SMALL_ITEM,
                is_preallocated: preallocates(sizer),
            };
            self.add_node(node, sizer);
        }
        self.change_node(self.nodes.len() - 1, sizer, |node| {
            let difference = |part: fn(StreamId) -> u64| {
                listpack_integer(part(id).wrapping_sub(part(node.master_id)) as i64)
            };
            let (names, item_count) =
                if hash == node.master_fields { (0, count + 3) } else { (names, 2 * count + 4) };
            node.bytes += SMALL_ITEM + difference(StreamId::ms) + difference(StreamId::sequence);
            node.bytes += names + items(1).map(listpack_item).sum::<u64>();
            node.bytes += listpack_integer(item_count);
            node.ids.push_back(id);
            (node.added, node.last_id) = (node.added + 1, id);
        });
    }

    pub fn delete(&mut self, id: StreamId, sizer: &Sizer) {
        let at = self.node_of(id);
        if let Some(offset) = self.nodes.get(at).and_then(|node| node.ids.binary_search(&id).ok()) {
            self.change_node(at, sizer, |node| _ = node.ids.remove(offset));
        }
    }

    /// `streamTrim`. It enters no node that might take it past `limit` entries. `may_go` is asked
    /// once for each entry that is due.
    pub fn trim(
        &mut self,
        threshold: Threshold,
        (limit, whole_nodes_only): (u64, bool),
        mut may_go: impl FnMut(StreamId) -> bool,
        sizer: &Sizer,
    ) {
        let (before, mut at) = (self.len, 0);
        while let Some(node) = self.nodes.get(at) {
            let count = node.ids.len() as u64;
            let (mut due, is_whole) = match threshold {
                Threshold::MaxLen(most) => {
                    (self.len.saturating_sub(most), self.len - count >= most)
                }
                Threshold::MinId(id) => {
                    (node.ids.partition_point(|&it| it < id) as u64, node.last_id < id)
                }
            };
            if due == 0 || (whole_nodes_only && !is_whole) || before - self.len + count > limit {
                return;
            }
            let nodes = self.nodes.len();
            self.change_node(at, sizer, |node| {
                let mut offset = 0;
                while due > 0
                    && let Some(&id) = node.ids.get(offset)
                    && !matches!(threshold, Threshold::MinId(least) if id >= least)
                {
                    if may_go(id) {
                        node.ids.remove(offset);
                        due -= 1;
                    } else {
                        offset += 1;
                    }
                }
            });
            at += usize::from(self.nodes.len() == nodes);
        }
    }

    /// Every change to a node is made here, which keeps the totals and drops an empty node.
    fn change_node(&mut self, at: usize, sizer: &Sizer, change: impl FnOnce(&mut StreamNode)) {
        let node = &mut self.nodes[at];
        self.len -= node.ids.len() as u64;
        self.memory -= node.memory(sizer);
        change(node);
        if node.ids.is_empty() {
            self.index.remove(node.master_id, sizer);
            self.nodes.remove(at);
        } else {
            self.len += node.ids.len() as u64;
            self.memory += node.memory(sizer);
        }
    }
}
