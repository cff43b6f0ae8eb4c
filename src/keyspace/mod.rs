//! One server's keys: where they are, what they weigh, and every way in which they come and go.
//!
//! [`Keyspace`] is also what a strategy is handed. Through it a strategy learns the time, looks at
//! keys, removes them and spends simulated time.

mod books;
mod bulk;
mod calendar;
mod changes;
mod clock;
mod deadlines;
mod draw;
mod entry;
mod exact_keys;
mod fates;
mod lazyfree;
mod memory;
mod resizing;
mod search;
mod shards;
mod staleness;
mod store;
mod sweep;
mod table;
mod usage;
mod used_memory;

pub use books::Notification;
pub(crate) use books::{Books, GroupBooks};
pub(crate) use bulk::Snapshot;
pub(crate) use changes::{Cause, Change, Edit};
pub use deadlines::IndexCosts;
pub use entry::{Among, Candidate, KeyId};
pub(crate) use entry::{Entry, NO_DEADLINE, deadline_at};
pub use fates::KeyNaming;
pub use memory::key_bytes;
pub(crate) use shards::Place;
pub(crate) use staleness::Stale;
pub use store::Keyspace;
pub(crate) use store::Surroundings;
pub use sweep::{Cursor, Stretch};
pub(crate) use table::host_table_bytes;
pub(crate) use usage::Access;
pub use usage::Tracking;
