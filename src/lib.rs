//! Predicts what a Redis or Valkey server does with expiring keys and limited memory.
//!
//! ```
//! let mut scenario = sim::scenario::Scenario::load("mass_expiry")?;
//! scenario.set("expiration", "combined")?;
//! scenario.set("keys.cache.count", "50000")?;
//! let results = sim::study::run(&scenario)?;
//! let summary = &results.runs[0].measured.summary;
//! assert!(summary.get("longest_stall_ms") > Some(25.0));
//! # Ok::<(), sim::Error>(())
//! ```
//!
//! To bring a strategy of your own, implement [`expiration::Expiration`] or
//! [`eviction::Eviction`] and add it to [`engine::Strategies`]. To make the requests yourself, use
//! [`engine::Servers`].

// A module imports only from those above it. Hidden ones are public for the binary and the tests
// alone, and may change in any release.
mod error;

mod files;
mod host_memory;
pub mod random;
pub mod units;

mod clock;

pub mod measure;
pub mod server;

pub mod command;

pub mod keyspace;

pub mod memory;

#[doc(hidden)]
pub mod values;

mod stats;

mod store;

pub mod strategy;

pub mod eviction;
pub mod expiration;

pub mod engine;

#[doc(hidden)]
pub mod workload;

pub mod scenario;

pub mod study;

#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod infer;
mod tune;

mod capture;
#[doc(hidden)]
pub mod real;

#[doc(hidden)]
pub mod report;

mod advise;

#[doc(hidden)]
pub mod cli;

pub use error::{Error, Result};
