//! Plays scenarios on real servers, to verify predictions and to calibrate costs.
//!
//! Every server is started here, in a private folder, and reached through a socket in that folder.

mod binary;
mod calibration;
mod client;
mod clock;
mod comparison;
mod configuration;
mod connection;
mod contents;
mod detection;
mod fleet;
mod ledger;
mod loader;
mod notifications;
mod observer;
mod operations;
mod pace;
mod player;
mod preload;
mod process;
mod spelling;
mod trial;
mod verification;

pub use binary::ServerBinary;
pub(crate) use calibration::{Calibration, calibrate};
pub use comparison::{Comparison, Leeway, MEASURES, Measure, compare};
pub use process::ServerProcess;
pub(crate) use process::stop_servers_and_exit;
pub(crate) use verification::{Verification, Verified};
