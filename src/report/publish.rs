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

/// Opens a folder for a run's files, with or without the report and its charts.
pub fn open_results_folder(path: &Path, with_report: bool) -> Result<Folder> {
    let data = Sheet::ALL.map(Sheet::file_name).into_iter();
    let mut names: Vec<String> =
        data.chain([RUN_FILE, SHARD_FILE, notifications::FILE]).map(String::from).collect();
    if with_report {
        names.extend([HTML_FILE, MARKDOWN_FILE].map(String::from));
        names.extend(Plot::standard_files());
    }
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
