//! Runs scenarios and asks questions of them.

pub(crate) mod drive;
pub mod real;
mod results;
pub mod statistics;

pub use results::{Results, Run};
