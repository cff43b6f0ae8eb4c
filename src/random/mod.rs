//! Seeded randomness that gives the same numbers on every platform.

mod stream;

pub use stream::{Purpose, Random};
