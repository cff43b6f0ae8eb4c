//! Gets a dump as a replica would.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use super::connection::{Connection, Fault, command, garbled};

/// A server that prepares a dump sends a line feed each second, except while it forks.
const PATIENCE: Duration = Duration::from_secs(60);

/// A dump that the server has begun to write.
pub struct Transfer<'a> {
    connection: Connection<'a>,
    /// The line before the dump, if that has come already.
    header: Option<Vec<u8>>,
}

impl<'a> Transfer<'a> {
    /// Asks for a dump, and returns as the server forks. PSYNC tells that moment; after SYNC, the
    /// first sign is the dump itself.
    pub fn start(mut connection: Connection<'a>) -> Result<Self, Fault> {
        // An older server refuses these, and then also buffers writes until the connection closes.
        for option in [["REPLCONF", "capa", "eof"], ["REPLCONF", "rdb-only", "1"]] {
            connection.ask(&option)?;
        }
        for request in [&["PSYNC", "?", "-1"][..], &["SYNC"]] {
            connection.send(&[command(request)])?;
            let line = next_line(&mut connection)?;
            if !line.starts_with(b"-") {
                return Ok(Self { connection, header: line.starts_with(b"$").then_some(line) });
            }
        }
        Err(Fault::Refused)
    }

    /// Receives the dump into a file without a name. `received` hears how many bytes have come.
    pub fn finish(mut self, received: impl Fn(u64)) -> Result<File, Fault> {
        let header = self.header.take().map_or_else(|| next_line(&mut self.connection), Ok)?;
        // A dump from disk has a length. One straight from the fork ends with a random mark.
        let (length, mark) = match header.strip_prefix(b"$EOF:") {
            Some(mark) => (u64::MAX, mark),
            None if header.starts_with(b"-") => return Err(Fault::Refused),
            None => {
                let digits = header.strip_prefix(b"$").and_then(|it| str::from_utf8(it).ok());
                (digits.and_then(|it| it.parse().ok()).ok_or_else(garbled)?, &[][..])
            }
        };
        let mut file = tempfile::tempfile().map_err(Fault::Disk)?;
        let (mut total, mut tail) = (0, Vec::new());
        while total < length && (mark.is_empty() || tail != mark) {
            let bytes = self.connection.wait(PATIENCE)?;
            let bytes = &bytes[..(length - total).min(bytes.len() as u64) as usize];
            file.write_all(bytes).map_err(Fault::Disk)?;
            tail.extend_from_slice(&bytes[bytes.len().saturating_sub(mark.len())..]);
            tail.drain(..tail.len().saturating_sub(mark.len()));
            let taken = bytes.len();
            self.connection.consume(taken);
            total += taken as u64;
            received(total);
        }
        file.set_len(total - mark.len() as u64).map_err(Fault::Disk)?;
        Ok(file)
    }
}

fn next_line(connection: &mut Connection) -> Result<Vec<u8>, Fault> {
    loop {
        let line = connection.line(PATIENCE)?;
        if !line.is_empty() {
            return Ok(line);
        }
    }
}
