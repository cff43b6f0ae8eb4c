//! Records the output of MONITOR.

use std::fs::File;
use std::io::{BufWriter, Write};

use memchr::memmem::Finder;

use super::connection::{Connection, Fault};

/// The argument of the PINGs that watch the server meanwhile, by which they are left out.
pub const OWN_PING: &str = "sim-capture";

/// Commands as `redis-cli monitor` prints them, in a file without a name.
pub struct Recording {
    pub file: File,
    pub commands: u64,
}

impl Recording {
    /// Adds whole lines from a connection that has sent MONITOR, until `is_over`.
    pub fn record(
        &mut self,
        mut connection: Connection,
        is_over: impl Fn() -> bool,
    ) -> Result<(), Fault> {
        let own = format!("] \"PING\" \"{OWN_PING}\"");
        let own = Finder::new(&own);
        let mut file = BufWriter::with_capacity(1 << 16, &self.file);
        let mut line = Vec::new();
        while !is_over() {
            let bytes = connection.poll()?;
            for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if !line.ends_with(b"\n") {
                    break;
                }
                let command = line.trim_ascii_end().strip_prefix(b"+");
                if let Some(command) = command.filter(|it| own.find(it).is_none()) {
                    file.write_all(command)
                        .and_then(|()| file.write_all(b"\n"))
                        .map_err(Fault::Disk)?;
                    self.commands += 1;
                }
                line.clear();
            }
            let taken = bytes.len();
            connection.consume(taken);
        }
        file.flush().map_err(Fault::Disk)
    }
}
