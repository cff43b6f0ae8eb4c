//! The separate allocations that a key and its value are.

use smallvec::SmallVec;

use super::Sizer;
use crate::command::Value;
use crate::keyspace::dict_bytes;
use crate::server::Layout;

/// No more of one size are listed. Those of a larger collection lie together, and come and go together.
const MOST_ALIKE: u64 = 256;

#[derive(Debug, Clone, Default)]
pub(crate) struct Allocations {
    /// Sizes, each with how many there are of it. The first points to the value, or holds it.
    pub parts: SmallVec<[(u64, u64); 8]>,
    /// How many of the first parts stay when the value is replaced.
    pub of_key: usize,
    /// The number of the server's tables that have the key.
    pub tables: u64,
}

impl Sizer {
    /// Splits what [`key`](Self::key) adds up.
    pub fn allocations(&self, key_size: u16, value: Value, has_ttl: bool) -> Allocations {
        let (whole, tables) = (self.key(key_size, value, has_ttl), 1 + u64::from(has_ttl));
        let mut parts = SmallVec::new();
        if self.profile.layout == Layout::Separate {
            parts.extend([(self.table_entry(), tables), (self.string(key_size.into()), 1)]);
        }
        let of_key = parts.len();
        let listed: u64 = parts.iter().map(|(size, count)| size * count).sum();
        let rest = whole.bytes - listed - if of_key > 0 { self.slot_index_bytes } else { 0 };
        let is_embedded = self.embedded(key_size.into(), value, has_ttl).is_some();
        let contents = if is_embedded { 0 } else { self.contents(value).bytes };
        parts.push((rest - contents, 1));
        match (whole.inner_allocations, u64::from(value.elements)) {
            (0, _) => parts.push((contents, 1)),
            // Only the mean size of the elements is known.
            (inner, elements) => {
                let has_table = whole.free_effort == elements;
                let table = dict_bytes(elements, &self.profile.tables, self.profile.layout);
                let table = if has_table { table.min(contents / 2) } else { 0 };
                let entries =
                    if has_table && of_key > 0 && inner > elements { elements } else { 0 };
                let others = (contents - table).saturating_sub(entries * self.table_entry());
                // A hash's values and a sorted set's members are strings beside a field or a node.
                // The mean of the two would be of a third class, with slabs of another size.
                let has_strings =
                    has_table && inner - entries == 2 * elements && value.measurement().is_none();
                let strings = if has_strings { elements } else { 0 };
                let string = if has_strings { self.string(value.size.into()) } else { 0 };
                let (others, count) =
                    (others.saturating_sub(strings * string), inner - entries - strings);
                parts.extend([
                    (table, 1),
                    (self.table_entry(), entries.min(MOST_ALIKE)),
                    (others / count, count.min(MOST_ALIKE)),
                    (string, strings.min(MOST_ALIKE)),
                ]);
            }
        }
        parts.retain(|&mut (size, count)| size > 0 && count > 0);
        Allocations { parts, of_key, tables }
    }
}
