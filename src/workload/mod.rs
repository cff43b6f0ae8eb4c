//! Makes requests from synthetic traffic and traces, and keys from dumps.

pub mod dump;
mod source;
pub mod spec;
pub mod synthetic;
pub mod trace;

pub use source::{BATCH, RequestSource};
