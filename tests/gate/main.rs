//! The questions that have a yes, a no or one number for an answer: `sim check` and `sim tune`.

mod baselines;
mod bounds;
mod claims;
#[path = "../common/mod.rs"]
mod common;
mod tuning;
