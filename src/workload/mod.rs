//! Makes requests from synthetic traffic and traces, and keys from dumps.

pub mod dump;
mod input;
mod keying;
mod relay;
mod source;
pub mod spec;
pub(crate) mod stream;
pub mod synthetic;
pub mod trace;
mod wording;

pub use input::Input;
pub(crate) use keying::ByHash;
pub use keying::Keying;
pub(crate) use relay::{Handover, relay};
pub(crate) use source::Blend;
pub use source::{BATCH, RequestSource};
pub(crate) use wording::counted;
