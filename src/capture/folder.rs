//! Writes what was taken, with pseudonyms for names and values, and a scenario that runs it.

use std::fs::{self, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::node::{Keys, Taken, local_time};
use super::progress::Rereader;
use crate::files::{AtomicFile, Temporary};
use crate::units::Unit;
use crate::workload::counted;
use crate::workload::dump::{names_in, write_dump, write_sample};
use crate::workload::info::Snapshot;
use crate::workload::pseudonyms::{Names, Pseudonyms};
use crate::{Error, Result};

const SCENARIO: &str = "scenario.json";
const SLOTS: i64 = 16384;

/// A folder that held nothing before.
pub struct Folder {
    path: PathBuf,
    is_new: bool,
}

/// The files of one node, by their names in the folder.
#[derive(Default)]
struct NodeFiles {
    infos: Vec<String>,
    config: Option<String>,
    keys: Option<String>,
    trace: Option<String>,
}

impl Folder {
    /// Makes sure that `path` is an empty folder that can be written to.
    pub fn prepare(path: &Path) -> Result<Self> {
        let is_new = path.symlink_metadata().is_err();
        if !is_new && !path.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            let why = "exists and is not an empty folder; give --out a new one";
            return Err(Error::input(format!("{} {why}", path.display())));
        }
        let folder = Self { path: path.to_owned(), is_new };
        AtomicFile::at(&folder.scenario()).probe()?;
        Ok(folder)
    }

    /// The path of the scenario.
    pub fn scenario(&self) -> PathBuf {
        self.path.join(SCENARIO)
    }

    /// The scenario is named after the folder, so that two captures keep their results apart.
    fn name(&self) -> String {
        let is_plain =
            |name: &&str| name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
        self.path
            .file_name()
            .and_then(|it| it.to_str())
            .filter(is_plain)
            .unwrap_or("capture")
            .to_owned()
    }

    /// Writes all files, and says what they hold of each node.
    pub(super) fn write(
        &self,
        mut nodes: Vec<Taken>,
        progress: &dyn Fn(f64),
        note: &dyn Fn(&str),
    ) -> Result<Vec<String>> {
        let rereader = Rereader::new(nodes.iter().flat_map(Taken::files), progress);
        let (mut names, mut times) = (Names::default(), Vec::new());
        for node in &mut nodes {
            times.extend(
                node.infos.iter().flat_map(|it| Snapshot::parse_all(it).ok()?.pop()?.time()),
            );
            match &node.keys {
                Some(Keys::Sample(sample)) => {
                    times.push(sample.taken);
                    sample
                        .databases
                        .iter()
                        .flat_map(|it| &it.sampled)
                        .for_each(|it| names.add(&it.name));
                }
                Some(Keys::Dump(file)) => {
                    let mut add = |name: &[u8], scores: &[f64]| {
                        names.add(name);
                        scores.iter().for_each(|&score| names.add_score(score));
                    };
                    let checked = names_in(rereader.read(file)?, &mut add);
                    if let Err(error) = checked {
                        note(&format!("a dump is left out; leave out --rdb for a sample: {error}"));
                        node.keys = None;
                    }
                }
                None => {}
            }
            if let Some(recording) = &node.recording {
                names.add_capture(rereader.read(&recording.file)?)?;
            }
        }
        if nodes.iter().all(|it| it.infos.is_empty() && it.keys.is_none() && it.recording.is_none())
        {
            return Err(Error::input(
                "nothing could be taken; log in as a user who may call INFO, or read keys",
            ));
        }
        let time = |time: Option<&_>| time.copied().unwrap_or_else(local_time);
        let pseudonyms =
            Pseudonyms::new(names, time(times.iter().min())..=time(times.iter().max()))?;
        let mut files = Vec::new();
        for (place, node) in nodes.iter().enumerate() {
            let prefix =
                if nodes.len() > 1 { format!("node-{}-", place + 1) } else { String::new() };
            files.push(self.write_node(node, &prefix, &pseudonyms, &rereader)?);
        }
        AtomicFile::at(&self.scenario()).create_new(&scenario(
            &self.name(),
            &nodes,
            &files,
            note,
        ))?;
        Ok(nodes.iter().map(contents).collect())
    }

    fn write_node(
        &self,
        node: &Taken,
        prefix: &str,
        pseudonyms: &Pseudonyms,
        rereader: &Rereader,
    ) -> Result<NodeFiles> {
        let text = |name: &str, text: &str| {
            let name = format!("{prefix}{name}");
            AtomicFile::at(&self.path.join(&name)).create_new(text).map(|()| name)
        };
        let mut files = NodeFiles::default();
        for (name, info) in ["info-start.txt", "info-end.txt"].into_iter().zip(&node.infos) {
            files.infos.push(text(name, info)?);
        }
        files.config = node.config.as_ref().map(|it| text("config.txt", it)).transpose()?;
        if let Some(keys) = &node.keys {
            let (key, word) = (|it: &[u8]| pseudonyms.key(it), |it: &[u8]| pseudonyms.word(it));
            files.keys =
                Some(self.create(format!("{prefix}keys.jsonl.zst"), |out| match keys {
                    Keys::Sample(sample) => write_sample(sample, &key, out),
                    Keys::Dump(file) => write_dump(
                        rereader.read(file)?,
                        &key,
                        &word,
                        &|it| pseudonyms.score(it),
                        out,
                    ),
                })?);
        }
        if let Some(recording) = &node.recording {
            files.trace = Some(self.create(format!("{prefix}monitor.log"), |out| {
                pseudonyms.capture(rereader.read(&recording.file)?, out).map(drop)
            })?);
        }
        Ok(files)
    }

    /// Writes a file that appears whole or not at all, and gives its name back.
    fn create(
        &self,
        name: String,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<String> {
        let path = self.path.join(&name);
        let failure = |cause| Error::writing(&path, cause);
        let mut builder = tempfile::Builder::new();
        let staged = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(&self.path);
        let staged = staged.map_err(failure)?;
        Temporary::File(staged.path().to_owned()).register();
        let mut out = BufWriter::new(staged.as_file());
        fill(&mut out).map_err(|error| error.at(path.display()))?;
        out.flush().map_err(failure)?;
        drop(out);
        staged.persist_noclobber(&path).map_err(|cause| failure(cause.error))?;
        Ok(name)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_new {
            // This fails, as it should, if anything has been written.
            let _ = fs::remove_dir(&self.path);
        }
    }
}

fn scenario(name: &str, nodes: &[Taken], files: &[NodeFiles], note: &dyn Fn(&str)) -> String {
    // Files are matched to nodes by their order, so a node without keys cannot stand among others.
    let has_keys = files.iter().any(|it| it.keys.is_some());
    let (kept, files): (Vec<_>, Vec<_>) =
        nodes.iter().zip(files).filter(|(_, files)| files.keys.is_some() == has_keys).unzip();
    if kept.len() < nodes.len() {
        note("the scenario leaves out the nodes whose keys could not be taken");
    }
    let mut scenario = json!({
        "format": 1,
        "name": name,
        "description": "What does the captured server do in the next hour?",
        "duration": "1h",
    });
    if let Some(replicas) = kept.iter().map(|it| it.replicas).max().filter(|&it| it > 0) {
        scenario["replicas"] = replicas.into();
    }
    let ranges = kept.iter().flat_map(|node| &node.slots);
    if kept.len() > 1 && ranges.map(|(first, last)| last - first + 1).sum::<i64>() == SLOTS {
        let range = |&(first, last): &(i64, i64)| format!("{first}-{last}");
        let slots = |node: &&Taken| node.slots.iter().map(range).collect::<Vec<_>>().join(",");
        scenario["slots"] = kept.iter().map(slots).collect();
    }
    if let Some(config) = files.iter().find_map(|it| it.config.as_deref()) {
        scenario["config"] = config.into();
        let mut configs = kept.iter().filter_map(|it| it.config.as_ref());
        if configs.next().is_some_and(|first| configs.any(|other| other != first)) {
            note(&format!("the nodes differ in their settings; the scenario takes {config}"));
        }
    }
    for (field, names) in [
        ("dump_file", Vec::from_iter(files.iter().flat_map(|it| &it.keys))),
        ("trace_file", files.iter().flat_map(|it| &it.trace).collect()),
        ("info_file", files.iter().flat_map(|it| &it.infos).collect()),
    ] {
        match names[..] {
            [] => {}
            [name] => scenario[field] = json!(name),
            _ => scenario[field] = json!(names),
        }
    }
    format!("{scenario:#}\n")
}

/// What was taken from a node, in words.
fn contents(node: &Taken) -> String {
    let count = |count: u64| Unit::Count.show(count as f64);
    let mut parts = Vec::from_iter((!node.infos.is_empty()).then(|| "INFO".to_owned()));
    parts.extend(node.config.as_ref().map(|_| "the configuration".to_owned()));
    parts.extend(node.keys.as_ref().map(|keys| {
        let Keys::Sample(sample) = keys else { return "all keys, from a dump".to_owned() };
        let (mut met, mut all, mut stale) = (0, 0, 0.0);
        for database in &sample.databases {
            let first = database.sampled.iter().filter(|key| !key.is_extra).count();
            let here = first as u64 + database.stale_met;
            (met, all) = (met + here, all + database.keys);
            stale += database.keys as f64 * database.stale_met as f64 / here as f64;
        }
        let share = Unit::Share.show(stale / all.max(1) as f64);
        format!("a sample of {} of {} keys ({share} stale)", count(met.min(all)), count(all))
    }));
    parts.extend(node.recording.as_ref().map(|it| counted(it.commands, "command")));
    if parts.is_empty() { "nothing".to_owned() } else { parts.join(", ") }
}
