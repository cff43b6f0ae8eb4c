//! Makes keys and requests from a scenario's key groups and traffic.
//!
//! Each stream draws its arrivals, its keys and its sizes from random streams of its own, so that
//! changing one thing leaves all other draws as they were.

mod arrivals;
mod clients;
mod emitter;
mod job;
mod keys;
mod locks;
mod merge;
mod plan;
mod popularity;
mod preload;
mod request_builder;
mod shared;
mod stream;
mod time_varying;

pub use clients::Clients;
pub use merge::OpenLoop;
pub use plan::{Job, Synthetic};
pub(crate) use popularity::share_below;
pub use time_varying::TimeVarying;
