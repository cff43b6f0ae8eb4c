//! Predicts what a Redis or Valkey server does with expiring keys and limited memory.
//!
//! A module imports only from those before it in this list.

mod error;

pub mod random;
pub mod units;

pub mod measure;
pub mod server;

pub mod command;

pub mod keyspace;

pub mod eviction;
pub mod expiration;

pub mod engine;

pub mod workload;

pub mod scenario;

pub mod study;

pub mod report;

pub mod cli;

pub use error::{Error, Result};
