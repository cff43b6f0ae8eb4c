//! Seeded randomness that gives the same numbers on every platform.

mod stream;
mod weighted;
mod zipf;

pub(crate) use stream::scale;
pub use stream::{Purpose, Random};
pub(crate) use weighted::Weighted;
pub use zipf::Zipf;
