//! Scenario files, and the settings that override them.
//!
//! A [`Scenario`] is a JSON document. Overrides edit that document, and each [`Point`] of the sweep
//! is read from it anew, so a value is checked in the same way wherever it comes from.

#[doc(hidden)]
pub mod config;
mod cost_file;
mod definition;
mod document;
mod events;
mod fault;
mod names;
mod old_costs;
mod overrides;
mod point;
mod reading;
mod recorded;
mod rules;
mod sample_limits;
mod scale;
mod schema;
mod shipped;
mod slots;
mod spec;
mod sweep;

pub use cost_file::CostFile;
pub use definition::Scenario;
pub use overrides::Quantity;
pub use point::Point;
pub use recorded::Recorded;
pub use schema::schema;
pub use shipped::{SHIPPED, STARTER, shipped};
pub(crate) use spec::PROGRAM_VERSION;
