//! A node's last snapshot, and the child that writes the next.

use crate::store::Snapshot;
use crate::units::Nanos;

pub struct Persistence {
    /// Whether a restart may come, so that snapshots are worth the host's time and memory.
    pub keeps_contents: bool,
    pub child: Option<Child>,
    pub saved: Snapshot,
    pub saved_at: Nanos,
    pub changes_saved: u64,
}

pub struct Child {
    pub done_at: Nanos,
    pub changes: u64,
    pub contents: Snapshot,
}

impl Persistence {
    pub fn new(keeps_contents: bool) -> Self {
        Self {
            keeps_contents,
            child: None,
            saved: Snapshot::default(),
            saved_at: 0,
            changes_saved: 0,
        }
    }
}
