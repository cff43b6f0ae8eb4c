//! The record of what this process uses each file for.
//!
//! Every reader claims its file as it opens it, and every job claims its outputs before its slow
//! part. Whichever of two conflicting claims comes second is refused. Files are told apart by
//! device and inode, so links and spellings make no difference.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::{Error, Result};

static CLAIMS: Mutex<BTreeMap<Identity, Claim>> = Mutex::new(BTreeMap::new());

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    /// The device and inode of a regular file.
    Existing(u64, u64),
    /// Where a file will be created.
    Planned(PathBuf),
}

impl Identity {
    /// None for a pipe or a device, which holds nothing that could be lost.
    fn of(found: &Metadata) -> Option<Self> {
        found.is_file().then(|| Self::Existing(found.dev(), found.ino()))
    }

    fn of_stream(stream: impl AsFd) -> Option<Self> {
        Self::of(&File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?)
    }
}

#[derive(Clone)]
struct Claim {
    name: String,
    /// The option that makes it an output; none for an input.
    option: Option<&'static str>,
}

/// Records that `path` is read; `-` is the standard input. Fails if it is an output.
pub fn claim_input(path: &Path) -> Result<()> {
    let (identity, name) = if path == "-" {
        (Identity::of_stream(io::stdin()), "the standard input".to_owned())
    } else {
        (path.metadata().ok().as_ref().and_then(Identity::of), path.display().to_string())
    };
    let Some(identity) = identity else { return Ok(()) };
    if Identity::of_stream(io::stdout()).as_ref() == Some(&identity) {
        let why = "it is an input, and the standard output is redirected to it; choose another";
        return Err(Error::input(why).at(name));
    }
    claim(identity, Claim { name, option: None })
}

/// Whether `path` has been claimed as an input.
pub fn is_input(path: &Path) -> bool {
    let identity = path.metadata().ok().as_ref().and_then(Identity::of);
    let claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    identity.and_then(|it| claims.get(&it)).is_some_and(|claim| claim.option.is_none())
}

/// Records that `option` has `path` written or removed. Fails if it has any other use.
pub fn claim_output(path: &Path, option: &'static str) -> Result<()> {
    let target = resolve(path);
    let identity = match path.metadata().or_else(|_| target.metadata()) {
        Ok(found) => Identity::of(&found),
        Err(_) => Some(Identity::Planned(target)),
    };
    let new = Claim { name: path.display().to_string(), option: Some(option) };
    identity.map_or(Ok(()), |identity| claim(identity, new))
}

fn claim(identity: Identity, new: Claim) -> Result<()> {
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    let old = &*claims.entry(identity).or_insert_with(|| new.clone());
    let (output, option, other) = match (new.option, old.option) {
        (Some(option), _) if new.option != old.option => (&new, option, old),
        (None, Some(option)) => (old, option, &new),
        _ => return Ok(()),
    };
    let other_use = match other.option {
        Some(option) => format!("the output of {option}"),
        None if other.name == output.name => "an input".to_owned(),
        None => format!("an input ({})", other.name),
    };
    Err(Error::input(format!(
        "{option} would overwrite {}, which has another use as {other_use}; give {option} another \
         path",
        output.name
    )))
}

/// Where a write to `path` lands once its missing folders are made. Unlike `canonicalize`, it
/// follows links and `..` in a path that does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    const MOST_LINKS: u32 = 40;
    fn follow(mut reached: PathBuf, path: &Path, links: &mut u32) -> PathBuf {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => _ = reached.pop(),
                _ => reached.push(part),
            }
            if let Some(target) = reached.read_link().ok().filter(|_| *links < MOST_LINKS) {
                *links += 1;
                reached.pop();
                reached = follow(reached, &target, links);
            }
        }
        reached
    }
    path::absolute(path).map_or_else(|_| path.to_owned(), |it| follow(PathBuf::new(), &it, &mut 0))
}
