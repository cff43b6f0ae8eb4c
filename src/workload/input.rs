//! A user's file, from a path or a pipe.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3;

use super::pipe::Pipe;
use super::stream::{Stream, read_failure, unpack};
use crate::files::{Temporary, claim_input};
use crate::{Error, Result};

/// A file or pipe that holds a trace or a dump.
#[derive(Debug, Clone)]
pub struct Input {
    path: PathBuf,
    origin: Origin,
    bytes_read: Arc<AtomicU64>,
    /// If only its start is read: the most bytes of that, unpacked, and a flag that ends it sooner.
    head: Option<(u64, Arc<AtomicBool>)>,
}

#[derive(Debug, Clone)]
enum Origin {
    File,
    Pipe(Pipe),
    Copy(Arc<NamedTempFile>),
    /// A file of each node.
    Parts(Arc<[Input]>),
}

impl Input {
    /// The input at `path`; `-` is the standard input.
    pub fn new(path: &Path) -> Result<Self> {
        claim_input(path)?;
        let pipe = Origin::Pipe(Pipe::new(path));
        let origin = match path.metadata() {
            _ if path == "-" => pipe,
            Ok(found) if found.is_dir() => return Err(Error::reading(path, "it is a folder")),
            Ok(found) if found.is_file() => Origin::File,
            Ok(_) => pipe,
            Err(cause) => return Err(Error::reading(path, cause)),
        };
        Ok(Self { path: path.to_owned(), origin, bytes_read: Arc::default(), head: None })
    }

    /// The `files` of several nodes, as one input. One file stays as it is.
    pub(crate) fn joined(mut parts: Vec<Self>, files: &str) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let path = format!("the {} {files}", parts.len()).into();
        Self { path, origin: Origin::Parts(parts.into()), bytes_read: Arc::default(), head: None }
    }

    /// The file of each node.
    pub(crate) fn parts(&self) -> &[Self] {
        if let Origin::Parts(parts) = &self.origin { parts } else { std::slice::from_ref(self) }
    }

    /// Its first `bytes`, or fewer once `is_enough` is set. What this reads of a pipe is kept in
    /// memory for the reader of the whole.
    pub(super) fn head(&self, bytes: u64, is_enough: Arc<AtomicBool>) -> Self {
        if let Origin::Parts(parts) = &self.origin {
            let heads = parts.iter().map(|part| part.head(bytes, is_enough.clone()));
            return Self { origin: Origin::Parts(heads.collect()), ..self.clone() };
        }
        Self { bytes_read: Arc::default(), head: Some((bytes, is_enough)), ..self.clone() }
    }

    /// The same input in a form that can be read many times: a pipe is copied to a temporary file.
    pub fn keep(&self) -> Result<Self> {
        if let Origin::Parts(parts) = &self.origin {
            let kept = parts.iter().map(Self::keep).collect::<Result<_>>()?;
            return Ok(Self { origin: Origin::Parts(kept), ..self.clone() });
        } else if !matches!(self.origin, Origin::Pipe(_)) {
            return Ok(self.clone());
        }
        let unwritable = |cause| Error::writing(&std::env::temp_dir(), cause);
        let mut copy = NamedTempFile::new().map_err(unwritable)?;
        Temporary::File(copy.path().to_owned()).register();
        io::copy(&mut self.raw().map_err(|cause| self.unreadable(cause))?, &mut copy)
            .map_err(unwritable)?;
        Ok(Self {
            path: self.path.clone(),
            origin: Origin::Copy(Arc::new(copy)),
            bytes_read: Arc::default(),
            head: None,
        })
    }

    /// Where the copy is, if it is a pipe that has been kept.
    pub(crate) fn copy_path(&self) -> Option<&Path> {
        if let Origin::Copy(copy) = &self.origin { Some(copy.path()) } else { None }
    }

    /// Its size as it is stored; none for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.parts().iter().map(|part| Some(part.stored_at()?.metadata().ok()?.len())).sum()
    }

    /// Its size and a hash of blocks from its start to its end, which cover all of a small file.
    /// A pipe has none.
    pub(crate) fn fingerprint(&self) -> Option<String> {
        const BLOCKS: u64 = 64;
        const BLOCK: u64 = 16 << 10;
        let (file, size) = (File::open(self.stored_at()?).ok()?, self.size()?);
        let (mut block, mut hasher) = (vec![0; size.min(BLOCK) as usize], Xxh3::new());
        for index in 0..BLOCKS {
            file.read_exact_at(&mut block, size.saturating_sub(BLOCK) * index / (BLOCKS - 1))
                .ok()?;
            hasher.update(&block);
        }
        Some(format!("{size}-{:016x}", hasher.digest()))
    }

    /// The stored bytes that all readers of it and of its clones have read so far.
    pub fn bytes_read(&self) -> u64 {
        self.parts().iter().map(|part| part.bytes_read.load(Ordering::Relaxed)).sum()
    }

    /// Its bytes, unpacked.
    pub(crate) fn open(&self) -> Result<Stream> {
        let counted = |source| Box::new(CountingReader { source, count: self.bytes_read.clone() });
        let unpacked = self.raw().and_then(|source| unpack(counted(source)));
        let stream = unpacked.map_err(|cause| self.unreadable(cause))?;
        Ok(match self.head.clone() {
            Some((bytes, is_enough)) => {
                Box::new(HeadReader { source: stream.take(bytes), is_enough })
            }
            None => stream,
        })
    }

    /// The error for a read that failed.
    pub(crate) fn unreadable(&self, cause: io::Error) -> Error {
        read_failure(cause).at(self)
    }

    fn stored_at(&self) -> Option<&Path> {
        match &self.origin {
            Origin::File => Some(&self.path),
            Origin::Copy(copy) => Some(copy.path()),
            Origin::Pipe(_) | Origin::Parts(_) => None,
        }
    }

    fn raw(&self) -> io::Result<Stream> {
        Ok(match &self.origin {
            Origin::Pipe(pipe) if self.head.is_some() => pipe.peek(),
            Origin::Pipe(pipe) => pipe.take()?,
            Origin::Copy(copy) => Box::new(copy.reopen()?),
            Origin::File => Box::new(File::open(&self.path)?),
            Origin::Parts(_) => return Err(io::Error::other("each is read on its own")),
        })
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.path == *"-" {
            formatter.write_str("the standard input")
        } else {
            self.path.display().fmt(formatter)
        }
    }
}

struct HeadReader {
    source: io::Take<Stream>,
    is_enough: Arc<AtomicBool>,
}

impl Read for HeadReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_enough.load(Ordering::Relaxed) { Ok(0) } else { self.source.read(buffer) }
    }
}

struct CountingReader {
    source: Stream,
    count: Arc<AtomicU64>,
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        self.count.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
