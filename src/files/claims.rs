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

static CLAIMS: Mutex<BTreeMap<FileId, Claim>> = Mutex::new(BTreeMap::new());

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum FileId {
    /// The device and inode of a regular file.
    Existing(u64, u64),
    /// Where a file will be created.
    Planned(PathBuf),
}

impl FileId {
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
    let (file_id, name) = if path == "-" {
        (FileId::of_stream(io::stdin()), "the standard input".to_owned())
    } else {
        (path.metadata().ok().as_ref().and_then(FileId::of), path.display().to_string())
    };
    let Some(file_id) = file_id else { return Ok(()) };
    if FileId::of_stream(io::stdout()).as_ref() == Some(&file_id) {
        let why = "it is an input, and the standard output is redirected to it; choose another";
        return Err(Error::input(why).at(name));
    }
    claim(file_id, Claim { name, option: None })
}

/// Whether `path` has been claimed as an input.
pub fn is_input(path: &Path) -> bool {
    let file_id = path.metadata().ok().as_ref().and_then(FileId::of);
    let claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    file_id.and_then(|it| claims.get(&it)).is_some_and(|claim| claim.option.is_none())
}

/// Records that `option` has `path` written or removed. Fails if it has any other use.
pub fn claim_output(path: &Path, option: &'static str) -> Result<()> {
    let target = resolve(path);
    let file_id = match path.metadata().or_else(|_| target.metadata()) {
        Ok(found) => FileId::of(&found),
        Err(_) => Some(FileId::Planned(target)),
    };
    let new = Claim { name: path.display().to_string(), option: Some(option) };
    file_id.map_or(Ok(()), |file_id| claim(file_id, new))
}

fn claim(file_id: FileId, new: Claim) -> Result<()> {
    let mut claims = CLAIMS.lock().unwrap_or_else(PoisonError::into_inner);
    let old = &*claims.entry(file_id).or_insert_with(|| new.clone());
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
