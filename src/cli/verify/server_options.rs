//! The flag that names a real server. Verify and calibrate share it.

use std::path::PathBuf;

use clap::ValueHint;

use crate::cli::terminal;
use crate::real::{ServerBinary, stop_servers_and_exit};
use crate::units::{MILLISECOND, Nanos, Unit};
use crate::{Error, Result};

/// What shells report for a job that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

#[derive(clap::Args)]
pub struct ServerOptions {
    /// Start this redis-server or valkey-server: a path, or a name on PATH
    #[arg(long, value_name = "PATH", value_hint = ValueHint::ExecutablePath)]
    #[arg(default_value = "redis-server")]
    server_binary: PathBuf,
}

impl ServerOptions {
    /// Finds out what the server is. From here on a signal stops every server before sim ends.
    pub fn detect(&self) -> Result<ServerBinary> {
        ctrlc::set_handler(|| stop_servers_and_exit(INTERRUPTED))
            .map_err(|cause| Error::System(format!("cannot watch for Ctrl-C: {cause}")))?;
        ServerBinary::detect(&self.server_binary)
    }
}

/// Says so if the client was late enough to spoil a measurement.
pub fn note_client_delay(delay: Nanos, remedy: &str) {
    const HARMLESS: Nanos = 25 * MILLISECOND;
    if delay > HARMLESS {
        let delay = Unit::Millis.show(delay as f64 / 1e6);
        terminal::note(format!("the client fell behind by up to {delay}; {remedy}"));
    }
}
