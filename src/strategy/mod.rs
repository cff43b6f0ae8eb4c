//! What a strategy of expiration or eviction is handed, and what it can ask to be told.
//!
//! A strategy sees its server only through a [`Context`]. One that keeps state of its own about
//! keys also implements [`Hooks`].

mod context;
mod foresight;
mod ghosts;
mod hooks;
mod key_heap;
mod key_queues;
mod room;
mod tables;

pub(crate) use context::Owner;
pub use context::{Candidate, Context, ExpiryContext};
pub use ghosts::Ghosts;
pub use hooks::{Hooks, Needs};
pub use key_heap::KeyHeap;
pub use key_queues::KeyQueues;

pub use crate::keyspace::{Cursor, DrawnKeys, KeyId, KeySet, ScanBatch};
pub use crate::store::Tracking;
