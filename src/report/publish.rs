//! The files of a results folder.

use std::path::Path;

use super::chart::Look;
use super::data::{Sheet, write_sheets};
use super::document::Document;
use super::shards::{SHARD_FILE, seal};
use super::{Folder, Overview, Plot, Subject, notifications};
use crate::Result;
use crate::study::Results;

/// The job that owns the files of a run, whether it was whole, merged or drawn again.
pub const RUN_JOB: &str = "run";

const RUN_FILE: &str = "run.json";
const HTML_FILE: &str = "report.html";
const MARKDOWN_FILE: &str = "report.md";

/// What a results folder is to hold besides the files that it always has.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extras {
    /// The charts and reports.
    pub report: bool,
    /// The log of notifications.
    pub notifications: bool,
    /// The record of a shard.
    pub shard: bool,
}

/// Opens a folder for the results of `subject`.
pub fn open_results_folder(path: &Path, subject: &Subject, extras: Extras) -> Result<Folder> {
    let has_nodes = subject.points.iter().any(|point| point.has_nodes);
    let sheets = Sheet::ALL.map(|sheet| (sheet.file_name(), sheet != Sheet::Nodes || has_nodes));
    let others = [
        (RUN_FILE, true),
        (SHARD_FILE, extras.shard),
        (notifications::FILE, extras.notifications),
        (HTML_FILE, extras.report),
        (MARKDOWN_FILE, extras.report),
    ];
    let wanted = sheets.into_iter().chain(others).filter(|(_, is_wanted)| *is_wanted);
    let charts = Plot::standard_files().filter(|_| extras.report);
    let names: Vec<String> = wanted.map(|(name, _)| name.to_owned()).chain(charts).collect();
    Folder::open(path, RUN_JOB, &names)
}

/// Stages the CSV files and `run.json`.
pub fn write_data(subject: &Subject, results: &Results, folder: &mut Folder) -> Result<()> {
    write_sheets(results, folder)?;
    folder.write(RUN_FILE, &subject.run_json)
}

/// Stages the same for shard `I` of `N`, and the record that a merge needs. Call it last.
pub fn write_shard(
    subject: &Subject,
    results: &Results,
    shard: (usize, usize),
    folder: &mut Folder,
) -> Result<()> {
    write_data(subject, results, folder)?;
    seal(subject, shard, folder)
}

/// Stages the charts, `report.html` and `report.md`, and gives the charts.
pub fn write_report(overview: &Overview, look: &Look, folder: &mut Folder) -> Result<Vec<Plot>> {
    let plots = Plot::standard(overview.results, &overview.subject.name);
    let svgs = Plot::save_all(&plots, folder, look)?;
    let document = Document::new(overview, &plots);
    folder.write(HTML_FILE, document.html(&svgs))?;
    folder.write(MARKDOWN_FILE, document.markdown())?;
    Ok(plots)
}
