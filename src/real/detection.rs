//! Identifies a server's executable by running it.

use std::path::Path;

use super::connection::{Connection, words};
use super::{ServerBinary, ServerProcess};
use crate::Result;
use crate::server::Allocator;

impl ServerBinary {
    /// Finds out the version and allocator of the server at `path`, or of that name on `PATH`.
    pub fn detect(path: &Path) -> Result<Self> {
        let mut binary = Self::from_version_output(path)?;
        let process = ServerProcess::start(&binary, "")?;
        let mut connection = process.connect()?;
        binary.allocator = probe_allocator(&mut connection)?;
        binary.can_defragment = connection.run("CONFIG SET activedefrag yes").is_ok();
        Ok(binary)
    }
}

/// INFO names both builds of jemalloc alike, but only the bundled one has steps of 8 bytes.
fn probe_allocator(connection: &mut Connection) -> Result<Allocator> {
    if !connection.info()?.text("mem_allocator").starts_with("jemalloc") {
        return Ok(Allocator::Libc);
    }
    let mut remainders = Vec::new();
    for name in [10, 18, 26].map(|size| "k".repeat(size)) {
        connection.queue(words("SET").arg(&name).arg("v".repeat(200)));
        remainders.push(connection.call::<u64>(words("MEMORY USAGE").arg(&name))? % 16);
    }
    let coarse = remainders.iter().all(|&remainder| remainder == remainders[0]);
    Ok(if coarse { Allocator::SystemJemalloc } else { Allocator::Jemalloc })
}
