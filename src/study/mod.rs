//! Runs scenarios and asks questions of them.

mod results;

pub use results::{Results, Run};
