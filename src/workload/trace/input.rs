//! Opens users' files: plain, gzip or zstd, from a path or a pipe.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The bytes of an input.
pub(crate) type Stream = Box<dyn Read + Send>;

/// The largest window that `zstd --long` writes, as a power of two.
const ZSTD_WINDOW: u32 = 31;

/// A file or pipe that holds a trace or a dump.
#[derive(Debug, Clone)]
pub struct Input {
    path: PathBuf,
    origin: Origin,
    bytes_read: Arc<AtomicU64>,
}

#[derive(Debug, Clone)]
enum Origin {
    File,
    Pipe { opened: Arc<AtomicBool> },
    Copy(Arc<NamedTempFile>),
}

impl Input {
    /// The input at `path`; `-` is the standard input.
    pub fn new(path: &Path) -> Result<Self> {
        let pipe = Origin::Pipe { opened: Arc::default() };
        let origin = match path.metadata() {
            _ if path == "-" => pipe,
            Ok(found) if found.is_dir() => return Err(Error::reading(path, "it is a folder")),
            Ok(found) if found.is_file() => Origin::File,
            Ok(_) => pipe,
            Err(cause) => return Err(Error::reading(path, cause)),
        };
        Ok(Self { path: path.to_owned(), origin, bytes_read: Arc::default() })
    }

    /// The same input in a form that can be read many times: a pipe is copied to a temporary file.
    pub fn keep(&self) -> Result<Self> {
        if !matches!(self.origin, Origin::Pipe { .. }) {
            return Ok(self.clone());
        }
        let unwritable = |cause| Error::writing(&std::env::temp_dir(), cause);
        let mut copy = NamedTempFile::new().map_err(unwritable)?;
        io::copy(&mut self.raw().map_err(|cause| self.unreadable(cause))?, &mut copy)
            .map_err(unwritable)?;
        Ok(Self {
            path: self.path.clone(),
            origin: Origin::Copy(Arc::new(copy)),
            bytes_read: Arc::default(),
        })
    }

    /// Its size as it is stored; none for a pipe.
    pub fn size(&self) -> Option<u64> {
        let path = match &self.origin {
            Origin::File => &self.path,
            Origin::Copy(copy) => copy.path(),
            Origin::Pipe { .. } => return None,
        };
        Some(path.metadata().ok()?.len())
    }

    /// The stored bytes that all readers of it and of its clones have read so far.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// Its bytes, unpacked.
    pub(crate) fn open(&self) -> Result<Stream> {
        let counted = |source| Box::new(Counted { source, count: self.bytes_read.clone() });
        self.raw()
            .and_then(|source| unpack(counted(source)))
            .map_err(|cause| self.unreadable(cause))
    }

    /// The error for a read that failed.
    pub(crate) fn unreadable(&self, cause: io::Error) -> Error {
        read_failure(cause).at(self)
    }

    fn raw(&self) -> io::Result<Stream> {
        Ok(match &self.origin {
            Origin::Pipe { opened } if opened.swap(true, Ordering::Relaxed) => {
                return Err(io::Error::other("a pipe can be read only once; save it to a file"));
            }
            Origin::Copy(copy) => Box::new(copy.reopen()?),
            _ if self.path == *"-" => Box::new(io::stdin()),
            _ => Box::new(File::open(&self.path)?),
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

struct Counted {
    source: Stream,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        self.count.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

/// Words the failure of a read, without naming the file.
pub(crate) fn read_failure(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::input("it is cut short; copy or save it again"),
        _ => Error::input(format!("cannot be read: {cause}")),
    }
}

/// Reads up to `block` bytes into `buffer` after its first `filled`. Gives how many; 0 at the end.
pub(crate) fn read_block(
    source: &mut impl Read,
    buffer: &mut Vec<u8>,
    filled: usize,
    block: usize,
) -> Result<usize> {
    buffer.resize(buffer.len().max(filled + block), 0);
    loop {
        match source.read(&mut buffer[filled..][..block]) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            read => return read.map_err(read_failure),
        }
    }
}

/// Up to `count` bytes from the start of `stream`, and all of it again.
pub(crate) fn peek(mut stream: Stream, count: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(count as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// The stream as UTF-8, if a byte-order mark says that it is something else.
pub(crate) fn as_text(stream: Stream) -> Stream {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream))
}

fn unpack(stream: Stream) -> io::Result<Stream> {
    let (magic, stream) = peek(stream, 6)?;
    match magic[..] {
        [0x1f, 0x8b, 8, ..] => Ok(Box::new(flate2::read::MultiGzDecoder::new(stream))),
        // `pzstd` starts with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, 4, 0] => {
            let mut decoder = zstd::Decoder::new(stream)?;
            decoder.window_log_max(ZSTD_WINDOW)?;
            Ok(Box::new(decoder))
        }
        [b'P', b'K', 3, 4, ..]
        | [0xfd, b'7', b'z', b'X', b'Z', 0]
        | [b'B', b'Z', b'h', _, b'1', b'A'] => Err(io::Error::other(
            "it is a zip, xz or bzip2 archive or a workbook; unpack it or save it as CSV \
             (gzip and zstd are read as they are)",
        )),
        _ => Ok(stream),
    }
}
