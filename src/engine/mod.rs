//! Servers on a virtual clock.

mod setup;

pub use setup::{Action, Group, KeyNaming, Notification, Setup, StoredKey, Topology};
