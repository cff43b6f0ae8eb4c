//! What a bound on resident memory rests on.

use crate::measure::{Metric, Row};

/// The metric that a machine or container is sized by.
pub const MEMORY_NEEDED: &str = "memory_needed_bytes";

/// What to say where that metric is an answer, and no run took a snapshot.
pub const NO_SNAPSHOT: &str = "No bgsave ran, so memory_needed_bytes is RSS alone. If the server \
    saves, rewrites its AOF or syncs a replica, add a `bgsave` event, or give its --config and a \
    run long enough for its `save` rules.";

/// Whether a snapshot began, or copied pages, within a summary's span.
pub fn has_snapshot(summary: &Row) -> bool {
    summary.get("snapshots") > Some(0.0)
        || summary.get(MEMORY_NEEDED) > summary.get("used_memory_rss_peak")
}

/// Whether a metric counts the allocator's pages, and so is empty under one that is not modelled.
pub fn counts_pages(metric: &Metric) -> bool {
    let starts =
        [MEMORY_NEEDED, "used_memory_rss", "allocator_active", "cow_bytes", "pinned_bytes"];
    starts.iter().any(|start| metric.name.starts_with(start))
}
