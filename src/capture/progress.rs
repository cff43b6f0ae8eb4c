//! Works out how far a step has come.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, Result};

/// Equal parts of a step that go on at the same time.
pub struct Shares<'a> {
    done: Vec<AtomicU64>,
    report: &'a (dyn Fn(f64) + Sync),
}

impl<'a> Shares<'a> {
    pub fn new(parts: usize, report: &'a (dyn Fn(f64) + Sync)) -> Self {
        Self { done: (0..parts).map(|_| AtomicU64::new(0)).collect(), report }
    }

    /// Takes the share of one part that is done, and reports that of all.
    pub fn set(&self, part: usize, done: f64) {
        self.done[part].store(done.min(1.0).to_bits(), Relaxed);
        let sum: f64 = self.done.iter().map(|done| f64::from_bits(done.load(Relaxed))).sum();
        (self.report)(sum / self.done.len() as f64);
    }
}

/// Reads temporary files, each of them twice, and reports the share of that which is done.
pub struct Rereader<'a> {
    total: u64,
    done: Cell<u64>,
    report: &'a dyn Fn(f64),
}

impl<'a> Rereader<'a> {
    pub fn new<'f>(files: impl Iterator<Item = &'f File>, report: &'a dyn Fn(f64)) -> Self {
        let bytes: u64 = files.flat_map(File::metadata).map(|it| it.len()).sum();
        Self { total: (2 * bytes).max(1), done: Cell::new(0), report }
    }

    /// The file from its start.
    pub fn read<'f>(&'f self, mut file: &'f File) -> Result<impl Read + 'f> {
        file.rewind()
            .map_err(|cause| Error::System(format!("cannot read a temporary file: {cause}")))?;
        Ok(BufReader::with_capacity(1 << 16, Counted(file, self)))
    }
}

struct Counted<'a>(&'a File, &'a Rereader<'a>);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (read, Rereader { total, done, report }) = (self.0.read(buffer)?, self.1);
        done.set(done.get() + read as u64);
        report(done.get() as f64 / *total as f64);
        Ok(read)
    }
}
