//! The questions that have a yes, a no or one number for an answer: `sim check`, `sim tune` and
//! `sim curve`.

mod baselines;
mod bounds;
mod claims;
#[path = "../common/mod.rs"]
mod common;
mod curves;
mod tuning;
