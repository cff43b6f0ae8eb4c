//! Keeps the simulator from waiting for its own memory. Nothing here can change a result.

mod hash_table;
mod hints;

pub(crate) use hash_table::HashTable;
pub(crate) use hints::{on_huge_pages, prefetch};
