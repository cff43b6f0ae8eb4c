//! What to remove if the process has to end without running destructors.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

static REGISTERED: Mutex<Vec<Temporary>> = Mutex::new(Vec::new());

/// Something on disk that its owner removes when it is dropped.
pub enum Temporary {
    /// A file.
    File(PathBuf),
    /// A folder with all that is in it.
    Tree(PathBuf),
    /// A folder, unless something has been put in it.
    EmptyFolder(PathBuf),
}

impl Temporary {
    /// Makes it known to [`remove_temporaries`].
    pub fn register(self) {
        REGISTERED.lock().unwrap_or_else(PoisonError::into_inner).push(self);
    }
}

/// Removes those that are still there, the newest first.
pub fn remove_temporaries() {
    // Waiting could be for ever: the thread that holds the lock may be the one that failed.
    let Ok(registered) = REGISTERED.try_lock() else { return };
    for temporary in registered.iter().rev() {
        let _ = match temporary {
            Temporary::File(path) => fs::remove_file(path),
            Temporary::Tree(path) => fs::remove_dir_all(path),
            Temporary::EmptyFolder(path) => fs::remove_dir(path),
        };
    }
}
