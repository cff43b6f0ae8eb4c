//! Runs scenarios and asks questions of them.

pub mod check;
mod demand;
pub(crate) mod drive;
mod machine;
pub mod real;
mod results;
mod runner;
mod simulation;
pub(crate) mod statistics;
pub(crate) mod tune;

pub use results::{Results, Run};
pub use runner::{Runner, run};
pub use simulation::simulate;
