//! Replaces a file in one step, so that a failure leaves the earlier one whole.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The next contents of a file. Dropping it changes nothing.
pub(crate) struct Draft {
    path: PathBuf,
    file: NamedTempFile,
}

impl Draft {
    /// Starts one beside `path`, or beside the file that it links to.
    pub fn of(path: &Path) -> Result<Self> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(Path::new(""));
        let usual = Permissions::from_mode(0o666);
        let permissions = path.metadata().map_or(usual, |file| file.permissions());
        let file = fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().permissions(permissions).tempfile_in(folder))
            .map_err(|cause| Error::writing(&path, cause))?;
        Ok(Self { path, file })
    }

    /// Puts it in place with this text.
    pub fn finish(mut self, text: &str) -> Result<()> {
        self.file.write_all(text.as_bytes()).map_err(|cause| Error::writing(&self.path, cause))?;
        self.file.persist(&self.path).map(drop).map_err(|cause| Error::writing(&self.path, cause))
    }
}
