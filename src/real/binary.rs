//! A server's executable, and what it turns out to be.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::server::{Allocator, Version};
use crate::{Error, Result};

/// A `redis-server` or `valkey-server`.
#[derive(Debug, Clone)]
pub struct ServerBinary {
    path: PathBuf,
    release: String,
    version: Version,
    pub(super) allocator: Allocator,
    pub(super) can_defragment: bool,
    faketime: Option<PathBuf>,
}

impl ServerBinary {
    /// Asks the executable for its version. The rest is a placeholder until it is probed.
    pub(super) fn from_version_output(path: &Path) -> Result<Self> {
        // Servers run in folders of their own, where a relative path would lead elsewhere.
        let path = if path.components().count() > 1 { absolute(path)? } else { path.to_owned() };
        let output = Command::new(&path).arg("--version").stdin(Stdio::null()).output();
        let output = output.map_err(|cause| cannot_start(&path, cause))?;
        let release = release_in(&String::from_utf8_lossy(&output.stdout)).ok_or_else(|| {
            let cause = "`--version` does not answer as redis-server or valkey-server does";
            Error::input(cause).at(path.display())
        })?;
        let version = release.parse().map_err(|error: Error| error.at(path.display()))?;
        Ok(Self {
            path,
            release,
            version,
            allocator: Allocator::Jemalloc,
            can_defragment: false,
            faketime: None,
        })
    }

    /// The same server under this libfaketime library, so that its clock can be moved.
    pub fn under_faketime(self, library: &Path) -> Result<Self> {
        library.metadata().map_err(|cause| Error::reading(library, cause))?;
        Ok(Self { faketime: Some(absolute(library)?), ..self })
    }

    /// Its product and full release number, such as `Redis 7.2.11`.
    pub fn release(&self) -> &str {
        &self.release
    }

    /// Its version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The size classes of the allocator that it was built with.
    pub fn allocator(&self) -> Allocator {
        self.allocator
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn faketime(&self) -> Option<&Path> {
        self.faketime.as_deref()
    }

    pub(super) fn cannot_start(&self, cause: impl Display) -> Error {
        cannot_start(&self.path, cause)
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|cause| Error::reading(path, cause))
}

fn cannot_start(path: &Path, cause: impl Display) -> Error {
    Error::System(format!("cannot start {}: {cause}", path.display()))
}

fn release_in(banner: &str) -> Option<String> {
    let (name, rest) = banner.split_once(" v=")?;
    let product = match name {
        "Redis server" => "Redis",
        // Valkey 7.2 leaves its name out.
        "Valkey server" | "Server" => "Valkey",
        _ => return None,
    };
    Some(format!("{product} {}", rest.split_whitespace().next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_read_from_the_banner() {
        let redis = "Redis server v=7.2.11 sha=bf88b4be:1 malloc=jemalloc-5.3.0 bits=64\n";
        assert_eq!(release_in(redis).unwrap(), "Redis 7.2.11");
        assert_eq!(release_in("Valkey server v=9.1.0 sha=30d80890:0").unwrap(), "Valkey 9.1.0");
        assert_eq!(release_in("redis-cli 7.0.15"), None);
    }
}
