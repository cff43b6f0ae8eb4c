//! Plays scenarios on real servers, to verify predictions and to calibrate costs.
//!
//! Every server is started here, in a private folder, and reached through a socket in that folder.

mod binary;
mod blocked;
mod calibration;
mod calls;
mod client;
mod clock;
mod comparison;
mod configuration;
mod connection;
mod contents;
mod delay;
mod detection;
mod empty_process;
mod encoder;
mod info_collector;
mod key_tracker;
mod loader;
mod notifications;
mod operations;
mod playable;
mod player;
mod preload;
mod process;
mod saved;
mod servers;
mod verification;

pub use binary::ServerBinary;
pub(crate) use calibration::{Calibration, calibrate};
pub use comparison::{AllowanceInputs, Comparison, MEASURES, Measure, compare};
pub use process::ServerProcess;
pub(crate) use process::stop_servers_and_exit;
pub(crate) use verification::{Verification, Verified};
