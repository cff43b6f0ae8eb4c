//! The memory that a run takes on the machine that simulates it.

use super::setup::{MOST_PRIMARIES_WITH_INDEXES, Setup};
use crate::keyspace::table_bytes;
use crate::store::Record;

const PROGRAM_BYTES: f64 = 16e6;
const NODE_BYTES: f64 = 40e3;
const GROUP_BYTES_PER_NODE: f64 = 700.0;

/// The bytes for `keys` on all primaries together. `indexes` is the number of possible keys in all
/// synthetic groups, each of which takes two bits for its miss cause. `snapshots` is how many
/// copies of the keys are held at once.
pub(crate) fn bytes(setup: &Setup, keys: f64, indexes: f64, snapshots: usize) -> f64 {
    let primaries = setup.topology.primaries;
    let keys_each = keys / primaries as f64;
    let miss_causes = if primaries > MOST_PRIMARIES_WITH_INDEXES { 0.0 } else { indexes / 4.0 };
    let node = NODE_BYTES
        + GROUP_BYTES_PER_NODE * setup.groups.len() as f64
        + table_bytes(keys_each as usize, true) as f64
        + miss_causes;
    let nodes = primaries * (1 + setup.topology.replicas);
    PROGRAM_BYTES + node * nodes as f64 + keys * (snapshots * size_of::<Record>()) as f64
}
