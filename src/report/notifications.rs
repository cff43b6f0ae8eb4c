//! `notifications.csv`: every `expired` and `evicted` event, in memory that does not grow with them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::data::RunColumns;
use super::{Folder, spreadsheet_text};
use crate::engine::Notification;
use crate::study::{Results, Run};
use crate::{Error, Result};

pub(super) const FILE: &str = "notifications.csv";

/// Collects the events of runs that go on at the same time.
#[derive(Debug)]
pub struct NotificationLog {
    path: PathBuf,
    spill: Mutex<Spill>,
}

/// Batches of events in a scratch file, and the start and length of each run's.
#[derive(Debug)]
struct Spill {
    file: File,
    batches: BTreeMap<usize, Vec<(u64, usize)>>,
}

/// An event on disk: its time, group, whether it is an eviction, and its lag plus one or zero.
type Packed = [[u8; 8]; 4];

impl NotificationLog {
    /// An empty log, kept on the disk of the folder that it will be written to.
    pub fn new(folder: &Folder) -> Result<Self> {
        let spill = Spill { file: folder.scratch_file()?, batches: BTreeMap::new() };
        Ok(Self { path: folder.path().join(FILE), spill: Mutex::new(spill) })
    }

    /// Adds the next events of the run with this number.
    pub fn add(&self, run: usize, events: &[Notification]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let pack = |event: &Notification| -> Packed {
            let lag = event.lag_ms.map_or(0, |lag| lag + 1);
            [event.at, u64::from(event.group), u64::from(event.evicted), lag].map(u64::to_le_bytes)
        };
        let packed: Vec<Packed> = events.iter().map(pack).collect();
        let mut spill = self.spill.lock().unwrap_or_else(PoisonError::into_inner);
        let failed = |error| Error::writing(&self.path, error);
        let start = spill.file.stream_position().map_err(failed)?;
        spill.file.write_all(packed.as_flattened().as_flattened()).map_err(failed)?;
        spill.batches.entry(run).or_default().push((start, events.len()));
        Ok(())
    }

    /// Stages the file, with the runs in order.
    pub fn write(self, results: &Results, folder: &mut Folder) -> Result<()> {
        let spill = self.spill.into_inner().unwrap_or_else(PoisonError::into_inner);
        folder.write_with(FILE, |file| {
            let mut csv = csv::Writer::from_writer(file);
            let columns = ["time_s", "event", "group", "lag_ms"].map(String::from);
            let key = RunColumns::of(results);
            csv.write_record(key.titles().into_iter().chain(columns))?;
            results
                .runs
                .iter()
                .try_for_each(|run| spill.write_run(run, &key.cells(run), &mut csv))?;
            csv.flush()
        })
    }
}

impl Spill {
    fn write_run(
        &self,
        run: &Run,
        key: &[String],
        csv: &mut csv::Writer<impl Write>,
    ) -> io::Result<()> {
        let groups: Vec<_> = run.measured.groups.iter().map(|it| spreadsheet_text(&it.0)).collect();
        for &(start, length) in self.batches.get(&run.number).into_iter().flatten() {
            let mut packed = vec![Packed::default(); length];
            (&self.file).seek(SeekFrom::Start(start))?;
            (&self.file).read_exact(packed.as_flattened_mut().as_flattened_mut())?;
            for [at, group, evicted, lag] in packed.iter().map(|it| it.map(u64::from_le_bytes)) {
                let event = if evicted == 1 { "evicted" } else { "expired" };
                let group = groups.get(group as usize).map_or("", |name| name);
                csv.serialize((key, at as f64 / 1e9, event, group, lag.checked_sub(1)))?;
            }
        }
        Ok(())
    }
}

/// Stages the logs of all these shards as one, if they have any.
pub fn join_notifications(shards: &[PathBuf], folder: &mut Folder) -> Result<()> {
    let logs: Vec<PathBuf> = shards.iter().map(|shard| shard.join(FILE)).collect();
    if let Some(lacking) = logs.iter().find(|log| !log.exists()) {
        let is_wanted = logs.iter().any(|log| log.exists());
        let why = "other shards have one; run all with --notifications, or none";
        return if is_wanted { Err(Error::reading(lacking, why)) } else { Ok(()) };
    }
    // Each run's rows are one range of bytes in one log.
    let mut ranges = Vec::new();
    for log in &logs {
        let found = byte_ranges_of(log).map_err(|error| Error::reading(log, error))?;
        ranges.extend(found.into_iter().map(|(run, start, end)| (run, log, start, end)));
    }
    ranges.sort_by_key(|&(run, ..)| run);
    ranges.dedup_by_key(|&mut (run, ..)| run);
    folder.write_with(FILE, |joined| {
        ranges.into_iter().try_for_each(|(_, log, start, end)| {
            let mut log = File::open(log)?;
            log.seek(SeekFrom::Start(start))?;
            io::copy(&mut log.take(end - start), joined).map(drop)
        })
    })
}

/// The number, start and end of each run in a log. The header counts as run 0.
fn byte_ranges_of(log: &Path) -> csv::Result<Vec<(usize, u64, u64)>> {
    let mut csv = csv::ReaderBuilder::new().has_headers(false).from_path(log)?;
    let (mut record, mut start) = (csv::StringRecord::new(), 0);
    let mut ranges: Vec<(usize, u64, u64)> = Vec::new();
    while csv.read_record(&mut record)? {
        let (run, end) = (record[0].parse().unwrap_or(0), csv.position().byte());
        match ranges.last_mut() {
            Some(last) if last.0 == run => last.2 = end,
            _ => ranges.push((run, start, end)),
        }
        start = end;
    }
    Ok(ranges)
}
