//! From 7.0 a server allocates a latency histogram for each command when it first runs it.

use crate::command::{Command, Ttl};

/// Commands, a bit each. Those that share a [`Command`], such as GET and HGET, count as one.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CommandSet(u64);

impl CommandSet {
    pub const GET: Self = Self(1);
    pub const GETEX: Self = Self(1 << 1);
    pub const SET: Self = Self(1 << 2);
    pub const SELECT: Self = Self(1 << 63);

    #[inline(always)]
    pub fn of(command: &Command) -> Self {
        use Command::*;
        let place = match command {
            // An empty server's memory includes the commands that watch over it.
            Other | Call(_) => return Self::default(),
            Get(_) => return Self::GET,
            Set { .. } => return Self::SET,
            Exists => 3,
            Inspect => 4,
            GetDel => 5,
            Restore { .. } => 6,
            Expire { ttl: Ttl::Clear, .. } => 7,
            Expire { .. } => 8,
            Rename { .. } => 9,
            Copy { .. } => 10,
            Move { .. } => 11,
            Del => 12,
            Unlink => 13,
            Incr { .. } => 14,
            Append { .. } => 15,
            Extend { .. } => 16,
            Trim { .. } => 17,
            Scan { .. } => 18,
            Keys => 19,
            RandomKey => 20,
            Flush { .. } => 21,
            Update(_) => 22,
            Purge => 23,
            Add(value) => 24 + value.kind as u32,
            Remove { kind, .. } => 44 + *kind as u32,
        };
        Self(1 << place)
    }

    #[inline(always)]
    pub fn includes(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn count(self) -> u64 {
        self.0.count_ones().into()
    }
}
