//! Reads keys from RDB files.
//!
//! Values are measured and passed over, never built, so a dump of any size streams through.

mod census;
mod elements;
mod encoding;
mod file;
mod lzf;
mod packed;
mod streams;
mod values;

pub(crate) use elements::{Elements, integer, string_value};
pub(crate) use file::{Entry, recognises};
pub(crate) use values::value_of_payload;

use self::census::Census;
use self::file::DumpFile;
use super::{BATCH, Input, Keying};
use crate::engine::StoredKey;
use crate::measure::Measurements;
use crate::server::Version;
use crate::units::UnixMillis;
use crate::{Error, Result};

/// A dump that has been read through once and found whole.
#[derive(Debug, Clone)]
pub struct Dump {
    /// The release that wrote it, if that is a known one.
    pub version: Option<Version>,
    /// When it was written, to the second.
    pub written: UnixMillis,
    /// Each database that has keys, and how many.
    pub databases: Vec<(u16, u64)>,
    pub(crate) input: Input,
    census: Census,
    remarks: Vec<String>,
}

impl Dump {
    /// Checks all of `input`, and counts what it holds.
    pub fn survey(input: &Input) -> Result<Self> {
        let input = input.keep()?;
        let mut census = Census::default();
        let file = read(&input, |entry| {
            census.add(entry);
            Ok(())
        })?;
        let (version, written) = (file.version(), file.written());
        let remarks = file.remarks();
        Ok(Self { version, written, databases: census.databases(), input, census, remarks })
    }

    /// Hands over its keys, a batch at a time.
    pub fn load(&self, keying: &Keying, mut store: impl FnMut(&[StoredKey])) -> Result<()> {
        let mut batch = Vec::with_capacity(BATCH);
        self.entries(|entry| {
            batch.push(StoredKey {
                key: keying.named(entry.name),
                db: keying.database(entry.db.into())?,
                value: entry.value,
                deadline: entry.deadline,
                idle_seconds: entry.idle_seconds,
                frequency: entry.frequency,
            });
            if batch.len() == BATCH {
                store(&batch);
                batch.clear();
            }
            Ok(())
        })?;
        store(&batch);
        Ok(())
    }

    /// What it holds, a sentence to a line. No key is named.
    pub fn describe(&self) -> Vec<String> {
        let writer = self.version.map_or_else(String::new, |version| format!(" by {version}"));
        let when = census::date(self.written);
        let mut lines = vec![format!("{}: dump written{writer} at {when}", self.input)];
        lines.extend(self.census.describe(self.written));
        lines.extend(self.remarks.iter().cloned());
        lines
    }

    /// The time, size and stall of the worst wave of deadlines in a run from this dump.
    pub fn describe_wave(&self, run: &Measurements) -> Option<String> {
        self.census.describe_wave(self.written, run)
    }

    /// Shows each key to `visit`.
    pub(crate) fn entries(&self, visit: impl FnMut(&Entry) -> Result<()>) -> Result<()> {
        read(&self.input, visit).map(drop)
    }
}

fn read(input: &Input, visit: impl FnMut(&Entry) -> Result<()>) -> Result<DumpFile> {
    let placed = |error: Error| error.at(input);
    let mut file = DumpFile::open(input.open()?).map_err(placed)?;
    file.read(visit).map_err(placed)?;
    Ok(file)
}
