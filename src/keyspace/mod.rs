//! One server's keys and deadlines, and the hash tables that a real server would hold them in.
//!
//! The keys are in a table of the simulator's own. The server's tables, its dicts, are modelled by
//! their sizes alone: a dict's bucket is a range of hashes.

mod bitmap;
mod chains;
mod column;
mod dict;
mod draw;
mod entry;
mod growth;
mod keys;
mod runs;
mod scan;
mod shards;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use bitmap::Bitmap;
pub(crate) use chains::Chains;
pub(crate) use dict::{Buckets, Dict, dict_bytes};
pub use draw::DrawnKeys;
pub(crate) use draw::Draws;
pub(crate) use entry::{Entry, NO_DEADLINE, Place, ShapeId, deadline_at};
pub use entry::{KeyId, KeySet};
pub(crate) use growth::table_bytes;
pub(crate) use keys::Keyspace;
pub use scan::{Cursor, ScanBatch};
