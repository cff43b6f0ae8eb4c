//! What a node counts, in all and for each key group. The simulation never depends on it.

mod calendar;
mod counts;
mod exact_groups;
mod group_memory;
mod miss_causes;
mod stale_keys;

pub use counts::Notification;
pub(crate) use counts::{GroupStats, RemovalCause, Stats};
pub(crate) use group_memory::GroupMemory;
pub use miss_causes::KeyNaming;
pub(crate) use stale_keys::{Stale, StaleKeys};
