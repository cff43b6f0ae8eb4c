//! A pipe, whose start can be looked at before it is read once.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::stream::Stream;

/// The standard input or a named pipe. Its clones are the same pipe.
#[derive(Clone)]
pub(super) struct Pipe {
    path: PathBuf,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// What has been looked at.
    head: Vec<u8>,
    /// The rest, once it has been opened and until it is taken.
    source: Option<Stream>,
    is_taken: bool,
}

/// Reads a pipe's head, and adds to it while the pipe has not been taken.
struct Peek {
    pipe: Pipe,
    offset: usize,
}

impl Pipe {
    /// The pipe at `path`; `-` is the standard input.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), state: Arc::default() }
    }

    /// Its bytes, which are kept in memory as they are read.
    pub fn peek(&self) -> Stream {
        Box::new(Peek { pipe: self.clone(), offset: 0 })
    }

    /// All its bytes. This can be done once.
    pub fn take(&self) -> io::Result<Stream> {
        let mut state = self.state();
        if std::mem::replace(&mut state.is_taken, true) {
            return Err(io::Error::other("a pipe can be read only once; save it to a file"));
        }
        let rest = state.source.take().map_or_else(|| self.open(), Ok)?;
        Ok(Box::new(self.peek().chain(rest)))
    }

    fn open(&self) -> io::Result<Stream> {
        Ok(if self.path == *"-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.path)?)
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Peek {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let State { head, source, is_taken } = &mut *self.pipe.state();
        if self.offset == head.len() && !*is_taken {
            let source = match source {
                Some(source) => source,
                None => source.insert(self.pipe.open()?),
            };
            let read = source.read(buffer)?;
            head.extend_from_slice(&buffer[..read]);
        }
        let read = (&head[self.offset..]).read(buffer)?;
        self.offset += read;
        Ok(read)
    }
}

impl std::fmt::Debug for Pipe {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.path.fmt(formatter)
    }
}
