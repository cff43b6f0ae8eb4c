//! Runs scenarios: every point of a sweep under every seed, or a sample of one point's input under
//! many memory limits (`sample`).

pub(crate) mod feed;
pub(crate) mod foresight;
pub(crate) mod machine;
pub(crate) mod playback;
mod resources;
mod results;
mod runner;
mod sample;
mod simulation;
pub(crate) mod statistics;

pub use results::{Results, Run};
pub use runner::{Runner, run};
pub(crate) use sample::{HitRateEstimator, Sample, WorkingSet};
pub(crate) use simulation::simulate;
