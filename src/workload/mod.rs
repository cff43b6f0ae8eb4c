//! Makes requests from synthetic traffic and traces, and keys from dumps.

pub mod dump;
mod relay;
mod source;
pub mod spec;
pub mod synthetic;
pub mod trace;

pub(crate) use relay::{Handover, relay};
pub(crate) use source::Blend;
pub use source::{BATCH, RequestSource};
