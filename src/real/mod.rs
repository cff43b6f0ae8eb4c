//! Plays scenarios on real servers, to verify predictions and to calibrate costs.
//!
//! Every server is started here, in a private folder, and reached through a socket in that folder.

mod binary;
mod calibration;
mod clock;
mod comparison;
mod configuration;
mod connection;
mod detection;
mod empty_process;
mod encoder;
mod info_collector;
mod loader;
mod operations;
mod playable;
mod player;
mod preload;
mod process;
mod servers;
mod verification;

pub use binary::ServerBinary;
pub(crate) use calibration::{Calibration, calibrate};
pub use comparison::{AllowanceInputs, Comparison, MEASURES, Measure, compare};
pub use process::ServerProcess;
pub(crate) use process::stop_servers_and_exit;
pub(crate) use verification::{Verification, Verified};
