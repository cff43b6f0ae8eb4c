//! A file of keys, whichever its format.

use super::list::{self, KeyList};
use super::rdb::{self, RdbFile};
use crate::command::{Key, Value};
use crate::server::Version;
use crate::units::UnixMillis;
use crate::values::Saved;
use crate::workload::Keying;
use crate::workload::stream::{Stream, peek, read_failure};
use crate::{Error, Result};

/// Some 2,000 years from 1970, which keeps sums of times from overflowing.
pub(super) const LATEST: UnixMillis = 1 << 46;

/// Whether `head` is the start of an RDB file or a key list.
pub(crate) fn recognises(head: &[u8]) -> bool {
    rdb::recognises(head) || list::recognises(head)
}

/// One key of a dump.
#[derive(Default)]
pub(crate) struct DumpEntry<'a> {
    pub name: &'a [u8],
    pub db: u16,
    pub value: Value,
    pub deadline: Option<UnixMillis>,
    pub idle_seconds: u32,
    pub frequency: Option<u8>,
    /// How many of its fields have a TTL.
    pub fields_with_ttl: u64,
    pub origin: Origin<'a>,
}

/// How a key is known.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Origin<'a> {
    #[default]
    Dumped,
    Sampled,
    /// It stands for a key that a sample left out, and is like the one whose name it has.
    Copy {
        /// No other copy in the file has it.
        number: u64,
        /// The name of a sampled key whose slot it is in.
        slot_of: &'a [u8],
    },
}

impl DumpEntry<'_> {
    #[inline]
    pub fn key(&self, keying: &Keying) -> Key {
        /// Above the number of any time window.
        const COPIES: u64 = 1 << 48;
        let key = keying.named(self.name);
        let Origin::Copy { number, slot_of } = self.origin else { return key };
        key.in_window(COPIES + number).in_slot(keying.named(slot_of).slot() as u16)
    }

    /// Its name, unless that is another key's.
    #[inline]
    pub fn own_name(&self) -> Option<&[u8]> {
        (!matches!(self.origin, Origin::Copy { .. })).then_some(self.name)
    }
}

/// A dump that is being read.
pub(super) enum DumpFile {
    Rdb(Box<RdbFile<Stream>>),
    List(Box<KeyList>),
}

impl DumpFile {
    pub fn open(stream: Stream) -> Result<Self> {
        let (head, stream) = peek(stream, list::HEAD).map_err(read_failure)?;
        Ok(if list::recognises(&head) {
            Self::List(KeyList::open(stream)?.into())
        } else {
            Self::Rdb(RdbFile::open(stream)?.into())
        })
    }

    /// Opens a dump that has been found whole, whose checksum need not be computed again.
    pub fn reopen(stream: Stream) -> Result<Self> {
        let mut file = Self::open(stream)?;
        if let Self::Rdb(file) = &mut file {
            file.skip_checksum();
        }
        Ok(file)
    }

    /// Shows each key to `visit`. If it `gathers`, `visit` must take the members of those that have
    /// any, which come with their bytes.
    pub fn read(
        &mut self,
        gathers: bool,
        visit: impl FnMut(&DumpEntry, &mut Option<(Saved, u64)>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Rdb(file) => file.read(gathers, visit),
            Self::List(list) => list.read(visit),
        }
    }

    /// Tells a dump that could not be read because it is foreign from one that is damaged.
    pub fn diagnose(&mut self, error: Error) -> Error {
        match self {
            Self::Rdb(file) => file.diagnose(error),
            Self::List(_) => error,
        }
    }

    /// Checks what follows the keys.
    pub fn finish(&mut self) -> Result<()> {
        match self {
            Self::Rdb(file) => file.finish(),
            Self::List(list) => list.finish(),
        }
    }

    pub fn version(&self) -> Option<Version> {
        match self {
            Self::Rdb(file) => file.version(),
            Self::List(list) => list.version(),
        }
    }

    pub fn written(&self) -> Option<UnixMillis> {
        match self {
            Self::Rdb(file) => file.written(),
            Self::List(list) => list.written(),
        }
    }

    /// Whether it says that it comes from a node of a cluster.
    pub fn has_slots(&self) -> bool {
        matches!(self, Self::Rdb(file) if file.has_slots)
    }

    pub fn used_memory(&self) -> Option<u64> {
        match self {
            Self::Rdb(file) => file.used_memory(),
            Self::List(list) => list.used_memory(),
        }
    }

    /// What the user should know of it, once it has been read.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = match self {
            Self::Rdb(file) => file.remarks(),
            Self::List(list) => list.remarks(),
        };
        if self.version().is_none() {
            remarks.push("it names no known release; choose one with --set version=...".to_owned());
        }
        remarks
    }
}
