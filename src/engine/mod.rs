//! Servers on a virtual clock.
//!
//! A node is passive: it is told to advance to a time or to execute a request. [`Servers`] holds
//! one node, or a cluster with replicas, and is all that the rest of the program sees.

mod bulk;
mod calls;
mod changes;
mod cluster;
mod commands;
mod defrag;
mod event_loop;
mod field_ttls;
pub(crate) mod footprint;
mod joint;
mod limit;
mod node;
mod persistence;
mod recorder;
mod replication;
mod requests;
mod results;
mod sampling;
mod servers;
mod setup;
mod state;
mod strategies;
mod timeline;

pub use crate::memory::ReportedHeap;
pub use crate::stats::{KeyNaming, Notification};
pub(crate) use calls::is_modelled;
pub use replication::Served;
pub(crate) use sampling::{Census, Margins, NestedSamples, Popularity, Position, only_reads};
pub use servers::Servers;
pub use setup::{
    Action, FieldTtl, Group, OwnSetting, OwnSettings, SavedKey, Setup, StoredKey, Topology,
};
pub use strategies::Strategies;
pub(crate) use strategies::is_simulated;
