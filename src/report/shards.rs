//! The folder of one part of a sweep, and the joining of all the parts.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::checksum;
use super::text::list;
use super::{Folder, ScenarioInfo, read_results};
use crate::files::claim_input;
use crate::study::Results;
use crate::{Error, Result};

/// The file that marks a finished shard. It is the last to appear.
pub const SHARD_FILE: &str = "shard.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ShardRecord {
    program: String,
    /// From 1.
    shard: usize,
    of: usize,
    checksums: BTreeMap<String, String>,
    #[serde(rename = "subject")]
    info: ScenarioInfo,
}

/// Stages `shard.json`, with the checksums of the files staged so far.
pub(super) fn write_shard_record(
    info: &ScenarioInfo,
    (shard, of): (usize, usize),
    folder: &mut Folder,
) -> Result<()> {
    let (program, checksums) = (info.program.clone(), folder.staged_checksums()?);
    let record = ShardRecord { program, shard, of, checksums, info: info.clone() };
    folder.write_with(SHARD_FILE, |file| Ok(serde_json::to_writer_pretty(file, &record)?))
}

/// The scenario's description and all the runs of a sweep, from the folders of its shards in any
/// order.
pub fn join_shards(folders: &[PathBuf]) -> Result<(ScenarioInfo, Results)> {
    let read = |folder| Ok((PathBuf::as_path(folder), read_record(folder)?));
    let mut shards: Vec<(&Path, ShardRecord)> = folders.iter().map(read).collect::<Result<_>>()?;
    shards.sort_by_key(|(_, record)| record.shard);
    check_fit(&shards)?;

    let mut whole = Results { swept: Vec::new(), runs: Vec::new() };
    for (folder, _) in &shards {
        let Results { swept, mut runs } = read_results(folder)?;
        whole.swept = swept;
        whole.runs.append(&mut runs);
    }
    whole.runs.sort_by_key(|run| run.number);
    let ShardRecord { program, info, .. } = shards.remove(0).1;
    let mut info = ScenarioInfo { program, ..info };
    for (_, record) in shards {
        info.forecasts.extend(record.info.forecasts);
        info.start = info.start.or(record.info.start);
    }
    if !whole.runs.iter().map(|run| run.number).eq(1..=info.runs()) {
        return Err(Error::input(format!(
            "the shards do not hold each of the sweep's {} runs once; run them again",
            info.runs()
        )));
    }
    Ok((info, whole))
}

fn read_record(folder: &Path) -> Result<ShardRecord> {
    let refusal = |why: String| Error::input(format!("{} {why}", folder.display()));
    let path = folder.join(SHARD_FILE);
    if !folder.is_dir() {
        return Err(refusal("is not a folder; give the --out folder of each shard".to_owned()));
    }
    if !path.exists() {
        return Err(refusal(format!(
            "is not a finished shard: it has no {SHARD_FILE}. Run it again with --shard"
        )));
    }
    let bytes = fs::read(&path).map_err(|error| Error::reading(&path, error))?;
    let record: ShardRecord =
        serde_json::from_slice(&bytes).map_err(|error| Error::reading(&path, error))?;
    let names = record.checksums.keys().map(String::as_str).chain([SHARD_FILE]);
    names.map(|name| folder.join(name)).try_for_each(|path| claim_input(&path))?;
    let is_intact =
        |name: &str, sum: &String| checksum(&folder.join(name)).is_ok_and(|it| it == *sum);
    match record.checksums.iter().find(|(name, sum)| !is_intact(name, sum)) {
        Some((name, _)) => Err(refusal(format!(
            "is not whole: its {name} is missing or has changed. Copy or run shard {}/{} again",
            record.shard, record.of
        ))),
        None => Ok(record),
    }
}

/// The shards, in order, must be all the parts of one sweep, each once.
fn check_fit(shards: &[(&Path, ShardRecord)]) -> Result<()> {
    for pair in shards.windows(2) {
        let ((one, first), (other, second)) = (&pair[0], &pair[1]);
        let (a, b) = (&first.info, &second.info);
        let changed =
            a.fingerprints.iter().find(|&(name, it)| b.fingerprints.get(name) != Some(it));
        let why = if first.program != second.program {
            let (first, second) = (&first.program, &second.program);
            format!("were made by `{first}` and `{second}`; run every shard with one version")
        } else if (&a.run_json, &a.points) != (&b.run_json, &b.points) {
            "are shards of different scenarios, settings or seeds; compare their run.json"
                .to_owned()
        } else if let Some((input, _)) = changed {
            format!("were run on different contents of {input}; run every shard on the same data")
        } else if first.of != second.of {
            format!("split the sweep differently, into {} and {} shards", first.of, second.of)
        } else if first.shard == second.shard {
            format!("are both shard {}/{}; give each once", first.shard, first.of)
        } else {
            continue;
        };
        return Err(Error::input(format!("{} and {} {why}", one.display(), other.display())));
    }
    let of = shards.first().ok_or_else(|| Error::input("no shards were given"))?.1.of;
    let is_missing = |shard: &usize| shards.binary_search_by_key(shard, |it| it.1.shard).is_err();
    let missing: Vec<String> =
        (1..=of).filter(is_missing).take(10_000).map(|it| format!("{it}/{of}")).collect();
    match missing.len() {
        0 => Ok(()),
        1 => Err(Error::input(format!("shard {} is missing", missing[0]))),
        _ => Err(Error::input(format!("shards {} are missing", list(&missing, 20)))),
    }
}
