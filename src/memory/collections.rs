//! The memory of hashes, sets, sorted sets and lists, from their count and mean size of elements.

use super::layout::{Footprint, Sizer, flat, string_request};
use super::listpack::{LISTPACK_HEADER, listpack_text};
use crate::command::{Encoding, Kind, Value};
use crate::keyspace::dict_bytes;
use crate::server::Layout;

const LIST_NODE_BYTES: u64 = 8192;
const LIST_HEADER: u64 = 40;
/// Scores vary from 2 bytes for a small integer to some 20 for a fraction; a timestamp takes this.
const PACKED_SCORE: u64 = 6;
/// The height of a skip list's node is random, so its mean memory is counted in fractions.
pub(crate) const SKIPLIST_SHARES: u64 = 1 << 16;

impl Sizer {
    pub(super) fn collection(&self, value: Value) -> Footprint {
        let (count, size) = (u64::from(value.elements), u64::from(value.size));
        if let Some((encoding, bytes)) = value.measurement() {
            return self.measured(encoding, count, bytes);
        }
        let field = u64::from(value.field_size);
        let limits = &self.settings;
        let fits = |most, longest| count <= most && size.max(field) <= longest;
        let packed = |element| flat(self.allocation(LISTPACK_HEADER + count * element), 1);
        match value.kind {
            Kind::Hash if fits(limits.hash_packed_entries, limits.hash_packed_value) => {
                packed(listpack_text(field) + listpack_text(size))
            }
            Kind::Hash | Kind::UnpackedHash => self.hash(count, field, size),
            Kind::IntegerSet if count <= limits.set_integer_entries => packed(size),
            // Outside the packed form, integers are held as their digits.
            Kind::IntegerSet => self.set(count, size * 2),
            Kind::Set if fits(limits.set_packed_entries, limits.set_packed_value) => {
                packed(listpack_text(size))
            }
            Kind::Set | Kind::UnpackedSet => self.set(count, size),
            Kind::SortedSet if fits(limits.zset_packed_entries, limits.zset_packed_value) => {
                packed(listpack_text(size) + PACKED_SCORE)
            }
            Kind::SortedSet | Kind::UnpackedSortedSet => self.sorted_set(count, size),
            Kind::List => self.list(count, size),
            _ => spread(count * self.allocation(size.max(1)), count, 1),
        }
    }

    /// The work of freeing a collection whose memory is known.
    fn measured(&self, encoding: Encoding, count: u64, bytes: u64) -> Footprint {
        const ENTRIES_PER_STREAM_NODE: u64 = 100;
        let allocations = if self.profile.layout == Layout::Separate { 3 } else { 1 };
        match encoding {
            Encoding::Listpack | Encoding::ListpackEx | Encoding::Intset => flat(bytes, 1),
            Encoding::Hashtable | Encoding::Skiplist => spread(bytes, count, allocations),
            Encoding::Quicklist => spread(bytes, bytes.div_ceil(LIST_NODE_BYTES), 2),
            Encoding::Stream => spread(bytes, count / ENTRIES_PER_STREAM_NODE + 1, 2),
        }
    }

    /// A table of `count` elements, with the entries that the layout gives them.
    fn table(&self, count: u64, layout: Layout) -> u64 {
        let entries = if layout == Layout::Separate { count * self.allocation(24) } else { 0 };
        dict_bytes(count, &self.profile.tables, layout) + entries
    }

    fn hash(&self, count: u64, field: u64, size: u64) -> Footprint {
        let together = 1 + string_request(field) + string_request(size);
        let (element, allocations) = match self.profile.layout {
            Layout::Separate => (self.string(field) + self.string(size), 3),
            _ if together <= 128 => (self.allocation(together), 1),
            _ => (self.allocation(8 + string_request(field)) + self.string(size), 2),
        };
        spread(self.table(count, self.profile.layout) + count * element, count, allocations)
    }

    /// How a large set's table holds its members.
    pub fn set_layout(&self) -> Layout {
        match self.profile.layout {
            Layout::Separate if self.profile.compact_sets => Layout::KeyInObject,
            layout => layout,
        }
    }

    fn set(&self, count: u64, size: u64) -> Footprint {
        let layout = self.set_layout();
        let allocations = if layout == Layout::Separate { 2 } else { 1 };
        spread(self.table(count, layout) + count * self.string(size), count, allocations)
    }

    /// An empty skip list, whose first node has all 32 levels, and the header that points to it.
    pub fn skiplist_head(&self) -> u64 {
        let list = if self.profile.layout == Layout::Bucketed { 0 } else { self.allocation(32) };
        self.allocation(16) + list + self.allocation(24 + 16 * 32)
    }

    /// The mean memory of a member in a skip list, in [`SKIPLIST_SHARES`] of a byte.
    pub fn skiplist_member(&self, length: u64) -> u64 {
        let (node, member) = match self.profile.layout {
            Layout::Separate => (24, self.string(length)),
            _ => (18 + string_request(length), 0),
        };
        // A node has each further level of 16 bytes with a chance of one in four.
        let share = |levels: u64| (3 * SKIPLIST_SHARES) >> (2 * levels);
        let nodes = (1..=8).map(|levels| share(levels) * self.allocation(node + 16 * levels));
        nodes.sum::<u64>() + SKIPLIST_SHARES * member
    }

    fn sorted_set(&self, count: u64, size: u64) -> Footprint {
        let allocations = if self.profile.layout == Layout::Separate { 3 } else { 1 };
        let members = u128::from(count) * u128::from(self.skiplist_member(size));
        let list = self.skiplist_head() + (members / u128::from(SKIPLIST_SHARES)) as u64;
        spread(list + self.table(count, self.profile.layout), count, allocations)
    }

    fn list(&self, count: u64, size: u64) -> Footprint {
        let item = listpack_text(size);
        let per_node = ((LIST_NODE_BYTES - LISTPACK_HEADER) / item).max(1);
        let listpack = |items| self.allocation(LISTPACK_HEADER + items * item);
        if self.profile.compact_sets && count <= per_node {
            return flat(listpack(count), 1);
        }
        let nodes = count.div_ceil(per_node).max(1);
        let last = count - (nodes - 1) * per_node;
        let headers = (1 + nodes) * self.allocation(LIST_HEADER);
        spread(headers + (nodes - 1) * listpack(per_node) + listpack(last), nodes, 2)
    }
}

/// A value in `parts` that are freed one by one.
fn spread(bytes: u64, parts: u64, allocations_each: u64) -> Footprint {
    Footprint {
        bytes,
        allocations: 1,
        inner_allocations: parts * allocations_each,
        free_effort: parts,
    }
}
