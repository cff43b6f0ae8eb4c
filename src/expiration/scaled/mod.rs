//! What runs in place of the servers' cycles in a run on a sample of the keys (`--scale`).
//!
//! A cycle looks at fixed numbers of keys, so left alone it would sweep a sample too fast. These
//! wrappers run the same rounds at the pace of the whole server.

mod cycle;
mod keys_ahead;
mod schedule;

pub(super) use cycle::build as active_cycle;
pub(super) use schedule::build as schedule;
