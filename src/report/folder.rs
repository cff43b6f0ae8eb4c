//! An output folder in which nothing is lost.
//!
//! New files are written to a hidden folder inside it and renamed into place once all are
//! complete, so Ctrl-C or a full disk leaves the earlier ones whole. A manifest says which files
//! are the program's own; no others are replaced or removed, and none that is an input.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::files::{Temporary, claim_output, resolve};
use crate::{Error, Result};

const MANIFEST: &str = ".sim-files.json";
const STAGING: &str = ".sim-staging";
const OPTION: &str = "--out";

type Manifest = BTreeMap<String, ManifestEntry>;

#[derive(Serialize, Deserialize)]
struct ManifestEntry {
    job: String,
    checksum: String,
}

/// A folder that one job writes its files to. Nothing in it changes before [`Self::commit`].
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    job: &'static str,
    is_new: bool,
    keeps_earlier: bool,
    staged: Vec<String>,
    /// Held from the first write on, so that two processes take turns.
    lock: Option<File>,
}

impl Folder {
    /// Creates the folder, and makes sure that it can be written and that none of `names` is a
    /// user's own file. Call it before the slow part. `job` names the subcommand: its files
    /// replace those that it wrote before, and leave other jobs' alone.
    pub fn open(path: &Path, job: &'static str, names: &[impl AsRef<str>]) -> Result<Self> {
        let folder = Self::create(path, job, false, names)?;
        Self::claim_earlier_files(Some(path), job)?;
        Ok(folder)
    }

    /// The same, but the new files join the job's earlier ones rather than replace them all.
    pub fn open_to_add(path: &Path, job: &'static str, names: &[impl AsRef<str>]) -> Result<Self> {
        Self::create(path, job, true, names)
    }

    /// Claims the files that `job` would replace or remove there. A job calls it with its `--out`,
    /// if any, before it loads the scenario, since that reads the whole dump.
    pub fn claim_earlier_files(path: Option<&Path>, job: &str) -> Result<()> {
        let Some(path) = path else { return Ok(()) };
        let mut earlier =
            read_manifest(&resolve(path)).into_iter().filter(|(_, entry)| entry.job == job);
        earlier.try_for_each(|(name, _)| claim_tree(&path.join(name)))
    }

