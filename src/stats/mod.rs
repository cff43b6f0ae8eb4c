//! What a node counts, in all and for each key group. The simulation never depends on it.

mod calendar;
mod counts;
mod exact_groups;
mod miss_causes;
mod stale_keys;

pub use counts::Notification;
pub(crate) use counts::{GroupStats, RemovalCause, Stats};
pub use miss_causes::KeyNaming;
pub(crate) use stale_keys::{Stale, StaleKeys};
