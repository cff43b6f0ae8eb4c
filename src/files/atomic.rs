//! Writes a file in one step, so that a failure leaves the earlier one whole.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::claims::resolve;
use crate::{Error, Result};

/// A file that appears whole or not at all.
pub struct AtomicFile {
    path: PathBuf,
}

impl AtomicFile {
    /// The file at `path`, or the one that it links to. Nothing is written yet.
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    /// Finds out whether it can be written, for a job to call before its slow part.
    pub fn probe(&self) -> Result<()> {
        if self.path.is_dir() {
            return Err(self.failure(io::ErrorKind::IsADirectory.into()));
        }
        if self.is_stream() { Ok(()) } else { self.stage("").map(drop) }
    }

    /// Gives it this text, in place of any that it has.
    pub fn replace(&self, text: &str) -> Result<()> {
        if self.is_stream() {
            return fs::write(&self.path, text).map_err(|cause| self.failure(cause));
        }
        let (staged, target) = self.stage(text)?;
        staged.persist(target).map(drop).map_err(|cause| self.failure(cause.error))
    }

    /// Gives it this text, and fails if it exists.
    pub fn create_new(&self, text: &str) -> Result<()> {
        let (staged, target) = self.stage(text)?;
        staged.persist_noclobber(target).map(drop).map_err(|cause| self.failure(cause.error))
    }

    /// A pipe or a device, such as /dev/stdout, which a rename would destroy.
    fn is_stream(&self) -> bool {
        self.path.metadata().is_ok_and(|found| !found.is_file())
    }

    /// Writes the text beside the file, and gives the path to rename it to.
    fn stage(&self, text: &str) -> Result<(NamedTempFile, PathBuf)> {
        let target = resolve(&self.path);
        let folder = target.parent().unwrap_or(&target);
        let usual = Permissions::from_mode(0o666);
        let permissions = target.metadata().map_or(usual, |file| file.permissions());
        let write = || {
            fs::create_dir_all(folder)?;
            let staged = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
            staged.as_file().write_all(text.as_bytes())?;
            // A network file system may report a full disk only now.
            staged.as_file().sync_data()?;
            Ok(staged)
        };
        let staged = write().map_err(|cause| self.failure(cause))?;
        Ok((staged, target))
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::writing(&self.path, cause)
    }
}
