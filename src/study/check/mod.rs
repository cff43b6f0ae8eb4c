//! Holds runs against the scenario's own bounds and against a baseline.

mod bound;
mod reading;

pub use bound::Bound;
pub use reading::Reading;
