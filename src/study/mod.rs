//! Runs scenarios and asks questions of them.

#[doc(hidden)]
pub mod check;
mod demand;
pub(crate) mod drive;
pub(crate) mod machine;
#[doc(hidden)]
pub mod real;
mod results;
mod runner;
mod simulation;
pub(crate) mod statistics;
pub(crate) mod tune;

pub use results::{Results, Run};
pub use runner::{Runner, run};
pub(crate) use simulation::simulate;