    fn create(
        path: &Path,
        job: &'static str,
        keeps_earlier: bool,
        names: &[impl AsRef<str>],
    ) -> Result<Self> {
        let is_new = !path.exists();
        if path.is_file() {
            return Err(Error::writing(
                path,
                io::Error::other("it is a file; --out takes a folder"),
            ));
        }
        fs::create_dir_all(path).map_err(|error| Error::writing(path, error))?;
        if is_new {
            Temporary::EmptyFolder(path.to_owned()).register();
        }
        let path = path.to_owned();
        let folder = Self { path, job, is_new, keeps_earlier, staged: Vec::new(), lock: None };
        folder.scratch_file()?;
        [MANIFEST, STAGING].iter().try_for_each(|name| claim_tree(&folder.path.join(name)))?;
        folder.check_room_for(names, &read_manifest(&folder.path))?;
        Ok(folder)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Stages a file. Its name is relative to the folder, and may be in a subfolder.
    pub fn write(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        self.write_with(name, |file| file.write_all(contents.as_ref()))
    }

    /// Stages a file that `fill` writes.
    pub fn write_with(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        if self.staged.is_empty() {
            self.begin();
        }
        self.staged.push(name.to_owned());
        let path = self.staging().join(name);
        let write = || {
            create_parent(&path)?;
            let mut file = BufWriter::with_capacity(1 << 16, File::create(&path)?);
            fill(&mut file)?;
            file.flush()
        };
        write().map_err(|error| Error::writing(&self.path.join(name), error))
    }

    /// Puts the staged files in place, in the order of their writing, and removes the job's
    /// earlier ones. A file that the user has edited since is kept under another name, and the
    /// result has a note on each.
    pub fn commit(mut self) -> Result<Vec<String>> {
        let mut manifest = read_manifest(&self.path);
        self.check_room_for(&self.staged, &manifest)?;
        let is_outdated = |name: &String, entry: &mut ManifestEntry| {
            self.staged.contains(name) || (entry.job == self.job && !self.keeps_earlier)
        };
        let outdated: Manifest = manifest.extract_if(.., is_outdated).collect();
        let is_edited = |name: &&String| {
            checksum(&self.path.join(name)).is_ok_and(|sum| sum != outdated[*name].checksum)
        };
        let edited: Vec<&String> = outdated.keys().filter(is_edited).collect();

        let names = self.staged.clone();
        for (name, checksum) in self.staged_checksums()? {
            manifest.insert(name, ManifestEntry { job: self.job.to_owned(), checksum });
        }
        self.write_with(MANIFEST, |file| Ok(serde_json::to_writer_pretty(file, &manifest)?))?;

        let swap = || {
            let notes =
                edited.iter().map(|name| self.set_aside(name)).collect::<io::Result<_>>()?;
            outdated.keys().filter(|name| !names.contains(name)).for_each(|name| self.remove(name));
            for name in [MANIFEST].into_iter().chain(names.iter().map(String::as_str)) {
                create_parent(&self.path.join(name))?;
                fs::rename(self.staging().join(name), self.path.join(name))?;
            }
            Ok::<_, io::Error>(notes)
        };
        uninterrupted(swap).map_err(|error| Error::writing(&self.path, error))
    }

    /// The checksum of each file staged so far.
    pub(super) fn staged_checksums(&self) -> Result<BTreeMap<String, String>> {
        let of = |name: &String| {
            let sum = checksum(&self.staging().join(name));
            Ok((name.clone(), sum.map_err(|error| Error::writing(&self.path.join(name), error))?))
        };
        self.staged.iter().map(of).collect()
    }

    /// A file without a name on the folder's disk, which vanishes with the process.
    pub(super) fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.path).map_err(|error| Error::writing(&self.path, error.kind()))
    }

    fn staging(&self) -> PathBuf {
        self.path.join(STAGING)
    }

    fn begin(&mut self) {
        // Some network file systems have no locks; a lone writer needs none.
        self.lock = File::open(&self.path).ok().filter(|folder| folder.lock().is_ok());
        let _ = fs::remove_dir_all(self.staging());
        Temporary::Tree(self.staging()).register();
    }

    fn check_room_for(&self, names: &[impl AsRef<str>], manifest: &Manifest) -> Result<()> {
        for name in names.iter().map(AsRef::as_ref) {
            let path = self.path.join(name);
            claim_output(&path, OPTION)?;
            let is_foreign = |found: fs::Metadata| !found.is_file() || !manifest.contains_key(name);
            let parent = path.parent().filter(|parent| parent.is_file());
            let file = path.symlink_metadata().is_ok_and(is_foreign).then_some(path.as_path());
            if let Some(obstacle) = parent.or(file) {
                return Err(Error::input(format!(
                    "{} is in the way, and sim did not write it; move it, or choose another \
                     folder with --out",
                    obstacle.display()
                )));
            }
        }
        Ok(())
    }

    fn set_aside(&self, name: &str) -> io::Result<String> {
        let path = self.path.join(name);
        let extension = path.extension().unwrap_or_default().display();
        let mut copies =
            (1..).map(|copy| path.with_extension(format!("edited-{copy}.{extension}")));
        let free = copies.find(|copy| !copy.exists()).expect("the numbers do not run out");
        fs::rename(&path, &free)?;
        Ok(format!("{} had been edited, and is kept as {}", path.display(), free.display()))
    }

    /// Removes a file if it is still there, and its subfolder if that leaves it empty.
    fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.path.join(name));
        if let Some((subfolder, _)) = name.rsplit_once('/') {
            let _ = fs::remove_dir(self.path.join(subfolder));
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !self.staged.is_empty() {
            let _ = fs::remove_dir_all(self.staging());
        }
        if self.is_new {
            // Succeeds only if the job failed and left it empty.
            let _ = fs::remove_dir(&self.path);
        }
    }
}

/// Without a readable manifest, every file counts as the user's.
fn read_manifest(folder: &Path) -> Manifest {
    let bytes = fs::read(folder.join(MANIFEST)).unwrap_or_default();
    let mut manifest: Manifest = serde_json::from_slice(&bytes).unwrap_or_default();
    let is_inside = |part: Component| matches!(part, Component::Normal(_));
    manifest.retain(|name, _| Path::new(name).components().all(is_inside));
    manifest
}

/// Claims a file as an output, or all the files in a folder.
fn claim_tree(path: &Path) -> Result<()> {
    match fs::read_dir(path) {
        Ok(entries) if !path.is_symlink() => {
            entries.flatten().try_for_each(|entry| claim_tree(&entry.path()))
        }
        _ => claim_output(path, OPTION),
    }
}

/// The checksum of a file's contents.
pub(super) fn checksum(path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = Xxh3::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(format!("{:016x}", hasher.digest()))
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Runs a few renames with Ctrl-C and termination ignored, so that old and new files never mix.
fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the only dispositions set are "ignore" and the ones that were in place before.
    let set = |signal, disposition| unsafe { libc::signal(signal, disposition) };
    let before = [libc::SIGINT, libc::SIGTERM].map(|signal| (signal, set(signal, libc::SIG_IGN)));
    let result = work();
    for (signal, disposition) in before {
        set(signal, disposition);
    }
    result
}
