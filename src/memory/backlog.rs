//! The replication backlog (replication.c), which a primary and each of its replicas keep.

use crate::server::Settings;

/// A block is asked for as 16 kB and a header, and uses all of its 20 kB size class.
const BLOCK_CAPACITY: u64 = 20_440;
const BLOCK_BYTES: u64 = 20_504;
/// What `maxmemory` counts for the blocks' headers: this much for each 16 kB of the backlog.
const HEADER_BYTES: u64 = 64;
const SELECT_BYTES: u64 = "*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n".len() as u64;

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    /// All the bytes that have been written.
    pub offset: u64,
    /// Those of them that are kept.
    held: u64,
    db: Option<u16>,
}

impl Backlog {
    /// The offset after a command of `bytes`, and the SELECT that it may need.
    pub fn offset_after(&mut self, db: u16, bytes: u64) -> u64 {
        self.offset + bytes + if self.db.replace(db) == Some(db) { 0 } else { SELECT_BYTES }
    }

    pub fn write_up_to(&mut self, offset: u64, settings: &Settings) {
        self.held = (self.held + offset - self.offset).min(settings.repl_backlog_size);
        self.offset = offset;
    }

    pub fn clear(&mut self) {
        self.held = 0;
    }

    /// Its memory, less the part of one block that lies past its size, which `maxmemory` ignores.
    pub fn bytes(&self, settings: &Settings) -> u64 {
        let size = settings.repl_backlog_size;
        if !settings.profile().backlog_grows {
            return size;
        }
        let blocks = settings.full_size(self.held).div_ceil(BLOCK_CAPACITY);
        settings.sample_size(blocks * BLOCK_BYTES).min(size + size / (16_384 / HEADER_BYTES))
    }
}
